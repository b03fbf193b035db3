// Samples of decompositions. LU and the product of reflectors round at each step. The others decompose a
// nearby matrix and disturb the factors, which is what backward stability allows. Each sample
// makes its own choice of signs, pivots and order, so what depends on one shows as a large error.
#include "conformance/judge/sample/decompositions.h"

#include <cfloat>

#include "conformance/judge/contract/decomposition_model.h"
#include "conformance/judge/sample/stepped_algebra.h"
#include "interpreter/oracle/library_spectra.h"

namespace hloracle {
namespace {

using LongNumber = dense::Number<long double>;
using LongVector = dense::Vector<long double>;
using LongMatrix = dense::Matrix<long double>;

template <typename To, typename From>
dense::Matrix<To> Converted(const dense::Matrix<From>& a) {
  return dense::MatrixOf<To>(std::ssize(a[0]), std::ssize(a), [&](int64_t i, int64_t j) {
    return dense::Number<To>{static_cast<To>(a[j][i].re), static_cast<To>(a[j][i].im)};
  });
}

// One matrix of the batch.
class SampledDecomposition {
 public:
  struct Freedom {
    const ExecutionStyle& style;
    Random& random;
    SteppedAlgebra* algebra;  // null for long double throughout
  };

  SampledDecomposition(const Decomposition& problem, Type type, const ReadOperand& read, int64_t index,
                       const Freedom& freedom, std::vector<WideVector>& results)
      : problem_(problem),
        index_(index),
        freedom_(freedom),
        results_(results),
        type_(type),
        unit_(FormatOf(type_).unit_roundoff() *
              std::max(std::abs(freedom.style.noise), freedom.style.chooses ? 1.0 : 0.0)),
        a_(ReadMatrix(problem, index, [&](int64_t i) { return read(0, i); })) {
    for (int64_t j = 0; j < problem.reflectors; ++j) {
      const Wide tau = read(1, index * problem.reflectors + j);
      taus_.push_back({tau.real(), tau.imag()});
    }
  }

  // False if a backend may go a way that no sample goes.
  bool Run() {
    norm_ = std::sqrt(Squares(a_));
    if (!std::isfinite(norm_)) {
      GiveNan();
      return false;
    }
    Factorise();
    return !is_singular_ && !NearsEndOfRange(norm_, type_);
  }

 private:
  void Factorise() {
    switch (problem_.kind) {
      case Decomposition::kLu:
        return freedom_.algebra != nullptr ? Lu(Stepped(a_)) : Lu(a_);
      case Decomposition::kQr:
        return Qr();
      case Decomposition::kReflectors:
        if (freedom_.algebra == nullptr) return Write(0, ProductOfReflectors(a_, taus_, problem_.n));
        return Write(0, freedom_.algebra->ProductOfReflectors(Stepped(a_), Stepped({taus_})[0], problem_.n),
                     true);
      case Decomposition::kEigh:
      case Decomposition::kSvd:
        return EighOrSvd();
      case Decomposition::kEig:
        return Eig();
    }
  }

  // Then f64 serves, with the errors of a conforming execution.
  bool IsLarge() const { return problem_.k() > dense::kLargestJacobiOrder && freedom_.algebra != nullptr; }
  static bool FitsF64(long double norm) { return norm > 0x1p-200 && norm < 0x1p200; }

  std::span<Wide> Own(size_t result) const {
    const size_t count = results_[result].size() / problem_.batch;
    return std::span(results_[result]).subspan(index_ * count, count);
  }

  void GiveNan() {
    const std::vector<Shape> shapes = problem_.ResultShapes(type_);
    for (size_t r = 0; r < shapes.size(); ++r)
      std::ranges::fill(Own(r), IsInexact(shapes[r].type) ? Wide(NAN, NAN) : 1);
  }

  static Wide AsWide(const LongNumber& x) { return {x.re, x.im}; }
  static Wide AsWide(std::complex<double> x) { return x; }

  template <typename Lines>
  void Write(size_t result, const Lines& lines, bool are_rows = false) {
    const std::span<Wide> out = Own(result);
    const size_t length = lines.empty() ? 0 : out.size() / lines.size();
    for (size_t line = 0; line < lines.size(); ++line) {
      for (size_t i = 0; i < length; ++i)
        out[are_rows ? line * length + i : i * lines.size() + line] = AsWide(lines[line][i]);
    }
  }

