// Tests in the directions where rounding is quiet, which see faults that are within its noise in size. They
// read a part of the output, and count errors from the unrounded value.
#pragma once

#include <functional>

#include "conformance/judge/contract/contract.h"
#include "conformance/judge/reference/errors.h"
#include "conformance/judge/verdict/calibration.h"

namespace hloracle {

// The slope that functions and rewrites may give an output, if they all err one way. It is infinite if a
// library may choose its own algorithm, as for a solve.
double SlopeOfBudgets(const Module& module, const Contract& contract, const Margins& margins);

class QuietTests {
 public:
  // The samples have these places of the output.
  QuietTests(const Shape& output, const Strided& places);

  void Add(const Literal& values, const ExecutionStyle& style);
  // Errors count from these values, in the elements that `counts`.
  void SetReference(const ExactOutput& unrounded, const std::function<bool(int64_t)>& counts);

  struct Measure {
    double value = 0;
    double limit = HUGE_VAL;
    bool fails() const { return std::abs(value) > limit; }
  };
  // By how much the values are too large, as a share of the reference. Rounding to nearest has no slope.
  Measure Slope(const Literal& values, double of_budgets) const;
  // The error within the rows over that of the best sample, or else of the calibrated runs. Without each
  // row's shift and the few directions that hold most of the rest, it hardly varies among executions.
  Measure Rows(const Literal& values, double margin, bool is_calibrated) const;

 private:
  struct Picks {
    Picks() = default;
    explicit Picks(const Strided& places);

    Dims in_output;  // row by row
    Dims in_places;
    int64_t columns = 1;
    std::vector<double> exact;  // zero where an element does not count
  };

  Type type_;
  Picks whole_;
  Picks sampled_;
  std::vector<Literal> samples_;
  std::vector<Literal> calibrated_;
};

}  // namespace hloracle
