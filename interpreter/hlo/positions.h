// Positions in a flat buffer, listed or strided. All data movement is a take or a put with them.
#pragma once

#include <cstdint>
#include <vector>

#include "interpreter/hlo/shape.h"

namespace hloracle {

// start + index·strides for every index below `sizes`, in row-major order of the index.
Dims Positions(const Dims& sizes, const Dims& strides, int64_t start = 0);

// The same positions, without the list. A stride may be zero or negative.
struct Strided {
  Dims sizes;
  Dims strides;
  int64_t start = 0;

  // All of a row-major array.
  static Strided Dense(Dims sizes);
  int64_t count() const { return Product(sizes); }
  Dims List() const { return Positions(sizes, strides, start); }
  int64_t At(int64_t number) const;
  // Whether these are 0, 1, …, size − 1.
  bool IsAllOf(int64_t size) const;
};

// Copies elements that are `width` bytes wide. The two have the same sizes, and `to` names no position twice.
void CopyStrided(int width, char* target, const Strided& to, const char* source, const Strided& from);

// a + b for every a in `outer` and, within that, every b in `inner`.
Dims OuterSum(const Dims& outer, const Dims& inner);

// The dimensions of a shape from the slowest in memory to the fastest.
Dims MajorToMinor(const Shape& shape);

// Whether stepping through `order`, slowest first, visits a buffer of this shape from start to end.
bool IsStorageOrder(const Shape& shape, const Dims& order);

}  // namespace hloracle
