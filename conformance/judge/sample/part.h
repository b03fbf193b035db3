// A cheaper program for the samples to run, which computes only a part of each large output.
#pragma once

#include <optional>

#include "interpreter/hlo/module.h"

namespace hloracle {

struct Part {
  Module module;
  std::vector<Strided> places;  // of each of its outputs, within the whole one
};

// It has every so many indices along one axis of each output that is large enough, and all of the other
// outputs. Nothing unless that spares most of the work.
std::optional<Part> PartOf(const Module& module);

}  // namespace hloracle
