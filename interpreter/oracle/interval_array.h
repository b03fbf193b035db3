// An array of intervals. While every element is an exact value of its type, it stays packed.
#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "interpreter/numerics/interval.h"
#include "interpreter/walk/domain.h"

namespace hloracle {

// Bits of Interval::marks. Arithmetic passes them on to everything that depends on the value.
inline constexpr uint8_t kMarkTainted = kTainted;
inline constexpr uint8_t kMarkBeyondRange = 4;  // it overflowed or underflowed MPFR's exponents
inline constexpr uint8_t kMarkFlushed = 8;      // a subnormal may have been flushed on the way
// It hangs on a choice that a sample of executions may miss: the sign of a NaN in the total order, the side
// of a branch cut, the order of a sum or product that may overflow, or an index or branch that is not known.
inline constexpr uint8_t kMarkMayEludeSamples = 16;
// The same, for a choice that a sample cannot even tell that it has met.
inline constexpr uint8_t kMarkEludesSamples = 32;

class IntervalArray final : public Array {
 public:
  explicit IntervalArray(Literal literal) : type_(literal.type()), packed_(std::move(literal)) {}
  // One interval for each part.
  IntervalArray(Type type, std::vector<Interval> parts) : type_(type), parts_(std::move(parts)) {}

  static const IntervalArray& Of(const ArrayPtr& array) { return static_cast<const IntervalArray&>(*array); }

  Type type() const override { return type_; }
  int64_t size() const override { return part_count() / PartCount(type_); }
  int64_t part_count() const { return packed_ ? packed_->part_count() : std::ssize(parts_); }
  const std::optional<Literal>& packed() const { return packed_; }
  Literal& mutable_packed() { return packed_.value(); }

  Interval Part(int64_t part) const;
  // The same without a copy, where that is possible; `scratch` must have room for `count` parts.
  const Interval* View(int64_t first, int count, Interval* scratch) const;
  // Unpacks it first.
  std::vector<Interval>& mutable_parts();

  IntervalArray Take(const Dims& positions) const;
  void Put(const Dims& positions, const IntervalArray& values);
  // The parts of complex elements as real elements, or the reverse.
  IntervalArray Regrouped(Type type) const;

 private:
  Type type_;
  std::optional<Literal> packed_;
  std::vector<Interval> parts_;
};

Interval IntervalAt(const Literal& literal, int64_t part);

// ParallelFor, with MPFR's exponent range widened on every thread.
void ParallelWithMpfr(int64_t count, int64_t grain, const std::function<void(int64_t, int64_t)>& body);

}  // namespace hloracle
