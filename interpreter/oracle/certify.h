// Raises the working precision until every result is known to the last bit.
#pragma once

#include <functional>

#include "interpreter/oracle/exact_domain.h"

namespace hloracle {

struct SettledPart {
  enum State : uint8_t {
    kDecided,
    kStuck,  // halfway between two floats as far as can be seen, or beyond MPFR's range
    kOpen,
  };
  uint64_t bits;  // the best guess, unless it is decided
  State state;
};

SettledPart SettlePart(Type type, const Interval& value, int64_t bits);

// Runs `compute` as often as it takes. The outputs are flat arrays. Between passes `narrow` is told which
// outputs are certified, and `compute` may then give null for those.
using Narrowing = std::function<void(const std::vector<bool>& certified)>;
OracleResult Certify(const std::function<Value(ExactDomain&)>& compute, const OracleOptions& options,
                     const InstructionSet& final_steps = {}, const Narrowing& narrow = {},
                     ProgramOutline outline = {});

}  // namespace hloracle
