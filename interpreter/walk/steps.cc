#include "interpreter/walk/ops.h"

namespace hloracle::ops {
namespace {

// Shorter rows go by a list of positions.
constexpr int64_t kShortestCopiedRow = 128;

// Where either side is NaN, the weak order is that of being NaN: false is below true.
ArrayPtr CompareWeakly(Domain& domain, const Instruction& compare, const Value& operands) {
  const auto is_nan = [&](const ArrayPtr& x) {
    return domain.Map({Opcode::kCompare, Type::kPred, Direction::kNe}, Value{x, x});
  };
  const Value nans{is_nan(operands[0]), is_nan(operands[1])};
  const ArrayPtr by_nans = domain.Map({Opcode::kCompare, Type::kPred, compare.attributes.direction}, nans);
  return domain.Map({Opcode::kSelect, Type::kPred}, Value{Apply(domain, Opcode::kOr, nans), by_nans,
                                                          domain.Map(ScalarOp::Of(compare), operands)});
}

}  // namespace

Value Flatten(std::vector<Value> values) {
  if (values.size() == 1) return std::move(values[0]);
  Value flat;
  flat.reserve(values.size());
  for (Value& value : values)
    flat.insert(flat.end(), std::make_move_iterator(value.begin()), std::make_move_iterator(value.end()));
  return flat;
}

int64_t LeafCount(const Shape& shape) {
  int64_t count = shape.is_tuple() ? 0 : 1;
  for (const Shape& element : shape.elements) count += LeafCount(element);
  return count;
}

ArrayPtr Zeros(Domain& domain, Type type, int64_t size) { return domain.Load(Literal(type, {size})); }

ArrayPtr Repeat(Domain& domain, const ArrayPtr& scalar, int64_t size) {
  return scalar->size() == size ? scalar : domain.TakeStrided(scalar, {{size}, {0}});
}

ArrayPtr Splat(Domain& domain, Type type, double value, int64_t size) {
  return Repeat(domain, domain.Load(Literal::Scalar(type, value)), size);
}

ArrayPtr Apply(Domain& domain, Opcode opcode, const Value& operands) {
  return domain.Map({opcode, operands[0]->type()}, operands);
}

ArrayPtr Convert(Domain& domain, const ArrayPtr& array, Type type) {
  return array->type() == type ? array : domain.Map({Opcode::kConvert, type}, Value{array});
}

ArrayPtr PartOf(Domain& domain, Opcode part, const ArrayPtr& array) {
  return domain.Map({part, RealType(array->type())}, Value{array});
}

ArrayPtr Conjugate(Domain& domain, const ArrayPtr& array) {
  if (!IsComplex(array->type())) return array;
  const ArrayPtr negated = Apply(domain, Opcode::kNegate, {PartOf(domain, Opcode::kImag, array)});
  return domain.Map({Opcode::kComplex, array->type()}, Value{PartOf(domain, Opcode::kReal, array), negated});
}

Choices Compare(Domain& domain, Direction direction, const ArrayPtr& a, const ArrayPtr& b, bool total_order) {
  return domain.Decide(
      domain.Map({Opcode::kCompare, Type::kPred, direction, total_order && IsFloat(a->type())}, Value{a, b}));
}

ArrayPtr TakeRows(Domain& domain, const ArrayPtr& array, const Dims& starts, int64_t length) {
  if (length < kShortestCopiedRow)
    return domain.Take(array, length == 1 ? starts : OuterSum(starts, Sequence(length)));
  ArrayPtr rows = Zeros(domain, array->type(), std::ssize(starts) * length);
  for (int64_t i = 0; i < std::ssize(starts); ++i)
    domain.PutStrided(rows, {{length}, {1}, i * length}, array, {{length}, {1}, starts[i]});
  return rows;
}

void PutRows(Domain& domain, ArrayPtr& target, const Dims& starts, int64_t length, const ArrayPtr& rows) {
  if (length < kShortestCopiedRow) return domain.Put(target, OuterSum(starts, Sequence(length)), rows);
  for (int64_t i = 0; i < std::ssize(starts); ++i)
    domain.PutStrided(target, {{length}, {1}, starts[i]}, rows, {{length}, {1}, i * length});
}

ArrayPtr Reorder(Domain& domain, const ArrayPtr& array, const Shape& stored, const Dims& order) {
  if (IsStorageOrder(stored, order)) return array;
  return domain.TakeStrided(array, {Pick(stored.dims, order), Pick(stored.strides(), order)});
}

void MarkAll(Domain& domain, Value& value, Doubt doubt) {
  for (ArrayPtr& array : value) {
    if (doubt != 0 && array) domain.Mark(array, std::vector<Doubt>(array->size(), doubt));
  }
}

ArrayPtr Elementwise(Walker& walker, const Instruction& instruction, Value operands) {
  if (instruction.attributes.weak_order && IsFloat(operands[0]->type()))
    return CompareWeakly(walker.domain(), instruction, operands);
  if (instruction.attributes.slack.skips_rounding) {
    const bool is_integer = !IsInexact(operands[0]->type());
    return walker.domain().Narrow(
        is_integer ? Convert(walker.domain(), operands[0], Type::kF64) : operands[0], instruction.shape.type);
  }
  if (operands.size() == 3) {  // The bounds of clamp and the predicate of select may be scalars.
    for (ArrayPtr& operand : operands) operand = Repeat(walker.domain(), operand, operands[1]->size());
  }
  return walker.domain().Map(ScalarOp::Of(instruction), operands);
}

}  // namespace hloracle::ops
