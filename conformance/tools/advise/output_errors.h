// The error of each output as one number, on a scale where independent errors add up.
#pragma once

#include <span>
#include <vector>

#include "conformance/judge/reference/reference.h"

namespace hloracle {

// For floats, the square of the relative RMS error, and at most 1. An output that is exactly zero has none.
// For integers, a multiple of the wrong elements such that one of them already misses the bits asked for.
using OutputErrors = std::vector<double>;

double BitsOf(double error);
// Of the worst output.
double BitsOf(std::span<const double> errors);

class ErrorMeter {
 public:
  // The reference must outlive this.
  ErrorMeter(const Reference& reference, double bits);

  size_t outputs() const { return has_size_.size(); }
  ExactOutput exact(size_t output) const { return reference_.Output(output); }
  bool is_integer(size_t output) const { return !IsInexact(exact(output).type()); }
  // Not if it is empty, or of floats that are all zero or not finite.
  bool has_size(size_t output) const { return has_size_[output]; }

  // Throws BackendError if they have other shapes than the reference.
  OutputErrors Of(const std::vector<Literal>& values) const;
  OutputErrors Between(const std::vector<Literal>& base, const std::vector<Literal>& values) const;

 private:
  double OfOutput(const ExactOutput& exact, size_t output, const Literal& values) const;

  const Reference& reference_;
  double per_wrong_integer_;
  std::vector<bool> has_size_;
};

}  // namespace hloracle
