#include "conformance/judge/verdict/judge.h"

#include "backends/passes/pipeline.h"
#include "conformance/judge/verdict/calibration.h"
#include "conformance/judge/verdict/devices.h"
#include "conformance/judge/verdict/other_program.h"
#include "conformance/judge/verdict/room.h"
#include "conformance/judge/verdict/verdict.h"
#include "interpreter/devices/devices.h"
#include "interpreter/hlo/level.h"
#include "interpreter/lowering/lowering.h"
#include "interpreter/support/error.h"
#include "interpreter/support/watch.h"

namespace hloracle {
namespace {

// In elementwise steps: a second or two of the first, and a third of a second of the second, on one core.
constexpr double kCheapInIntervals = 0x1p21;
constexpr double kBudgetForSamples = 0x1p26;
// This many times the cheap cost is spent to settle what an estimate leaves in doubt.
constexpr double kAffordable = 32;

bool RoundsInF64Alone(const Module& module) {
  const auto is_narrower = [](const Instruction* step) {
    return IsInexact(step->shape.type) && RealType(step->shape.type) != Type::kF64;
  };
  const std::vector<OutputPath> paths = PathsOfOutputs(module);
  const std::vector<Shape> shapes = module.entry->Signature().ResultArrays();
  bool rounds = false;
  for (size_t o = 0; o < paths.size(); ++o) rounds |= paths[o].rounds && IsInexact(shapes[o].type);
  return rounds && std::ranges::none_of(module.AllInstructions(), is_narrower);
}

bool IsNarrowAndPlain(const Instruction* step) {
  return RealType(step->shape.type) != Type::kF64 && step->opcode != Opcode::kCustomCall;
}

}  // namespace

struct Judge::State {
  std::optional<WideRun> survey;  // its outputs go into the estimate
  std::optional<OracleResult> exact;
  size_t tried = 0;  // of the list of references
  std::optional<Reference> reference;
  std::optional<Reference> unrounded;
  std::optional<WideRun> unrounded_survey;  // its outputs go into that
  bool is_f64_too_short = false;
  bool may_pool = true;  // until an answer breaks pooled limits
  bool will_be_partitioned = false;
  std::string level;
  std::unique_ptr<AllowedOutputs> allowed;
};

Judge::Judge(const Module& module, std::vector<Literal> arguments, OracleOptions options,
             JudgeOptions judging)
    : module_(module),
      arguments_(std::move(arguments)),
      options_(options),
      judging_(judging),
      state_(std::make_unique<State>()) {
  const Devices devices = DevicesOf(module_);
  state_->will_be_partitioned = devices.partitions > 1 && !devices.per_device;
  Lower(module_, options_.limits);
  CheckRunnable(module_, options_.limits);
  CheckRoomToJudge(module_, options_.limits);
  RunPasses(module_, {"call-inliner"});
  options_.mode = Mode::kExact;
  options_.keep_unrounded = true;
}

Judge::~Judge() = default;

void Judge::Forget() {
  state_ = std::make_unique<State>(State{.will_be_partitioned = state_->will_be_partitioned});
}

double Judge::Share(double cost) const { return cost / (kCheapInIntervals * judging_.effort); }

const OracleResult& Judge::exact() {
  State& state = *state_;
  if (state.reference && state.reference->kind == ReferenceKind::kCertified) return state.reference->result;
  const Stage stage("oracle");
  if (!state.exact) state.exact = RunOracle(module_, arguments_, options_);
  return *state.exact;
}

// Intervals widen at every step of a recurrence, so even a small program may need more bits than is cheap.
std::optional<Reference> Judge::CheapOracle() {
  const double share = Share(state_->survey->work.oracle);
  const bool is_wanted = judging_.reference == ReferenceChoice::kAuto
                             ? state_->tried == 0
                             : judging_.reference == ReferenceChoice::kEstimated && state_->is_f64_too_short;
  if (!is_wanted || share > 1 || state_->survey->work.instructions == 0) return std::nullopt;
  const Stage stage("oracle");
  OracleOptions capped = options_;
  capped.max_bits = static_cast<int64_t>(std::min<double>(options_.max_bits, 512 / share));
  try {
    OracleResult result = RunOracle(module_, arguments_, capped);
    if (result.uncertified_count > 0 && result.bits == capped.max_bits && result.bits < options_.max_bits)
      return std::nullopt;
    return CertifiedReference(std::move(result));
  } catch (const LimitError&) {
    return std::nullopt;
  }
}

// Samples err far more than an estimate, and so show where it may not be enough. One function leaves no
// doubt.
bool Judge::MeasuresOnDemand() const {
  return judging_.reference == ReferenceChoice::kAuto && judging_.effort == 1 &&
         (Share(state_->survey->work.oracle) > kAffordable || IsOneFunction(module_));
}

std::optional<Reference> Judge::EstimateInF64() {
  std::vector<Literal> outputs = std::exchange(state_->survey->outputs, {});
  if (judging_.reference == ReferenceChoice::kCertified || outputs.empty()) return std::nullopt;
  state_->is_f64_too_short = RoundsInF64Alone(module_);
  if (state_->is_f64_too_short) return std::nullopt;
  Reference estimate = WideReference(module_, std::move(outputs));
  const bool may_wait =
      MeasuresOnDemand() && std::ranges::all_of(module_.AllInstructions(), IsNarrowAndPlain);
  if (may_wait) SaveRoom(estimate);
  if (!may_wait && !Measure(estimate, Sequence(std::ssize(estimate.wide)))) return std::nullopt;
  return estimate;
}

bool Judge::Measure(Reference& estimate, const Dims& outputs) const {
  return MeasureEstimate(estimate, outputs, module_, arguments_,
                         state_->survey->work.WithSlack(options_.limits));
}

std::optional<Reference> Judge::EstimateInPairs() {
  if (!state_->is_f64_too_short) return std::nullopt;
  // A product of pairs is no better than one in f64 if a line has terms of very different sizes.
  const auto is_plain = [](const Instruction* step) {
    return !IsProduct(*step) && step->opcode != Opcode::kCustomCall;
  };
  const bool may_wait = MeasuresOnDemand() && RoundsInF64Alone(module_) &&
                        std::ranges::all_of(module_.AllInstructions(), is_plain);
  return PairEstimatedReference(module_, arguments_, state_->survey->work.WithSlack(options_.limits),
                                !may_wait);
}

std::optional<Reference> Judge::EstimateIn128Bits() {
  if (!state_->is_f64_too_short) return std::nullopt;
  return LongEstimatedReference(module_, arguments_, options_);
}

std::optional<Reference> Judge::OracleAtAnyCost() {
  exact();
  return CertifiedReference(*std::exchange(state_->exact, {}));
}

const Reference& Judge::reference() {
  // Each is tried in turn, until one applies and decides.
  constexpr std::array kReferences{&Judge::CheapOracle,       &Judge::EstimateInF64,
                                   &Judge::CheapOracle,       &Judge::EstimateInPairs,
                                   &Judge::EstimateIn128Bits, &Judge::OracleAtAnyCost};
  State& state = *state_;
  try {
    if (!state.survey) state.survey = RunWide(module_, arguments_, options_.limits);
  } catch (const LimitError&) {
    // A loop may end in exact arithmetic only. If it is another limit, the oracle says so too.
    state.survey.emplace();
  }
  for (; !state.reference; ++state.tried) state.reference = (this->*kReferences.at(state.tried))();
  state.survey->outputs.clear();
  return *state.reference;
}

bool Judge::IsWideRunEnough() const {
  return judging_.reference != ReferenceChoice::kCertified &&
         std::ranges::none_of(ResultArraysOf(module_),
                              [](const Shape& shape) { return RealType(shape.type) == Type::kF64; });
}

void Judge::OfferUnrounded(WideRun run) {
  if (IsWideRunEnough())
    SaveRoom(state_->unrounded.emplace(WideReference(module_, std::exchange(run.outputs, {}))));
  state_->unrounded_survey = std::move(run);
}

const Reference& Judge::unrounded() {
  State& state = *state_;
  if (state.unrounded) return *state.unrounded;
  if (std::ranges::none_of(module_.AllInstructions(),
                           [](const Instruction* step) { return RoundsOnlyToStore(*step); }))
    return reference();
  Module skipping = module_;
  SkipRoundings(skipping);
  try {
    if (!state.unrounded_survey)
      OfferUnrounded(RunWide(skipping, arguments_,
                             state.survey ? state.survey->work.WithSlack(options_.limits) : options_.limits));
    if (!state.unrounded) state.unrounded = Judge(skipping, arguments_, options_, judging_).reference();
    return *state.unrounded;
  } catch (const TimeoutError&) {
    throw;
  } catch (const Error&) {
    return reference();  // Without rounding, a loop may not end, or another branch be taken.
  }
}

double Judge::EffortPerInstruction() {
  reference();
  const double share = Share(state_->survey->work.oracle);
  return share <= 1 ? judging_.effort
                    : judging_.effort / std::min<double>(share, module_.entry->instructions().size()) / 16;
}

// An estimate has a range and a precision too: its NaN, infinities and outputs of zero may be its own.
bool Judge::ReferenceDecides() {
  const Reference& reference = *state_->reference;
  if (reference.kind == ReferenceKind::kCertified) return true;
  bool is_too_rough = false;
  bool is_in_doubt = false;
  bool has_nonfinite = false;
  const std::vector<OutputPath> paths = PathsOfOutputs(module_);
  for (size_t o = 0; o < reference.wide.size(); ++o) {
    const Coverage& coverage = state_->allowed->limits_of(o).coverage();
    is_too_rough |= coverage.reference_error > kMostReferenceError;
    is_in_doubt |= (coverage.is_zero && paths[o].rounds) || !reference.result.uncertified[o].empty();
    has_nonfinite |= coverage.has_nonfinite && paths[o].rounds;
  }
  state_->is_f64_too_short |= is_too_rough;
  if (is_too_rough) return false;
  if (Share(state_->survey->work.oracle) > kAffordable || judging_.effort != 1) return true;
  return !is_in_doubt &&
         !(has_nonfinite && !IsOneFunction(module_) && MakesNonfinite(module_, arguments_, options_.limits));
}

EvidencePlan Judge::PlanEvidence(const Margins& margins) const {
  const WideRun& survey = *(state_->survey ? state_->survey : state_->unrounded_survey);
  const Work& work = survey.work;
  const bool is_one_function = IsOneFunction(module_) && judging_.effort == 1;
  const double samples = kBudgetForSamples * judging_.effort / (work.sample + 1);
  // Among many outputs, as of a gradient, one has its error in a single element. Its factor falls from 8.5
  // to 7.
  const int fewest = kFewestSamples + (ResultArraysOf(module_).size() >= 16 ? 1 : 0);
  return {.proves_bound = !margins.is_other && (Share(work.bound) <= 1 || is_one_function),
          .can_afford_bound = !margins.is_other && Share(work.bound) <= kAffordable,
          .samples =
              margins.is_first_look ? 2 : static_cast<int>(std::clamp<double>(samples, fewest, kMostSamples)),
          .of_samples = work.WithSlack(options_.limits),
          .met_open_result = survey.met_open_result,
          .is_deep = work.instructions >= kDeepInstructions,
          .margins = margins};
}

const AllowedOutputs& Judge::Allowed(const Contract& contract, std::string_view level,
                                     const Margins& margins) {
  State& state = *state_;
  Dims loose;
  while (!state.allowed || state.allowed->contract() != contract || state.level != level ||
         state.allowed->plan().margins != margins) {
    state.allowed.reset();
    const Reference& chosen = margins.is_other ? unrounded() : reference();
    Module judged = WithLevel(module_, level);
    if (state.will_be_partitioned && contract.Allows(Quirk::kMovesByAdding))
      AllowMovesByAdding(judged, arguments_);
    NarrowOperands(judged, margins.operands);
    EvidencePlan plan = PlanEvidence(margins);
    if (!margins.is_other && chosen.kind == ReferenceKind::kEstimated)
      plan.measure_reference = [this](const Dims& outputs) { return Measure(*state_->reference, outputs); };
    plan.sums_early = !plan.can_afford_bound;
    plan.never_summed_early = loose;
    plan.may_pool = state.may_pool && !plan.proves_bound && !plan.met_open_result && !margins.is_first_look &&
                    plan.samples <= kFewestSamples + 1 && judging_.effort == 1;
    state.allowed = std::make_unique<AllowedOutputs>(std::move(judged), arguments_, contract, chosen, plan,
                                                     options_.limits);
    state.level = level;
    const bool decides = margins.is_other || ReferenceDecides();
    const Dims more = state.allowed->WithLooseSums();
    if (decides && more.empty()) break;
    loose.insert(loose.end(), more.begin(), more.end());
    state.allowed.reset();
    if (!decides) state.reference.reset();
  }
  return *state.allowed;
}

Result Judge::Assess(const std::vector<Literal>& outputs, const Contract& contract, std::string_view level,
                     const Margins& margins) {
  // Its run needs the most memory, so it comes before the limits are held.
  if (judging_.effort == 1 && !margins.is_other) {
    reference();
    unrounded();
  }
  while (true) {
    const Reference& judged_by = Allowed(contract, level, margins).reference();
    if (state_->allowed->HoldsInPart(outputs)) {
      // A piece of a program is given operands that are rounded already, and its bits are not shown.
      Result result =
          DecideVerdicts(*state_->allowed, judging_.effort == 1 ? unrounded() : judged_by, outputs, judging_);
      if (result.verdict == Verdict::kPass || state_->allowed->pooled_elements() == 0) return result;
    }
    state_->may_pool = false;
    state_->allowed.reset();
  }
}

std::optional<Result> Judge::PassAtFirstLook(const std::vector<Literal>& outputs, const Contract& contract,
                                             Margins margins) {
  if (!state_->unrounded_survey || PlanEvidence(margins).samples > kFewestSamples + 1) return std::nullopt;
  margins.is_first_look = true;
  Result result = Assess(outputs, contract, kAsWritten, margins);
  for (OutputResult& output : result.outputs) output.checked_bits.reset();
  return result.verdict == Verdict::kPass ? std::optional(std::move(result)) : std::nullopt;
}

}  // namespace hloracle
