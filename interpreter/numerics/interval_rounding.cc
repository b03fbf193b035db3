#include "interpreter/numerics/interval_rounding.h"

#include <algorithm>
#include <cmath>

namespace hloracle {
namespace {

// The image of a set under a rounding, which keeps order wherever its result is finite.
template <typename Round>
Interval ImageUnder(const FloatFormat& format, const Interval& x, Round round) {
  if (x.is_finite() && x.is_point) return Interval::Of(round(x.lo));
  Interval image;
  for (uint8_t member = 1; member <= Interval::kPlusNan && !x.is_finite(); member *= 2) {
    if (member != Interval::kFinite && x.has(member))
      image.Include(Interval::Of(round(Interval::Special(member).Middle())));
  }
  if (!x.has(Interval::kFinite)) return image;
  const double low = round(x.lo);
  const double high = round(x.hi);
  if (x.is_finite() && std::isfinite(low) && std::isfinite(high) && low < high)
    return Interval::Between(low, high);
  image.Include(Interval::Of(low));
  image.Include(Interval::Of(high));
  // Where an end is out of range, the members on the way to it reach the end of the range.
  const bool reaches_down = !std::isfinite(low) && mpfr_sgn(x.lo.get()) <= 0;
  const bool reaches_up = !std::isfinite(high) && mpfr_sgn(x.hi.get()) > 0;
  const double least_unsigned = format.specials == Specials::kPowersOfTwo ? format.min_positive() : 0;
  const double least = format.has_sign() ? -format.max() : least_unsigned;
  if (reaches_down && (reaches_up || std::isfinite(high))) image.Include(Interval::Of(least));
  if (reaches_up && (reaches_down || std::isfinite(low))) image.Include(Interval::Of(format.max()));
  return image;
}

// XLA rounds the bit pattern, so with no fraction bits left, "even" is said of the exponent.
double RoundFraction(const FloatFormat& narrow, const Big& value) {
  const uint64_t below = Encode(narrow, value, Rounding::kTowardZero);
  const bool keeps_even =
      narrow.precision == 1 && below % 2 == 0 && mpfr_cmp_d(value.get(), 1.5 * Decode(narrow, below)) == 0;
  return Decode(narrow, keeps_even ? below : Encode(narrow, value));
}

double ReduceOne(const FloatFormat& format, int64_t exponent_bits, int64_t mantissa_bits, const Big& value) {
  if (value.is_nan()) return mantissa_bits == 0 && format.has_infinity() ? HUGE_VAL : RoundTo(format, value);
  FloatFormat narrow = format.has_infinity() ? format : kF32Format;
  narrow.precision = static_cast<int>(std::min<int64_t>(format.precision, mantissa_bits + 1));
  if (format.specials == Specials::kPowersOfTwo) return RoundTo(format, value);
  if (!format.has_infinity()) narrow.min_exponent = format.min_exponent;
  double rounded = RoundFraction(narrow, value);
  if (exponent_bits < format.exponent_bits) {
    const int bias = (1 << (exponent_bits - 1)) - 1;
    if (std::abs(rounded) >= std::ldexp(1.0, bias + 1)) rounded = std::copysign(HUGE_VAL, rounded);
    if (std::abs(rounded) < std::ldexp(1.0, 1 - bias)) rounded = std::copysign(0.0, rounded);
  }
  return RoundTo(format, rounded);
}

}  // namespace

Interval RoundInterval(const FloatFormat& format, const Interval& x, Rounding rounding) {
  return ImageUnder(format, x,
                    [&](const Big& value) { return Decode(format, Encode(format, value, rounding)); });
}

std::optional<uint64_t> UniqueEncoding(const FloatFormat& format, const Interval& x) {
  if (x.is_finite()) {
    const uint64_t low = Encode(format, x.lo);
    // Without a zero, both ends can be NaN with numbers between them.
    const bool keeps_order =
        format.specials != Specials::kPowersOfTwo && x.lo.is_negative() == x.hi.is_negative();
    if (x.is_point || (keeps_order && low == Encode(format, x.hi))) return low;
  }
  const Interval rounded = RoundInterval(format, x);
  if (rounded.is_single() || rounded.members == Interval::kNan) return Encode(format, rounded.Middle());
  if (rounded.is_finite() && rounded.lo.is_zero() && rounded.hi.is_zero()) return 0;
  return std::nullopt;
}

Interval ReducePrecision(const FloatFormat& format, int64_t exponent_bits, int64_t mantissa_bits,
                         const Interval& x) {
  return ImageUnder(format, x,
                    [&](const Big& value) { return ReduceOne(format, exponent_bits, mantissa_bits, value); });
}

bool IsNarrow(const Interval& x, int64_t bits) {
  if (x.is_single()) return true;
  if (!x.is_bounded()) return false;
  Big width(64);
  mpfr_sub(width.get(), x.hi.get(), x.lo.get(), MPFR_RNDU);
  return width.is_zero() || width.exponent() <= (x.has_zero() ? 0 : x.Magnitude().exponent()) - bits / 2;
}

Big Simplest(const Interval& x) {
  if (x.has_zero()) return {};
  const auto first_with = [&](mpfr_prec_t bits) {
    Big candidate(bits);
    mpfr_set(candidate.get(), x.lo.get(), MPFR_RNDU);
    return candidate;
  };
  mpfr_prec_t too_few = 0;
  mpfr_prec_t enough = mpfr_get_prec(x.lo.get());
  while (enough - too_few > 1) {
    const mpfr_prec_t bits = (too_few + enough) / 2;
    (Below(x.hi, first_with(bits)) ? too_few : enough) = bits;
  }
  return first_with(enough);
}

}  // namespace hloracle
