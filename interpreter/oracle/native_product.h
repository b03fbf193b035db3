// The matrix product in f32 or f64 that the oracle's fast paths and the judge's runs are built on.
#pragma once

#include "interpreter/hlo/literal.h"

namespace hloracle {

// The rows of the left operand, or the columns of the right. Term t of a line of a batch is at
// batch·batch_stride + line·line_stride + terms[t].
struct GemmOperand {
  Literal values;  // f64, f32 or bf16
  int64_t lines;
  int64_t batch_stride;
  int64_t line_stride;
  Dims terms;
};

// The sums in row-major order. The terms up to each end are summed in order by fused multiply-adds, and then
// those sums are added.
Literal MultiplyFused(Type accumulator, int64_t batches, const GemmOperand& rows, const GemmOperand& columns,
                      const Dims& group_ends);

// Element i·n + j is Σₜ a[i·k + t]·b[j·k + t], in f64.
Literal MultiplyByRows(const double* a, int64_t m, const double* b, int64_t n, int64_t k);

}  // namespace hloracle
