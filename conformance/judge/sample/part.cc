#include "conformance/judge/sample/part.h"

#include <algorithm>

namespace hloracle {
namespace {

// Elements: if the output has them to spare, and at the least.
constexpr int64_t kUsualInPart = 1 << 15;
constexpr int64_t kFewestInPart = 1 << 8;
// If it can have them, since the elements of a row may all share one error.
constexpr int64_t kLinesOfPart = 64;
constexpr double kMostWorkOfPart = 0.25;
// Primes, so that a part does not fall in step with a program's own tiles.
constexpr std::array kStepsOfParts{5, 7, 13, 31, 61};

}  // namespace

std::optional<Part> PartOf(const Module& module) {
  Module flat = Flattened(module);
  std::optional<Cuts> best;
  for (int64_t axis = 0; axis < kAxesToCut; ++axis) {
    for (const int64_t step : kStepsOfParts) {
      Cuts cuts(flat, axis, step, [=](const Shape& output) {
        const int64_t elements = output.element_count();
        return output.dims[axis] >= step * (step == kStepsOfParts[0] ? 2 : kLinesOfPart) &&
               elements / step >= std::clamp(elements / 16, kFewestInPart, kUsualInPart);
      });
      if (!best || cuts.work < best->work) best = std::move(cuts);
    }
  }
  if (!(best->work < kMostWorkOfPart * best->work_of_whole)) return std::nullopt;
  return best->CarryOut(std::move(flat), [&](int64_t size) { return SliceDim{0, size, best->step}; });
}

}  // namespace hloracle