  SteppedLines Stepped(const LongMatrix& a) const {
    SteppedLines columns(a.size(), freedom_.algebra->Zeros(std::ssize(a[0])));
    for (size_t j = 0; j < a.size(); ++j) {
      for (int64_t i = 0; i < columns[j].size(); ++i)
        columns[j].Set(i, std::complex<double>(AsWide(a[j][i])));
    }
    return columns;
  }

  long double Draw() { return (freedom_.style.noise < 0 ? -1 : 1) * (2 * freedom_.random.Uniform() - 1); }

  LongNumber Noise(long double reach, bool is_complex) {
    return {reach * Draw(), is_complex ? reach * Draw() : 0};
  }

  // Moves each entry by up to this many units of roundoff of `size`, and of its own size.
  void Disturb(LongVector& x, long double of_size, long double size, long double of_own, bool is_complex) {
    for (LongNumber& entry : x)
      entry = entry + Noise(unit_ * (of_size * size + of_own * std::sqrt(entry.Norm())), is_complex);
  }

  // The first sample differs from the oracle in every sign.
  bool Flips() { return freedom_.style.chooses && (freedom_.style.seed == 0 || Draw() < 0); }

  LongNumber Phase(bool is_complex) {
    if (!is_complex || !freedom_.style.chooses || freedom_.style.seed == 0) return {Flips() ? -1.0L : 1.0L};
    const LongNumber direction = Noise(1, true);
    return direction / std::sqrt(direction.Norm());
  }

  // LAPACK compares |re| + |im|, and Eigen the modulus. Any that is the largest up to rounding will do.
  template <typename Line>
  int64_t Pivot(const Line& column, int64_t j) {
    const bool by_modulus = freedom_.style.chooses && freedom_.style.seed % 2 == 1;
    std::vector<long double> sizes;
    for (int64_t i = j; i < problem_.m; ++i) {
      const Wide entry = AsWide(column[i]);
      sizes.push_back(by_modulus ? SizeOf(entry) : std::abs(entry.real()) + std::abs(entry.imag()));
    }
    const auto largest = std::ranges::max_element(sizes);
    Dims candidates;
    for (int64_t i = 0; i < std::ssize(sizes); ++i) {
      if (sizes[i] >= *largest * (1 - 2 * unit_ * static_cast<long double>(j + 1))) candidates.push_back(i);
    }
    const bool is_free = freedom_.style.chooses && *largest > 0 && !candidates.empty();
    return j + (is_free ? freedom_.random.Pick(candidates) : largest - sizes.begin());
  }

  static void Eliminate(LongMatrix& lu, int64_t j, int64_t pivot) {
    dense::Eliminate(lu, j, pivot, std::divides());
  }

  void Eliminate(SteppedLines& lu, int64_t j, int64_t pivot) const {
    SteppedAlgebra& algebra = *freedom_.algebra;
    Poll();
    for (SteppedLine& column : lu) {
      const std::complex<double> upper = column[j];
      column.Set(j, column[pivot]);
      column.Set(pivot, upper);
    }
    const Wide inverse = algebra.Rounded(Over(1, lu[j][j]));
    for (int64_t i = j + 1; i < problem_.m; ++i)
      lu[j].Set(
          i, algebra.Rounded(freedom_.style.inverts ? Times(lu[j][i], inverse) : Over(lu[j][i], lu[j][j])));
    for (int64_t later = j + 1; later < problem_.n; ++later)
      algebra.Deduct(lu[later], lu[j], lu[later][j], j + 1);
  }

  template <typename Columns>
  void Lu(Columns lu) {
    for (int64_t j = 0; j < problem_.k(); ++j) {
      const int64_t pivot = Pivot(lu[j], j);
      const long double size = SizeOf(AsWide(lu[j][pivot]));
      long double above = 0;
      for (int64_t i = 0; i < j; ++i) above += SizeOf(AsWide(lu[j][i]));
      is_singular_ |= !(size > 4 * FormatOf(type_).unit_roundoff() * above) || NearsEndOfRange(size, type_);
      Own(1)[j] = static_cast<long double>(pivot + 1);
      if (size != 0) Eliminate(lu, j, pivot);
      if (size == 0 && Own(2)[0] == 0.0L) Own(2)[0] = static_cast<long double>(j + 1);
    }
    Write(0, lu);
  }

