// The proven bound through elementwise ops.
#include <cmath>
#include <numbers>

#include "conformance/judge/bound/range_domain.h"
#include "conformance/judge/bound/steps.h"
#include "conformance/judge/contract/op_rules.h"
#include "interpreter/numerics/interval_rounding.h"
#include "interpreter/oracle/integer_ops.h"
#include "interpreter/oracle/rounded_map.h"

namespace hloracle {
namespace {

bool Picks(Opcode opcode) { return RuleOf(opcode).on_complex == OpRule::kPicks; }
bool IsPartwise(Opcode opcode) { return RuleOf(opcode).on_complex < OpRule::kByModulus; }
bool MovesBits(Opcode opcode) { return RuleOf(opcode).on_complex == OpRule::kMovesBits; }

class ElementRule {
 public:
  ElementRule(const Contract& contract, bool is_one_op, const ScalarOp& op, Type operand, bool squares)
      : contract_(contract),
        op_(op),
        operand_(operand),
        allowance_(AllowanceFor(contract, op, operand)),
        squares_(squares),
        signs_zero_(is_one_op && !IsComplex(op.result) && contract.BudgetOf(op.opcode, operand).signs_zero &&
                    !(Picks(op.opcode) && contract.Allows(Quirk::kUnorderedZeros))) {}

  void Apply(const ScalarArguments& x, Interval* result) const {
    Enclose(x, result);
    if (op_.opcode == Opcode::kConvert && !IsInexact(operand_)) result->identity = x[0].identity;
    for (Interval& part : std::span(result, PartCount(op_.result))) {
      if (part.identity != 0 && !PassesOn(x)) part.identity = 0;
      // Every choice has led to the same value.
      if (part.is_single()) part.marks &= ~kMarkTainted;
    }
  }

 private:
  void Enclose(const ScalarArguments& x, Interval* result) const {
    if (MovesBits(op_.opcode)) return EvaluateScalar(op_, x, RangeDomain::kBits, result);
    if (op_.opcode == Opcode::kSelect) return Select(x, result);
    EvaluateWithFlushing(x, result);
    if (MayGiveAnyInteger(x[0])) {
      result->Include(AnyValueOf(op_.result));
      result->marks |= kMarkTainted;
    }
    // The sign of a computed NaN or zero is not specified, and the total order shows it.
    if (op_.total_order && !result->is_point) {
      if (IsZeroButForUnderflow(x[0]) && IsZeroButForUnderflow(x[1])) result->marks |= kMarkTainted;
      if (x[0].has(Interval::kNan) || x[1].has(Interval::kNan)) result->marks |= kMarkMayEludeSamples;
      if (x[0].members == Interval::kNan || x[1].members == Interval::kNan) result->marks |= kMarkTainted;
    }
    // A NaN needs a fraction bit. Without one StableHLO's interpreter gives +∞, and XLA's CPU code a NaN.
    if (op_.opcode == Opcode::kReducePrecision && op_.mantissa_bits == 0 && x[0].has(Interval::kNan)) {
      result->members |= Interval::kNan;
      if (!x[0].has(Interval::kFinite)) result->marks |= kMarkTainted;
    }
    if (IsUncertainAngle(x[0])) result->marks |= kMarkEludesSamples;
    if (IsComplex(operand_) && !IsPartwise(op_.opcode)) return WidenByModulus(x, result);
    if (IsComplex(operand_) && Picks(op_.opcode)) PickAnyOperand(x, result);
    for (int part = 0; part < PartCount(op_.result) && IsInexact(op_.result); ++part)
      Widen(x, part, result[part]);
  }

  bool IsZeroButForUnderflow(const Interval& x) const {
    return IsFloat(operand_) && x.has_zero() &&
           SizeOf(x) * FormatOf(operand_).unit_roundoff() <=
               (BitWidth(operand_) < 32 ? 0 : FormatOf(operand_).min_normal());
  }

  // Samples hold one of the few numbers of a narrow type here, and a backend may hold any angle between them.
  // The least size tells this from a range that is merely wide.
  bool IsUncertainAngle(const Interval& x) const {
    constexpr long double kLeastSize = 64;  // from which bf16 numbers are half a radian apart
    const bool is_periodic =
        op_.opcode == Opcode::kSin || op_.opcode == Opcode::kCos || op_.opcode == Opcode::kTan;
    if (!is_periodic || !x.has(Interval::kFinite)) return false;
    const long double low = x.lo.ToLong();
    const long double high = x.hi.ToLong();
    return high - low >= 0.5L && (low >= kLeastSize || high <= -kLeastSize);
  }

