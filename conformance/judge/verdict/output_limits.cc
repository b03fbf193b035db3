#include "conformance/judge/verdict/output_limits.h"

#include <cfloat>
#include <mutex>

namespace hloracle {
namespace {

// No limit is below correct rounding at its worst, a flush that the samples may all have just escaped, or the
// reference's own error. Behind a kink that no stress run has probed, an element may be exact in every sample
// by luck, so a typical error is a floor too.
PackedErrors LeastErrors(const ExactOutput& exact, const FloatGrid& grid, const OutputEvidence& evidence,
                         const PackedErrors& worst) {
  PackedErrors least =
      evidence.reference_errors != nullptr ? *evidence.reference_errors : PackedErrors(exact.size());
  if (!evidence.path.rounds || !IsInexact(exact.type())) return least;
  const bool unprobed = evidence.path.kinks && evidence.runs.count() == evidence.samples;
  const double typical = unprobed ? Unpacked(evidence.runs.median_of_first()) / 2 : 0;
  const PackedError floor = std::max<PackedError>(Packed(typical < HUGE_VAL ? typical : 0), 1);
  const double flush = evidence.may_flush ? FormatOf(exact.type()).min_normal() : 0;
  TotalBySizes(exact, [&](int64_t first, int64_t count, const double* sizes, auto& /*total*/) {
    ForEachLane(count, [=, own = &least[first], seen = &worst[first]](int64_t j) {
      // A zero that is zero in every sample has nothing to flush.
      const double rounding = std::max(grid.Spacing(sizes[j]) / 2, sizes[j] + seen[j] > 0 ? flush : 0);
      const PackedError raised = std::max(std::max(own[j], floor), Packed(rounding));
      own[j] = sizes[j] < HUGE_VAL ? raised : own[j];
    });
  });
  return least;
}

bool SamplesSpeakFor(const ProvenElement& proven, bool met_elusive_step) {
  return !proven.is_settled && !proven.is_open && !proven.eludes_samples &&
         !(proven.may_elude_samples && met_elusive_step);
}

template <typename Value>
int64_t CountOf(const Value* values, int64_t count, Value wanted) {
  return SumOfLanes(count, [=](int64_t j) -> int64_t { return values[j] == wanted; });
}

}  // namespace

struct OutputLimits::LimitBlock {
  std::array<Role, kBlockLength> roles;
  DoubleBlock expected;
  DoubleBlock most;
};

OutputLimits::OutputLimits(const ExactOutput& exact, OutputEvidence evidence, const AnswerSets& sets,
                           const FindConstants& find_constants)
    : exact_(exact),
      grid_(FormatOf(IsInexact(exact.type()) ? exact.type() : Type::kF64)),
      sets_(sets),
      proven_(std::move(evidence.proven)),
      sampled_(std::move(evidence.runs.sampled)),
      worst_(std::move(evidence.runs.worst)),
      roles_(exact.size()) {
  if (roles_.empty()) return;
  if (evidence.samples > 0) {
    PackedErrors least = LeastErrors(exact_, grid_, evidence, worst_);
    ReadSamples(evidence, least);
    evidence.runs.AddFloor(std::move(least));
  } else {
    std::ranges::fill(sampled_, Sampled::kNothing);  // Stress runs alone say nothing.
  }
  if (const double least_fill = LeastSizeOfFill(exact_); least_fill < HUGE_VAL) {
    TotalBySizes(exact_, [&](int64_t first, int64_t count, const double* sizes, auto& /*total*/) {
      for (int64_t j = 0; j < count; ++j) {
        if (sizes[j] >= least_fill && sizes[j] < HUGE_VAL) roles_[first + j] = Role::kConstant;
      }
    });
  }
  scale_ = MeasureScale(evidence);
  AssignRoles();
  // Where no element depends on an input, they all count.
  if (const auto constants = ConstantsMatter() ? find_constants() : std::vector<bool>();
      std::ranges::count(constants, false) > 0) {
    for (size_t i = 0; i < constants.size(); ++i) roles_[i] = constants[i] ? Role::kConstant : roles_[i];
    scale_ = MeasureScale(evidence);
    AssignRoles();
  }
  // Where most are unchecked, the rest may only have been lucky in the samples.
  const bool mostly_checked = 2 * coverage_.checked >= std::ssize(roles_) - coverage_.constant;
  if (evidence.path.chooses && !mostly_checked) std::ranges::fill(sampled_, Sampled::kNothing);
  if (!IsInexact(scale_.type)) return;
  if (evidence.samples > 0 && mostly_checked) {
    std::vector<RunSummary> runs = evidence.runs.Summarise(
        [&](int64_t i) { return IsSummed(i); }, [&](PackedErrors& run) { KeepSummed(run); }, has_loose_sums_);
    groups_.emplace(exact_.dims(), std::move(runs), evidence.samples, evidence.margins);
  }
  MeasureCoverage(evidence.reference_errors);
}

void OutputLimits::KeepSummed(PackedErrors& errors) const {
  ForEachBlock(std::ssize(errors), [&](int64_t first, int64_t count) {
    ForEachLane(count, [own = &errors[first], roles = &roles_[first], sampled = &sampled_[first]](int64_t j) {
      const PackedError error = own[j];
      own[j] = hloracle::IsSummed(roles[j], sampled[j]) && WithoutSign(error) != kPackedInfinity ? error : 0;
    });
  });
}

void OutputLimits::ReadSamples(const OutputEvidence& evidence, const PackedErrors& least) {
  ForEachBlock(std::ssize(worst_), [&](int64_t first, int64_t count) {
    Sampled* const sampled = &sampled_[first];
    ForEachLane(count, [worst = &worst_[first], floor = &least[first]](int64_t j) {
      worst[j] = std::max<PackedError>(+worst[j], +floor[j]);
    });
    const bool is_plain = proven_.empty() && !evidence.met_elusive_step && exact_.is_certified();
    if (is_plain && CountOf(sampled, count, Sampled::kNonfinite) == 0) return;
    DoubleBlock sizes;
    exact_.Sizes(first, count, sizes.data());
    for (int64_t j = 0, i = first; j < count; ++j, ++i) {
      const bool speak = proven_.empty() ? !evidence.met_elusive_step
                                         : SamplesSpeakFor(proven_[i], evidence.met_elusive_step);
      // A bound has the whole set of what an overflow may give.
      const bool has_own_set =
          sampled[j] == Sampled::kNonfinite && (!proven_.empty() || sizes[j] == HUGE_VAL);
      if (!speak || !exact_.is_certified(i) || has_own_set) sampled[j] = Sampled::kNothing;
    }
  });
  for (const int64_t i : sets_.ElementsWithFew()) {
    if (sampled_[i] == Sampled::kScattered) sampled_[i] = Sampled::kFewAnswers;
  }
}

void OutputLimits::LimitsOf(int64_t first, int64_t count, const double* sizes, const OutputScale& scale,
                            LimitBlock& limits) const {
  const auto set = [sizes, grid = grid_, sampled = &sampled_[first], worst = &worst_[first],
                    roles = &roles_[first],
                    out = &limits](int64_t j, const ProvenElement* proven, const OutputScale& against) {
    const ElementLimit limit = LimitOf({sizes[j], grid.Spacing(sizes[j]), proven, sampled[j],
                                        Unpacked(worst[j]), roles[j] == Role::kConstant},
                                       against);
    out->roles[j] = limit.role;
    out->expected[j] = limit.expected;
    out->most[j] = limit.most;
  };
  if (!proven_.empty() || !IsInexact(scale.type)) {
    for (int64_t j = 0; j < count; ++j) set(j, proven_.empty() ? nullptr : &proven_[first + j], scale);
    return;
  }
  // With these two known to the compiler, the rule is vectorised.
  ForEachLane(count, [=](int64_t j) {
    OutputScale of_floats = scale;
    of_floats.type = Type::kF64;
    set(j, nullptr, of_floats);
  });
}

OutputScale OutputLimits::MeasureScale(const OutputEvidence& evidence) const {
  OutputScale scale{.type = exact_.type(), .is_amount = evidence.path.quantises};
  const int samples = evidence.margins.is_first_look ? kFewestSamples : evidence.samples;
  if (evidence.samples > 0) {
    scale.factor =
        std::max(evidence.margins.element,
                 evidence.margins.pooled ? kPooledFactor : FactorForFewSamples(samples, roles_.size()));
  }
  if (evidence.margins.floors_elements) scale.least_error = Unpacked(QuantileOf(worst_, 0.5));
  const FloatFormat& format = FormatOf(IsInexact(scale.type) ? scale.type : Type::kF64);
  const auto [finite, nonzero, squares] =
      TotalBySizes<Totals<3>>(exact_, [&](int64_t first, int64_t count, const double* sizes,
                                          Totals<3>& total) {
        const auto counts = [=, roles = &roles_[first]](int64_t j) -> int64_t {
          return static_cast<int64_t>(sizes[j] < HUGE_VAL) &
                 static_cast<int64_t>(roles[j] != Role::kConstant);
        };
        const double tiny = format.min_positive() / 2;
        total.of[0] += SumOfLanes(count, counts);
        total.of[1] +=
            SumOfLanes(count, [=](int64_t j) { return counts(j) & static_cast<int64_t>(sizes[j] > tiny); });
        total.of[2] += SumOfSquares(count, [=](int64_t j) { return counts(j) != 0 ? sizes[j] : 0; });
      }).of;
  scale.rms = static_cast<double>(std::sqrt(squares / std::max(finite, 1.0L)));
  if (!IsInexact(scale.type)) return scale;
  scale.half_the_bits = std::sqrt(format.unit_roundoff());
  scale.is_zero = finite > 0 && nonzero == 0;
  if (!evidence.path.jumps || scale.rms == 0) return scale;
  // An element that a comparison may flip would otherwise set the limit for all the rest.
  PackedErrors relative;
  for (int64_t i = 0; i < std::ssize(roles_); i += StepOfSome(roles_.size())) {
    double size = 0;
    exact_.Sizes(i, 1, &size);
    LimitBlock limit;
    LimitsOf(i, 1, &size, scale, limit);
    if (limit.roles[0] == Role::kChecked && size < HUGE_VAL)
      relative.push_back(std::max<PackedError>(1, Packed(limit.expected[0] / std::max(size, scale.rms))));
  }
  scale.flip =
      kFlipFactor * std::max(Unpacked(QuantileOf(relative, 0.9)), 16 * FormatOf(scale.type).unit_roundoff());
  return scale;
}

void OutputLimits::AssignRoles() {
  const auto [checked, constant, open, nonfinite] =
      TotalBySizes<Totals<4>>(exact_, [&](int64_t first, int64_t count, const double* sizes,
                                          Totals<4>& total) {
        LimitBlock limits;
        LimitsOf(first, count, sizes, scale_, limits);
        std::copy_n(limits.roles.begin(), count, &roles_[first]);
        for (const Role role : {Role::kChecked, Role::kConstant, Role::kOpen})
          total.of[static_cast<size_t>(role)] += CountOf(limits.roles.data(), count, role);
        total.of[3] += CountOf(sizes, count, HUGE_VAL);
      }).of;
  coverage_ = {static_cast<int64_t>(checked), static_cast<int64_t>(constant), static_cast<int64_t>(open),
               scale_.is_zero, nonfinite > 0};
}

// Only an element without error can be constant. It matters if such elements are most of what is checked, or
// of the output's size.
bool OutputLimits::ConstantsMatter() const {
  if (proven_.empty() && CountOf(sampled_.data(), std::ssize(sampled_), Sampled::kExact) == 0) return false;
  const auto [exact, balance] = TotalBySizes<Totals<2>>(exact_, [&](int64_t first, int64_t count,
                                                                    const double* sizes, Totals<2>& total) {
                                  std::array<Sampled, kBlockLength> kinds{};
                                  std::copy_n(&sampled_[first], count, kinds.begin());
                                  for (int64_t j = 0; j < count && !proven_.empty(); ++j)
                                    kinds[j] = proven_[first + j].radius == 0 ? Sampled::kExact : kinds[j];
                                  const auto squares = [&](bool of_exact) {
                                    return SumOfSquares(count, [=, kind = kinds.data()](int64_t j) {
                                      const double size = sizes[j] < HUGE_VAL ? sizes[j] : 0;
                                      return (kind[j] == Sampled::kExact) == of_exact ? size : 0;
                                    });
                                  };
                                  total.of[0] += CountOf(kinds.data(), count, Sampled::kExact);
                                  total.of[1] += squares(true) - squares(false);
                                }).of;
  const long double others = std::ssize(roles_) - exact;
  return exact > 0 && others > 0 &&
         (!proven_.empty() || 2 * (coverage_.checked - exact) < others || balance > 0);
}

void OutputLimits::MeasureCoverage(const PackedErrors* reference_errors) {
  const auto add = [&](int64_t first, int64_t count, const double* own, Totals<8>& total) {
    LimitBlock limits;
    LimitsOf(first, count, own, scale_, limits);
    for (int64_t j = 0; j < count && !proven_.empty(); ++j)
      limits.most[j] = std::min(limits.most[j], proven_[first + j].radius);
    // 0 for an element that is not checked, 1 for one that stands alone, and 2 for one in the groups.
    DoubleBlock kinds;
    ForEachLane(count, [=, kind = kinds.data(), roles = &roles_[first], sampled = &sampled_[first],
                        has_groups = groups_.has_value()](int64_t j) {
      const double checked = hloracle::IsSummed(roles[j], sampled[j]) && has_groups ? 2
                             : roles[j] == Role::kChecked                           ? 1
                                                                                    : 0;
      kind[j] = own[j] < HUGE_VAL ? checked : 0;
    });
    const auto squares = [count, kind = kinds.data()](double least, double most, const auto& term) {
      return SumOfSquares(count, [=](int64_t j) {
        const double value = term(j);
        return kind[j] >= least && kind[j] <= most ? value : 0;
      });
    };
    const auto limit = [most = limits.most.data()](int64_t j) { return most[j]; };
    const PackedError* const errors = reference_errors != nullptr ? &(*reference_errors)[first] : nullptr;
    total += {{static_cast<long double>(count - CountOf(own, count, HUGE_VAL)),
               static_cast<long double>(count - CountOf(kinds.data(), count, 0.0)),
               SumOfSquares(count, [=](int64_t j) { return own[j] < HUGE_VAL ? own[j] : 0; }),
               squares(1, 2, [=](int64_t j) { return own[j]; }),
               squares(1, 2, [=, grid = grid_](int64_t j) { return grid.Spacing(own[j]); }),
               squares(1, 1, limit), squares(2, 2, limit),
               errors != nullptr ? squares(2, 2, [=](int64_t j) { return Unpacked(errors[j]); }) : 0}};
  };
  const auto [finite, checked, all, sizes, spacings, alone, in_groups, of_reference] =
      TotalBySizes<Totals<8>>(exact_, add).of;
  if (of_reference > 0) {
    coverage_.reference_error = static_cast<double>(std::sqrt(of_reference / groups_->worst_squares()));
    coverage_.relative_reference_error = sizes > 0 ? static_cast<double>(std::sqrt(of_reference / sizes)) : 0;
  }
  if (scale_.is_zero || scale_.rms == 0) return;
  coverage_.bits = 0;
  if (sizes == 0) return;
  const long double unseen = alone + (groups_ ? std::min(groups_->squares(), in_groups) : 0);
  // An error that is added to an answer is rounded with it, and may lose half a spacing.
  const long double limit =
      (kPackingSlack * std::sqrt(unseen) + std::sqrt(spacings) / 2) / std::sqrt(checked);
  const long double size = std::sqrt(std::min(all / finite, sizes / checked));
  coverage_.bits = std::max(0.0, std::floor(10 * static_cast<double>(std::log2(size / limit)) + 1e-6) / 10);
}

Dims OutputLimits::Unexplained(const Literal& values) const {
  return sets_.Unexplained(values, [&](int64_t i, bool has_few) {
    // A float with a small error has its limit, and an integer with many answers its proven range, if any.
    if (IsInexact(values.type())) return sampled_[i] == Sampled::kFewAnswers && roles_[i] == Role::kUnchecked;
    return sampled_[i] != Sampled::kNothing && (proven_.empty() || sampled_[i] == Sampled::kExact || has_few);
  });
}

UntypicalErrors OutputLimits::Test(const Literal& values) const {
  UntypicalErrors found{Unexplained(values)};
  if (scale_.factor == 0 || !IsInexact(values.type())) return found;
  PackedErrors errors;
  PackErrors(exact_, values, 1, errors);
  std::mutex mutex;
  ForEachBlock(values.size(), [&](int64_t first, int64_t count) {
    const auto is_large = [own = &errors[first], worst = &worst_[first]](int64_t j) -> int64_t {
      return Unpacked(WithoutSign(own[j])) > kElementFactor * Unpacked(worst[j]);
    };
    if (SumOfLanes(count, is_large) == 0) return;
    DoubleBlock sizes;
    LimitBlock limits;
    exact_.Sizes(first, count, sizes.data());
    LimitsOf(first, count, sizes.data(), scale_, limits);
    for (int64_t j = 0, i = first; j < count; ++j, ++i) {
      const double error = Unpacked(WithoutSign(errors[i]));
      if (is_large(j) == 0 || error <= limits.most[j]) continue;
      // An overflow on the way leaves an infinity, a NaN or a zero. Where an otherwise narrow range shows
      // that some order overflows, it is no surprise, whether or not one of ours did.
      const bool overflows = sampled_[i] == Sampled::kNonfinite
                                 ? error == HUGE_VAL || values.complex(i) == 0.0
                                 : error == HUGE_VAL && !proven_.empty() && proven_[i].is_narrow;
      const std::scoped_lock lock(mutex);
      if (!overflows) found.elements.push_back(i);
    }
  });
  KeepSummed(errors);
  std::ranges::sort(found.elements);
  found.elements.erase(std::unique(found.elements.begin(), found.elements.end()), found.elements.end());
  if (groups_) found.group = groups_->Test(errors);
  PackedError largest = 0;
  for (int64_t i = 0; i < values.size() && found.group; ++i) {
    if (WithoutSign(errors[i]) <= largest || found.group->grouping.GroupOf(i) != found.group->group) continue;
    largest = WithoutSign(errors[i]);
    found.worst_in_group = i;
  }
  return found;
}

}  // namespace hloracle
