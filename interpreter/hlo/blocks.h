// Floats of any type as short blocks of doubles, and rounding on them that a compiler can vectorise.
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>

#include "interpreter/hlo/literal.h"
#include "interpreter/support/parallel.h"
#include "interpreter/support/vectors.h"

namespace hloracle {

inline constexpr int64_t kBlockLength = 256;
struct alignas(64) DoubleBlock : std::array<double, kBlockLength> {};

// Calls body(first, count) for each block of [0, size), on all cores.
template <typename Body>
void ForEachBlock(int64_t size, const Body& body) {
  if (size <= kBlockLength) return size > 0 ? body(0, size) : void();
  ParallelFor((size + kBlockLength - 1) / kBlockLength, 128, [&](int64_t begin, int64_t end) {
    for (int64_t first = begin * kBlockLength; first < std::min(end * kBlockLength, size);
         first += kBlockLength) {
      body(first, std::min(kBlockLength, size - first));
    }
  });
}

// Literal::real and Literal::set_real, on `count` parts at once. To store from several threads, the literal
// must not share its bytes.
void LoadBlock(const Literal& literal, int64_t first, int64_t count, double* values);
void StoreBlock(const double* values, int64_t first, int64_t count, Literal& literal);

// What storing in a float type and loading again would give.
void RoundBlock(Type type, int64_t count, double* values);

// Calls body(i) for each i below `count`, on vectors. No call reads what another writes.
template <typename Body>
void ForEachLane(int64_t count, const Body& body) {
  Vectorised([&] {
    const Body local = body;  // so that no store can change what it has captured
#pragma omp simd
    for (int64_t i = 0; i < count; ++i) local(i);
  });
}

// The sum of term(i) for each i below `count`, in an order that depends on the processor's vectors.
template <typename Term>
auto SumOfLanes(int64_t count, const Term& term) {
  return Vectorised([&] {
    const Term local = term;
    decltype(term(0) + int64_t{0}) sum = 0;
#pragma omp simd reduction(+ : sum)
    for (int64_t i = 0; i < count; ++i) sum += local(i);
    return sum;
  });
}

template <typename Predicate>
int64_t CountWhere(const double* values, int64_t count, Predicate holds) {
  return SumOfLanes(count, [=](int64_t i) -> int64_t { return holds(values[i]) ? 1 : 0; });
}

// It neither overflows nor underflows.
long double SumOfSquares(std::span<const double> values);
// Of term(i) for each i below `count`, which is at most kBlockLength.
template <typename Term>
long double SumOfSquares(int64_t count, const Term& term) {
  DoubleBlock terms;
  ForEachLane(count, [term, out = terms.data()](int64_t i) { out[i] = term(i); });
  return SumOfSquares(std::span(terms.data(), count));
}

// Knuth's error-free sum.
template <typename Number>
Number ResidualOfSum(Number a, Number b) {
  const Number from_b = (a + b) - a;
  return (a - ((a + b) - from_b)) + (b - from_b);
}

// The largest absolute value, or a NaN if there is one.
double LargestSize(const double* values, int64_t count);

// Calls add(first, count, total) for each block of [0, size), on all cores, and adds up the totals in order.
template <typename Total, typename Add>
Total TotalOfBlocks(int64_t size, const Add& add) {
  constexpr int64_t kPart = 256 * kBlockLength;
  std::vector<Total> totals(size / kPart + 1);
  ParallelFor(std::ssize(totals), 1, [&](int64_t begin, int64_t end) {
    for (int64_t first = begin * kPart; first < std::min(end * kPart, size); first += kBlockLength)
      add(first, std::min(kBlockLength, size - first), totals[first / kPart]);
  });
  for (size_t part = 1; part < totals.size(); ++part) totals[0] += totals[part];
  return std::move(totals[0]);
}

// Totals for that. Sums of squares need more range than a double has.
template <size_t kCount>
struct Totals {
  std::array<long double, kCount> of{};
  void operator+=(const Totals& more) { std::ranges::transform(of, more.of, of.begin(), std::plus()); }
};

// The same values in a float or complex type, rounded to nearest. Complex stays complex.
Literal ConvertFloats(const Literal& literal, Type type);

// Cuts each real number into pieces, largest first: piece p is round(p, number, what is left of it). The
// result has all the first pieces, then all the second, and so on.
template <typename Round>
Literal CutIntoPieces(const Literal& numbers, int pieces, Type storage, const Round& round) {
  Literal cut = Literal::Uninitialized(storage, {pieces * numbers.size()});
  ForEachBlock(numbers.size(), [&](int64_t first, int64_t count) {
    DoubleBlock whole;
    DoubleBlock rest;
    DoubleBlock piece;
    LoadBlock(numbers, first, count, whole.data());
    std::copy_n(whole.begin(), count, rest.begin());
    for (int p = 0; p < pieces; ++p) {
      ForEachLane(count, [&, round, p](int64_t i) {
        piece[i] = round(p, whole[i], rest[i]);
        rest[i] = std::isfinite(piece[i]) ? rest[i] - piece[i] : 0;
      });
      StoreBlock(piece.data(), p * numbers.size() + first, count, cut);
    }
  });
  return cut;
}

// An integer in the total order of doubles.
inline int64_t RankOf(double value) {
  const auto bits = std::bit_cast<int64_t>(value);
  return bits < 0 ? bits ^ INT64_MAX : bits;
}

// The numbers of a format, without its upper limit.
class FloatGrid {
 public:
  explicit FloatGrid(const FloatFormat& format)
      : least_normal_(format.min_normal()),
        epsilon_(2 * format.unit_roundoff()),
        shifter_(format.precision < kF64Format.precision ? 0x1.8p52 : 0) {}

