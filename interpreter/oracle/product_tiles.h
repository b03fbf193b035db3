// Matrix products by packed tiles. Vectors run across the columns of the result, never along a sum, so every
// order is exactly the one asked for. A file that uses this is compiled with fused multiply-add allowed.
#pragma once

#include <cstring>

#include "interpreter/hlo/blocks.h"
#include "interpreter/oracle/native_product.h"

namespace hloracle::tiled {

inline constexpr int64_t kTilesPerTask = 64;
// So many bytes of packed columns stay in the second-level cache.
inline constexpr int64_t kBytesOfPanels = 128 << 10;

// The sums of a tile fill three quarters of the vector registers, or with two wide vectors half.
template <typename T, int kVectorBytes = 32, int kVectors = 2>
struct Tile : std::array<std::array<T, kVectors * kVectorBytes / sizeof(T)>, kVectorBytes == 64 ? 8 : 6> {
  static constexpr int64_t kRows = kVectorBytes == 64 ? 8 : 6;
  static constexpr int64_t kLanes = kVectorBytes / sizeof(T);
  static constexpr int64_t kColumns = kVectors * kLanes;
  using Number = T;

  // Adds the sums of `count` terms, each started from zero. A product that is added to zero first is rounded
  // by itself, whatever the compiler fuses.
  template <bool kFused = true>
  [[gnu::always_inline]] void AddSums(const T* a, const T* b, int64_t count) {
    using Vector [[gnu::vector_size(kVectorBytes), gnu::aligned(sizeof(T)), gnu::may_alias]] = T;
    Vector sums[kRows * kVectors]{};  // NOLINT(*-avoid-c-arrays): std::array would drop the attributes
    for (int64_t t = 0; t < count; ++t, a += kRows, b += kColumns) {
#pragma GCC unroll 24
      for (int64_t i = 0; i < kRows * kVectors; ++i) {
        const Vector column = reinterpret_cast<const Vector*>(b)[i % kVectors];
        sums[i] += kFused ? a[i / kVectors] * column : a[i / kVectors] * column + T{0};
      }
    }
#pragma GCC unroll 24
    for (int64_t i = 0; i < kRows * kVectors; ++i) reinterpret_cast<Vector*>(this)[i] += sums[i];
  }

