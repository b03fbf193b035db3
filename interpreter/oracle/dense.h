// Dense complex matrices over any kind of real number, and the direct factorisations of them. A real type R
// is made from a double, and has + − × ÷, Root and IsZero.
#pragma once

#include <algorithm>
#include <cmath>
#include <concepts>
#include <cstdint>
#include <utility>
#include <vector>

#include "interpreter/support/watch.h"

namespace hloracle::dense {

inline auto Root(std::floating_point auto x) { return std::sqrt(x); }
inline bool IsZero(std::floating_point auto x) { return x == 0; }
inline long double Roughly(long double x) { return x; }

// Arithmetic on real values skips their imaginary parts, which so stay exactly zero.
template <typename R>
struct Number {
  R re = R(0.0);
  R im = R(0.0);

  bool is_real() const { return IsZero(im); }
  Number Conj() const { return is_real() ? *this : Number{re, -im}; }
  R Norm() const { return is_real() ? re * re : re * re + im * im; }

  friend Number operator+(const Number& a, const Number& b) {
    return {a.re + b.re, b.is_real() ? a.im : a.im + b.im};
  }
  friend Number operator-(const Number& a, const Number& b) {
    return {a.re - b.re, b.is_real() ? a.im : a.im - b.im};
  }
  friend Number operator*(const Number& a, const R& b) { return {a.re * b, a.is_real() ? a.im : a.im * b}; }
  friend Number operator/(const Number& a, const R& b) { return {a.re / b, a.is_real() ? a.im : a.im / b}; }
  friend Number operator*(const Number& a, const Number& b) {
    return b.is_real() ? a * b.re : Number{a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re};
  }
  friend Number operator/(const Number& a, const Number& b) {
    return b.is_real() ? a / b.re : a * b.Conj() / b.Norm();
  }
};

template <typename R>
using Vector = std::vector<Number<R>>;
// A list of columns: a[j][i] is in row i.
template <typename R>
using Matrix = std::vector<Vector<R>>;

template <typename R, typename Entry>
Matrix<R> MatrixOf(int64_t rows, int64_t columns, const Entry& entry) {
  Matrix<R> a(columns, Vector<R>(rows));
  for (int64_t j = 0; j < columns; ++j) {
    for (int64_t i = 0; i < rows; ++i) a[j][i] = entry(i, j);
  }
  return a;
}

template <typename R>
Matrix<R> Identity(int64_t rows, int64_t columns) {
  return MatrixOf<R>(rows, columns, [](int64_t i, int64_t j) { return Number<R>{R(i == j ? 1.0 : 0.0)}; });
}

template <typename R>
Matrix<R> Adjoint(const Matrix<R>& a) {
  return MatrixOf<R>(std::ssize(a), std::ssize(a[0]), [&](int64_t i, int64_t j) { return a[i][j].Conj(); });
}

template <typename R>
bool IsReal(const Matrix<R>& a) {
  return std::ranges::all_of(a,
                             [](const Vector<R>& x) { return std::ranges::all_of(x, &Number<R>::is_real); });
}

// The Hermitian matrix with this lower triangle.
template <typename R>
Matrix<R> FromLowerTriangle(const Matrix<R>& a) {
  return MatrixOf<R>(std::ssize(a), std::ssize(a), [&](int64_t i, int64_t j) {
    return i == j ? Number<R>{a[j][i].re} : i > j ? a[j][i] : a[i][j].Conj();
  });
}

// xᴴy
template <typename R>
Number<R> Inner(const Vector<R>& x, const Vector<R>& y) {
  Number<R> sum;
  for (size_t i = 0; i < x.size(); ++i) sum = sum + x[i].Conj() * y[i];
  return sum;
}

template <typename R>
R Squares(const Vector<R>& x, size_t first = 0) {
  R sum(0.0);
  for (size_t i = first; i < x.size(); ++i) sum = sum + x[i].Norm();
  return sum;
}

template <typename R>
R Squares(const Matrix<R>& a) {
  R sum(0.0);
  for (const Vector<R>& column : a) sum = sum + Squares(column);
  return sum;
}

template <typename R>
void Scale(Vector<R>& x, const Number<R>& factor) {
  for (Number<R>& entry : x) entry = entry * factor;
}

// y −= x·factor, from row `first` on.
template <typename R>
void Deduct(Vector<R>& y, const Vector<R>& x, const Number<R>& factor, size_t first = 0) {
  for (size_t i = first; i < y.size(); ++i) y[i] = y[i] - x[i] * factor;
}

// y − A·x. Columns beyond the length of x are left out.
template <typename R>
Vector<R> Residual(Vector<R> y, const Matrix<R>& a, const Vector<R>& x) {
  Poll();
  for (size_t j = 0; j < x.size(); ++j) Deduct(y, a[j], x[j]);
  return y;
}

template <typename R>
Matrix<R> Difference(Matrix<R> a, const Matrix<R>& b) {
  for (size_t j = 0; j < a.size(); ++j) std::ranges::transform(a[j], b[j], a[j].begin(), std::minus());
  return a;
}

// One step of LU: brings row `pivot` up to row j and eliminates below it. `quotient` gives a multiplier.
template <typename R, typename Quotient>
void Eliminate(Matrix<R>& a, size_t j, size_t pivot, const Quotient& quotient) {
  Poll();
  for (Vector<R>& column : a) std::swap(column[j], column[pivot]);
  for (size_t i = j + 1; i < a[j].size(); ++i) a[j][i] = quotient(a[j][i], a[j][j]);
  for (size_t later = j + 1; later < a.size(); ++later) Deduct(a[later], a[j], Number<R>(a[later][j]), j + 1);
}

// y −= τ·v·vᴴy, where v is 1 in row j, and `stored` below it.
template <typename R>
void Reflect(Vector<R>& y, const Vector<R>& stored, size_t j, const Number<R>& tau) {
  Number<R> sum = y[j];
  for (size_t i = j + 1; i < y.size(); ++i) sum = sum + stored[i].Conj() * y[i];
  sum = sum * tau;
  y[j] = y[j] - sum;
  Deduct(y, stored, sum, j + 1);
}

// One step of QR: stores the reflector that clears column j, and returns its τ. The diagonal becomes real,
// with the given sign. If its real part has that sign already, the difference needs Parlett's formula.
template <typename R>
Number<R> Householder(Matrix<R>& a, size_t j, bool to_negative, bool keeps_sign) {
  Poll();
  const Number<R> alpha = a[j][j];
  const R others = Squares(a[j], j + 1) + alpha.im * alpha.im;
  if (keeps_sign && IsZero(others)) return {};
  const R length = Root(alpha.re * alpha.re + others);
  const R beta = to_negative ? -length : length;
  const Number<R> difference{keeps_sign ? -(others / (alpha.re + beta)) : alpha.re - beta, alpha.im};
  for (size_t i = j + 1; i < a[j].size(); ++i) a[j][i] = a[j][i] / difference;
  a[j][j] = {beta};
  Number<R> tau = difference / -beta;
  for (size_t later = j + 1; later < a.size(); ++later) Reflect(a[later], a[j], j, tau.Conj());
  return tau;
}

// The first columns of the product of the reflectors.
template <typename R>
Matrix<R> ProductOfReflectors(const Matrix<R>& stored, const Vector<R>& taus, int64_t columns) {
  Matrix<R> q = Identity<R>(std::ssize(stored[0]), columns);
  for (size_t column = 0; column < q.size(); ++column) {
    Poll();
    for (size_t j = std::min(taus.size(), column + 1); j-- > 0;) Reflect(q[column], stored[j], j, taus[j]);
  }
  return q;
}

}  // namespace hloracle::dense
