// Folding lists of elements with a computation: the core of reduce, reduce-window and the scatters.
#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>

#include "interpreter/walk/folds.h"
#include "interpreter/walk/open/folds.h"

namespace hloracle::ops {
namespace {

bool IsAssociative(Opcode opcode) {
  using enum Opcode;
  return opcode == kAdd || opcode == kMultiply || opcode == kMaximum || opcode == kMinimum ||
         opcode == kAnd || opcode == kOr || opcode == kXor;
}

// XLA computes a narrow reducer in f32, between such converts.
bool KeepsValue(const Instruction& step) {
  return step.opcode == Opcode::kConvert && IsFloat(step.shape.type) && IsFloat(step.operand_shape(0).type) &&
         (step.attributes.slack.skips_rounding ||
          FormatOf(step.shape.type).HoldsEveryValueOf(FormatOf(step.operand_shape(0).type)));
}

// Where an instruction's value really comes from, looking through those and the calls and fusions around a
// body.
struct Origin {
  const Instruction* instruction;
  std::vector<const Instruction*> callers;

  Origin Operand(size_t i) const { return Origin{instruction->operands[i], callers}.Resolved(); }

  Origin Resolved() const {
    if (KeepsValue(*instruction)) return Operand(0);
    Origin inner = *this;
    if (IsCallOrFusion(instruction->opcode)) {
      inner.callers.push_back(instruction);
      inner.instruction = instruction->called[0]->root;
      return inner.Resolved();
    }
    if (instruction->opcode != Opcode::kParameter || callers.empty()) return inner;
    inner.instruction = callers.back()->operands[instruction->attributes.index];
    inner.callers.pop_back();
    return inner.Resolved();
  }

