#include "conformance/sample/native_domain.h"

#include "conformance/contract/op_rules.h"
#include "interpreter/oracle/scalar_ops.h"
#include "interpreter/support/error.h"
#include "interpreter/walk/decomposition.h"
#include "interpreter/walk/folds.h"

namespace hloracle {
namespace {

// Costs beside that of one elementwise step, as measured in profiles.
constexpr double kTermCost = 1.0 / 128;  // of a matrix product
constexpr double kMoveCost = 1.0 / 8;
constexpr double kLongDoubleCost = 16;
constexpr double kMpfrCost = 256;
// Up to this many terms in all, each overlapping window is summed by itself, in the style's own order.
constexpr double kMostUnsharedTerms = 0x1p21;

struct NativeArray final : Array {
  NativeArray(Type type, Literal values) : declared(type), held(std::move(values)) {}
  Type type() const override { return declared; }
  int64_t size() const override { return held.size(); }
  Type declared;
  Literal held;
};

ArrayPtr MakeNative(Type type, Literal values) {
  return std::make_shared<NativeArray>(type, std::move(values));
}

Type WidestOfItsKind(Type type) { return IsComplex(type) ? Type::kC128 : Type::kF64; }

bool IsHeldWider(const ArrayPtr& array) { return NativeDomain::Held(array).type() != array->type(); }

Literal Widest(const ArrayPtr& array) {
  const Literal& held = NativeDomain::Held(array);
  return IsInexact(held.type()) ? ConvertFloats(held, WidestOfItsKind(held.type())) : held;
}

// A product may read an operand whose convert was skipped. The largest number stands for those that would
// have overflowed.
Literal AsFactor(const ArrayPtr& array) {
  const Literal& held = NativeDomain::Held(array);
  if (!IsHeldWider(array)) return held;
  if (IsF8(array->type())) return ConvertFloats(held, Type::kF16);
  const double most = FormatOf(array->type()).max();
  Literal factor = Literal::Uninitialized(array->type(), {held.size()});
  ForEachBlock(held.part_count(), [&](int64_t first, int64_t count) {
    DoubleBlock values;
    LoadBlock(held, first, count, values.data());
    for (double& value : std::span(values.data(), count)) {
      if (std::isfinite(value)) value = std::clamp(value, -most, most);
    }
    StoreBlock(values.data(), first, count, factor);
  });
  return factor;
}

// Makes the target writable, and returns the source in the type that the target is then held in.
Literal PrepareToPut(ArrayPtr& target, const ArrayPtr& source) {
  if (target.use_count() > 1) target = MakeNative(target->type(), NativeDomain::Held(target));
  Literal& held = static_cast<NativeArray&>(*target).held;
  if (held.type() == NativeDomain::Held(source).type()) return NativeDomain::Held(source);
  held = Widest(target);
  return Widest(source);
}

bool AsksForRounding(const ScalarOp& op, Type operand) {
  return op.opcode == Opcode::kReducePrecision || op.opcode == Opcode::kStochasticConvert ||
         (op.opcode == Opcode::kConvert && IsInexact(op.result) && ConvertRounds(operand, op.result));
}

double CostInIntervals(const ScalarOp& op, Type operand) {
  if (!IsInexact(operand)) return 2 * kMoveCost;
  return PartCount(operand) * PartCount(operand) * (RuleOf(op.opcode).accuracy == OpRule::kFunction ? 8 : 1);
}

double CostInSamples(const ScalarOp& op, Type operand) {
  if (IsComplex(operand))
    return RuleOf(op.opcode).on_complex < OpRule::kByModulus || op.opcode == Opcode::kMultiply ? 4
                                                                                               : kMpfrCost;
  if (!IsInexact(operand) || op.opcode == Opcode::kCompare || op.opcode == Opcode::kSelect) return 1;
  return RuleOf(op.opcode).on_doubles == nullptr ? kMpfrCost / 4 : 1;
}

}  // namespace

const Literal& NativeDomain::Held(const ArrayPtr& array) {
  return static_cast<const NativeArray&>(*array).held;
}

Literal NativeDomain::Typed(const ArrayPtr& array) { return ConvertFloats(Held(array), array->type()); }

Type NativeDomain::WorkingType(Type type) const {
  return arithmetic_ == kWide && IsInexact(type) ? WidestOfItsKind(type) : type;
}

Literal NativeDomain::Working(const ArrayPtr& array) const {
  return ConvertFloats(Held(array), WorkingType(array->type()));
}

void NativeDomain::Count(double in_intervals, double in_samples) {
  work_.oracle += in_intervals;
  work_.bound += in_intervals;
  work_.sample += in_samples;
}

// The noise of an instruction follows from the ops and sizes that lead to it, and from how often their like
// has run. So it does not change with names, or with the rest of the program.
void NativeDomain::Begin(const Instruction& instruction) {
  if (++work_.instructions > most_instructions_) throw LimitError("a loop does not end in a sample");
  Count(2, 64);
  const auto [entry, is_new] = lineages_.try_emplace(&instruction, static_cast<uint64_t>(instruction.opcode));
  uint64_t& lineage = entry->second;
  if (is_new) {
    for (const int64_t size : instruction.shape.dims) lineage = Scramble(lineage + size + 1);
    for (const Instruction* operand : instruction.operands)
      lineage = Scramble(lineage + 1) ^ lineages_[operand];
  }
  kernels_.Begin(instruction, Scramble(Scramble(lineage) + runs_by_lineage_[lineage]++));
}

ArrayPtr NativeDomain::Load(const Literal& literal) { return MakeNative(literal.type(), literal); }

ArrayPtr NativeDomain::Take(const ArrayPtr& array, const Dims& positions) {
  Count(kMoveCost * positions.size(), kMoveCost * positions.size());
  return MakeNative(array->type(), Held(array).Take(positions));
}

ArrayPtr NativeDomain::TakeStrided(const ArrayPtr& array, const Strided& from) {
  Literal taken = Held(array).TakeStrided(from);
  Count(kMoveCost * taken.size(), kMoveCost * taken.size());
  return MakeNative(array->type(), std::move(taken));
}

void NativeDomain::Put(ArrayPtr& target, const Dims& positions, const ArrayPtr& values) {
  const Literal source = PrepareToPut(target, values);
  static_cast<NativeArray&>(*target).held.Put(positions, source);
}

void NativeDomain::PutStrided(ArrayPtr& target, const Strided& to, const ArrayPtr& source,
                              const Strided& from) {
  const Literal values = PrepareToPut(target, source);
  static_cast<NativeArray&>(*target).held.PutStrided(to, values, from);
}

ArrayPtr NativeDomain::Reinterpret(const ArrayPtr& array, Type type) {
  return Load(ReinterpretBits(Typed(array), type));
}

Choices NativeDomain::Decide(const ArrayPtr& array) { return ChoicesOf(Held(array)); }

// Arithmetic in f8 is that of f16 and a convert, which may be skipped too. No noise stands in for those
// jumps.
bool NativeDomain::MaySkipRounding(const ScalarOp& op, Type operand) const {
  if (!AsksForRounding(op, operand))
    return IsF8(op.result) && !IsRoundingFree(op, operand) &&
           kernels_.contract().Allows(Quirk::kSkipF8Convert);
  return op.opcode == Opcode::kConvert && op.instruction != nullptr && !IsComplex(operand) &&
         IsFloat(op.result) && AllowanceFor(kernels_.contract(), op, operand).may_skip_rounding;
}

Literal NativeDomain::MapUnrounded(const ScalarOp& op, std::span<const ArrayPtr> operands) {
  Literal values;
  if (op.opcode != Opcode::kConvert) {
    values = MapIn(kWide, op, operands);
  } else if (IsFloat(operands[0]->type())) {
    values = Widest(operands[0]);
  } else {
    values = MapPlainly({Opcode::kConvert, Type::kF64}, std::array{Held(operands[0])});
  }
  // XLA carries f8 in f16, which may overflow. Only some samples do, since it may not go that way.
  const bool in_f16 = IsF8(op.result) && kernels_.style().flushes;
  return in_f16 ? ConvertFloats(ConvertFloats(values, Type::kF16), Type::kF64) : values;
}

Literal NativeDomain::MapPlainly(const ScalarOp& op, std::span<const Literal> operands) const {
  return SampleKernels(kernels_.contract(), {}).Map(op, operands);
}

Literal NativeDomain::MapIn(Arithmetic arithmetic, const ScalarOp& op, std::span<const ArrayPtr> operands) {
  const Type type = operands[0]->type();
  const bool is_wide = arithmetic == kWide;
  const bool any_wider = std::any_of(operands.begin(), operands.end(), IsHeldWider);
  const bool asks_rounding = AsksForRounding(op, type);
  // An op that does not round passes on whatever precision its operands have.
  const bool rounds = !IsRoundingFree(op, type);
  ScalarOp step = op;
  if (is_wide) step.instruction = nullptr;  // and with it go the budgets that it asks for
  if (IsInexact(op.result) && !asks_rounding && (rounds ? is_wide : any_wider))
    step.result = WidestOfItsKind(op.result);
  const bool widens = any_wider || step.result != op.result;
  const bool on_doubles = RuleOf(op.opcode).on_doubles != nullptr && IsFloat(type);
  std::vector<Literal> inputs;
  for (const ArrayPtr& operand : operands) {
    // Budgets go by the type of the first operand.
    const bool as_held = on_doubles && (!inputs.empty() || arithmetic_ == kWide);
    inputs.push_back(widens && !as_held ? Widest(operand) : Held(operand));
  }
  // It reads what a skipped convert has passed on, and errs as an op of its own type does.
  if (any_wider && rounds && !is_wide) return kernels_.MapAs(type, step, inputs);
  return asks_rounding && is_wide ? MapPlainly(step, inputs) : kernels_.Map(step, inputs);
}

ArrayPtr NativeDomain::Map(const ScalarOp& op, std::span<const ArrayPtr> operands) {
  const Type type = operands[0]->type();
  const auto size = static_cast<double>(operands[0]->size());
  Count(size * CostInIntervals(op, type), size * CostInSamples(op, type));
  if (op.instruction == nullptr) kernels_.NextStep();
  const ExecutionStyle& style = kernels_.style();
  if (style.skips_converts && MaySkipRounding(op, type))
    return MakeNative(op.result, MapUnrounded(op, operands));
  Literal result = MapIn(arithmetic_, op, operands);
  // No few samples cover every choice of skipped converts, and their magnified roundings do.
  if (style.is_stress() && IsConvertToF8(op) && MaySkipRounding(op, type))
    result = kernels_.Magnified(result, MapUnrounded(op, operands));
  return MakeNative(op.result, std::move(result));
}

ArrayPtr NativeDomain::Fold(Opcode opcode, const ArrayPtr& terms, const Dims& offsets) {
  const bool quick = opcode == Opcode::kAdd && !IsComplex(terms->type());
  Count(0.5 * terms->size(), (quick ? 2 : kLongDoubleCost) * terms->size());
  if (arithmetic_ == kAsTyped && IsHeldWider(terms))
    return MakeNative(terms->type(),
                      ConvertFloats(kernels_.Fold(opcode, Held(terms), offsets), terms->type()));
  return MakeNative(terms->type(), kernels_.Fold(opcode, Working(terms), offsets));
}

ArrayPtr NativeDomain::FoldRuns(Opcode opcode, const ArrayPtr& initial, const ArrayPtr& terms,
                                const Runs& runs) {
  double total = 0;
  for (size_t i = 0; i < runs.ends.size(); ++i) total += static_cast<double>(runs.ends[i] - runs.begins[i]);
  if (total <= kMostUnsharedTerms) return nullptr;
  work_.bound += total;
  if (arithmetic_ == kWide || kernels_.style().order != ExecutionStyle::kSequential ||
      !ops::FoldRounds(opcode, terms->type()))
    return ops::FoldRunsShared(*this, opcode, initial, terms, runs);
  return ops::FoldRunsShared(
      *this, opcode, initial, terms, runs, [&](const ArrayPtr& lists, const Dims& offsets) {
        return MakeNative(lists->type(), kernels_.RunningFold(opcode, Held(lists), offsets));
      });
}

ArrayPtr NativeDomain::MatMul(const MatMulProblem& problem, const ArrayPtr& lhs, const ArrayPtr& rhs) {
  const int parts = PartCount(problem.result);
  const double terms = static_cast<double>(problem.result_size()) * problem.k * parts * parts;
  const double cost = terms * kTermCost + 0.25 * (lhs->size() + rhs->size()) + problem.result_size();
  Count(cost, IsInexact(problem.result) ? cost : terms / 4);
  MatMulProblem wide = problem;
  wide.result = WorkingType(problem.result);
  wide.precision = {};
  if (arithmetic_ == kWide) return MakeNative(problem.result, kernels_.MatMul(wide, Held(lhs), Held(rhs)));
  if ((IsHeldWider(lhs) || IsHeldWider(rhs)) && MayBecomeMultiply(kernels_.contract(), problem)) {
    wide.result = WidestOfItsKind(problem.result);
    return MakeNative(problem.result,
                      ConvertFloats(kernels_.MatMul(wide, Held(lhs), Held(rhs)), problem.result));
  }
  return MakeNative(problem.result, kernels_.MatMul(problem, AsFactor(lhs), AsFactor(rhs)));
}

ArrayPtr NativeDomain::Solve(const SolveProblem& problem, const ArrayPtr& a, const ArrayPtr& b) {
  const double steps = 0.5 * b->size() * problem.order();
  Count(steps / 4, steps * kLongDoubleCost);
  return MakeNative(b->type(), kernels_.Solve(problem, Working(a), Working(b)));
}

ArrayPtr NativeDomain::Cholesky(int64_t order, const ArrayPtr& a) {
  const double steps = static_cast<double>(a->size()) * order / 6;
  Count(steps / 4, steps * kLongDoubleCost);
  return MakeNative(a->type(), kernels_.Cholesky(order, Working(a)));
}

ArrayPtr NativeDomain::Fft(int64_t length, bool inverse, const ArrayPtr& signal) {
  const double steps = signal->size() * (1 + std::log2(length));
  Count(2 * steps, 4 * steps);
  return MakeNative(signal->type(), kernels_.Fft(length, inverse, Working(signal)));
}

// The bound does this in long double, as a sample does.
Value NativeDomain::Decompose(const Decomposition& problem, const Value& operands) {
  Count(problem.steps() * kTermCost, problem.steps() * 4);
  work_.oracle += problem.steps();
  std::vector<Literal> inputs;
  for (const ArrayPtr& operand : operands) inputs.push_back(Working(operand));
  const std::vector<Shape> shapes = problem.ResultShapes(operands[0]->type());
  Value results;
  for (Literal& result : kernels_.SampleDecomposition(problem, inputs, arithmetic_ == kAsTyped))
    results.push_back(MakeNative(shapes[results.size()].type, std::move(result)));
  return results;
}

ArrayPtr NativeDomain::Narrow(const ArrayPtr& array, Type type) {
  return arithmetic_ == kWide ? MakeNative(type, Widest(array)) : Domain::Narrow(array, type);
}

void NativeDomain::Mark(ArrayPtr& /*array*/, const std::vector<Doubt>& doubts) {
  met_open_result_ |= std::any_of(doubts.begin(), doubts.end(), [](Doubt doubt) { return doubt != 0; });
}

Sample RunSample(const Module& module, const std::vector<Literal>& arguments, const Contract& contract,
                 const ExecutionStyle& style, const Limits& limits, int64_t most_instructions) {
  SampleKernels kernels(contract, style);
  NativeDomain domain(kernels, NativeDomain::kAsTyped, most_instructions);
  const Value value = Walker(domain, {limits}).Run(module, arguments);
  const std::vector<Shape> shapes = module.entry->Signature().ResultArrays();
  Sample sample{.met_elusive_step = kernels.met_elusive_step()};
  for (size_t i = 0; i < value.size(); ++i)
    sample.outputs.push_back(NativeDomain::Typed(value[i]).Reshaped(shapes[i].dims));
  return sample;
}

}  // namespace hloracle
