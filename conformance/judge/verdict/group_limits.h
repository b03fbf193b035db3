// Limits on the RMS error of an output, and of each of its rows, channels and batch entries, from the errors
// of samples. A fault that is confined to one of those hides in the whole, and stands out there.
#pragma once

#include <optional>
#include <string>

#include "conformance/judge/reference/packed_errors.h"
#include "conformance/judge/verdict/calibration.h"

namespace hloracle {

// The factor by which one more draw from a normal distribution exceeds the largest of `samples` draws, in any
// of `tests` trials, with a chance below 10⁻⁵.
double FactorForFewSamples(int samples, double tests);

// A way to divide an output: element i is in group (i / stride) mod count.
struct Grouping {
  int64_t stride;
  int64_t count;
  int64_t GroupOf(int64_t element) const { return element / stride % count; }
};

// In each group, of the errors times the scale.
std::vector<double> SumSquares(const PackedErrors& errors, const Grouping& grouping, double scale);

struct GroupExcess {
  double ratio;  // the RMS error over its limit
  Grouping grouping;
  int64_t group;
  std::string place;  // "[5,:]", or empty for the whole output
};

// For each grouping of an output, the sum of the squared errors of each group. The first has one group.
struct GroupSquares {
  // No error is infinite. They are multiplied by the scale, which keeps their squares within the range of a
  // double.
  GroupSquares(const Dims& dims, const PackedErrors& errors, double scale);
  // A scale that suits these.
  static double ScaleFor(const PackedErrors& errors);

  void Add(int64_t element, PackedError error);

  double scale;
  std::vector<Grouping> groupings;
  std::vector<std::vector<double>> sums;
};

// What is left of the errors of one run. Those that take no part are zero.
struct RunSummary {
  GroupSquares squares;
  PackedErrors some;  // evenly spread
};

class GroupLimits {
 public:
  // The first `samples` runs are of conforming executions, and the rest only raise the limits.
  GroupLimits(Dims dims, std::vector<RunSummary> runs, int samples, const Margins& margins);

  // The limit on the sum of squared errors of the whole output.
  long double squares() const { return static_cast<long double>(limits_[0][0]) / scale_ / scale_; }
  // That of the worst sample.
  long double worst_squares() const { return squares() / (factor_ * factor_); }
  double factor() const { return factor_; }

  // The whole output if that is beyond its limit, else the group that is furthest beyond, if any is.
  std::optional<GroupExcess> Test(const PackedErrors& errors) const;

 private:
  double WholeFactor(const std::vector<RunSummary>& runs, int samples) const;
  std::string PlaceOf(const Grouping& grouping, int64_t group) const;

  Dims dims_;
  double scale_ = HUGE_VAL;  // as in GroupSquares
  double factor_ = kRmsFactor;
  std::vector<std::vector<double>> limits_;
};

}  // namespace hloracle
