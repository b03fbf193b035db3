// Decides whether outputs keep a contract. It chooses the reference and how much evidence to gather from what
// the program costs, and keeps both for the next answer.
#pragma once

#include <memory>
#include <optional>
#include <string_view>

#include "conformance/judge/contract/contract.h"
#include "conformance/judge/contract/rewrites.h"
#include "conformance/judge/verdict/calibration.h"
#include "interpreter/oracle/oracle.h"
#include "reports/result.h"

namespace hloracle {

class AllowedOutputs;
struct EvidencePlan;
struct Reference;
struct WideRun;

enum class ReferenceChoice : uint8_t {
  kAuto,  // certified where that is cheap
  kCertified,
  kEstimated,  // and certified where the estimate cannot decide
};

struct JudgeOptions {
  ReferenceChoice reference = ReferenceChoice::kAuto;
  std::optional<double> min_bits{};  // an output that is checked to fewer is inconclusive
  // The share of the usual budget for evidence. Each piece of a large program gets a small one.
  double effort = 1;
  double usual_min_bits = 1;  // without `min_bits`; half the bits of a type that has under twice as many

  double LeastBits(Type type) const {
    return min_bits.value_or(IsInexact(type) ? std::clamp(FormatOf(type).precision / 2.0, 1.0, usual_min_bits)
                                             : 0);
  }
};

class Judge {
 public:
  Judge(const Module& module, std::vector<Literal> arguments, OracleOptions options,
        JudgeOptions judging = {});
  ~Judge();

  // With calls and fusions inlined, so that rewrites are recognised across them.
  const Module& module() const { return module_; }
  const std::vector<Literal>& arguments() const { return arguments_; }
  const OracleOptions& options() const { return options_; }
  const JudgeOptions& judging() const { return judging_; }
  // After a call was cut short, and may have left a reference half made.
  void Forget();

  // The oracle's result, whatever it costs.
  const OracleResult& exact();
  const Reference& reference();
  // The same if no conversion among f64, f32, bf16 and f16 rounded.
  const Reference& unrounded();
  // Spares it a run, unless f64 is too short for that reference or a certified one is asked for.
  void OfferUnrounded(WideRun run);
  // The share of the usual budget that each instruction can have, if all are judged one by one.
  double EffortPerInstruction();

  // It stays valid until something else is asked for.
  const AllowedOutputs& Allowed(const Contract& contract, std::string_view level,
                                const Margins& margins = kOfExecution);
  // Fills in the verdicts, the error figures and the worst elements. The outputs must have the right shapes.
  Result Assess(const std::vector<Literal>& outputs, const Contract& contract, std::string_view level,
                const Margins& margins = kOfExecution);
  // For a costly program whose unrounded run was offered: a pass that the first samples vouch for, since more
  // could only widen the limits. Its outputs have no checked bits.
  std::optional<Result> PassAtFirstLook(const std::vector<Literal>& outputs, const Contract& contract,
                                        Margins margins);

 private:
  struct State;
  // Of the most that the oracle and the bound may cost and still be cheap.
  double Share(double cost) const;
  std::optional<Reference> CheapOracle();
  bool MeasuresOnDemand() const;
  std::optional<Reference> EstimateInF64();
  bool Measure(Reference& estimate, const Dims& outputs) const;
  std::optional<Reference> EstimateInPairs();
  std::optional<Reference> EstimateIn128Bits();
  std::optional<Reference> OracleAtAnyCost();
  EvidencePlan PlanEvidence(const Margins& margins) const;
  bool ReferenceDecides();
  bool IsWideRunEnough() const;

  Module module_;
  std::vector<Literal> arguments_;
  OracleOptions options_;
  JudgeOptions judging_;
  std::unique_ptr<State> state_;
};

}  // namespace hloracle
