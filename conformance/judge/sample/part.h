// Cuts a program down to what some indices along one axis of its outputs depend on.
#pragma once

#include <functional>
#include <optional>

#include "interpreter/hlo/module.h"

namespace hloracle {

struct Part {
  Module module;
  std::vector<Strided> places;  // of each of its outputs, within the whole one
};

// For samples. It has every so many indices of each output that is large enough, and all of the other
// outputs. Nothing unless that spares most of the work.
std::optional<Part> PartOf(const Module& module);

// What `run` gives for the module: an array for each output, or several such lists in a row. Where large
// arrays can be cut into slabs that stay in cache, it is called for each slab instead, from several threads.
std::vector<Literal> RunInSlabs(const Module& module,
                                const std::function<std::vector<Literal>(const Module&)>& run);

}  // namespace hloracle
