#include "conformance/judge/verdict/screened_bound.h"

#include "conformance/judge/contract/op_rules.h"
#include "conformance/judge/contract/rounding_model.h"
#include "interpreter/oracle/integer_ops.h"

namespace hloracle {
namespace {

constexpr int64_t kFewestToScreen = 1 << 14;
// Below this, the residual of a pair of f64 may underflow.
constexpr double kLeastOfWholePairs = 0x1p-900;

// Zero, and the numbers of a type that are far from being flushed, and from overflowing it or a type of
// integers.
class OrdinaryRange {
 public:
  explicit OrdinaryRange(Type type, Type converted = Type::kPred) {
    if (!IsFloat(type)) return;
    least_ = std::max(4 * FormatOf(type).min_normal(), kLeastOfWholePairs);
    high_ = IsInteger(converted) ? static_cast<double>(MaxInteger(converted)) : FormatOf(type).max() / 4;
    low_ = IsInteger(converted) ? static_cast<double>(MinInteger(converted)) : -high_;
  }
  bool Holds(double x) const { return x == 0 || (std::abs(x) > least_ && x > low_ && x < high_); }

 private:
  double least_ = 0;
  double low_ = -HUGE_VAL;
  double high_ = HUGE_VAL;
};

class ScreenedBound final : public Bound {
 public:
  ScreenedBound(const Module& module, const std::vector<Literal>& arguments, const Contract& contract,
                const ExactOutput& exact, const Allowance& allowance, const Limits& limits)
      : module_(module),
        arguments_(arguments),
        contract_(contract),
        exact_(exact),
        allowance_(allowance),
        limits_(limits),
        rounded_(exact.Rounded()),
        is_special_(exact.size()) {
    ForEachBlock(exact.size(), [&](int64_t first, int64_t count) {
      DoubleBlock values;
      exact.LoadUnrounded(first, count, values.data());
      const OrdinaryRange of_result(exact.type());
      for (int64_t j = 0; j < count; ++j) {
        const bool is_ordinary = std::isnan(values[j]) ? format_.has_infinity()
                                 : values[j] == 0      ? rounds_correctly_
                                                       : of_result.Holds(values[j]);
        is_special_[first + j] = static_cast<uint8_t>(!is_ordinary || !exact.is_certified(first + j));
      }
      for (const Instruction* operand : op_.operands) {
        const OrdinaryRange range(operand->shape.type, exact.type());
        LoadBlock(arguments[operand->attributes.index], first, count, values.data());
        for (int64_t j = 0; j < count; ++j)
          is_special_[first + j] |= static_cast<uint8_t>(!range.Holds(values[j]));
      }
    });
    special_ = Marked(is_special_);
    of_special_ = BoundAt(special_);
  }

  AllowedSet At(size_t /*output*/, int64_t part) const override {
    if (is_special_[part] != 0)
      return of_special_->At(0, std::ranges::lower_bound(special_, part) - special_.begin());
    const long double rounded = rounded_.real(part);
    if (std::isnan(rounded)) return {.has_nonfinite = true};
    if (allowance_.ulps == 0) return {rounded, rounded};
    if (op_.opcode == Opcode::kConvert && IsFloat(exact_.type()))
      return OfConvert(NumberAt(arguments_[op_.operands[0]->attributes.index], part));
    const long double value = exact_.Unrounded(part);
    const long double spacing = grid_.Spacing(static_cast<double>(value));
    // A rounding may follow an absolute error.
    const long double radius = (allowance_.ulps > 0.5 ? allowance_.ulps * spacing : 0) +
                               (allowance_.absolute > 0 ? allowance_.absolute + spacing / 2 : 0);
    return {std::min(value - radius, rounded), std::max(value + radius, rounded)};
  }

