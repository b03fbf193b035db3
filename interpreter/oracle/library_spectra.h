// Spectra by Eigen: tens of times as quick as Jacobi's method, and with the same conventions.
#pragma once

#include "interpreter/oracle/spectra.h"

namespace hloracle::dense {

// Up to this order, Jacobi's method in long double costs little.
inline constexpr int64_t kLargestJacobiOrder = 32;

// As HermitianSpectrum, or as SingularSpectrum that is not full. Without `vectors` it has only the values.
// It is computed in f64, or else in long double.
Spectrum<long double> LibrarySpectrum(const Matrix<long double>& a, bool is_svd, bool vectors,
                                      bool in_f64 = true);

}  // namespace hloracle::dense
