// Spares the samples the work that is the same in all of them.
#pragma once

#include "interpreter/hlo/module.h"
#include "interpreter/support/limits.h"

namespace hloracle {

// Makes constants of the costly integers that depend on no float, as random bits are. HLO must leave none of
// them open.
void FoldCostlyIntegers(Module& module, const std::vector<Literal>& arguments, const Limits& limits);

}  // namespace hloracle
