// The ways in which the proven bound widens a set. Error terms are long double, which has the range for
// every product of two f64 numbers.
#pragma once

#include "conformance/judge/contract/rounding_model.h"
#include "interpreter/oracle/interval_array.h"

namespace hloracle {

// Covers the rounding of the error terms themselves, and rounding twice by way of a wider type.
inline constexpr long double kBoundSafety = 1.01L;

// An upper bound on the finite members' size.
long double SizeOf(const Interval& x);
long double SizeOf(const Big& x);
// Moves both ends of the finite part outwards.
void Spread(Interval& x, long double error);
// What the members round to, up or down, in the type that this format is computed in.
Interval RoundedToWiderType(const Interval& x, const FloatFormat& format);
// Adds what the members round to, directly or by way of a wider type.
void IncludeRounded(Interval& x, const FloatFormat& format);
// Whether it holds a subnormal number, and not only as part of a range through zero.
bool HasLoneSubnormal(const Interval& x, const FloatFormat& format);
// Whether some part of the element is surely infinite or NaN.
bool IsNeverFinite(const IntervalArray& array, int64_t element);
void IncludeBothZeros(Interval& x);
// Partial sums may overflow where the whole does not.
void IncludeOverflow(Interval& sum, bool upwards, bool downwards);
// Rounds, flushes if the contract lets it, and frees the sign of zero: the last step of every sum.
void FinishRange(Interval& x, const FloatFormat& format, const Contract& contract);
// What each operation may lose at the bottom of the range.
long double UnderflowError(const FloatFormat& format, const Contract& contract);
// Any value. With kMarkTainted in `marks`, not even a sample says what is right.
Interval Unbounded(uint8_t marks);

}  // namespace hloracle
