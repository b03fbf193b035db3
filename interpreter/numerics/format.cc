#include "interpreter/numerics/format.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>

namespace hloracle {
namespace {

constexpr uint64_t Ones(int count) { return count >= 64 ? ~uint64_t{0} : (uint64_t{1} << count) - 1; }

// In a format without a sign, this is the bit just above the encoding.
uint64_t SignBit(const FloatFormat& format) {
  return uint64_t{1} << (format.exponent_bits + format.precision - 1);
}

uint64_t InfinityBits(const FloatFormat& format) {
  return Ones(format.exponent_bits) << (format.precision - 1);
}

uint64_t LargestBits(const FloatFormat& format) {
  switch (format.specials) {
    case Specials::kIeee:
      return InfinityBits(format) - 1;
    case Specials::kNanOnly:
    case Specials::kUnsigned:
      return SignBit(format) - 2;
    case Specials::kPowersOfTwo:
      return Ones(format.exponent_bits) - 1;
    default:
      return SignBit(format) - 1;
  }
}

uint64_t WithSign(const FloatFormat& format, bool negative, uint64_t magnitude) {
  if (magnitude == 0 && format.specials == Specials::kUnsignedZero) return 0;
  return negative && format.has_sign() ? magnitude | SignBit(format) : magnitude;
}

uint64_t EncodeNan(const FloatFormat& format, bool negative) {
  switch (format.specials) {
    case Specials::kIeee:
      return WithSign(format, negative, InfinityBits(format) | uint64_t{1} << (format.precision - 2));
    case Specials::kNanOnly:
    case Specials::kUnsigned:
      return WithSign(format, negative, SignBit(format) - 1);
    case Specials::kUnsignedZero:
      return SignBit(format);
    case Specials::kFinite:  // No NaN to give; XLA and ml_dtypes give the zero of the other sign.
      return WithSign(format, !negative, 0);
    default:
      return Ones(format.exponent_bits);
  }
}

uint64_t EncodeInfinity(const FloatFormat& format, bool negative) {
  if (format.has_infinity()) return WithSign(format, negative, InfinityBits(format));
  return format.has_nan() ? EncodeNan(format, negative) : WithSign(format, negative, LargestBits(format));
}

bool RoundsAway(Rounding rounding, bool negative) {
  return rounding == (negative ? Rounding::kDown : Rounding::kUp);
}

// The value as a whole number of units of 2^quantum.
uint64_t RoundToMultiple(const Unrounded& value, int64_t quantum, Rounding rounding) {
  const int64_t dropped = quantum - value.exponent;
  if (dropped <= 0) return value.significand << -dropped;
  const uint64_t kept = dropped >= 64 ? 0 : value.significand >> dropped;
  const bool half = dropped <= 64 && (value.significand >> (dropped - 1) & 1) != 0;
  const bool rest =
      value.sticky || (value.significand & Ones(static_cast<int>(std::min<int64_t>(dropped - 1, 64)))) != 0;
  if (rounding == Rounding::kNearestEven) return kept + (half && (rest || (kept & 1) != 0) ? 1 : 0);
  return kept + ((half || rest) && RoundsAway(rounding, value.negative) ? 1 : 0);
}

}  // namespace

double FloatFormat::max() const { return Decode(*this, LargestBits(*this)); }
double FloatFormat::min_positive() const { return std::ldexp(1.0, min_exponent - precision + 1); }

long double FloatFormat::Spacing(long double value) const {
  const auto near = static_cast<double>(value);
  const int exponent = value == 0 ? min_exponent : near == value ? std::ilogb(near) : std::ilogb(value);
  return PowerOfTwo(std::clamp(exponent, min_exponent, 16000) - precision + 1);
}

bool FloatFormat::HoldsEveryValueOf(const FloatFormat& other) const {
  if (*this == other) return true;
  const bool has_both_zeros = specials != Specials::kUnsignedZero && has_sign();
  return has_both_zeros && precision >= other.precision && max() >= other.max() &&
         min_positive() <= other.min_positive() && (has_infinity() || !other.has_infinity()) &&
         (has_nan() || !other.has_nan());
}

uint64_t Encode(const FloatFormat& format, Unrounded value, Rounding rounding) {
  const bool powers_of_two = format.specials == Specials::kPowersOfTwo;
  if (powers_of_two && (value.negative || value.significand == 0)) return EncodeNan(format, false);
  if (value.significand == 0) return WithSign(format, value.negative, 0);
  if (value.negative && !format.has_sign()) return EncodeNan(format, false);

  const int64_t leading = value.exponent + 63 - std::countl_zero(value.significand);
  const int64_t binade = std::max<int64_t>(leading, format.min_exponent);
  const uint64_t units = RoundToMultiple(value, binade - format.precision + 1, rounding);
  // A carry out of the significand lands in the exponent field, which is what it should do.
  const uint64_t field = std::min<int64_t>(binade - format.min_exponent, int64_t{1} << format.exponent_bits);
  uint64_t magnitude = (field << (format.precision - 1)) + units;
  if (powers_of_two && magnitude > 0) --magnitude;

  if (magnitude <= LargestBits(format)) return WithSign(format, value.negative, magnitude);
  if (rounding == Rounding::kNearestEven || RoundsAway(rounding, value.negative)) {
    return EncodeInfinity(format, value.negative);
  }
  return WithSign(format, value.negative, LargestBits(format));
}

uint64_t Encode(const FloatFormat& format, double value, Rounding rounding) {
  if (std::isnan(value)) return EncodeNan(format, std::signbit(value));
  if (std::isinf(value)) return EncodeInfinity(format, value < 0);
  const auto bits = std::bit_cast<uint64_t>(value);
  const auto field = static_cast<int64_t>(bits >> 52 & 0x7ff);
  const uint64_t significand = (bits & Ones(52)) | (field != 0 ? uint64_t{1} << 52 : 0);
  return Encode(format, Unrounded{std::signbit(value), significand, std::max<int64_t>(field, 1) - 1075},
                rounding);
}

uint64_t Encode(const FloatFormat& format, long double value, Rounding rounding) {
  const auto narrow = static_cast<double>(value);
  if (narrow == value || std::isnan(value)) return Encode(format, narrow, rounding);
  int exponent = 0;
  const long double scaled = std::frexp(std::abs(value), &exponent) * 0x1p64L;
  const auto significand = static_cast<uint64_t>(scaled);
  return Encode(format, Unrounded{value < 0, significand, exponent - 64, scaled != significand}, rounding);
}

double Decode(const FloatFormat& format, uint64_t bits) {
  constexpr double kNan = std::numeric_limits<double>::quiet_NaN();
  if (format.specials == Specials::kPowersOfTwo) {
    return bits > LargestBits(format) ? kNan : std::ldexp(1.0, static_cast<int>(bits) + format.min_exponent);
  }
  if (format.specials == Specials::kUnsignedZero && bits == SignBit(format)) return kNan;
  const double sign = (bits & SignBit(format)) != 0 ? -1 : 1;
  const uint64_t magnitude = bits & (SignBit(format) - 1);
  if (magnitude > LargestBits(format)) {
    const bool infinite = format.has_infinity() && magnitude == InfinityBits(format);
    return std::copysign(infinite ? std::numeric_limits<double>::infinity() : kNan, sign);
  }
  const int fraction_bits = format.precision - 1;
  const uint64_t field = magnitude >> fraction_bits;
  const uint64_t fraction = magnitude & Ones(fraction_bits);
  if (field == 0) return sign * static_cast<double>(fraction) * format.min_positive();
  const uint64_t wide_field = field + format.min_exponent + 1022;
  return sign * std::bit_cast<double>(wide_field << 52 | fraction << (52 - fraction_bits));
}

}  // namespace hloracle
