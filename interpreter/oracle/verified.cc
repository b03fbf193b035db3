// All norms are Frobenius's. A bound that is computed in f64 from terms of one sign is doubled for its own
// rounding, and raised by kUnderflowOfBounds for its underflow.
#include "interpreter/oracle/verified.h"

#include <Eigen/Cholesky>
#include <Eigen/LU>

#include "interpreter/oracle/expansion.h"

namespace hloracle {
namespace {

constexpr int64_t kLeastVerifiedOrder = 32;
// Residuals are rounded too, and the condition magnifies that.
constexpr int64_t kBitsLeftUnrefined = 32;
// A correction in f64 is seldom right to more.
constexpr int64_t kBitsOfStep = 38;
constexpr double kUnderflowOfBounds = 0x1p-400;

bool IsWorthVerifying(int64_t order, const IntervalArray& a) {
  return order >= kLeastVerifiedOrder && (a.type() == Type::kF32 || a.type() == Type::kF64);
}

Doubles Times(const Doubles& a, const Doubles& b) { return TimesTransposed(a, b.transpose()); }

// Only elimination can tell the sign of a zero, so an enclosure of one is too wide to round to it.
Interval Enclosure(const Expansion& x, int64_t i, double radius) {
  return x.Within(i, std::abs(x.near().data()[i]) < 2 * radius ? std::max(radius, 0x1p-148) : radius);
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

// Of L·Xᵀ = Bᵀ, for `count` rows of B.
std::optional<std::vector<Interval>> SolveLower(const IntervalArray& l, const IntervalArray& b, int64_t count,
                                                int64_t bits) {
  const int64_t order = b.size() / count;
  Expansion rest_of_l(l, order, bits);
  const Doubles inverse = NearInverse(rest_of_l.near(), rest_of_l.reach().norm());
  const Slices lower = rest_of_l.TakeLeading(bits);
  const Doubles left_out = rest_of_l.sizes();
  Expansion residual(b, count, bits);
  Expansion x(count, order, bits);
  Eigen::VectorXd radii;
  double before = HUGE_VAL;
  do {
    residual.SubtractProduct(x.AddLeading(TimesTransposed(residual.near(), inverse), kBitsOfStep), lower);
    const Doubles sizes = residual.sizes() + TimesTransposed(x.sizes(), left_out);
    radii = 4 * TimesTransposed(sizes, inverse.cwiseAbs()).rowwise().norm().array() + kUnderflowOfBounds;
    if (!radii.allFinite()) return std::nullopt;
  } while (IsWorthRefining(radii.norm() / x.near().norm(), before, bits));
  std::vector<Interval> parts;
  parts.reserve(b.size());
  for (int64_t i = 0; i < b.size(); ++i) parts.push_back(Enclosure(x, i, radii[i / order]));
  return parts;
}

// The factors of A = L·U, with L below the diagonal and U above. For Cholesky's, U = Lᵀ and is left zero.
//
// With E = L⁻¹(A − L·U)U⁻¹, the exact factors are L(I + F) and (I + G)U, where (I + F)(I + G) = I + E. So
// s = ‖F + G‖ ≤ ‖E‖ + s²/2, which gives s ≤ 2‖E‖ while ‖E‖ ≤ ¼ (Chang and Stehlé, 2010). If G = Fᵀ,
// s = ‖F‖ ≤ (‖E‖ + s²)/√2 gives the same. To first order F + G is E, and that is Newton's step.
// The second factor is given and held transposed.
std::optional<std::vector<Interval>> EncloseFactors(Expansion residual, const std::array<Doubles, 2>& start,
                                                    bool is_cholesky, int64_t bits) {
  const int64_t order = start[0].rows();
  const Doubles left = NearInverse(start[0], 0);
  const Doubles right = is_cholesky ? left : NearInverse(start[1], 0);
  Expansion l(order, order, bits);
  Expansion u = l;
  Slices of_l;
  Slices of_u;
  const auto add = [&](const Doubles& to_l, const Doubles& to_u, int64_t leading) {
    Slices more = l.AddLeading(to_l, leading);
    residual.SubtractProduct(more, of_u);
    std::ranges::move(more, std::back_inserter(of_l));
    more = u.AddLeading(to_u, leading);
    residual.SubtractProduct(of_l, more);
    std::ranges::move(more, std::back_inserter(of_u));
  };
  add(start[0], start[1], 53);
  double error = 0;
  for (double before = HUGE_VAL;;) {
    error = 8 * TimesTransposed(Times(left.cwiseAbs(), residual.sizes()), right.cwiseAbs()).norm() +
            kUnderflowOfBounds;
    if (!(error < 0.25)) return std::nullopt;
    if (!IsWorthRefining(error, before, bits)) break;
    const Doubles step = TimesTransposed(Times(left, residual.near()), right);
    Doubles below = step.triangularView<Eigen::StrictlyLower>();
    if (is_cholesky) below.diagonal() = step.diagonal() / 2;
    const Doubles to_l = Times(l.near(), below);
    add(to_l, is_cholesky ? to_l : TimesTransposed(u.near(), step.triangularView<Eigen::Upper>()),
        kBitsOfStep);
  }
  // The inverses must still serve the factors as they are now.
  const auto serves = [](const Doubles& inverse, const Doubles& start, const Expansion& now) {
    return inverse.norm() * ((now.near() - start).norm() + now.reach().norm()) < 0.125;
  };
  if (!serves(left, start[0], l) || !serves(right, start[1], u)) return std::nullopt;
  const Eigen::VectorXd rows = 4 * error * l.sizes().rowwise().norm();
  const Eigen::VectorXd columns = 4 * error * u.sizes().rowwise().norm();
  std::vector<Interval> parts;
  parts.reserve(order * order);
  for (int64_t i = 0; i < order * order; ++i) {
    const auto [row, column] = std::div(i, order);
    const bool is_lower = column < row + (is_cholesky ? 1 : 0);
    parts.push_back(is_lower      ? Enclosure(l, i, rows[row] + kUnderflowOfBounds)
                    : is_cholesky ? Interval::Of(0.0)
                                  : Enclosure(u, column * order + row, columns[column] + kUnderflowOfBounds));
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
    const auto place = [&](int64_t i, int64_t j) { return systems.VectorAt(batch * count + i, j); };
    auto x = SolveLower(lower, MatrixIn(b, count, order, place), count, bits);
    if (!x) return std::nullopt;
    for (int64_t i = 0; i < order * count; ++i) result[place(i / order, i % order)] = std::move((*x)[i]);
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
    Expansion given(matrix, order, bits);
    const Eigen::LLT<Doubles> near(given.near());
    if (near.info() != Eigen::Success) return std::nullopt;
    auto factor = EncloseFactors(std::move(given), {near.matrixL(), near.matrixL()}, true, bits);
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
        Expansion(a.Take(Positions({order * order}, {1}, first)), order, 1).near());
    const Eigen::VectorXi rows =
        Eigen::PermutationMatrix<Eigen::Dynamic>(near.permutationP().inverse()).indices();
    const IntervalArray matrix =
        MatrixIn(a, order, order, [&](int64_t i, int64_t j) { return first + rows[i] * order + j; });
    auto factors = EncloseFactors({matrix, order, bits},
                                  {near.matrixLU().triangularView<Eigen::UnitLower>(),
                                   near.matrixLU().transpose().triangularView<Eigen::Lower>()},
                                  false, bits);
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
