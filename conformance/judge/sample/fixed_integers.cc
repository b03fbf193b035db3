#include "conformance/judge/sample/fixed_integers.h"

#include "conformance/judge/sample/sample_domain.h"
#include "interpreter/builder/builder.h"

namespace hloracle {
namespace {

// A value is costly if so many steps in a row lead to it, or a loop.
constexpr int64_t kCostlySteps = 32;

bool IsSameInEveryRun(const Instruction& each) {
  const auto is_same = [](const auto& step) { return IsSameInEveryRun(*step); };
  return !each.attributes.slack.is_either &&
         std::ranges::none_of(each.shape.Leaves(), IsInexact, &Shape::type) &&
         std::ranges::all_of(each.called, [&](const Computation* callee) {
           return std::ranges::all_of(callee->instructions(), is_same);
         });
}

}  // namespace

void FoldCostlyIntegers(Module& module, const std::vector<Literal>& arguments, const Limits& limits) {
  std::unordered_map<const Instruction*, int64_t> depths;
  Ops costly;
  for (Op each : module.entry->InstructionsSoFar()) {
    const auto is_known = [&](Op operand) { return depths.contains(operand); };
    if (IsSameInEveryRun(*each) && std::ranges::all_of(each->operands, is_known)) {
      int64_t depth = each->opcode == Opcode::kWhile ? kCostlySteps : 0;
      for (Op operand : each->operands) depth = std::max(depth, depths[operand] + 1);
      depths[each] = depth;
      continue;
    }
    std::ranges::copy_if(each->operands, std::back_inserter(costly), [&](Op operand) {
      return is_known(operand) && depths[operand] >= kCostlySteps && operand->shape.is_array() &&
             std::ranges::count(costly, operand) == 0;
    });
  }
  if (costly.empty()) return;
  Builder builder(module, *module.entry);
  Op root = std::exchange(module.entry->root, builder.Tuple(costly));
  const std::vector<Literal> values = RunSample(module, arguments, {}, {}, limits).outputs;
  module.entry->root = root;
  InstructionMap constants;
  for (size_t i = 0; i < costly.size(); ++i)
    (constants[costly[i]] = builder.Constant(values[i]))->shape =
        costly[i]->shape;  // A bitcast reads its layout.
  module.entry->ReplaceUses(constants);
  module.RemoveDeadCode();
}

}  // namespace hloracle
