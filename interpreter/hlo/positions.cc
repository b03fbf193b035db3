#include "interpreter/hlo/positions.h"

namespace hloracle {

Dims Positions(const Dims& sizes, const Dims& strides, int64_t start) {
  Dims positions(Product(sizes));
  if (positions.empty()) return positions;
  positions[0] = start;
  int64_t filled = 1;
  for (size_t dim = sizes.size(); dim-- > 0; filled *= sizes[dim]) {
    for (int64_t i = 1; i < sizes[dim]; ++i) {
      for (int64_t j = 0; j < filled; ++j) positions[i * filled + j] = positions[j] + i * strides[dim];
    }
  }
  return positions;
}

Strided Strided::Dense(Dims sizes) {
  Dims strides(sizes.size(), 1);
  for (size_t dim = sizes.size(); dim-- > 1;) strides[dim - 1] = strides[dim] * sizes[dim];
  return {std::move(sizes), std::move(strides)};
}

int64_t Strided::At(int64_t number) const {
  int64_t position = start;
  for (size_t dim = sizes.size(); dim-- > 0; number /= sizes[dim])
    position += number % sizes[dim] * strides[dim];
  return position;
}

bool Strided::IsAllOf(int64_t size) const {
  int64_t covered = 1;
  for (size_t dim = sizes.size(); dim-- > 0; covered *= sizes[dim]) {
    if (sizes[dim] != 1 && strides[dim] != covered) return false;
  }
  return start == 0 && covered == size;
}

Dims OuterSum(const Dims& outer, const Dims& inner) {
  Dims sums;
  sums.reserve(outer.size() * inner.size());
  for (const int64_t a : outer) {
    for (const int64_t b : inner) sums.push_back(a + b);
  }
  return sums;
}

Dims MajorToMinor(const Shape& shape) { return {shape.minor_to_major.rbegin(), shape.minor_to_major.rend()}; }

bool IsStorageOrder(const Shape& shape, const Dims& order) {
  const auto without_unit_dims = [&](Dims dims) {
    std::erase_if(dims, [&](int64_t dim) { return shape.dims[dim] == 1; });
    return dims;
  };
  return shape.element_count() == 0 || without_unit_dims(order) == without_unit_dims(MajorToMinor(shape));
}

}  // namespace hloracle
