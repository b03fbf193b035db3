// The domain of real numbers, each known to lie in an interval whose ends have a fixed precision.
#pragma once

#include <atomic>
#include <unordered_set>

#include "interpreter/oracle/forecast.h"
#include "interpreter/oracle/interval_domain.h"
#include "interpreter/oracle/oracle.h"

namespace hloracle {

using InstructionSet = std::unordered_set<const Instruction*>;

// An undecided step, such as a comparison of overlapping intervals, gives all its possible results. If the
// intervals are narrow it may be a true tie, which no precision would decide.
class ExactDomain final : public IntervalDomain {
 public:
  // With `take_ties`, such a step is taken as a tie, and what depends on it is marked as tainted. The results
  // of `final_steps` go straight to the outputs, so they may be rounded at once.
  ExactDomain(int64_t bits, bool take_ties, const OracleOptions& options, const InstructionSet& final_steps)
      : IntervalDomain(bits, options.limits),
        take_ties_(take_ties),
        options_(options),
        final_steps_(final_steps) {}

  // Lets the pass give up, as the forecast says. If it does, its results mean nothing.
  void Follow(PrecisionForecast& forecast) { forecast_ = &forecast; }
  // Keeps only the middle of each interval. That proves nothing, and as a rule loses far fewer bits.
  void KeepMidpoints() { keeps_midpoints_ = true; }

  void Begin(const Instruction& instruction) override;
  ArrayPtr Map(const ScalarOp& op, std::span<const ArrayPtr> operands) override;
  ArrayPtr Fold(Opcode opcode, const ArrayPtr& terms, int64_t length) override;
  ArrayPtr FoldRows(Opcode opcode, const ArrayPtr& initial, const ArrayPtr& rows) override;
  ArrayPtr MatMul(const MatMulProblem& problem, const ArrayPtr& lhs, const ArrayPtr& rhs) override;
  Value Call(const Routine& routine, const Value& operands) override {
    return std::visit([&](const auto& problem) { return Compute(problem, operands); }, routine);
  }
  ArrayPtr Narrow(const ArrayPtr& array, Type type) override;
  bool is_exact() const override { return true; }

  bool met_tie() const { return met_tie_; }
  // About the number of interval operations so far. It does not depend on the fast paths.
  int64_t work() const { return work_; }

 private:
  Value Compute(const SolveProblem& problem, const Value& operands);
  Value Compute(const CholeskyProblem& problem, const Value& operands);
  Value Compute(const FftProblem& problem, const Value& operands);
  Value Compute(const Decomposition& problem, const Value& operands);
  void Evaluate(const ScalarOp& op, const ScalarArguments& arguments, Interval* result);
  bool looks_for_singular_ties() const;
  bool LooksLikeTie(const ScalarOp& op, const ScalarArguments& arguments, const Interval* result) const;
  void TakeTie(const ScalarOp& op, const ScalarArguments& arguments, Interval* result) const;
  // Gives each new number its identity.
  ArrayPtr Named(Type type, std::vector<Interval> parts);
  // Later passes, and the last, eliminate. That keeps exact results exact, so they are never taken for ties.
  bool verifies() const { return options_.fast_paths && bits() <= 256 && bits() < options_.max_bits; }
  bool has_given_up() const { return forecast_ != nullptr && forecast_->has_given_up(); }

  PrecisionForecast* forecast_ = nullptr;
  bool keeps_midpoints_ = false;
  bool take_ties_;
  const OracleOptions& options_;
  const InstructionSet& final_steps_;
  std::atomic<bool> met_tie_ = false;
  int64_t work_ = 0;
  uint64_t last_identity_ = 0;
};

// The correctly rounded product, where the fast path for narrow operands applies and pays.
std::optional<Literal> TryRoundedMatMul(const MatMulProblem& problem, const Literal& lhs, const Literal& rhs);

}  // namespace hloracle
