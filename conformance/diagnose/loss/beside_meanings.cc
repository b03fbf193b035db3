#include "conformance/diagnose/loss/beside_meanings.h"

#include "interpreter/lowering/meanings.h"

namespace hloracle {
namespace {

constexpr std::string_view kFormulaTag = "formula_of";

// The call that it was the end of.
std::optional<Instruction> TakeTag(Instruction& step) {
  const std::string mark(FindRaw(step.raw, kFormulaTag));
  if (mark.empty()) return std::nullopt;
  std::erase_if(step.raw, [](const RawAttribute& raw) { return raw.name == kFormulaTag; });
  return Instruction{.name = step.name,
                     .opcode = Opcode::kCall,
                     .shape = step.shape,
                     .operands = std::exchange(step.control_predecessors, {}),
                     .raw = {{"frontend_attributes", mark}}};
}

}  // namespace

// The inliner keeps control predecessors, and points those that are parameters at the call's operands.
void TagFormulas(Module& module) {
  if (AreMeaningsCostly(module)) return;
  for (const Instruction* call : module.AllInstructions()) {
    if (!HasMeaning(*call) || !FindRaw(call->called[0]->root->raw, kFormulaTag).empty()) continue;
    Computation& formula = *call->called[0];
    if (!IsElementwise(formula.root->opcode))
      formula.root = Builder(module, formula).OptimizationBarrier(formula.root);
    formula.root->control_predecessors = formula.Parameters();
    formula.root->raw.push_back(
        {std::string(kFormulaTag), std::string(FindRaw(call->raw, "frontend_attributes"))});
    formula.Sort();
  }
}

Module SplitFromMeanings(Module& inlined, std::unordered_set<const Instruction*>& original) {
  Module both = inlined;
  for (Instruction* step : inlined.AllInstructions()) TakeTag(*step);
  std::ranges::copy(both.AllInstructions(), std::inserter(original, original.end()));
  for (Computation* computation : both.CalleesFirst()) {
    Builder builder(both, *computation);
    InstructionMap either;
    for (Instruction* formula : computation->InstructionsSoFar()) {
      const std::optional<Instruction> call = TakeTag(*formula);
      if (!call || !HasMeaning(*call)) continue;
      builder.SetMetadata(FindRaw(formula->raw, "metadata"));
      either[formula] = builder.Emit({.name = MarkOf(*call),
                                      .opcode = Opcode::kMaximum,
                                      .operands = {formula, BuildMeaning(builder, *call, call->operands)},
                                      .attributes = {.slack = {.is_either = true}}});
    }
    computation->ReplaceUses(either);
    computation->Sort();
  }
  return both;
}

}  // namespace hloracle