  bool MayGiveAnyInteger(const Interval& x) const {
    if (op_.opcode != Opcode::kConvert || !IsInexact(operand_) || !IsInteger(op_.result) ||
        !contract_.Allows(Quirk::kUnsaturatedConvert))
      return false;
    return !x.is_bounded() ||
           mpfr_cmp_ld(x.lo.get(), static_cast<long double>(MinInteger(op_.result)) - 1) <= 0 ||
           mpfr_cmp_ld(x.hi.get(), static_cast<long double>(MaxInteger(op_.result)) + 1) >= 0;
  }

  const FloatFormat& format() const { return FormatOf(op_.result); }

  void Evaluate(const ScalarArguments& x, Interval* result) const {
    if (!squares_) return EvaluateScalar(op_, x, RangeDomain::kBits, result);
    *result = Square(x[0], RangeDomain::kBits);
    result->marks = x[0].marks;
  }

  void Select(const ScalarArguments& x, Interval* result) const {
    EvaluateScalar(op_, x, RangeDomain::kBits, result);
    if (!allowance_.may_flush_result || !HasLoneSubnormal(*result, format())) return;
    result->Include(Interval::Between(-0.0, 0.0));
    result->marks |= kMarkFlushed;
  }

  // Complex numbers have no agreed order once a part is NaN, so each part is NaN or any operand's.
  static void PickAnyOperand(const ScalarArguments& x, Interval* result) {
    uint8_t marks = 0;
    x.ForEachPart([&](const Interval& part) {
      if (part.has(Interval::kNan))
        marks |= part.has(Interval::kFinite) ? kMarkMayEludeSamples : kMarkTainted;
    });
    for (int part = 0; part < 2 && marks != 0; ++part) {
      for (int i = 0; i < x.count; ++i) result[part].Include(x.parts[i][part]);
      result[part].members |= Interval::kNan;
      result[part].marks |= marks;
    }
  }

  // Whether the result is the very number that its first operand, or for a select another, is.
  bool PassesOn(const ScalarArguments& x) const {
    if (op_.opcode != Opcode::kConvert) return MovesBits(op_.opcode) || op_.opcode == Opcode::kSelect;
    return IsInexact(operand_) ? IsInexact(op_.result) && allowance_.ulps == 0
                               : IsInteger(op_.result) && MinInteger(op_.result) <= x[0].lo.ToInteger() &&
                                     x[0].hi.ToInteger() <= MaxInteger(op_.result);
  }

  // Once as written, and once more if an operand may be read as another value.
  void EvaluateWithFlushing(const ScalarArguments& x, Interval* result) const {
    Evaluate(x, result);
    if (!IsInexact(operand_)) return;
    const bool flushes = MayFlush(contract_, FormatOf(operand_));
    bool any_subnormal = false;
    x.ForEachPart([&](const Interval& part) {
      any_subnormal |= flushes && HasLoneSubnormal(part, FormatOf(operand_));
    });
    const bool on_cut = IsComplex(operand_) && contract_.Allows(Quirk::kUnsignedZeroOnCut) &&
                        x.parts[0][1].has_zero() &&
                        (op_.opcode == Opcode::kSqrt || op_.opcode == Opcode::kRsqrt);
    if (!any_subnormal && !on_cut) return;
    std::array<std::array<Interval, 2>, 3> copies;
    ScalarArguments flushed = x;
    for (int i = 0; i < x.count; ++i) {
      for (int part = 0; part < PartCount(x.types[i]); ++part) {
        Interval& value = copies[i][part] = x.parts[i][part];
        if (!flushes || !IsInexact(x.types[i]) || !HasLoneSubnormal(value, FormatOf(operand_))) continue;
        const Interval zero = Interval::Of(value.lo.is_negative() ? -0.0 : 0.0);
        if (value.is_single()) value.members = 0;
        value.Include(zero);
        value.marks |= kMarkFlushed;
      }
      flushed.parts[i] = copies[i].data();
    }
    if (on_cut) IncludeBothZeros(copies[0][1]);
    std::array<Interval, 2> other;
    Evaluate(flushed, other.data());
    for (int part = 0; part < PartCount(op_.result); ++part) {
      result[part].Include(other[part]);
      if (on_cut && x.parts[0][0].lo.is_negative()) result[part].marks |= kMarkMayEludeSamples;
    }
  }

