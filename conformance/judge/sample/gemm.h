// A matrix product that adds its terms in exactly the order that it is given.
#pragma once

#include "conformance/judge/contract/rounding_model.h"
#include "interpreter/oracle/native_product.h"

namespace hloracle {

struct GemmSummation {
  ProductMethod method;
  Dims group_ends;         // the terms up to each end are summed in order, and then those sums are
  bool fused = true;       // if not, each product is rounded to f32 first
  double flush_below = 0;  // smaller products and partial sums become zero
  std::optional<FloatFormat> terms{};  // each product is rounded to this
};

// The sums in row-major order, in f32 or f64.
Literal OrderedGemm(int64_t batches, const GemmOperand& rows, const GemmOperand& columns,
                    const GemmSummation& summation);

}  // namespace hloracle
