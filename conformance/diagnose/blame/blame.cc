#include "conformance/diagnose/blame/blame.h"

#include "conformance/diagnose/blame/bits_so_far.h"
#include "conformance/judge/contract/op_rules.h"
#include "conformance/judge/reference/reference.h"
#include "interpreter/hlo/level.h"
#include "interpreter/hlo/printer.h"
#include "interpreter/support/watch.h"

namespace hloracle {
namespace {

// Each iteration that is searched costs a run of the backend.
constexpr int kMostIterationsSearched = 64;
// Deep enough for a fused multiply-add, and for the rewrites that contracts list.
constexpr int kContextDepth = 3;

// Narrow floats may be carried in f32 through a whole chain of instructions.
bool MayCarryExtraPrecision(const Module& module) {
  const auto& instructions = module.entry->instructions();
  return std::ranges::any_of(instructions, [](const auto& each) {
    return IsFloat(each->shape.type) && BitWidth(each->shape.type) < 32;
  });
}

// Rounding such an op in f64 and then again to a narrower type is correct rounding.
bool IsBasicArithmetic(const Instruction& step) {
  return IsElementwise(step.opcode) && RuleOf(step.opcode).accuracy == OpRule::kBasic &&
         step.opcode != Opcode::kFma && step.opcode != Opcode::kConvert && IsFloat(step.shape.type) &&
         step.shape.type != Type::kF64;
}

// Every contract allows that, so it needs no samples.
std::optional<Result> PassIfCorrectlyRounded(const Case& cut, const Literal& value, const Limits& limits) {
  const Literal wide = RunWide(cut.module, cut.arguments, limits).outputs[0];
  if (ConvertFloats(wide, value.type()) != value) return std::nullopt;
  return Result{.verdict = Verdict::kPass,
                .max_ulp = static_cast<double>(MeasureErrors({wide, value.type()}, value).max_ulp)};
}

}  // namespace

Blame BlameOn(const Module& module, const Instruction& instruction) {
  return {SiteOf(module, instruction), ToString(instruction, {.metadata = false, .backend_config = false})};
}

std::vector<Literal> InstructionJudge::RunOnBackend(const Module& module,
                                                    const std::vector<Literal>& arguments) {
  return backend_.Run(module, arguments, options_.limits).outputs;
}

Result InstructionJudge::AssessCut(const Case& cut, const std::vector<Literal>& outputs) {
  const JudgeOptions judging{.reference = whole_.judging().reference,
                             .effort = whole_.EffortPerInstruction()};
  return Judge(cut.module, cut.arguments, options_, judging).Assess(outputs, contract_, kAsWritten);
}

Result InstructionJudge::JudgeInstruction(const Recording& recording, const Instruction& instruction) {
  const Case alone = recording.CutOut(instruction, 0);
  // Half of a model's values are only moved, and the oracle's own bits need no judging.
  if (FamilyOf(instruction.opcode) == OpFamily::kMovement && instruction.shape.is_array() &&
      RunOracle(alone.module, alone.arguments, {.mode = Mode::kRounded, .limits = options_.limits}).outputs ==
          recording.Of(instruction)) {
    return {.verdict = Verdict::kPass,
            .max_ulp = IsInexact(instruction.shape.type) ? std::optional(0.0) : std::nullopt};
  }
  if (whole_.EffortPerInstruction() < 1 && IsBasicArithmetic(instruction)) {
    if (auto passed = PassIfCorrectlyRounded(alone, recording.Of(instruction)[0], options_.limits))
      return *passed;
  }
  Result recorded = AssessCut(alone, recording.Of(instruction));
  if (recorded.verdict != Verdict::kFail) return recorded;
  Result rerun = AssessCut(alone, RunOnBackend(alone.module, alone.arguments));
  if (rerun.verdict == Verdict::kFail) return recorded;
  const Case in_context = recording.CutOut(instruction, kContextDepth);
  if (MayCarryExtraPrecision(in_context.module)) return rerun;
  // It is the instruction's own fault only if no rewrite with its producers can be behind it.
  const bool has_producers =
      in_context.module.entry->instructions().size() > alone.module.entry->instructions().size();
  const bool repeats =
      AssessCut(in_context, RunOnBackend(in_context.module, in_context.arguments)).verdict == Verdict::kFail;
  if (has_producers && repeats) return rerun;
  return AssessCut(in_context, recording.Of(instruction)).verdict == Verdict::kFail ? recorded : rerun;
}

std::optional<Blame> InstructionJudge::LookInside(const Recording& recording,
                                                  const Instruction& instruction) {
  if (instruction.opcode == Opcode::kConditional) {
    const size_t branch = BranchTaken(instruction, recording.Of(*instruction.operands[0])[0]);
    const Case taken =
        recording.CaseOf(*instruction.called[branch], recording.Of(*instruction.operands[branch + 1]));
    return FindFirstWrong(taken.module, taken.arguments);
  }
  if (instruction.opcode != Opcode::kWhile) return std::nullopt;
  const Case condition = recording.CaseOf(*instruction.called[0], {});
  Case body = recording.CaseOf(*instruction.called[1], recording.Of(*instruction.operands[0]));
  for (int i = 0; i < kMostIterationsSearched &&
                  RunOracle(condition.module, body.arguments, options_).outputs[0].bits(0) != 0;
       ++i) {
    if (auto culprit = FindFirstWrong(body.module, body.arguments)) {
      culprit->iteration.insert(culprit->iteration.begin(), i);
      return culprit;
    }
    body.arguments = RunOnBackend(body.module, body.arguments);
  }
  return std::nullopt;
}

std::optional<Blame> InstructionJudge::FindFirstWrong(const Module& module,
                                                      const std::vector<Literal>& arguments) {
  const Recording recording(module, arguments, RunOnBackend(WithEveryValueReturned(module), arguments));
  Stage stage("looking for the instruction to blame", std::ssize(module.entry->instructions()));
  for (const auto& instruction : module.entry->instructions()) {
    stage.Advance();
    if (!Computes(*instruction) || JudgeInstruction(recording, *instruction).verdict != Verdict::kFail)
      continue;
    return LookInside(recording, *instruction).value_or(BlameOn(module, *instruction));
  }
  return std::nullopt;
}

std::vector<TraceStep> InstructionJudge::Trace(const Module& module) {
  const std::vector<Literal>& arguments = whole_.arguments();
  const Recording recording(module, arguments, RunOnBackend(WithEveryValueReturned(module), arguments));
  const auto bits = CorrectBitsSoFar(whole_, module, recording);
  std::vector<TraceStep> steps;
  Stage stage("judging each instruction", std::ssize(module.entry->instructions()));
  for (const auto& instruction : module.entry->instructions()) {
    stage.Advance();
    if (!Computes(*instruction)) continue;
    const Result local = JudgeInstruction(recording, *instruction);
    const auto so_far = bits.find(instruction.get());
    steps.push_back({SiteOf(module, *instruction), local.verdict, local.max_ulp,
                     so_far != bits.end() ? std::optional(so_far->second) : std::nullopt});
  }
  return steps;
}

}  // namespace hloracle
