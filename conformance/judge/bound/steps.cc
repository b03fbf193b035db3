#include "conformance/judge/bound/steps.h"

#include <cmath>

#include "conformance/judge/bound/range_domain.h"
#include "interpreter/numerics/interval_rounding.h"

namespace hloracle {

long double SizeOf(const Big& x) {
  if (!x.is_regular()) return x.is_zero() ? 0 : HUGE_VALL;
  // The leading limb, rounded up, is far quicker than an exact conversion.
  const auto* limbs = static_cast<const mp_limb_t*>(mpfr_custom_get_significand(x.get()));
  const int64_t top = (mpfr_get_prec(x.get()) - 1) / 64;
  const bool more = std::any_of(limbs, limbs + top, [](mp_limb_t limb) { return limb != 0; });
  return (static_cast<long double>(limbs[top]) + (more ? 1 : 0)) *
         PowerOfTwo(static_cast<int>(std::clamp<int64_t>(x.exponent(), -16000, 16400)) - 64);
}

long double SizeOf(const Interval& x) {
  return x.has(Interval::kFinite) ? std::max(SizeOf(x.lo), SizeOf(x.hi)) : 0;
}

void Spread(Interval& x, long double error) {
  if (!x.has(Interval::kFinite) || error == 0) return;
  const Big reach = Big::OfLong(std::isnan(error) ? HUGE_VALL : error);
  x.Include(Add(x.FinitePart(), Interval::Between(reach.Negated(), reach), RangeDomain::kBits));
}

Interval RoundedToWiderType(const Interval& x, const FloatFormat& format) {
  if (!x.has(Interval::kFinite)) return x;
  const int wider = StorageOf(format).carrier.precision;
  Big low(wider);
  Big high(wider);
  mpfr_set(low.get(), x.lo.get(), MPFR_RNDD);
  mpfr_set(high.get(), x.hi.get(), MPFR_RNDU);
  return Interval::Between(std::move(low), std::move(high));
}

void IncludeRounded(Interval& x, const FloatFormat& format) {
  const bool held = x.is_finite() && x.is_point && mpfr_min_prec(x.lo.get()) <= format.precision;
  if (x.is_anything()) return;
  if (x.has(Interval::kFinite) && !held) x.Include(RoundedToWiderType(x, format));
  // An f8 that is left in f16 meets that type's subnormals, and its infinities even if it has none of its
  // own.
  if (format.max() < kF16Format.max()) x.Include(RoundInterval(kF16Format, x));
  x.Include(RoundInterval(format, x));
}

bool HasLoneSubnormal(const Interval& x, const FloatFormat& format) {
  if (!x.has(Interval::kFinite) || x.has_zero()) return false;
  return (x.lo.is_negative() ? x.hi : x.lo).exponent() <= format.min_exponent;
}

bool IsNeverFinite(const IntervalArray& array, int64_t element) {
  if (array.packed()) {
    const std::complex<double> value = array.packed()->complex(element);
    return !std::isfinite(value.real()) || !std::isfinite(value.imag());
  }
  const int width = PartCount(array.type());
  const Interval* parts = array.View(element * width, width, nullptr);
  return !parts[0].has(Interval::kFinite) || !parts[width - 1].has(Interval::kFinite);
}

void IncludeBothZeros(Interval& x) {
  if (x.has_zero()) x.Include(Interval::Between(-0.0, 0.0));
}

void IncludeOverflow(Interval& sum, bool upwards, bool downwards) {
  if (!upwards && !downwards) return;
  sum.marks |= kMarkMayEludeSamples;
  if (upwards) sum.members |= Interval::kPlusInfinity;
  if (downwards) sum.members |= Interval::kMinusInfinity;
  if (sum.has(Interval::kPlusInfinity) && sum.has(Interval::kMinusInfinity)) sum.members |= Interval::kNan;
}

void FinishRange(Interval& x, const FloatFormat& format, const Contract& contract) {
  if (MayFlush(contract, format) && HasLoneSubnormal(x, format)) {
    x.Include(Interval::Of(0.0));
    x.marks |= kMarkFlushed;
  }
  IncludeRounded(x, format);
  IncludeBothZeros(x);
  if (x.has(Interval::kNan)) x.members |= Interval::kNan;  // of either sign
}

long double UnderflowError(const FloatFormat& format, const Contract& contract) {
  return MayFlush(contract, format) ? format.min_normal() : format.min_positive();
}

Interval Unbounded(uint8_t marks) {
  Interval all = Interval::Anything();
  all.marks = marks | kMarkMayEludeSamples;
  return all;
}

}  // namespace hloracle
