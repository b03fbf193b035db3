#include "conformance/tools/advise/narrow_levels.h"

#include <unordered_set>

#include "interpreter/builder/term.h"
#include "interpreter/builder/widened.h"

namespace hloracle {
namespace {

using Island = std::unordered_set<const Instruction*>;

// Each operand is scaled as a whole, so that its largest element is the largest of the f8 type.
Op InScaledF8(Builder& b, Op product, Type f8) {
  Instruction twin{"", product->opcode, product->shape.WithType(Type::kF32), {}, product->attributes};
  twin.attributes.precision = {};
  Op scales = b.Scalar(Type::kF32, 1);
  for (Op operand : product->operands) {
    Op x = b.Convert(operand, Type::kF32);
    Op largest = b.Reduce({b.Abs(x)}, {b.Scalar(Type::kF32, 0x1p-60)},
                          b.ScalarComputation(Opcode::kMaximum, Type::kF32), Sequence(x->shape.rank()));
    Op scale = b.Div(largest, b.Scalar(Type::kF32, FormatOf(f8).max()));
    twin.operands.push_back(b.Convert(b.Div(x, scale), f8));
    scales = b.Mul(scales, scale);
  }
  Op in_f8 = b.Emit(std::move(twin));
  in_f8->raw = product->raw;
  return b.Convert(b.Mul(in_f8, scales), product->shape.type);
}

// Adds the steps that read only these products, and those that only products read. So it stops at a residual
// stream.
void Grow(const Computation& computation, Island& island) {
  const auto& steps = computation.instructions();
  const auto is_in = [&](const Instruction* step) { return island.contains(step); };
  const auto may_join = [](const Instruction& step) { return CanWiden(step) && !IsProduct(step); };
  const auto is_narrow = [](const Instruction* value) {
    return IsNarrowFloat(value->shape.type) && !IsF8(value->shape.type);
  };
  for (const auto& step : steps) {
    const auto joins = [&](const Instruction* x) { return is_narrow(x) && is_in(x); };
    const auto bars = [&](const Instruction* x) {
      return is_narrow(x) && !is_in(x) && x->opcode != Opcode::kBroadcast && x->opcode != Opcode::kConstant;
    };
    if (may_join(*step) && !IsF8(step->shape.type) && std::ranges::any_of(step->operands, joins) &&
        std::ranges::none_of(step->operands, bars))
      island.insert(step.get());
  }
  const UserMap users = computation.Users();
  for (size_t i = steps.size(); i-- > 0;) {
    const auto own = users.find(steps[i].get());
    const auto reads_wide = [&](const Instruction* user) { return is_in(user) || IsProduct(*user); };
    if (own != users.end() && is_narrow(steps[i].get()) && may_join(*steps[i]) &&
        std::ranges::any_of(own->second, is_in) && std::ranges::all_of(own->second, reads_wide))
      island.insert(steps[i].get());
  }
}

// Calls `change` on each instruction that is there at the start, and uses what it returns in its place.
void ReplaceEach(Module& module, Computation& computation, const std::function<Op(Builder&, Op)>& change) {
  Builder b(module, computation);
  InstructionMap replacements;
  for (Op step : computation.InstructionsSoFar()) {
    if (Op changed = change(b, step); changed != step) replacements[step] = changed;
  }
  computation.ReplaceUses(replacements);
  computation.Sort();
}

// Rounds the operands and the result, in a module that skips all other rounding.
Op RoundedAgain(Builder& b, Op product) {
  const auto rounded = [&](Op x) { return b.Convert(b.Convert(x, Type::kF64), x->shape.type); };
  Instruction twin{"", product->opcode, product->shape, product->operands, product->attributes};
  for (Op& operand : std::span(twin.operands).first(2)) operand = rounded(operand);
  return rounded(b.Emit(std::move(twin)));
}

}  // namespace

void SetNarrowLevels(Module& module, Type f8,
                     const std::function<std::string_view(size_t product)>& level_of) {
  const auto is_at = [&](const Instruction& step, std::string_view level) {
    return ProductNumber(step) && level_of(*ProductNumber(step)) == level;
  };
  for (size_t c = 0, written = module.computations().size(); c < written; ++c) {
    Computation& computation = *module.computations()[c];
    Island island;
    for (const auto& step : computation.instructions()) {
      if (is_at(*step, kF32Level)) island.insert(step.get());
    }
    Grow(computation, island);
    InstructionMap wide;
    ReplaceEach(module, computation, [&](Builder& b, Op step) {
      if (!island.contains(step)) return is_at(*step, kF8Level) ? InScaledF8(b, step, f8) : step;
      Op twin = wide[step] = Widened(b, step, wide);
      twin->raw = step->raw;
      if (IsProduct(*twin)) twin->attributes.precision = LevelNamed("highest");
      return b.Convert(twin, step->shape.type);
    });
  }
  module.RemoveDeadCode();
}

GroupSensitivity MeasureNarrowGroup(Judge& judge, const ErrorMeter& meter, const ProductGroup& group,
                                    const CostModel& costs, const Limits& limits) {
  const auto is_own = [&](size_t product) { return std::ranges::count(group.products, product) > 0; };
  const auto errors_at = [&](std::string_view level) -> OutputErrors {
    if (level == kF32Level) return OutputErrors(meter.outputs());
    Module module = judge.module();
    if (level == kF8Level)
      SetNarrowLevels(module, costs.f8, [&](size_t product) { return is_own(product) ? level : ""; });
    SkipRoundings(module);
    for (size_t c = 0; level != kF8Level && c < module.computations().size(); ++c) {
      ReplaceEach(module, *module.computations()[c], [&](Builder& b, Op step) {
        return ProductNumber(*step) && is_own(*ProductNumber(*step)) ? RoundedAgain(b, step) : step;
      });
    }
    try {
      std::vector<Literal> outputs = RunWide(module, judge.arguments(), limits).outputs;
      std::vector<Literal> base = judge.unrounded().wide;
      for (size_t o = 0; o < base.size(); ++o) {
        if (!IsFloat(outputs[o].type()) && base[o].type() != outputs[o].type())
          base[o] = judge.unrounded().Output(o).Rounded();
      }
      return meter.Between(base, outputs);
    } catch (const LimitError&) {
      return OutputErrors(meter.outputs(), 1);  // a loop no longer converges
    }
  };
  GroupSensitivity found{.of_bf16 = OutputErrors(meter.outputs())};
  for (const size_t level : group.levels) {
    const std::string& name = costs.levels[level];
    found.of_levels.push_back(errors_at(name));
    if (name != kF8Level && name != kF32Level) found.of_bf16 = found.of_levels.back();
  }
  return found;
}

}  // namespace hloracle
