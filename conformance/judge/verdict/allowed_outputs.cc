#include "conformance/judge/verdict/allowed_outputs.h"

#include <numeric>

#include "conformance/judge/contract/rewrites.h"
#include "conformance/judge/sample/fixed_integers.h"
#include "conformance/judge/sample/part.h"
#include "conformance/judge/verdict/calibration.h"
#include "conformance/judge/verdict/judge.h"
#include "conformance/judge/verdict/other_program.h"
#include "conformance/judge/verdict/pooled_errors.h"
#include "conformance/judge/verdict/room.h"
#include "conformance/judge/verdict/screened_bound.h"
#include "interpreter/support/error.h"
#include "interpreter/support/random.h"
#include "interpreter/support/watch.h"

namespace hloracle {
namespace {

// Beyond this, the errors of seven runs take half a gigabyte.
constexpr double kMostElementsOfWholeRuns = 0x1p25;

double ElementsOf(const Reference& reference) {
  return std::transform_reduce(reference.wide.begin(), reference.wide.end(), 0.0, std::plus(),
                               std::mem_fn(&Literal::size));
}

bool AnyPathHas(const std::vector<OutputEvidence>& evidence, bool OutputPath::*kind) {
  return std::any_of(evidence.begin(), evidence.end(),
                     [&](const OutputEvidence& each) { return each.path.*kind; });
}

// Whether some element of an estimate is no larger than its own error may be, or a sample differs from
// it in kind.
bool MayBeNoise(const ExactOutput& estimate, const PackedErrors& errors) {
  // An estimate has 29 bits more than f32, and at least 11 more than f64.
  const double share = RealType(estimate.type()) == Type::kF64 ? 0x1p-4 : 0x1p-26;
  return std::ranges::any_of(SpreadSample(std::ssize(errors), 1 << 12), [&](int64_t i) {
    const long double size = estimate.Modulus(i);
    const double error = Unpacked(WithoutSign(errors[i]));
    return IsInexact(estimate.type()) ? error == HUGE_VAL || (size > 0 && size < share * error) : error > 0;
  });
}

}  // namespace

AllowedOutputs::AllowedOutputs(Module module, const std::vector<Literal>& arguments, Contract contract,
                               const Reference& reference, const EvidencePlan& plan, const Limits& limits)
    : module_(std::move(module)),
      rewritten_(WithRewrites(module_, contract)),
      arguments_(arguments),
      contract_(std::move(contract)),
      reference_(reference),
      plan_(plan),
      limits_(limits) {
  if (plan_.samples < kMostSamples && !plan_.met_open_result)
    FoldCostlyIntegers(rewritten_, arguments_, plan_.of_samples);
  for (size_t o = 0; const Shape& shape : module_.entry->Signature().ResultArrays()) {
    if (HoldsLogits(module_, shape)) logits_.emplace(o, shape);
    ++o;
  }
  if (!plan_.may_pool || !SetLimitsFromPart()) SetLimitsFromWhole();
  if (ElementsOf(reference_) > kMostElementsOfWholeRuns) FreeSpareBuffers();
}

OutputEvidence AllowedOutputs::EmptyEvidence(const OutputPath& path, const ExactOutput& exact,
                                             bool sums_early) const {
  return {.path = path,
          .runs = {exact, sums_early},
          .may_flush = IsInexact(exact.type()) && MayFlush(contract_, FormatOf(exact.type())),
          .margins = plan_.margins};
}

std::vector<OutputEvidence> AllowedOutputs::Begin(const Reference& sampled,
                                                  const std::vector<Strided>& places) {
  std::vector<OutputEvidence> evidence;
  outputs_.clear();
  sets_.clear();
  orders_.clear();
  quiet_.clear();
  const bool sums_early = plan_.sums_early && ElementsOf(sampled) > kMostElementsOfWholeRuns;
  for (const OutputPath& path : PathsOfOutputs(module_)) {
    const size_t o = evidence.size();
    const ExactOutput exact =
        places[o].IsAllOf(reference_.wide[o].size()) ? reference_.Output(o) : sampled.Output(o);
    evidence.push_back(EmptyEvidence(
        path, exact, sums_early && !Contains(plan_.never_summed_early, static_cast<int64_t>(o))));
    sets_.emplace_back(exact, path);
    orders_.emplace_back(reference_.Output(o));
    if (plan_.margins.rows > 0)
      quiet_.emplace_back(Shape(exact.type(), reference_.Output(o).dims()), places[o]);
  }
  return evidence;
}

void AllowedOutputs::SetLimitsFromWhole() {
  std::vector<Strided> places;
  for (const Literal& output : reference_.wide) places.push_back(Strided::Dense(output.dims()));
  std::vector<OutputEvidence> evidence = Begin(reference_, places);
  if (plan_.proves_bound) Prove(evidence);
  if (NeedsSamples(evidence)) RunSamples(evidence, reference_);
  // Only the bound can tell which elements depend on such a step, so then it is worth its cost.
  const bool samples_may_miss = plan_.met_open_result || (!evidence.empty() && evidence[0].met_elusive_step);
  if (!plan_.proves_bound && plan_.can_afford_bound && samples_may_miss) Prove(evidence);
  Stage stage("setting limits", std::ssize(evidence));
  for (OutputEvidence& each : evidence) {
    each.met_elusive_step |= bound_ == nullptr && plan_.met_open_result;
    AddLimits(std::move(each));
    stage.Advance();
  }
}

bool AllowedOutputs::SetLimitsFromPart() {
  if (!logits_.empty() ||
      std::ranges::any_of(reference_.result.uncertified, [](const auto& each) { return !each.empty(); }))
    return false;
  std::optional<Part> part = PartOf(rewritten_);
  if (!part) return false;
  std::swap(rewritten_, part->module);
  part_.emplace(SampledPart{reference_.At(part->places), part->places});
  if (SetPooledLimits()) return true;
  std::swap(rewritten_, part->module);
  part_.reset();
  return false;
}

bool AllowedOutputs::SetPooledLimits() {
  auto& [of_part, places, sets, limits] = *part_;
  std::vector<OutputEvidence> evidence = Begin(of_part, places);
  if (AnyPathHas(evidence, &OutputPath::chooses)) return false;
  RunSamples(evidence, of_part);
  if (evidence[0].met_elusive_step || evidence[0].samples < plan_.samples) return false;
  sets = std::exchange(sets_, {});
  sets_.reserve(sets.size());  // The limits refer to them.
  for (size_t o = 0; o < evidence.size(); ++o) {
    OutputEvidence& each = evidence[o];
    if (const ExactOutput whole = reference_.Output(o); !places[o].IsAllOf(whole.size())) {
      const OutputPath path = each.path;
      limits.try_emplace(o, of_part.Output(o), std::move(each), sets[o], [] { return std::vector<bool>(); });
      std::optional<PooledErrors> pooled = PoolErrors(whole, places[o], limits.at(o));
      if (!pooled) return false;
      each = EmptyEvidence(path, whole, false);
      each.samples = plan_.samples;
      each.runs.Add(pooled->errors);
      each.margins.pooled = pooled->factors;
      sets_.emplace_back(whole, OutputPath{});
    } else {
      sets_.push_back(std::move(sets[o]));
    }
    AddLimits(std::move(each));
  }
  return true;
}

Dims AllowedOutputs::WithLooseSums() const {
  Dims loose = Sequence(std::ssize(outputs_));
  std::erase_if(loose, [&](int64_t o) { return !outputs_[o].has_loose_sums(); });
  return loose;
}

int64_t AllowedOutputs::pooled_elements() const {
  int64_t count = 0;
  for (size_t o = 0; part_ && o < outputs_.size(); ++o)
    count += part_->limits.contains(o) ? reference_.wide[o].size() : 0;
  return count;
}

bool AllowedOutputs::HoldsInPart(const std::vector<Literal>& answers) const {
  return !part_ || std::ranges::all_of(part_->limits, [&](const auto& cut) {
    const UntypicalErrors found = cut.second.Test(answers[cut.first].TakeStrided(part_->places[cut.first]));
    return found.elements.empty() && !found.group;
  });
}

void AllowedOutputs::AddLimits(OutputEvidence evidence) {
  const size_t o = outputs_.size();
  if (!reference_.errors[o].empty()) evidence.reference_errors = &reference_.errors[o];
  outputs_.emplace_back(reference_.Output(o), std::move(evidence), sets_[o], [&] { return ConstantsOf(o); });
}

void AllowedOutputs::Prove(std::vector<OutputEvidence>& evidence) {
  const Stage stage("proving bounds");
  try {
    if (evidence.size() == 1)
      bound_ = ScreenedBoundOf(rewritten_, arguments_, contract_, reference_.Output(0), limits_);
    if (!bound_) bound_ = std::make_unique<ProvenBound>(module_, rewritten_, arguments_, contract_, limits_);
  } catch (const LimitError&) {
    return;  // The samples judge alone.
  } catch (const Unsupported&) {
    return;  // It met a call that the reference does not reach.
  }
  for (size_t o = 0; o < evidence.size(); ++o)
    evidence[o].proven = ProvenElementsOf(*bound_, o, reference_.Output(o));
}

bool AllowedOutputs::NeedsSamples(const std::vector<OutputEvidence>& evidence) const {
  if (bound_ == nullptr) return true;
  // Of one elementwise op, the bound is the contract itself.
  if (IsOneFunction(module_)) return false;
  return std::any_of(evidence.begin(), evidence.end(), [](const OutputEvidence& each) {
    return std::any_of(each.proven.begin(), each.proven.end(),
                       [](const ProvenElement& element) { return !element.is_open && !element.is_settled; });
  });
}

std::optional<Sample> AllowedOutputs::TrySample(const ExecutionStyle& style) const {
  try {
    return RunSample(rewritten_, arguments_, contract_, style, plan_.of_samples);
  } catch (const LimitError&) {
    return std::nullopt;
  } catch (const Unsupported&) {
    return std::nullopt;
  }
}

void AllowedOutputs::RunSamples(std::vector<OutputEvidence>& evidence, const Reference& sampled) {
  const int samples = plan_.samples;
  const bool probes_kinks = plan_.samples == kMostSamples;
  const bool stresses =
      AnyPathHas(evidence, &OutputPath::jumps) || (probes_kinks && AnyPathHas(evidence, &OutputPath::kinks));
  const int stress_runs = stresses && !plan_.margins.is_first_look ? std::max(6, samples / 3 * 2) : 0;
  PackedErrors errors;
  Stage stage("conforming executions", samples + stress_runs);
  const auto style_of = [&](int run) {
    return run >= samples ? StressStyle(run - samples) : SampleStyle(run);
  };
  // The steps of a deep program are short, and a core for each sample costs less than all cores on every
  // step.
  std::vector<std::optional<Sample>> ahead(
      plan_.is_deep && samples < kMostSamples ? SamplesAtOnce(rewritten_, limits_) : 1);
  const auto at_once = static_cast<int>(ahead.size());
  for (int run = 0; run < samples + stress_runs; ++run, stage.Advance()) {
    ParallelFor(run % at_once == 0 ? std::min(at_once, samples + stress_runs - run) : 0, 1,
                [&](int64_t begin, int64_t end) {
                  for (int64_t i = begin; i < end; ++i)
                    ahead[i] = TrySample(style_of(run + static_cast<int>(i)));
                });
    const bool stressed = run >= samples;
    const ExecutionStyle style = style_of(run);
    std::optional<Sample> sample = std::move(ahead[run % at_once]);
    if (sample && !stressed) {
      for (size_t o = 0; o < quiet_.size(); ++o) quiet_[o].Add(sample->outputs[o], style);
      for (auto& [o, rows] : logits_) rows.Add(sample->outputs[o]);
    }
    Dims doubted;
    for (size_t o = 0; o < evidence.size() && sample; ++o) {
      OutputEvidence& each = evidence[o];
      if (stressed && !each.path.jumps && !(each.path.kinks && probes_kinks)) continue;
      const double weight = !stressed ? 1 : each.path.jumps ? kWeightOfFlips : kWeightBehindKinks;
      Literal values = std::exchange(sample->outputs[o], {});
      if (each.path.chooses) values = orders_[o].Learn(std::move(values));
      PackErrors(sampled.Output(o), values, weight, errors);
      if (plan_.measure_reference && reference_.errors[o].empty() && MayBeNoise(sampled.Output(o), errors))
        doubted.push_back(static_cast<int64_t>(o));
      each.runs.Add(errors);
      sets_[o].Add(values);
      each.samples += stressed ? 0 : 1;
      each.met_elusive_step |= sample->met_elusive_step && !stressed;
    }
    if (!doubted.empty() && !plan_.measure_reference(doubted)) plan_.measure_reference = {};
  }
}

std::vector<Literal> AllowedOutputs::InOrderOfReference(std::vector<Literal> answers) const {
  for (size_t o = 0; o < answers.size(); ++o) answers[o] = orders_[o].Sorted(answers[o]);
  return answers;
}

void AllowedOutputs::SearchFor(size_t output, const Literal& answer) {
  Stage stage("looking for an execution that gives the answer", kSearchRuns);
  for (; search_runs_ < kSearchRuns && !plan_.margins.is_first_look && !part_;
       ++search_runs_, stage.Advance()) {
    const auto missing = std::ssize(outputs_[output].Unexplained(answer));
    if (missing == 0 || missing > 16 + answer.size() / 64) return;
    const int number = kMostSamples + search_runs_ / 2;
    const std::optional<Sample> sample =
        TrySample(search_runs_ % 2 == 0 ? StressStyle(number) : SampleStyle(number));
    for (size_t o = 0; o < sets_.size() && sample; ++o) sets_[o].Add(orders_[o].Sorted(sample->outputs[o]));
  }
}

std::string AllowedOutputs::QuietFaultIn(size_t output, const ExactOutput& unrounded, const Literal& answer) {
  const OutputLimits& limits = outputs_[output];
  if (quiet_.empty() || !limits.tests_rms()) return "";
  QuietTests& tests = quiet_[output];
  tests.SetReference(unrounded, [&](int64_t i) { return limits.IsSummed(i); });
  if (const auto slope = tests.Slope(answer, slope_of_budgets_); slope.fails()) {
    return fmt::format("the values are too {} by {:.2g} of their size, and rounding explains {:.2g}",
                       slope.value > 0 ? "large" : "small", std::abs(slope.value), slope.limit);
  }
  const std::optional<Type> narrow = NarrowTypeOf(module_);
  const double margin = plan_.margins.rows;
  if (!plan_.is_deep || !narrow || slope_of_budgets_ == HUGE_VAL) return "";
  // Another program may have twice the error, if that leaves it half its bits. In logits, that hides
  // mistakes.
  const bool keeps_half = limits.coverage().bits >= FormatOf(*narrow).precision / 2.0;
  if (plan_.margins.is_other && keeps_half && !logits_.contains(output)) return "";
  if (!tests.Rows(answer, margin, false).fails()) return "";
  Stage stage("calibrated executions", kCalibratedRuns - calibrated_runs_);
  for (; calibrated_runs_ < kCalibratedRuns; ++calibrated_runs_, stage.Advance()) {
    const ExecutionStyle style = CalibratedStyle(calibrated_runs_);
    const std::optional<Sample> sample = TrySample(style);
    for (size_t o = 0; o < quiet_.size() && sample; ++o) quiet_[o].Add(sample->outputs[o], style);
  }
  const auto rows = tests.Rows(answer, margin, true);
  if (!rows.fails()) return "";
  return fmt::format(
      "the error within its rows is {:.3g} times that of executions that keep the contract, and "
      "rounding explains {:.3g}",
      rows.value, rows.limit);
}

std::vector<bool> AllowedOutputs::ConstantsOf(size_t output) {
  try {
    if (!constants_) constants_ = FindConstantElements(module_, arguments_, plan_.of_samples);
  } catch (const LimitError&) {
    constants_.emplace(reference_.wide.size());
  }
  return (*constants_)[output];
}

}  // namespace hloracle
