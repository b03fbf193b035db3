#include "conformance/judge/verdict/room.h"

#include "conformance/judge/sample/style.h"
#include "interpreter/hlo/level.h"
#include "interpreter/support/error.h"

namespace hloracle {

// Each output element is held as given, rounded, unrounded, and as the errors of the samples. Beside those, a
// step has an operand and its result in f64.
void CheckRoomToJudge(const Module& module, const Limits& limits) {
  double largest_step = 0;
  for (const Instruction* step : module.AllInstructions()) {
    if (IsInexact(step->shape.type) && (IsElementwise(step->opcode) || IsProduct(*step)))
      largest_step = std::max(largest_step, static_cast<double>(step->shape.element_count()));
  }
  double bytes = 16 * largest_step;
  for (const Shape& output : module.entry->Signature().ResultArrays())
    bytes += static_cast<double>(output.element_count()) *
             (2 * ByteWidth(output.type) + 8 + 2 * (kFewestSamples + 2));
  if (bytes <= static_cast<double>(limits.max_memory)) return;
  throw LimitError("judging this needs about {:.0f} MiB, and the limit is {} MiB; --max-memory raises it",
                   bytes / 0x1p20, limits.max_memory >> 20);
}

int SamplesAtOnce(const Module& module, const Limits& limits) {
  using enum Opcode;
  constexpr std::array kViews{kParameter, kGetTupleElement, kBroadcast, kReshape, kTranspose};
  double bytes = 1;
  for (const Instruction* step : module.AllInstructions()) {
    if (step->shape.is_array() &&
        (std::ranges::count(kViews, step->opcode) == 0 || step == module.entry->root))
      bytes += Extent(step->shape.dims) * ByteWidth(step->shape.type);
  }
  const double room = std::min(0x1p30, static_cast<double>(limits.max_memory) / 8);
  return static_cast<int>(std::clamp<double>(room / bytes, 1, kFewestSamples));
}

}  // namespace hloracle
