// The built-in passes as functions. RunPasses runs them by name, and verifies.
#pragma once

#include "interpreter/hlo/module.h"

namespace hloracle {

// A bitcast's value depends on layouts, so whatever changes layouts or shapes runs this first.
void ExpandBitcasts(Module& module);

// Calls and fusions, in all computations. Instructions keep their metadata, and their names where those are
// free. Throws LimitError if the result would be huge.
void InlineCalls(Module& module);
// Appends the body of one call or fusion to its caller, and returns what can stand for the call.
Instruction* InlineCall(Computation& caller, const Instruction& call);

void ExpandGathers(Module& module);
void ExpandMultiPassProducts(Module& module);

// Diagonal blocks of this order are solved row by row.
inline constexpr int64_t kSolveBlockSize = 32;
void ExpandTriangularSolves(Module& module);

void AssignCpuLayouts(Module& module);
// cuBLAS reads a matrix by rows or by columns, so a transposed operand of a dot or a solve costs only a
// flag, and a transposed result only the order of the operands. Any other mismatch becomes a copy.
void AssignCublasLayouts(Module& module);

}  // namespace hloracle
