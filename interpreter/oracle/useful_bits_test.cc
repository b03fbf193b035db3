// The fast paths on intervals hold all that plain MPFR finds in them, and are about as narrow.
#include "interpreter/oracle/useful_bits.h"

#include <gtest/gtest.h>

#include <cmath>
#include <numeric>

#include "interpreter/numerics/interval_functions.h"
#include "interpreter/numerics/table_exp.h"
#include "interpreter/oracle/native_product.h"
#include "interpreter/oracle/products.h"
#include "interpreter/oracle/scalar_ops.h"
#include "interpreter/support/random.h"

namespace hloracle {
namespace {

// Its ends agree in about `known` bits, and have a few more than that.
Interval DrawNarrow(Random& random, int64_t exponent, int64_t known) {
  Big low(known + random.Between(0, 70));
  mpfr_set_d(low.get(), random.Normal(), MPFR_RNDN);
  mpfr_div_ui(low.get(), low.get(), 3, MPFR_RNDN);
  mpfr_mul_2si(low.get(), low.get(), exponent, MPFR_RNDN);
  Big high = low;
  mpfr_set_ui_2exp(high.get(), random.Between(1, 1000), exponent - known - 8, MPFR_RNDN);
  mpfr_add(high.get(), high.get(), low.get(), MPFR_RNDU);
  return Interval::Between(low, high);
}

void ExpectHolds(const Interval& fast, const Interval& plain) {
  EXPECT_TRUE(fast.Contains(plain.lo) && fast.Contains(plain.hi));
}

long double WidthOfEnds(const Interval& x) {
  return Subtract(Interval::Of(x.hi), Interval::Of(x.lo), 64).hi.ToLong();
}

TEST(UsefulBits, FunctionsFromOneEnd) {
  const WidestExponentRange range;
  Random random(1);
  int taken = 0;
  for (int trial = 0; trial < 900; ++trial) {
    const ScalarOp op{std::array{Opcode::kExp, Opcode::kTanh, Opcode::kErf}[trial % 3], Type::kF32};
    const Interval x = DrawNarrow(random, random.Between(-12, 4), random.Between(25, 800));
    const std::optional<Interval> fast = TryFromOneEnd(op.opcode, x, 2048);
    if (!fast) continue;
    ++taken;
    Interval plain;
    EvaluateScalar(op, {{&x}, {Type::kF32}, 1}, 2048, &plain);
    ExpectHolds(*fast, plain);
    EXPECT_LE(WidthOfEnds(*fast), 1.01 * WidthOfEnds(plain)) << trial;
  }
  EXPECT_GT(taken, 800);
}

TEST(UsefulBits, TableExpHoldsMpfrs) {
  Random random(4);
  for (int trial = 0; trial < 3000; ++trial) {
    const int64_t known = random.Between(1, kMostTableExpBits);
    Big x = DrawNarrow(random, random.Between(-80, 9), 700).lo;
    if (trial % 4 == 0) {  // Next to a step of the tables, where the series is longest or shortest.
      mpfr_const_log2(x.get(), trial % 8 == 0 ? MPFR_RNDD : MPFR_RNDU);
      mpfr_mul_d(x.get(), x.get(),
                 std::ldexp(random.Between(-300, 300), -8 * static_cast<int>(random.Between(0, 3))),
                 MPFR_RNDN);
    }
    const Interval fast = TableExp(x, known, 700);
    ExpectHolds(fast, Exp(Interval::Of(x), 900));
    EXPECT_LE(WidthOfEnds(fast), std::ldexp(1.01L * fast.hi.ToLong(), static_cast<int>(-known))) << trial;
  }
}

TEST(UsefulBits, ProductsOfDoublesAtEveryEdgeOfATile) {
  Random random(5);
  for (int trial = 0; trial < 20; ++trial) {
    const int64_t m = random.Between(1, 20);
    const int64_t n = random.Between(1, trial % 2 == 0 ? 60 : 400);
    const int64_t k = random.Between(1, trial % 2 == 0 ? 600 : 40);
    std::vector<double> terms((m + n) * k);
    for (double& term : terms) term = static_cast<double>(random.Between(-999, 999));
    const double* b = &terms[m * k];
    const std::vector<double> out = MultiplyByRows(terms.data(), m, b, n, k).ToDoubles();
    for (int64_t i = 0; i < m * n; ++i)
      ASSERT_EQ(out[i], std::inner_product(b + i % n * k, b + (i % n + 1) * k, &terms[i / n * k], 0.0))
          << trial;
  }
}

TEST(UsefulBits, ArithmeticLosesNextToNothingWhereverItsResultGoes) {
  using enum Opcode;
  Random random(2);
  for (int trial = 0; trial < 6000; ++trial) {
    const ScalarOp op{std::array{kAdd, kSubtract, kMultiply, kDivide}[trial % 4], Type::kF32};
    const int64_t reach = random.Pick<int64_t>({2, 200});
    // The first is as a product leaves it, with bits to spare.
    std::array<Interval, 3> x{Add(DrawNarrow(random, random.Between(-reach, reach), random.Between(100, 400)),
                                  Interval::Of(0.0), 512),
                              random.Chance(0.3) ? Interval::Of(random.Normal())
                                                 : DrawNarrow(random, 0, random.Pick<int64_t>({300, 600}))};
    if (random.Chance(0.5)) std::swap(x[0], x[1]);
    Interval plain;
    EvaluateScalar(op, {{x.data(), &x[1]}, {Type::kF32, Type::kF32}, 2}, 2048, &plain);
    Interval& fast = x[trial % 3];
    ASSERT_TRUE(TryArithmetic(op.opcode, x[0], x[1], 2048, fast));
    ExpectHolds(fast, plain);
    EXPECT_LT(mpfr_get_prec(fast.lo.get()), 1024);
    EXPECT_LE(WidthOfEnds(fast), 600 * WidthOfEnds(plain)) << trial;
  }
}

// Packed values, long points or intervals, whose exponents lie within `spread`; some are zero.
IntervalArray DrawFactor(Random& random, int64_t size, int64_t spread) {
  const int64_t kind = random.Between(0, 3);
  const int64_t known = random.Between(3, 300);
  Literal packed(random.Pick<Type>({Type::kBF16, Type::kF32, Type::kF64}), {size});
  std::vector<Interval> parts;
  for (int64_t i = 0; i < size; ++i) {
    Interval x =
        random.Chance(0.1) ? Interval::Of(0.0) : DrawNarrow(random, random.Between(-spread, 0), known);
    packed.set_real(i, static_cast<double>(x.lo.ToLong()));
    parts.push_back(kind == 1 || (kind == 2 && random.Chance(0.5)) ? Interval::Of(x.lo) : x);
  }
  return kind == 0 ? IntervalArray(packed) : IntervalArray(Type::kF64, parts);
}

TEST(UsefulBits, SlicedProducts) {
  const WidestExponentRange range;
  Random random(3);
  for (int trial = 0; trial < 300; ++trial) {
    const MatMulProblem problem{{random.Between(1, 2), random.Between(1, 4), random.Between(4, 40),
                                 trial % 50 == 0 ? 140 : random.Between(1, 4), random.Chance(0.5),
                                 random.Chance(0.5)}};
    const auto spread = random.Pick<int64_t>({0, 30, 400});
    const auto bits = random.Pick<int64_t>({64, 128, 512, 4096});
    const IntervalArray lhs = DrawFactor(random, problem.batch * problem.m * problem.k, spread);
    const IntervalArray rhs = DrawFactor(random, problem.batch * problem.k * problem.n, spread);
    const std::vector<Interval> fast = SlicedMatMul(problem, lhs, rhs, bits);
    for (int64_t i = 0; i < problem.result_size(); ++i) {
      const Interval plain = PlainDot(problem, lhs, rhs, i, 8192);
      ExpectHolds(fast[i], plain);
      // Radii are rounded up to a unit that the largest of their line sets.
      if (bits < 4096 || spread > 0 || problem.k < 20) continue;
      EXPECT_LE(WidthOfEnds(fast[i]), 1.5 * WidthOfEnds(plain)) << trial;
    }
  }
}

}  // namespace
}  // namespace hloracle
