// The proven bound through decompositions. What is unique gets a narrow range. A factor that is a choice gets
// a wide one, and a constraint that tests it wherever it reaches an output unchanged.
#include <cfloat>

#include "conformance/judge/bound/balls.h"
#include "conformance/judge/bound/factor_constraints.h"
#include "conformance/judge/bound/range_domain.h"
#include "conformance/judge/contract/decomposition_model.h"

namespace hloracle {
namespace {

// First-order bounds on a vector hold, with this margin, while they are small.
long double IfSmall(long double distance) { return distance < 0.125L ? 1.25L * distance : HUGE_VALL; }

long double ModulusOf(const WideNumber& x) { return std::sqrt(x.Norm()); }

// All of a QR's Q is kept ready for so many rows; for more, its first columns.
constexpr int64_t kMostRowsOfFullQ = 256;

// The ranges and the constraint for one matrix of the batch.
class BoundDecomposition {
 public:
  BoundDecomposition(const Decomposition& problem, const IntervalArray& a, int64_t index,
                     const Contract& contract)
      : problem_(problem), contract_(contract), type_(a.type()), gamma_(BackwardError(problem, type_)) {
    radii_.assign(problem.n,
                  4 * UnderflowError(FormatOf(type_), contract) * static_cast<long double>(problem.m));
    std::vector<long double> squares(problem.n);
    a_ = ReadMatrix(problem, index, [&](int64_t position) {
      const Ball ball = BallAt(a, position);
      special_ = std::max(special_, ball.special);
      marks_ |= ball.marks;
      squares[position % problem.n] += ball.radius * ball.radius;
      return ball.centre;
    });
    for (int64_t j = 0; j < problem.n; ++j) {
      radii_[j] += std::sqrt(squares[j]);
      radius_ = std::hypot(radius_, radii_[j]);
    }
    shapes_ = problem.ResultShapes(type_);
    if (problem.kind == Decomposition::kQr)
      shapes_.emplace_back(type_, Dims{problem.m, problem.m <= kMostRowsOfFullQ ? problem.m : problem.k()});
    if (special_ == Certainty::kAlways) marks_ |= kMarkTainted;
    for (const Shape& shape : shapes_) {
      blocks_.push_back({std::ssize(parts_), shape.rank() > 0 ? shape.dims[0] : 1,
                         shape.rank() > 1 ? shape.dims[1] : 1, PartCount(shape.type)});
      parts_.resize(parts_.size() + blocks_.back().part_count(),
                    IsInexact(shape.type) ? Unbounded(marks_) : Integers(INT32_MIN, INT32_MAX));
    }
  }

  // Leaves every result unbounded if the matrix may not be finite. For a NaN, gesdd gives a negative `info`.
  void Run(Constraints& constraints) {
    if (problem_.kind == Decomposition::kLu) BoundPivots();
    const long double norm = std::sqrt(Squares(a_)) + radius_;
    if (special_ != Certainty::kNever || norm > FormatOf(type_).max() / 16) return;
    if (problem_.kind == Decomposition::kLu) Lu();
    if (problem_.kind == Decomposition::kQr) Qr();
    if (problem_.kind == Decomposition::kEigh || problem_.kind == Decomposition::kSvd) EighOrSvd();
    if (problem_.kind == Decomposition::kEig) Eig();
    constraints.Add(std::move(constraint_), parts_, problem_.m * problem_.n);
  }

  std::vector<Interval> Result(size_t result) const {
    const auto first = parts_.begin() + blocks_[result].first;
    return {first, first + blocks_[result].part_count()};
  }

 private:
  Interval Integers(int64_t low, int64_t high) const {
    Interval range = low == high ? Interval::Of(static_cast<double>(low))
                                 : Interval::Between(Big::OfInteger(low), Big::OfInteger(high));
    range.marks = marks_ | kMarkMayEludeSamples;
    return range;
  }

  void SetRange(const FactorLine& line, long double centre, long double radius) {
    std::vector<Interval> range(1);
    WriteBall(range, RealType(type_), 0,
              {centre, radius, {}, static_cast<uint8_t>(marks_ | kMarkMayEludeSamples)}, contract_);
    for (int64_t i = 0; i < line.count; ++i) std::fill_n(&parts_[line.PartOf(i)], line.width, range[0]);
  }

