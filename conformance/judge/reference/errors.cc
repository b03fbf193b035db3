#include "conformance/judge/reference/errors.h"

#include <algorithm>
#include <cfloat>
#include <cmath>

#include "interpreter/hlo/blocks.h"
#include "interpreter/oracle/integer_ops.h"
#include "interpreter/support/error.h"

namespace hloracle {
namespace {

void Rank(std::vector<RankedElement>& worst, RankedElement next) {
  const auto is_worse = [](const RankedElement& a, const RankedElement& b) { return a.ulp > b.ulp; };
  worst.insert(std::upper_bound(worst.begin(), worst.end(), next, is_worse), next);
  if (worst.size() > ErrorFigures::kWorstKept) worst.pop_back();
}

// Below this, a double does not hold the error of an f64 value.
constexpr double kLeastPlainSize = 0x1p-900;

void MeasureBlock(const ExactOutput& exact, const Literal& values, const std::vector<bool>& skipped,
                  double least_fill, int64_t first, int64_t count, const double* sizes,
                  ErrorFigures& figures) {
  const bool is_float = IsInexact(values.type());
  const FloatGrid grid(FormatOf(is_float ? values.type() : Type::kF64));
  std::array<DoubleBlock, 2> blocks;
  double* const errors = blocks[0].data();  // NaN where it does not count
  double* const ulps = blocks[1].data();    // negative where there is none
  exact.Errors(values, first, count, errors);
  for (int64_t j = 0; j < count && !(skipped.empty() && exact.is_certified()); ++j) {
    if ((!skipped.empty() && skipped[first + j]) || !exact.is_certified(first + j)) errors[j] = NAN;
  }
  ForEachLane(count, [=](int64_t j) {
    const double error = std::abs(errors[j]);
    const double ulp = error == HUGE_VAL ? error : error / grid.Spacing(sizes[j]);
    ulps[j] = error == 0 || error == HUGE_VAL || (error > 0 && sizes[j] != 0) ? ulp : -1;
  });
  for (int64_t j = 0; j < count && !is_float; ++j) ulps[j] = std::isnan(errors[j]) ? -1 : std::abs(errors[j]);
  const auto is_extreme = [=](int64_t j) -> int64_t {
    return (sizes[j] < kLeastPlainSize && sizes[j] > 0 && ulps[j] >= 0) ||
           (ulps[j] == HUGE_VAL && std::abs(errors[j]) < HUGE_VAL);
  };
  const bool has_extremes = is_float && SumOfLanes(count, is_extreme) > 0;
  for (int64_t j = 0; j < count && has_extremes; ++j) {
    if (is_extreme(j) == 0 || std::isinf(errors[j])) continue;
    const long double distance = exact.Distance(values, first + j);
    ulps[j] = static_cast<double>(std::min<long double>(distance / exact.Spacing(first + j), DBL_MAX));
    figures.error_squares += distance * distance;
    errors[j] = 0;
  }
  const auto least_ranked = [&] {
    return figures.worst.size() < ErrorFigures::kWorstKept ? 0
                                                           : static_cast<double>(figures.worst.back().ulp);
  };
  const bool has_worse =
      CountWhere(ulps, count, [least = least_ranked()](double ulp) { return ulp > least; }) > 0;
  for (int64_t j = 0; j < count && has_worse; ++j) {
    if (ulps[j] <= least_ranked()) continue;
    Rank(figures.worst, {first + j, ulps[j]});
  }
  if (!is_float) return;
  figures.nonfinite_mismatches += CountWhere(ulps, count, [](double ulp) { return ulp == HUGE_VAL; });
  figures.error_squares += SumOfSquares(count, [=](int64_t j) {
    return std::abs(errors[j]) < HUGE_VAL && (sizes[j] < least_fill || sizes[j] == HUGE_VAL) ? errors[j] : 0;
  });
  figures.exact_squares += SumOfSquares(count, [=](int64_t j) {
    return std::abs(errors[j]) < HUGE_VAL && sizes[j] < least_fill ? sizes[j] : 0;
  });
  int64_t left = CountWhere(ulps, count, [](double ulp) { return ulp >= 0 && ulp < HUGE_VAL; });
  ForEachLane(count, [=](int64_t j) { ulps[j] = ulps[j] > 0 && ulps[j] < HUGE_VAL ? ulps[j] : 0; });
  figures.count += left;
  figures.max_ulp = std::max<long double>(figures.max_ulp, LargestSize(ulps, count));
  figures.total_ulp += SumOfLanes(count, [=](int64_t j) { return ulps[j] / kBlockLength; }) *
                       static_cast<long double>(kBlockLength);
  for (size_t bin = 0; left > 0; ++bin) {
    const double end = bin < kUlpBinEnds.size() ? kUlpBinEnds[bin] : HUGE_VAL;
    const int64_t above = CountWhere(ulps, count, [end](double ulp) { return ulp > end; });
    figures.histogram[bin] += std::exchange(left, above) - above;
  }
}

// The modulus of each pair, with the sign of its real part.
void JoinParts(Type type, const double* parts, int64_t count, double* moduli) {
  ForEachLane(count, [=](int64_t j) {
    moduli[j] = std::copysign(std::sqrt(parts[2 * j] * parts[2 * j] + parts[2 * j + 1] * parts[2 * j + 1]),
                              parts[2 * j]);
  });
  for (int64_t j = 0; j < count && type == Type::kC128; ++j) {
    if (!(std::abs(moduli[j]) > 0x1p-400 && std::abs(moduli[j]) < 0x1p400))
      moduli[j] = std::copysign(std::hypot(parts[2 * j], parts[2 * j + 1]), parts[2 * j]);
  }
}

using BlockOfParts = std::array<double, 2 * kBlockLength>;

}  // namespace

long double ExactOutput::Modulus(int64_t element) const {
  return IsComplex(type_) ? std::hypot(Unrounded(2 * element), Unrounded(2 * element + 1))
                          : std::abs(Unrounded(element));
}

long double ExactOutput::Spacing(int64_t element) const {
  if (!IsInexact(type_)) return 1;
  const long double modulus = Modulus(element);
  return FormatOf(type_).Spacing(std::isfinite(modulus) ? modulus : 1);
}

long double ExactOutput::Distance(const Literal& values, int64_t element) const {
  if (!IsInexact(type_))
    return std::abs(static_cast<long double>(IntegerAt(values, element) - IntegerAt(values_, element)));
  const int width = PartCount(type_);
  std::array<long double, 2> gaps{};
  for (int64_t part = element * width; part < (element + 1) * width; ++part) {
    const double value = values.real(part);
    const double wanted = RoundedAt(part);
    // A format without infinities saturates, and that is its right answer too.
    const bool saturated =
        std::abs(wanted) == FormatOf(type_).max() && !FormatOf(type_).has_nan() && value == wanted;
    if (std::isfinite(value) && std::isfinite(wanted) && std::isfinite(Unrounded(part))) {
      gaps[part % width] =
          saturated && std::abs(Unrounded(part)) > std::abs(wanted) ? 0 : value - Unrounded(part);
    } else if (value != wanted && !(std::isnan(value) && std::isnan(wanted))) {
      return HUGE_VALL;
    }
  }
  return width == 1 ? std::abs(gaps[0]) : std::hypot(gaps[0], gaps[1]);
}

std::string ExactOutput::ElementText(int64_t element) const {
  if (!IsInexact(type_)) return values_.ElementToString(element);
  const int digits = FormatOf(type_).precision * 3 / 10 + 4;
  if (!IsComplex(type_)) return fmt::format("{:.{}g}", Unrounded(element), digits);
  return fmt::format("({:.{}g}, {:.{}g})", Unrounded(2 * element), digits, Unrounded(2 * element + 1),
                     digits);
}

void ExactOutput::Errors(const Literal& values, int64_t first, int64_t count, double* errors) const {
  const Type type = type_;
  const int width = PartCount(type);
  const bool is_plain = IsInexact(type) ? FormatOf(type).has_sign() : BitWidth(type) <= 32;
  const auto is_special = [](double error) { return !(std::abs(error) < HUGE_VAL); };
  if (is_plain) {
    BlockOfParts wanted;
    BlockOfParts parts;
    double* const gaps = width == 1 ? errors : parts.data();
    LoadBlock(values, first * width, count * width, gaps);
    LoadUnrounded(first * width, count * width, wanted.data());
    const bool is_long = RealType(type) == Type::kF64 && !unrounded_.empty();
    for (int64_t j = 0; is_long && j < count * width; ++j)
      gaps[j] = static_cast<double>(gaps[j] - unrounded_[first * width + j]);
    ForEachLane(count * width, [=, share = is_long ? 0.0 : -1.0, exact = wanted.data(),
                                max = IsInexact(type) ? FormatOf(type).max() : HUGE_VAL](int64_t j) {
      gaps[j] += std::abs(exact[j]) <= max ? share * exact[j] : NAN;
    });
    if (width == 2) JoinParts(type, gaps, count, errors);
    if (CountWhere(errors, count, is_special) == 0) return;
  } else if (!IsInexact(type) &&
             values.bytes().substr(first * ByteWidth(type), count * ByteWidth(type)) ==
                 values_.bytes().substr(first * ByteWidth(type), count * ByteWidth(type))) {
    std::fill_n(errors, count, 0);
    return;
  }
  for (int64_t j = 0, i = first; j < count; ++j, ++i) {
    if (is_plain && !is_special(errors[j])) continue;
    const long double distance = Distance(values, i);
    errors[j] = static_cast<double>(distance > 0 && values.real(i * width) < Unrounded(i * width) ? -distance
                                                                                                  : distance);
  }
}

void ExactOutput::Sizes(int64_t first, int64_t count, double* sizes) const {
  const int width = PartCount(type_);
  BlockOfParts typed;
  BlockOfParts parts;
  double* const own = width == 1 ? sizes : parts.data();
  LoadUnrounded(first * width, count * width, own);
  const bool is_in_range = IsInexact(type_) && FormatOf(type_).has_sign() &&
                           LargestSize(own, count * width) <= FormatOf(type_).max();
  if (!is_in_range) LoadBlock(values_, first * width, count * width, typed.data());
  if (!is_in_range && values_.type() != type_) RoundBlock(type_, count * width, typed.data());
  ForEachLane(count * width, [own, given = is_in_range ? own : typed.data()](int64_t j) {
    own[j] = std::abs(given[j]) < HUGE_VAL && std::abs(own[j]) < HUGE_VAL ? std::abs(own[j]) : HUGE_VAL;
  });
  if (width == 2) JoinParts(type_, own, count, sizes);
}

double LeastSizeOfFill(const ExactOutput& exact) {
  constexpr double kLeastFill = 0x1p13;  // BERT's is −10,000
  constexpr double kGap = 0x1p7;
  if (!IsFloat(exact.type())) return HUGE_VAL;
  struct Found {
    double largest = 0;
    int64_t fills = 0;
    int64_t signs = 0;
    void operator+=(const Found& more) {
      *this = {std::max(largest, more.largest), fills + more.fills, signs + more.signs};
    }
  };
  const auto split_at = [&](double least) {
    return TotalBySizes<Found>(exact, [&](int64_t first, int64_t count, const double* sizes, Found& found) {
      DoubleBlock rest;
      ForEachLane(count, [=, out = rest.data()](int64_t j) { out[j] = sizes[j] < least ? sizes[j] : 0; });
      found.largest = std::max(found.largest, LargestSize(rest.data(), count));
      if (least == HUGE_VAL) return;
      exact.LoadUnrounded(first, count, rest.data());
      const auto is_fill = [=](int64_t j) -> int64_t { return sizes[j] >= least && sizes[j] < HUGE_VAL; };
      found.fills += SumOfLanes(count, is_fill);
      found.signs += SumOfLanes(
          count, [=, values = rest.data()](int64_t j) { return values[j] < 0 ? -is_fill(j) : is_fill(j); });
    });
  };
  const double largest = split_at(HUGE_VAL).largest;
  if (largest < kLeastFill) return HUGE_VAL;
  const double least = largest - largest / kGap;
  const auto [rest, fills, signs] = split_at(least);
  return fills > 1 && std::abs(signs) == fills && rest > 0 && rest < largest / kGap ? least : HUGE_VAL;
}

void ErrorFigures::operator+=(const ErrorFigures& more) {
  count += more.count;
  nonfinite_mismatches += more.nonfinite_mismatches;
  max_ulp = std::max(max_ulp, more.max_ulp);
  total_ulp += more.total_ulp;
  std::ranges::transform(histogram, more.histogram, histogram.begin(), std::plus());
  error_squares += more.error_squares;
  exact_squares += more.exact_squares;
  for (const RankedElement& element : more.worst) Rank(worst, element);
}

std::optional<double> ErrorFigures::correct_bits() const {
  if (error_squares == 0) return count > 0 ? std::optional(64.0) : std::nullopt;
  if (exact_squares == 0) return std::nullopt;
  return static_cast<double>(std::clamp(std::log2(exact_squares / error_squares) / 2, 0.0L, 64.0L));
}

ErrorFigures MeasureErrors(const ExactOutput& exact, const Literal& values,
                           const std::vector<bool>& skipped) {
  const double least_fill = LeastSizeOfFill(exact);
  auto figures = TotalBySizes<ErrorFigures>(
      exact, [&](int64_t first, int64_t count, const double* sizes, ErrorFigures& own) {
        MeasureBlock(exact, values, skipped, least_fill, first, count, sizes, own);
      });
  // The zeros beside a triangular factor that is left open say nothing of its error.
  if (figures.exact_squares == 0 && figures.max_ulp == 0 && std::ranges::count(skipped, true) > 0)
    figures.count = 0;
  return figures;
}

}  // namespace hloracle
