// Cheaper programs for the samples to run: without the work that is the same in all, and for only a part of
// each large output.
#pragma once

#include <optional>

#include "interpreter/hlo/module.h"
#include "interpreter/support/limits.h"

namespace hloracle {

// Makes constants of the costly integers that depend on no float, as random bits are.
void FoldCostlyIntegers(Module& module, const std::vector<Literal>& arguments, const Limits& limits);

struct Part {
  Module module;
  std::vector<Strided> places;  // of each of its outputs, within the whole one
};

// It has every so many indices along one axis of each output that is large enough, and all of the other
// outputs. Nothing unless that spares most of the work.
std::optional<Part> PartOf(const Module& module);

}  // namespace hloracle
