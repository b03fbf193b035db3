#include "interpreter/oracle/useful_bits.h"

#include <cmath>
#include <tuple>

#include "interpreter/numerics/table_exp.h"

namespace hloracle {
namespace {

constexpr int64_t kFewestUsefulBits = 128;
// Of the 24 that BitsToHold adds.
constexpr int64_t kSpentGuardBits = 8;

bool HasRegularEnds(const Interval& x) { return x.is_finite() && x.lo.is_regular() && x.hi.is_regular(); }

int64_t PrecisionOfEnds(const Interval& x) {
  return std::max(mpfr_get_prec(x.lo.get()), mpfr_get_prec(x.hi.get()));
}

// Over a width of 2^−32, while |x| < 2^10, the slopes of exp and erf change by a factor of less than this.
constexpr double kSlopeDrift = 1 + 0x1p-20;

// Widens an interval around f(x) to hold f up to x + width, given an upper bound on f′(x).
void Raise(Interval& value, const Big& slope, const Big& width) {
  Big rise;
  mpfr_mul(rise.get(), width.get(), Big::Of(kSlopeDrift).get(), MPFR_RNDU);
  mpfr_mul(rise.get(), rise.get(), slope.get(), MPFR_RNDU);
  mpfr_add(value.hi.get(), value.hi.get(), rise.get(), MPFR_RNDU);
  value.is_point = false;
}

Interval RoundedValue(int (*function)(mpfr_ptr, mpfr_srcptr, mpfr_rnd_t), const Big& x, int64_t bits) {
  Big low(bits);
  const int ternary = function(low.get(), x.get(), MPFR_RNDD);
  return Interval::RoundedDown(std::move(low), ternary);
}

// These three are over [x, x + width].
Interval ExpFrom(const Big& x, const Big& width, int64_t bits) {
  const int64_t precision = BitsToHold(-width.exponent(), bits);
  const int64_t known = std::min(precision, 12 - width.exponent());
  Interval value =
      known <= kMostTableExpBits ? TableExp(x, known, precision) : RoundedValue(mpfr_exp, x, precision);
  Raise(value, value.hi, width);
  return value;
}

// 1 − 2/(e^2x + 1), for x > 0. That cancels near 0, and the precision makes up for it.
Interval TanhFrom(Big x, Big width, int64_t bits) {
  const auto saturation = static_cast<int64_t>(2.886 * mpfr_get_d(x.get(), MPFR_RNDN));
  const int64_t cancelled = std::max<int64_t>(0, -x.exponent());
  const int64_t precision = BitsToHold(saturation - cancelled - width.exponent(), bits);
  mpfr_mul_2ui(x.get(), x.get(), 1, MPFR_RNDN);
  mpfr_mul_2ui(width.get(), width.get(), 1, MPFR_RNDN);
  Interval power = ExpFrom(x, width, bits + cancelled + 4);
  const auto finish = [&](Big& end, mpfr_rnd_t outwards, mpfr_rnd_t inwards) {
    mpfr_add_ui(end.get(), end.get(), 1, outwards);
    mpfr_ui_div(end.get(), 2, end.get(), inwards);
    Big result(precision);
    mpfr_ui_sub(result.get(), 1, end.get(), outwards);
    return result;
  };
  return {finish(power.lo, MPFR_RNDD, MPFR_RNDU), finish(power.hi, MPFR_RNDU, MPFR_RNDD), Interval::kFinite};
}

// The slope is exp(−x²)·2/√π, and 2/√π < 1.1284. For x > 0.
Interval ErfFrom(const Big& x, const Big& width, int64_t bits) {
  const auto saturation = static_cast<int64_t>(1.443 * std::pow(mpfr_get_d(x.get(), MPFR_RNDN), 2));
  Interval value = RoundedValue(
      mpfr_erf, x, BitsToHold(saturation + std::min<int64_t>(x.exponent(), 0) - width.exponent(), bits));
  Big slope;
  mpfr_sqr(slope.get(), x.get(), MPFR_RNDD);
  mpfr_exp(slope.get(), slope.Negated().get(), MPFR_RNDU);
  mpfr_mul_d(slope.get(), slope.get(), 1.1284, MPFR_RNDU);
  Raise(value, slope, width);
  if (value.hi.exponent() > 0) mpfr_set_ui(value.hi.get(), 1, MPFR_RNDU);
  return value;
}

Interval OddFunctionFrom(Opcode opcode, const Interval& x, const Big& width, int64_t bits) {
  const bool negative = x.lo.is_negative();
  Big start = negative ? x.hi.Negated() : x.lo;
  Interval value =
      opcode == Opcode::kTanh ? TanhFrom(std::move(start), width, bits) : ErfFrom(start, width, bits);
  if (!negative) return value;
  for (Big* end : {&value.lo, &value.hi}) mpfr_neg(end->get(), end->get(), MPFR_RNDN);
  return {std::move(value.hi), std::move(value.lo), Interval::kFinite};
}

// No step on such a number leaves MPFR's range.
bool IsOrdinary(const Interval& x) {
  constexpr int64_t kFar = int64_t{1} << 32;
  return HasRegularEnds(x) && x.lo.is_negative() == x.hi.is_negative() && std::abs(x.lo.exponent()) < kFar &&
         std::abs(x.hi.exponent()) < kFar;
}

// The precision beyond which the result would be next to no narrower. An interval that is no point is at
// least one unit in the last place of its ends wide.
int64_t UsefulBits(bool adds, const Interval& a, const Interval& b, int64_t bits) {
  const int64_t top = std::max(a.lo.exponent(), b.lo.exponent());
  int64_t useful = bits;
  for (const Interval* x : {&a, &b}) {
    const int64_t below_top = adds ? top - x->lo.exponent() : 0;
    if (!x->is_point)
      useful = std::min(useful, PrecisionOfEnds(*x) + (below_top > kSpentGuardBits ? below_top : 0));
  }
  return std::max(useful, std::min(bits, kFewestUsefulBits));
}

}  // namespace

bool TryArithmetic(Opcode opcode, const Interval& a, const Interval& b, int64_t bits, Interval& result) {
  using enum Opcode;
  const bool adds = opcode == kAdd || opcode == kSubtract;
  const bool may_cancel = opcode != kMultiply && a.identity != 0 && a.identity / 2 == b.identity / 2;
  if (!(adds || opcode == kMultiply || opcode == kDivide) || may_cancel || (a.is_point && b.is_point) ||
      !IsOrdinary(a) || !IsOrdinary(b))
    return false;
  const BinaryMpfr function = opcode == kAdd        ? mpfr_add
                              : adds                ? mpfr_sub
                              : opcode == kMultiply ? mpfr_mul
                                                    : mpfr_div;
  const bool a_rises = adds || !b.lo.is_negative();
  const bool b_rises = adds ? opcode == kAdd : a.lo.is_negative() == (opcode == kDivide);
  const auto compute = [&](Big& low, Big& high) {
    function(low.get(), (a_rises ? a.lo : a.hi).get(), (b_rises ? b.lo : b.hi).get(), MPFR_RNDD);
    function(high.get(), (a_rises ? a.hi : a.lo).get(), (b_rises ? b.hi : b.lo).get(), MPFR_RNDU);
  };
  const int64_t useful = UsefulBits(adds, a, b, bits);
  const auto fits = [&](const Big& end) { return mpfr_get_prec(end.get()) == useful; };
  if (&a == &b || !fits(result.lo) || !fits(result.hi)) {
    std::pair<Big, Big> ends(useful, useful);
    compute(ends.first, ends.second);
    std::tie(result.lo, result.hi) = std::move(ends);
  } else if (&result == &a ? a_rises : b_rises) {
    compute(result.lo, result.hi);
  } else {  // Each end is written over the one that it is made from.
    compute(result.hi, result.lo);
    std::swap(result.lo, result.hi);
  }
  result.marks = a.marks | b.marks;
  result.members = Interval::kFinite;
  result.is_point = false;
  result.identity = 0;
  return true;
}

std::optional<Interval> TryFromOneEnd(Opcode opcode, const Interval& x, int64_t bits) {
  if (opcode != Opcode::kExp && opcode != Opcode::kTanh && opcode != Opcode::kErf) return std::nullopt;
  if (x.is_point || !HasRegularEnds(x) || x.lo.exponent() >= 10 || x.lo.exponent() < -200)
    return std::nullopt;
  Big width;
  mpfr_sub(width.get(), x.hi.get(), x.lo.get(), MPFR_RNDU);
  // Both ends then have one sign, and so have the result's.
  if (!width.is_regular() || width.exponent() > std::min<int64_t>(-33, x.lo.exponent() - 8))
    return std::nullopt;
  Interval value =
      opcode == Opcode::kExp ? ExpFrom(x.lo, width, bits) : OddFunctionFrom(opcode, x, width, bits);
  value.marks = x.marks;
  return value;
}

}  // namespace hloracle
