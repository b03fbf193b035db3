// The part of a costly program that its samples run on.
#pragma once

#include <optional>

#include "conformance/judge/sample/cuts.h"

namespace hloracle {

// It has every so many indices of each output that is large enough, and all of the other outputs. Nothing
// unless that spares most of the work.
std::optional<Part> PartOf(const Module& module);

}  // namespace hloracle
