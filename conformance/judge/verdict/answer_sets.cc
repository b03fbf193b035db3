#include "conformance/judge/verdict/answer_sets.h"

#include <algorithm>

#include "conformance/judge/verdict/calibration.h"
#include "interpreter/hlo/positions.h"

namespace hloracle {
namespace {

// Matching takes the square of a row's length.
constexpr int64_t kMostMatchings = 1 << 22;
// Floats that flip beyond these and an eighth of their number are only noisy.
constexpr int64_t kMostFlips = 1 << 16;

// Or the end, if there is none.
auto FindNear(auto& answers, double error, double tolerance) {
  return std::ranges::find_if(answers,
                              [&](const auto& seen) { return std::abs(seen.error - error) <= tolerance; });
}

}  // namespace

template <typename Visit>
void AnswerSets::ForEachFlip(const Literal& values, const Visit& visit) const {
  const bool is_float = IsInexact(values.type());
  const double epsilon = is_float ? 2 * FormatOf(values.type()).unit_roundoff() : 0;
  DoubleBlock errors;
  DoubleBlock sizes;
  for (int64_t first = 0; first < values.size() && is_discrete_; first += kBlockLength) {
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
      if (flips(j) != 0) visit(first + j, errors[j], tolerance(j));
    }
  }
}

void AnswerSets::Add(const Literal& run) {
  if (IsInexact(run.type())) {
    int64_t flips = 0;
    ForEachFlip(run, [&](int64_t /*element*/, double /*error*/, double /*tolerance*/) { ++flips; });
    is_discrete_ &= flips <= (runs_++ == 0 ? 64 : kMostFlips) + run.size() / 8;
  }
  ForEachFlip(run, [&](int64_t element, double error, double tolerance) {
    Set& set = sets_[element];
    largest_ = std::max(largest_, set.largest = std::max(set.largest, std::abs(error)));
    const auto near = FindNear(set.answers, error, tolerance);
    if (near != set.answers.end()) {
      near->recurs = true;
    } else if (std::ssize(set.answers) < kFewAnswersSeen) {
      set.answers.push_back({error});
    }
  });
  if (!IsInexact(run.type()) || (is_discrete_ && std::ssize(sets_) <= kMostFlips + run.size() / 8)) return;
  is_discrete_ = false;
  sets_ = {};
}

bool AnswerSets::HasFew(int64_t element) const {
  const auto found = sets_.find(element);
  return found != sets_.end() && std::ssize(found->second.answers) < kFewAnswersSeen;
}

Dims AnswerSets::Unexplained(const Literal& answer, const std::function<bool(int64_t)>& trusted) const {
  Dims elements;
  ForEachFlip(answer, [&](int64_t element, double error, double tolerance) {
    if (!trusted(element)) return;
    const auto found = sets_.find(element);
    if (found == sets_.end()) return elements.push_back(element);
    const auto& [answers, largest] = found->second;
    if (FindNear(answers, error, tolerance) != answers.end()) return;
    // A float that has come only once may be one of a continuum, and then its limit judges it. One index says
    // nothing of how far the next may be.
    const bool fails =
        IsInexact(answer.type())
            ? HasFew(element) && std::ranges::all_of(answers, &Answer::recurs)
            : HasFew(element) || std::abs(error) > kElementFactor * (is_amount_ ? largest : largest_);
    if (fails) elements.push_back(element);
  });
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
