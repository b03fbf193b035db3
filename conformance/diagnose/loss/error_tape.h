// The steps of a shadowed run that carry an error, and each one's part in the error of an output.
//
// A step's error is what it inherits plus what it adds: Δy = Σ slope·Δx + δ. The slopes are secants between
// the computed and the exact operands, so this holds however large the errors are. Going backwards, as
// reverse-mode differentiation does, splits the output's error into one term for each δ. A step that
// multiplies relative errors by more than a few keeps that excess of all that passes through it: there the
// bits are lost, although they were rounded earlier.
#pragma once

#include <variant>

#include "conformance/diagnose/loss/shadowed.h"
#include "interpreter/walk/problems.h"
#include "reports/explanation.h"

namespace hloracle {

// A step's place on the tape.
using TapeIndex = int64_t;
inline constexpr TapeIndex kNoError = -1;

using ElementPositions = std::variant<Dims, Strided>;

// result = source[from].
struct TakeStep {
  TapeIndex source;
  int64_t source_parts;
  int width;  // parts in an element
  ElementPositions from;
};

// result = target, with result[to] = values.
struct PutStep {
  TapeIndex target;
  TapeIndex values;
  int width;
  ElementPositions to;
};

struct TapeOperand {
  TapeIndex step;
  Shadowed values;
  const Instruction* overflowed_at;  // where it got an infinity that exact arithmetic does not have
};

// How an arithmetic step's result depends on its operands.
struct ElementwiseForm {
  Opcode opcode;
};
struct SelectForm {
  Literal predicate;
};
struct SumForm {
  int64_t length;
};
struct ProductForm {
  ProductSizes sizes;
};
// No slopes are known. `alone` has the result beside exact arithmetic on the computed operands.
struct OpaqueForm {
  Shadowed alone;
};
// All its error counts as its own.
struct JumpForm {};
using StepForm = std::variant<ElementwiseForm, SelectForm, SumForm, ProductForm, OpaqueForm, JumpForm>;

struct ArithmeticStep {
  const Instruction* instruction;
  StepForm form;
  std::vector<TapeOperand> operands;  // those that are floats
  Shadowed result;
  Type type;
  LossCause own_cause;
  int64_t terms;  // that each element sums
};

// What one run of an instruction adds to an output's error, for one cause.
struct ErrorPart {
  const Instruction* instruction;
  LossCause cause;
  double amount;  // all of them add up to the weighted error; some may be negative
  double gain = 1;
  int64_t terms = 1;
  const Instruction* rounded_at = nullptr;
};

class ErrorTape {
 public:
  using Step = std::variant<TakeStep, PutStep, ArithmeticStep>;

  explicit ErrorTape(int64_t most_bytes) : bytes_left_(most_bytes) {}

  // Once the steps take more than the bytes allowed, all are dropped.
  TapeIndex Add(Step step);
  bool is_complete() const { return bytes_left_ >= 0; }

  // Splits Σ weights[i]·error[i] of one step's result. The tape must be complete.
  std::vector<ErrorPart> Split(TapeIndex output, std::vector<double> weights) const;

 private:
  std::vector<Step> steps_;
  int64_t bytes_left_;
};

}  // namespace hloracle
