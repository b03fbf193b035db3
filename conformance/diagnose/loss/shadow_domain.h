// Runs one conforming execution in step with far longer arithmetic, in which not even a convert rounds, and
// records how the errors flow. Both take the execution's loop counts, branches and indices.
#pragma once

#include "conformance/diagnose/loss/error_tape.h"
#include "conformance/judge/reference/wide_domain.h"
#include "conformance/judge/sample/sample_domain.h"
#include "interpreter/oracle/exact_domain.h"

namespace hloracle {

enum class ShadowPrecision : uint8_t {
  kDouble = 53,
  kLong = 128,  // MPFR, whose exponents do not run out either
};

struct ShadowArray final : Array {
  Type type() const override { return computed->type(); }
  int64_t size() const override { return computed->size(); }

  ArrayPtr computed;
  ArrayPtr exact;

  struct History {
    int least_precision = 64;  // of the steps that rounded on the way
    bool differs = false;      // for integers and predicates: they may not be the exact ones
    const Instruction* overflowed_at =
        nullptr;  // where it got an infinity that exact arithmetic does not have
    const Instruction* became_zero_at = nullptr;  // likewise a zero

    void Merge(const History& other);
  };
  History history;
  TapeIndex step = kNoError;
  mutable std::optional<Shadowed> values;  // made when first asked for

  static const ShadowArray& Of(const ArrayPtr& array) { return static_cast<const ShadowArray&>(*array); }
};

class ShadowDomain final : public Domain {
 public:
  // The contract must outlive this.
  ShadowDomain(const Contract& contract, const ExecutionStyle& style, ShadowPrecision precision,
               const Limits& limits);

  // Of an array of floats or complex numbers.
  const Shadowed& ValuesOf(const ArrayPtr& array) const;
  // With the range of a long double, which ValuesOf lacks.
  long double ExactPart(const ArrayPtr& array, int64_t part) const;
  ShadowPrecision precision() const { return long_ ? ShadowPrecision::kLong : ShadowPrecision::kDouble; }
  const ErrorTape& tape() const { return tape_; }
  // The first instruction at which exact arithmetic would take another branch or index; or null.
  const Instruction* first_other_choice() const { return first_other_choice_; }

  void Begin(const Instruction& instruction) override;
  ArrayPtr Load(const Literal& literal) override;
  ArrayPtr Take(const ArrayPtr& array, const Dims& positions) override;
  void Put(ArrayPtr& target, const Dims& positions, const ArrayPtr& values) override;
  ArrayPtr TakeStrided(const ArrayPtr& array, const Strided& from) override;
  void PutStrided(ArrayPtr& target, const Strided& to, const ArrayPtr& source, const Strided& from) override;
  ArrayPtr Reinterpret(const ArrayPtr& array, Type type) override;
  Choices Decide(const ArrayPtr& array) override;
  ArrayPtr Map(const ScalarOp& op, std::span<const ArrayPtr> operands) override;
  ArrayPtr Fold(Opcode opcode, const ArrayPtr& terms, int64_t length) override;
  ArrayPtr FoldRuns(Opcode opcode, const ArrayPtr& initial, const ArrayPtr& terms, const Runs& runs) override;
  ArrayPtr MatMul(const MatMulProblem& problem, const ArrayPtr& lhs, const ArrayPtr& rhs) override;
  Value Call(const Routine& routine, const Value& operands) override;

 private:
  using Kernel = std::function<Value(Domain&, const Value&)>;

  // What is known of a step before it runs. Without a form, its slopes are unknown.
  struct Recipe {
    std::optional<StepForm> form;
    LossCause own_cause = LossCause::kRounding;
    int64_t terms = 1;
    int least_precision = 64;  // of its inner steps
  };

  Value Compute(std::span<const ArrayPtr> operands, const Recipe& recipe, const Kernel& kernel);
  void Record(ShadowArray& result, std::span<const ArrayPtr> operands, const Recipe& recipe, StepForm form);
  Recipe RecipeFor(const ScalarOp& op, std::span<const ArrayPtr> operands) const;
  Shadowed Beside(const ArrayPtr& computed, const ArrayPtr& exact) const;
  ArrayPtr Moved(const ArrayPtr& source, ArrayPtr computed, ArrayPtr exact, ElementPositions from);
  void RecordPut(ShadowArray& target, const ArrayPtr& values, ElementPositions to);
  Domain& exact() { return long_ ? static_cast<Domain&>(*long_) : wide_; }

  const WidestExponentRange exponent_range_;
  const OracleOptions options_;
  const InstructionSet no_final_steps_;
  SampleKernels kernels_;
  SampleDomain computed_;
  WideDomain wide_;
  std::optional<ExactDomain> long_;
  ErrorTape tape_;
  const Instruction* instruction_ = nullptr;
  const Instruction* first_other_choice_ = nullptr;
};

}  // namespace hloracle
