#include "interpreter/oracle/products.h"

#include "interpreter/numerics/complex_interval.h"
#include "interpreter/support/watch.h"

namespace hloracle {
namespace {

// Room for the rounding of every step, so that a long sum is about as narrow as a short one.
constexpr int64_t kGuardBits = 64;
constexpr int64_t kTermsPerPoll = 1024;

Interval WithPrecision(const Interval& x, int64_t bits, uint8_t marks) {
  Interval result = Add(x, Interval::Of(-0.0), bits);
  result.marks = marks;
  return result;
}

void FoldRun(Opcode opcode, const IntervalArray& terms, int64_t begin, int64_t end, int64_t bits,
             Interval* result) {
  const int width = PartCount(terms.type());
  std::array<Interval, 2> scratch;
  const Interval* first = terms.View(begin * width, width, scratch.data());
  ComplexInterval total{first[0], first[width - 1]};
  uint8_t marks = total.re.marks | total.im.marks;
  for (int64_t i = begin + 1; i < end; ++i) {
    if ((i - begin) % kTermsPerPoll == 0) Poll();
    const Interval* term = terms.View(i * width, width, scratch.data());
    marks |= term[0].marks | term[width - 1].marks;
    if (width == 1) {
      total.re = opcode == Opcode::kAdd ? Add(total.re, *term, bits + kGuardBits)
                                        : Multiply(total.re, *term, bits + kGuardBits);
    } else {
      const ComplexInterval next{term[0], term[1]};
      total = opcode == Opcode::kAdd ? Add(total, next, bits + kGuardBits)
                                     : Multiply(total, next, bits + kGuardBits);
    }
  }
  result[0] = WithPrecision(total.re, bits, marks);
  if (width == 2) result[1] = WithPrecision(total.im, bits, marks);
}

IntervalArray NegatedParts(const IntervalArray& array) {
  if (!array.packed()) {
    IntervalArray negated = array;
    for (Interval& part : negated.mutable_parts()) part = Negate(part);
    return negated;
  }
  Literal negated = *array.packed();
  for (int64_t i = 0; i < negated.part_count(); ++i) negated.set_real(i, -negated.real(i));
  return IntervalArray(negated);
}

}  // namespace

std::vector<Interval> FoldIntervals(Opcode opcode, const IntervalArray& terms, int64_t length, int64_t bits) {
  const int64_t runs = terms.size() / length;
  const int width = PartCount(terms.type());
  std::vector<Interval> results(runs * width);
  ParallelWithMpfr(runs, 1 + 2048 / length, [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i)
      FoldRun(opcode, terms, i * length, (i + 1) * length, bits, &results[i * width]);
  });
  return results;
}

Interval PlainDot(const MatMulProblem& problem, const IntervalArray& lhs, const IntervalArray& rhs,
                  int64_t index, int64_t bits) {
  const int64_t batch = index / (problem.m * problem.n);
  std::array<Interval, 2> scratch;
  Interval sum = Interval::Of(0.0);
  uint8_t marks = 0;
  for (int64_t term = 0; term < problem.k; ++term) {
    if ((term + 1) % kTermsPerPoll == 0) Poll();
    const Interval& a =
        *lhs.View(problem.LhsAt(batch, index / problem.n % problem.m, term), 1, scratch.data());
    const Interval& b = *rhs.View(problem.RhsAt(batch, term, index % problem.n), 1, &scratch[1]);
    marks |= a.marks | b.marks;
    if (sum.members == Interval::kPlusNan && marks == 0) break;
    if (!sum.is_anything()) sum = Add(sum, Multiply(a, b, bits), bits + kGuardBits);
  }
  return WithPrecision(sum, bits, marks);
}

// (a + bi)(c + di) is the row (a, b) times the matrix ((c, d), (−d, c)).
RealProduct AsRealProduct(const MatMulProblem& problem, const IntervalArray& lhs, const IntervalArray& rhs) {
  MatMulProblem real = problem;
  real.k *= 2;
  real.n *= 2;
  real.lhs_transposed = real.rhs_transposed = false;
  real.result = RealType(problem.result);
  const auto [batch, m, k, n] = std::array{problem.batch, problem.m, problem.k, problem.n};
  const Dims left =
      Positions({batch, m, k, 2}, {2 * m * k, 2 * problem.LhsAt(0, 1, 0), 2 * problem.LhsAt(0, 0, 1), 1});
  Dims right = Positions({batch, k, 2, n, 2},
                         {2 * k * n, 2 * problem.RhsAt(0, 1, 0), 0, 2 * problem.RhsAt(0, 0, 1), 1});
  const Dims negated = Positions({batch * k, n}, {4 * n, 2}, 2 * n);
  for (const int64_t i : negated) std::swap(right[i], right[i + 1]);
  IntervalArray blocks = rhs.Regrouped(RealType(rhs.type())).Take(right);
  blocks.Put(negated, NegatedParts(blocks.Take(negated)));
  return {real, lhs.Regrouped(RealType(lhs.type())).Take(left), std::move(blocks)};
}

std::vector<Interval> MatMulIntervals(const MatMulProblem& problem, const IntervalArray& lhs,
                                      const IntervalArray& rhs, int64_t bits, bool fast_paths) {
  if (IsComplex(problem.result)) {
    const RealProduct real = AsRealProduct(problem, lhs, rhs);
    return MatMulIntervals(real.problem, real.lhs, real.rhs, bits, fast_paths);
  }
  // The number of slice products grows with the square of the precision; MPFR's cost grows more slowly.
  if (fast_paths && problem.k >= 4 && problem.m * problem.n >= 4 && bits <= 4096)
    return SlicedMatMul(problem, lhs, rhs, bits);
  std::vector<Interval> results(problem.result_size());
  ParallelWithMpfr(std::ssize(results), 1 + 2048 / problem.k, [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) results[i] = PlainDot(problem, lhs, rhs, i, bits);
  });
  return results;
}

}  // namespace hloracle
