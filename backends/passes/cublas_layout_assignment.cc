// The cublas backend's rules for layouts.
#include <algorithm>

#include "backends/passes/layout_assignment.h"
#include "backends/passes/passes.h"
#include "interpreter/builder/builder.h"
#include "interpreter/hlo/positions.h"
#include "interpreter/hlo/shape_inference.h"

namespace hloracle {
namespace {

Dims LayoutOfOrder(const Dims& major_to_minor) { return {major_to_minor.rbegin(), major_to_minor.rend()}; }

LayoutChoices ByRowsOrColumns(const Dims& batch, const Dims& rows, const Dims& columns) {
  return {LayoutOfOrder(Concat(Concat(batch, rows), columns)),
          LayoutOfOrder(Concat(Concat(batch, columns), rows))};
}

// The dimensions of a dot's result, in the order that it would give them with its operands exchanged.
Dims ExchangedOrder(const Instruction& dot) {
  const DotDims& dims = dot.attributes.dot;
  Dims order = Sequence(dot.shape.rank());
  const int64_t rhs_free_begin = dot.operand_shape(0).rank() - std::ssize(dims.lhs_contracting);
  std::rotate(order.begin() + std::ssize(dims.lhs_batch), order.begin() + rhs_free_begin, order.end());
  return order;
}

void ExchangeOperands(Instruction& dot) {
  dot.shape = Shape(dot.shape.type, Pick(dot.shape.dims, ExchangedOrder(dot)));
  Attributes& attributes = dot.attributes;
  std::swap(dot.operands[0], dot.operands[1]);
  std::swap(attributes.dot.lhs_batch, attributes.dot.rhs_batch);
  std::swap(attributes.dot.lhs_contracting, attributes.dot.rhs_contracting);
  std::swap(attributes.precision.operand_precision[0], attributes.precision.operand_precision[1]);
}

LayoutDemand DotDemand(const Instruction& dot) {
  const DotDims& d = dot.attributes.dot;
  const Dims lhs_free = FreeDims(dot.operand_shape(0), d.lhs_batch, d.lhs_contracting);
  const Dims rhs_free = FreeDims(dot.operand_shape(1), d.rhs_batch, d.rhs_contracting);
  return {{ByRowsOrColumns(d.lhs_batch, lhs_free, d.lhs_contracting),
           ByRowsOrColumns(d.rhs_batch, d.rhs_contracting, rhs_free)},
          {RowMajor(dot.shape.rank()), LayoutOfOrder(ExchangedOrder(dot))}};
}

// TRSM has no flag that conjugates without transposing, which the adjoint of a transposed matrix would need.
LayoutDemand SolveDemand(const Instruction& solve) {
  const Dims by_rows = RowMajor(solve.shape.rank());
  LayoutDemand demand{{{by_rows}, {by_rows}}, {by_rows}};
  Dims by_columns = by_rows;
  std::swap(by_columns[0], by_columns[1]);
  if (!IsComplex(solve.shape.type) || solve.attributes.triangular.transpose_a != Transpose::kAdjoint)
    demand.operands[0].push_back(by_columns);
  return demand;
}

LayoutDemand CublasDemand(const Instruction& instruction) {
  if (instruction.opcode == Opcode::kDot) return DotDemand(instruction);
  if (instruction.opcode == Opcode::kTriangularSolve) return SolveDemand(instruction);
  // A convolution's patches are gathered on the host, through any strides.
  return instruction.opcode == Opcode::kConvolution ? LayoutDemand{} : RowMajorProducts(instruction);
}

// (A·B)ᵀ is Bᵀ·Aᵀ.
void FoldTransposesOfDots(Computation& computation) {
  InstructionMap replacements;
  for (const auto& [value, users] : computation.Users()) {
    if (value->opcode != Opcode::kDot || value == computation.root || users.size() != 1) continue;
    Instruction& user = *users[0];
    if (user.opcode != Opcode::kTranspose || user.attributes.dimensions != ExchangedOrder(*value)) continue;
    ExchangeOperands(*user.operands[0]);
    replacements[&user] = user.operands[0];
  }
  computation.ReplaceUses(replacements);
}

// Makes dots write, and solves read, row-major arrays: the same bytes under another shape.
void FoldLayoutsIntoFlags(Module& module, Computation& computation) {
  Builder builder(module, computation);
  InstructionMap replacements;
  for (Instruction* original : computation.InstructionsSoFar()) {
    Instruction& instruction = *original;
    const auto by_rows = [](const Shape& shape) { return IsStorageOrder(shape, Sequence(shape.rank())); };
    if (instruction.opcode == Opcode::kDot && !by_rows(instruction.shape)) {
      const Shape wanted = instruction.shape;
      ExchangeOperands(instruction);
      replacements[&instruction] = builder.Bitcast(&instruction, wanted);
    } else if (instruction.opcode == Opcode::kTriangularSolve && !by_rows(instruction.operand_shape(0))) {
      Instruction* const a = instruction.operands[0];
      instruction.operands[0] = builder.Bitcast(a, Shape(a->shape.type, a->shape.dims));
      TriangularOptions& options = instruction.attributes.triangular;
      options.lower = !options.lower;
      options.transpose_a =
          options.transpose_a == Transpose::kNoTranspose ? Transpose::kTranspose : Transpose::kNoTranspose;
    }
  }
  computation.ReplaceUses(replacements);
  computation.Sort();
}

}  // namespace

void AssignCublasLayouts(Module& module) {
  module.entry_layout = module.EntryLayout();
  ExpandBitcasts(module);
  for (const auto& computation : module.computations()) FoldTransposesOfDots(*computation);
  module.RemoveDeadCode();
  AssignLayouts(module, CublasDemand);
  for (const auto& computation : module.computations()) FoldLayoutsIntoFlags(module, *computation);
}

}  // namespace hloracle
