// The tests that one output must pass, and how much they check. Both follow from the program, its inputs and
// the contract, and not from an answer. The output is checked to b bits if an RMS error of 2^−b of its RMS,
// in its checked elements, breaks a limit.
#pragma once

#include <functional>

#include "conformance/judge/sample/dependence.h"
#include "conformance/judge/verdict/answer_sets.h"
#include "conformance/judge/verdict/calibration.h"
#include "conformance/judge/verdict/element_limit.h"
#include "conformance/judge/verdict/group_limits.h"
#include "conformance/judge/verdict/proven_elements.h"
#include "conformance/judge/verdict/run_errors.h"

namespace hloracle {

// What is known of an output's conforming errors.
struct OutputEvidence {
  OutputPath path;
  std::vector<ProvenElement> proven;  // empty without a bound
  RunErrors runs;                     // the samples, and then the stress runs
  int samples = 0;
  bool met_elusive_step = false;
  bool may_flush = false;
  const PackedErrors* reference_errors = nullptr;
  Margins margins;
};

struct Coverage {
  int64_t checked = 0;  // none of these three counts a constant element twice
  int64_t constant = 0;
  int64_t open = 0;      // unchecked, because HLO leaves them open
  bool is_zero = false;  // every finite element that is not constant should be zero
  bool has_nonfinite = false;
  std::optional<double> bits;
  // The error of an estimated reference, as a share of the worst sample's and of the output's size.
  double reference_error = 0;
  double relative_reference_error = 0;
};

struct UntypicalErrors {
  Dims elements;  // that are beyond their own limits
  std::optional<GroupExcess> group;
  int64_t worst_in_group = 0;
};

class OutputLimits {
 public:
  // It costs a sample, so it is called only if the program is small, or if the answer could change a verdict.
  using FindConstants = std::function<std::vector<bool>()>;
  // What `exact` refers to, and the sets, must outlive this.
  OutputLimits(const ExactOutput& exact, OutputEvidence evidence, const AnswerSets& sets,
               const FindConstants& find_constants);

  const Coverage& coverage() const { return coverage_; }
  const std::vector<ProvenElement>& proven() const { return proven_; }
  // Whether the checked bits say nothing of it, although it varies.
  bool IsUnchecked(int64_t element) const { return roles_[element] > Role::kConstant; }
  bool IsSummed(int64_t element) const { return hloracle::IsSummed(roles_[element], sampled_[element]); }
  Sampled sampled(int64_t element) const { return sampled_[element]; }
  const PackedErrors& worst() const { return worst_; }
  bool tests_rms() const { return groups_.has_value(); }
  const GroupLimits& groups() const { return *groups_; }
  bool has_loose_sums() const { return has_loose_sums_; }

  // The elements that are none of the answers that they may have.
  Dims Unexplained(const Literal& values) const;
  // The statistical test. The proven bound has its own.
  UntypicalErrors Test(const Literal& values) const;

 private:
  void ReadSamples(const OutputEvidence& evidence, const PackedErrors& least);
  struct LimitBlock;
  void LimitsOf(int64_t first, int64_t count, const double* sizes, const OutputScale& scale,
                LimitBlock& limits) const;
  void KeepSummed(PackedErrors& errors) const;
  OutputScale MeasureScale(const OutputEvidence& evidence) const;
  void AssignRoles();
  bool ConstantsMatter() const;
  void MeasureCoverage(const PackedErrors* reference_errors);

  ExactOutput exact_;
  FloatGrid grid_;
  const AnswerSets& sets_;
  std::vector<ProvenElement> proven_;
  BufferVector<Sampled> sampled_;
  PackedErrors worst_;  // finite, of any run
  BufferVector<Role> roles_;
  OutputScale scale_;
  std::optional<GroupLimits> groups_;
  bool has_loose_sums_ = false;
  Coverage coverage_;
};

}  // namespace hloracle
