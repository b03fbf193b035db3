// What one contract allows a program to return on given inputs. Backends that share the contract and the
// level share this.
#pragma once

#include <memory>

#include "conformance/judge/reference/reference.h"
#include "conformance/judge/verdict/logits.h"
#include "conformance/judge/verdict/output_limits.h"
#include "conformance/judge/verdict/quiet_tests.h"

namespace hloracle {

// How much evidence a program can afford. It follows from what the program costs, never from an answer.
struct EvidencePlan {
  bool proves_bound = true;
  bool can_afford_bound = true;  // if only the bound can say which elements the samples speak for
  int samples = kMostSamples;
  Limits of_samples;
  bool met_open_result = false;  // which only the bound can judge
  bool is_deep = false;
  Margins margins;
  bool sums_early = false;  // large outputs may, as RunErrors says
  Dims never_summed_early;  // outputs
  bool may_pool = false;    // the samples may run on a part, as PoolErrors says
  // It is called for the outputs of an estimate that are not yet measured, and that the samples leave in
  // doubt.
  std::function<bool(const Dims&)> measure_reference;
};

class AllowedOutputs {
 public:
  // The module has its calls inlined and its level set. The arguments and the reference must outlive this.
  AllowedOutputs(Module module, const std::vector<Literal>& arguments, Contract contract,
                 const Reference& reference, const EvidencePlan& plan, const Limits& limits);
  AllowedOutputs(const AllowedOutputs&) = delete;
  AllowedOutputs& operator=(const AllowedOutputs&) = delete;

  const Module& module() const { return module_; }
  const std::vector<Literal>& arguments() const { return arguments_; }
  const Contract& contract() const { return contract_; }
  const Reference& reference() const { return reference_; }
  const EvidencePlan& plan() const { return plan_; }
  // Null if the program is too large for one.
  const Bound* bound() const { return bound_.get(); }
  const OutputLimits& limits_of(size_t output) const { return outputs_[output]; }

  // The outputs whose limits are looser for being summed early.
  Dims WithLooseSums() const;
  // Of the outputs that the samples saw only a part of. If there are any, only a pass means anything.
  int64_t pooled_elements() const;
  // Whether the elements of that part are within their own limits, which may be tighter than the pooled ones.
  bool HoldsInPart(const std::vector<Literal>& answers) const;

  // With the elements whose order is free put into the reference's.
  std::vector<Literal> InOrderOfReference(std::vector<Literal> answers) const;
  // If a few elements of an answer are not among those seen, runs further samples until they are.
  void SearchFor(size_t output, const Literal& answer);
  // What the quiet tests find in an answer, in words; or nothing. It may run further samples.
  std::string QuietFaultIn(size_t output, const ExactOutput& unrounded, const Literal& answer);
  std::optional<LogitFigures> AsLogits(size_t output, const ExactOutput& unrounded,
                                       const Literal& answer) const {
    return logits_.contains(output) ? logits_.at(output).Measure(unrounded, answer) : std::nullopt;
  }

 private:
  struct SampledPart {
    Reference reference;
    std::vector<Strided> places;
    std::vector<AnswerSets> sets;
    std::map<size_t, OutputLimits> limits;  // of the outputs that are cut
  };

  OutputEvidence EmptyEvidence(const OutputPath& path, const ExactOutput& exact, bool sums_early) const;
  // Forgets any earlier samples. Those to come have these places of each output, as the reference has.
  std::vector<OutputEvidence> Begin(const Reference& sampled, const std::vector<Strided>& places);
  void SetLimitsFromWhole();
  // False, with no limits set, unless a part settles them.
  bool SetLimitsFromPart();
  bool SetPooledLimits();
  void AddLimits(OutputEvidence evidence);
  void Prove(std::vector<OutputEvidence>& evidence);
  bool NeedsSamples(const std::vector<OutputEvidence>& evidence) const;
  void RunSamples(std::vector<OutputEvidence>& evidence, const Reference& sampled);
  // Nothing if its loops do not end: that execution shows nothing.
  std::optional<Sample> TrySample(const ExecutionStyle& style) const;
  std::vector<bool> ConstantsOf(size_t output);

  Module module_;
  Module rewritten_;  // or its part, if the limits are pooled
  const std::vector<Literal>& arguments_;
  Contract contract_;
  const Reference& reference_;
  EvidencePlan plan_;
  Limits limits_;
  std::unique_ptr<Bound> bound_;
  std::optional<std::vector<std::vector<bool>>> constants_;
  std::vector<AnswerSets> sets_;
  std::vector<FreeOrder> orders_;
  std::vector<QuietTests> quiet_;
  std::map<size_t, LogitRows> logits_;
  double slope_of_budgets_ = SlopeOfBudgets(rewritten_, contract_, plan_.margins);
  std::optional<SampledPart> part_;
  int search_runs_ = 0;
  int calibrated_runs_ = 0;
  std::vector<OutputLimits> outputs_;
};

}  // namespace hloracle
