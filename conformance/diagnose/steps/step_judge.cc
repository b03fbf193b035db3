#include "conformance/diagnose/steps/step_judge.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "conformance/judge/contract/rounding_model.h"
#include "conformance/judge/reference/reference.h"
#include "conformance/judge/reference/wide_domain.h"
#include "conformance/judge/verdict/judge.h"
#include "interpreter/builder/builder.h"
#include "interpreter/builder/term.h"
#include "interpreter/devices/devices.h"
#include "interpreter/hlo/blocks.h"
#include "interpreter/hlo/level.h"

namespace hloracle {
namespace {

constexpr double kEffortOfStep = 1.0 / 256;
constexpr size_t kMostDoubtsJudged = 256;

Result AssessStep(Case cut, const std::vector<Literal>& values, const Contract& contract,
                  const OracleOptions& options, double effort = kEffortOfStep) {
  DropShardings(cut.module);
  return Judge(cut.module, cut.arguments, options, {.min_bits = 0, .effort = effort})
      .Assess(values, contract, kAsWritten);
}

// The geometric mean of the sizes that are finite and not zero, to a factor of two.
double UsualSize(const double* values, int64_t count) {
  int64_t exponents = 0;
  int64_t counted = 0;
  for (int64_t i = 0; i < count; ++i) {
    const int64_t exponent = std::bit_cast<int64_t>(values[i]) >> 52 & 0x7ff;
    const bool counts = exponent != 0 && exponent != 0x7ff;
    exponents += counts ? exponent : 0;
    counted += counts ? 1 : 0;
  }
  return std::bit_cast<double>(exponents / std::max<int64_t>(counted, 1) << 52);
}

struct Screening {
  Dims doubts;  // the elements that its budget does not plainly cover
  std::optional<double> bits;
};

// How far an element may be from its value in f64.
struct Radius {
  double ulps = 0.5;
  double absolute = 0;
  double of_neighbours = 0;  // times the usual size of the elements around it
  double of_terms = 0;       // times the sizes of these two
  std::span<const Literal> terms{};
};

Screening Screen(const Literal& values, const Literal& wide, const Radius& allowed) {
  const FloatGrid grid(FormatOf(values.type()));
  Screening found;
  long double sizes = 0;
  long double limits = 0;
  std::array<DoubleBlock, 2> terms{};
  for (int64_t first = 0; first < values.size(); first += kBlockLength) {
    const int64_t count = std::min(kBlockLength, values.size() - first);
    DoubleBlock exact;
    DoubleBlock given;
    DoubleBlock radius;
    LoadBlock(wide, first, count, exact.data());
    LoadBlock(values, first, count, given.data());
    for (size_t n = 0; n < allowed.terms.size(); ++n)
      LoadBlock(allowed.terms[n], first, count, terms.at(n).data());
    const double least =
        allowed.absolute +
        (allowed.of_neighbours > 0 ? allowed.of_neighbours * UsualSize(exact.data(), count) : 0);
    const auto is_within = [&](int64_t i) { return std::abs(exact[i] - given[i]) <= radius[i]; };
    int64_t doubts = 0;
    for (int64_t i = 0; i < count; ++i) {
      const double reach = allowed.ulps * grid.Spacing(exact[i]) + least +
                           allowed.of_terms * (std::abs(terms[0][i]) + std::abs(terms[1][i]));
      radius[i] = reach < HUGE_VAL ? reach : 0;
      doubts += is_within(i) ? 0 : 1;
    }
    for (int64_t i = 0; i < count && doubts > 0; ++i) {
      if (!is_within(i) && exact[i] != given[i]) found.doubts.push_back(first + i);
    }
    // Some of the elements settle a figure that is given to a tenth of a bit.
    for (int64_t i = 0; i<count; i += values.size()> 1 << 12 ? 31 : 1) {
      if (radius[i] == 0 || exact[i] == 0) continue;
      const long double limit = radius[i] + grid.Spacing(exact[i]) / 2;
      sizes += static_cast<long double>(exact[i]) * exact[i];
      limits += limit * limit;
    }
  }
  if (sizes > 0) found.bits = std::max(0.0, static_cast<double>(std::log2(sizes / limits)) / 2);
  return found;
}

// Of an elementwise op on real numbers.
Screening ScreenElements(const Instruction& step, const std::vector<Literal>& operands, const Literal& values,
                         const Contract& contract) {
  const ScalarOp op = ScalarOp::Of(step);
  const Allowance allowance = AllowanceFor(contract, op, operands[0].type());
  Value arrays;
  for (const Literal& operand : operands) arrays.push_back(PackedDomain::Wrap(operand));
  const Literal wide = PackedDomain::Held(WideDomain().Map(op, arrays));
  if (wide.bytes() == values.bytes() && wide.type() == values.type()) return {};
  Screening found;
  if (!IsFloat(op.result)) {
    for (int64_t i = 0; i < values.size(); ++i) {
      if (wide.bits(i) != values.bits(i)) found.doubts.push_back(i);
    }
    return found;
  }
  const FloatFormat& format = FormatOf(op.result);
  const bool is_wide = BitWidth(op.result) >= 32;
  // A product may be fused into a sum, and so keep its last bits.
  const bool may_fuse = is_wide && (op.opcode == Opcode::kAdd || op.opcode == Opcode::kSubtract);
  found = Screen(values, wide,
                 {.ulps = allowance.ulps,
                  .absolute = static_cast<double>(allowance.absolute) +
                              (allowance.may_flush_result ? format.min_normal() : 0),
                  .of_terms = format.unit_roundoff(),
                  .terms = std::span(operands).first(may_fuse ? 2 : 0)});
  // A wide step gets a second chance among those before it, which is about a quarter as sharp.
  if (found.bits && is_wide) *found.bits -= 2;
  return found;
}

// Whether a sum is, bit for bit, what XLA's CPU backend makes of it: sums of centred windows, and of those.
bool IsTreeOfWindows(Case cut, const Literal& values, const Limits& limits) {
  constexpr int64_t kWindow = 32;
  Instruction& sum = *cut.module.entry->root;
  if (sum.opcode != Opcode::kReduce || CombinerOf(sum) != Opcode::kAdd) return false;
  Builder b(cut.module, *cut.module.entry);
  for (Op& terms = sum.operands[0];;) {
    std::vector<WindowDim> window(terms->shape.rank());
    int64_t longest = 0;
    for (const int64_t d : sum.attributes.dimensions) {
      const int64_t length = terms->shape.dims[d];
      const int64_t size = std::clamp<int64_t>(length, 1, kWindow);
      const int64_t padding = (size - length % size) % size;
      window[d] = {size, size, padding / 2, padding - padding / 2};
      longest = std::max(longest, length);
    }
    if (longest <= kWindow) break;
    terms = b.ReduceWindow({terms}, {b.Scalar(sum.shape.type, 0)}, sum.called[0], window);
  }
  cut.module.entry->Sort();
  return RunSample(cut.module, cut.arguments, {}, {}, limits).outputs[0].ToDoubles() == values.ToDoubles();
}

// In ULP of f32 and in order, at a few hundred places whose exact values differ, and are too large for
// flushed terms to show in them.
std::vector<double> SomeErrors(const Literal& values, const Literal& wide) {
  const FloatFormat& format = kF32Format;
  std::map<double, double> by_exact;
  for (const int64_t i : SpreadSample(values.size(), 512)) {
    const double ulps = std::abs(values.real(i) - wide.real(i)) / FloatGrid(format).Spacing(wide.real(i));
    if (std::abs(wide.real(i)) >= 0x1p48 * format.min_normal() && ulps < HUGE_VAL)
      by_exact[wide.real(i)] = ulps;
  }
  std::vector<double> errors;
  for (const auto& [exact, ulps] : by_exact) errors.push_back(ulps);
  std::ranges::sort(errors);
  return errors;
}

// A few large elements may hold all of an RMS error, and then its limit is wide. The median varies less. A
// product is spared, since it would cost as much again. `alone` is the last step of `cut` on the backend's
// own operands, which show how much of their budgets the steps before it use.
Result AssessWithMedian(Case cut, Case alone, const std::vector<Literal>& values, Contract contract,
                        const OracleOptions& options) {
  DropShardings(cut.module);
  Result judged = AssessStep(cut, values, contract, options);
  const Instruction& step = *cut.module.entry->root;
  const bool is_sum = step.opcode == Opcode::kReduce && CombinerOf(step) == Opcode::kAdd;
  if (judged.verdict == Verdict::kFail || step.shape.type != Type::kF32 ||
      !(is_sum || IsElementwise(step.opcode)))
    return judged;
  const Literal wide = RunWide(cut.module, cut.arguments, options.limits).outputs[0];
  const auto median_of = [&](const Literal& run) {
    const std::vector<double> errors = SomeErrors(run, wide);
    return std::ssize(errors) < kFewestGroupsToPool ? 0 : errors[errors.size() / 2];
  };
  const double ulps = median_of(values[0]);
  // From 8 for 16 elements down to kRmsFactor.
  const double factor = kRmsFactor + 20 / std::sqrt(SomeErrors(values[0], wide).size());
  if (ulps <= kSettledUlps) return judged;
  DropShardings(alone.module);
  const double inherited = median_of(RunWide(alone.module, alone.arguments, options.limits).outputs[0]);
  std::erase_if(contract.budgets, [&](const auto& budget) { return budget.first.first != step.opcode; });
  double limit = std::max(kSettledUlps, factor * inherited);
  for (int number = 0; number < kCalibratedRuns && ulps > limit; ++number) {
    const Sample sample = RunSample(WithRewrites(cut.module, contract), cut.arguments, contract,
                                    CalibratedStyle(number), options.limits);
    limit = std::max(limit, factor * (median_of(sample.outputs[0]) - 0.5));
  }
  if (ulps <= limit) return judged;
  return {
      .verdict = Verdict::kFail,
      .message = fmt::format("its median error is {:.1f} ULP, and rounding explains {:.1f}", ulps, limit)};
}

// A sum in f32 that is then rounded to a narrow type is all but correctly rounded, and needs no samples.
Result JudgeWhole(Case cut, const std::vector<Literal>& values, const Contract& contract,
                  const OracleOptions& options) {
  DropShardings(cut.module);
  const Instruction& step = *cut.module.entry->root;
  if (IsFloat(step.shape.type) && BitWidth(step.shape.type) < 32 && step.opcode != Opcode::kConditional) {
    const Literal wide = RunWide(cut.module, cut.arguments, options.limits).outputs[0];
    const auto [doubts, bits] = Screen(values[0], wide, {.of_neighbours = 0x1p-11});
    if (doubts.empty() || IsTreeOfWindows(cut, values[0], options.limits))
      return {.verdict = Verdict::kPass, .checked_bits = bits};
  }
  // Where a contract allows much, as in a long sum in bf16, a result may still be shown to be close.
  Result result = AssessWithMedian(cut, cut, values, contract, options);
  if (result.verdict == Verdict::kFail || !result.correct_bits || result.nonfinite_mismatches > 0)
    return result;
  const double precision = FormatOf(IsInexact(values[0].type()) ? values[0].type() : Type::kF64).precision;
  return {.verdict = Verdict::kPass,
          .checked_bits =
              std::max(result.checked_bits.value_or(0), std::min(*result.correct_bits, precision) - 1)};
}

// The step on a few of its elements, for which the judge proves a bound.
Case OnElements(const Instruction& step, const std::vector<Literal>& operands, const Dims& elements) {
  Case few{step.name};
  Builder b(few.module, "elements");
  Instruction copy{step.name, step.opcode, {step.shape.type, {std::ssize(elements)}}, {}, step.attributes};
  for (size_t n = 0; n < operands.size(); ++n) {
    const Shape shape{operands[n].type(), copy.shape.dims};
    if (ConstantValue(*step.operands[n])) {
      copy.operands.push_back(b.Broadcast(b.Constant(operands[n].Take(Dims{0}).Reshaped({})), shape.dims));
    } else {
      copy.operands.push_back(b.Parameter(shape));
      few.arguments.push_back(operands[n].Take(elements));
    }
  }
  b.BuildEntry(b.Emit(std::move(copy)));
  return few;
}

Result JudgeElements(const Recording& recording, const Instruction& step, const Contract& contract,
                     const OracleOptions& options) {
  const Literal& values = recording.Of(step)[0];
  std::vector<Literal> operands;
  for (const Instruction* operand : step.operands) {
    const Literal& own = recording.Of(*operand)[0];
    operands.push_back(own.size() == values.size() ? own : own.TakeStrided({{values.size()}, {0}}));
  }
  const auto [doubts, bits] = ScreenElements(step, operands, values, contract);
  Dims few;
  for (size_t i = 0; i < doubts.size(); i += doubts.size() / kMostDoubtsJudged + 1) few.push_back(doubts[i]);
  const Result judged =
      few.empty() ? Result{}
                  : AssessStep(OnElements(step, operands, few), {values.Take(few)}, contract, options, 1);
  if (judged.verdict != Verdict::kFail) return {.verdict = Verdict::kPass, .checked_bits = bits};
  return {.verdict = Verdict::kFail,
          .message =
              fmt::format("{} of {} beyond what the contract allows, such as {} for {}", doubts.size(),
                          CountOfElements(values.size()), judged.worst.at(0).actual, judged.worst[0].exact)};
}

// Beyond the range of f16 or f8, what a step returns is an infinity, and what the next one reads may not be.
bool ReadsOverflow(const Recording& recording, const Instruction& step) {
  return std::ranges::any_of(step.operands, [&](const Instruction* operand) {
    const Instruction& source = operand->opcode == Opcode::kConvert ? *operand->operands[0] : *operand;
    if (!IsFloat(source.shape.type) || FormatOf(source.shape.type).exponent_bits >= kF32Format.exponent_bits)
      return false;
    return std::ranges::any_of(recording.Of(*operand)[0].ToDoubles(),
                               [](double value) { return !std::isfinite(value); });
  });
}

}  // namespace

Result JudgeStep(const Recording& recording, const Instruction& step, const Contract& contract,
                 const OracleOptions& options) {
  const auto is_complex = [](const Instruction* each) { return IsComplex(each->shape.type); };
  const bool is_screened =
      IsElementwise(step.opcode) && !is_complex(&step) && std::ranges::none_of(step.operands, is_complex);
  Result alone = is_screened ? JudgeElements(recording, step, contract, options)
                             : JudgeWhole(recording.CutOut(step, 0), recording.Of(step), contract, options);
  if (alone.verdict != Verdict::kFail) return alone;
  if (ReadsOverflow(recording, step)) return {.verdict = Verdict::kInconclusive, .checked_bits = 0};
  Case fused = recording.CutOut(step, kFusedDepth, Recording::kWideOnly);
  Case own = recording.CutOut(step, 0);
  if (fused.module.entry->instructions().size() == own.module.entry->instructions().size()) return alone;
  Result in_context =
      AssessWithMedian(std::move(fused), std::move(own), recording.Of(step), contract, options);
  return in_context.verdict == Verdict::kFail ? alone : in_context;
}

}  // namespace hloracle
