// Intervals widen as a program goes on, and bits far below an interval's width are not worth computing. These
// fast paths let the precision fall with the accuracy. They give other ends, but enclose the same numbers.
#pragma once

#include <algorithm>
#include <optional>

#include "interpreter/hlo/opcode.h"
#include "interpreter/numerics/interval.h"

namespace hloracle {

// The precision, at most `bits`, for the ends of a number of which `known` bits are certain.
inline int64_t BitsToHold(int64_t known, int64_t bits) {
  return std::min(bits, (std::clamp<int64_t>(known, 64, bits + 64) + 24 + 63) / 64 * 64);
}

// A sum, difference, product or quotient of two different numbers that are well away from zero and infinity,
// and not both points. False for anything else. `result` may be one of them, and its storage is then used
// again.
bool TryArithmetic(Opcode opcode, const Interval& a, const Interval& b, int64_t bits, Interval& result);

// exp, tanh or erf of a narrow real interval, from one evaluation and a bound on its slope.
std::optional<Interval> TryFromOneEnd(Opcode opcode, const Interval& x, int64_t bits);

}  // namespace hloracle
