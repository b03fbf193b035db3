// The meaning of integer and predicate ops, on mathematical integers.
#pragma once

#include <optional>

#include "interpreter/hlo/literal.h"
#include "interpreter/walk/problems.h"

namespace hloracle {

// Wide enough for every value of s64 and of u64.
using Integer = __int128;

Integer IntegerAt(const Literal& literal, int64_t index);
// A part of an array of any type, exactly.
inline long double NumberAt(const Literal& literal, int64_t part) {
  return IsInexact(literal.type()) ? literal.real(part) : static_cast<long double>(IntegerAt(literal, part));
}
// The value of the type that is congruent to this one; for pred, whether it is nonzero.
Integer WrapInteger(Type type, Integer value);
// For an op whose operands are of this type, and whose result is an integer or a predicate.
Integer EvaluateInteger(const ScalarOp& op, Type type, Integer a, Integer b, Integer c);

// The same on arrays, for the usual ops and types; else nothing.
std::optional<Literal> MapCommonIntegers(const ScalarOp& op, std::span<const Literal> operands);

// The orders, as bits of PossibleOrders, for which a comparison is true.
unsigned OrdersThatSatisfy(Direction direction);

// Sums wrap, so their order does not matter.
Literal IntegerMatMul(const MatMulProblem& problem, const Literal& lhs, const Literal& rhs,
                      bool fast_paths = true);

}  // namespace hloracle