  int64_t ParameterNumber() const {
    return instruction->opcode == Opcode::kParameter ? instruction->attributes.index : -1;
  }
};

// From lists of rows to one list for each of their columns.
Segments ByColumn(Segments rows, int64_t row_length) {
  if (row_length == 1) return rows;
  Segments columns;
  columns.positions.reserve(rows.positions.size() * row_length);
  for (int64_t i = 0; i < rows.count(); ++i) {
    for (int64_t column = 0; column < row_length; ++column) {
      for (int64_t at = rows.offsets[i]; at < rows.offsets[i + 1]; ++at)
        columns.positions.push_back(rows.positions[at] * row_length + column);
      columns.offsets.push_back(std::ssize(columns.positions));
    }
  }
  return columns;
}

// Segments of one length are folded side by side.
void FoldPlain(Domain& domain, Opcode opcode, ArrayPtr& folded, const ArrayPtr& input,
               const Segments& segments, int64_t row_length) {
  std::map<int64_t, std::pair<Dims, Dims>> by_length;
  for (int64_t i = 0; i < segments.count(); ++i) {
    auto& [targets, sources] = by_length[segments.length(i)];
    targets.push_back(i * row_length);
    for (int64_t at = segments.offsets[i]; at < segments.offsets[i + 1]; ++at)
      sources.push_back(segments.positions[at] * row_length);
  }
  for (const auto& [length, starts] : by_length) {
    const auto& [targets, sources] = starts;
    if (length * row_length == 0) continue;
    const ArrayPtr terms = Reorder(domain, TakeRows(domain, input, sources, row_length),
                                   {input->type(), {std::ssize(targets), length, row_length}}, {0, 2, 1});
    PutRows(domain, folded, targets, row_length,
            domain.FoldRows(opcode, TakeRows(domain, folded, targets, row_length), terms));
  }
}

}  // namespace

std::vector<Opcode> PlainOps(const Computation& combiner, int64_t count) {
  const Origin root = Origin{combiner.root, {}}.Resolved();
  if (root.instruction->shape.is_tuple() && root.instruction->opcode != Opcode::kTuple) return {};
  std::vector<Opcode> opcodes;
  for (int64_t i = 0; i < count; ++i) {
    const Origin output = root.instruction->shape.is_tuple() ? root.Operand(i) : root;
    if (!IsAssociative(output.instruction->opcode)) return {};
    const int64_t a = output.Operand(0).ParameterNumber();
    const int64_t b = output.Operand(1).ParameterNumber();
    if (std::min(a, b) != i || std::max(a, b) != count + i) return {};
    opcodes.push_back(output.instruction->opcode);
  }
  return opcodes;
}

Value FoldInOrder(Walker& walker, const Computation& combiner, Value state, const Value& inputs,
                  const Segments& segments) {
  Domain& domain = walker.domain();
  Dims active = Sequence(segments.count());
  for (int64_t step = 0;; ++step) {
    std::erase_if(active, [&](int64_t i) { return segments.length(i) <= step; });
    if (active.empty()) return state;
    Dims next;
    for (const int64_t i : active) next.push_back(segments.positions[segments.offsets[i] + step]);
    Value arguments;
    for (const ArrayPtr& array : state) arguments.push_back(domain.Take(array, active));
    for (const ArrayPtr& array : inputs) arguments.push_back(domain.Take(array, next));
    const Value results = walker.CallOnLanes(combiner, arguments);
    for (size_t i = 0; i < state.size(); ++i) domain.Put(state[i], active, results[i]);
  }
}

Segments Segments::Even(const Dims& positions, int64_t count) {
  Segments segments;
  segments.positions.reserve(positions.size());
  const int64_t length = count == 0 ? 0 : std::ssize(positions) / count;
  for (int64_t i = 0; i < count; ++i) {
    std::copy_if(positions.begin() + i * length, positions.begin() + (i + 1) * length,
                 std::back_inserter(segments.positions), [](int64_t position) { return position >= 0; });
    segments.offsets.push_back(std::ssize(segments.positions));
  }
  return segments;
}

Segments Segments::ByTarget(const Dims& targets, int64_t count) {
  Segments segments{Dims(count + 1), {}};
  for (const int64_t target : targets) {
    if (target >= 0) ++segments.offsets[target + 1];
  }
  std::partial_sum(segments.offsets.begin(), segments.offsets.end(), segments.offsets.begin());
  segments.positions.resize(segments.offsets.back());
  Dims next = segments.offsets;
  for (int64_t j = 0; j < std::ssize(targets); ++j) {
    if (targets[j] >= 0) segments.positions[next[targets[j]]++] = j;
  }
  return segments;
}

Value Combine(Walker& walker, const Computation& combiner, Value initial, const Value& inputs,
              const Segments& segments, int64_t row_length) {
  Domain& domain = walker.domain();
  const std::vector<Shape> types = combiner.root->shape.Leaves();
  Value converted;
  for (size_t i = 0; i < inputs.size(); ++i) {
    initial[i] = Convert(domain, initial[i], types[i].type);
    converted.push_back(Convert(domain, inputs[i], types[i].type));
  }
  const std::vector<Opcode> opcodes = PlainOps(combiner, std::ssize(inputs));
  if (opcodes.empty()) {
    const Segments columns = ByColumn(segments, row_length);
    Value results = FoldInOrder(walker, combiner, initial, converted, columns);
    if (domain.marks_unspecified()) AllowOtherOrders(walker, combiner, results, initial, converted, columns);
    return results;
  }
  for (size_t i = 0; i < inputs.size(); ++i)
    FoldPlain(domain, opcodes[i], initial[i], converted[i], segments, row_length);
  return initial;
}

Value CombineFromIdentity(Walker& walker, const Computation& combiner, const Value& scalars,
                          const Value& inputs, const Segments& segments) {
  Domain& domain = walker.domain();
  Value initial;
  for (const ArrayPtr& scalar : scalars) initial.push_back(Repeat(domain, scalar, segments.count()));
  Value results = Combine(walker, combiner, std::move(initial), inputs, segments);
  if (!domain.marks_unspecified()) return results;
  AllowOtherGroupings(walker, combiner, results, scalars, inputs, segments);
  AllowOtherUsesOfInitialValue(walker, combiner, results, scalars);
  return results;
}

}  // namespace hloracle::ops
