// Errors in 16 bits each, so that those of all the samples of a whole model fit in memory. The bits are the
// top of a double's: a sign, the whole exponent, and four more.
#pragma once

#include <bit>
#include <cstdint>
#include <vector>

#include "conformance/judge/reference/errors.h"
#include "interpreter/hlo/blocks.h"
#include "interpreter/support/buffers.h"

namespace hloracle {

// Without the sign, their order as integers is that of the errors.
using PackedError = uint16_t;
using PackedErrors = BufferVector<PackedError>;

inline constexpr PackedError kPackedInfinity = 0x7ff0;
// The most that packing can shrink an error by.
inline constexpr double kPackingSlack = 1 + 1.0 / 32;

inline PackedError Packed(double error) {
  return (std::bit_cast<uint64_t>(error) + (uint64_t{1} << 47)) >> 48;
}
inline double Unpacked(PackedError error) { return std::bit_cast<double>(uint64_t{error} << 48); }
inline PackedError WithoutSign(PackedError error) { return error & 0x7fff; }

inline void PackErrors(const ExactOutput& exact, const Literal& values, double weight, PackedErrors& packed) {
  packed.resize(values.size());
  ForEachBlock(values.size(), [&](int64_t first, int64_t count) {
    DoubleBlock errors;
    exact.Errors(values, first, count, errors.data());
    ForEachLane(count, [weight, from = errors.data(), to = &packed[first]](int64_t j) {
      to[j] = Packed(weight * from[j]);
    });
  });
}

}  // namespace hloracle
