#include "conformance/judge/verdict/quiet_tests.h"

#include <Eigen/Core>
#include <cfloat>
#include <numeric>

#include "conformance/judge/contract/rounding_model.h"
#include "conformance/judge/verdict/group_limits.h"
#include "conformance/judge/verdict/other_program.h"
#include "interpreter/hlo/level.h"
#include "interpreter/support/random.h"

namespace hloracle {
namespace {

constexpr int64_t kMostPicks = 1 << 15;
constexpr int64_t kColumnsToPick = 256;

// Each column of these is a row of the output.
using Matrix = Eigen::MatrixXd;
using Figures = Eigen::ArrayXd;

Matrix AsMatrix(const std::vector<double>& values, int64_t width) {
  return Matrix::Map(values.data(), width, std::ssize(values) / width);
}

Matrix ErrorsFrom(const Matrix& exact, const Literal& picked) {
  const Matrix errors = AsMatrix(picked.ToDoubles(), exact.rows()) - exact;
  return (exact.array() != 0 && errors.array().isFinite()).select(errors, 0);
}

double Cosine(const Matrix& a, const Matrix& b) {
  const double norms = a.norm() * b.norm();
  return norms > 0 ? a.cwiseProduct(b).sum() / norms : 1;
}

// In ν dimensions, the logarithm of an error's size has a variance of 1/(2ν), and the cosine between two
// independent errors one of 1/ν. The difference of two runs is free of what all share.
double DeviationOfSize(std::vector<Matrix> errors) {
  double squares = 0;
  int64_t count = 0;
  for (size_t p = 0; p + 1 < errors.size(); p += 2) {
    errors[p] -= errors[p + 1];
    for (size_t q = 0; q < p; q += 2, ++count) squares += std::pow(Cosine(errors[p], errors[q]), 2);
  }
  return std::sqrt(squares / static_cast<double>(2 * count));
}

// Equal elements share one rounding error. This is 1/√n for n elements that differ and are of one size.
double Concentration(std::vector<double> values) {
  for (double& value : values) value *= value;
  std::ranges::sort(values);
  double squares = 0;
  for (auto first = values.begin(); first != values.end();) {
    const auto last = std::upper_bound(first, values.end(), *first);
    squares += std::pow(*first * static_cast<double>(last - first), 2);
    first = last;
  }
  return std::sqrt(squares) / std::reduce(values.begin(), values.end());
}

// An orthonormal basis of about the leading principal directions, by subspace iteration.
Matrix LoudDirections(Matrix errors) {
  for (auto error : errors.colwise()) error.normalize();
  const int64_t count = std::min({kLoudDirections, errors.rows() / 8, errors.cols() / 6});
  Matrix basis = errors(Eigen::all, SpreadSample(errors.cols(), count));
  for (int round = 0; round < 2; ++round) {
    basis = errors * (errors.transpose() * basis);
    for (int64_t j = 0; j < count; ++j) {
      for (int64_t k = 0; k < j; ++k) basis.col(j) -= basis.col(k).dot(basis.col(j)) * basis.col(k);
      basis.col(j) =
          basis.col(j).norm() > 1e-6 ? basis.col(j).normalized() : Eigen::VectorXd::Zero(basis.rows());
    }
  }
  return basis;
}

// Takes errors to where rounding is quiet, in units of the samples' error in each row.
class QuietView {
 public:
  QuietView(const Matrix& exact, Type type, const std::vector<Literal>& samples)
      : exact_(exact), counts_((exact.array() != 0).cast<double>()), loud_(exact.rows(), 0) {
    const FloatGrid grid(FormatOf(type));
    const Figures lengths = counts_.colwise().sum();
    is_long_ = (lengths >= kFewestGroupsToPool).cast<double>();
    // What two roundings of the output itself give.
    least_ =
        exact.unaryExpr([&](double x) { return x != 0 ? grid.Spacing(x) : 0; }).colwise().norm().array() /
        std::sqrt(6);
    least_ = least_.max(DBL_MIN);
    Matrix all(exact.rows(), exact.cols() * std::ssize(samples));
    for (int64_t s = 0; s < std::ssize(samples); ++s)
      all.middleCols(s * exact.cols(), exact.cols()) = Of(samples[s]);
    loud_ = LoudDirections(std::move(all));
    usual_ = Figures::Zero(exact.cols());
    for (const Literal& sample : samples)
      usual_ += RowSizes(Of(sample)).log() / static_cast<double>(samples.size());
    usual_ = usual_.exp();
  }

