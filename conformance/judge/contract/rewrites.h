// The rewrites that a contract lets a compiler make. Each is a row of the table in rewrites.cc.
#pragma once

#include "conformance/judge/contract/contract.h"

namespace hloracle {

std::vector<std::string> RewriteNames();

// Writes them into the module, as Slack says, so that the bound and the samples read one program. The bound
// takes the hull of a value's forms, and each sample picks one. A rewritten float counts only where both
// forms are finite: a rewrite may neither overflow nor give a number for a NaN.
Module WithRewrites(Module module, const Contract& contract);

// The one instruction that computes anything, if there is exactly one.
const Instruction* SoleInstruction(const Module& module);
inline bool IsOneFunction(const Module& module) {
  const Instruction* sole = SoleInstruction(module);
  return sole != nullptr && IsElementwise(sole->opcode);
}

}  // namespace hloracle
