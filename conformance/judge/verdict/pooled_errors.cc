#include "conformance/judge/verdict/pooled_errors.h"

#include <cfloat>
#include <numeric>

namespace hloracle {
namespace {

// A pool holds half a binade of one sign. The first of all holds the zeros.
constexpr int kPoolShift = 3;
constexpr int kPoolsOfOneSign = 1 << 15 >> kPoolShift;
// Fewer elements have no RMS to speak of.
constexpr int64_t kFewestForRms = 32;

int PoolOf(PackedError value, double scale) {
  return WithoutSign(value) == 0 ? 0 : Packed(Unpacked(value) / scale) >> kPoolShift;
}

// Each element's size with the sign of its real part. It is zero if that is not finite.
PackedErrors SignedSizes(const ExactOutput& exact) {
  PackedErrors packed(exact.size());
  const int width = PartCount(exact.type());
  TotalBySizes(exact, [&](int64_t first, int64_t count, const double* sizes, auto& /*total*/) {
    DoubleBlock signs;
    if (width == 1) exact.LoadUnrounded(first, count, signs.data());
    ForEachLane(count, [=, sign = width == 1 ? signs.data() : sizes, to = &packed[first]](int64_t j) {
      to[j] = Packed(sizes[j] < HUGE_VAL ? std::copysign(sizes[j], sign[j]) : 0);
    });
  });
  return packed;
}

// The RMS of each row, or else each column, over that of the whole.
std::vector<double> ScalesOfLines(const PackedErrors& sizes, int64_t width, bool of_rows) {
  const int64_t height = std::ssize(sizes) / width;
  std::vector<double> scales(of_rows ? height : width, 1);
  if (std::min(height, width) == 1 || (of_rows ? width : height) < kFewestForRms) return scales;
  scales = SumSquares(sizes, {of_rows ? width : 1, std::ssize(scales)}, GroupSquares::ScaleFor(sizes));
  const double mean = std::reduce(scales.begin(), scales.end()) / static_cast<double>(scales.size());
  for (double& scale : scales) scale = std::max(std::sqrt(scale / (mean + DBL_MIN)), 0x1p-100);
  return scales;
}

class Pools {
 public:
  Pools(const ExactOutput& whole, const Dims& elements, const OutputLimits& of_part)
      : sizes_(SignedSizes(whole)),
        width_(whole.dims().back()),
        rows_(ScalesOfLines(sizes_, width_, true)),
        columns_(ScalesOfLines(sizes_, width_, false)) {
    std::vector<Pool> pools(errors_.size());
    for (int64_t i = 0; i < std::ssize(elements); ++i) {
      const double scale = ScaleOf(elements[i]);
      const long double error = Unpacked(of_part.worst()[i]);
      pools[PoolOf(sizes_[elements[i]], scale)] +=
          {{1, of_part.sampled(i) == Sampled::kExact ? 0.0L : 1, error * error, scale * scale}};
    }
    // Neighbours are joined until they have enough elements. The zeros stand alone if there are any.
    Pool joined;
    for (size_t first = 0, last = 0; last < pools.size(); ++last) {
      joined += pools[last];
      const auto [count, inexact, squares, scales] = joined.of;
      const bool ends_side = (last + 1) % kPoolsOfOneSign == 0;
      if (count < (last == 0 ? 1 : kFewestForRms) && !ends_side) continue;
      const double error = inexact > 0 ? static_cast<double>(std::sqrt(squares / scales)) : 0;
      const bool is_empty = count == 0 && first % kPoolsOfOneSign != 0;
      std::fill(&errors_[first], &errors_[last] + 1, is_empty ? errors_[first - 1] : error);
      first = last + 1;
      joined = {};
    }
  }

