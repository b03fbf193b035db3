#include "conformance/judge/verdict/run_errors.h"

namespace hloracle {
namespace {

constexpr double kShareSummedEarly = 31.0 / 32;
// Beyond this share of a sum, an estimate of the needless terms says too little of the rest.
constexpr double kMostNeedless = 0.5;

PackedErrors SomeOf(const PackedErrors& errors) {
  PackedErrors some;
  for (size_t i = 0; i < errors.size(); i += StepOfSome(errors.size())) some.push_back(errors[i]);
  return some;
}

}  // namespace

PackedError QuantileOf(const PackedErrors& errors, double share) {
  PackedErrors some = SomeOf(errors);
  std::erase(some, 0);
  for (PackedError& error : some) error = WithoutSign(error);
  if (some.empty()) return 0;
  const auto place = some.begin() + static_cast<ptrdiff_t>(share * static_cast<double>(some.size() - 1));
  std::nth_element(some.begin(), place, some.end());
  return *place;
}

// The squares of errors in f64 have no scale that suits them before the largest is known.
RunErrors::RunErrors(const ExactOutput& exact, bool sums_early)
    : worst(exact.size()),
      sampled(exact.size()),
      dims_(exact.dims()),
      sums_early_(sums_early && StepOfSome(exact.size()) > 1 && exact.size() <= UINT32_MAX &&
                  RealType(exact.type()) != Type::kF64) {}

void RunErrors::Add(PackedErrors& errors) {
  ForEachBlock(std::ssize(errors), [&](int64_t first, int64_t count) {
    ForEachLane(count, [own = &errors[first], most = &worst[first], kinds = &sampled[first]](int64_t j) {
      const PackedError error = WithoutSign(own[j]);
      most[j] = std::max<PackedError>(most[j], error < kPackedInfinity ? error : 0);
      const Sampled kind = error >= kPackedInfinity ? Sampled::kNonfinite
                           : error == 0             ? Sampled::kExact
                                                    : Sampled::kScattered;
      kinds[j] = std::max(Sampled{kinds[j]}, Sampled{kind});
    });
  });
  Run& run = runs_.emplace_back(Run{.some = SomeOf(errors)});
  run.most_summed = sums_early_ ? QuantileOf(run.some, kShareSummedEarly) : kPackedInfinity;
  if (run.most_summed >= kPackedInfinity) {
    run.kept = errors.capacity() > errors.size() ? errors : std::exchange(errors, {});
    return;
  }
  const auto is_large = [own = errors.data(), most = run.most_summed](int64_t i) -> uint64_t {
    return WithoutSign(own[i]) > most;
  };
  const auto count = static_cast<size_t>(1.1 * (1 - kShareSummedEarly) * static_cast<double>(errors.size()));
  run.places.reserve(count);
  run.kept.reserve(count);
  for (int64_t first = 0; first < std::ssize(errors); first += 64) {
    uint64_t marks = SumOfLanes(std::min<int64_t>(64, std::ssize(errors) - first),
                                [=](int64_t j) { return is_large(first + j) << j; });
    for (; marks != 0; marks &= marks - 1)
      run.kept.push_back(std::exchange(errors[run.places.emplace_back(first + std::countr_zero(marks))], 0));
  }
  run.squares.emplace(dims_, errors, 1);
}

std::vector<RunSummary> RunErrors::Summarise(const std::function<bool(int64_t)>& counts,
                                             const std::function<void(PackedErrors&)>& keep, bool& is_loose) {
  std::vector<RunSummary> summaries;
  for (Run& run : std::exchange(runs_, {})) {
    if (!run.squares) {
      keep(run.kept);
      summaries.push_back({{dims_, run.kept, GroupSquares::ScaleFor(run.kept)}, SomeOf(run.kept)});
      continue;
    }
    for (size_t i = 0; i < run.places.size(); ++i) {
      if (counts(run.places[i])) run.squares->Add(run.places[i], run.kept[i]);
    }
    const size_t step = StepOfSome(Product(dims_));
    double needless = 0;
    for (size_t i = 0; i < run.some.size(); ++i) {
      if (counts(static_cast<int64_t>(i * step))) continue;
      const PackedError error = WithoutSign(std::exchange(run.some[i], 0));
      if (error <= run.most_summed) needless += Unpacked(error) * Unpacked(error) * static_cast<double>(step);
    }
    double& whole = run.squares->sums[0][0];
    is_loose |= needless > kMostNeedless * whole;
    whole -= std::min(needless, kMostNeedless * whole);
    summaries.push_back({*std::move(run.squares), std::move(run.some)});
  }
  return summaries;
}

}  // namespace hloracle
