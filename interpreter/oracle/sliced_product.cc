// Each line of an operand is scaled to fixed point and cut into integer slices of w bits. With
// 2w + log₂k ≤ 53, every product and partial sum of two slices is an integer below 2^53, so an f64 matrix
// product of them is exact in any order (Ozaki, Ogita, Oishi and Rump, 2012). What the slices leave out, and
// the width of each interval, is a radius, which is rounded up to w bits so that its products are exact too.
#include <bit>
#include <cmath>

#include "interpreter/numerics/double_gemm.h"
#include "interpreter/oracle/products.h"
#include "interpreter/oracle/tiles.h"

namespace hloracle {
namespace {

constexpr int64_t kNoExponent = INT64_MIN;

// `count` bits of a regular number's significand, starting `offset` places below its leading bit.
uint64_t BitField(const Big& value, int64_t offset, int count) {
  const auto* limbs = static_cast<const mp_limb_t*>(mpfr_custom_get_significand(value.get()));
  const int64_t top = (mpfr_get_prec(value.get()) - 1) / 64;
  const auto limb = [&](int64_t from_top) -> unsigned __int128 {
    return from_top < 0 || from_top > top ? 0 : limbs[top - from_top];
  };
  const unsigned __int128 pair = limb(offset >> 6) << 64 | limb((offset >> 6) + 1);
  return static_cast<uint64_t>(pair << (offset & 63) >> (128 - count));
}

// An integer, at most 2^bits, that is not below size/2^(exponent − bits).
double UnitsAbove(const Big& size, int64_t exponent, int bits) {
  return size.is_zero() ? 0 : static_cast<double>(BitField(size, size.exponent() - exponent, bits) + 1);
}

struct LineScale {
  int64_t exponent = kNoExponent;         // every lower end is below 2^exponent in size
  int64_t span = 0;                       // bits from there to the lowest one that is set
  int64_t radius_exponent = kNoExponent;  // likewise for the radii; none if the line is exact
  uint8_t marks = 0;
  bool unknown = false;  // has an element that may or may not be finite
  bool special = false;  // not all bounded and finite
};

// An element is its lower end's slices, give or take its radius.
class SlicedOperand {
 public:
  SlicedOperand(const Lines& lines, const IntervalArray& array, int width, int64_t bits)
      : lines_(lines), array_(array), width_(width), scales_(lines.count()) {
    lines.ForEach([&](int64_t line) { Measure(line); });
    int64_t span = 1;
    for (const LineScale& scale : scales_) span = std::max(span, std::min(scale.span, bits));
    slices_.assign((span + width - 1) / width, std::vector<double>(lines.count() * lines.problem.k));
    bool exact = true;
    for (const LineScale& scale : scales_)
      exact &= scale.radius_exponent == kNoExponent && scale.span <= kept_bits();
    if (!exact) radii_.resize(slices_[0].size());
    lines.ForEach([&](int64_t line) { Cut(line); });
  }

  // Needed only against an operand that has radii.
  void BoundSizes() {
    sizes_.resize(slices_[0].size());
    lines_.ForEach([&](int64_t line) {
      ForEachTerm(line, [&](int64_t at, const Interval& x) {
        sizes_[at] = UnitsAbove(x.lo, scales_[line].exponent, width_);
      });
    });
  }

  const LineScale& scale(int64_t line) const { return scales_[line]; }
  const std::vector<std::vector<double>>& slices() const { return slices_; }
  const std::vector<double>& radii() const { return radii_; }
  const std::vector<double>& sizes() const { return sizes_; }

 private:
  int64_t kept_bits() const { return std::ssize(slices_) * width_; }

  template <typename Visit>
  void ForEachTerm(int64_t line, Visit visit) const {
    Interval scratch;
    const int64_t k = lines_.problem.k;
    const int64_t start = lines_.Start(line);
    const int64_t step = lines_.step();
    for (int64_t term = 0; term < k && !scales_[line].special; ++term) {
      visit(line * k + term, *array_.View(start + term * step, 1, &scratch));
    }
  }

  static Big WidthOf(const Interval& x) {
    Big width(64);
    if (!x.is_point) mpfr_sub(width.get(), x.hi.get(), x.lo.get(), MPFR_RNDU);
    return width;
  }

  void Measure(int64_t line) {
    LineScale scale;
    int64_t lowest = INT64_MAX;
    ForEachTerm(line, [&](int64_t /*at*/, const Interval& x) {
      scale.marks |= x.marks;
      scale.special |= !x.is_bounded();
      scale.unknown |= !x.is_bounded() && x.has(Interval::kFinite);
      if (scale.special) return;
      const Big width = WidthOf(x);
      if (!width.is_zero()) scale.radius_exponent = std::max(scale.radius_exponent, width.exponent());
      if (x.lo.is_zero()) return;
      scale.exponent = std::max(scale.exponent, x.lo.exponent());
      lowest = std::min(lowest, x.lo.exponent() - mpfr_min_prec(x.lo.get()));
    });
    if (scale.exponent == kNoExponent || scale.special) scale.exponent = lowest = 0;
    scale.span = scale.exponent - lowest;
    scales_[line] = scale;
  }

