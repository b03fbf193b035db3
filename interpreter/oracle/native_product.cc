#include "interpreter/oracle/native_product.h"

#include "interpreter/oracle/product_tiles.h"

namespace hloracle {
namespace {

using tiled::MultiplyNatively;
using tiled::Tile;

// The shape of the tiles changes the speed, and no result.
template <typename T>
Literal MultiplyIn(int64_t batches, const GemmOperand& rows, const GemmOperand& columns,
                   const Dims& group_ends) {
  const auto multiply = !kHasAvx512 || columns.lines <= Tile<T>::kColumns ? MultiplyNatively<Tile<T>>
                        : columns.lines < 16 * Tile<T>::kColumns          ? MultiplyNatively<Tile<T, 64>>
                                                                          : MultiplyNatively<Tile<T, 64, 3>>;
  return multiply(batches, rows, columns, group_ends);
}

}  // namespace

Literal MultiplyFused(Type accumulator, int64_t batches, const GemmOperand& rows, const GemmOperand& columns,
                      const Dims& group_ends) {
  return (accumulator == Type::kF32 ? MultiplyIn<float> : MultiplyIn<double>)(batches, rows, columns,
                                                                              group_ends);
}

Literal MultiplyByRows(const double* a, int64_t m, const double* b, int64_t n, int64_t k) {
  if (m * n * k == 0) return {Type::kF64, {m * n}};
  const auto lines = [k](const double* terms, int64_t count) -> GemmOperand {
    const std::string_view bytes(reinterpret_cast<const char*>(terms), count * k * sizeof(double));
    return {Literal::Borrow(Type::kF64, {count * k}, bytes), count, 0, k, Sequence(k)};
  };
  return MultiplyIn<double>(1, lines(a, m), lines(b, n), {k});
}

}  // namespace hloracle