  double rows() const { return is_long_.sum(); }
  Matrix Of(const Literal& picked) const {
    Matrix errors = ErrorsFrom(exact_, picked);
    errors -= counts_ *
              (errors.colwise().sum().array() / counts_.colwise().sum().array().max(1)).matrix().asDiagonal();
    return errors - loud_ * (loud_.transpose() * errors);
  }
  Matrix Weighted(const Matrix& errors) const { return errors * (is_long_ / usual_).matrix().asDiagonal(); }
  // The logarithm of the RMS over the rows. A flip may change a few rows wholly, and these count for little.
  double LogSize(const Matrix& errors) const {
    return std::log(((RowSizes(errors) / usual_).min(kMostOfOneRow).square() * is_long_).sum() / rows()) / 2;
  }

 private:
  Figures RowSizes(const Matrix& errors) const {
    return errors.colwise().norm().transpose().array().max(least_);
  }

  Matrix exact_;
  Matrix counts_;
  Matrix loud_;
  Figures is_long_;
  Figures least_;
  Figures usual_;
};

}  // namespace

double SlopeOfBudgets(const Module& module, const Contract& contract, const Margins& margins) {
  const std::optional<Type> narrow = margins.is_other ? NarrowTypeOf(module) : std::nullopt;
  double slope = 0;
  for (const Instruction* step : module.AllInstructions()) {
    if (step->opcode == Opcode::kCustomCall ||
        (FamilyOf(step->opcode) == OpFamily::kLinearAlgebra && !IsProduct(*step)))
      return HUGE_VAL;
    if (!IsElementwise(step->opcode) || !IsInexact(step->shape.type)) continue;
    const double ulp = 2 * FormatOf(step->shape.type).unit_roundoff();
    const Allowance allowance = AllowanceFor(contract, ScalarOp::Of(*step), step->operand_shape(0).type);
    if (allowance.ulps > 0.5) slope += kGainOfBias * allowance.ulps * ulp;
    // A rewrite, or another program, may round a factor that all elements share.
    if (step->attributes.slack.is_either) slope += ulp;
    if (margins.is_other && (step->opcode == Opcode::kMultiply || step->opcode == Opcode::kDivide))
      slope += narrow ? 2 * FormatOf(*narrow).unit_roundoff() : ulp;
  }
  return slope;
}

QuietTests::Picks::Picks(const Strided& places) {
  const int64_t width =
      *std::find_if(places.sizes.rbegin(), places.sizes.rend(), [](int64_t n) { return n > 1; });
  const int64_t height = places.count() / width;
  const Dims in_row = SpreadSample(width, std::max(kColumnsToPick, kMostPicks / height));
  columns = std::ssize(in_row);
  for (const int64_t row : SpreadSample(height, kMostPicks / columns)) {
    for (const int64_t column : in_row)
      in_output.push_back(places.At(in_places.emplace_back(row * width + column)));
  }
}

QuietTests::QuietTests(const Shape& output, const Strided& places) : type_(output.type) {
  if (!IsFloat(type_) || places.count() < kFewestForSlope) return;
  whole_ = Picks(Strided::Dense(output.dims));
  sampled_ = places.IsAllOf(output.element_count()) ? whole_ : Picks(places);
}

void QuietTests::Add(const Literal& values, const ExecutionStyle& style) {
  if (!sampled_.in_places.empty())
    (style.is_calibrated ? calibrated_ : samples_).push_back(values.Take(sampled_.in_places));
}

void QuietTests::SetReference(const ExactOutput& unrounded, const std::function<bool(int64_t)>& counts) {
  for (Picks* picks : {&whole_, &sampled_}) {
    picks->exact.clear();
    for (const int64_t i : picks->in_output) {
      const auto value = static_cast<double>(unrounded.Unrounded(i));
      // Within this range, fourth powers neither overflow nor vanish.
      picks->exact.push_back(counts(i) && std::abs(value) < 0x1p200 && std::abs(value) > 0x1p-200 ? value
                                                                                                  : 0);
    }
  }
}

QuietTests::Measure QuietTests::Slope(const Literal& values, double of_budgets) const {
  if (samples_.size() < kFewestSamples ||
      std::ssize(whole_.exact) - std::ranges::count(whole_.exact, 0.0) < kFewestForSlope)
    return {};
  const auto slope_of = [](const Matrix& exact, const Matrix& errors) {
    return errors.cwiseProduct(exact).sum() / exact.squaredNorm();
  };
  const Matrix all = AsMatrix(whole_.exact, whole_.columns);
  Measure slope{slope_of(all, ErrorsFrom(all, values.Take(whole_.in_output))),
                kLeastSlope * FormatOf(type_).unit_roundoff() + of_budgets};
  if (!slope.fails()) return slope;
  const Matrix exact = AsMatrix(sampled_.exact, sampled_.columns);
  // Chance gives the fewer elements of a part a larger slope.
  const double share = std::min(1.0, static_cast<double>(exact.size()) / static_cast<double>(all.size()));
  const double factor =
      std::sqrt(share) * std::max(kElementFactor, FactorForFewSamples(static_cast<int>(samples_.size()), 1));
  const double by_chance = Concentration(sampled_.exact) / exact.norm();
  for (const Literal& sample : samples_) {
    const Matrix errors = ErrorsFrom(exact, sample);
    slope.limit = std::max(
        slope.limit,
        factor * std::max(std::abs(slope_of(exact, errors)), by_chance * errors.norm()) + of_budgets);
  }
  return slope;
}

QuietTests::Measure QuietTests::Rows(const Literal& values, double margin, bool is_calibrated) const {
  if (samples_.size() < kFewestSamples || (is_calibrated && calibrated_.size() < kCalibratedRuns)) return {};
  const QuietView view(AsMatrix(sampled_.exact, sampled_.columns), type_, samples_);
  if (view.rows() < kFewestGroupsToPool) return {};
  const auto size_of = [&](const Literal& run) { return view.LogSize(view.Of(run)); };
  const std::vector<Literal>& runs = is_calibrated ? calibrated_ : samples_;
  Figures sizes(runs.size());
  std::ranges::transform(runs, sizes.begin(), size_of);
  const double size = size_of(values.Take(sampled_.in_output));
  if (!is_calibrated) return {std::exp(size - sizes.minCoeff()), margin};
  std::vector<Matrix> errors;
  for (const Literal& run : calibrated_) errors.push_back(view.Weighted(view.Of(run)));
  // A part of the error that all runs share is a single draw.
  const double shared = std::max({Cosine(errors[0], errors[1]), Cosine(errors[2], errors[3]), 0.0});
  for (const Literal& run : std::span(samples_).first(kFewestSamples))
    errors.push_back(view.Weighted(view.Of(run)));
  const double seen = std::sqrt((sizes - sizes.mean()).square().sum() / (kCalibratedRuns - 1));
  const double deviation = std::max({seen, DeviationOfSize(errors), kLeastDeviation});
  return {std::exp(size - sizes.mean()),
          margin * (std::exp(kDeviationsOfRows * deviation) + std::pow(shared, 3))};
}

}  // namespace hloracle
