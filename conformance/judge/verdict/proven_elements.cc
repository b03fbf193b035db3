#include "conformance/judge/verdict/proven_elements.h"

#include "conformance/judge/verdict/calibration.h"
#include "interpreter/oracle/interval_array.h"

namespace hloracle {
namespace {

long double RadiusOfPart(const AllowedSet& set, const ExactOutput& exact, int64_t part) {
  const Type type = exact.type();
  if (set.is_anything) return set.choice_width;
  if (set.low > set.high) return 0;
  const long double width = std::min(set.high - set.low, set.choice_width);
  if (!IsInexact(type) || width == set.choice_width || !exact.is_certified(part / PartCount(type)))
    return width;
  const long double value = exact.Unrounded(part);
  const long double most = FormatOf(type).max();
  if (!FormatOf(type).has_sign() && set.high <= 0 && std::isnan(RoundTo(FormatOf(type), set.high))) return 0;
  // At the edge of the range, the largest numbers may stand for an infinity.
  const bool is_inside = std::abs(value) <= most && FormatOf(type).has_sign();
  if (!is_inside && (!std::isfinite(exact.RoundedAt(part)) || !std::isfinite(value)))
    return set.low > most / 2 || set.high < -most / 2 ? 0 : HUGE_VALL;
  const long double nearest = std::clamp(value, -most, most);
  return std::max(std::abs(set.high - nearest), std::abs(nearest - set.low));
}

}  // namespace

std::vector<ProvenElement> ProvenElementsOf(const Bound& bound, size_t output, const ExactOutput& exact) {
  const Type type = exact.type();
  std::vector<ProvenElement> elements(exact.size());
  ParallelWithMpfr(exact.size(), 4096, [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) {
      ProvenElement& element = elements[i];
      long double radius = 0;
      for (int64_t part = i * PartCount(type); part < (i + 1) * PartCount(type); ++part) {
        const AllowedSet set = bound.At(output, part);
        const long double of_part = RadiusOfPart(set, exact, part);
        radius = radius == 0 ? of_part : std::hypot(radius, of_part);
        element.is_open |= set.is_open;
        element.may_elude_samples |= set.may_elude_samples;
        element.eludes_samples |= set.eludes_samples;
        element.may_be_flushed |= set.may_be_flushed;
        element.may_leave_range |= set.has_nonfinite && std::isfinite(exact.RoundedAt(part));
      }
      const long double spacing = exact.Spacing(i);
      element.radius = static_cast<double>(radius);
      element.is_settled =
          !element.may_leave_range && radius <= (IsInexact(type) ? kSettledUlps * spacing : 0);
      element.is_narrow = radius <= std::max(exact.Modulus(i), spacing) / 2;
    }
  });
  return elements;
}

}  // namespace hloracle
