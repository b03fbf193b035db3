// log |Γ(x)| and its derivative in long double, with the special values of MPFR.
#pragma once

#include <array>
#include <cmath>
#include <numbers>

namespace hloracle {

// std::lgamma writes a global variable.
inline long double LogGamma(long double x) {
  int sign = 0;
  return lgammal_r(x, &sign);
}

// By reflection, recurrence and the asymptotic series (DLMF 5.5.4, 5.5.2 and 5.11.2). Near a root its error
// is absolute.
inline long double DerivativeOfLogGamma(long double x) {
  constexpr long double kPi = std::numbers::pi_v<long double>;
  if (x == 0) return -1 / x;
  if (x < 0) {
    const long double fraction = x - std::round(x);
    return fraction == 0 ? NAN : DerivativeOfLogGamma(1 - x) - kPi / std::tan(kPi * fraction);
  }
  long double steps = 0;
  int count = 0;
  for (; x + count < 20; ++count) steps += 1 / (x + count);
  x += count;
  long double series = 0;
  for (const long double coefficient :
       std::array{1.0L / 12, -691.0L / 32760, 1.0L / 132, -1.0L / 240, 1.0L / 252, -1.0L / 120, 1.0L / 12})
    series = (series + coefficient) / (x * x);
  return std::log(x) - 0.5L / x - series - steps;
}

}  // namespace hloracle
