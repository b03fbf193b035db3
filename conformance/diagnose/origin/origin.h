// Where the NaN or infinity in an output was born, and why.
#pragma once

#include "conformance/diagnose/origin/trails.h"
#include "conformance/judge/verdict/allowed_outputs.h"

namespace hloracle {

// Fills in the origin of each output that is not finite, and the result's. An output that became so from
// finite inputs is no longer called exact. A NaN or infinity that is masked on the way is no origin.
void AddOrigins(const AllowedOutputs& allowed, const std::vector<Literal>& outputs, Result& result);

// The row-major position of the origin's element in its output.
int64_t ElementReached(const Module& module, const NonfiniteOrigin& origin);

// What no conforming execution gives is put down to the output's own instruction, until one is blamed.
void PlaceOriginsAtBlame(Result& result);

}  // namespace hloracle
