// An MPFR number with value semantics. Up to 128 bits it needs no allocation.
#pragma once

#include <cstdint>
#include <cstdio>
// clang-format off
#include <mpfr.h>  // after <cstdint> and <cstdio>, which decide what it declares
// clang-format on

#include <array>

#include "interpreter/numerics/format.h"

namespace hloracle {

class Big {
 public:
  Big() { Allocate(64); }
  // +0, with room for this many bits.
  explicit Big(mpfr_prec_t bits) { Allocate(bits); }
  // These are exact.
  static Big Of(double value);
  static Big OfLong(long double value);
  static Big OfInteger(__int128 value);

  Big(const Big& other) { CopyFrom(other); }
  Big(Big&& other) noexcept { MoveFrom(other); }
  Big& operator=(const Big& other);
  Big& operator=(Big&& other) noexcept {
    if (this == &other) return *this;
    Release();
    MoveFrom(other);
    return *this;
  }
  ~Big() { Release(); }

  // MPFR functions that change the precision, or swap, must not be called on it.
  mpfr_ptr get() { return &value_; }
  mpfr_srcptr get() const { return &value_; }

  bool is_zero() const { return mpfr_zero_p(get()); }
  bool is_infinite() const { return mpfr_inf_p(get()); }
  bool is_nan() const { return mpfr_nan_p(get()); }
  // Finite and not zero.
  bool is_regular() const { return mpfr_regular_p(get()); }
  // The sign bit, so true of −0.
  bool is_negative() const { return mpfr_signbit(get()); }
  // Of a regular number: its magnitude is in [2^(exponent−1), 2^exponent).
  int64_t exponent() const { return mpfr_get_exp(get()); }
  Big Negated() const;
  long double ToLong(mpfr_rnd_t rounding = MPFR_RNDN) const;
  // Of an integer of at most 64 bits.
  __int128 ToInteger() const;

 private:
  static constexpr int kInlineLimbs = 2;
  static int64_t LimbsFor(mpfr_prec_t bits) { return (bits + GMP_NUMB_BITS - 1) / GMP_NUMB_BITS; }
  mp_limb_t* limbs() const { return static_cast<mp_limb_t*>(mpfr_custom_get_significand(get())); }

  void Allocate(mpfr_prec_t bits) {
    mp_limb_t* storage = LimbsFor(bits) <= kInlineLimbs ? inline_.data() : new mp_limb_t[LimbsFor(bits)];
    mpfr_custom_init_set(get(), MPFR_ZERO_KIND, 0, bits, storage);
  }
  void Release() {
    if (limbs() != inline_.data()) delete[] limbs();
  }
  void CopyFrom(const Big& other);
  void MoveFrom(Big& other) noexcept {
    value_ = other.value_;
    inline_ = other.inline_;
    if (other.limbs() == other.inline_.data()) {
      mpfr_custom_move(get(), inline_.data());
    } else {
      mpfr_custom_init_set(other.get(), MPFR_ZERO_KIND, 0, 64, other.inline_.data());
    }
  }

  __mpfr_struct value_;
  std::array<mp_limb_t, kInlineLimbs> inline_{};
};

// The order of numbers in which −0 is below +0. Neither may be NaN.
bool Below(const Big& a, const Big& b);

// The encoding of the number, rounded once.
uint64_t Encode(const FloatFormat& format, const Big& value, Rounding rounding = Rounding::kNearestEven);

// MPFR's exponent range belongs to the thread. This widens it as far as it goes, for one scope.
class WidestExponentRange {
 public:
  WidestExponentRange();
  ~WidestExponentRange();
  WidestExponentRange(const WidestExponentRange&) = delete;
  WidestExponentRange& operator=(const WidestExponentRange&) = delete;

 private:
  mpfr_exp_t least_;
  mpfr_exp_t most_;
};

}  // namespace hloracle
