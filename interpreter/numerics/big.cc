#include "interpreter/numerics/big.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>

namespace hloracle {

static_assert(GMP_NUMB_BITS == 64);

Big Big::Of(double value) {
  Big result(53);
  const auto bits = std::bit_cast<uint64_t>(value);
  if (std::isnormal(value)) {  // The usual case, without mpfr_set_d's loops and range checks.
    result.inline_[0] = bits << 11 | uint64_t{1} << 63;
    const int kind = value < 0 ? -MPFR_REGULAR_KIND : MPFR_REGULAR_KIND;
    mpfr_custom_init_set(result.get(), kind, static_cast<mpfr_exp_t>(bits >> 52 & 0x7ff) - 1022, 53,
                         result.inline_.data());
  } else {
    mpfr_set_d(result.get(), value, MPFR_RNDN);
    mpfr_setsign(result.get(), result.get(), std::signbit(value), MPFR_RNDN);
  }
  return result;
}

Big Big::OfLong(long double value) {
  if (static_cast<double>(value) == value || std::isnan(value)) return Of(static_cast<double>(value));
  Big result(std::numeric_limits<long double>::digits);
  mpfr_set_ld(result.get(), value, MPFR_RNDN);
  return result;
}

Big Big::OfInteger(__int128 value) {
  Big result(64);
  if (value < 0) {
    mpfr_set_si(result.get(), static_cast<int64_t>(value), MPFR_RNDN);
  } else {
    mpfr_set_ui(result.get(), static_cast<uint64_t>(value), MPFR_RNDN);
  }
  return result;
}

long double Big::ToLong(mpfr_rnd_t rounding) const {
  constexpr int kDigits = std::min(std::numeric_limits<long double>::digits, GMP_NUMB_BITS);
  if (!is_regular() || mpfr_get_prec(get()) > kDigits || std::abs(exponent()) > 900)
    return mpfr_get_ld(get(), rounding);
  // The usual case is exact, and needs no temporary.
  const long double size = *limbs() * PowerOfTwo(static_cast<int>(exponent()) - GMP_NUMB_BITS);
  return is_negative() ? -size : size;
}

__int128 Big::ToInteger() const {
  return is_negative() ? static_cast<__int128>(mpfr_get_si(get(), MPFR_RNDZ)) : mpfr_get_ui(get(), MPFR_RNDZ);
}

void Big::CopyFrom(const Big& other) {
  inline_ = other.inline_;
  mp_limb_t* storage = inline_.data();
  if (other.limbs() != other.inline_.data()) {
    const int64_t count = LimbsFor(mpfr_get_prec(other.get()));
    storage = new mp_limb_t[count];
    std::copy_n(other.limbs(), count, storage);
  }
  value_ = other.value_;
  mpfr_custom_move(get(), storage);
}

Big& Big::operator=(const Big& other) {
  if (this == &other) return *this;
  if (other.limbs() != other.inline_.data()) return *this = Big(other);
  Release();
  CopyFrom(other);
  return *this;
}

Big Big::Negated() const {
  Big result = *this;
  mpfr_neg(result.get(), result.get(), MPFR_RNDN);
  return result;
}

bool Below(const Big& a, const Big& b) {
  if (a.is_negative() != b.is_negative()) return a.is_negative();
  return mpfr_cmp(a.get(), b.get()) < 0;
}

uint64_t Encode(const FloatFormat& format, const Big& value, Rounding rounding) {
  if (!value.is_regular()) {
    const double size = value.is_zero()  ? 0
                        : value.is_nan() ? std::numeric_limits<double>::quiet_NaN()
                                         : HUGE_VAL;
    return Encode(format, std::copysign(size, value.is_negative() ? -1 : 1), rounding);
  }
  const auto* limbs = static_cast<const mp_limb_t*>(mpfr_custom_get_significand(value.get()));
  const int64_t top = (mpfr_get_prec(value.get()) - 1) / GMP_NUMB_BITS;
  const bool sticky = std::any_of(limbs, limbs + top, [](mp_limb_t limb) { return limb != 0; });
  return Encode(format, Unrounded{value.is_negative(), limbs[top], value.exponent() - 64, sticky}, rounding);
}

WidestExponentRange::WidestExponentRange() : least_(mpfr_get_emin()), most_(mpfr_get_emax()) {
  // MPFR keeps constants such as π for each thread, and leaks them if the thread just ends.
  thread_local const struct CacheOwner {
    ~CacheOwner() { mpfr_free_cache2(MPFR_FREE_LOCAL_CACHE); }
  } owner;
  // A little short of MPFR's own limits, so that sums of a few exponents cannot overflow.
  mpfr_set_emin(mpfr_get_emin_min() / 4);
  mpfr_set_emax(mpfr_get_emax_max() / 4);
}

WidestExponentRange::~WidestExponentRange() {
  mpfr_set_emin(least_);
  mpfr_set_emax(most_);
}

}  // namespace hloracle
