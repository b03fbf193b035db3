#include "interpreter/oracle/certify.h"

#include <algorithm>

#include "interpreter/numerics/interval_rounding.h"
#include "interpreter/oracle/integer_ops.h"
#include "interpreter/support/error.h"
#include "interpreter/support/watch.h"

namespace hloracle {
namespace {

constexpr int64_t kFirstBits = 128;
// What looks like a tie is taken as one when it has survived two doublings…
constexpr int kPassesBeforeTie = 3;
// …unless operations times bits is below this, where looking further costs next to nothing.
constexpr int64_t kCheapWork = int64_t{1} << 23;
constexpr int kMostForecasts = 3;

struct SettledArray {
  Literal values;
  std::vector<long double> unrounded;
  std::vector<SettledPart::State> states;
  std::vector<uint8_t> doubtful;

  SettledArray() = default;
  SettledArray(const IntervalArray& array, int64_t bits, bool keep_unrounded)
      : values(array.packed() ? *array.packed() : Literal(array.type(), {array.size()})),
        unrounded(keep_unrounded ? array.part_count() : 0),
        states(array.part_count()),
        doubtful(array.part_count()) {
    if (array.packed()) {
      for (int64_t i = 0; i < std::ssize(unrounded); ++i) unrounded[i] = NumberAt(values, i);
      return;
    }
    ParallelWithMpfr(array.part_count(), 4096, [&](int64_t begin, int64_t end) {
      Interval scratch;
      for (int64_t i = begin; i < end; ++i) {
        const Interval& value = *array.View(i, 1, &scratch);
        if (keep_unrounded) unrounded[i] = value.has_zero() && !value.is_point ? 0 : value.Middle().ToLong();
        const SettledPart settled = SettlePart(array.type(), value, bits);
        values.set_bits(i, settled.bits);
        states[i] = settled.state;
        doubtful[i] =
            static_cast<uint8_t>(settled.state != SettledPart::kDecided || (value.marks & kMarkTainted) != 0);
      }
    });
  }

  void FillOpenFrom(const SettledArray& estimate) {
    for (int64_t i = 0; i < std::ssize(states); ++i) {
      if (states[i] != SettledPart::kOpen) continue;
      values.set_bits(i, estimate.values.bits(i));
      if (!unrounded.empty()) unrounded[i] = estimate.unrounded[i];
    }
  }
};

class Certifier {
 public:
  Certifier(const std::function<Value(ExactDomain&)>& compute, const OracleOptions& options,
            const InstructionSet& final_steps, ProgramOutline outline)
      : compute_(compute), options_(options), final_steps_(final_steps), outline_(outline) {}

  OracleResult Run(const Narrowing& narrow) {
    bool take_ties = false;
    for (int tied_passes = 0;;) {
      ExactDomain domain(bits_, take_ties, options_, final_steps_);
      if (!RunPass(domain)) continue;
      const bool open = Has(SettledPart::kOpen);
      if (!open && !Has(SettledPart::kStuck)) return Result();

      tied_passes = domain.met_tie() || !open ? tied_passes + 1 : 0;
      const bool costly = domain.work() > kCheapWork / bits_;
      if (costly && narrow) narrow(Certified());
      if (at_cap() || (tied_passes >= kPassesBeforeTie && costly)) {
        if (domain.met_tie() && !take_ties) {
          take_ties = true;
          continue;
        }
        if (open && at_cap()) Estimate();
        if (!open || at_cap()) return Result();
      }
      bits_ = std::min(2 * bits_, options_.max_bits);
    }
  }

 private:
  bool at_cap() const { return bits_ >= options_.max_bits; }

  bool Has(SettledPart::State state) const {
    return std::ranges::any_of(
        outputs_, [&](const SettledArray& output) { return std::ranges::count(output.states, state) > 0; });
  }

  std::vector<bool> Certified() const {
    std::vector<bool> certified;
    for (const SettledArray& output : outputs_)
      certified.push_back(std::ranges::count(output.doubtful, 1) == 0);
    return certified;
  }

