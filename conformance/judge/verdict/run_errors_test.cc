#include "conformance/judge/verdict/run_errors.h"

#include <gtest/gtest.h>

#include <numeric>

#include "interpreter/support/random.h"

namespace hloracle {
namespace {

constexpr int64_t kRowsOfErrors = 400;
constexpr int64_t kColumnsOfErrors = 500;

// Errors of about 1, and of about `wild` in the first rows, which do not count.
struct SummedBothWays {
  SummedBothWays(int64_t wild_rows, double wild) : by_row(kRowsOfErrors) {
    const int64_t first = wild_rows * kColumnsOfErrors;
    const Literal reference(Type::kF64, {kRowsOfErrors, kColumnsOfErrors});
    Random random(wild_rows);
    PackedErrors errors;
    for (int64_t i = 0; i < reference.size(); ++i) {
      errors.push_back(Packed(random.Normal() * (i < first ? wild : 1)));
      if (i >= first) by_row[i / kColumnsOfErrors] += std::pow(Unpacked(errors.back()), 2);
    }
    RunErrors runs({reference, Type::kF32}, true);
    runs.Add(errors);
    early = runs.Summarise([=](int64_t i) { return i >= first; }, nullptr, is_loose)[0].squares.sums;
  }
  double whole() const { return std::reduce(by_row.begin(), by_row.end()); }

  std::vector<double> by_row;
  std::vector<std::vector<double>> early;
  bool is_loose = false;
};

TEST(RunErrors, SummedEarlyLeaveOutAFewWildElements) {
  const SummedBothWays sums(8, 1e9);
  EXPECT_FALSE(sums.is_loose);
  EXPECT_NEAR(sums.early[0][0] / sums.whole(), 1, 1e-9);
  for (int64_t row = 0; row < kRowsOfErrors; ++row) EXPECT_NEAR(sums.early[1][row], sums.by_row[row], 1e-6);
}

TEST(RunErrors, SummedEarlyCorrectTheWholeForManyThatAreALittleLarger) {
  const SummedBothWays sums(40, 3);
  EXPECT_FALSE(sums.is_loose);
  EXPECT_NEAR(sums.early[0][0] / sums.whole(), 1, 0.02);
}

TEST(RunErrors, SummedEarlyAreLooseWhereManyAreWild) { EXPECT_TRUE(SummedBothWays(40, 1e9).is_loose); }

}  // namespace
}  // namespace hloracle