  std::vector<std::vector<Breach>> Test(const std::vector<Literal>& outputs) const override {
    const Literal& answer = outputs[0];
    // Over the reference's own error, in spacings.
    const double ulps = allowance_.ulps - (format_ == kF64Format ? 0x1p-4 : 0x1p-10);
    std::vector<uint8_t> is_in_doubt(answer.size());
    ForEachBlock(answer.size(), [&](int64_t first, int64_t count) {
      DoubleBlock errors;
      DoubleBlock sizes;
      exact_.Errors(answer, first, count, errors.data());
      exact_.Sizes(first, count, sizes.data());
      for (int64_t j = 0, i = first; j < count; ++j, ++i) {
        // The exact value may lie just below a power of two that the reference has reached.
        const double radius =
            ulps * grid_.Spacing(sizes[j] * (1 - 0x1p-20)) + static_cast<double>(allowance_.absolute);
        const bool passes = sizes[j] == HUGE_VAL ? errors[j] == 0
                            : rounds_correctly_  ? answer.bits(i) == rounded_.bits(i)
                                                 : std::abs(errors[j]) <= radius;
        is_in_doubt[i] = static_cast<uint8_t>(is_special_[i] == 0 && !passes);
      }
    });
    std::vector<Breach> breaches(answer.size());
    const auto test = [&](const ProvenBound& bound, const Dims& elements) {
      const std::vector<Breach> found = bound.Test({answer.Take(elements)})[0];
      for (size_t i = 0; i < elements.size(); ++i) breaches[elements[i]] = found[i];
    };
    const Dims in_doubt = Marked(is_in_doubt);
    test(*BoundAt(in_doubt), in_doubt);
    test(*of_special_, special_);
    return {std::move(breaches)};
  }

  std::string AllowedText(size_t /*output*/, int64_t element) const override {
    return BoundAt({element})->AllowedText(0, 0);
  }

 private:
  AllowedSet OfConvert(long double operand) const {
    const long double by_first_rounding =
        allowance_.may_round_twice ? std::abs(operand) * PowerOfTwo(1 - StorageOf(format_).carrier.precision)
                                   : 0;
    const long double low = RoundTo(format_, operand - by_first_rounding);
    const long double high = RoundTo(format_, operand + by_first_rounding);
    if (!allowance_.may_skip_rounding) return {low, high};
    return {std::min(low, operand), std::max(high, operand)};
  }

  static Dims Marked(const std::vector<uint8_t>& marks) {
    Dims elements;
    for (int64_t i = 0; i < std::ssize(marks); ++i) {
      if (marks[i] != 0) elements.push_back(i);
    }
    return elements;
  }

  std::unique_ptr<ProvenBound> BoundAt(const Dims& elements) const {
    Module few = module_;
    few.entry_layout.reset();
    std::vector<Literal> arguments = arguments_;
    few.entry->root->shape = {exact_.type(), {std::ssize(elements)}};
    for (Instruction* operand : few.entry->root->operands) {
      operand->shape = {operand->shape.type, {std::ssize(elements)}};
      arguments[operand->attributes.index] = arguments_[operand->attributes.index].Take(elements);
    }
    return std::make_unique<ProvenBound>(few, few, arguments, contract_, limits_);
  }

  const Module& module_;
  const std::vector<Literal>& arguments_;
  const Contract& contract_;
  ExactOutput exact_;
  Allowance allowance_;
  const Limits& limits_;
  const FloatFormat& format_ = FormatOf(IsFloat(exact_.type()) ? exact_.type() : Type::kF64);
  FloatGrid grid_{format_};
  const Instruction& op_ = *module_.entry->root;
  // Then the reference, rounded, is the right result.
  bool rounds_correctly_ = allowance_.ulps <= 0.5 && RuleOf(op_.opcode).accuracy != OpRule::kFunction;
  Literal rounded_;
  std::vector<uint8_t> is_special_;
  Dims special_;
  std::unique_ptr<ProvenBound> of_special_;
};

}  // namespace

std::unique_ptr<Bound> ScreenedBoundOf(const Module& rewritten, const std::vector<Literal>& arguments,
                                       const Contract& contract, const ExactOutput& exact,
                                       const Limits& limits) {
  const Instruction& op = *rewritten.entry->root;
  const auto is_plain = [&](const Instruction* each) {
    const Type type = each->shape.type;
    return (each == &op || each->opcode == Opcode::kParameter) && each->shape.dims == op.shape.dims &&
           !IsComplex(type) && (!IsFloat(type) || FormatOf(type).has_sign());
  };
  if (exact.size() < kFewestToScreen || !IsElementwise(op.opcode) ||
      !std::ranges::all_of(rewritten.entry->InstructionsSoFar(), is_plain))
    return nullptr;
  const Allowance allowance = AllowanceFor(contract, ScalarOp::Of(op), op.operand_shape(0).type);
  if (allowance.tolerance || allowance.operand_units != std::array{0.0, 0.0}) return nullptr;
  return std::make_unique<ScreenedBound>(rewritten, arguments, contract, exact, allowance, limits);
}

}  // namespace hloracle
