#include "conformance/judge/bound/proven_bound.h"

#include <algorithm>

#include "conformance/judge/bound/range_domain.h"
#include "conformance/judge/contract/rewrites.h"
#include "interpreter/support/error.h"
#include "interpreter/support/text.h"
#include "interpreter/walk/walker.h"

namespace hloracle {

struct ProvenBound::Ranges {
  Value allowed;
  Constraints constraints;
};

namespace {

bool HoldsPart(const Interval& allowed, const Literal& values, int64_t part) {
  const Interval value = IntervalAt(values, part);
  if (!value.is_finite()) return allowed.Contains(value.Middle());
  if (!IsInexact(values.type())) return allowed.Contains(value.lo);
  // A format with one zero stands for both.
  const bool any_sign = !FormatOf(values.type()).has_infinity() && value.lo.is_zero() && allowed.has_zero();
  return any_sign ||
         (allowed.has(Interval::kFinite) && !Below(value.lo, allowed.lo) && !Below(allowed.hi, value.lo));
}

std::vector<Breach> TestRanges(const IntervalArray& allowed, const Literal& values) {
  std::vector<Breach> breaches(values.size());
  if (allowed.packed() && allowed.packed()->bytes() == values.bytes()) return breaches;
  const int width = PartCount(values.type());
  ParallelWithMpfr(values.size(), 4096, [&](int64_t begin, int64_t end) {
    Interval scratch;
    for (int64_t part = begin * width; part < end * width; ++part) {
      if (!HoldsPart(*allowed.View(part, 1, &scratch), values, part))
        breaches[part / width] = Breach::kOutsideRange;
    }
  });
  return breaches;
}

std::string SetText(const Interval& range, Type type) {
  if (range.is_anything()) return "any value";
  const int digits = IsInexact(type) ? FormatOf(type).precision * 3 / 10 + 3 : 20;
  std::vector<std::string> choices;
  if (range.has(Interval::kFinite)) {
    const std::string low = fmt::format("{:.{}g}", range.lo.ToLong(), digits);
    const std::string high = fmt::format("{:.{}g}", range.hi.ToLong(), digits);
    choices.push_back(low == high ? low : fmt::format("[{}, {}]", low, high));
  }
  if (range.has(Interval::kMinusInfinity)) choices.emplace_back("-inf");
  if (range.has(Interval::kPlusInfinity)) choices.emplace_back("inf");
  if (range.has(Interval::kNan)) choices.emplace_back("nan");
  return Join(choices, " or ");
}

bool IsOneOpOnParameters(const Module& module) {
  const Instruction* sole = SoleInstruction(module);
  const auto is_parameter = [](const Instruction* operand) { return operand->opcode == Opcode::kParameter; };
  return sole != nullptr && sole->called.empty() &&
         std::all_of(sole->operands.begin(), sole->operands.end(), is_parameter);
}

}  // namespace

ProvenBound::ProvenBound(const Module& module, const Module& rewritten, const std::vector<Literal>& arguments,
                         const Contract& contract, const Limits& limits) {
  const WidestExponentRange range;
  CheckRoomForIntervals(module, limits);
  RangeDomain domain(contract, IsOneOpOnParameters(module), limits);
  Value allowed = Walker(domain, {limits}).Run(rewritten, arguments);
  ranges_ = std::make_unique<Ranges>(Ranges{std::move(allowed), domain.TakeConstraints()});
  ranges_->constraints.NoteOutputs(ranges_->allowed);
}

ProvenBound::~ProvenBound() = default;

AllowedSet ProvenBound::At(size_t output, int64_t part) const {
  const IntervalArray& array = IntervalArray::Of(ranges_->allowed[output]);
  Interval scratch;
  const Interval& range = *array.View(part, 1, &scratch);
  AllowedSet set{.has_nonfinite = range.has(Interval::kNan | Interval::kInfinities),
                 .is_anything = range.is_anything(),
                 .is_open = ((range.marks & kMarkTainted) != 0 && !range.is_single()) ||
                            ranges_->constraints.IsFree(range),
                 .may_elude_samples = (range.marks & kMarkMayEludeSamples) != 0,
                 .may_be_flushed = (range.marks & kMarkFlushed) != 0,
                 .choice_width = ranges_->constraints.ChoiceWidth(range),
                 .eludes_samples = (range.marks & kMarkEludesSamples) != 0};
  if (!range.has(Interval::kFinite)) return set;
  // What lies beyond the type's range cannot be returned.
  const long double most = IsInexact(array.type()) ? FormatOf(array.type()).max() : HUGE_VALL;
  set.low = std::max(range.lo.ToLong(), -most);
  set.high = std::min(range.hi.ToLong(), most);
  return set;
}

std::vector<std::vector<Breach>> ProvenBound::Test(const std::vector<Literal>& outputs) const {
  const WidestExponentRange range;
  std::vector<std::vector<Breach>> breaches;
  for (size_t o = 0; o < outputs.size(); ++o)
    breaches.push_back(TestRanges(IntervalArray::Of(ranges_->allowed[o]), outputs[o]));
  ranges_->constraints.Test(ranges_->allowed, outputs, breaches);
  return breaches;
}

std::string ProvenBound::AllowedText(size_t output, int64_t element) const {
  const WidestExponentRange range;
  const IntervalArray& allowed = IntervalArray::Of(ranges_->allowed[output]);
  const auto text = [&](int64_t part) {
    std::vector<std::string> answers;
    for (const Interval& answer : ranges_->constraints.Answers(allowed.Part(part))) {
      const std::string one = SetText(answer, allowed.type());
      if (std::ranges::count(answers, one) == 0) answers.push_back(one);
    }
    return answers.empty() ? SetText(allowed.Part(part), allowed.type()) : Join(answers, " or ");
  };
  return IsComplex(allowed.type()) ? fmt::format("({}, {})", text(2 * element), text(2 * element + 1))
                                   : text(element);
}

}  // namespace hloracle
