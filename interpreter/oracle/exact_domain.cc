#include "interpreter/oracle/exact_domain.h"

#include <algorithm>

#include "interpreter/numerics/interval_rounding.h"
#include "interpreter/oracle/decompositions.h"
#include "interpreter/oracle/factorisations.h"
#include "interpreter/oracle/integer_ops.h"
#include "interpreter/oracle/products.h"
#include "interpreter/oracle/rounded_map.h"
#include "interpreter/oracle/useful_bits.h"
#include "interpreter/oracle/verified.h"
#include "interpreter/walk/folds.h"

namespace hloracle {
namespace {

// A value may be tiny and yet not zero. Nearness to a pole or a cut is not taken for a tie until the
// precision is past the whole range of f64, squared.
constexpr int64_t kBitsBeforeSingularTie = 4096;

// With less work than this behind it, a pass is not worth giving up.
constexpr int64_t kWorkBeforeForecast = 1 << 16;

bool IsStepFunction(const ScalarOp& op, Type operand) {
  using enum Opcode;
  if (op.opcode == kConvert) return !IsInexact(op.result) || ConvertRounds(operand, op.result);
  return op.opcode == kCompare || op.opcode == kFloor || op.opcode == kCeil ||
         op.opcode == kRoundNearestAfz || op.opcode == kRoundNearestEven || op.opcode == kReducePrecision ||
         op.opcode == kStochasticConvert || (op.opcode == kSign && !IsComplex(operand));
}

bool AllNarrow(const ScalarArguments& arguments, int64_t bits) {
  bool narrow = true;
  arguments.ForEachPart([&](const Interval& part) { narrow = narrow && IsNarrow(part, bits); });
  return narrow;
}

}  // namespace

bool ExactDomain::looks_for_singular_ties() const {
  return bits() >= std::min(kBitsBeforeSingularTie, options_.max_bits);
}

bool ExactDomain::LooksLikeTie(const ScalarOp& op, const ScalarArguments& arguments,
                               const Interval* result) const {
  if (!IsInexact(arguments.types[0])) return false;
  const bool step = IsStepFunction(op, arguments.types[0]);
  const bool watched = step || op.opcode == Opcode::kRemainder || looks_for_singular_ties();
  const auto settled = [&](const Interval& part) {
    return step ? part.is_single() : IsNarrow(part, bits() / 4);
  };
  if (!watched || std::all_of(result, result + PartCount(op.result), settled)) return false;
  return AllNarrow(arguments, bits());
}

void ExactDomain::TakeTie(const ScalarOp& op, const ScalarArguments& arguments, Interval* result) const {
  const uint8_t marks = result->marks | kMarkTainted;
  std::array<std::array<Interval, 2>, 3> snapped;
  ScalarArguments tied = arguments;
  for (int i = 0; i < arguments.count; ++i) {
    for (int part = 0; part < PartCount(arguments.types[i]); ++part) {
      const Interval& value = arguments.parts[i][part];
      snapped[i][part] = value.is_single() ? value : Interval::Of(Simplest(value));
    }
    tied.parts[i] = snapped[i].data();
  }
  // Here the tie is between the operands: they are equal, or one is a multiple of the other.
  if (op.opcode == Opcode::kCompare || op.opcode == Opcode::kRemainder) tied.parts[1] = tied.parts[0];
  EvaluateScalar(op, tied, bits(), result);
  for (int part = 0; part < PartCount(op.result); ++part) result[part].marks = marks;
}

void ExactDomain::Evaluate(const ScalarOp& op, const ScalarArguments& arguments, Interval* result) {
  constexpr mpfr_flags_t kRangeFlags = MPFR_FLAGS_OVERFLOW | MPFR_FLAGS_UNDERFLOW;
  mpfr_flags_clear(kRangeFlags);
  const bool fast = options_.fast_paths && IsFloat(op.result);
  if (std::optional<Interval> value = fast ? TryFromOneEnd(op.opcode, arguments[0], bits()) : std::nullopt) {
    *result = *std::move(value);
  } else {
    EvaluateScalar(op, arguments, bits(), result);
  }
  if (mpfr_flags_test(kRangeFlags) != 0) {
    // The far end of an interval that has grown wide says nothing of the value, and more bits may narrow it.
    if (!AllNarrow(arguments, bits())) return;
    for (int part = 0; part < PartCount(op.result); ++part) result[part].marks |= kMarkBeyondRange;
  } else if (LooksLikeTie(op, arguments, result)) {
    met_tie_ = true;
    if (take_ties_) TakeTie(op, arguments, result);
  }
}

ArrayPtr ExactDomain::Named(Type type, std::vector<Interval> parts) {
  for (Interval& part : parts) {
    if (keeps_midpoints_ && !part.is_single()) part = Interval::Of(IsInexact(type) ? part.Middle() : part.lo);
    if (part.identity == 0 && !part.is_single()) part.identity = last_identity_ += 2;
  }
  return Wrap(type, std::move(parts));
}

void ExactDomain::Begin(const Instruction& /*instruction*/) {
  if (forecast_ != nullptr) forecast_->CountInstruction();
}

ArrayPtr ExactDomain::Map(const ScalarOp& op, std::span<const ArrayPtr> operands) {
  if (has_given_up() && IsInexact(op.result)) return Load(Literal(op.result, {operands[0]->size()}));
  work_ += operands[0]->size() + 1;
  const bool may_round = IsRoundingFree(op, operands[0]->type()) || final_steps_.contains(op.instruction);
  if (const auto literals = may_round ? AllPacked(operands) : std::nullopt) {
    int64_t uncertified = 0;
    const Literal rounded = RoundedMap(op, *literals, options_, uncertified);
    if (uncertified == 0) return Load(rounded);
  }
  const bool is_quick =
      options_.fast_paths && IsFloat(op.result) && operands.size() == 2 && !looks_for_singular_ties();
  const int width = PartCount(op.result);
  const auto evaluate = [&](const ScalarArguments& arguments, Interval* result) {
    if (is_quick && TryArithmetic(op.opcode, arguments[0], arguments[1], bits(), *result)) return;
    std::array<Interval, 2> value;
    Evaluate(op, arguments, value.data());
    std::move(value.begin(), value.begin() + width, result);
  };
  return Named(op.result,
               MapElements(op.result, operands, evaluate, /*may_use_up=*/op.instruction != nullptr));
}

ArrayPtr ExactDomain::Fold(Opcode opcode, const ArrayPtr& terms, int64_t length) {
  if (has_given_up()) return Load(Literal(terms->type(), {terms->size() / length}));
  work_ += terms->size();
  CheckRoomFor(terms->size() / length);
  return Named(terms->type(), FoldIntervals(opcode, IntervalArray::Of(terms), length, bits()));
}

// The order makes no difference here, so the rows need no copy with the initial value in front.
ArrayPtr ExactDomain::FoldRows(Opcode opcode, const ArrayPtr& initial, const ArrayPtr& rows) {
  if (!ops::FoldRounds(opcode, rows->type()) || IsComplex(rows->type()))
    return Domain::FoldRows(opcode, initial, rows);
  return Map({opcode, rows->type()}, Value{initial, Fold(opcode, rows, rows->size() / initial->size())});
}

ArrayPtr ExactDomain::MatMul(const MatMulProblem& problem, const ArrayPtr& lhs, const ArrayPtr& rhs) {
  if (!IsInexact(problem.result)) return MatMulOfIntegers(problem, lhs, rhs, options_.fast_paths);
  const int64_t size = problem.result_size();
  if (forecast_ != nullptr) forecast_->CountProduct();
  if (has_given_up()) return Load(Literal(problem.result, {size}));
  work_ += size * (1 + problem.k / 16);
  if (const auto literals =
          final_steps_.contains(problem.instruction) ? AllPacked(Value{lhs, rhs}) : std::nullopt) {
    if (const auto rounded = TryRoundedMatMul(problem, (*literals)[0], (*literals)[1])) return Load(*rounded);
  }
  CheckRoomFor(size / 2);
  std::vector<Interval> product =
      MatMulIntervals(problem, IntervalArray::Of(lhs), IntervalArray::Of(rhs), bits(), options_.fast_paths);
  if (forecast_ != nullptr) forecast_->Observe(product, work_ > kWorkBeforeForecast);
  return Named(problem.result, std::move(product));
}

Value ExactDomain::Compute(const SolveProblem& problem, const Value& operands) {
  const ArrayPtr& a = operands[0];
  const ArrayPtr& b = operands[1];
  if (has_given_up()) return {b};
  work_ += b->size() * problem.order();
  CheckRoomFor(b->size());
  auto x =
      verifies() ? VerifiedSolve(problem, IntervalArray::Of(a), IntervalArray::Of(b), bits()) : std::nullopt;
  if (!x) x = SolveIntervals(problem, IntervalArray::Of(a), IntervalArray::Of(b), bits());
  return {Named(b->type(), *std::move(x))};
}

Value ExactDomain::Compute(const CholeskyProblem& problem, const Value& operands) {
  const ArrayPtr& a = operands[0];
  const int64_t order = problem.order;
  if (has_given_up()) return {a};
  work_ += a->size() * order / 3;
  CheckRoomFor(a->size());
  if (auto factor = verifies() ? VerifiedCholesky(order, IntervalArray::Of(a), bits()) : std::nullopt)
    return {Named(a->type(), *std::move(factor))};
  std::vector<Interval> factor = CholeskyIntervals(order, IntervalArray::Of(a), bits());
  // A pivot that still straddles zero is taken as zero, so the matrix is not positive definite.
  for (Interval& part : factor) {
    if (!part.is_anything() || !looks_for_singular_ties()) continue;
    met_tie_ = true;
    if (take_ties_) part = {{}, {}, Interval::kPlusNan, false, kMarkTainted};
  }
  return {Named(a->type(), std::move(factor))};
}

Value ExactDomain::Compute(const FftProblem& problem, const Value& operands) {
  const ArrayPtr& signal = operands[0];
  const auto [length, inverse] = problem;
  if (has_given_up()) return {signal};
  work_ += signal->size() * 32;
  CheckRoomFor(2 * signal->size());
  return {Named(signal->type(), FftIntervals(length, inverse, IntervalArray::Of(signal), bits()))};
}

Value ExactDomain::Compute(const Decomposition& problem, const Value& operands) {
  const std::vector<Literal> blanks = problem.BlankResults(operands[0]->type());
  Value results;
  for (const Literal& blank : blanks) {
    CheckRoomFor(2 * (blank.size() + operands[0]->size()));
    results.push_back(Load(blank));
  }
  if (has_given_up()) return results;
  work_ += static_cast<int64_t>(problem.steps());
  DecomposedIntervals parts =
      DecomposeIntervals(problem, operands, {bits(), take_ties_, options_.fast_paths, verifies()});
  if (parts.met_tie) met_tie_ = true;
  for (size_t i = 0; i < results.size(); ++i)
    results[i] = Named(blanks[i].type(), std::move(parts.results[i]));
  return results;
}

ArrayPtr ExactDomain::Narrow(const ArrayPtr& array, Type type) {
  return std::make_shared<IntervalArray>(type, IntervalArray(IntervalArray::Of(array)).mutable_parts());
}

std::optional<Literal> TryRoundedMatMul(const MatMulProblem& problem, const Literal& lhs,
                                        const Literal& rhs) {
  for (const Type type : {lhs.type(), rhs.type(), problem.result}) {
    if (RealType(type) == Type::kF64) return std::nullopt;
  }
  if (!IsComplex(problem.result)) return RoundedMatMulInDouble(problem, lhs, rhs);
  const RealProduct real = AsRealProduct(problem, IntervalArray(lhs), IntervalArray(rhs));
  const std::optional<Literal> parts =
      RoundedMatMulInDouble(real.problem, *real.lhs.packed(), *real.rhs.packed());
  return parts ? std::optional(parts->Reinterpreted(problem.result)) : std::nullopt;
}

}  // namespace hloracle
