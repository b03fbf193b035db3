#include "conformance/contract/remainders.h"

#include "interpreter/builder/builder.h"

namespace hloracle {

void AllowRemaindersByQuotient(Module& module) {
  for (const auto& computation : module.computations()) {
    Ops remainders;
    for (const auto& step : computation->instructions()) {
      if (step->opcode == Opcode::kRemainder && IsFloat(step->shape.type)) remainders.push_back(step.get());
    }
    Builder b(module, *computation);
    for (Op remainder : remainders) {
      const Ops x = remainder->operands;
      Op quotient = b.Div(x[0], x[1]);
      Op whole = b.Mul(b.Unary(Opcode::kSign, quotient), b.Unary(Opcode::kFloor, b.Abs(quotient)));
      Op formula = b.Sub(x[0], b.Mul(x[1], whole));
      remainder->operands = {b.Unary(Opcode::kIsFinite, formula), formula,
                             b.Binary(Opcode::kRemainder, x[0], x[1])};
      remainder->opcode = Opcode::kSelect;
    }
    if (!remainders.empty()) computation->Sort();
  }
}

}  // namespace hloracle
