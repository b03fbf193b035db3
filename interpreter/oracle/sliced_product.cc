// Each line of an operand is scaled to fixed point and cut into integer slices of w bits. With
// 2w + log₂k ≤ 53, every product and partial sum of two slices is an integer below 2^53, so an f64 matrix
// product of them is exact in any order (Ozaki, Ogita, Oishi and Rump, 2012). The slices hold the midpoints.
// The radii, with what the slices leave out, are rounded up to w bits, so that their products are exact too.
#include <cmath>

#include "interpreter/hlo/blocks.h"
#include "interpreter/oracle/native_product.h"
#include "interpreter/oracle/products.h"
#include "interpreter/oracle/slices.h"
#include "interpreter/oracle/useful_bits.h"

namespace hloracle {
namespace {

// Every row of one matrix times every row of another. Empty if either is.
struct RowProducts {
  RowProducts(const std::vector<double>& a, const std::vector<double>& b, int64_t k)
      : columns(std::ssize(b) / k),
        values(MultiplyByRows(a.data(), std::ssize(a) / k, b.data(), columns, k)) {}

  int64_t operator()(int64_t row, int64_t column) const {
    return first == nullptr ? 0 : static_cast<int64_t>(first[row * columns + column]);
  }

  int64_t columns;
  Literal values;
  const double* first = values.size() == 0 ? nullptr : values.data<double>().data();
};

class PanelProduct {
 public:
  PanelProduct(const SlicedPanel& a, const SlicedPanel& b, int64_t k, int width)
      : a_(a),
        b_(b),
        width_(width),
        centres_(a.slices(), b.slices(), k),
        from_a_(a.radii(), b.sizes(), k),
        from_b_(a.sizes(), b.radii(), k),
        from_both_(a.radii(), b.radii(), k) {}

  // Reads the products of line i of the first panel in one sweep, which brings them into cache.
  void BeginRow(int64_t i) {
    const SlicedLine& a = a_.lines()[i];
    row_.resize(a.slice_count * centres_.columns);
    const double* const from = row_.empty() ? nullptr : centres_.first + a.first_slice * centres_.columns;
    ForEachLane(std::ssize(row_),
                [from, to = row_.data()](int64_t n) { to[n] = static_cast<int64_t>(from[n]); });
  }

  // That line times line j of the second. Neither is special.
  Interval At(int64_t i, int64_t j, int64_t bits) {
    const SlicedLine& a = a_.lines()[i];
    const SlicedLine& b = b_.lines()[j];
    Big radius;
    AddUnits(radius, from_a_(i, j), a.radius_exponent.value_or(0) + b.exponent);
    AddUnits(radius, from_b_(i, j), a.exponent + b.radius_exponent.value_or(0));
    AddUnits(radius, from_both_(i, j), a.radius_exponent.value_or(0) + b.radius_exponent.value_or(0));
    mpz_t centre;
    const mp_size_t signed_count = Carry(a, b);
    mpz_roinit_n(centre, limbs_.data(), signed_count);
    const int64_t exponent = a.exponent + b.exponent - (a.slice_count + b.slice_count) * width_;
    if (radius.is_regular())
      bits = BitsToHold(exponent + static_cast<int64_t>(mpz_sizeinbase(centre, 2)) - radius.exponent(), bits);
    Big low(bits);
    const int ternary = mpfr_set_z_2exp(low.get(), centre, exponent, MPFR_RNDD);
    Interval value = Interval::RoundedDown(std::move(low), ternary);
    if (radius.is_zero()) return value;
    mpfr_sub(value.lo.get(), value.lo.get(), radius.get(), MPFR_RNDD);
    mpfr_add(value.hi.get(), value.hi.get(), radius.get(), MPFR_RNDU);
    value.is_point = false;
    return value;
  }

 private:
  void AddUnits(Big& sum, int64_t units, int64_t exponent) const {
    if (units == 0) return;
    Big term;
    mpfr_set_si_2exp(term.get(), units, exponent - 2 * int64_t{width_}, MPFR_RNDU);
    mpfr_add(sum.get(), sum.get(), term.get(), MPFR_RNDU);
  }

