// Products of two f32 numbers are exact in f64, and cannot overflow or underflow. Their f64 sum, in any
// order, is within γₖ·Σ|a||b| of the true one (Higham, Accuracy and Stability of Numerical Algorithms,
// §3.1), and Σ|a||b| ≤ ‖a‖‖b‖. Where both ends of that range round alike, the element is decided.
#include <atomic>
#include <bit>
#include <cmath>

#include "interpreter/numerics/interval_rounding.h"
#include "interpreter/oracle/native_product.h"
#include "interpreter/oracle/products.h"
#include "interpreter/oracle/tiles.h"

namespace hloracle {
namespace {

struct DoubleLines {
  std::vector<double> terms;
  std::vector<double> norms;
};

DoubleLines Widen(const Lines& lines, const Literal& literal) {
  const int64_t k = lines.problem.k;
  DoubleLines wide{std::vector<double>(lines.count() * k), std::vector<double>(lines.count())};
  lines.ForEach([&](int64_t line) {
    const int64_t start = lines.Start(line);
    const int64_t step = lines.step();
    double squares = 0;
    for (int64_t term = 0; term < k; ++term) {
      const double value = wide.terms[line * k + term] = literal.real(start + term * step);
      squares += value * value;
    }
    wide.norms[line] = std::sqrt(squares);
  });
  return wide;
}

// A sum with an infinite or NaN term is the same special value in any order.
std::optional<uint64_t> DecideFromBound(const FloatFormat& format, double sum, double bound) {
  if (!std::isfinite(sum)) return Encode(format, std::isnan(sum) ? std::abs(sum) : sum);
  if (bound == 0) return Encode(format, 0.0);
  const uint64_t low = Encode(format, sum - bound);
  return low == Encode(format, sum + bound) && std::abs(sum) > bound ? std::optional(low) : std::nullopt;
}

// f32 products span fewer than 560 bits, so with this many their sum is exact.
constexpr int64_t kExactSumBits = 640;

uint64_t FinishExactly(const FloatFormat& format, const double* a, const double* b, int64_t k) {
  Big sum(kExactSumBits);
  for (int64_t term = 0; term < k; ++term)
    mpfr_add(sum.get(), sum.get(), Big::Of(a[term] * b[term]).get(), MPFR_RNDN);
  return Encode(format, sum);
}

}  // namespace

std::optional<Literal> RoundedMatMulInDouble(const MatMulProblem& problem, const Literal& lhs,
                                             const Literal& rhs) {
  const int64_t k = problem.k;
  const FloatFormat& format = FormatOf(problem.result);
  const DoubleLines a = Widen({problem, true}, lhs);
  const DoubleLines b = Widen({problem, false}, rhs);
  // The extra terms and the factor cover the rounding of the norms, and of the two ends.
  const double gamma = static_cast<double>(k + 4) * 0x1p-53 * 1.01;
  Literal result(problem.result, {problem.result_size()});
  std::atomic<int64_t> spare = 16 + result.size() / 50;
  ForEachTile(problem, [&](const Tile& tile) {
    if (spare < 0) return;
    const Literal product =
        MultiplyByRows(&a.terms[tile.row * k], tile.rows, &b.terms[tile.column * k], tile.columns, k);
    const std::span sums = product.data<double>();
    for (int64_t i = 0; i < tile.size(); ++i) {
      const int64_t row = tile.RowOf(i);
      const int64_t column = tile.ColumnOf(i);
      const std::optional<uint64_t> decided =
          DecideFromBound(format, sums[i], gamma * a.norms[row] * b.norms[column]);
      if (!decided && --spare < 0) return;
      result.set_bits(tile.ResultIndex(problem, i),
                      decided ? *decided : FinishExactly(format, &a.terms[row * k], &b.terms[column * k], k));
    }
  });
  return spare < 0 ? std::nullopt : std::optional(result);
}

}  // namespace hloracle