  // Infinite if the value is not finite.
  double Spacing(double value) const {
    const int64_t binade = std::bit_cast<int64_t>(value) & int64_t{0x7ff} << 52;
    return std::bit_cast<double>(std::max(binade, std::bit_cast<int64_t>(least_normal_))) * epsilon_;
  }

  // Adding a number whose last place is the spacing makes the hardware round to it.
  double Nearest(double value) const {
    const double shift = Spacing(value) * shifter_;
    return shift < HUGE_VAL ? std::copysign((value + shift) - shift, value) : value;
  }

  // To the nearest number. It is NaN if the value is not finite, or is far beyond any narrow format.
  double Gap(double value) const {
    const double shift = Spacing(value) * shifter_;
    return std::abs((value + shift) - shift - value);
  }

  double TowardZero(double value) const {
    const double nearest = Nearest(value);
    return std::abs(nearest) > std::abs(value) ? nearest - std::copysign(Spacing(value), value) : nearest;
  }

 private:
  double least_normal_;
  double epsilon_;
  double shifter_;
};

// Draw number `index` of a stream. It needs no state, so threads and vector lanes agree.
inline int32_t BitsOfDraw(uint32_t stream, uint32_t index) {
  uint32_t x = index * 0x9e3779b1 + stream;
  x = (x ^ x >> 16) * 0x85ebca6b;
  return static_cast<int32_t>((x ^ x >> 13) * 0xc2b2ae35);
}

// In [−1, 1).
inline double DrawAt(uint32_t stream, int64_t index) { return BitsOfDraw(stream, index) * 0x1p-31; }

// Those from `first` on. A loop is quicker if it need not wait for each.
class BlockOfDraws {
 public:
  BlockOfDraws(uint32_t stream, int64_t first,
               int64_t count) {  // NOLINT(*-member-init): these are its members
    Vectorised([=, bits = bits_.data(), start = static_cast<uint32_t>(first), end = static_cast<int>(count)] {
#pragma omp simd
      for (int i = 0; i < end; ++i) bits[i] = BitsOfDraw(stream, start + i);
    });
  }
  auto At() const {
    return [bits = bits_.data()](int64_t i) { return bits[i] * 0x1p-31; };
  }

 private:
  alignas(64) std::array<int32_t, kBlockLength> bits_;
};

}  // namespace hloracle
