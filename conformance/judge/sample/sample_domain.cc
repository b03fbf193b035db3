#include "conformance/judge/sample/sample_domain.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "conformance/judge/contract/op_rules.h"
#include "conformance/judge/contract/rewrites.h"
#include "conformance/judge/sample/slabs.h"
#include "interpreter/oracle/scalar_ops.h"
#include "interpreter/walk/folds.h"

namespace hloracle {
namespace {

bool IsHeldWider(const ArrayPtr& array) { return PackedDomain::HeldType(array) != array->type(); }

Stream StreamedWide(const ArrayPtr& array) {
  return PackedDomain::Streamed(array).As(WidestOfItsKind(array->type()));
}

// A product may read an operand whose convert was skipped. The largest number stands for those that would
// have overflowed.
Literal AsFactor(const ArrayPtr& array) {
  const Literal& held = PackedDomain::Held(array);
  if (!IsHeldWider(array)) return held;
  if (IsF8(array->type())) return ConvertFloats(held, Type::kF16);
  const double most = FormatOf(array->type()).max();
  Literal factor = Literal::Uninitialized(array->type(), {held.size()});
  ForEachBlock(held.part_count(), [&](int64_t first, int64_t count) {
    DoubleBlock values;
    LoadBlock(held, first, count, values.data());
    ForEachLane(count, [most, x = values.data()](int64_t i) {
      x[i] = std::abs(x[i]) > most && std::abs(x[i]) < HUGE_VAL ? std::copysign(most, x[i]) : x[i];
    });
    StoreBlock(values.data(), first, count, factor);
  });
  return factor;
}

// Arithmetic in f8 is that of f16 and a convert, which may be skipped too. No noise stands in for those
// jumps.
bool MaySkipRounding(const Contract& contract, const ScalarOp& op, Type operand) {
  if (!AsksForRounding(op, operand))
    return IsF8(op.result) && !IsRoundingFree(op, operand) &&
           contract.Allows(StorageOf(FormatOf(op.result)).skips_converts);
  return op.opcode == Opcode::kConvert && op.instruction != nullptr && !IsComplex(operand) &&
         IsFloat(op.result) && AllowanceFor(contract, op, operand).may_skip_rounding;
}

// Rounded to nearest, whatever the style.
Stream MapPlainly(const ScalarOp& op, const std::vector<Stream>& operands) {
  const Contract plain;
  return SampleKernels(plain, {}).MapAs(operands[0].type(), op, operands);
}

// With the order of Map: +0 is above −0, and a NaN wins.
double ExtremeOf(const double* values, int64_t count, bool is_maximum) {
  if (std::isnan(LargestSize(values, count))) return NAN;
  const double sign = is_maximum ? 1 : -1;
  const int64_t best = Vectorised([=] {
    int64_t most = INT64_MIN;
    for (int64_t i = 0; i < count; ++i) most = std::max(most, RankOf(sign * values[i]));
    return most;
  });
  return sign * std::bit_cast<double>(RankOf(std::bit_cast<double>(best)));
}

Literal ExtremesOfRows(const Literal& rows, int64_t count, bool is_maximum) {
  const int64_t length = rows.size() / count;
  Literal extremes(rows.type(), {count});
  ParallelFor(count, 1 + 32768 / length, [&](int64_t begin, int64_t end) {
    DoubleBlock values;
    for (int64_t row = begin; row < end; ++row) {
      values[0] = rows.real(row * length);
      for (int64_t first = 0; first < length; first += kBlockLength - 8) {
        const int64_t more = std::min(kBlockLength - 8, length - first);
        LoadBlock(rows, row * length + first, more, &values[1]);
        values[0] = ExtremeOf(values.data(), more + 1, is_maximum);
      }
      extremes.set_real(row, values[0]);
    }
  });
  return extremes;
}

}  // namespace

bool AreTooLongToSumApart(const Runs& runs) {
  return std::reduce(runs.ends.begin(), runs.ends.end()) -
             std::reduce(runs.begins.begin(), runs.begins.end()) >
         1 << 21;
}

bool AsksForRounding(const ScalarOp& op, Type operand) {
  return op.opcode == Opcode::kReducePrecision || op.opcode == Opcode::kStochasticConvert ||
         (op.opcode == Opcode::kConvert && IsInexact(op.result) && ConvertRounds(operand, op.result));
}

Stream MapWide(SampleKernels& kernels, ScalarOp op, std::span<const ArrayPtr> operands) {
  const Type type = operands[0]->type();
  const bool asks_rounding = AsksForRounding(op, type);
  const bool widens =
      std::ranges::any_of(operands, IsHeldWider) || (!asks_rounding && !IsRoundingFree(op, type));
  if (widens && !asks_rounding) op.result = WidestOfItsKind(op.result);
  op.instruction = nullptr;  // and with it go the budgets that it asks for
  const bool reads_any_type = RuleOf(op.opcode).on_doubles != nullptr && IsFloat(type);
  const std::vector<Stream> inputs =
      LiteralsOf(operands, widens && !reads_any_type ? StreamedWide : PackedDomain::Streamed);
  return asks_rounding ? MapPlainly(op, inputs) : kernels.MapAs(inputs[0].type(), op, inputs);
}

ArrayPtr FoldLongRows(PackedDomain& domain, SampleKernels& kernels, Opcode opcode, const ArrayPtr& initial,
                      const ArrayPtr& rows) {
  const int64_t count = initial->size();
  const int64_t length = rows->size() / count;
  if (!IsFloat(rows->type()) || (length < 32 && opcode != Opcode::kAdd)) return nullptr;
  const Literal& terms = PackedDomain::Held(rows);
  if (opcode == Opcode::kMaximum || opcode == Opcode::kMinimum) {
    const ArrayPtr extremes =
        PackedDomain::Wrap(ExtremesOfRows(terms, count, opcode == Opcode::kMaximum), rows->type());
    return domain.Map({opcode, rows->type()}, Value{initial, extremes});
  }
  if (opcode != Opcode::kAdd) return nullptr;
  const bool is_wide = domain.is_exact() || IsHeldWider(initial) || IsHeldWider(rows);
  const Literal starts = is_wide ? PackedDomain::Widest(initial) : PackedDomain::Held(initial);
  const Literal sums = kernels.SumReals(terms, length, &starts);
  return PackedDomain::Wrap(domain.is_exact() ? sums : ConvertFloats(sums, rows->type()), rows->type());
}

ArrayPtr SampleDomain::FoldRows(Opcode opcode, const ArrayPtr& initial, const ArrayPtr& rows) {
  const ArrayPtr folded = FoldLongRows(*this, kernels_, opcode, initial, rows);
  return folded ? folded : Domain::FoldRows(opcode, initial, rows);
}

Stream SampleDomain::MapUnrounded(const ScalarOp& op, std::span<const ArrayPtr> operands) {
  const Stream values = op.opcode != Opcode::kConvert ? MapWide(kernels_, op, operands)
                        : IsFloat(operands[0]->type())
                            ? StreamedWide(operands[0])
                            : MapPlainly({Opcode::kConvert, Type::kF64}, {Streamed(operands[0])});
  // XLA carries f8 in f16, which may overflow. Only some samples do, since it may not go that way.
  const bool in_f16 = IsF8(op.result) && kernels_.style().flushes;
  return in_f16 ? values.As(Type::kF16).As(Type::kF64) : values;
}

Stream SampleDomain::MapRounded(const ScalarOp& op, std::span<const ArrayPtr> operands) {
  const Type type = operands[0]->type();
  if (std::ranges::none_of(operands, IsHeldWider))
    return kernels_.MapAs(type, op, LiteralsOf(operands, Streamed));
  // It reads what a skipped convert has passed on, and errs as an op of its own type does.
  if (!IsRoundingFree(op, type)) return kernels_.MapAs(type, op, LiteralsOf(operands, StreamedWide));
  // An op that does not round passes on whatever precision its operands have.
  ScalarOp wide = op;
  if (!AsksForRounding(op, type)) wide.result = WidestOfItsKind(op.result);
  return kernels_.MapAs(WidestOfItsKind(type), wide, LiteralsOf(operands, StreamedWide));
}

ArrayPtr SampleDomain::PickForm(std::span<const ArrayPtr> forms) {
  if (!kernels_.style().rewrites) return forms[0];
  ArrayPtr picked = forms[1 + kernels_.style().seed / 2 % (forms.size() - 1)];
  Dims nonfinite;
  for (const ArrayPtr& form : {forms[0], picked}) {
    const Literal& values = Held(form);
    DoubleBlock block;
    for (int64_t first = 0; first < values.part_count() && IsInexact(values.type()); first += kBlockLength) {
      const int64_t count = std::min(kBlockLength, values.part_count() - first);
      LoadBlock(values, first, count, block.data());
      for (int64_t j = std::isfinite(LargestSize(block.data(), count)) ? count : 0; j < count; ++j) {
        if (!std::isfinite(block[j])) nonfinite.push_back((first + j) / PartCount(values.type()));
      }
    }
  }
  if (!nonfinite.empty()) Put(picked, nonfinite, Take(forms[0], nonfinite));
  return picked;
}

ArrayPtr SampleDomain::Map(const ScalarOp& op, std::span<const ArrayPtr> operands) {
  if (op.instruction == nullptr) kernels_.NextStep();
  if (op.instruction != nullptr && op.instruction->attributes.slack.is_either) return PickForm(operands);
  const ExecutionStyle& style = kernels_.style();
  const auto may_skip = [&] { return MaySkipRounding(kernels_.contract(), op, operands[0]->type()); };
  if (style.skips_converts && may_skip()) return Wrap(MapUnrounded(op, operands), op.result);
  Stream result = MapRounded(op, operands);
  // A few samples cannot try every choice of skipped converts, so a stress run magnifies what each loses.
  if (style.is_stress() && IsConvertToF8(op) && may_skip())
    result = Stream(kernels_.Magnified(result.Stored(), MapUnrounded(op, operands).Stored()));
  return Wrap(std::move(result), op.result);
}

ArrayPtr SampleDomain::Fold(Opcode opcode, const ArrayPtr& terms, int64_t length) {
  return Wrap(ConvertFloats(kernels_.Fold(opcode, Held(terms), length), terms->type()));
}

ArrayPtr SampleDomain::FoldRuns(Opcode opcode, const ArrayPtr& initial, const ArrayPtr& terms,
                                const Runs& runs) {
  if (!AreTooLongToSumApart(runs)) return nullptr;
  const ops::RunningFold in_order = [&](const ArrayPtr& lists, const Dims& offsets) {
    return Wrap(kernels_.RunningFold(opcode, Held(lists), offsets), lists->type());
  };
  const bool is_sequential =
      kernels_.style().order == ExecutionStyle::kSequential && ops::FoldRounds(opcode, terms->type());
  // Every series of samples begins with this seed, and one is enough to look.
  if (is_sequential && kernels_.style().seed == 0)
    kernels_.NoteRangeOfRuns(opcode, Held(terms), runs, FormatOf(terms->type()));
  const ArrayPtr folded =
      ops::FoldRunsShared(*this, opcode, initial, terms, runs, is_sequential ? in_order : nullptr);
  return opcode == Opcode::kAdd && IsInexact(terms->type())
             ? Wrap(kernels_.WithNoiseOfSums(Held(folded), Held(terms), runs), folded->type())
             : folded;
}

ArrayPtr SampleDomain::MatMul(const MatMulProblem& problem, const ArrayPtr& lhs, const ArrayPtr& rhs) {
  if ((!IsHeldWider(lhs) && !IsHeldWider(rhs)) || !MayBecomeMultiply(kernels_.contract(), problem))
    return Wrap(kernels_.MatMul(problem, AsFactor(lhs), AsFactor(rhs)));
  const MatMulProblem wide{problem, WidestOfItsKind(problem.result), {}, problem.instruction};
  return Wrap(ConvertFloats(kernels_.MatMul(wide, Held(lhs), Held(rhs)), problem.result));
}

Value SampleDomain::Call(const Routine& routine, const Value& operands) {
  Value results;
  for (Literal& result : kernels_.Call(routine, LiteralsOf(operands, Typed)))
    results.push_back(Wrap(std::move(result)));
  return results;
}

Sample RunSample(const Module& module, const std::vector<Literal>& arguments, const Contract& contract,
                 ExecutionStyle style, const Limits& limits) {
  style.flips_zeros &= SoleInstruction(module) == nullptr;
  std::atomic<bool> met_elusive_step = false;
  std::vector<Literal> outputs = RunInSlabs(module, [&](const Module& slab) {
    SampleKernels kernels(contract, style);
    std::vector<Literal> own = SampleDomain(kernels).Run(slab, arguments, {limits});
    if (kernels.met_elusive_step()) met_elusive_step = true;
    return own;
  });
  return {std::move(outputs), met_elusive_step};
}

}  // namespace hloracle