  void Succeed() {
    parts_.back() = Integers(0, 0);
    parts_.back().marks = 0;
  }

  void BoundPivots() {
    for (int64_t j = 0; j < problem_.k(); ++j) parts_[blocks_[1].first + j] = Integers(j + 1, problem_.m);
    parts_.back() = Integers(0, problem_.k());
  }

  // No multiplier is above 1, or √2 if complex, and the rows of L·U are those of A in some order.
  void Lu() {
    constraint_->Add([block = blocks_[0], a = a_, radii = radii_, gamma = gamma_](std::span<Observed> parts) {
      const std::optional<WideColumn> all = block.All().Read(parts);
      if (!all || !std::isfinite(Squares(*all))) return;
      const auto at = [&](int64_t i, int64_t j) { return (*all)[i * block.columns + j]; };
      std::vector<long double> allowed = radii;
      for (int64_t i = 0; i < std::ssize(*all); ++i) {
        const bool in_u = i / block.columns <= i % block.columns;
        if (in_u) allowed[i % block.columns] += gamma * ModulusOf((*all)[i]);
        if (!in_u && (*all)[i].Norm() > block.width * (1 + gamma)) block.All().Slice(i, i + 1).Blame(parts);
      }
      WideMatrix unused = Adjoint(a);
      for (int64_t i = 0; i < block.rows; ++i) {
        WideColumn row(block.columns);
        for (int64_t j = 0; j < block.columns; ++j) {
          for (int64_t t = 0; t <= std::min(i, j); ++t)
            row[j] = row[j] + (t == i ? at(t, j) : at(i, t) * at(t, j));
        }
        const auto excess = [&](const WideColumn& given) {
          long double worst = 0;
          for (size_t j = 0; j < row.size(); ++j)
            worst = std::max(worst, (row[j] - given[j].Conj()).Norm() / (allowed[j] * allowed[j]));
          return worst;
        };
        const auto nearest = std::ranges::min_element(unused, {}, excess);
        if (excess(*nearest) > 4) return block.Row(i).Blame(parts);
        unused.erase(nearest);
      }
    });
  }

  // Column j of A may be off by errors[j], and so column j of Q by the first j columns of ΔA·R⁻¹.
  void Qr() {
    const int64_t k = problem_.k();
    std::vector<long double> errors;
    WideMatrix r = a_;
    WideColumn taus;
    for (int64_t j = 0; j < problem_.n; ++j) errors.push_back(gamma_ * LengthOf(a_[j]) + radii_[j]);
    for (int64_t j = 0; j < k; ++j) {
      const bool is_zero = Squares(r[j], j) == 0;
      taus.push_back(is_zero ? WideNumber{} : Householder(r, j, r[j][j].re >= 0, false));
    }
    const WideMatrix q = ProductOfReflectors(r, taus, k);
    long double turned = 0;
    for (int64_t j = 0; j < k; ++j) {
      turned = std::hypot(turned, TurnOfColumn(r, j, errors));
      const long double reach = IfSmall(turned) + gamma_;
      constraint_->AddUpToPhase(blocks_[2].Column(j), q[j], reach);
      WideColumn row;
      long double of_row = 0;
      for (int64_t later = j; later < problem_.n; ++later) {
        row.push_back(r[later][j]);
        of_row =
            std::hypot(of_row, errors[later] + std::min(reach, 2.0L) * (LengthOf(a_[later]) + errors[later]));
      }
      constraint_->AddUpToPhase(blocks_[0].Row(j).Slice(j, problem_.n), std::move(row), of_row);
    }
    for (int64_t j = 0; j < problem_.n; ++j)
      SetRange(blocks_[0].Column(j).Slice(0, std::min(j + 1, k)), 0, LengthOf(a_[j]) + errors[j]);
    AddOrthonormal(blocks_[2].Columns(), blocks_[2], IfSmall(turned));
    AddQrResidual(std::move(errors));
  }

  static long double TurnOfColumn(const WideMatrix& r, int64_t j, const std::vector<long double>& errors) {
    WideColumn x(j + 1);
    x[j] = {1};
    long double turn = 0;
    for (int64_t i = j; i >= 0; --i) {
      if (r[i][i].Norm() == 0) return HUGE_VALL;
      x[i] = x[i] / r[i][i];
      for (int64_t above = 0; above < i; ++above) x[above] = x[above] - r[i][above] * x[i];
      turn += errors[i] * ModulusOf(x[i]);
    }
    return turn;
  }

