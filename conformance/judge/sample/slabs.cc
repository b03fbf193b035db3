#include "conformance/judge/sample/slabs.h"

#include <algorithm>
#include <mutex>

#include "conformance/judge/sample/cuts.h"
#include "interpreter/support/parallel.h"

namespace hloracle {
namespace {

constexpr int64_t kElementsOfSlab = 1 << 16;
constexpr int64_t kMostSlabs = 256;
constexpr int64_t kShortestRunInSlab = 64;
constexpr double kMostWorkInSlabs = 1.2;

// Some ops list the positions of their operands' elements.
int64_t LargestWorkingArray(const Computation& computation) {
  using enum Opcode;
  constexpr std::array kListing{kReduceWindow, kSelectAndScatter, kScatter, kSort, kTopK};
  int64_t largest = 0;
  for (const auto& each : computation.instructions()) {
    for (const Instruction* operand : each->operands) {
      const bool is_working =
          each->opcode != kTuple && (WorkOf(*operand) > 0 || std::ranges::count(kListing, each->opcode) > 0);
      if (is_working && operand->shape.is_array())
        largest = std::max(largest, operand->shape.element_count());
    }
  }
  return largest;
}

Cuts IntoSlabs(const Module& flat, int64_t axis, int64_t count) {
  return {flat, axis, count, [=](const Shape& output) { return output.dims[axis] >= count; }};
}

// The axis and the number of the most slabs that repeat little work. There is one if none do.
std::pair<int64_t, int64_t> ChooseSlabs(const Module& flat, int64_t largest) {
  for (int64_t count = std::min(largest / kElementsOfSlab, kMostSlabs); count >= 4; count /= 2) {
    for (int64_t axis = 0; axis < kAxesToCut; ++axis) {
      const Cuts cuts = IntoSlabs(flat, axis, count);
      if (cuts.shortest_run >= kShortestRunInSlab &&
          static_cast<double>(count) * (cuts.work + cuts.reread / 2) < kMostWorkInSlabs * cuts.work_of_whole)
        return {axis, count};
    }
  }
  return {0, 1};
}

}  // namespace

std::vector<Literal> RunInSlabs(const Module& module,
                                const std::function<std::vector<Literal>(const Module&)>& run) {
  const int64_t largest = LargestWorkingArray(*module.entry);
  if (largest < 4 * kElementsOfSlab) return run(module);
  const Module flat = Flattened(module);
  const auto [axis, count] = ChooseSlabs(flat, largest);
  if (count == 1) return run(module);
  const std::vector<Shape> shapes = flat.entry->root->shape.elements;
  std::vector<Literal> outputs;
  std::mutex mutex;
  ParallelFor(count, 1, [&, axis = axis, count = count](int64_t begin, int64_t end) {
    for (int64_t slab = begin; slab < end; ++slab) {
      Module copy = flat;
      const Cuts cuts = IntoSlabs(copy, axis, count);
      const Part part = cuts.CarryOut(std::move(copy), [&](int64_t size) {
        return SliceDim{size * slab / count, size * (slab + 1) / count};
      });
      const std::vector<Literal> values = run(part.module);
      const std::scoped_lock lock(mutex);
      for (size_t i = 0; i < values.size(); ++i) {
        const size_t o = i % shapes.size();
        if (i == outputs.size()) outputs.push_back(Literal::Uninitialized(values[i].type(), shapes[o].dims));
        outputs[i].PutStrided(part.places[o], values[i], Strided::Dense(part.places[o].sizes));
      }
    }
  });
  return outputs;
}

}  // namespace hloracle