  template <bool kFused = true>
  [[gnu::always_inline]] static Tile Of(const T* a, const T* b, const Dims& group_ends) {
    Tile total{};
    int64_t begin = 0;
    for (const int64_t end : group_ends) {
      total.AddSums<kFused>(a + begin * kRows, b + begin * kColumns, end - begin);
      begin = end;
    }
    return total;
  }
};

inline float Widened(uint16_t bf16) { return std::bit_cast<float>(uint32_t{bf16} << 16); }
inline float Widened(float value) { return value; }
inline double Widened(double value) { return value; }

// panel[t·kWidth + j] is term t of line first + j, or zero past the last line.
template <int64_t kWidth, typename Source, typename T>
void PackFrom(const GemmOperand& operand, int64_t batch, int64_t first, T* __restrict panel) {
  const int64_t stride = operand.line_stride;
  const Source* const start =
      operand.values.data<Source>().data() + batch * operand.batch_stride + first * stride;
  const int64_t lines = std::min(kWidth, operand.lines - first);
  const auto copy = [&](int64_t line, auto count, auto step) {
    T* __restrict to = panel + line;
    for (const int64_t term : operand.terms) {
      for (int64_t j = 0; j < count.value; ++j)
        to[j] = static_cast<T>(Widened(start[term + (line + j) * step]));
      to += kWidth;
    }
  };
  using One = std::integral_constant<int64_t, 1>;
  if (lines == kWidth && stride == 1)
    return Vectorised([&] { copy(0, std::integral_constant<int64_t, kWidth>(), One()); });
  if (lines < kWidth) std::fill_n(panel, kWidth * operand.terms.size(), 0);
  // More lines at once would push each other out of the cache.
  constexpr std::integral_constant<int64_t, std::min<int64_t>(kWidth, 8)> kAtOnce;
  int64_t line = 0;
  for (; line + kAtOnce <= lines; line += kAtOnce) copy(line, kAtOnce, stride);
  for (; line < lines; ++line) copy(line, One(), stride);
}

template <int64_t kWidth, typename T>
void Pack(const GemmOperand& operand, int64_t batch, int64_t first, T* panel) {
  if (operand.values.type() == Type::kF64) return PackFrom<kWidth, double>(operand, batch, first, panel);
  if (operand.values.type() == Type::kF32) return PackFrom<kWidth, float>(operand, batch, first, panel);
  PackFrom<kWidth, uint16_t>(operand, batch, first, panel);
}

// Starts to read one of several shares of some lines, so that weights arrive while others are multiplied.
inline void Prefetch(const GemmOperand& operand, int64_t batch, int64_t first, int64_t lines, int64_t share,
                     int64_t shares) {
  const int64_t width = ByteWidth(operand.values.type());
  const char* const start =
      operand.values.bytes().data() + (batch * operand.batch_stride + first * operand.line_stride) * width;
  const bool by_term = operand.line_stride == 1;
  const int64_t runs = by_term ? std::ssize(operand.terms) : lines;
  const int64_t bytes = (by_term ? lines : operand.line_stride) * width;
  for (int64_t run = runs * share / shares, end = runs * (share + 1) / shares; run < end; ++run) {
    const char* const from = start + (by_term ? operand.terms[run] * width : run * bytes);
    for (int64_t at = 0; at < bytes + 63; at += 64) __builtin_prefetch(from + std::min(at, bytes - 1), 0, 2);
  }
}

inline int64_t PartsToCover(int64_t size, int64_t part) { return (size + part - 1) / part; }

template <typename Tile, typename TileFunction>
Literal MultiplyTiles(int64_t batches, const GemmOperand& rows, const GemmOperand& columns,
                      const TileFunction& multiply) {
  using T = typename Tile::Number;
  constexpr int64_t kRows = Tile::kRows;
  constexpr int64_t kColumns = Tile::kColumns;
  const int64_t k = std::ssize(rows.terms);
  const int64_t tiles = PartsToCover(rows.lines, kRows);
  constexpr Type kType = std::is_same_v<T, float> ? Type::kF32 : Type::kF64;
  Literal all_rows = Literal::Uninitialized(kType, {batches * tiles * kRows * k});
  Literal result = Literal::Uninitialized(kType, {batches * rows.lines * columns.lines});
  T* const packed = all_rows.mutable_data<T>().data();
  T* const sums = result.mutable_data<T>().data();
  ParallelFor(batches * tiles, 1 + 8192 / k, [&](int64_t begin, int64_t end) {
    for (int64_t t = begin; t < end; ++t)
      Pack<kRows>(rows, t / tiles, t % tiles * kRows, &packed[t * kRows * k]);
  });
  // A task is a band of rows times a strip of columns.
  const int64_t strip = kColumns * std::clamp<int64_t>(kBytesOfPanels / (k * kColumns * sizeof(T)), 1,
                                                       PartsToCover(columns.lines, kColumns));
  const int64_t strips = PartsToCover(columns.lines, strip);
  const int64_t bands = PartsToCover(tiles, kTilesPerTask);
  const int64_t grain = 1 + 16384 / (k * std::min(tiles, kTilesPerTask) * (strip / kColumns));
  ParallelFor(batches * bands * strips, grain, [&](int64_t begin, int64_t end) {
    Literal room = Literal::Uninitialized(kType, {strip * k + 64});
    T* panels = room.mutable_data<T>().data();
    panels += -std::bit_cast<uintptr_t>(panels) % 64 / sizeof(T);
    for (int64_t task = begin; task < end; ++task) {
      const int64_t batch = task / strips / bands;
      const int64_t top = task / strips % bands * kTilesPerTask;
      const int64_t height = std::min(kTilesPerTask, tiles - top);
      const int64_t left = task % strips * strip;
      const int64_t right = std::min(left + strip, columns.lines);
      for (int64_t column = left; column < right; column += kColumns)
        Pack<kColumns>(columns, batch, column, panels + (column - left) * k);
      for (int64_t t = top; t < top + height; ++t) {
        if (right < columns.lines)
          Prefetch(columns, batch, right, std::min(strip, columns.lines - right), t - top, height);
        for (int64_t column = left; column < right; column += kColumns) {
          const Tile tile = multiply(&packed[(batch * tiles + t) * kRows * k], panels + (column - left) * k);
          for (int64_t row = t * kRows; row < std::min((t + 1) * kRows, rows.lines); ++row) {
            T* const to = sums + (batch * rows.lines + row) * columns.lines + column;
            // A copy of a fixed size is a few instructions.
            column + kColumns <= right
                ? std::memcpy(to, tile[row - t * kRows].data(), sizeof tile[0])
                : std::memcpy(to, tile[row - t * kRows].data(), (right - column) * sizeof(T));
          }
        }
      }
    }
  });
  return result;
}

template <typename Tile, bool kFused = true>
Literal MultiplyNatively(int64_t batches, const GemmOperand& rows, const GemmOperand& columns,
                         const Dims& group_ends) {
  return MultiplyTiles<Tile>(batches, rows, columns, [&](const auto* a, const auto* b) {
    return Vectorised([&] { return Tile::template Of<kFused>(a, b, group_ends); });
  });
}

}  // namespace hloracle::tiled
