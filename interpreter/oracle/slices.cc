#include "interpreter/oracle/slices.h"

#include <bit>
#include <cmath>

namespace hloracle {
namespace {

// `count` bits of a regular number's significand, starting `offset` places below its leading bit.
int64_t BitField(const Big& value, int64_t offset, int count) {
  const auto* limbs = static_cast<const mp_limb_t*>(mpfr_custom_get_significand(value.get()));
  const int64_t top = (mpfr_get_prec(value.get()) - 1) / 64;
  const auto limb = [&](int64_t from_top) -> unsigned __int128 {
    return from_top < 0 || from_top > top ? 0 : limbs[top - from_top];
  };
  const unsigned __int128 pair = limb(offset >> 6) << 64 | limb((offset >> 6) + 1);
  return static_cast<int64_t>(pair << (offset & 63) >> (128 - count));
}

void RaiseTo(std::optional<int64_t>& most, int64_t value) { most = std::max(most.value_or(value), value); }

}  // namespace

struct SlicedPanel::Ball {
  Big centre;
  Big radius;

  explicit Ball(const Interval& x) : centre(x.Middle()) {
    if (x.is_point) return;
    Big below;
    mpfr_sub(below.get(), centre.get(), x.lo.get(), MPFR_RNDU);
    mpfr_sub(radius.get(), x.hi.get(), centre.get(), MPFR_RNDU);
    mpfr_max(radius.get(), radius.get(), below.get(), MPFR_RNDU);
  }

