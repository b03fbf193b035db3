#include "conformance/judge/verdict/other_program.h"

#include <algorithm>

#include "interpreter/builder/builder.h"
#include "interpreter/hlo/level.h"

namespace hloracle {

std::optional<Type> NarrowTypeOf(const Module& module) {
  const ProgramShape signature = module.entry->Signature();
  for (const Type type : {Type::kBF16, Type::kF16}) {
    for (const std::vector<Shape>& arrays : {signature.ArgumentArrays(), signature.ResultArrays()}) {
      if (std::ranges::count(arrays, type, &Shape::type) > 0) return type;
    }
  }
  return std::nullopt;
}

void NarrowOperands(Module& module, Margins::Operands freedom) {
  const std::optional<Type> narrow = NarrowTypeOf(module);
  if (!narrow || freedom == Margins::kKeeps) return;
  for (const auto& computation : module.computations()) {
    Builder b(module, *computation);
    for (Instruction* product : computation->InstructionsSoFar()) {
      for (Op& operand : std::span(product->operands).first(IsProduct(*product) ? 2 : 0)) {
        const Type type = operand->shape.type;
        if (!IsFloat(type) || IsF8(type)) continue;
        operand = b.Convert(operand, *narrow);
        if (freedom == Margins::kRescales) {
          operand = b.Add(operand, b.Scalar(*narrow, 0));
          operand->attributes.slack.operand_units = {1, 0};
        }
        operand = b.Convert(operand, type);
      }
    }
    computation->Sort();
  }
}

void NarrowResults(Module& module, const std::vector<Type>& types) {
  const std::vector<Shape> shapes = module.entry->Signature().ResultArrays();
  const auto narrows = [&](size_t o) {
    return IsFloat(types[o]) && IsFloat(shapes[o].type) && BitWidth(types[o]) < BitWidth(shapes[o].type);
  };
  if (types.size() != shapes.size() || std::ranges::none_of(Sequence(std::ssize(types)), narrows)) return;
  Builder b(module, *module.entry);
  Ops results = ArraysOf(b, {module.entry->root});
  for (size_t o = 0; o < results.size(); ++o)
    results[o] = narrows(o) ? b.Convert(results[o], types[o]) : results[o];
  SetResult(module, module.entry->root->shape.is_array() ? results[0] : b.Tuple(results));
}

}  // namespace hloracle
