// Binary floating-point formats as rows of data, and the one routine that rounds to them.
#pragma once

#include <bit>
#include <cmath>
#include <cstdint>

namespace hloracle {

// How a format spends its last encodings.
enum class Specials : uint8_t {
  kIeee,          // the top exponent holds infinities and NaN
  kNanOnly,       // all ones is NaN; overflow gives NaN ("fn")
  kUnsignedZero,  // the pattern of -0 is NaN; overflow gives NaN ("fnuz")
  kFinite,        // neither; overflow saturates
  kPowersOfTwo,   // no sign, zero or fraction; all ones is NaN
  kUnsigned,      // no sign; all ones is NaN, which overflow and every number below zero give ("fnu")
};

// Without a call, within the range of a double.
inline long double PowerOfTwo(int exponent) {
  return std::abs(exponent) > 1022 ? std::ldexp(1.0L, exponent)
                                   : std::bit_cast<double>(int64_t{1023 + exponent} << 52);
}

struct FloatFormat {
  int exponent_bits;
  int precision;     // significant bits, the hidden one included
  int min_exponent;  // the least normal number is 2^min_exponent
  Specials specials = Specials::kIeee;

  int bits() const { return exponent_bits + precision - (has_sign() ? 0 : 1); }
  bool has_sign() const { return specials != Specials::kPowersOfTwo && specials != Specials::kUnsigned; }
  bool has_infinity() const { return specials == Specials::kIeee; }
  bool has_nan() const { return specials != Specials::kFinite; }
  double max() const;
  double min_normal() const { return std::bit_cast<double>(int64_t{1023 + min_exponent} << 52); }
  double min_positive() const;
  // Half the distance from 1 to the next number: the relative error of rounding to nearest.
  double unit_roundoff() const { return std::bit_cast<double>(int64_t{1023 - precision} << 52); }
  // The gap between neighbouring numbers of this size. At zero it is the least subnormal.
  long double Spacing(long double value) const;
  bool HoldsEveryValueOf(const FloatFormat& other) const;
  bool operator==(const FloatFormat&) const = default;
};

inline constexpr FloatFormat kF64Format{11, 53, -1022};
inline constexpr FloatFormat kF32Format{8, 24, -126};
inline constexpr FloatFormat kTf32Format{8, 11, -126};
inline constexpr FloatFormat kBf16Format{8, 8, -126};
inline constexpr FloatFormat kF16Format{5, 11, -14};

enum class Rounding : uint8_t { kNearestEven, kTowardZero, kDown, kUp };

// The number ±significand·2^exponent, and a little more in magnitude when `sticky` is set.
// With `sticky`, the significand must have more bits than the format it is rounded to.
struct Unrounded {
  bool negative = false;
  uint64_t significand = 0;
  int64_t exponent = 0;
  bool sticky = false;
};

// The encoding of the rounded value. Overflow gives what the format gives for an infinity, unless the
// rounding direction leads back to the largest finite number.
uint64_t Encode(const FloatFormat& format, Unrounded value, Rounding rounding = Rounding::kNearestEven);
uint64_t Encode(const FloatFormat& format, double value, Rounding rounding = Rounding::kNearestEven);
uint64_t Encode(const FloatFormat& format, long double value, Rounding rounding = Rounding::kNearestEven);

// Exact: every format here is a subset of double. A NaN keeps its sign only.
double Decode(const FloatFormat& format, uint64_t bits);

template <typename Number>
double RoundTo(const FloatFormat& format, const Number& value, Rounding rounding = Rounding::kNearestEven) {
  return Decode(format, Encode(format, value, rounding));
}

}  // namespace hloracle
