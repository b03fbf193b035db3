// The bound of one elementwise op on a large array. An ordinary element passes if the reference shows it to
// be within the op's budget. The rest are put to the proven bound, so it alone can fail one.
#pragma once

#include "conformance/judge/bound/proven_bound.h"
#include "conformance/judge/reference/errors.h"

namespace hloracle {

// Null for any other program. All that is passed must outlive it.
std::unique_ptr<Bound> ScreenedBoundOf(const Module& rewritten, const std::vector<Literal>& arguments,
                                       const Contract& contract, const ExactOutput& exact,
                                       const Limits& limits);

}  // namespace hloracle