  void Cut(int64_t line) {
    LineScale& scale = scales_[line];
    const int64_t last_kept = scale.exponent - kept_bits();
    // One place more than either cause needs leaves room for their sum.
    if (scale.span > kept_bits()) scale.radius_exponent = std::max(scale.radius_exponent, last_kept + 1);
    if (scale.radius_exponent != kNoExponent) ++scale.radius_exponent;
    ForEachTerm(line, [&](int64_t at, const Interval& x) {
      for (int64_t s = 0; s < std::ssize(slices_) && !x.lo.is_zero(); ++s) {
        const auto digit =
            static_cast<double>(BitField(x.lo, x.lo.exponent() - scale.exponent + s * width_, width_));
        slices_[s][at] = x.lo.is_negative() ? -digit : digit;
      }
      if (scale.radius_exponent == kNoExponent) return;
      Big radius = WidthOf(x);
      if (!x.lo.is_zero() && x.lo.exponent() - mpfr_min_prec(x.lo.get()) < last_kept) {
        Big lost(64);
        mpfr_set_ui_2exp(lost.get(), 1, last_kept, MPFR_RNDU);
        mpfr_add(radius.get(), radius.get(), lost.get(), MPFR_RNDU);
      }
      radii_[at] = UnitsAbove(radius, scale.radius_exponent, width_);
    });
  }

  Lines lines_;
  const IntervalArray& array_;
  int width_;
  std::vector<LineScale> scales_;
  std::vector<std::vector<double>> slices_;  // the first is the most significant
  std::vector<double> radii_;
  std::vector<double> sizes_;
};

std::vector<double> TileProduct(const Tile& tile, int64_t k, const std::vector<double>& a,
                                const std::vector<double>& b) {
  if (a.empty() || b.empty()) return {};
  std::vector<double> product(tile.size());
  MultiplyByRows(&a[tile.row * k], tile.rows, &b[tile.column * k], tile.columns, k, product.data());
  return product;
}

// For each element of the tile, the digits of its sum in base 2^width, most significant first, not carried.
std::vector<int64_t> TileDigits(const Tile& tile, int64_t k, const SlicedOperand& a, const SlicedOperand& b,
                                size_t count) {
  std::vector<int64_t> digits(tile.size() * count);
  for (size_t s = 0; s < a.slices().size(); ++s) {
    for (size_t t = 0; t < b.slices().size(); ++t) {
      const std::vector<double> product = TileProduct(tile, k, a.slices()[s], b.slices()[t]);
      for (int64_t i = 0; i < tile.size(); ++i) digits[i * count + s + t] += static_cast<int64_t>(product[i]);
    }
  }
  return digits;
}

class Recombiner {
 public:
  Recombiner() { mpz_init(total_); }
  ~Recombiner() { mpz_clear(total_); }
  Recombiner(const Recombiner&) = delete;
  Recombiner& operator=(const Recombiner&) = delete;

  // The digits' value times 2^exponent.
  Interval Value(std::span<const int64_t> digits, int width, int64_t exponent, int64_t bits) {
    mpz_set_ui(total_, 0);
    for (const int64_t digit : digits) {
      mpz_mul_2exp(total_, total_, width);
      (digit < 0 ? mpz_sub_ui : mpz_add_ui)(total_, total_, std::abs(digit));
    }
    Big value(bits);
    const int ternary = mpfr_set_z_2exp(value.get(), total_, exponent, MPFR_RNDD);
    return Interval::RoundedDown(std::move(value), ternary);
  }

 private:
  mpz_t total_;
};

void AddUnits(Big& sum, const std::vector<double>& units, int64_t i, int64_t first, int64_t second,
              int width) {
  if (units.empty() || units[i] == 0) return;
  Big term(64);
  mpfr_set_ui_2exp(term.get(), static_cast<uint64_t>(units[i]), first + second - 2 * width, MPFR_RNDU);
  mpfr_add(sum.get(), sum.get(), term.get(), MPFR_RNDU);
}

}  // namespace

std::vector<Interval> SlicedMatMul(const MatMulProblem& problem, const IntervalArray& lhs,
                                   const IntervalArray& rhs, int64_t bits) {
  const int64_t k = problem.k;
  const int width = (53 - static_cast<int>(std::bit_width(static_cast<uint64_t>(k)))) / 2;
  SlicedOperand a({problem, true}, lhs, width, bits);
  SlicedOperand b({problem, false}, rhs, width, bits);
  if (!a.radii().empty()) b.BoundSizes();
  if (!b.radii().empty()) a.BoundSizes();
  const size_t count = a.slices().size() + b.slices().size() - 1;

  std::vector<Interval> results(problem.result_size());
  ForEachTile(problem, [&](const Tile& tile) {
    const std::vector<int64_t> digits = TileDigits(tile, k, a, b, count);
    const std::vector<double> from_left = TileProduct(tile, k, a.radii(), b.sizes());
    const std::vector<double> from_right = TileProduct(tile, k, a.sizes(), b.radii());
    const std::vector<double> from_both = TileProduct(tile, k, a.radii(), b.radii());
    Recombiner recombiner;
    for (int64_t i = 0; i < tile.size(); ++i) {
      const LineScale& row = a.scale(tile.RowOf(i));
      const LineScale& column = b.scale(tile.ColumnOf(i));
      const int64_t index = tile.ResultIndex(problem, i);
      if (row.special || column.special) {
        results[index] =
            row.unknown || column.unknown ? Interval::Anything() : PlainDot(problem, lhs, rhs, index, bits);
        results[index].marks = row.marks | column.marks;
        continue;
      }
      const int64_t exponent = row.exponent + column.exponent - static_cast<int64_t>(count + 1) * width;
      Interval value = recombiner.Value(std::span(digits).subspan(i * count, count), width, exponent, bits);
      Big radius(64);
      AddUnits(radius, from_left, i, row.radius_exponent, column.exponent, width);
      AddUnits(radius, from_right, i, row.exponent, column.radius_exponent, width);
      AddUnits(radius, from_both, i, row.radius_exponent, column.radius_exponent, width);
      results[index] =
          radius.is_zero() ? std::move(value) : Add(value, Interval::Between(radius.Negated(), radius), bits);
      results[index].marks = row.marks | column.marks;
    }
  });
  return results;
}

}  // namespace hloracle
