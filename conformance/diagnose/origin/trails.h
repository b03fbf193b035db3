// Runs in which each NaN and infinity carries where it was born, and how it has come this far.
#pragma once

#include "conformance/diagnose/blame/sites.h"
#include "conformance/judge/sample/sample_domain.h"

namespace hloracle {

inline bool HasNanPart(std::complex<double> z) { return std::isnan(z.real()) || std::isnan(z.imag()); }
inline bool IsFiniteValue(std::complex<double> z) {
  return std::isfinite(z.real()) && std::isfinite(z.imag());
}

struct Birth {
  const Instruction* instruction;
  bool from_range;  // it overflowed, or an operand had underflowed
};

struct BornValue {
  std::complex<double> value;
  std::optional<Birth> birth;
};

// What a run in this domain has at each (output, element). Throws LimitError if it does not end.
std::vector<BornValue> BirthsIn(PackedDomain& values, const Module& module,
                                const std::vector<Literal>& arguments, const Limits& limits,
                                const std::vector<std::pair<size_t, int64_t>>& elements);

struct ExplainedProgram {
  const Module& module;  // with its calls inlined and its level set
  const Sites& sites;
  const std::vector<Literal>& arguments;
  const Contract& contract;
  const Limits& limits;
};

struct Trail {
  struct Step {
    const Instruction* instruction;
    double value;
    bool meets_zero;  // it multiplies a zero, or divides one
  };
  std::vector<Step> steps;  // from the birth on; each instruction once, however often a loop runs it
  int64_t run = 0;          // how often the first has run before
  Dims iteration;           // of each loop around it
  size_t leaf = 0;          // of its value, if that is a tuple
  int64_t element = 0;      // in row-major order
};

// The trail of an element of an output from `birthplace`, if it has one in this execution. Throws LimitError
// if there are too many trails to keep.
std::optional<Trail> FollowTrail(const ExplainedProgram& program, const ExecutionStyle& style,
                                 const Instruction& birthplace, int64_t output, int64_t element);

}  // namespace hloracle
