#include "interpreter/oracle/library_spectra.h"

#include <Eigen/Eigenvalues>
#include <Eigen/SVD>
#include <cfloat>

namespace hloracle::dense {
namespace {

// The matrix over `scale`, which keeps it well within the range of a double.
template <typename Scalar>
Eigen::MatrixX<Scalar> ToEigen(const Matrix<long double>& a, long double scale) {
  return Eigen::MatrixX<Scalar>::NullaryExpr(std::ssize(a[0]), std::ssize(a), [&](int64_t i, int64_t j) {
    if constexpr (Eigen::NumTraits<Scalar>::IsComplex) {
      return Scalar(static_cast<double>(a[j][i].re / scale), static_cast<double>(a[j][i].im / scale));
    } else {
      return static_cast<Scalar>(a[j][i].re / scale);
    }
  });
}

template <typename Dense>
Matrix<long double> FromEigen(const Dense& a, long double scale = 1) {
  return MatrixOf<long double>(a.rows(), a.cols(), [&](int64_t i, int64_t j) {
    return Number<long double>{std::real(a(i, j)) * scale, std::imag(a(i, j)) * scale};
  });
}

template <typename Scalar>
Spectrum<long double> Hermitian(const Matrix<long double>& a, long double scale, bool vectors) {
  const Eigen::SelfAdjointEigenSolver<Eigen::MatrixX<Scalar>> solver(
      ToEigen<Scalar>(a, scale), vectors ? Eigen::ComputeEigenvectors : Eigen::EigenvaluesOnly);
  Spectrum<long double> spectrum{FromEigen(solver.eigenvalues(), scale)[0]};
  if (vectors) spectrum.right = FromEigen(solver.eigenvectors());
  for (Vector<long double>& x : spectrum.right) Normalise(x);
  spectrum.left = spectrum.right;
  return spectrum;
}

template <typename Scalar>
Spectrum<long double> RealSingular(const Matrix<long double>& a, long double scale, bool vectors) {
  const Eigen::BDCSVD<Eigen::MatrixX<Scalar>> svd(ToEigen<Scalar>(a, scale),
                                                  vectors ? Eigen::ComputeThinU | Eigen::ComputeThinV : 0);
  Spectrum<long double> spectrum{FromEigen(svd.singularValues(), scale)[0]};
  if (!vectors) return spectrum;
  spectrum.left = FromEigen(svd.matrixU());
  spectrum.right = FromEigen(svd.matrixV());
  const bool is_wide = a.size() > a[0].size();
  for (size_t j = 0; j < spectrum.values.size(); ++j)
    Scale((is_wide ? spectrum.right : spectrum.left)[j],
          Normalise((is_wide ? spectrum.left : spectrum.right)[j]));
  return spectrum;
}

}  // namespace

Spectrum<long double> LibrarySpectrum(const Matrix<long double>& a, bool is_svd, bool vectors, bool in_f64) {
  const long double norm = std::sqrt(Squares(a));
  const long double scale = norm > 0 ? std::ldexp(1.0L, std::ilogb(norm)) : 1;
  if (IsReal(a) && is_svd)
    return (in_f64 ? RealSingular<double> : RealSingular<long double>)(a, scale, vectors);
  if (IsReal(a)) return (in_f64 ? Hermitian<double> : Hermitian<long double>)(a, scale, vectors);
  // Eigen's other complex solvers are left out, for the time that they take to compile.
  if (is_svd) return SingularSpectrum(a, false, LDBL_EPSILON);
  return in_f64 ? Hermitian<std::complex<double>>(a, scale, vectors) : HermitianSpectrum(a, LDBL_EPSILON);
}

}  // namespace hloracle::dense
