// The memory that judging a program takes, reckoned before any work is done on it.
#pragma once

#include "interpreter/hlo/module.h"
#include "interpreter/support/limits.h"

namespace hloracle {

// Throws LimitError if even the estimated reference and the fewest samples would not fit.
void CheckRoomToJudge(const Module& module, const Limits& limits);

// How many samples surely have room side by side.
int SamplesAtOnce(const Module& module, const Limits& limits);

}  // namespace hloracle
