// One row for each elementwise op, with all that the bound, the samples and the explanations need of it.
// An opcode without a row does not compile.
#pragma once

#include <array>
#include <cstdint>

#include "interpreter/hlo/blocks.h"
#include "interpreter/hlo/opcode.h"

namespace hloracle {

struct ValueAndResidual {
  double value;
  double residual;
};

inline ValueAndResidual SumAndResidual(double a, double b) { return {a + b, ResidualOfSum(a, b)}; }

// Up to three operands, and room for results. `residual` is what rounding to double left out of `value`.
struct DoubleArrays {
  std::array<const double*, 3> operands;
  double* value;
  double* residual;
  int64_t count;
  bool may_be_rough = false;  // a function may err by 4 ULP of a double
};

struct OpRule {
  enum Accuracy : uint8_t {
    kExact,     // on floats it does not round, or the op itself says how
    kBasic,     // IEEE 754 rounds it correctly, so an exact result stays exact
    kFunction,  // it may use its budget anywhere
  };
  enum Continuity : uint8_t {
    kSmooth,
    kKinks,  // the slope changes at a point, so an error may show on one side only
    kJumps,  // a small change in an operand may change the result by a lot
  };
  enum OnComplex : uint8_t {
    kRealOnly,
    kMovesBits,  // never flushes
    kPartwise,
    kPicks,      // one of its operands
    kByModulus,  // its error is relative to the modulus
    kHasCut,     // likewise, and it jumps across a branch cut
  };
  enum Defined : uint8_t {
    kEverywhere,  // on finite operands that are not zero, only overflow makes it NaN or infinite
    kPartly,
  };

  Opcode opcode;
  Accuracy accuracy;
  Continuity continuity;
  OnComplex on_complex;
  Defined defined;
  // Its real form in hardware arithmetic; null if it works on bits, or needs the op's attributes.
  void (*on_doubles)(const DoubleArrays&);
};

// The opcode must be elementwise.
const OpRule& RuleOf(Opcode opcode);

}  // namespace hloracle