  // Returns the factors of the reflectors.
  template <typename Real>
  LongVector Triangularise() {
    dense::Matrix<Real> a = Converted<Real>(a_);
    dense::Vector<Real> taus;
    for (int64_t j = 0; j < problem_.k(); ++j) {
      const bool is_done = a[j][j].is_real() && Squares(a[j], j + 1) == 0;
      // LAPACK's reflector for a column that is done is the identity, and the sign of a determinant rests on
      // that.
      const bool keeps_sign = Flips() || is_done;
      taus.push_back(Householder(a, j, std::signbit(a[j][j].re) == keeps_sign, keeps_sign));
    }
    a_ = Converted<long double>(a);
    return Converted<long double>(dense::Matrix<Real>{taus})[0];
  }

  void Qr() {
    const long double rows = std::sqrt(static_cast<long double>(problem_.m));
    std::vector<long double> lengths;
    for (int64_t j = 0; j < problem_.n; ++j) {
      lengths.push_back(std::sqrt(Squares(a_[j])));
      const long double units = 2 + rows / 4 + std::sqrt(static_cast<long double>(std::min(j, problem_.m)));
      // Any direction will do for a column of zeros.
      Disturb(a_[j], units / rows, lengths[j] > 0 ? lengths[j] : 0x1p-2000L, 1, IsComplex(type_));
    }
    LongVector taus = IsLarge() && std::ranges::all_of(lengths, FitsF64) ? Triangularise<double>()
                                                                         : Triangularise<long double>();
    for (LongVector& column : a_) Disturb(column, 0, 0, 1, false);
    // What is lost in its column's error is often absorbed to zero, which noise never gives.
    for (int64_t j = 0; j < problem_.n && freedom_.style.bias > 0; ++j) {
      for (LongNumber& entry : std::span(a_[j]).first(std::min(j, problem_.m))) {
        if (std::sqrt(entry.Norm()) < 4 * unit_ * lengths[j]) entry = {};
      }
    }
    Disturb(taus, 0, 0, 1, false);
    Write(0, a_);
    Write(1, LongMatrix{taus});
  }

  // Returns about the matrix's 2-norm.
  long double DisturbMatrix() {
    const long double size = norm_ > 0 ? SpectralNormEstimate(a_) : 0x1p-2000L;
    const long double order = static_cast<long double>(std::max(problem_.m, problem_.n));
    const long double units = (4 + ConvergenceUnits(problem_, type_) / 4) / std::sqrt(order) + 0.5L;
    for (LongVector& column : a_) Disturb(column, units, size, 1, IsComplex(type_));
    return size;
  }

  // The errors of a factor that is the product of many rotations.
  void DisturbFactor(LongVector& x, long double size, bool is_complex) {
    const long double units = 1 + std::sqrt(static_cast<long double>(std::max(problem_.m, problem_.n))) / 2;
    Disturb(x, units, size, units + DriftUnits(problem_), is_complex);
  }

  void DisturbVectors(LongMatrix& vectors, bool is_complex) {
    for (LongVector& x : vectors)
      DisturbFactor(x, 1 / std::sqrt(static_cast<long double>(x.size())), is_complex);
  }

  // The vectors beyond the singular values are any orthonormal ones.
  void ChooseOtherVectors(LongMatrix& vectors) {
    const size_t rows = vectors[0].size();
    if (!freedom_.style.chooses) return Complete(vectors, rows, rows, 1.0L);
    while (vectors.size() < rows) {
      LongVector x(rows);
      for (LongNumber& entry : x) entry = Noise(1, IsComplex(type_));
      Extend(vectors, std::move(x));
      Scale(vectors.back(), Phase(IsComplex(type_)));
    }
  }

