#include "conformance/diagnose/formulas/trials.h"

#include "conformance/diagnose/formulas/patterns.h"
#include "conformance/diagnose/loss/output_bits.h"
#include "interpreter/hlo/verifier.h"
#include "interpreter/support/watch.h"

namespace hloracle {
namespace {

// Each trial costs a run of the backend.
constexpr size_t kMostTrialsOfSmall = 12;
constexpr size_t kMostTrialsOfLarge = 3;
constexpr double kSuspectShare = 0.1;
constexpr size_t kSuspectSteps = 4;  // of a trail
// Another way to round gains or loses less than this by chance.
constexpr double kLeastGain = 2;
// An output that has become finite is right if it has this many bits.
constexpr double kLeastBitsOfCure = 3;

Symptoms SymptomsOf(const std::optional<NonfiniteOrigin>& origin, const Explanation& explanation) {
  Symptoms symptoms;
  const auto suspect = [&](const std::optional<Site>& site) {
    if (site) symptoms.lines.insert(LineOf(*site));
  };
  if (origin) {
    for (size_t i = 0; i < std::min(origin->trail.size(), kSuspectSteps); ++i) suspect(origin->trail[i].site);
    for (const OriginOperand& operand : origin->operands) suspect(operand.became_zero);
    suspect(origin->through_where);
  }
  for (const Loss& loss : explanation.losses) {
    if (loss.share < kSuspectShare || loss.cause == LossCause::kRounding) continue;
    suspect(loss.site);
    suspect(loss.rounded_at);
  }
  for (const ValueProfile& value : explanation.values) {
    if (value.ranges.empty()) continue;
    const RangeFit& own = value.ranges[0];
    if (own.overflow > 0) symptoms.overflows.insert(value.site.instruction);
    if (own.flush > 0 || own.subnormal > 0.01) symptoms.underflows.insert(value.site.instruction);
    const double integers = std::ldexp(1, FormatOf(TypeNamed(value.type).value_or(Type::kF64)).precision);
    if (value.largest > std::sqrt(integers)) symptoms.large.insert(value.site.instruction);
    if (value.largest > integers && value.smallest >= 1 && value.correct_bits < 64)
      symptoms.counts_too_far.insert(value.site.instruction);
  }
  return symptoms;
}

// Calls take(advice) for each better formula, and puts in those for which it is true.
Module WithFormulas(const Module& original, const Symptoms& symptoms,
                    const std::function<bool(const RewriteAdvice&)>& take) {
  static const std::vector<std::vector<FormulaPattern>> families{FormulaPatterns(), WideningPatterns()};
  Module module = original;
  module.entry_layout = module.EntryLayout();
  const Sites sites(module);
  // Callers go first, since a pattern on a loop reads its body.
  std::vector<Computation*> computations = module.CalleesFirst();
  std::ranges::reverse(computations);
  for (Computation* computation : computations) {
    const Ops instructions = computation->InstructionsSoFar();
    const UserMap users = computation->Users();
    Builder builder(module, *computation);
    InstructionMap replacements;
    for (const std::vector<FormulaPattern>& patterns : families) {
      for (const FormulaPattern& pattern : patterns) {
        for (Op op : instructions) {
          std::optional<BetterFormula> better = pattern({builder, instructions, users, sites, symptoms}, op);
          if (better && take({sites.Of(*better->site), better->pattern, better->write}))
            replacements.merge(better->replacements);
        }
      }
    }
    computation->ReplaceUses(replacements);
  }
  module.RemoveDeadCode();
  return module;
}

// A line that runs in every layer is changed in all of them at once.
bool IsSameChange(const RewriteAdvice& a, const RewriteAdvice& b) {
  return a.pattern == b.pattern && LineOf(a.site) == LineOf(b.site);
}

std::vector<RewriteAdvice> ChangesToTry(const Module& module, const Symptoms& symptoms, bool is_small) {
  std::vector<RewriteAdvice> changes;
  WithFormulas(module, symptoms, [&](const RewriteAdvice& change) {
    if (std::ranges::none_of(changes,
                             [&](const RewriteAdvice& known) { return IsSameChange(known, change); }))
      changes.push_back(change);
    return false;
  });
  const auto others = std::stable_partition(changes.begin(), changes.end(), [&](const RewriteAdvice& change) {
    return symptoms.lines.contains(LineOf(change.site));
  });
  if (!is_small) changes.erase(others, changes.end());
  changes.resize(std::min(changes.size(), is_small ? kMostTrialsOfSmall : kMostTrialsOfLarge));
  return changes;
}

// Fills in the figures. It helps if some output is cured or gains bits, and none gets worse.
bool Helps(const std::vector<std::optional<Shadowed>>& before, const std::vector<Literal>& outputs,
           RewriteAdvice& advice) {
  std::pair<int64_t, double> best{0, kLeastGain};
  bool helps = false;
  for (size_t o = 0; o < before.size(); ++o) {
    const std::optional<Shadowed>& values = before[o];
    if (!values) continue;
    const Type type = outputs[o].type();
    const OutputBits old = MeasureOutputBits(*values, type);
    const OutputBits now = MeasureOutputBits(values->With(outputs[o]), type);
    const bool by_element = old.hides_small_elements();
    const auto held = [&](const OutputBits& bits) {
      return std::min<double>(bits.Of(by_element).value_or(64), FormatOf(type).precision);
    };
    const int64_t cured = old.nonfinite - now.nonfinite;
    const double gain = cured > 0 ? 0 : held(now) - held(old);
    if (cured < 0 || gain <= -kLeastGain || (cured > 0 && !now.is_zero && held(now) < kLeastBitsOfCure))
      return false;
    advice.nonfinite_before += old.nonfinite;
    advice.nonfinite_after += now.nonfinite;
    if (std::pair(cured, gain) < best) continue;
    best = {cured, gain};
    helps = true;
    advice.output = static_cast<int64_t>(o);
    advice.bits_before = old.Of(by_element);
    advice.bits_after = now.Of(by_element);
    advice.bits_gained = std::max(0.0, held(now) - held(old));
  }
  return helps;
}

}  // namespace

std::vector<RewriteAdvice> TryRewrites(const ExplainedProgram& program, Backend& backend,
                                       const std::vector<std::optional<Shadowed>>& before,
                                       const std::optional<NonfiniteOrigin>& origin,
                                       const Explanation& explanation, bool is_small) {
  const Symptoms symptoms = SymptomsOf(origin, explanation);
  std::vector<RewriteAdvice> advice;
  for (RewriteAdvice& change : ChangesToTry(program.module, symptoms, is_small)) {
    const Stage stage("trying a cure for " + change.pattern);
    try {
      const Module module = WithFormulas(
          program.module, symptoms, [&](const RewriteAdvice& each) { return IsSameChange(each, change); });
      Verify(module, program.limits);
      if (Helps(before, backend.Run(module, program.arguments, program.limits).outputs, change))
        advice.push_back(change);
    } catch (const Error&) {
      // What could not be built or run has not been shown to help.
    }
  }
  std::ranges::stable_sort(advice, {}, [](const RewriteAdvice& each) {
    return std::pair(each.nonfinite_after, -each.bits_gained);
  });
  return advice;
}

}  // namespace hloracle
