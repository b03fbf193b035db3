#include "conformance/tools/advise/output_errors.h"

#include <algorithm>
#include <cmath>

#include "interpreter/support/error.h"

namespace hloracle {

double BitsOf(double error) { return error >= 1 ? 0 : std::min(-std::log2(error) / 2, 64.0); }

double BitsOf(std::span<const double> errors) { return BitsOf(*std::ranges::max_element(errors)); }

ErrorMeter::ErrorMeter(const Reference& reference, double bits)
    : reference_(reference), per_wrong_integer_(2 * std::exp2(-2 * bits)) {
  for (size_t o = 0; o < reference.wide.size(); ++o) {
    has_size_.push_back(is_integer(o) ? exact(o).size() > 0
                                      : MeasureErrors(exact(o), exact(o).Rounded()).exact_squares > 0);
  }
}

double ErrorMeter::OfOutput(const ExactOutput& exact, size_t output, const Literal& values) const {
  if (is_integer(output)) {
    int64_t wrong = 0;
    for (int64_t i = 0; i < values.size(); ++i)
      wrong += exact.is_certified(i) && exact.Distance(values, i) != 0 ? 1 : 0;
    return static_cast<double>(wrong) * per_wrong_integer_;
  }
  const ErrorFigures figures = MeasureErrors(exact, values);
  if (figures.nonfinite_mismatches > 0) return 1;
  if (!has_size(output) || figures.error_squares == 0) return 0;
  return static_cast<double>(std::min(figures.error_squares / figures.exact_squares, 1.0L));
}

OutputErrors ErrorMeter::Of(const std::vector<Literal>& values) const {
  if (values.size() != outputs())
    throw BackendError("there are {} outputs, but the module returns {}", values.size(), outputs());
  OutputErrors errors;
  for (size_t o = 0; o < outputs(); ++o) {
    if (values[o].type() != exact(o).type() || values[o].size() != exact(o).size()) {
      throw BackendError("output {} is {}, but the module returns {}", o,
                         values[o].shape().ToStringWithoutLayout(),
                         Shape(exact(o).type(), exact(o).dims()).ToStringWithoutLayout());
    }
    errors.push_back(OfOutput(reference_.Output(o), o, values[o]));
  }
  return errors;
}

OutputErrors ErrorMeter::Between(const std::vector<Literal>& base, const std::vector<Literal>& values) const {
  OracleResult as_exact;
  as_exact.unrounded.resize(outputs());
  as_exact.uncertified = reference_.result.uncertified;
  OutputErrors errors;
  for (size_t o = 0; o < outputs(); ++o)
    errors.push_back(OfOutput({as_exact, o, base[o], base[o].type()}, o, values[o]));
  return errors;
}

}  // namespace hloracle
