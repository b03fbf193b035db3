#include "conformance/judge/sample/cuts.h"

#include <map>

#include "conformance/judge/contract/product_methods.h"
#include "interpreter/builder/builder.h"
#include "interpreter/hlo/level.h"

namespace hloracle {
namespace {

// In place of an axis: the whole array.
constexpr int64_t kWhole = -1;

int64_t PlaceAmong(const Dims& axes, int64_t axis) {
  return Contains(axes, axis) ? std::ranges::find(axes, axis) - axes.begin() : kWhole;
}

std::optional<Dims> AxesOfDot(const Instruction& dot, int64_t axis, int64_t step) {
  const DotDims& dims = dot.attributes.dot;
  if (axis < std::ssize(dims.lhs_batch)) return Dims{dims.lhs_batch[axis], dims.rhs_batch[axis]};
  const std::array free{OtherDims(dot.operand_shape(0).rank(), Concat(dims.lhs_batch, dims.lhs_contracting)),
                        OtherDims(dot.operand_shape(1).rank(), Concat(dims.rhs_batch, dims.rhs_contracting))};
  axis -= std::ssize(dims.lhs_batch);
  const size_t side = axis < std::ssize(free[0]) ? 0 : 1;
  if (Product(Pick(dot.operand_shape(side).dims, free[side])) / step < FewestLinesOfWideProduct(dot))
    return std::nullopt;
  return side == 0 ? Dims{free[0][axis], kWhole} : Dims{kWhole, free[1][axis - std::ssize(free[0])]};
}

std::optional<Dims> AxesOfReshape(const Instruction& reshape, int64_t axis) {
  const Dims& from = reshape.operand_shape(0).dims;
  const Dims& to = reshape.shape.dims;
  const Dims strides = Strided::Dense(from).strides;
  for (int64_t own = 0; own < std::ssize(from); ++own) {
    if (from[own] == to[axis] && strides[own] == Strided::Dense(to).strides[axis]) return Dims{own};
  }
  return std::nullopt;
}

std::optional<Dims> AxesOfGather(const Instruction& gather, int64_t axis) {
  const IndexingDims& indexing = gather.attributes.indexing;
  const int64_t batch = PlaceAmong(OtherDims(gather.shape.rank(), indexing.window), axis);
  if (batch == kWhole) return std::nullopt;
  const int64_t own = OtherDims(gather.operand_shape(1).rank(), {indexing.index_vector_dim})[batch];
  const int64_t shared = PlaceAmong(indexing.indices_batching, own);
  return Dims{shared != kWhole ? indexing.operand_batching[shared] : kWhole, own};
}

std::optional<Dims> AxesOfScatter(const Instruction& scatter, int64_t axis) {
  const IndexingDims& indexing = scatter.attributes.indexing;
  const int64_t spanned = PlaceAmong(
      OtherDims(scatter.shape.rank(), Concat(indexing.collapsed, indexing.operand_batching)), axis);
  if (spanned == kWhole || Contains(indexing.index_map, axis) ||
      scatter.operand_shape(2).dims[indexing.window[spanned]] != scatter.shape.dims[axis])
    return std::nullopt;
  return Dims{axis, kWhole, indexing.window[spanned]};
}

// The axis along which each operand is cut, if the result is cut along this one. Nothing if the instruction
// mixes that axis's indices.
std::optional<Dims> AxesOfOperands(const Instruction& each, int64_t axis, int64_t step) {
  using enum Opcode;
  const Attributes& a = each.attributes;
  const auto only_if = [](bool holds, Dims axes) { return holds ? std::optional(axes) : std::nullopt; };
  Dims alike;
  for (const Shape& operand : each.operand_shapes()) alike.push_back(operand.rank() > 0 ? axis : kWhole);
  if (IsElementwise(each.opcode)) return alike;
  switch (each.opcode) {
    case kCopy:
    case kBitcastConvert:
      return only_if(each.shape.dims == each.operand_shape(0).dims, alike);
    case kBroadcast: {
      const int64_t own = PlaceAmong(a.dimensions, axis);
      return Dims{own != kWhole && each.operand_shape(0).dims[own] > 1 ? own : kWhole};
    }
    case kTranspose:
      return Dims{a.dimensions[axis]};
    case kReshape:
      return AxesOfReshape(each, axis);
    case kIota:
      return only_if(axis != a.index, {});
    case kConcatenate:
    case kReverse:
    case kSort:
      return only_if(!Contains(a.dimensions, axis), alike);
    case kSlice:
      return only_if(each.shape.dims[axis] == each.operand_shape(0).dims[axis], alike);
    case kPad:
      return only_if(a.padding[axis] == PaddingDim{}, alike);
    case kReduceWindow:
    case kSelectAndScatter:
      return only_if(a.window[axis] == WindowDim{}, alike);
    case kFft:
      return only_if(axis < each.shape.rank() - std::ssize(a.sizes), alike);
    case kReduce:
      std::fill_n(alike.begin(), alike.size() / 2,
                  OtherDims(each.operand_shape(0).rank(), a.dimensions)[axis]);
      return alike;
    case kTopK:
      return only_if(axis + 1 < each.operand_shape(0).rank(), alike);
    case kGetTupleElement:
      return only_if(FamilyOf(each.operands[0]->opcode) == OpFamily::kReduction, {axis});
    case kGather:
      return AxesOfGather(each, axis);
    case kScatter:
      return each.shape.is_array() ? AxesOfScatter(each, axis) : std::nullopt;
    case kDot:
      return AxesOfDot(each, axis, step);
    case kConvolution:
      return only_if(axis == a.convolution.output_batch && a.batch_group_count == 1,
                     {a.convolution.input_batch, kWhole});
    default:
      return std::nullopt;
  }
}

Strided PlacesIn(const Dims& dims, int64_t axis, const Cuts::Indices& indices) {
  Strided places = Strided::Dense(dims);
  if (axis == kWhole) return places;
  const auto [start, limit, stride] = indices(dims[axis]);
  places.start = start * places.strides[axis];
  places.sizes[axis] = (limit - start + stride - 1) / stride;
  places.strides[axis] *= stride;
  return places;
}

Op Sliced(Builder& builder, Op value, int64_t axis, const Cuts::Indices& indices) {
  Ops slices;
  for (Op array : ArraysOf(builder, {value})) {
    std::vector<SliceDim> slice;
    for (const int64_t size : array->shape.dims)
      slice.push_back(std::ssize(slice) == axis ? indices(size) : SliceDim{0, size});
    slices.push_back(builder.Slice(array, slice));
  }
  return value->shape.is_tuple() ? builder.Tuple(slices) : slices[0];
}

}  // namespace

double WorkOf(const Instruction& each) {
  using enum Opcode;
  const auto is_among = [&](std::initializer_list<Opcode> opcodes) {
    return std::ranges::count(opcodes, each.opcode) > 0;
  };
  const auto size_of = [](const Shape& shape) {
    return static_cast<double>(shape.is_array() ? shape.element_count() : 0);
  };
  if (is_among({kWhile, kConditional, kCall, kFusion, kCustomCall, kCholesky, kTriangularSolve}))
    return HUGE_VAL;
  if (is_among({kParameter, kConstant, kBroadcast, kReshape, kTuple})) return 0;
  double work = size_of(each.shape);
  if (IsProduct(each)) return work * (1 + static_cast<double>(TermsPerSum(each)) / 128);
  if (is_among({kIota, kSlice, kDynamicSlice, kGather})) return work / 4;
  for (const Instruction* operand : each.operands) work = std::max(work, size_of(operand->shape));
  return work;
}

Module Flattened(Module module) {
  KeepResults(module, Sequence(std::ssize(module.entry->Signature().ResultArrays())));
  return module;
}

Cuts::Cuts(const Module& module, int64_t axis, int64_t step,
           const std::function<bool(const Shape&)>& is_large)
    : step(step) {
  const Computation& entry = *module.entry;
  for (const Shape& output : entry.root->shape.elements)
    of_operands_[entry.root].push_back(axis < output.rank() && is_large(output) ? axis : kWhole);
  for (size_t i = entry.instructions().size(); i-- > 0;) Add(*entry.instructions()[i], *entry.root);
}

void Cuts::Add(const Instruction& each, const Instruction& root) {
  int64_t& axis = axes_.try_emplace(&each, kWhole).first->second;
  const auto asked = axis != kWhole ? AxesOfOperands(each, axis, step) : std::nullopt;
  if (!asked) axis = kWhole;
  Dims& wanted = of_operands_[&each];
  if (&each != &root) wanted = asked.value_or(Dims(each.operands.size(), kWhole));
  work_of_whole += WorkOf(each);
  work += WorkOf(each) / static_cast<double>(asked ? step : 1);
  for (size_t i = 0; i < wanted.size(); ++i) {
    if (IsProduct(each) && wanted[i] == kWhole)
      reread += static_cast<double>(each.operand_shape(i).element_count());
    if (const Dims& dims = each.operand_shape(i).dims; wanted[i] > 0 && !dims.empty() && dims[0] > step)
      shortest_run = std::min(shortest_run, Product(Dims(dims.begin() + wanted[i], dims.end())) / step);
    int64_t& so_far = axes_.try_emplace(each.operands[i], wanted[i]).first->second;
    if (so_far != wanted[i]) so_far = kWhole;
  }
}

Part Cuts::CarryOut(Module module, const Indices& indices) const {
  Op root = module.entry->root;
  std::vector<Strided> places;
  for (const Shape& output : root->shape.elements)
    places.push_back(PlacesIn(output.dims, of_operands_.at(root)[places.size()], indices));
  Builder builder(module, *module.entry);
  std::map<std::pair<Op, int64_t>, Op> slices;
  for (Op each : module.entry->InstructionsSoFar()) {
    for (size_t i = 0; i < each->operands.size(); ++i) {
      Op& operand = each->operands[i];
      const int64_t wanted = of_operands_.at(each)[i];
      if (wanted == axes_.at(operand)) continue;
      Op& sliced = slices[{operand, wanted}];
      operand = sliced = sliced != nullptr ? sliced : Sliced(builder, operand, wanted, indices);
    }
    const int64_t axis = axes_.at(each);
    for (Shape& array : each->shape.is_tuple() ? std::span(each->shape.elements) : std::span(&each->shape, 1))
      array.dims = PlacesIn(array.dims, axis, indices).sizes;
    if (each->opcode == Opcode::kSlice && axis != kWhole)
      each->attributes.slice[axis] = {0, each->shape.dims[axis]};
  }
  root->shape = Shape::Tuple(root->operand_shapes());
  module.entry_layout.reset();
  module.entry->Sort();
  return {std::move(module), std::move(places)};
}

}  // namespace hloracle
