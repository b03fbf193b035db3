// Runs a case on backends and judges what they return.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string_view>
#include <vector>

#include "backends/backend.h"
#include "conformance/cases/inputs/case.h"
#include "conformance/judge/contract/contract.h"
#include "conformance/judge/verdict/judge.h"
#include "interpreter/hlo/level.h"
#include "interpreter/oracle/oracle.h"
#include "reports/result.h"

namespace hloracle {

class Truth;

// An error of a sixteenth is the least that anyone would call a wrong result.
inline constexpr double kUsualMinBits = 4;

struct CheckOptions {
  OracleOptions oracle;              // its limits hold for the backend and the judge too
  std::optional<Contract> contract;  // in place of the backend's own
  // Blame, origins, ill-conditioning and "acts like". These run the backend or the oracle again.
  bool explain = true;
  bool trace = false;
  JudgeOptions judging;
  bool finite = false;  // a NaN or an infinity in an output fails, even if the program asks for it
  // Outputs that were computed elsewhere are of another program, which may round in other places.
  bool of_other_program = false;
  // Where the outputs are checked to few bits, Harness::Check judges each step too.
  bool steps = true;
};

// As much of a module's text as a result keeps. The replay command leads to the rest.
std::string HloToShow(const Module& module);

// The reference is computed once, and serves every backend and level. The case must outlive this.
class Checker {
 public:
  // A tool that checks many programs, or records their bits, is content with the outputs and with one bit.
  enum Depth : uint8_t { kOutputs, kInDepth };
  explicit Checker(const Case& checked, CheckOptions options = {}, Depth depth = kOutputs);
  ~Checker();

  // A backend that refuses, fails or runs out of time gives a verdict, not an exception. What it returned
  // is stored in `execution`, if that is given.
  Result Check(Backend& backend, std::string_view level = kAsWritten, Execution* execution = nullptr);

  // Judges outputs that were computed elsewhere.
  Result CheckOutputs(const std::vector<Literal>& outputs, const Contract& contract,
                      std::string_view level = kAsWritten);

  // The oracle's result, whatever it costs.
  const OracleResult& exact();
  // A costly program may then pass at a first look, without checked bits or an explanation.
  void OfferUnrounded(WideRun run);

 private:
  Execution RunAndPrepare(Backend& backend, const Module& module, const Contract& contract,
                          std::string_view level);
  Result Assess(const std::vector<Literal>& outputs, Contract contract, std::string_view level);
  Result AssessEither(const std::vector<Literal>& outputs, Contract& contract, std::string_view level,
                      Margins& margins);
  void Explain(const std::vector<Literal>& outputs, const Contract& contract, std::string_view level,
               const Margins& margins, Result& result);
  void CheckSteps(Backend& backend, const Contract& contract, std::string_view level,
                  const std::vector<Literal>& outputs, Result& result);
  void Investigate(Backend& backend, const Contract& contract, std::string_view level, Result& result);
  // Fills in what the case and the level say about a result.
  void Label(Result& result, std::string_view level) const;

  const Case& case_;
  CheckOptions options_;
  // Whether the judge may start while a backend runs. A refusal cuts that short, so not once it has work to
  // lose.
  bool prepares_;
  std::unique_ptr<Judge> judge_;
  std::unique_ptr<Truth> truth_;
  bool takes_first_look_ = false;
};

}  // namespace hloracle
