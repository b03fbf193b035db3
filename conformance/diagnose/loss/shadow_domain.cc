#include "conformance/diagnose/loss/shadow_domain.h"

#include "conformance/judge/contract/op_rules.h"
#include "interpreter/walk/decomposition.h"
#include "interpreter/walk/folds.h"

namespace hloracle {
namespace {

// The share of the memory limit that the tape may take.
constexpr int64_t kTapeShare = 2;
// Up to this many terms in all, each overlapping window is summed by itself.
constexpr int64_t kMostTermsSummedApart = 1 << 21;

std::shared_ptr<ShadowArray> MakeShadow(ArrayPtr computed, ArrayPtr exact) {
  auto array = std::make_shared<ShadowArray>();
  array->computed = std::move(computed);
  array->exact = std::move(exact);
  return array;
}

ShadowArray& WritableShadow(ArrayPtr& array) {
  if (array.use_count() > 1) array = std::make_shared<ShadowArray>(ShadowArray::Of(array));
  auto& shadow = static_cast<ShadowArray&>(*array);
  shadow.values.reset();
  return shadow;
}

Value SideOf(std::span<const ArrayPtr> arrays, ArrayPtr ShadowArray::*side) {
  Value value;
  for (const ArrayPtr& array : arrays) value.push_back(ShadowArray::Of(array).*side);
  return value;
}

bool MayDiffer(const ArrayPtr& array) {
  return IsInexact(array->type()) ? ShadowArray::Of(array).step != kNoError
                                  : ShadowArray::Of(array).history.differs;
}

double NearestDouble(const Interval& value) {
  if (value.is_finite()) return static_cast<double>(value.Middle().ToLong());
  return value.members == Interval::kPlusInfinity    ? HUGE_VAL
         : value.members == Interval::kMinusInfinity ? -HUGE_VAL
                                                     : NAN;
}

// Where a computed array is unlike the exact one: the first part of each kind, or −1.
struct Departures {
  bool has_error = false;
  int64_t overflowed = -1;
  int64_t zeroed = -1;
};

bool Overflowed(double computed, double exact) { return !std::isfinite(computed) && std::isfinite(exact); }
bool Zeroed(double computed, double exact) { return computed == 0 && std::abs(exact) > 0; }

Departures FindDepartures(const Shadowed& values) {
  Departures found;
  values.Scan([&](int64_t first, int64_t count, const ShadowedBlock& block) {
    found.has_error =
        found.has_error || CountWhere(block.error.data(), count, [](double e) { return e != 0; }) > 0;
    const auto is_special = [](double x) { return x == 0 || !(std::abs(x) < HUGE_VAL); };
    if (CountWhere(block.computed.data(), count, is_special) == 0) return;
    for (int64_t i = 0; i < count; ++i) {
      if (found.overflowed < 0 && Overflowed(block.computed[i], block.exact[i])) found.overflowed = first + i;
      if (found.zeroed < 0 && Zeroed(block.computed[i], block.exact[i])) found.zeroed = first + i;
    }
  });
  return found;
}

// As SplitFromMeanings makes it.
bool IsFormulaOrMeaning(const ScalarOp& op) {
  return op.instruction != nullptr && op.instruction->attributes.slack.is_either;
}

// Both sides take the oracle's signs and pivots, since another choice is no error.
ExecutionStyle WithoutChoices(ExecutionStyle style) {
  style.chooses = false;
  return style;
}

// About how many roundings lead to each result.
int64_t TermsOf(const SolveProblem& problem) { return problem.order(); }
int64_t TermsOf(const CholeskyProblem& problem) { return problem.order; }
int64_t TermsOf(const FftProblem& problem) { return std::bit_width<uint64_t>(problem.length); }
int64_t TermsOf(const Decomposition& problem) { return problem.m * problem.n; }

}  // namespace

void ShadowArray::History::Merge(const History& other) {
  least_precision = std::min(least_precision, other.least_precision);
  differs |= other.differs;
  if (overflowed_at == nullptr) overflowed_at = other.overflowed_at;
  if (became_zero_at == nullptr) became_zero_at = other.became_zero_at;
}

ShadowDomain::ShadowDomain(const Contract& contract, const ExecutionStyle& style, ShadowPrecision precision,
                           const Limits& limits)
    : options_{.limits = limits},
      kernels_(contract, WithoutChoices(style)),
      computed_(kernels_),
      tape_(limits.max_memory / kTapeShare) {
  if (precision == ShadowPrecision::kLong)
    long_.emplace(static_cast<int64_t>(precision), false, options_, no_final_steps_).KeepMidpoints();
}

Shadowed ShadowDomain::Beside(const ArrayPtr& computed, const ArrayPtr& exact) const {
  if (!long_) return {PackedDomain::Held(computed), PackedDomain::Held(exact)};
  const IntervalArray& intervals = IntervalArray::Of(exact);
  if (intervals.packed()) return {PackedDomain::Held(computed), *intervals.packed()};
  Literal heads(IsComplex(exact->type()) ? Type::kC128 : Type::kF64, {exact->size()});
  Literal tails = heads;
  for (int64_t part = 0; part < intervals.part_count(); ++part) {
    const Interval value = intervals.Part(part);
    const double head = NearestDouble(value);
    heads.set_real(part, head);
    if (std::isfinite(head)) tails.set_real(part, NearestDouble(Subtract(value, Interval::Of(head), 64)));
  }
  return {PackedDomain::Held(computed), std::move(heads), std::move(tails)};
}

const Shadowed& ShadowDomain::ValuesOf(const ArrayPtr& array) const {
  const ShadowArray& shadow = ShadowArray::Of(array);
  if (!shadow.values) shadow.values = Beside(shadow.computed, shadow.exact);
  return *shadow.values;
}

long double ShadowDomain::ExactPart(const ArrayPtr& array, int64_t part) const {
  const ArrayPtr& exact = ShadowArray::Of(array).exact;
  if (!long_) return PackedDomain::Held(exact).real(part);
  const Interval value = IntervalArray::Of(exact).Part(part);
  return value.is_finite() ? value.Middle().ToLong() : NearestDouble(value);
}

void ShadowDomain::Begin(const Instruction& instruction) {
  instruction_ = &instruction;
  computed_.Begin(instruction);
}

ArrayPtr ShadowDomain::Load(const Literal& literal) {
  return MakeShadow(computed_.Load(literal), exact().Load(literal));
}

ArrayPtr ShadowDomain::Moved(const ArrayPtr& source, ArrayPtr computed, ArrayPtr exact,
                             ElementPositions from) {
  const auto result = MakeShadow(std::move(computed), std::move(exact));
  const ShadowArray& array = ShadowArray::Of(source);
  const int width = PartCount(array.type());
  result->history = array.history;
  if (array.step != kNoError && result->size() > 0)
    result->step = tape_.Add(TakeStep{array.step, array.size() * width, width, std::move(from)});
  return result;
}

ArrayPtr ShadowDomain::Take(const ArrayPtr& array, const Dims& positions) {
  const ShadowArray& from = ShadowArray::Of(array);
  return Moved(array, computed_.Take(from.computed, positions), exact().Take(from.exact, positions),
               positions);
}

ArrayPtr ShadowDomain::TakeStrided(const ArrayPtr& array, const Strided& from) {
  if (from.IsAllOf(array->size())) return array;
  const ShadowArray& source = ShadowArray::Of(array);
  return Moved(array, computed_.TakeStrided(source.computed, from), exact().TakeStrided(source.exact, from),
               from);
}

void ShadowDomain::RecordPut(ShadowArray& target, const ArrayPtr& values, ElementPositions to) {
  const ShadowArray& source = ShadowArray::Of(values);
  target.history.Merge(source.history);
  if (target.step != kNoError || source.step != kNoError)
    target.step = tape_.Add(PutStep{target.step, source.step, PartCount(target.type()), std::move(to)});
}

void ShadowDomain::Put(ArrayPtr& target, const Dims& positions, const ArrayPtr& values) {
  ShadowArray& to = WritableShadow(target);
  computed_.Put(to.computed, positions, ShadowArray::Of(values).computed);
  exact().Put(to.exact, positions, ShadowArray::Of(values).exact);
  RecordPut(to, values, positions);
}

void ShadowDomain::PutStrided(ArrayPtr& target, const Strided& to, const ArrayPtr& source,
                              const Strided& from) {
  const ArrayPtr values = TakeStrided(source, from);
  ShadowArray& array = WritableShadow(target);
  computed_.PutStrided(array.computed, to, ShadowArray::Of(values).computed, Strided::Dense(to.sizes));
  exact().PutStrided(array.exact, to, ShadowArray::Of(values).exact, Strided::Dense(to.sizes));
  RecordPut(array, values, to);
}

// Only a value of the type has bits, so the exact one is rounded first.
ArrayPtr ShadowDomain::Reinterpret(const ArrayPtr& array, Type type) {
  const auto kernel = [&](Domain& domain, const Value& x) {
    const bool rounds = &domain != &computed_ && IsInexact(array->type());
    return Value{domain.Reinterpret(
        rounds ? domain.Load(ConvertFloats(ValuesOf(array).exact, array->type())) : x[0], type)};
  };
  return Compute(Value{array}, {JumpForm{}}, kernel)[0];
}

Choices ShadowDomain::Decide(const ArrayPtr& array) {
  const ShadowArray& shadow = ShadowArray::Of(array);
  Choices choices = computed_.Decide(shadow.computed);
  if (first_other_choice_ == nullptr && shadow.history.differs &&
      exact().Decide(shadow.exact).values != choices.values)
    first_other_choice_ = instruction_;
  return choices;
}

void ShadowDomain::Record(ShadowArray& result, std::span<const ArrayPtr> operands, const Recipe& recipe,
                          StepForm form) {
  const Shadowed& values = result.values.emplace(Beside(result.computed, result.exact));
  const Departures found = FindDepartures(values);
  const bool by_element = std::holds_alternative<ElementwiseForm>(form);
  ShadowArray::History& history = result.history;
  ArithmeticStep step{instruction_,  std::move(form),  {},          values,
                      result.type(), recipe.own_cause, recipe.terms};
  for (const ArrayPtr& operand : operands) {
    if (!IsInexact(operand->type())) continue;
    const ShadowArray::History& earlier = ShadowArray::Of(operand).history;
    const Shadowed& x = ValuesOf(operand);
    const auto shares = [&](int64_t part, bool (*departs)(double, double)) {
      return part >= 0 && (!by_element || departs(x.computed.real(part), x.exact.real(part)));
    };
    history.Merge({earlier.least_precision, false,
                   shares(found.overflowed, Overflowed) ? earlier.overflowed_at : nullptr,
                   shares(found.zeroed, Zeroed) ? earlier.became_zero_at : nullptr});
    step.operands.push_back({ShadowArray::Of(operand).step, x, earlier.overflowed_at});
  }
  if (!found.has_error && found.overflowed < 0) return;
  history.Merge({std::min(recipe.least_precision, FormatOf(result.type()).precision), false,
                 found.overflowed >= 0 ? instruction_ : nullptr, found.zeroed >= 0 ? instruction_ : nullptr});
  result.step = tape_.Add(std::move(step));
}

Value ShadowDomain::Compute(std::span<const ArrayPtr> operands, const Recipe& recipe, const Kernel& kernel) {
  const Value inputs = SideOf(operands, &ShadowArray::computed);
  const Value computed = kernel(computed_, inputs);
  const Value exacts = kernel(exact(), SideOf(operands, &ShadowArray::exact));
  const bool inherits = std::ranges::any_of(operands, MayDiffer);
  Value alone = exacts;
  if (!recipe.form && inherits && IsInexact(computed[0]->type())) {
    Value reloaded;
    for (const ArrayPtr& input : inputs) reloaded.push_back(exact().Load(PackedDomain::Typed(input)));
    alone = kernel(exact(), reloaded);
  }
  Value results;
  for (size_t i = 0; i < computed.size(); ++i) {
    const auto result = MakeShadow(computed[i], exacts[i]);
    if (IsInexact(result->type())) {
      Record(*result, operands, recipe,
             recipe.form ? *recipe.form : OpaqueForm{Beside(computed[i], alone[i])});
    } else {
      result->history.differs =
          inherits && computed_.Decide(computed[i]).values != exact().Decide(exacts[i]).values;
    }
    results.push_back(result);
  }
  return results;
}

ShadowDomain::Recipe ShadowDomain::RecipeFor(const ScalarOp& op, std::span<const ArrayPtr> operands) const {
  using enum Opcode;
  const Type type = operands[0]->type();
  if (IsFormulaOrMeaning(op)) {
    const Literal first = Literal::Scalar(Type::kPred, 1).TakeStrided({{operands[0]->size()}, {0}});
    return {SelectForm{first}, LossCause::kApproximation};
  }
  if (op.opcode == kSelect)
    return {SelectForm{PackedDomain::Held(ShadowArray::Of(operands[0]).computed)}, LossCause::kDecision};
  if (!IsInexact(type))
    return {JumpForm{}, MayDiffer(operands[0]) ? LossCause::kDecision : LossCause::kRounding};
  if (op.opcode == kReducePrecision)
    return {JumpForm{}, LossCause::kRounding, 1, static_cast<int>(op.mantissa_bits) + 1};
  const OpRule& rule = RuleOf(op.opcode);
  if (rule.continuity == OpRule::kJumps && op.opcode != kAtan2 && op.opcode != kRemainder)
    return {JumpForm{}, LossCause::kDecision};
  if (IsComplex(type) || IsComplex(op.result) || rule.on_doubles == nullptr) return {};
  const bool accumulates = op.opcode == kAdd && !IsElementwise(instruction_->opcode);
  return {ElementwiseForm{op.opcode}, accumulates ? LossCause::kAccumulation : LossCause::kRounding};
}

ArrayPtr ShadowDomain::Map(const ScalarOp& op, std::span<const ArrayPtr> operands) {
  return Compute(operands, RecipeFor(op, operands), [&](Domain& domain, const Value& x) {
    if (IsFormulaOrMeaning(op)) return Value{x[&domain == &computed_ ? 0 : 1]};
    if (&domain == &computed_ || op.opcode != Opcode::kConvert || !IsInexact(op.result))
      return Value{domain.Map(op, x)};
    const Type widest = IsComplex(op.result) ? Type::kC128 : Type::kF64;
    return Value{domain.Narrow(domain.Map({Opcode::kConvert, widest}, x), op.result)};
  })[0];
}

ArrayPtr ShadowDomain::Fold(Opcode opcode, const ArrayPtr& terms, int64_t length) {
  // Each row starts with the initial value.
  Recipe recipe{.own_cause = length > 3 ? LossCause::kAccumulation : LossCause::kRounding,
                .terms = std::max<int64_t>(1, length - 1)};
  if (opcode == Opcode::kAdd && !IsComplex(terms->type())) recipe.form = SumForm{length};
  return Compute(Value{terms}, recipe,
                 [&](Domain& domain, const Value& x) { return Value{domain.Fold(opcode, x[0], length)}; })[0];
}

ArrayPtr ShadowDomain::FoldRuns(Opcode opcode, const ArrayPtr& initial, const ArrayPtr& terms,
                                const Runs& runs) {
  int64_t total = 0;
  for (size_t i = 0; i < runs.ends.size(); ++i) total += runs.ends[i] - runs.begins[i];
  return total <= kMostTermsSummedApart ? nullptr : ops::FoldRunsShared(*this, opcode, initial, terms, runs);
}

ArrayPtr ShadowDomain::MatMul(const MatMulProblem& problem, const ArrayPtr& lhs, const ArrayPtr& rhs) {
  Recipe recipe{.terms = problem.k};
  if (IsInexact(problem.result)) {
    const ProductMethod method = MethodFor(kernels_.contract(), problem, lhs->type(), rhs->type());
    const int of_operands =
        method.rounds_operands ? method.operand.precision * InfoOf(method.splitting).pieces : 64;
    recipe.least_precision = std::min(of_operands, method.accumulator.precision);
    if (problem.k > 2 &&
        method.accumulator.precision <= std::min(of_operands, FormatOf(problem.result).precision))
      recipe.own_cause = LossCause::kAccumulation;
  }
  if (IsFloat(problem.result)) recipe.form = ProductForm{problem};
  return Compute(Value{lhs, rhs}, recipe, [&](Domain& domain, const Value& x) {
    return Value{domain.MatMul(problem, x[0], x[1])};
  })[0];
}

Value ShadowDomain::Call(const Routine& routine, const Value& operands) {
  return Compute(operands,
                 {.terms = std::visit([](const auto& problem) { return TermsOf(problem); }, routine)},
                 [&](Domain& domain, const Value& x) { return domain.Call(routine, x); });
}

}  // namespace hloracle
