// Sums of doubles, against MPFR.
#include "interpreter/oracle/expansion.h"

#include <gtest/gtest.h>

#include "interpreter/support/random.h"

namespace hloracle {
namespace {

constexpr int64_t kExactBits = 4096;

// Numbers of 200 bits, whose exponents are within `spread` of `exponent`.
IntervalArray Draw(int64_t count, int exponent, int spread, Random& random) {
  std::vector<Interval> parts;
  for (int64_t i = 0; i < count; ++i) {
    const Interval size = Interval::Of(
        std::ldexp(random.Normal(), exponent + static_cast<int>(random.Between(-spread, spread))));
    parts.push_back(Interval::Of(Divide(size, Interval::Of(3.0), 200).lo));
  }
  return {Type::kF64, std::move(parts)};
}

Interval SumOf(const Slices& slices, int64_t row, int64_t column) {
  Interval sum = Interval::Of(0.0);
  for (const Doubles& slice : slices) sum = Add(sum, Interval::Of(slice(row, column)), kExactBits);
  return sum;
}

TEST(Expansion, SlicesAndWhatIsLeftMakeUpTheWhole) {
  Random random(1);
  const IntervalArray whole = Draw(120, 0, 40, random);
  Expansion rest(whole, 3, 128);
  const Slices slices = rest.TakeLeading(90);
  for (int64_t i = 0; i < whole.size(); ++i) {
    const Interval left = Subtract(whole.Part(i), SumOf(slices, i / 40, i % 40), kExactBits);
    EXPECT_TRUE(rest.Within(i, 0).Contains(left.lo)) << i;
  }
  EXPECT_LT(rest.sizes().maxCoeff(), 0x1p-48);
}

TEST(Expansion, EnclosesAProductClosely) {
  Random random(2);
  // The last underflows.
  for (const auto& [exponent, spread] : {std::pair(0, 0), std::pair(200, 60), std::pair(-510, 5)}) {
    constexpr int64_t kTerms = 127;
    const Slices a = Expansion(Draw(3 * kTerms, exponent, spread, random), 3, 128).TakeLeading(128);
    const Slices b = Expansion(Draw(2 * kTerms, exponent, spread, random), 2, 128).TakeLeading(128);
    Expansion negated(3, 2, 128);
    negated.SubtractProduct(a, b);
    for (int64_t i = 0; i < 6; ++i) {
      Interval sum = Interval::Of(0.0);
      for (int64_t t = 0; t < kTerms; ++t)
        sum = Subtract(sum, Multiply(SumOf(a, i / 2, t), SumOf(b, i % 2, t), kExactBits), kExactBits);
      const Interval found = negated.Within(i, 0);
      EXPECT_TRUE(found.Contains(sum.lo)) << exponent;
      EXPECT_LT(Subtract(found, found, 64).Magnitude().ToLong(),
                0x1p-120 * sum.Magnitude().ToLong() + 0x1p-890);
    }
  }
}

}  // namespace
}  // namespace hloracle
