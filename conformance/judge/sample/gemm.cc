#include "conformance/judge/sample/gemm.h"

#include "interpreter/oracle/product_tiles.h"

namespace hloracle {
namespace {

using tiled::Tile;

// An accumulator that the processor lacks, emulated in doubles.
class EmulatedTile {
 public:
  explicit EmulatedTile(const GemmSummation& summation)
      : summation_(summation),
        grid_(summation.method.accumulator),
        max_(summation.method.accumulator.max()),
        // Tensor cores truncate once for each block of at least four terms.
        block_(summation.method.truncates_sums && summation.method.accumulator == kF32Format ? 4 : 1) {}

  Tile<double> operator()(const double* a, const double* b) const {
    const int64_t run = summation_.method.run;
    Tile<double> total{};
    int64_t begin = 0;
    for (const int64_t end : summation_.group_ends) {
      while (begin < end) {
        const int64_t count = std::min(run, end - begin);
        const Tile<double> partial = Sums(a + begin * kRows, b + begin * kColumns, count);
        Change(total, [&](double sum, int64_t i, int64_t j) { return sum + partial[i][j]; });
        begin += count;
      }
      if (run == INT64_MAX) Round(total);
    }
    return total;
  }

 private:
  static constexpr int64_t kRows = Tile<double>::kRows;
  static constexpr int64_t kColumns = Tile<double>::kColumns;

  template <typename Function>
  static void Change(Tile<double>& tile, const Function& function) {
    for (int64_t i = 0; i < kRows; ++i) {
      for (int64_t j = 0; j < kColumns; ++j) tile[i][j] = function(tile[i][j], i, j);
    }
  }

  void Round(Tile<double>& tile) const {
    const FloatGrid grid = grid_;
    const auto limited = [max = max_](double sum) { return std::abs(sum) > max ? sum * HUGE_VAL : sum; };
    const uint64_t kept = ~uint64_t{0} << (kF64Format.precision - summation_.method.accumulator.precision);
    if (summation_.method.truncates_sums) {
      Change(tile, [&](double sum, int64_t /*i*/, int64_t /*j*/) -> double {
        return static_cast<float>(std::bit_cast<double>(std::bit_cast<uint64_t>(sum) & kept));
      });
    } else {
      Change(tile, [&](double sum, int64_t /*i*/, int64_t /*j*/) { return limited(grid.Nearest(sum)); });
    }
  }

  double AsTerm(double product) const {
    if (!summation_.terms) return summation_.fused ? product : static_cast<float>(product);
    const double term = FloatGrid(*summation_.terms).Nearest(product);
    return std::abs(term) > summation_.terms->max() ? term * HUGE_VAL : term;
  }

  Tile<double> Sums(const double* a, const double* b, int64_t count) const {
    const auto flushed = [least = summation_.flush_below](double x) { return std::abs(x) < least ? 0 : x; };
    const bool plain = summation_.fused && summation_.flush_below == 0 && !summation_.terms;
    Tile<double> sums{};
    for (int64_t begin = 0; begin < count; begin += block_) {
      const int64_t end = std::min(begin + block_, count);
      if (plain) sums.AddSums(a + begin * kRows, b + begin * kColumns, end - begin);
      for (int64_t t = begin; t < end && !plain; ++t) {
        Change(sums, [&](double sum, int64_t i, int64_t j) {
          const double product = a[t * kRows + i] * b[t * kColumns + j];
          return flushed(sum + flushed(AsTerm(product)));
        });
      }
      Round(sums);
    }
    return sums;
  }

  const GemmSummation& summation_;
  FloatGrid grid_;
  double max_;
  int64_t block_;
};

}  // namespace

Literal OrderedGemm(int64_t batches, const GemmOperand& rows, const GemmOperand& columns,
                    const GemmSummation& summation) {
  // A matrix times a vector would fill one lane of each tile.
  if (columns.lines == 1 && rows.lines > 1)
    return OrderedGemm(batches, columns, rows, summation);  // NOLINT(*-suspicious-call-argument)
  const ProductMethod& method = summation.method;
  const bool is_native = summation.flush_below == 0 && !method.truncates_sums && !summation.terms;
  const bool plain = is_native && summation.fused;
  if (plain && method.accumulator == kF32Format)
    return MultiplyFused(Type::kF32, batches, rows, columns, summation.group_ends);
  if (plain && method.accumulator == kF64Format)
    return MultiplyFused(Type::kF64, batches, rows, columns, summation.group_ends);
  const bool has_f64 = rows.values.type() == Type::kF64 || columns.values.type() == Type::kF64;
  if (is_native && method.accumulator == kF32Format && !has_f64)
    return tiled::MultiplyNatively<Tile<float>, false>(batches, rows, columns, summation.group_ends);
  return tiled::MultiplyTiles<Tile<double>>(batches, rows, columns, EmulatedTile(summation));
}

}  // namespace hloracle
