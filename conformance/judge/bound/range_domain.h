// The proven bound: each value is the set of all that a backend could hold there and keep its contract.
// A set holds the unrounded value as well as the rounded ones, since more precision or range is allowed.
#pragma once

#include <map>
#include <vector>

#include "conformance/judge/bound/constraints.h"
#include "conformance/judge/contract/rounding_model.h"
#include "interpreter/oracle/interval_domain.h"

namespace hloracle {

// A solve whose operands are known exactly, so that its result can be judged by its residual.
struct KnownSolve {
  SolveProblem problem;
  Literal a;
  Literal b;
};

// The results of a QR of one matrix, and the Q that its reflectors stand for. All are tagged.
struct KnownReflectors {
  int64_t columns = 0;
  std::vector<Interval> stored;
  std::vector<Interval> taus;
  std::vector<Interval> q;
};

class RangeDomain final : public IntervalDomain {
 public:
  static constexpr int64_t kBits = 128;

  // Unless the program `is_one_op`, x + 0 may become x, so a computed zero may have either sign, and a sum
  // may have an addend.
  RangeDomain(const Contract& contract, bool is_one_op, const Limits& limits)
      : IntervalDomain(kBits, limits), contract_(contract), is_one_op_(is_one_op) {}

  void Begin(const Instruction& instruction) override { instruction_ = &instruction; }
  ArrayPtr Map(const ScalarOp& op, std::span<const ArrayPtr> operands) override;
  ArrayPtr Fold(Opcode opcode, const ArrayPtr& terms, int64_t length) override;
  ArrayPtr MatMul(const MatMulProblem& problem, const ArrayPtr& lhs, const ArrayPtr& rhs) override;
  Value Call(const Routine& routine, const Value& operands) override {
    return std::visit([&](const auto& problem) { return Compute(problem, operands); }, routine);
  }
  void Allow(std::span<ArrayPtr> results, const Value& sources, const Alternatives& alternatives) override;
  bool marks_unspecified() const override { return true; }
  bool may_skip_padding() const override { return contract_.Allows(Quirk::kSkipPadding); }
  bool may_misplace_nan_in_top_k() const override { return contract_.Allows(Quirk::kUnorderedNanInTopK); }

  // For after the walk.
  Constraints TakeConstraints() { return std::move(constraints_); }

 private:
  Value Compute(const SolveProblem& problem, const Value& operands);
  Value Compute(const CholeskyProblem& problem, const Value& operands);
  Value Compute(const FftProblem& problem, const Value& operands);
  Value Compute(const Decomposition& problem, const Value& operands);
  ArrayPtr Either(std::span<const ArrayPtr> forms);
  // These complex elements may be anything but finite.
  void RuleOutFinite(std::vector<Interval>& parts, const Dims& elements);

  const Contract& contract_;
  bool is_one_op_;
  const Instruction* instruction_ = nullptr;
  std::map<uint64_t, KnownReflectors> known_reflectors_;  // by the tag of the first τ
  Constraints constraints_;
};

}  // namespace hloracle
