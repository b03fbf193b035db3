// The errors of a whole output, from samples of a part. An element is taken to err as those in the part do
// that have its sign and about its size, each size being measured against those of its row and its column.
#pragma once

#include "conformance/judge/verdict/output_limits.h"

namespace hloracle {

// The RMS error of each element in the worst sample. Nothing unless the part settles that: all of its
// elements are checked, and few of them, and none of its rows or columns, err far less than their like.
std::optional<PackedErrors> PooledErrors(const ExactOutput& whole, const Strided& places,
                                         const OutputLimits& of_part);

}  // namespace hloracle
