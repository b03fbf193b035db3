#include "conformance/judge/verdict/group_limits.h"

#include <cfloat>
#include <numbers>
#include <numeric>

#include "interpreter/support/text.h"

namespace hloracle {
namespace {

constexpr int64_t kShortestVector = 16;

// Each index of one axis, and each index of all the axes up to one: channels, and rows.
std::vector<Grouping> GroupingsOf(const Dims& dims) {
  const int64_t size = Product(dims);
  std::vector<Grouping> groupings{{size, 1}};
  int64_t stride = size;
  for (const int64_t length : dims) {
    stride /= length;
    if (length == 1 || length == size) continue;
    groupings.push_back({stride, length});
    if (stride > 1 && size / stride > length) groupings.push_back({stride, size / stride});
  }
  return groupings;
}

double MedianOf(std::vector<double> values) {
  const auto middle = values.begin() + std::ssize(values) / 2;
  std::nth_element(values.begin(), middle, values.end());
  return *middle;
}

// The two largest sums of squares that any run has in each group.
struct WorstTwo {
  std::vector<double> first;
  std::vector<double> second;

  void Add(const std::vector<double>& sums) {
    first.resize(sums.size(), DBL_MIN);
    second.resize(sums.size(), DBL_MIN);
    for (size_t g = 0; g < sums.size(); ++g) {
      second[g] = std::max(second[g], std::min(first[g], sums[g]));
      first[g] = std::max(first[g], sums[g]);
    }
  }