  // The centre is a multiple of two to this power. It must not be zero.
  int64_t lowest_bit() const { return centre.exponent() - mpfr_min_prec(centre.get()); }
};

SlicedPanel::SlicedPanel(const Lines& lines, const IntervalArray& array, int64_t first, int64_t count,
                         int width, int64_t bits)
    : first_(first), length_(lines.problem.k), width_(width), bits_(bits), lines_(count) {
  const int64_t start = lines.Start(first);
  const int64_t gap = lines.Start(first + 1) - start;
  std::vector<double> doubles;
  if (const std::optional<Literal>& packed = array.packed()) {
    doubles = packed->TakeStrided({{count, length_}, {gap, lines.step()}, start}).ToDoubles();
    slices_.reserve(3 * doubles.size());
  }
  for (int64_t i = 0; i < count; ++i) {
    lines_[i].first_slice = std::ssize(slices_) / length_;
    if (doubles.empty() || !CutDoubles(lines_[i], std::span(doubles).subspan(i * length_, length_)))
      CutIntervals(i, array, start + i * gap, lines.step());
  }
}

double* SlicedPanel::AddSlices(SlicedLine& line, int64_t count) {
  line.slice_count += count;
  slices_.resize(slices_.size() + count * length_);
  return slices_.data() + (slices_.size() - count * length_);
}

// Every step is exact. Declines a line that is not finite, or whose exponents are extreme or far apart.
bool SlicedPanel::CutDoubles(SlicedLine& line, std::span<double> terms) {
  int64_t largest = 0;
  int64_t smallest = INT64_MAX;
  for (const double term : terms) {
    const int64_t size = std::bit_cast<int64_t>(term) & INT64_MAX;
    largest = std::max(largest, size);
    smallest = std::min(smallest, size == 0 ? INT64_MAX : size);
  }
  if (largest == 0) return true;
  const int64_t exponent = (largest >> 52) - 1022;
  if (std::abs(exponent) > 400 || (largest >> 52) - (smallest >> 52) + 53 > std::min<int64_t>(bits_, 500))
    return false;
  line.exponent = exponent;
  constexpr double kRounder = 0x1.8p52;  // adding it leaves no fraction
  double scale = std::ldexp(1.0, static_cast<int>(width_ - exponent));
  for (uint64_t left = 1; left != 0; scale = std::ldexp(1.0, width_)) {
    double* slice = AddSlices(line, 1);
    left = 0;
    for (size_t i = 0; i < terms.size(); ++i) {
      const double scaled = terms[i] * scale;
      const double whole = scaled + kRounder - kRounder;
      slice[i] = whole;
      terms[i] = scaled - whole;
      left |= std::bit_cast<uint64_t>(scaled - whole) << 1;
    }
  }
  return true;
}

void SlicedPanel::CutIntervals(int64_t number, const IntervalArray& array, int64_t start, int64_t step) {
  SlicedLine& line = lines_[number];
  std::vector<Ball> balls;
  balls.reserve(length_);
  Interval scratch;
  for (int64_t term = 0; term < length_; ++term) {
    const Interval& x = *array.View(start + term * step, 1, &scratch);
    line.marks |= x.marks;
    line.special |= !x.is_bounded();
    line.unknown |= !x.is_bounded() && x.has(Interval::kFinite);
    if (!line.special)
      line.special = balls.emplace_back(x).centre.is_infinite() || balls.back().radius.is_infinite();
  }
  if (line.special) return;
  const int64_t count = Scale(line, balls);
  double* slices = AddSlices(line, count);
  for (int64_t term = 0; term < length_; ++term) {
    const Big& centre = balls[term].centre;
    for (int64_t s = 0; s < count && !centre.is_zero(); ++s) {
      const int64_t digit = BitField(centre, centre.exponent() - line.exponent + s * width_, width_);
      slices[s * length_ + term] = static_cast<double>(centre.is_negative() ? -digit : digit);
    }
  }
  if (line.radius_exponent) SetRadii(number, balls);
}

// Sets the line's exponents, and gives the number of its slices. Exact terms are kept whole. The others are
// cut off far below the largest radius.
int64_t SlicedPanel::Scale(SlicedLine& line, const std::vector<Ball>& balls) const {
  std::optional<int64_t> exponent;
  int64_t lowest = INT64_MAX;
  for (const Ball& ball : balls) {
    if (!ball.centre.is_zero()) RaiseTo(exponent, ball.centre.exponent());
    if (!ball.radius.is_zero()) {
      RaiseTo(line.radius_exponent, ball.radius.exponent());
    } else if (!ball.centre.is_zero()) {
      lowest = std::min(lowest, ball.lowest_bit());
    }
  }
  line.exponent = exponent.value_or(0);
  if (line.radius_exponent) lowest = std::min(lowest, *line.radius_exponent - std::min(width_, 12));
  const int64_t span = exponent ? std::max<int64_t>(line.exponent - lowest, 1) : 0;
  const int64_t count = (std::min(span, bits_) + width_ - 1) / width_;
  if (span > count * width_) RaiseTo(line.radius_exponent, line.exponent - count * width_);
  // One place more than either cause needs leaves room for their sum.
  if (line.radius_exponent) ++*line.radius_exponent;
  return count;
}

void SlicedPanel::SetRadii(int64_t number, const std::vector<Ball>& balls) {
  const SlicedLine& line = lines_[number];
  const int64_t exponent = line.radius_exponent.value_or(0);
  const int64_t last_kept = line.exponent - line.slice_count * width_;
  const int64_t cut_off = int64_t{1} << std::clamp<int64_t>(last_kept - (exponent - width_), 0, width_ - 1);
  radii_.resize(lines_.size() * length_);
  for (int64_t term = 0; term < length_; ++term) {
    const Ball& ball = balls[term];
    int64_t units =
        ball.radius.is_zero() ? 0 : BitField(ball.radius, ball.radius.exponent() - exponent, width_) + 1;
    if (!ball.centre.is_zero() && ball.lowest_bit() < last_kept) units += cut_off;
    radii_[number * length_ + term] = static_cast<double>(units);
  }
}

// The later slices together are less than one unit of the first.
void SlicedPanel::BoundSizes() {
  sizes_.resize(lines_.size() * length_);
  const double most = std::ldexp(1.0, width_);
  for (size_t i = 0; i < lines_.size(); ++i) {
    double* sizes = &sizes_[i * length_];
    for (int64_t s = lines_[i].slice_count - 1; s >= 0; --s) {
      const double* slice = &slices_[(lines_[i].first_slice + s) * length_];
      const double cap = s == 0 ? most : 1;
      for (int64_t term = 0; term < length_; ++term)
        sizes[term] = std::min(cap, sizes[term] + std::abs(slice[term]));
    }
  }
}

}  // namespace hloracle
