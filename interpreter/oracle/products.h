// Sums, products and matrix products of intervals. The plain forms are the definition.
#pragma once

#include <optional>

#include "interpreter/oracle/interval_array.h"

namespace hloracle {

// One interval for each part of each run.
std::vector<Interval> FoldIntervals(Opcode opcode, const IntervalArray& terms, int64_t length, int64_t bits);

// One element of a real product, term by term in MPFR. A sum starts from +0.
Interval PlainDot(const MatMulProblem& problem, const IntervalArray& lhs, const IntervalArray& rhs,
                  int64_t index, int64_t bits);

// A real or complex product. The fast path gives other ends, but encloses the same numbers.
std::vector<Interval> MatMulIntervals(const MatMulProblem& problem, const IntervalArray& lhs,
                                      const IntervalArray& rhs, int64_t bits, bool fast_paths);

// The fast path for real operands: they are cut into slices whose f64 products and sums are exact.
std::vector<Interval> SlicedMatMul(const MatMulProblem& problem, const IntervalArray& lhs,
                                   const IntervalArray& rhs, int64_t bits);

// The correctly rounded product of real operands no wider than f32, from an f64 product and its error bound.
// Gives nothing when that would leave too many elements to finish in MPFR.
std::optional<Literal> RoundedMatMulInDouble(const MatMulProblem& problem, const Literal& lhs,
                                             const Literal& rhs);

// A complex product as a real one, twice as long and twice as wide, whose result has the parts interleaved.
struct RealProduct {
  MatMulProblem problem;
  IntervalArray lhs;
  IntervalArray rhs;
};
RealProduct AsRealProduct(const MatMulProblem& problem, const IntervalArray& lhs, const IntervalArray& rhs);

}  // namespace hloracle
