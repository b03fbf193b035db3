// All norms are Frobenius's. A bound that is computed in f64 from terms of one sign is doubled for its own
// rounding, and raised by kUnderflowOfBounds for its underflow.
#include "interpreter/oracle/verified.h"

#include <Eigen/Cholesky>
#include <Eigen/LU>

#include "interpreter/oracle/native_product.h"
#include "interpreter/oracle/products.h"

namespace hloracle {
namespace {

using Doubles = Eigen::Matrix<double, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;

constexpr int64_t kLeastVerifiedOrder = 32;
// Residuals are rounded too, and the condition magnifies that.
constexpr int64_t kBitsLeftUnrefined = 32;
constexpr double kUnderflowOfBounds = 0x1p-400;

bool IsWorthVerifying(int64_t order, const IntervalArray& a) {
  return order >= kLeastVerifiedOrder && (a.type() == Type::kF32 || a.type() == Type::kF64);
}

Doubles Times(const Doubles& a, const Doubles& b) {
  const Doubles columns = b.transpose();
  const Literal product = MultiplyByRows(a.data(), a.rows(), columns.data(), b.cols(), a.cols());
  return Doubles::Map(product.data<double>().data(), a.rows(), b.cols());
}

// Each entry is within its `reach` of the one in `near`. That is NaN unless it is finite and has no marks.
struct Rounded {
  Doubles near;
  Doubles reach;

  Rounded(int64_t rows, int64_t columns) : near(rows, columns), reach(rows, columns) {}
  Rounded(const IntervalArray& array, int64_t rows) : Rounded(rows, array.size() / rows) {
    Interval scratch;
    for (int64_t i = 0; i < array.size(); ++i) Set(i, *array.View(i, 1, &scratch));
  }

  void Set(int64_t i, const Interval& x) {
    const double low = mpfr_get_d(x.lo.get(), MPFR_RNDD);
    const double high = mpfr_get_d(x.hi.get(), MPFR_RNDU);
    near.data()[i] = (low + high) / 2;
    reach.data()[i] = x.is_finite() && x.marks == 0 ? high - low : NAN;
  }
  Doubles sizes() const { return near.cwiseAbs() + reach; }
};

// A matrix of exact numbers, to which corrections are added.
struct Iterate {
  IntervalArray exact;
  Doubles near;

  Iterate(const Doubles& start, int64_t bits)
      : exact(Literal(Type::kF64, {start.size()})), near(start), bits(bits) {
    std::copy_n(start.data(), start.size(), exact.mutable_packed().mutable_data<double>().begin());
  }

  void Add(const Doubles& correction) {
    std::vector<Interval>& parts = exact.mutable_parts();
    for (int64_t i = 0; i < near.size(); ++i) {
      if (correction.data()[i] == 0) continue;
      Big sum(bits);
      mpfr_add(sum.get(), parts[i].lo.get(), Big::Of(correction.data()[i]).get(), MPFR_RNDN);
      near.data()[i] = mpfr_get_d(sum.get(), MPFR_RNDN);
      parts[i] = Interval::Of(std::move(sum));
    }
  }

  // Only elimination can tell the sign of a zero, so an enclosure of one is too wide to round to it.
  Interval Within(int64_t i, double radius) const {
    if (std::abs(near.data()[i]) < 2 * radius) radius = std::max(radius, 0x1p-148);
    return hloracle::Add(exact.Part(i), Interval::Between(-radius, radius), bits);
  }