  // A part has some elements of every column, or else of every row. Each of those is fitted to its own.
  void FitLines(const Dims& elements, const PackedErrors& own, bool of_rows) {
    std::vector<double>& gains = of_rows ? row_gains_ : column_gains_;
    if (elements.size() < kFewestForRms * gains.size()) return;
    std::vector<Totals<2>> squares(gains.size());
    for (size_t i = 0; i < elements.size(); ++i) {
      const std::array<long double, 2> errors{Unpacked(own[i]), ErrorOf(elements[i])};
      squares[of_rows ? elements[i] / width_ : elements[i] % width_] +=
          {{errors[0] * errors[0], errors[1] * errors[1]}};
    }
    for (size_t line = 0; line < gains.size(); ++line) {
      const auto [measured, pooled] = squares[line].of;
      if (pooled > 0) gains[line] = static_cast<double>(std::sqrt(measured / pooled));
    }
  }

  double ErrorOf(int64_t element) const {
    return errors_[PoolOf(sizes_[element], ScaleOf(element))] * ScaleOf(element) *
           row_gains_[element / width_] * column_gains_[element % width_];
  }

  PackedErrors Errors(double weight) && {
    ForEachBlock(std::ssize(sizes_), [&](int64_t first, int64_t count) {
      for (int64_t at = first, run = 0; at < first + count; at += run) {
        run = std::min(first + count - at, width_ - at % width_);
        ForEachLane(run, [gain = weight * row_gains_[at / width_], gains = &column_gains_[at % width_],
                          own = &sizes_[at], row = rows_[at / width_], columns = &columns_[at % width_],
                          errors = errors_.data()](int64_t j) {
          const double scale = row * columns[j];
          own[j] = Packed(gain * gains[j] * errors[PoolOf(own[j], scale)] * scale);
        });
      }
    });
    return std::move(sizes_);
  }

 private:
  using Pool = Totals<4>;
  double ScaleOf(int64_t element) const { return rows_[element / width_] * columns_[element % width_]; }

  PackedErrors sizes_;
  int64_t width_;
  std::vector<double> rows_;
  std::vector<double> columns_;
  std::vector<double> row_gains_ = std::vector<double>(rows_.size(), 1);
  std::vector<double> column_gains_ = std::vector<double>(width_, 1);
  std::vector<double> errors_ = std::vector<double>(2 * kPoolsOfOneSign);  // over the scale
};

}  // namespace

std::optional<PooledErrors> PoolErrors(const ExactOutput& whole, const Strided& places,
                                       const OutputLimits& of_part) {
  const Dims elements = places.List();
  if (!IsInexact(whole.type())) {
    const bool is_exact = std::ranges::all_of(
        Sequence(places.count()), [&](int64_t i) { return of_part.sampled(i) == Sampled::kExact; });
    return is_exact ? std::optional(PooledErrors{PackedErrors(whole.size())}) : std::nullopt;
  }
  long double squares = 0;
  for (int64_t i = 0; i < std::ssize(elements); ++i) {
    if (!of_part.IsSummed(i)) return std::nullopt;
    const long double error = Unpacked(of_part.worst()[i]);
    squares += error * error;
  }
  Pools pools(whole, elements, of_part);
  pools.FitLines(elements, of_part.worst(), places.sizes.back() < whole.dims().back());
  // From each element's worst sample to the one sample that is worst for all.
  const auto weight =
      static_cast<double>(squares > 0 ? std::sqrt(of_part.groups().worst_squares() / squares) : 0);
  PackedErrors nearly_allowed;
  int64_t quiet = 0;
  for (int64_t i = 0; i < std::ssize(elements); ++i) {
    const double own = Unpacked(of_part.worst()[i]);
    const double pooled = pools.ErrorOf(elements[i]);
    if (pooled > 0 && own > kPooledFactor * pooled) return std::nullopt;
    quiet += kQuietElement * own < pooled ? 1 : 0;
    nearly_allowed.push_back(Packed(kNearlyAllowed * of_part.groups().factor() * weight * pooled));
  }
  const double excess = of_part.groups().Test(nearly_allowed).value_or(GroupExcess{1}).ratio;
  if (quiet > kMostQuietElements * std::ssize(elements) || excess > kMostTightening) return std::nullopt;
  const double factor = of_part.groups().factor();
  return PooledErrors{std::move(pools).Errors(weight), {factor, factor / excess}};
}

}  // namespace hloracle