  SettledArray Settle(const ArrayPtr& array) const {
    return {IntervalArray::Of(array), bits_, options_.keep_unrounded};
  }

  // False if the pass gave up, and raised the precision.
  bool RunPass(ExactDomain& domain) {
    const Stage stage("oracle at " + std::to_string(bits_) + " bits");
    PrecisionForecast forecast(bits_, outline_);
    if (options_.fast_paths && !at_cap() && forecasts_ < kMostForecasts) domain.Follow(forecast);
    Value arrays;
    try {
      arrays = compute_(domain);
    } catch (const LimitError&) {
      if (!forecast.has_given_up()) throw;
    }
    if (forecast.has_given_up()) {
      ++forecasts_;
      bits_ = std::min(forecast.NeededBits(), options_.max_bits);
      return false;
    }
    outputs_.resize(arrays.size());
    for (size_t i = 0; i < arrays.size(); ++i) {
      if (arrays[i]) outputs_[i] = Settle(arrays[i]);
    }
    return true;
  }

  // The middle of a wide interval says little, so what is open is computed once more, as plain numbers.
  void Estimate() {
    const Stage stage("estimate at " + std::to_string(bits_) + " bits");
    ExactDomain domain(bits_, false, options_, final_steps_);
    domain.KeepMidpoints();
    Value arrays;
    try {
      arrays = compute_(domain);
    } catch (const LimitError&) {
      return;  // A loop that was left undecided need not end.
    }
    for (size_t i = 0; i < arrays.size(); ++i) {
      if (arrays[i]) outputs_[i].FillOpenFrom(Settle(arrays[i]));
    }
  }

  OracleResult Result() {
    OracleResult result{.bits = bits_};
    for (SettledArray& output : outputs_) {
      const int width = PartCount(output.values.type());
      for (size_t i = 0; i < output.doubtful.size(); i += width)
        result.uncertified_count += output.doubtful[i] | output.doubtful[i + width - 1];
      result.outputs.push_back(std::move(output.values));
      result.unrounded.push_back(std::move(output.unrounded));
      result.uncertified.emplace_back(output.doubtful.begin(), output.doubtful.end());
    }
    return result;
  }

  const std::function<Value(ExactDomain&)>& compute_;
  const OracleOptions& options_;
  const InstructionSet& final_steps_;
  ProgramOutline outline_;
  int64_t bits_ = std::min(kFirstBits, options_.max_bits);
  int forecasts_ = 0;
  std::vector<SettledArray> outputs_;
};

}  // namespace

SettledPart SettlePart(Type type, const Interval& value, int64_t bits) {
  const SettledPart::State undecided =
      (value.marks & kMarkBeyondRange) != 0 ? SettledPart::kStuck : SettledPart::kOpen;
  if (!IsInexact(type))
    return {static_cast<uint64_t>(value.lo.ToInteger()), value.is_point ? SettledPart::kDecided : undecided};
  const FloatFormat& format = FormatOf(type);
  if (const auto encoding = UniqueEncoding(format, value)) return {*encoding, SettledPart::kDecided};
  // A positive number that underflowed in MPFR is not zero, which f8e8m0fnu would turn into NaN.
  const bool underflowed = value.is_finite() && !value.lo.is_negative() && value.hi.is_regular() &&
                           value.hi.exponent() < -(int64_t{1} << 59);
  if (underflowed) return {Encode(format, value.hi), SettledPart::kDecided};
  // Around zero, more bits do decide it in the end: both ends underflow.
  if (IsNarrow(value, bits) && !value.has_zero())
    return {Encode(format, Simplest(value)), SettledPart::kStuck};
  return {Encode(format, value.has_zero() ? Big() : value.Middle()), undecided};
}

OracleResult Certify(const std::function<Value(ExactDomain&)>& compute, const OracleOptions& options,
                     const InstructionSet& final_steps, const Narrowing& narrow, ProgramOutline outline) {
  const WidestExponentRange range;
  return Certifier(compute, options, final_steps, outline).Run(narrow);
}

}  // namespace hloracle
