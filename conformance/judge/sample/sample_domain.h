// The domain that samples run in. A value may be held in a wider type than the program gives it.
#pragma once

#include "conformance/judge/sample/kernels.h"

namespace hloracle {

class SampleDomain : public PackedDomain {
 public:
  explicit SampleDomain(SampleKernels& kernels) : kernels_(kernels) {}

  void Begin(const Instruction& instruction) override { kernels_.Begin(instruction); }
  ArrayPtr Map(const ScalarOp& op, std::span<const ArrayPtr> operands) override;
  ArrayPtr Fold(Opcode opcode, const ArrayPtr& terms, int64_t length) override;
  ArrayPtr FoldRuns(Opcode opcode, const ArrayPtr& initial, const ArrayPtr& terms, const Runs& runs) override;
  ArrayPtr FoldRows(Opcode opcode, const ArrayPtr& initial, const ArrayPtr& rows) override;
  ArrayPtr MatMul(const MatMulProblem& problem, const ArrayPtr& lhs, const ArrayPtr& rhs) override;
  Value Call(const Routine& routine, const Value& operands) override;

 private:
  ArrayPtr PickForm(std::span<const ArrayPtr> forms);
  Stream MapRounded(const ScalarOp& op, std::span<const ArrayPtr> operands);
  Stream MapUnrounded(const ScalarOp& op, std::span<const ArrayPtr> operands);

  SampleKernels& kernels_;
};

// Whether there are so many terms in all that overlapping windows should share their work.
bool AreTooLongToSumApart(const Runs& runs);
// Whether the op rounds even in exact arithmetic.
bool AsksForRounding(const ScalarOp& op, Type operand);
// An op in f64, whatever its types. As in the oracle, only one that asks for rounding rounds.
Stream MapWide(SampleKernels& kernels, ScalarOp op, std::span<const ArrayPtr> operands);
// Domain::FoldRows without a copy; or null, unless it is a sum of floats, or an extreme of long rows of them.
ArrayPtr FoldLongRows(PackedDomain& domain, SampleKernels& kernels, Opcode opcode, const ArrayPtr& initial,
                      const ArrayPtr& rows);

struct Sample {
  std::vector<Literal> outputs;
  bool met_elusive_step = false;
};
// Noise may keep a loop from converging, so the limits should have a `max_executed`.
Sample RunSample(const Module& module, const std::vector<Literal>& arguments, const Contract& contract,
                 ExecutionStyle style, const Limits& limits);

}  // namespace hloracle