  // Against Q itself, and against the reflectors.
  void AddQrResidual(std::vector<long double> errors) {
    constraint_->Add([blocks = blocks_, a = a_, errors = std::move(errors)](std::span<Observed> parts) {
      const auto read = [&](const FactorBlock& block) {
        WideMatrix columns;
        for (const FactorLine& line : block.Columns()) {
          std::optional<WideColumn> column = line.Read(parts);
          if (!column) break;
          columns.push_back(*std::move(column));
        }
        return columns;
      };
      const int64_t k = blocks[1].rows;
      const WideMatrix stored = read(blocks[0]);
      const std::optional<WideColumn> taus = blocks[1].All().Read(parts);
      const bool has_reflectors = taus && std::ssize(stored) >= k;
      const WideMatrix q = has_reflectors ? ProductOfReflectors(stored, *taus, k) : read(blocks[2]);
      for (int64_t j = 0; j < blocks[0].columns; ++j) {
        const FactorLine line = blocks[0].Column(j).Slice(0, std::min(j + 1, k));
        const std::optional<WideColumn> r = line.Read(parts);
        if (r && r->size() <= q.size() && !(LengthOf(Residual(a[j], q, *r)) <= errors[j])) line.Blame(parts);
      }
    });
  }

  // The vectors after the first k may be any that complete those, whose span is known to within `reach`.
  void AddOrthonormal(const std::vector<FactorLine>& lines, const FactorBlock& block, long double reach) {
    SetRange(block.All(), 0, 1 + gamma_);
    constraint_->AddOrthonormal(lines, gamma_);
    const long double among_themselves = gamma_ * std::sqrt(static_cast<long double>(lines.size()));
    for (size_t j = problem_.k(); j < lines.size(); ++j)
      constraint_->Promise(lines[j], reach + among_themselves, {block.All()});
  }

  // A vector leans on another's direction by at most the error over the distance between their values.
  void AddVectors(const std::vector<FactorLine>& lines, const FactorBlock& block, const WideMatrix& basis,
                  const WideColumn& values, long double error) {
    if (lines.empty()) return;
    const bool has_null_space = basis[0].size() > basis.size();
    for (size_t j = 0; j < basis.size(); ++j) {
      long double gap = has_null_space ? values[j].re : HUGE_VALL;
      for (size_t i = 0; i < basis.size(); ++i)
        gap = i == j ? gap : std::min(gap, std::abs(values[i].re - values[j].re));
      constraint_->AddUpToPhase(lines[j], basis[j], IfSmall(error / gap) + gamma_);
    }
    AddOrthonormal(lines, block, IfSmall(error / values.back().re));
    constraint_->Add([lines, basis, values, error](std::span<Observed> parts) {
      for (size_t j = 0; j < lines.size(); ++j) {
        std::optional<WideColumn> rest = lines[j].Read(parts);
        if (!rest) continue;
        const long double own = j < values.size() ? values[j].re : 0;
        long double squares = 0;
        for (size_t i = 0; i < basis.size(); ++i) {
          const WideNumber share = Inner(basis[i], *rest);
          squares += share.Norm() * std::pow(values[i].re - own, 2);
          Deduct(*rest, basis[i], share);
        }
        if (squares + Squares(*rest) * own * own > error * error) lines[j].Blame(parts);
      }
    });
  }

  void EighOrSvd() {
    const bool is_svd = problem_.kind == Decomposition::kSvd;
    const dense::Spectrum<long double> exact =
        is_svd ? SingularSpectrum(a_, false, LDBL_EPSILON) : HermitianSpectrum(a_, LDBL_EPSILON);
    const long double norm = std::max(ModulusOf(exact.values[0]), ModulusOf(exact.values.back()));
    const long double error = gamma_ * (norm + 2 * radius_) + 3 * radius_;
    for (int64_t j = 0; j < problem_.k(); ++j) SetRange(blocks_[0].Row(j), exact.values[j].re, error);
    Succeed();
    AddVectors(blocks_[1].Columns(), blocks_[1], exact.left, exact.values, error);
    if (!is_svd || problem_.vectors == Decomposition::kNone) return;
    std::vector<FactorLine> right;
    for (int64_t j = 0; j < blocks_[2].rows; ++j) right.emplace_back(blocks_[2].Row(j)).conjugated = true;
    AddVectors(right, blocks_[2], exact.right, exact.values, error);
    // The two vectors of a pair share their sign.
    constraint_->Add(
        [left = blocks_[1], right, a = a_, values = exact.values, error](std::span<Observed> parts) {
          for (int64_t j = 0; j < std::ssize(values); ++j) {
            std::optional<WideColumn> u = left.Column(j).Read(parts);
            const std::optional<WideColumn> v = right[j].Read(parts);
            if (!u || !v) continue;
            Scale(*u, values[j]);
            if (LengthOf(Residual(*u, a, *v)) > 2 * error) left.Column(j).Blame(parts);
          }
        });
  }

