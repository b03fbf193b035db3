// What the proven bound says of each element of an output, measured from the reference.
#pragma once

#include "conformance/judge/bound/proven_bound.h"
#include "conformance/judge/reference/errors.h"

namespace hloracle {

struct ProvenElement {
  double radius =
      HUGE_VAL;  // no finite answer that passes is further from the exact value, or from its choice
  bool is_open = false;
  bool may_elude_samples = false;
  bool may_be_flushed = false;
  bool may_leave_range = false;  // it should be finite, and need not be
  bool is_settled = false;       // the set is so small that samples can add nothing
  bool is_narrow = false;        // it fixes at least the leading bit
  bool eludes_samples = false;
};

std::vector<ProvenElement> ProvenElementsOf(const Bound& bound, size_t output, const ExactOutput& exact);

}  // namespace hloracle