  // How far a run stands out in any group, when it is judged by the others and by a floor.
  double LargestLead(double floor) const {
    double lead = 1;
    for (size_t g = 0; g < first.size(); ++g) lead = std::max(lead, first[g] / std::max(second[g], floor));
    return std::sqrt(lead);
  }
};

// The errors in a group may all be one error, as when they share a wrong normaliser, and groups are many. So
// the factor is calibrated by leaving each run out in turn. A group is held to the lesser of two limits: one
// from its own errors, and one that is no less than a typical group's and so needs a smaller factor.
std::vector<double> LimitsOfGroups(const WorstTwo& worst, double whole_factor, int samples) {
  const int64_t count = std::ssize(worst.first);
  const double own_factor = std::max(5.0 / 3 * whole_factor,
                                     std::min(3 * worst.LargestLead(0), FactorForFewSamples(samples, count)));
  const double typical = MedianOf(worst.first);
  const double pooled_factor = count < kFewestGroupsToPool
                                   ? own_factor
                                   : std::max(4.0 / 3 * whole_factor, 2 * worst.LargestLead(typical));
  std::vector<double> limits;
  for (const double own : worst.first)
    limits.push_back(
        std::min(own_factor * own_factor * own, pooled_factor * pooled_factor * std::max(own, typical)));
  return limits;
}

}  // namespace

// The largest of n draws is below x with a chance of at most (x·√(2/π))ⁿ, and the mean of |z|ⁿ is
// 2^(n/2)·Γ((n+1)/2)/√π.
double FactorForFewSamples(int samples, double tests) {
  const double moment = std::pow(4 / std::numbers::pi, samples / 2.0) * std::tgamma((samples + 1) / 2.0) *
                        std::numbers::inv_sqrtpi;
  return std::pow(moment * tests / kFalseAlarmChance, 1.0 / samples);
}

std::vector<double> SumSquares(const PackedErrors& errors, const Grouping& grouping, double scale) {
  const auto square = [scale](PackedError error) {
    return Unpacked(error) * scale * (Unpacked(error) * scale);
  };
  std::vector<double> sums(grouping.count);
  for (const PackedError* next = errors.data(); next != errors.data() + errors.size();) {
    if (grouping.stride == 1 && grouping.count >= kShortestVector) {
      ForEachLane(grouping.count, [=, sum = sums.data()](int64_t g) { sum[g] += square(next[g]); });
      next += grouping.count;
      continue;
    }
    for (double& sum : sums) {
      const auto term = [=](int64_t i) { return square(next[i]); };
      if (grouping.stride >= kShortestVector) sum += SumOfLanes(grouping.stride, term);
      for (int64_t i = 0; grouping.stride < kShortestVector && i < grouping.stride; ++i) sum += term(i);
      next += grouping.stride;
    }
  }
  return sums;
}

double GroupSquares::ScaleFor(const PackedErrors& errors) {
  const PackedError largest = Vectorised([&] {
    PackedError most = 0;
    for (const PackedError error : errors) most = std::max(most, WithoutSign(error));
    return most;
  });
  return 1 / std::clamp(Unpacked(largest), DBL_MIN, 0x1p1000);
}

GroupSquares::GroupSquares(const Dims& dims, const PackedErrors& errors, double scale)
    : scale(scale), groupings(GroupingsOf(dims)), sums(groupings.size()) {
  const int64_t first = groupings.size() > 1 ? 1 : 0;
  ParallelFor(std::ssize(sums) - first, errors.size() < 1 << 16 ? std::ssize(sums) : 1,
              [&](int64_t begin, int64_t end) {
                for (int64_t g = first + begin; g < first + end; ++g)
                  sums[g] = SumSquares(errors, groupings[g], scale);
              });
  if (first == 1) sums[0] = {std::reduce(sums[1].begin(), sums[1].end())};
}

void GroupSquares::Add(int64_t element, PackedError error) {
  const double scaled = Unpacked(error) * scale;
  for (size_t g = 0; g < sums.size(); ++g)
    sums[g][g == 0 ? 0 : groupings[g].GroupOf(element)] += scaled * scaled;
}

GroupLimits::GroupLimits(Dims dims, std::vector<RunSummary> runs, int samples, const Margins& margins)
    : dims_(std::move(dims)) {
  for (const RunSummary& run : runs) scale_ = std::min(scale_, run.squares.scale);
  // An answer that fails as another program's is judged as an execution too, and that allows for few samples.
  factor_ = margins.pooled ? margins.pooled->whole
                           : std::max(margins.rms, margins.is_other ? 0 : WholeFactor(runs, samples));
  for (size_t g = 0; g < runs[0].squares.sums.size(); ++g) {
    WorstTwo worst;
    for (RunSummary& run : runs) {
      const double ratio = scale_ / run.squares.scale;
      for (double& sum : run.squares.sums[g]) sum = sum * ratio * ratio;
      worst.Add(run.squares.sums[g]);
    }
    if (margins.is_first_look || margins.pooled) worst.second = worst.first;
    limits_.push_back(
        g == 0 ? std::vector{factor_ * factor_ * worst.first[0]}
               : LimitsOfGroups(worst, margins.pooled ? margins.pooled->groups : factor_, samples));
  }
}

// The more independent errors an output has, the less its RMS error varies. In ν dimensions, the median of
// the squared cosine between two runs is about 0.45/ν.
double GroupLimits::WholeFactor(const std::vector<RunSummary>& runs, int samples) const {
  std::vector<double> cosines{};
  for (int r = 1; r < samples; ++r) {
    double across = 0;
    std::array squares{DBL_MIN, DBL_MIN};
    for (size_t i = 0; i < runs[r].some.size(); ++i) {
      const double a = Unpacked(runs[r - 1].some[i]) * scale_;
      const double b = Unpacked(runs[r].some[i]) * scale_;
      across += a * b;
      squares = {squares[0] + a * a, squares[1] + b * b};
    }
    cosines.push_back(across == 0 ? 1 : across / squares[0] * (across / squares[1]));
  }
  const double dimensions = cosines.empty() ? 1 : std::max(1.0, 0.45 / MedianOf(cosines));
  return std::pow(FactorForFewSamples(samples, 1), 1 / std::sqrt(dimensions));
}

std::string GroupLimits::PlaceOf(const Grouping& grouping, int64_t group) const {
  std::vector<std::string> indices;
  int64_t stride = Product(dims_);
  for (const int64_t length : dims_) {
    stride /= length;
    const bool fixed = stride >= grouping.stride && stride < grouping.stride * grouping.count;
    indices.push_back(fixed ? std::to_string(group * grouping.stride / stride % length) : ":");
  }
  return "[" + Join(indices, ",") + "]";
}

std::optional<GroupExcess> GroupLimits::Test(const PackedErrors& errors) const {
  const auto [scale, groupings, sums] = GroupSquares(dims_, errors, scale_);
  GroupExcess worst{std::sqrt(sums[0][0] / limits_[0][0]), groupings[0], 0};
  if (worst.ratio > 1) return worst;
  for (size_t g = 1; g < groupings.size(); ++g) {
    for (int64_t group = 0; group < groupings[g].count; ++group) {
      const double ratio = std::sqrt(sums[g][group] / limits_[g][group]);
      if (ratio > worst.ratio) worst = {ratio, groupings[g], group};
    }
  }
  if (worst.ratio <= 1) return std::nullopt;
  worst.place = PlaceOf(worst.grouping, worst.group);
  return worst;
}

}  // namespace hloracle