  // Adds up the products of two lines' slices, from the least significant, into the limbs of one integer.
  // Gives their number, with its sign.
  mp_size_t Carry(const SlicedLine& a, const SlicedLine& b) {
    limbs_.clear();
    __int128 pending = 0;
    const auto flush = [&] {
      limbs_.push_back(static_cast<mp_limb_t>(pending));
      pending >>= 64;
    };
    int64_t shift = 0;
    const int64_t* const row = row_.data();
    const auto [columns, rows, first, count, width] =
        std::array<int64_t, 5>{centres_.columns, a.slice_count, b.first_slice, b.slice_count, width_};
    for (int64_t place = rows + count - 2; place >= 0; --place) {
      int64_t digit = 0;
      for (int64_t s = std::max<int64_t>(0, place - count + 1); s <= std::min(place, rows - 1); ++s)
        digit += row[s * columns + first + place - s];
      pending += static_cast<__int128>(digit) << (shift & 63);
      shift += width;
      if (shift >= 64) flush();
      shift %= 64;
    }
    flush();
    flush();
    if (pending < 0) mpn_neg(limbs_.data(), limbs_.data(), std::ssize(limbs_));
    return pending < 0 ? -std::ssize(limbs_) : std::ssize(limbs_);
  }

  const SlicedPanel& a_;
  const SlicedPanel& b_;
  int width_;
  RowProducts centres_;
  RowProducts from_a_;
  RowProducts from_b_;
  RowProducts from_both_;
  std::vector<int64_t> row_;
  std::vector<mp_limb_t> limbs_;
};

// An operand as panels, none of which crosses from one batch to the next.
struct PanelledOperand {
  Lines lines;
  const IntervalArray& array;
  int width;
  int64_t bits;

  // This keeps the product of two panels within some tens of megabytes.
  int64_t panel_lines() const {
    return array.packed() && bits <= 1024 ? 256 : std::clamp<int64_t>(2048 * int64_t{width} / bits, 1, 128);
  }
  int64_t per_batch() const { return (lines.per_batch() + panel_lines() - 1) / panel_lines(); }
  int64_t count() const { return lines.problem.batch * per_batch(); }
  int64_t panel_size() const { return std::min(panel_lines(), lines.per_batch()) * lines.problem.k; }

  SlicedPanel Cut(int64_t panel) const {
    const int64_t first = panel % per_batch() * panel_lines();
    return {lines,
            array,
            panel / per_batch() * lines.per_batch() + first,
            std::min(panel_lines(), lines.per_batch() - first),
            width,
            bits};
  }
};

void MultiplyPanels(const PanelledOperand& lhs, const SlicedPanel& rows, const PanelledOperand& rhs,
                    const SlicedPanel& columns, std::vector<Interval>& results) {
  const MatMulProblem& problem = lhs.lines.problem;
  PanelProduct product(rows, columns, problem.k, lhs.width);
  for (int64_t i = 0; i < std::ssize(rows.lines()); ++i) {
    product.BeginRow(i);
    for (int64_t j = 0; j < std::ssize(columns.lines()); ++j) {
      const SlicedLine& row = rows.lines()[i];
      const SlicedLine& column = columns.lines()[j];
      const int64_t index = (rows.first() + i) * problem.n + (columns.first() + j) % problem.n;
      if (row.unknown || column.unknown) {
        results[index] = Interval::Anything();
      } else {
        results[index] = row.special || column.special
                             ? PlainDot(problem, lhs.array, rhs.array, index, lhs.bits)
                             : product.At(i, j, lhs.bits);
      }
      results[index].marks = row.marks | column.marks;
    }
  }
}

}  // namespace

// The operand with fewer lines is cut once and held. The other, as a rule the weights, is cut a panel at a
// time.
std::vector<Interval> SlicedMatMul(const MatMulProblem& problem, const IntervalArray& lhs,
                                   const IntervalArray& rhs, int64_t bits) {
  const int width = SliceWidth(problem.k);
  const PanelledOperand left{{problem, true}, lhs, width, bits};
  const PanelledOperand right{{problem, false}, rhs, width, bits};
  const bool holds_left = problem.m <= problem.n;
  const PanelledOperand& held = holds_left ? left : right;
  const PanelledOperand& streamed = holds_left ? right : left;

  std::vector<SlicedPanel> panels(held.count());
  ParallelWithMpfr(held.count(), 1 + 8192 / held.panel_size(), [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) (panels[i] = held.Cut(i)).BoundSizes();
  });
  const bool held_is_exact =
      std::ranges::all_of(panels, [](const SlicedPanel& panel) { return panel.radii().empty(); });
  std::vector<Interval> results(problem.result_size());
  ParallelWithMpfr(
      streamed.count(), 1 + 8192 / (streamed.panel_size() * held.lines.per_batch()),
      [&](int64_t begin, int64_t end) {
        for (int64_t i = begin; i < end; ++i) {
          SlicedPanel panel = streamed.Cut(i);
          if (!held_is_exact) panel.BoundSizes();
          for (const SlicedPanel& other :
               std::span(panels).subspan(i / streamed.per_batch() * held.per_batch(), held.per_batch()))
            MultiplyPanels(left, holds_left ? other : panel, right, holds_left ? panel : other, results);
        }
      });
  return results;
}

}  // namespace hloracle
