#include "interpreter/oracle/forecast.h"

#include <algorithm>
#include <utility>

#include "interpreter/support/error.h"

namespace hloracle {
namespace {

constexpr int64_t kSpentAccuracy = 16;
// Beyond a format's own, so that none of millions of outputs is too near a boundary between two floats.
constexpr int64_t kSpareBits = 40;
// A program need not go on as it began, so one forecast is trusted only so far.
constexpr int64_t kLargestGrowth = 8;

// Bits from the largest magnitude down to the largest width, in a sample.
int64_t SampledAccuracy(const std::vector<Interval>& values, int64_t bits) {
  Big size;
  Big width;
  Big one_width;
  for (size_t i = 0; i < std::min<size_t>(64, values.size()); ++i) {
    const Interval& x = values[i * 2654435761U % values.size()];
    if (!x.has(Interval::kFinite)) continue;
    if (!x.is_bounded()) return 0;
    mpfr_sub(one_width.get(), x.hi.get(), x.lo.get(), MPFR_RNDU);
    mpfr_max(width.get(), width.get(), one_width.get(), MPFR_RNDU);
    mpfr_max(size.get(), size.get(), x.Magnitude().get(), MPFR_RNDU);
  }
  return size.is_regular() && width.is_regular()
             ? std::clamp<int64_t>(size.exponent() - width.exponent(), 0, bits)
             : bits;
}

}  // namespace

void PrecisionForecast::Observe(const std::vector<Interval>& product, bool may_give_up) {
  const int64_t before = std::exchange(accuracy_, SampledAccuracy(product, bits_));
  quarters_seen_ |= 1U << (4 * accuracy_ / bits_);
  // A product that cancels to zero has no bits either, but says nothing about those after it.
  const bool steady = (quarters_seen_ & 0b110) == 0b110;
  const bool is_early = accuracy_ < bits_ / 2 && before - accuracy_ < bits_ / 8 && products_ >= 8 &&
                        outline_.products > 3 * products_;
  if (may_give_up && steady && (accuracy_ <= kSpentAccuracy || is_early)) products_until_spent_ = products_;
}

void PrecisionForecast::CountInstruction() {
  instructions_left_ += has_given_up() ? -1 : 4 * kLargestGrowth;
  if (instructions_left_ < 0) throw LimitError("the forecast has seen enough");
}

int64_t PrecisionForecast::NeededBits() const {
  const int64_t loss = (bits_ - accuracy_) * products_ / products_until_spent_;
  return std::clamp(loss + loss / 16 + outline_.precision + kSpareBits, bits_ + kSpareBits,
                    kLargestGrowth * bits_);
}

}  // namespace hloracle