  // Below the normal range, no implementation has a relative accuracy.
  long double ToleratedError(long double size) const {
    return std::max(*allowance_.tolerance * std::max<long double>(size, format().min_normal()),
                    allowance_.absolute);
  }

  long double ErrorAt(const Big& end, const Interval& whole, long double from_operands) const {
    const long double size = SizeOf(end);
    // However basic arithmetic is done, an exact zero stays one.
    if (end.is_infinite() || (RuleOf(op_.opcode).accuracy == OpRule::kBasic && SizeOf(whole) == 0 &&
                              from_operands == 0 && allowance_.absolute == 0))
      return 0;
    if (allowance_.tolerance) return ToleratedError(*allowance_.tolerance < 1 ? size : SizeOf(whole));
    // A member just inside the end may be in the next binade, where an ULP is twice as much.
    const long double ulp = std::min(2 * format().Spacing(size), format().Spacing(SizeOf(whole)));
    return (allowance_.ulps > 0.5 ? allowance_.ulps * ulp : 0) + from_operands * format().unit_roundoff() +
           allowance_.absolute;
  }

  // Empty if the op may err by its rounding alone.
  Interval WithBudget(const ScalarArguments& x, int part, const Interval& value) const {
    if (!value.has(Interval::kFinite)) return {};
    long double from_operands = 0;
    for (int i = 0; i < 2; ++i) {
      if (allowance_.operand_units[i] > 0)
        from_operands += allowance_.operand_units[i] * SizeOf(x.parts[i][part]);
    }
    if (allowance_.ulps <= 0.5 && allowance_.absolute == 0 && from_operands == 0 && !allowance_.tolerance)
      return {};
    Interval wider = Add(value.FinitePart(),
                         Interval::Between(Big::OfLong(-ErrorAt(value.lo, value, from_operands)),
                                           Big::OfLong(ErrorAt(value.hi, value, from_operands))),
                         RangeDomain::kBits);
    // A relative error does not change a sign.
    if (allowance_.absolute == 0 && from_operands == 0 && allowance_.tolerance.value_or(0) < 1) {
      if (!value.lo.is_negative() && wider.lo.is_negative()) wider.lo = Big();
      if (value.hi.is_negative() && !wider.hi.is_negative()) wider.hi = Big::Of(-0.0);
    } else if (!allowance_.tolerance) {
      IncludeRounded(wider, format());
    }
    if (SizeOf(wider) > format().max()) IncludeRounded(wider, format());
    return wider;
  }

  void Widen(const ScalarArguments& x, int part, Interval& value) const {
    if (value.is_anything()) return;
    const Opcode opcode = op_.opcode;
    if (opcode == Opcode::kConvert && part < PartCount(operand_)) {
      const Interval& unrounded = x.parts[0][part];
      if (allowance_.may_skip_rounding) value.Include(unrounded);
      // An f8 that was carried in f16 has more bits than the bf16 that it widens to.
      if (IsF8(operand_) && IsFloat(op_.result)) value.Include(RoundInterval(format(), unrounded));
      if (allowance_.may_round_twice) {
        const Interval halfway = RoundedToWiderType(unrounded, format());
        value.Include(RoundInterval(format(), halfway));
        if (allowance_.may_skip_rounding) value.Include(halfway);  // only the second step is skipped
        if (allowance_.may_skip_rounding && IsConvertToF8(op_))
          value.Include(RoundInterval(StorageOf(format()).carrier, unrounded));
      }
    }
    if (allowance_.may_flush_result && HasLoneSubnormal(value, format())) value.marks |= kMarkFlushed;
    const Interval budgeted = WithBudget(x, part, value);
    if (allowance_.ulps > 0 && opcode != Opcode::kConvert) IncludeRounded(value, format());
    if (budgeted.members != 0) value.Include(budgeted);
    if (allowance_.may_flush_result && HasLoneSubnormal(value, format()))
      value.Include(Interval::Between(-0.0, 0.0));
    if (!signs_zero_) IncludeBothZeros(value);
    if (value.has(Interval::kNan)) value.members |= Interval::kNan;
  }