  int64_t bits;
};

// c − a·b, for a square a.
Rounded ResidualOf(const IntervalArray& c, const IntervalArray& a, const IntervalArray& b, int64_t order,
                   int64_t bits, bool b_is_transposed = false) {
  const MatMulProblem problem{
      {.m = order, .k = order, .n = c.size() / order, .rhs_transposed = b_is_transposed}, Type::kF64};
  const std::vector<Interval> product = SlicedMatMul(problem, a, b, bits);
  Rounded residual(order, problem.n);
  Interval scratch;
  for (int64_t i = 0; i < c.size(); ++i) {
    const Interval& given = *c.View(i, 1, &scratch);
    Interval difference = Subtract(given, product[i], 64);
    difference.marks = given.marks;
    residual.Set(i, difference);
  }
  return residual;
}

// X with ‖I − X·T‖ < ½ for every T in a lower triangle, and so |T⁻¹y| < 2|X·y|. It is NaN if none is found.
Doubles NearInverse(const Doubles& lower, double reach) {
  const Doubles identity = Doubles::Identity(lower.rows(), lower.rows());
  const Doubles inverse = lower.triangularView<Eigen::Lower>().solve(identity);
  const double of_rounding = static_cast<double>(lower.rows() + 2) * 0x1p-52 * lower.norm();
  const double defect = (identity - Times(inverse, lower)).norm() + inverse.norm() * (of_rounding + reach);
  return inverse * (defect < 0.25 ? 1 : NAN);
}

// Whether an error of this size, relative to the result, calls for another step.
bool IsWorthRefining(double error, double& before, int64_t bits) {
  return error > std::ldexp(1.0, static_cast<int>(kBitsLeftUnrefined - bits)) &&
         error < 0x1p-12 * std::exchange(before, error);
}

// Of L·X = B.
std::optional<std::vector<Interval>> SolveLower(const IntervalArray& l, const IntervalArray& b, int64_t order,
                                                int64_t bits) {
  const Rounded lower(l, order);
  const Doubles inverse = NearInverse(lower.near, lower.reach.norm());
  const Doubles start = Times(inverse, Rounded(b, order).near);
  if (!start.allFinite()) return std::nullopt;
  Iterate x(start, bits);
  Eigen::RowVectorXd radii;
  for (double before = HUGE_VAL;;) {
    const Rounded residual = ResidualOf(b, l, x.exact, order, bits);
    radii = 4 * Times(inverse.cwiseAbs(), residual.sizes()).colwise().norm().array() + kUnderflowOfBounds;
    if (!radii.allFinite()) return std::nullopt;
    if (!IsWorthRefining(radii.norm() / x.near.norm(), before, bits)) break;
    x.Add(Times(inverse, residual.near));
  }
  std::vector<Interval> parts;
  for (int64_t i = 0; i < b.size(); ++i) parts.push_back(x.Within(i, radii[i % radii.size()]));
  return parts;
}

// The factors of A = L·U, with L below the diagonal and U above. For Cholesky's, U = Lᵀ and is left zero.
//
// With E = L⁻¹(A − L·U)U⁻¹, the exact factors are L(I + F) and (I + G)U, where (I + F)(I + G) = I + E. So
// s = ‖F + G‖ ≤ ‖E‖ + s²/2, which gives s ≤ 2‖E‖ while ‖E‖ ≤ ¼ (Chang and Stehlé, 2010). If G = Fᵀ,
// s = ‖F‖ ≤ (‖E‖ + s²)/√2 gives the same. To first order F + G is E, and that is Newton's step.
std::optional<std::vector<Interval>> EncloseFactors(const IntervalArray& a, const Doubles& lower,
                                                    const Doubles& upper, bool is_cholesky, int64_t bits) {
  const int64_t order = lower.rows();
  if (!lower.allFinite() || !upper.allFinite()) return std::nullopt;
  Iterate l(lower, bits);
  Iterate own_u(upper, bits);
  const Iterate& u = is_cholesky ? l : own_u;
  const auto u_transposed = [&]() -> Doubles { return is_cholesky ? u.near : Doubles(u.near.transpose()); };
  const Doubles left = NearInverse(l.near, 0);
  const Doubles right = (is_cholesky ? left : NearInverse(u_transposed(), 0)).transpose();
  double error = 0;
  for (double before = HUGE_VAL;;) {
    const Rounded residual = ResidualOf(a, l.exact, u.exact, order, bits, is_cholesky);
    error = 8 * Times(Times(left.cwiseAbs(), residual.sizes()), right.cwiseAbs()).norm() + kUnderflowOfBounds;
    if (!(error < 0.25)) return std::nullopt;
    if (!IsWorthRefining(error, before, bits)) break;
    const Doubles step = Times(Times(left, residual.near), right);
    Doubles below = step.triangularView<Eigen::StrictlyLower>();
    if (is_cholesky) below.diagonal() = step.diagonal() / 2;
    l.Add(Times(l.near, below));
    if (!is_cholesky) own_u.Add(Times(step.triangularView<Eigen::Upper>(), u.near));
  }
  // The inverses must still serve the factors as they are now.
  const auto serves = [](const Doubles& inverse, const Doubles& start, const Doubles& now) {
    return inverse.norm() * ((now - start).norm() + 0x1p-52 * now.norm()) < 0.125;
  };
  if (!serves(left, lower, l.near) || (!is_cholesky && !serves(right, upper, u.near))) return std::nullopt;
  const Eigen::VectorXd rows = 4 * error * l.near.rowwise().norm();
  const Eigen::VectorXd columns = 4 * error * u_transposed().rowwise().norm();
  std::vector<Interval> parts;
  parts.reserve(order * order);
  for (int64_t i = 0; i < order * order; ++i) {
    const auto [row, column] = std::div(i, order);
    const bool is_lower = column < row + (is_cholesky ? 1 : 0);
    parts.push_back(is_lower      ? l.Within(i, rows[row] + kUnderflowOfBounds)
                    : is_cholesky ? Interval::Of(0.0)
                                  : u.Within(i, columns[column] + kUnderflowOfBounds));
  }
  return parts;
}

// The matrix whose entry (i, j) is at place(i, j) of an array, or is zero where that is negative.
template <typename Place>
IntervalArray MatrixIn(const IntervalArray& array, int64_t rows, int64_t columns, const Place& place) {
  Dims targets;
  Dims sources;
  for (int64_t i = 0; i < rows * columns; ++i) {
    const int64_t source = place(i / columns, i % columns);
    if (source < 0) continue;
    targets.push_back(i);
    sources.push_back(source);
  }
  if (std::ssize(sources) == rows * columns) return array.Take(sources);
  IntervalArray matrix(Literal(array.type(), {rows * columns}));
  matrix.Put(targets, array.Take(sources));
  return matrix;
}

}  // namespace

std::optional<std::vector<Interval>> VerifiedSolve(const SolveProblem& problem, const IntervalArray& a,
                                                   const IntervalArray& b, int64_t bits) {
  const LowerSystems systems{problem};
  const int64_t order = systems.order();
  const int64_t count = systems.per_batch();
  if (!IsWorthVerifying(order, a)) return std::nullopt;
  const bool is_unit = problem.options.unit_diagonal;
  std::vector<Interval> result(b.size());
  for (int64_t batch = 0; batch < problem.batch; ++batch) {
    IntervalArray lower = MatrixIn(a, order, order, [&](int64_t i, int64_t j) {
      return j < i + (is_unit ? 0 : 1) ? systems.MatrixAt(batch, i, j) : -1;
    });
    if (is_unit)
      lower.Put(Positions({order}, {order + 1}),
                IntervalArray(Literal::Of(a.type(), {order}, std::vector(order, 1.0))));
    const auto place = [&](int64_t i, int64_t j) { return systems.VectorAt(batch * count + j, i); };
    auto x = SolveLower(lower, MatrixIn(b, order, count, place), order, bits);
    if (!x) return std::nullopt;
    for (int64_t i = 0; i < order * count; ++i) result[place(i / count, i % count)] = std::move((*x)[i]);
  }
  return result;
}

std::optional<std::vector<Interval>> VerifiedCholesky(int64_t order, const IntervalArray& a, int64_t bits) {
  if (!IsWorthVerifying(order, a)) return std::nullopt;
  std::vector<Interval> result;
  for (int64_t first = 0; first < a.size(); first += order * order) {
    const IntervalArray matrix = MatrixIn(a, order, order, [&](int64_t i, int64_t j) {
      return first + std::max(i, j) * order + std::min(i, j);
    });
    const Eigen::LLT<Doubles> near(Rounded(matrix, order).near);
    if (near.info() != Eigen::Success) return std::nullopt;
    auto factor = EncloseFactors(matrix, near.matrixL(), {}, true, bits);
    if (!factor) return std::nullopt;
    std::ranges::move(*factor, std::back_inserter(result));
  }
  return result;
}

std::optional<std::vector<std::vector<Interval>>> VerifiedLu(const Decomposition& problem,
                                                             const IntervalArray& a, int64_t bits) {
  const int64_t order = problem.n;
  if (problem.m != order || !IsWorthVerifying(order, a)) return std::nullopt;
  std::vector<std::vector<Interval>> results(3);
  for (int64_t first = 0; first < a.size(); first += order * order) {
    const Eigen::PartialPivLU<Doubles> near(
        Rounded(a.Take(Positions({order * order}, {1}, first)), order).near);
    const Eigen::VectorXi rows =
        Eigen::PermutationMatrix<Eigen::Dynamic>(near.permutationP().inverse()).indices();
    const IntervalArray matrix =
        MatrixIn(a, order, order, [&](int64_t i, int64_t j) { return first + rows[i] * order + j; });
    auto factors = EncloseFactors(matrix, near.matrixLU().triangularView<Eigen::UnitLower>(),
                                  near.matrixLU().triangularView<Eigen::Upper>(), false, bits);
    if (!factors) return std::nullopt;
    // These are the exact pivots if every multiplier is below 1.
    for (int64_t i = 0; i < order * order; ++i) {
      if (i % order < i / order && !Below((*factors)[i].Magnitude(), Big::Of(1 - 0x1p-40)))
        return std::nullopt;
    }
    std::ranges::move(*factors, std::back_inserter(results[0]));
    Dims standing = Sequence(order);
    for (int64_t j = 0; j < order; ++j) {
      const auto pivot = std::ranges::find(standing, rows[j]);
      results[1].push_back(Interval::Of(static_cast<double>(pivot - standing.begin() + 1)));
      std::swap(standing[j], *pivot);
    }
    results[2].push_back(Interval::Of(0.0));
  }
  return results;
}

}  // namespace hloracle