  // Gershgorin's discs in the basis of eigenvectors. One that meets another may reach as far as all do.
  static std::vector<long double> DiscRadii(const dense::Spectrum<long double>& exact, long double error) {
    std::vector<long double> own;
    for (const WideColumn& left : exact.left)
      own.push_back(static_cast<long double>(left.size()) * LengthOf(left) * error);
    const long double all = 2 * std::accumulate(own.begin(), own.end(), 0.0L);
    std::vector<long double> radii = own;
    for (size_t j = 0; j < own.size(); ++j) {
      for (size_t i = 0; i < own.size(); ++i) {
        if (i != j && !(ModulusOf(exact.values[i] - exact.values[j]) > own[i] + own[j])) radii[j] = all;
      }
    }
    return radii;
  }

  // Each line is near one of the references, and no two are near the same.
  void AddInAnyOrder(const std::vector<FactorLine>& lines, const WideMatrix& references,
                     const std::vector<long double>& reaches, bool up_to_phase) {
    for (const FactorLine& line : lines) constraint_->Promise(line, std::ranges::max(reaches), {line});
    constraint_->Add([=](std::span<Observed> parts) {
      std::vector<bool> used(lines.size());
      for (const FactorLine& line : lines) {
        const std::optional<WideColumn> x = line.Read(parts);
        std::optional<size_t> match;
        for (size_t i = 0; i < used.size() && x; ++i) {
          const long double distance =
              up_to_phase ? DistanceUpToPhase(*x, references[i]) : ModulusOf((*x)[0] - references[i][0]);
          if (!used[i] && !(distance > reaches[i]) && (!match || reaches[i] < reaches[*match])) match = i;
        }
        if (match) used[*match] = true;
        if (x && !match) line.Blame(parts);
      }
    });
  }

  void Eig() {
    dense::Spectrum<long double> exact = GeneralSpectrum(a_, LDBL_EPSILON);
    const long double norm = std::sqrt(Squares(a_)) + radius_;
    const long double error = gamma_ * norm + radius_;
    std::vector<FactorLine> lines;
    WideMatrix values;
    std::vector<long double> reaches;
    for (int64_t j = 0; j < problem_.n; ++j) {
      lines.push_back(blocks_[0].Row(j));
      values.push_back({exact.values[j]});
      long double turn = 0;
      for (int64_t i = 0; i < problem_.n; ++i)
        turn += i == j ? 0 : LengthOf(exact.left[i]) * error / ModulusOf(exact.values[i] - exact.values[j]);
      reaches.push_back(IfSmall(turn) + gamma_);
    }
    SetRange(blocks_[0].All(), 0, norm + error);
    AddInAnyOrder(lines, values, DiscRadii(exact, error), false);
    Succeed();
    if (problem_.vectors == Decomposition::kNone) return;
    for (WideColumn& left : exact.left) Normalise(left);
    AddInAnyOrder(blocks_[1].Columns(), exact.left, reaches, true);
    AddInAnyOrder(blocks_[2].Columns(), exact.right, reaches, true);
    for (const size_t side : {1, 2}) SetRange(blocks_[side].All(), 0, 1 + gamma_);
    // A vector stands in the place of its value. Balancing may raise the residual, so this is generous.
    constraint_->Add([blocks = blocks_, a = a_, most = std::sqrt(error * norm)](std::span<Observed> parts) {
      for (int64_t j = 0; j < blocks[0].rows; ++j) {
        const std::optional<WideNumber> value = blocks[0].All().At(parts, j);
        const std::optional<WideColumn> x = blocks[2].Column(j).Read(parts);
        if (!value || !x) continue;
        WideColumn image = *x;
        Scale(image, *value);
        if (LengthOf(Residual(image, a, *x)) > most) blocks[2].Column(j).Blame(parts);
      }
    });
  }