  // HLO does not define complex arithmetic on infinities and NaN, and implementations differ.
  void WidenByModulus(const ScalarArguments& x, Interval* result) const {
    const int parts = PartCount(op_.result);
    bool surely_special = false;
    bool known = true;
    bool at_origin = true;
    x.ForEachPart([&](const Interval& part) {
      surely_special |= !part.has(Interval::kFinite);
      known &= part.is_single();
      at_origin &= part.has_zero();
    });
    // The formula that defines a complex atan2 is 0/0 at the origin.
    bool finite = !(at_origin && op_.opcode == Opcode::kAtan2);
    for (int part = 0; part < parts; ++part) {
      surely_special |= !result[part].has(Interval::kFinite);
      finite &= result[part].is_bounded();
    }
    const long double modulus = std::hypot(SizeOf(result[0]), parts == 2 ? SizeOf(result[1]) : 0);
    const auto modulus_of = [&](int i) { return std::hypot(SizeOf(x.parts[i][0]), SizeOf(x.parts[i][1])); };
    const long double scale = ComplexErrorScale(op_.opcode, modulus, modulus_of(0), modulus_of(x.count - 1));
    const bool overflows = finite && !(modulus < format().max() / 2);
    for (int part = 0; part < parts; ++part) {
      if (!finite || (overflows && op_.opcode != Opcode::kMultiply)) {
        result[part] =
            Unbounded(result[part].marks | (surely_special || overflows || known ? kMarkTainted : 0));
        continue;
      }
      Spread(result[part],
             (allowance_.tolerance ? ToleratedError(modulus)
                                   : allowance_.ulps * format().Spacing(scale) + allowance_.absolute) +
                 2 * UnderflowError(format(), contract_));
      // If a product's part comes out finite, none of its steps has overflowed.
      if (overflows) {
        Spread(result[part], 2 * allowance_.ulps * format().unit_roundoff() * modulus);
        result[part].members |= Interval::kNan | Interval::kInfinities;
        result[part].marks |= known ? kMarkTainted : kMarkMayEludeSamples;
      }
      FinishRange(result[part], format(), contract_);
    }
    // An angle that is π to within its error may come out as −π.
    if (op_.opcode == Opcode::kAtan2 && SizeOf(result[0]) >= std::numbers::pi_v<long double>) {
      result[0].Include(Negate(result[0]));
      result[0].marks |= kMarkMayEludeSamples;
    }
  }

  const Contract& contract_;
  const ScalarOp& op_;
  Type operand_;
  Allowance allowance_;
  bool squares_;
  bool signs_zero_;
};

// The elements of a complex result that no formula makes finite: a product with an infinity or NaN, such a
// numerator's quotient, and a function of a number that is NaN in both parts.
Dims NeverFiniteResults(Opcode opcode, std::span<const ArrayPtr> operands) {
  const IntervalArray& first = IntervalArray::Of(operands[0]);
  const auto is_nan = [&](int64_t part) { return (first.Part(part).members & ~Interval::kNan) == 0; };
  Dims elements = Sequence(first.size());
  std::erase_if(elements, [&](int64_t i) {
    if (opcode == Opcode::kMultiply && IsNeverFinite(IntervalArray::Of(operands[1]), i)) return false;
    if (!IsNeverFinite(first, i)) return true;
    if (opcode == Opcode::kMultiply || opcode == Opcode::kDivide) return false;
    return operands.size() > 1 || !is_nan(2 * i) || !is_nan(2 * i + 1);
  });
  return elements;
}

}  // namespace

ArrayPtr RangeDomain::Map(const ScalarOp& op, std::span<const ArrayPtr> operands) {
  if (op.instruction != nullptr && op.instruction->attributes.slack.is_either) return Either(operands);
  const Type type = operands[0]->type();
  const bool integers = !IsInexact(type) && !IsInexact(op.result);
  const bool keeps_bits =
      MovesBits(op.opcode) || op.total_order ||
      (op.opcode == Opcode::kSelect && !AllowanceFor(contract_, op, type).may_flush_result) ||
      (op.opcode == Opcode::kConvert && type == op.result);
  if (const auto literals = integers || keeps_bits ? AllPacked(operands) : std::nullopt) {
    int64_t uncertified = 0;
    return Load(RoundedMap(op, *literals, {}, uncertified));
  }
  const bool squares = op.opcode == Opcode::kMultiply && IsFloat(type) && operands[0] == operands[1];
  const ElementRule rule(contract_, is_one_op_, op, type, squares);
  std::vector<Interval> parts = MapElements(
      op.result, operands, [&](const ScalarArguments& x, Interval* result) { rule.Apply(x, result); });
  if (IsComplex(type) && IsComplex(op.result) && !IsPartwise(op.opcode))
    RuleOutFinite(parts, NeverFiniteResults(op.opcode, operands));
  return Wrap(op.result, std::move(parts));
}

}  // namespace hloracle
