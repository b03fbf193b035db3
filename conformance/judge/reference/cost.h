// What a run of a program would cost in each domain. The figures are from profiles.
#pragma once

#include <cmath>
#include <numeric>

#include "conformance/judge/contract/op_rules.h"
#include "interpreter/support/limits.h"
#include "interpreter/walk/domain.h"

namespace hloracle {

// In elementwise steps of that domain.
struct Work {
  double oracle = 0;  // at its least precision
  double bound = 0;
  double sample = 0;
  int64_t instructions = 0;

  // For a noisy run, whose loops are held not to end if they take so much longer.
  Limits WithSlack(Limits limits) const {
    limits.max_executed = 8 * instructions + 20000;
    return limits;
  }
};

// Any domain, with a count of its work.
template <typename Base>
class Costed final : public Base {
 public:
  using Base::Base;
  const Work& work() const { return work_; }

  void Begin(const Instruction& instruction) override {
    ++work_.instructions;
    Count(1, 2, 64);
    Base::Begin(instruction);
  }
  ArrayPtr Take(const ArrayPtr& array, const Dims& positions) override {
    return Moved(Base::Take(array, positions));
  }
  ArrayPtr TakeStrided(const ArrayPtr& array, const Strided& from) override {
    return Moved(Base::TakeStrided(array, from));
  }
  std::optional<Dims> Ranks(const ArrayPtr& array, bool total_order, double comparisons) override {
    std::optional<Dims> ranks = Base::Ranks(array, total_order, comparisons);
    if (ranks) Count(array->size() * comparisons, 4, 2);
    return ranks;
  }
  ArrayPtr Map(const ScalarOp& op, std::span<const ArrayPtr> operands) override {
    const Type type = operands[0]->type();
    const OpRule& rule = RuleOf(op.opcode);
    const double in_intervals = !IsInexact(type) ? 2 * kMove : rule.accuracy == OpRule::kFunction ? 8 : 1;
    const bool has_kernel =
        rule.on_doubles != nullptr || op.opcode == Opcode::kCompare || op.opcode == Opcode::kSelect;
    const bool is_partwise = rule.on_complex < OpRule::kByModulus || op.opcode == Opcode::kMultiply;
    const bool needs_mpfr = IsComplex(type) ? !is_partwise : IsFloat(type) && !has_kernel;
    Count(operands[0]->size() * PartCount(type) * PartCount(type), in_intervals, needs_mpfr ? kMpfr : 1);
    return Base::Map(op, operands);
  }
  ArrayPtr Fold(Opcode opcode, const ArrayPtr& terms, int64_t length) override {
    Count(terms->size(), 0.5, opcode == Opcode::kAdd && !IsComplex(terms->type()) ? 2 : kLongDouble);
    return Base::Fold(opcode, terms, length);
  }
  ArrayPtr FoldRuns(Opcode opcode, const ArrayPtr& initial, const ArrayPtr& terms,
                    const Runs& runs) override {
    ArrayPtr shared = Base::FoldRuns(opcode, initial, terms, runs);
    // The bound sums each window by itself.
    if (shared)
      work_.bound += std::transform_reduce(runs.ends.begin(), runs.ends.end(), runs.begins.begin(), 0.0,
                                           std::plus(), std::minus());
    return shared;
  }
  // Other domains copy the rows, and fold them in steps.
  ArrayPtr FoldRows(Opcode opcode, const ArrayPtr& initial, const ArrayPtr& rows) override {
    const Work before = work_;
    ArrayPtr folded = Base::FoldRows(opcode, initial, rows);
    if (work_.oracle - before.oracle < kMove * rows->size())
      Count(rows->size(), opcode == Opcode::kAdd ? 0.5 + kMove : 1 + 2 * kMove,
            opcode == Opcode::kAdd ? 2 + kMove : 1 + 2 * kMove);
    return folded;
  }
  ArrayPtr MatMul(const MatMulProblem& problem, const ArrayPtr& lhs, const ArrayPtr& rhs) override {
    const double terms =
        static_cast<double>(problem.result_size()) * problem.k * std::pow(PartCount(problem.result), 2);
    const double cost = terms * kTerm + 0.25 * (lhs->size() + rhs->size()) + problem.result_size();
    Count(1, cost, IsInexact(problem.result) ? cost : terms / 4);
    return Base::MatMul(problem, lhs, rhs);
  }
  Value Call(const Routine& routine, const Value& operands) override {
    std::visit([&](const auto& problem) { Count(problem, operands.back()->size()); }, routine);
    return Base::Call(routine, operands);
  }

 private:
  static constexpr double kTerm = 1.0 / 128;  // of a matrix product
  static constexpr double kMove = 1.0 / 8;
  static constexpr double kLongDouble = 16;
  static constexpr double kMpfr = 64;

  void Count(double steps, double in_intervals, double in_samples) {
    work_.oracle += steps * in_intervals;
    work_.bound += steps * in_intervals;
    work_.sample += steps * in_samples;
  }
  void Count(const SolveProblem& solve, double size) { Count(size * solve.order() / 2, 0.25, kLongDouble); }
  void Count(const CholeskyProblem& factor, double size) {
    Count(size * factor.order / 6, 0.25, kLongDouble);
  }
  void Count(const FftProblem& fft, double size) { Count(size * (1 + std::log2(fft.length)), 2, 4); }
  // The bound does this in long double, as a sample does.
  void Count(const Decomposition& problem, double /*size*/) {
    Count(problem.steps(), kTerm, 4);
    work_.oracle += problem.steps();
  }
  ArrayPtr Moved(ArrayPtr array) {
    Count(array->size(), kMove, kMove);
    return array;
  }

  Work work_;
};

}  // namespace hloracle
