#include "interpreter/oracle/expansion.h"

#include "interpreter/hlo/blocks.h"
#include "interpreter/oracle/native_product.h"
#include "interpreter/oracle/slices.h"

namespace hloracle {
namespace {

// Far more than all the products that go into one entry can lose to underflow.
constexpr double kUnderflowOfProducts = 0x1p-900;

// Leaves their rounded sum in the first, and the rest in the second.
void AddExactly(Doubles& high, Doubles& low) {
  ForEachLane(high.size(), [high = high.data(), low = low.data()](int64_t i) {
    const double rest = ResidualOfSum(high[i], low[i]);
    high[i] += low[i];
    low[i] = rest;
  });
}

// Subtracts the leading `width` bits of each row, and gives those. A row too large for its rounder becomes
// NaN.
Doubles TakeSlice(Doubles& values, int width) {
  Doubles slice(values.rows(), values.cols());
  for (int64_t row = 0; row < values.rows(); ++row) {
    int exponent = 0;
    std::frexp(LargestSize(&values(row, 0), values.cols()), &exponent);
    const double rounder = std::ldexp(0x1.8p52, exponent - width);  // adding it leaves no lower bit
    slice.row(row) = (values.row(row).array() + rounder) - rounder;
  }
  values -= slice;
  return slice;
}

}  // namespace

Doubles TimesTransposed(const Doubles& a, const Doubles& b) {
  const Literal product = MultiplyByRows(a.data(), a.rows(), b.data(), b.rows(), a.cols());
  return Doubles::Map(product.data<double>().data(), a.rows(), b.rows());
}

Expansion::Expansion(int64_t rows, int64_t columns, int64_t bits)
    : bits_(bits), terms_(bits / 53 + 1, Doubles::Zero(rows, columns)), lost_(terms_[0]) {}

Expansion::Expansion(const IntervalArray& array, int64_t rows, int64_t bits)
    : Expansion(rows, array.size() / rows, bits) {
  if (array.packed()) {
    LoadBlock(*array.packed(), 0, array.size(), terms_[0].data());
    lost_ = 0 * near().cwiseAbs();  // NaN for an infinity
    return;
  }
  for (int64_t i = 0; i < array.size(); ++i) {
    const Interval& x = *array.View(i, 1, nullptr);
    Big rest = x.lo;
    for (auto term = terms_.begin(); term != terms_.end() && rest.is_regular(); ++term) {
      term->data()[i] = mpfr_get_d(rest.get(), MPFR_RNDN);
      mpfr_sub(rest.get(), rest.get(), Big::Of(term->data()[i]).get(), MPFR_RNDN);  // exactly
    }
    Big width;
    mpfr_sub(width.get(), x.hi.get(), x.lo.get(), MPFR_RNDU);
    lost_.data()[i] = x.is_bounded() && x.marks == 0
                          ? mpfr_get_d(width.get(), MPFR_RNDU) + std::abs(mpfr_get_d(rest.get(), MPFR_RNDA))
                          : NAN;
  }
}

Doubles Expansion::reach() const {
  Doubles sum = lost_;
  for (const Doubles& term : std::span(terms_).subspan(1)) sum += term.cwiseAbs();
  return sum;
}

Interval Expansion::Within(int64_t i, double radius) const {
  Big centre(bits_);
  double sizes = 0;
  for (const Doubles& term : terms_) {
    mpfr_add(centre.get(), centre.get(), Big::Of(term.data()[i]).get(), MPFR_RNDN);
    sizes += std::abs(term.data()[i]);
  }
  const double of_centre = sizes * static_cast<double>(terms_.size()) * PowerOfTwo(static_cast<int>(-bits_));
  radius = (radius + 2 * (lost_.data()[i] + of_centre)) * (1 + 0x1p-50);
  return Add(Interval::Of(std::move(centre)), Interval::Between(-radius, radius), bits_);
}

Slices Expansion::AddLeading(const Doubles& values, int64_t bits) {
  Expansion rest(values.rows(), values.cols(), 1);
  rest.terms_[0] = values;
  Slices slices = rest.TakeLeading(bits);
  for (const Doubles& slice : slices) Accumulate(slice);
  Renormalise();
  return slices;
}

Slices Expansion::TakeLeading(int64_t bits) {
  const int width = SliceWidth(near().cols());
  Slices slices;
  for (; bits > 0 && (near().array() != 0).any(); bits -= width) {
    slices.push_back(TakeSlice(terms_[0], width));
    Renormalise();
  }
  return slices;
}

void Expansion::SubtractProduct(const Slices& a, const Slices& b) {
  for (const Doubles& left : a) {
    const Doubles negated = -left;
    for (const Doubles& right : b) Accumulate(TimesTransposed(negated, right));
  }
  lost_.array() += kUnderflowOfProducts;
  Renormalise();
}

void Expansion::Accumulate(Doubles values) {
  for (Doubles& term : terms_) AddExactly(term, values);
  lost_ += values.cwiseAbs();
}

// Terms may have cancelled. This brings what is left to the front, and changes no sum.
void Expansion::Renormalise() {
  for (size_t pass = 1; pass < terms_.size(); ++pass) {
    for (size_t t = terms_.size() - 1; t > 0; --t) AddExactly(terms_[t - 1], terms_[t]);
  }
}

}  // namespace hloracle
