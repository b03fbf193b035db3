#include "conformance/judge/verdict/answer_sets.h"

#include <algorithm>

#include "interpreter/hlo/positions.h"

namespace hloracle {
namespace {

// Matching takes the square of a row's length.
constexpr int64_t kMostMatchings = 1 << 22;
// Floats that flip beyond these and an eighth of their number are only noisy.
constexpr int64_t kMostFlips = 1 << 16;

}  // namespace

int AnswerSets::Set::PlaceOf(const Flip& flip) const {
  int place = 0;
  while (place < count && !(std::abs(errors[place] - flip.error) <= flip.tolerance)) ++place;
  return place;
}

std::vector<AnswerSets::Flip> AnswerSets::FlipsOf(const Literal& values, int64_t most) const {
  const bool is_float = IsInexact(values.type());
  const double epsilon = is_float ? 2 * FormatOf(values.type()).unit_roundoff() : 0;
  std::vector<Flip> found;
  DoubleBlock errors;
  DoubleBlock sizes;
  for (int64_t first = 0; first < values.size() && is_discrete_ && std::ssize(found) <= most;
       first += kBlockLength) {
    const int64_t count = std::min(kBlockLength, values.size() - first);
    exact_.Errors(values, first, count, errors.data());
    exact_.Sizes(first, count, sizes.data());
    const auto tolerance = [epsilon, error = errors.data(), size = sizes.data()](int64_t j) {
      return kSettledUlps * epsilon * (size[j] + std::abs(error[j]));
    };
    // The tolerance of what is not finite is not finite either.
    const auto flips = [tolerance, error = errors.data()](int64_t j) -> int64_t {
      return std::abs(error[j]) > tolerance(j);
    };
    for (int64_t j = SumOfLanes(count, flips) > 0 ? 0 : count; j < count; ++j) {
      if (flips(j) != 0) found.push_back({first + j, errors[j], tolerance(j)});
    }
  }
  return found;
}

void AnswerSets::Add(const Literal& run) {
  const bool is_float = IsInexact(run.type());
  const int64_t most = is_float ? kMostFlips + run.size() / 8 : INT64_MAX;
  const int64_t most_now = is_float && runs_++ == 0 ? 64 + run.size() / 8 : most;
  const std::vector<Flip> flips = FlipsOf(run, most_now);
  const auto known = std::ssize(sets_);
  for (int64_t next = 0; const Flip& flip : flips) {
    while (next < known && sets_[next].element < flip.element) ++next;
    Set& set = next < known && sets_[next].element == flip.element ? sets_[next]
                                                                   : sets_.emplace_back(Set{flip.element});
    largest_ = std::max(largest_, set.largest = std::max(set.largest, std::abs(flip.error)));
    if (const int place = set.PlaceOf(flip); place < set.count) {
      set.recurring |= 1 << place;
    } else if (set.has_few()) {
      set.errors[set.count++] = flip.error;
    }
  }
  is_discrete_ &= std::ssize(flips) <= most_now && std::ssize(sets_) <= most;
  if (is_discrete_) std::ranges::inplace_merge(sets_, sets_.begin() + known, {}, &Set::element);
  if (!is_discrete_) sets_ = std::vector<Set>();
}

Dims AnswerSets::ElementsWithFew() const {
  Dims elements;
  for (const Set& set : sets_) {
    if (set.has_few()) elements.push_back(set.element);
  }
  return elements;
}

Dims AnswerSets::Unexplained(const Literal& answer, const std::function<bool(int64_t, bool)>& trusted) const {
  Dims elements;
  auto set = sets_.begin();
  for (const Flip& flip : FlipsOf(answer, INT64_MAX)) {
    while (set != sets_.end() && set->element < flip.element) ++set;
    const bool has_set = set != sets_.end() && set->element == flip.element;
    if (!trusted(flip.element, has_set && set->has_few()) || (has_set && set->PlaceOf(flip) < set->count))
      continue;
    // A float that has come only once may be one of a continuum, and then its limit judges it. One index says
    // nothing of how far the next may be.
    const bool fails =
        !has_set || (IsInexact(answer.type())
                         ? set->has_few() && std::popcount(set->recurring) == set->count
                         : set->has_few() || std::abs(flip.error) >
                                                 kElementFactor * (is_amount_ ? set->largest : largest_));
    if (fails) elements.push_back(flip.element);
  }
  return elements;
}

Dims FreeOrder::Match(const Literal& values, const std::vector<bool>& may_move) const {
  const int64_t length = values.dims().back();
  Dims order = Sequence(values.size());
  const Literal rounded = exact_.Rounded();
  std::vector<std::complex<long double>> given;
  for (int64_t i = 0; i < values.size(); ++i) given.emplace_back(values.complex(i));
  for (int64_t i = 0; i < values.size(); ++i) {
    const auto distance = [&, exact = std::complex<long double>(rounded.complex(i))](int64_t j) {
      const std::complex<long double> gap = given[order[j]] - exact;
      return gap.real() * gap.real() + gap.imag() * gap.imag();
    };
    for (int64_t j = i + 1; j % length != 0 && may_move[i]; ++j) {
      const bool is_nearer =
          distance(j) < distance(i) || (std::isnan(distance(i)) && !std::isnan(distance(j)));
      if (may_move[j] && is_nearer) std::swap(order[i], order[j]);
    }
  }
  return order;
}

Literal FreeOrder::Learn(Literal run) {
  if (!IsInexact(run.type()) || run.dims().empty() || run.dims().back() * run.size() > kMostMatchings)
    return run;
  const Dims order = Match(run, std::vector(run.size(), true));
  Literal sorted = run.Take(order).Reshaped(run.dims());
  const std::optional<double> bits = CorrectBits(exact_, sorted);
  if (bits.value_or(0) < FormatOf(run.type()).precision / 2.0 || CorrectBits(exact_, run) > *bits - 1)
    return run;
  moves_.resize(run.size());
  for (int64_t i = 0; i < run.size(); ++i) moves_[i] = moves_[i] || order[i] != i;
  return sorted;
}

Literal FreeOrder::Sorted(const Literal& answer) const {
  return moves_.empty() ? answer : answer.Take(Match(answer, moves_)).Reshaped(answer.dims());
}

}  // namespace hloracle
