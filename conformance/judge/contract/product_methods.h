// How a contract lets a matrix product be computed. Each freedom is a row of the table in product_methods.cc.
#pragma once

#include "conformance/judge/contract/contract.h"
#include "interpreter/walk/problems.h"

namespace hloracle {

// Whether the sums of an instruction may start from what is later added to them. Their own terms may then
// round even if they are exact among themselves.
inline bool MayStartFromAddend(const Instruction& step) {
  return step.opcode == Opcode::kScatter || step.opcode == Opcode::kSelectAndScatter;
}

// The length of each sum in a dot of any kind, or in a convolution.
int64_t TermsPerSum(const Instruction& product);

// The most terms that a sum of this instruction may add in a row.
int64_t SequentialRunOf(const Contract& contract, const Instruction& step);

// The weakest way to compute a matrix product.
struct ProductMethod {
  FloatFormat operand = kF64Format;  // each piece is rounded to this
  FloatFormat accumulator = kF32Format;
  Algorithm splitting = Algorithm::kF32F32F32;  // gives the pieces and passes
  int64_t run = INT64_MAX;                      // after this many terms, the sum moves on to an f32 total
  bool rounds_operands = false;
  bool truncates_operands = false;
  bool truncates_sums = false;
  bool rounds_terms = false;  // to the result type
  int64_t parts = 1;          // the sum may be this many, each rounded to the result type and added in it
};

// With fewer than 32 rows or columns on a device, libraries sum in longer runs.
inline int64_t FewestLinesOfWideProduct(const Instruction& dot) {
  return 32 * std::max<int64_t>(dot.attributes.partitions, 1);
}

// Whether a dot may be compiled as an elementwise product and a sum, and so fuse with what feeds it.
bool MayBecomeMultiply(const Contract& contract, const MatMulProblem& problem);

ProductMethod MethodFor(const Contract& contract, const MatMulProblem& problem, Type lhs, Type rhs);

// A tensor core does not normalise a subnormal factor, and aligns a sum as if it were this large. 0 for
// others.
double LeastAlignedFactor(const ProductMethod& method, Type operand);

std::vector<std::string> ProductRuleNames();

}  // namespace hloracle
