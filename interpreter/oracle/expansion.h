// Matrices in a few hundred bits, as unevaluated sums of doubles. Their sums and products run on vectors.
#pragma once

#include <Eigen/Core>

#include "interpreter/oracle/interval_array.h"

namespace hloracle {

using Doubles = Eigen::Matrix<double, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;

// a·bᵀ, rounded as usual.
Doubles TimesTransposed(const Doubles& a, const Doubles& b);

// Matrices whose rows are in fixed point, with so few bits that a·bᵀ of any two is exact short of underflow.
using Slices = std::vector<Doubles>;

// Each entry is within its reach() of the one in near(). That is not finite if the entry has marks, or may
// be beyond f64. Bounds are sums of terms of one sign, and the caller doubles them for their own rounding.
class Expansion {
 public:
  // Of zeros.
  Expansion(int64_t rows, int64_t columns, int64_t bits);
  Expansion(const IntervalArray& array, int64_t rows, int64_t bits);

  const Doubles& near() const { return terms_[0]; }
  Doubles reach() const;
  Doubles sizes() const { return near().cwiseAbs() + reach(); }
  // Holds all that is within `radius` of an entry.
  Interval Within(int64_t i, double radius) const;

  // Adds the leading `bits` of each row, and gives those.
  Slices AddLeading(const Doubles& values, int64_t bits);
  // Subtracts the leading `bits` of each row, and gives those.
  Slices TakeLeading(int64_t bits);
  // Subtracts (Σa)·(Σb)ᵀ.
  void SubtractProduct(const Slices& a, const Slices& b);

 private:
  void Accumulate(Doubles values);
  void Renormalise();

  int64_t bits_;
  std::vector<Doubles> terms_;
  Doubles lost_;  // how far the sum of the terms may be from the entry
};

}  // namespace hloracle
