// The rewrite `remainder-by-quotient`.
#pragma once

#include "interpreter/hlo/module.h"

namespace hloracle {

// Writes each remainder of floats as x − y·trunc(x/y) where that is finite. In exact arithmetic the two are
// equal, so what the bound and the samples allow for the formula includes the exact remainder.
void AllowRemaindersByQuotient(Module& module);

}  // namespace hloracle
