// The errors of a whole output, from samples of a part. An element is taken to err as those in the part do
// that have its sign and about its size, each size being measured against those of its row and its column.
#pragma once

#include "conformance/judge/verdict/output_limits.h"

namespace hloracle {

struct PooledErrors {
  PackedErrors errors;  // the RMS of each element in the worst sample
  PooledFactors factors;
};

// Nothing unless the part settles them: all of its elements are checked, and few of them, and none of its
// rows or channels, err far less than their like.
std::optional<PooledErrors> PoolErrors(const ExactOutput& whole, const Strided& places,
                                       const OutputLimits& of_part);

}  // namespace hloracle