  void EighOrSvd() {
    const bool is_svd = problem_.kind == Decomposition::kSvd;
    const long double size = DisturbMatrix();
    const bool has_vectors = problem_.vectors != Decomposition::kNone && problem_.vectors_are_read;
    if (!is_svd) a_ = FromLowerTriangle(a_);
    dense::Spectrum<long double> spectrum = problem_.k() > dense::kLargestJacobiOrder
                                                ? LibrarySpectrum(a_, is_svd, has_vectors, IsLarge())
                                            : is_svd ? SingularSpectrum(a_, false, LDBL_EPSILON)
                                                     : HermitianSpectrum(a_, LDBL_EPSILON);
    DisturbFactor(spectrum.values, size / 4, false);
    for (int64_t j = 0; j < problem_.k(); ++j) {
      const LongNumber phase = Phase(IsComplex(type_));
      if (has_vectors) Scale(spectrum.left[j], phase);
      if (has_vectors) Scale(spectrum.right[j], phase);
      if (is_svd) spectrum.values[j].re = std::abs(spectrum.values[j].re);
    }
    std::ranges::sort(spectrum.values, {}, [&](const LongNumber& x) { return is_svd ? -x.re : x.re; });
    Write(0, LongMatrix{spectrum.values});
    if (!has_vectors) return;
    for (LongMatrix* side : {&spectrum.left, &spectrum.right}) {
      if (problem_.vectors == Decomposition::kFull) ChooseOtherVectors(*side);
      DisturbVectors(*side, IsComplex(type_));
    }
    Write(1, spectrum.left);
    if (is_svd) Write(2, Adjoint(spectrum.right));
  }

  void Eig() {
    const long double size = DisturbMatrix();
    const auto in_f64 = [&]() -> dense::Spectrum<long double> {
      const dense::Spectrum<double> found = GeneralSpectrum(Converted<double>(a_), DBL_EPSILON);
      return {.values = Converted<long double>(dense::Matrix<double>{found.values})[0],
              .left = Converted<long double>(found.left),
              .right = Converted<long double>(found.right)};
    };
    dense::Spectrum<long double> spectrum =
        IsLarge() && FitsF64(norm_) ? in_f64() : GeneralSpectrum(a_, LDBL_EPSILON);
    for (int64_t j = 0; j < problem_.n; ++j) {
      const int64_t other = freedom_.style.chooses ? freedom_.random.Between(j, problem_.n - 1) : j;
      std::swap(spectrum.values[j], spectrum.values[other]);
      for (LongMatrix* side : {&spectrum.left, &spectrum.right}) {
        std::swap((*side)[j], (*side)[other]);
        Normalise((*side)[j]);
        Scale((*side)[j], Phase(true));
      }
    }
    DisturbFactor(spectrum.values, size / 2, true);
    DisturbVectors(spectrum.left, true);
    DisturbVectors(spectrum.right, true);
    Write(0, LongMatrix{spectrum.values});
    Write(1, spectrum.left);
    Write(2, spectrum.right);
  }

  const Decomposition& problem_;
  int64_t index_;
  Freedom freedom_;
  std::vector<WideVector>& results_;
  Type type_;
  long double unit_;
  LongMatrix a_;
  LongVector taus_;
  long double norm_ = 0;
  bool is_singular_ = false;
};

// `is_typical` becomes false if a backend may go a way that no sample goes.
std::vector<WideVector> Decompose(const Decomposition& problem, Type type, const ReadOperand& read,
                                  const SampledDecomposition::Freedom& freedom, bool& is_typical) {
  std::vector<WideVector> results;
  for (const Shape& shape : problem.ResultShapes(type))
    results.emplace_back(problem.batch * shape.element_count());
  for (int64_t index = 0; index < problem.batch; ++index)
    is_typical &= SampledDecomposition(problem, type, read, index, freedom, results).Run();
  return results;
}

}  // namespace

std::vector<WideVector> DecomposeInLongDouble(const Decomposition& problem, Type type,
                                              const ReadOperand& read) {
  Random unused(0);
  bool is_typical = true;
  return Decompose(problem, type, read, {{.chooses = false}, unused, nullptr}, is_typical);
}

std::vector<Literal> SampleKernels::Compute(const Decomposition& problem, std::span<const Literal> operands) {
  const Type type = operands[0].type();
  SteppedAlgebra algebra = AlgebraIn(type);
  std::vector<Literal> inputs;
  for (const Literal& operand : operands) inputs.push_back(Flushed(operand));
  bool is_typical = true;
  const std::vector<WideVector> values = Decompose(
      problem, type, [&](size_t operand, int64_t i) { return WideAt(inputs[operand], i); },
      {style_, random_, &algebra}, is_typical);
  if (!is_typical) met_elusive_step_ = true;
  std::vector<Literal> results = problem.BlankResults(type);
  for (size_t r = 0; r < results.size(); ++r) {
    for (int64_t i = 0; i < results[r].size(); ++i) {
      if (values[r][i] != 0.0L) results[r].set_complex(i, std::complex<double>(values[r][i]));
    }
    if (IsInexact(results[r].type())) results[r] = Finished(std::move(results[r]));
  }
  return results;
}

}  // namespace hloracle