  const Decomposition& problem_;
  const Contract& contract_;
  Type type_;
  long double gamma_;
  WideMatrix a_;
  std::vector<long double> radii_;  // how far each column may be from that of a_
  long double radius_ = 0;
  Certainty special_ = Certainty::kNever;
  uint8_t marks_ = 0;
  std::vector<Shape> shapes_;
  std::vector<FactorBlock> blocks_;
  std::vector<Interval> parts_;
  std::unique_ptr<FactorConstraint> constraint_ = std::make_unique<FactorConstraint>();
};

// The columns of Q that were tagged with a QR, if these are that QR's reflectors, unchanged. Else any values.
std::vector<Interval> RangesOfQ(const Decomposition& problem, const Value& operands, int64_t index,
                                const std::map<uint64_t, KnownReflectors>& known) {
  const int width = PartCount(operands[0]->type());
  const auto given = [&](size_t operand, int64_t part) {
    const IntervalArray& array = IntervalArray::Of(operands[operand]);
    return array.Part(index * (array.part_count() / problem.batch) + part);
  };
  const auto found = problem.reflectors > 0 ? known.find(given(1, 0).identity) : known.end();
  const KnownReflectors* qr = found != known.end() ? &found->second : nullptr;
  const int64_t row_parts = problem.n * width;
  bool same = qr != nullptr && std::ssize(qr->taus) == problem.reflectors * width &&
              std::ssize(qr->stored) == problem.m * qr->columns * width;
  uint8_t marks = 0;
  const auto compare = [&](const Interval& part, const std::function<uint64_t()>& identity) {
    marks |= part.marks | (part.has(Interval::kFinite) ? 0 : kMarkTainted);
    same = same && part.identity == identity();
  };
  for (int64_t i = 0; i < problem.reflectors * width; ++i)
    compare(given(1, i), [&] { return qr->taus[i].identity; });
  for (int64_t row = 0; row < problem.m; ++row) {
    for (int64_t i = 0; i < std::min(row, problem.reflectors) * width; ++i)
      compare(given(0, row * row_parts + i),
              [&] { return qr->stored[row * qr->columns * width + i].identity; });
  }
  std::vector<Interval> q(problem.m * row_parts, Unbounded(marks));
  const int64_t ready = same ? std::ssize(qr->q) / problem.m : 0;
  for (int64_t row = 0; row < problem.m && same; ++row)
    std::copy_n(&qr->q[row * ready], std::min(ready, row_parts), &q[row * row_parts]);
  return q;
}

}  // namespace

Value RangeDomain::Compute(const Decomposition& problem, const Value& operands) {
  const std::vector<Shape> shapes = problem.ResultShapes(operands[0]->type());
  for (const Shape& shape : shapes) CheckRoomFor(2 * problem.batch * shape.element_count());
  std::vector<std::vector<Interval>> parts(shapes.size());
  const auto append = [&](size_t result, const std::vector<Interval>& more) {
    parts[result].insert(parts[result].end(), more.begin(), more.end());
  };
  // In a long loop, only the last reach the outputs.
  if (problem.kind == Decomposition::kQr && known_reflectors_.size() > 64) known_reflectors_.clear();
  for (int64_t index = 0; index < problem.batch; ++index) {
    if (problem.kind == Decomposition::kReflectors) {
      append(0, RangesOfQ(problem, operands, index, known_reflectors_));
      continue;
    }
    BoundDecomposition bound(problem, IntervalArray::Of(operands[0]), index, contract_);
    bound.Run(constraints_);
    for (size_t result = 0; result < parts.size(); ++result) append(result, bound.Result(result));
    const uint64_t tag = problem.kind == Decomposition::kQr ? bound.Result(1)[0].identity : 0;
    if (tag != 0) known_reflectors_[tag] = {problem.n, bound.Result(0), bound.Result(1), bound.Result(2)};
  }
  Value results;
  for (size_t i = 0; i < parts.size(); ++i) results.push_back(Wrap(shapes[i].type, std::move(parts[i])));
  return results;
}

}  // namespace hloracle
