#include "conformance/judge/bound/screened_bound.h"

#include "conformance/judge/contract/op_rules.h"
#include "conformance/judge/contract/rounding_model.h"

namespace hloracle {
namespace {

constexpr int64_t kFewestToScreen = 1 << 14;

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
    // Outside this range, something may be flushed or overflow.
    const auto is_unusual = [least = 4 * format_.min_normal(), most = format_.max() / 4](double x) {
      return x != 0 && !(std::abs(x) > least && std::abs(x) < most);
    };
    ForEachBlock(exact.size(), [&](int64_t first, int64_t count) {
      DoubleBlock values;
      exact.Sizes(first, count, values.data());
      for (int64_t j = 0; j < count; ++j)
        is_special_[first + j] =
            static_cast<uint8_t>(is_unusual(values[j]) || (values[j] == 0 && !rounds_correctly()) ||
                                 !exact.is_certified(first + j));
      for (const Instruction* operand : module.entry->root->operands) {
        LoadBlock(arguments[operand->attributes.index], first, count, values.data());
        for (int64_t j = 0; j < count; ++j)
          is_special_[first + j] |= static_cast<uint8_t>(is_unusual(values[j]));
      }
    });
    special_ = Marked(is_special_);
    of_special_ = BoundAt(special_);
  }

  AllowedSet At(size_t /*output*/, int64_t part) const override {
    if (is_special_[part] != 0)
      return of_special_->At(0, std::ranges::lower_bound(special_, part) - special_.begin());
    const long double value = exact_.Unrounded(part);
    const long double rounded = rounded_.real(part);
    const long double spacing = grid_.Spacing(static_cast<double>(value));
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
        const bool passes =
            rounds_correctly() ? answer.bits(i) == rounded_.bits(i) : std::abs(errors[j]) <= radius;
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
  static Dims Marked(const std::vector<uint8_t>& marks) {
    Dims elements;
    for (int64_t i = 0; i < std::ssize(marks); ++i) {
      if (marks[i] != 0) elements.push_back(i);
    }
    return elements;
  }

  // The reference of such an op rounds to its right result.
  bool rounds_correctly() const { return allowance_.ulps <= 0.5 && is_basic_; }

  std::unique_ptr<ProvenBound> BoundAt(const Dims& elements) const {
    Module few = module_;
    few.entry_layout.reset();
    std::vector<Literal> arguments = arguments_;
    const Shape shape(exact_.type(), {std::ssize(elements)});
    few.entry->root->shape = shape;
    for (Instruction* operand : few.entry->root->operands) {
      operand->shape = shape;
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
  const FloatFormat& format_ = FormatOf(exact_.type());
  FloatGrid grid_{format_};
  bool is_basic_ = RuleOf(module_.entry->root->opcode).accuracy != OpRule::kFunction;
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
  const auto is_like_result = [&](const Instruction* operand) {
    return operand->opcode == Opcode::kParameter && Compatible(operand->shape, op.shape);
  };
  if (exact.size() < kFewestToScreen || !IsElementwise(op.opcode) || !IsFloat(op.shape.type) ||
      BitWidth(op.shape.type) < 16 || !std::ranges::all_of(op.operands, is_like_result) ||
      rewritten.entry->instructions().size() != arguments.size() + 1 ||
      !std::ranges::all_of(rewritten.entry->Parameters(),
                           [](const Instruction* each) { return each->shape.is_array(); }))
    return nullptr;
  const Allowance allowance = AllowanceFor(contract, ScalarOp::Of(op), op.shape.type);
  if (allowance.tolerance || allowance.operand_units != std::array{0.0, 0.0}) return nullptr;
  return std::make_unique<ScreenedBound>(rewritten, arguments, contract, exact, allowance, limits);
}

}  // namespace hloracle
