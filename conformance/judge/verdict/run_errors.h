// The errors of an output in each sample and stress run, until it is known which elements count.
#pragma once

#include <functional>

#include "conformance/judge/verdict/element_limit.h"
#include "conformance/judge/verdict/group_limits.h"

namespace hloracle {

// The step between the elements that stand for all in a quantile.
inline size_t StepOfSome(size_t size) { return (size >> 16) | 1; }
// Of the errors that are not zero.
PackedError QuantileOf(const PackedErrors& errors, double share);

class RunErrors {
 public:
  // To save memory, it may sum early: a run then keeps only its largest errors, and the sums of the rest.
  // Those include any that turn out not to count, and only the sum of the whole is corrected for that.
  RunErrors(const ExactOutput& exact, bool sums_early);

  // Leaves `errors` to be filled again.
  void Add(PackedErrors& errors);
  // One that counts in the sums alone.
  void AddFloor(PackedErrors errors) { runs_.push_back({.kept = std::move(errors)}); }

  int count() const { return static_cast<int>(runs_.size()); }
  PackedError median_of_first() const { return QuantileOf(runs_[0].some, 0.5); }

  // `keep` zeroes the errors of the elements that do not count. `is_loose` is set if those were most of a
  // sum.
  std::vector<RunSummary> Summarise(const std::function<bool(int64_t)>& counts,
                                    const std::function<void(PackedErrors&)>& keep, bool& is_loose);

  PackedErrors worst;             // finite, of any run
  BufferVector<Sampled> sampled;  // nothing, exact, scattered or not finite

 private:
  struct Run {
    PackedErrors some;
    PackedErrors kept;
    // If it is summed early:
    std::optional<GroupSquares> squares;
    PackedError most_summed = 0;
    BufferVector<uint32_t> places;  // of the larger ones, which are all that is kept
  };

  Dims dims_;
  bool sums_early_;
  std::vector<Run> runs_;
};

}  // namespace hloracle
