// Arithmetic in f64, whatever the program's types. As in the oracle, only an op that asks for rounding
// rounds.
#pragma once

#include "conformance/judge/sample/sample_domain.h"
#include "interpreter/walk/folds.h"

namespace hloracle {

class WideDomain : public PackedDomain {
 public:
  // The style's order and noise are those of f64.
  explicit WideDomain(const ExecutionStyle& style = {.chooses = false}) : kernels_(plain_, style) {}

  // Whether the walk met a result that HLO leaves open.
  bool met_open_result() const { return met_open_result_; }

  void Begin(const Instruction& instruction) override { kernels_.Begin(instruction); }
  ArrayPtr Map(const ScalarOp& op, std::span<const ArrayPtr> operands) override {
    return Wrap(MapWide(kernels_, op, operands), op.result);
  }
  ArrayPtr Fold(Opcode opcode, const ArrayPtr& terms, int64_t length) override {
    return Wrap(kernels_.Fold(opcode, Widest(terms), length), terms->type());
  }
  ArrayPtr FoldRuns(Opcode opcode, const ArrayPtr& initial, const ArrayPtr& terms,
                    const Runs& runs) override {
    return AreTooLongToSumApart(runs) ? ops::FoldRunsShared(*this, opcode, initial, terms, runs) : nullptr;
  }
  ArrayPtr FoldRows(Opcode opcode, const ArrayPtr& initial, const ArrayPtr& rows) override {
    const ArrayPtr folded = FoldLongRows(*this, kernels_, opcode, initial, rows);
    return folded ? folded : Domain::FoldRows(opcode, initial, rows);
  }
  ArrayPtr MatMul(const MatMulProblem& problem, const ArrayPtr& lhs, const ArrayPtr& rhs) override {
    const MatMulProblem wide{problem, WidestOfItsKind(problem.result), {}, problem.instruction};
    return Wrap(kernels_.MatMul(wide, Held(lhs), Held(rhs)), problem.result);
  }
  Value Call(const Routine& routine, const Value& operands) override {
    const auto* const problem = std::get_if<Decomposition>(&routine);
    const Type type = operands[0]->type();
    Value results;
    for (Literal& result : kernels_.Call(routine, LiteralsOf(operands, Widest)))
      results.push_back(Wrap(std::move(result),
                             problem != nullptr ? problem->ResultShapes(type)[results.size()].type : type));
    return results;
  }
  ArrayPtr Narrow(const ArrayPtr& array, Type type) override { return Wrap(Streamed(array), type); }
  bool is_exact() const override { return true; }

  bool marks_unspecified() const override { return true; }
  void Mark(ArrayPtr& /*array*/, const std::vector<Doubt>& doubts) override {
    met_open_result_ |= std::ranges::count(doubts, 0) < std::ssize(doubts);
  }
  void Allow(std::span<ArrayPtr> /*results*/, const Value& /*sources*/,
             const Alternatives& alternatives) override {
    met_open_result_ |= !alternatives.places.empty();
  }

 private:
  Contract plain_;
  SampleKernels kernels_;
  bool met_open_result_ = false;
};

}  // namespace hloracle
