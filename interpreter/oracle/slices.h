// Lines of a matrix in fixed point, cut into integer slices of a few bits each, with a radius for the rest.
#pragma once

#include <bit>
#include <optional>
#include <span>
#include <vector>

#include "interpreter/oracle/tiles.h"

namespace hloracle {

// Sums of this many products of two slices are integers below 2^53.
inline int SliceWidth(int64_t terms) {
  return (53 - static_cast<int>(std::bit_width(static_cast<uint64_t>(terms)))) / 2;
}

// With w for the width, a term is within radius·2^(radius_exponent − w) of its centre, which is the sum of
// slice[s]·2^(exponent − (s + 1)w). No slice, radius or size is above 2^w in magnitude.
struct SlicedLine {
  int64_t exponent = 0;
  std::optional<int64_t> radius_exponent;  // none if the line is exact
  int64_t first_slice = 0;
  int64_t slice_count = 0;
  uint8_t marks = 0;
  bool unknown = false;  // has a term that may or may not be finite
  bool special = false;  // not all bounded and finite; it has no slices
};

// Neighbouring lines of one batch. Each has only as many slices as its terms have known bits, and at most
// about `bits` of those.
class SlicedPanel {
 public:
  SlicedPanel() = default;
  SlicedPanel(const Lines& lines, const IntervalArray& array, int64_t first, int64_t count, int width,
              int64_t bits);

  // Fills sizes(), which is needed only against a panel that has radii.
  void BoundSizes();

  int64_t first() const { return first_; }
  const std::vector<SlicedLine>& lines() const { return lines_; }
  // These are matrices with a column for each term. The slices of all lines are stacked.
  const std::vector<double>& slices() const { return slices_; }
  const std::vector<double>& radii() const { return radii_; }  // empty if every line is exact
  const std::vector<double>& sizes() const { return sizes_; }  // bounds on the centres, in units of slice 0

 private:
  struct Ball;

  double* AddSlices(SlicedLine& line, int64_t count);
  bool CutDoubles(SlicedLine& line, std::span<double> terms);
  void CutIntervals(int64_t number, const IntervalArray& array, int64_t start, int64_t step);
  int64_t Scale(SlicedLine& line, const std::vector<Ball>& balls) const;
  void SetRadii(int64_t number, const std::vector<Ball>& balls);

  int64_t first_ = 0;
  int64_t length_ = 0;
  int width_ = 0;
  int64_t bits_ = 0;
  std::vector<SlicedLine> lines_;
  std::vector<double> slices_;
  std::vector<double> radii_;
  std::vector<double> sizes_;
};

}  // namespace hloracle
