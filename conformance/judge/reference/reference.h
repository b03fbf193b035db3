// What outputs are compared with: the oracle's result, or an estimate from wider arithmetic.
#pragma once

#include <cmath>

#include "conformance/judge/reference/cost.h"
#include "conformance/judge/reference/packed_errors.h"
#include "conformance/judge/sample/sample_domain.h"

namespace hloracle {

struct Reference {
  ReferenceKind kind = ReferenceKind::kCertified;
  // Of an estimate in f64, `outputs` and `unrounded` are empty. In any estimate, an element is uncertified
  // where two runs differ in kind.
  OracleResult result;
  // The unrounded outputs, to the precision of f64; or of f32, for a large estimate of 16 bits or fewer.
  std::vector<Literal> wide;
  std::vector<Type> types;
  // Of an estimate: how far a second run, with other orders and stronger rounding errors, is from it. It is
  // empty for an output that is not measured.
  std::vector<PackedErrors> errors;

  ExactOutput Output(size_t output) const { return {result, output, wide[output], types[output]}; }
  // With these places of each output. No element may be uncertified.
  Reference At(const std::vector<Strided>& places) const;
};

Reference CertifiedReference(OracleResult result);

// One run in f64. It is the first half of an estimate, and shows what the program costs.
struct WideRun {
  std::vector<Literal> outputs;
  Work work;
  bool met_open_result = false;
};

WideRun RunWide(const Module& module, const std::vector<Literal>& arguments, const Limits& limits);

// Whether such a run computes a NaN or an infinity, as f64's own range may make it do. If not, those that it
// returns were given to it, as a mask's are, and only moved or passed through elementwise ops.
bool MakesNonfinite(const Module& module, const std::vector<Literal>& arguments, const Limits& limits);

// From one such run, whose own error is not measured.
Reference WideReference(const Module& module, std::vector<Literal> outputs);
// Keeps its large outputs of 16 bits or fewer in f32.
void SaveRoom(Reference& estimate);

// As a conversion to f32, bf16 or f16 does. Those to integers and to narrower floats are a quantiser.
bool RoundsOnlyToStore(const Instruction& step);
// Makes the identity of every such step, for the oracle and for runs in f64. Returns whether there is one.
bool SkipRoundings(Module& module);

// An estimate that is so near zero, beside its own error, is taken as zero.
template <typename Number>
bool IsLostInError(Number estimate, Number error) {
  return error > 0 && std::abs(estimate) <= 4 * error;
}

// Gives these outputs of an estimate in f64 or in pairs their errors, in place. False if the second run does
// not end.
bool MeasureEstimate(Reference& estimate, const Dims& outputs, Module module,
                     const std::vector<Literal>& arguments, const Limits& limits);

// An estimate in pairs of f64, which result.bits then says. Nothing if they lack an op of the
// program.
inline constexpr int64_t kBitsOfPairs = 106;
std::optional<Reference> PairEstimatedReference(const Module& module, const std::vector<Literal>& arguments,
                                                const Limits& limits, bool is_measured = true);

// A measured one in 128-bit arithmetic, which result.bits then says. It costs two passes of the oracle.
Reference LongEstimatedReference(const Module& module, const std::vector<Literal>& arguments,
                                 const OracleOptions& options);

}  // namespace hloracle
