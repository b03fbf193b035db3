// Runs a program on large arrays in slabs that stay in cache.
#pragma once

#include <functional>

#include "interpreter/hlo/module.h"

namespace hloracle {

// What `run` gives for the module: an array for each output, or several such lists in a row. Where the module
// can be cut, it is called for each slab instead, from several threads.
std::vector<Literal> RunInSlabs(const Module& module,
                                const std::function<std::vector<Literal>(const Module&)>& run);

}  // namespace hloracle
