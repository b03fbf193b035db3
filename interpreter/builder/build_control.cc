// The builder's ops on tuples, and those that call computations.
#include "interpreter/builder/builder.h"

namespace hloracle {
namespace {

Ops JoinedOps(Ops first, const Ops& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

}  // namespace

Op Builder::GetTupleElement(Op tuple, int64_t index) {
  return Emit({.opcode = Opcode::kGetTupleElement, .operands = {tuple}, .attributes = {.index = index}});
}

Ops Builder::Untuple(Op tuple) {
  const Shape& shape = ShapeFor(Opcode::kGetTupleElement, tuple);
  if (!shape.is_tuple()) Fail(Opcode::kGetTupleElement, {tuple}, "the operand must be a tuple");
  Ops elements;
  for (int64_t i = 0; i < std::ssize(shape.elements); ++i) elements.push_back(GetTupleElement(tuple, i));
  return elements;
}

Ops LeavesOf(Builder& b, Op value) {
  if (!value->shape.is_tuple()) return {value};
  Ops leaves;
  for (Op element : value->opcode == Opcode::kTuple ? value->operands : b.Untuple(value))
    leaves = JoinedOps(std::move(leaves), LeavesOf(b, element));
  return leaves;
}

void SetResult(Module& module, Instruction* root) {
  if (module.entry_layout) module.entry_layout->result = root->shape;
  module.entry->root = root;
  // Aliases and the like speak of the old result.
  std::erase_if(module.raw, [](const RawAttribute& raw) {
    return raw.name != "replica_count" && raw.name != "num_partitions" && raw.name != "frontend_attributes";
  });
}

Ops ArraysOf(Builder& b, const Ops& values) {
  Ops arrays;
  for (Op value : values) arrays = JoinedOps(std::move(arrays), LeavesOf(b, value));
  std::erase_if(arrays, [](Op leaf) { return !leaf->shape.is_array(); });
  return arrays;
}

void KeepResults(Module& module, const Dims& numbers) {
  Builder b(module, *module.entry);
  const Ops arrays = ArraysOf(b, {module.entry->root});
  Ops kept;
  for (const int64_t number : numbers) kept.push_back(arrays.at(number));
  SetResult(module, b.Tuple(kept));
  module.RemoveDeadCode();
}

Op FromLeaves(Builder& b, const Shape& shape, const std::function<Op(const Shape&)>& leaf_of) {
  if (!shape.is_tuple()) return leaf_of(shape);
  Ops elements;
  for (const Shape& element : shape.elements) elements.push_back(FromLeaves(b, element, leaf_of));
  return b.Tuple(elements);
}

Op Builder::AddDependency(Op operand, Op token) {
  return Emit({.opcode = Opcode::kAddDependency, .operands = {operand, token}});
}

Op Builder::AsyncStart(Computation* computation, const Ops& operands) {
  return Emit({.opcode = Opcode::kAsyncStart, .operands = operands, .called = {computation}});
}

Op Builder::Collective(Opcode opcode, Op operand, Computation* combiner) {
  using enum Opcode;
  if (FamilyOf(opcode) != OpFamily::kCollective) Fail(opcode, {operand}, "it is not a collective");
  Instruction collective{.opcode = opcode, .shape = ShapeFor(opcode, operand), .operands = {operand}};
  Shape& shape = collective.shape;
  if (opcode == kAllGatherStart || opcode == kCollectivePermuteStart) shape = Shape::Tuple({shape, shape});
  if (opcode == kAllGatherDone || opcode == kCollectivePermuteDone) {
    if (shape.elements.size() < 2) Fail(opcode, {operand}, "its operand must be the matching start");
    shape = operand->shape.elements[1];
  }
  if (opcode == kAllGather || opcode == kAllGatherStart || opcode == kAllToAll || opcode == kReduceScatter)
    collective.attributes.dimensions = {0};
  if (opcode == kCollectivePermute || opcode == kCollectivePermuteStart)
    collective.attributes.participants.source_target_pairs = {{0, 0}};
  if (opcode == kCollectiveBroadcast) collective.attributes.participants.replica_groups = {{0}};
  if (opcode == kAllReduce || opcode == kAllReduceStart || opcode == kReduceScatter ||
      opcode == kCollectiveReduce) {
    collective.called = {combiner};
  }
  return Emit(std::move(collective));
}

Op Builder::Call(Computation* computation, const Ops& operands) {
  return Emit({.opcode = Opcode::kCall, .operands = operands, .called = {computation}});
}

Op Builder::Fusion(const std::string& kind, Computation* computation, const Ops& operands) {
  return Emit({.opcode = Opcode::kFusion,
               .operands = operands,
               .attributes = {.fusion_kind = kind},
               .called = {computation}});
}

Op Builder::While(Computation* condition, Computation* body, Op initial) {
  return Emit({.opcode = Opcode::kWhile, .operands = {initial}, .called = {condition, body}});
}

Op Builder::Conditional(Op selector, const std::vector<Computation*>& branches, const Ops& operands) {
  return Emit(
      {.opcode = Opcode::kConditional, .operands = JoinedOps({selector}, operands), .called = branches});
}

Op Builder::Map(const Ops& operands, Computation* computation) {
  const int64_t rank = operands.empty() ? 0 : ShapeFor(Opcode::kMap, operands[0]).rank();
  return Emit({.opcode = Opcode::kMap,
               .operands = operands,
               .attributes = {.dimensions = Sequence(rank)},
               .called = {computation}});
}

Op Builder::Scan(const Ops& inputs, const Ops& carries, Computation* body, int64_t dimension, bool reverse) {
  return Emit(
      {.opcode = Opcode::kScan,
       .operands = JoinedOps(inputs, carries),
       .attributes = {.dimensions = {dimension}, .num_carries = std::ssize(carries), .is_reverse = reverse},
       .called = {body}});
}

Ops Builder::ForLoop(const std::string& name, int64_t count, const Ops& initial, const LoopBody& body) {
  if (count < 0 || count > INT32_MAX)
    Fail(Opcode::kWhile, initial, "the count must fit s32 and not be negative");
  Op start = Tuple(JoinedOps({Scalar(Type::kS32, 0)}, initial));

  Builder test(module_, name + "_condition");
  Op tested = test.GetTupleElement(test.Parameter(start->shape, "state"), 0);
  Op again = test.Compare(tested, test.Scalar(Type::kS32, static_cast<double>(count)), Direction::kLt);

  Builder step(module_, name + "_body");
  step.SetMetadata(metadata_);
  const Ops state = step.Untuple(step.Parameter(start->shape, "state"));
  const Ops changed = body(step, state[0], {state.begin() + 1, state.end()});
  Op next = step.Tuple(JoinedOps({step.Add(state[0], step.Scalar(Type::kS32, 1))}, changed));

  const Ops last = Untuple(While(test.Build(again), step.Build(next), start));
  return {last.begin() + 1, last.end()};
}

Computation* Builder::ScalarComputation(Opcode binary, Type type) {
  Builder scalar(module_, std::string(Name(binary)) + "_" + std::string(Name(type)));
  Op lhs = scalar.Parameter(Shape(type, {}), "x");
  return scalar.Build(scalar.Binary(binary, lhs, scalar.Parameter(Shape(type, {}), "y")));
}

Computation* Builder::Comparator(Direction direction, const std::vector<Type>& types, bool total_order) {
  if (types.empty()) Fail(Opcode::kCompare, {}, "a comparator needs the type of its keys");
  Builder scalar(module_, "comparator");
  Ops parameters;
  for (size_t i = 0; i < 2 * types.size(); ++i)
    parameters.push_back(scalar.Parameter(Shape(types[i / 2], {})));
  return scalar.Build(scalar.Compare(parameters[0], parameters[1], direction, total_order));
}

Op Builder::Reduce(const Ops& operands, const Ops& initial, Computation* combiner, const Dims& dimensions) {
  return Emit({.opcode = Opcode::kReduce,
               .operands = JoinedOps(operands, initial),
               .attributes = {.dimensions = dimensions},
               .called = {combiner}});
}

Op Builder::ReduceWindow(const Ops& operands, const Ops& initial, Computation* combiner,
                         const std::vector<WindowDim>& window) {
  return Emit({.opcode = Opcode::kReduceWindow,
               .operands = JoinedOps(operands, initial),
               .attributes = {.window = window},
               .called = {combiner}});
}

Op Builder::SelectAndScatter(Op operand, Computation* select, const std::vector<WindowDim>& window, Op source,
                             Op initial, Computation* scatter) {
  return Emit({.opcode = Opcode::kSelectAndScatter,
               .operands = {operand, source, initial},
               .attributes = {.window = window},
               .called = {select, scatter}});
}

Op Builder::Scatter(const Ops& operands, Op indices, const Ops& updates, Computation* combiner,
                    const IndexingDims& indexing) {
  return Emit({.opcode = Opcode::kScatter,
               .operands = JoinedOps(JoinedOps(operands, {indices}), updates),
               .attributes = {.indexing = indexing},
               .called = {combiner}});
}

Op Builder::Sort(const Ops& operands, Computation* comparator, int64_t dimension, bool is_stable) {
  return Emit({.opcode = Opcode::kSort,
               .operands = operands,
               .attributes = {.dimensions = {dimension}, .is_stable = is_stable},
               .called = {comparator}});
}

Op Builder::TopK(Op operand, int64_t k, bool largest) {
  return Emit({.opcode = Opcode::kTopK, .operands = {operand}, .attributes = {.k = k, .largest = largest}});
}

}  // namespace hloracle
