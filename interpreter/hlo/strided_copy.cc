// Copying between strided blocks: whole runs, fills, and transposes in tiles that stay in cache.
#include <algorithm>
#include <array>
#include <cstdlib>
#include <cstring>
#include <span>

#include "interpreter/hlo/positions.h"
#include "interpreter/support/vectors.h"

namespace hloracle {
namespace {

struct CopyLoop {
  int64_t size = 1;
  int64_t to = 0;
  int64_t from = 0;
};

// At least two loops, outermost first. The last one writes most closely. Where another reads more closely
// than the last, it comes just before.
std::vector<CopyLoop> CopyLoopsOf(const Strided& to, const Strided& from) {
  std::vector<CopyLoop> loops(2);
  loops.reserve(to.sizes.size() + 2);
  for (size_t dim = 0; dim < to.sizes.size(); ++dim) {
    const CopyLoop next{to.sizes[dim], to.strides[dim], from.strides[dim]};
    if (next.size == 1) continue;
    CopyLoop& last = loops.back();
    if (last.to == next.size * next.to && last.from == next.size * next.from) {
      last = {last.size * next.size, next.to, next.from};
    } else {
      loops.push_back(next);
    }
  }
  std::sort(loops.begin() + 2, loops.end(),
            [](const CopyLoop& a, const CopyLoop& b) { return std::abs(a.to) > std::abs(b.to); });
  const auto reads_a_run =
      std::find_if(loops.begin(), loops.end() - 1, [](const CopyLoop& loop) { return loop.from == 1; });
  if (std::abs(loops.back().from) > 1 && reads_a_run != loops.end() - 1)
    std::rotate(reads_a_run, reads_a_run + 1, loops.end() - 1);
  return loops;
}

constexpr int64_t kTile = 32;

// Rows that are a multiple of a page apart push each other out of the cache, so each is read and written at
// once. Five perfect shuffles transpose a tile, and they run on vectors.
template <typename Word>
void Transpose(Word* to, int64_t to_stride, const Word* from, int64_t from_stride) {
  constexpr int64_t kHalf = kTile * kTile / 2;
  alignas(64) std::array<std::array<Word, 2 * kHalf>, 2> tiles;  // NOLINT(*-member-init)
  for (int64_t j = 0; j < kTile; ++j)
    std::memcpy(&tiles[0][j * kTile], from + j * from_stride, kTile * sizeof(Word));
#pragma GCC unroll 5
  for (int round = 0; round < 5; ++round) {
    for (int64_t i = 0; i < kHalf; ++i) {
      tiles[1 - round % 2][2 * i] = tiles[round % 2][i];
      tiles[1 - round % 2][2 * i + 1] = tiles[round % 2][kHalf + i];
    }
  }
  for (int64_t i = 0; i < kTile; ++i)
    std::memcpy(to + i * to_stride, &tiles[1][i * kTile], kTile * sizeof(Word));
}

template <typename Word>
void CopyTiles(Word* to, const Word* from, CopyLoop rows, CopyLoop columns) {
  for (int64_t top = 0; top < rows.size; top += kTile) {
    const int64_t bottom = std::min(rows.size, top + kTile);
    for (int64_t left = 0; left < columns.size; left += kTile) {
      const int64_t right = std::min(columns.size, left + kTile);
      if (rows.from == 1 && columns.to == 1 && bottom - top == kTile && right - left == kTile) {
        Vectorised([=] {
          Transpose(&to[top * rows.to + left], rows.to, &from[top + left * columns.from], columns.from);
        });
        continue;
      }
      for (int64_t i = top; i < bottom; ++i) {
        for (int64_t j = left; j < right; ++j)
          to[i * rows.to + j * columns.to] = from[i * rows.from + j * columns.from];
      }
    }
  }
}

template <typename Word>
void CopyPlane(Word* to, const Word* from, CopyLoop rows, CopyLoop columns) {
  if (columns.to != 1 || (columns.from != 0 && columns.from != 1)) return CopyTiles(to, from, rows, columns);
  for (int64_t i = 0; i < rows.size; ++i) {
    if (columns.from == 1) {
      std::copy_n(from + i * rows.from, columns.size, to + i * rows.to);
    } else {
      std::fill_n(to + i * rows.to, columns.size, Word(from[i * rows.from]));
    }
  }
}

template <typename Word>
void CopyNested(Word* to, const Word* from, std::span<const CopyLoop> loops) {
  if (loops.size() == 2) return CopyPlane(to, from, loops[0], loops[1]);
  for (int64_t i = 0; i < loops[0].size; ++i)
    CopyNested(to + i * loops[0].to, from + i * loops[0].from, loops.subspan(1));
}

}  // namespace

void CopyStrided(int width, char* target, const Strided& to, const char* source, const Strided& from) {
  if (to.count() == 0) return;
  const auto copy = [&]<typename Word>(Word) {
    CopyNested<Word>(reinterpret_cast<Word*>(target) + to.start,
                     reinterpret_cast<const Word*>(source) + from.start, CopyLoopsOf(to, from));
  };
  if (width == 1) return copy(uint8_t{});
  if (width == 2) return copy(uint16_t{});
  if (width == 4) return copy(uint32_t{});
  width == 8 ? copy(uint64_t{}) : copy(std::array<uint64_t, 2>{});
}

}  // namespace hloracle
