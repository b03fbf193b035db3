// Reduce, and the ops that slide a window.
#include <algorithm>
#include <numeric>

#include "interpreter/hlo/shape_inference.h"
#include "interpreter/walk/folds.h"
#include "interpreter/walk/ops.h"

namespace hloracle::ops {
namespace {

// For each place of the window and each of its elements: the index along one dimension, or −1.
Dims WindowIndices(int64_t size, const WindowDim& window) {
  Dims indices;
  for (int64_t place = 0; place < WindowedSize(size, window); ++place) {
    for (int64_t element = 0; element < window.size; ++element) {
      const int64_t dilated = place * window.stride + element * window.window_dilation - window.pad_low;
      const bool present =
          dilated >= 0 && dilated % window.base_dilation == 0 && dilated / window.base_dilation < size;
      indices.push_back(present ? dilated / window.base_dilation : -1);
    }
  }
  return indices;
}

Value LogicalInputs(Walker& walker, const Instruction& instruction, const Value& operands) {
  Value inputs;
  for (size_t i = 0; i < operands.size() / 2; ++i)
    inputs.push_back(walker.ToLogical(operands[i], instruction.operand_shape(i)));
  return inputs;
}

Value ReduceSegments(Walker& walker, const Instruction& instruction, const Value& operands,
                     const Segments& segments) {
  const Value initial(operands.begin() + std::ssize(operands) / 2, operands.end());
  return walker.ToStored(CombineFromIdentity(walker, *instruction.called[0], initial,
                                             LogicalInputs(walker, instruction, operands), segments),
                         instruction.shape);
}

// Whether it cannot matter how often an implementation uses this initial value.
bool MayBeRepeated(Domain& domain, Opcode opcode, const ArrayPtr& initial) {
  const Choices same = Compare(domain, Direction::kEq, Apply(domain, opcode, {initial, initial}), initial);
  return same.values[0] != 0 && same.doubt(0) == 0;
}

// Where each output folds its own input by one op, gives fold(opcode, initial value, input) for each. Empty
// if that is not so, if `fold` gives null, or if the result is open and the domain asks about that.
template <typename Fold>
Value ReducePlainly(Walker& walker, const Instruction& instruction, const Value& operands, const Fold& fold) {
  Domain& domain = walker.domain();
  const Computation& combiner = *instruction.called[0];
  const std::vector<Shape> leaves = combiner.root->shape.Leaves();
  const std::vector<Opcode> opcodes = PlainOps(combiner, std::ssize(leaves));
  if (opcodes.empty() || operands[0]->size() == 0) return {};
  const Value initial(operands.begin() + std::ssize(leaves), operands.end());
  Value results = LogicalInputs(walker, instruction, operands);
  for (size_t i = 0; i < results.size(); ++i) {
    const ArrayPtr start = Convert(domain, initial[i], leaves[i].type);
    if (domain.marks_unspecified() && !MayBeRepeated(domain, opcodes[i], start)) return {};
    results[i] = fold(opcodes[i], start, Convert(domain, results[i], leaves[i].type));
    if (!results[i]) return {};
  }
  return walker.ToStored(std::move(results), instruction.shape);
}

// A window of more elements than this shares its work with its neighbours, where it can.
constexpr int64_t kLongWindow = 32;
// With fewer, lists of positions cost little.
constexpr int64_t kManyWindows = 1 << 14;

// The windows along one dimension of a row-major array, as runs of its rows. Null if the domain declines.
ArrayPtr SlideAlong(Domain& domain, Opcode opcode, const ArrayPtr& initial, const ArrayPtr& input, Dims sizes,
                    int64_t axis, const WindowDim& window) {
  const int64_t length = sizes[axis];
  const int64_t places = WindowedSize(length, window);
  const auto index = [&](int64_t dilated) {
    return std::min(length,
                    (std::max<int64_t>(dilated, 0) + window.base_dilation - 1) / window.base_dilation);
  };
  Runs runs;
  for (int64_t row = 0; row < input->size(); row += length) {
    for (int64_t place = 0; place < places; ++place) {
      runs.begins.push_back(row + index(place * window.stride - window.pad_low));
      runs.ends.push_back(row + index(place * window.stride - window.pad_low + window.size));
    }
  }
  const Dims order = Concat(OtherDims(std::ssize(sizes), {axis}), {axis});
  const ArrayPtr terms = Reorder(domain, input, Shape(input->type(), sizes), order);
  const ArrayPtr folded = FoldRounds(opcode, input->type())
                              ? domain.FoldRuns(opcode, initial, terms, runs)
                              : FoldRunsShared(domain, opcode, initial, terms, runs);
  if (!folded) return nullptr;
  sizes[axis] = places;
  return Reorder(domain, folded, Shape(input->type(), Pick(sizes, order)), InversePermutation(order));
}

// Calls visit(number, places, elements) for each element of the window, with the places at which it lies in
// the array.
template <typename Visit>
void ForEachTap(const Instruction& instruction, const Dims& window_sizes, int64_t place_stride,
                const Visit& visit) {
  const Strided array = Strided::Dense(instruction.operand_shape(0).dims);
  const Strided places = Strided::Dense(instruction.shape.Leaves()[0].dims);
  for (int64_t number = 0; number < Product(window_sizes); ++number) {
    const Dims tap = Unflatten(number, window_sizes);
    Strided to;
    Strided from;
    for (size_t dim = 0; dim < tap.size(); ++dim) {
      TapLine::Of(instruction.attributes.window[dim], array.sizes[dim], tap[dim], 0, places.sizes[dim])
          .AddTo(to, place_stride * places.strides[dim], from, array.strides[dim]);
    }
    visit(number, to, from);
  }
}

// For an op that may meet its initial value any number of times: one step for each element of the window.
ArrayPtr FoldTaps(Domain& domain, Opcode opcode, const ArrayPtr& padding, const ArrayPtr& input,
                  const Instruction& instruction, const Dims& window_sizes) {
  ArrayPtr folded = padding;
  ForEachTap(instruction, window_sizes, 1, [&](int64_t /*number*/, const Strided& to, const Strided& from) {
    ArrayPtr shifted = padding;
    domain.PutStrided(shifted, to, input, from);
    folded = Apply(domain, opcode, {folded, shifted});
  });
  return folded;
}

// Each window becomes a row, with −0 for its padding. That needs no list of positions.
ArrayPtr SumWindows(Domain& domain, const ArrayPtr& initial, const ArrayPtr& input,
                    const Instruction& instruction, const Dims& window_sizes) {
  const int64_t taps = Product(window_sizes);
  ArrayPtr rows = Splat(domain, input->type(), -0.0, initial->size() * taps);
  ForEachTap(instruction, window_sizes, taps, [&](int64_t number, Strided to, const Strided& from) {
    to.start += number;
    domain.PutStrided(rows, to, input, from);
  });
  return domain.FoldRows(Opcode::kAdd, initial, rows);
}

// Null where each window has to be folded from a list of its own.
ArrayPtr FoldWindows(Walker& walker, const Instruction& instruction, Opcode opcode, const ArrayPtr& initial,
                     const ArrayPtr& input) {
  using enum Opcode;
  const std::vector<WindowDim>& window = instruction.attributes.window;
  Dims sizes;
  Dims moving;
  for (const WindowDim& dim : window) {
    if (dim.size != 1 || dim.stride != 1 || dim.pad_low != 0 || dim.pad_high != 0 || dim.base_dilation != 1)
      moving.push_back(std::ssize(sizes));
    sizes.push_back(dim.size);
  }
  Domain& domain = walker.domain();
  const int64_t count = instruction.shape.Leaves()[0].element_count();
  const bool is_short = Extent(sizes) <= kLongWindow;
  if (is_short && (opcode == kMaximum || opcode == kMinimum || opcode == kAnd || opcode == kOr))
    return FoldTaps(domain, opcode, Repeat(domain, initial, count), input, instruction, sizes);
  if (!is_short && moving.size() == 1 && window[moving[0]].window_dilation == 1)
    return SlideAlong(domain, opcode, initial, input, instruction.operand_shape(0).dims, moving[0],
                      window[moving[0]]);
  if (opcode != kAdd || IsComplex(input->type()) || BitWidth(input->type()) < 16 || count < kManyWindows)
    return nullptr;
  walker.CheckWorkingSize(instruction, Product(Concat({count}, sizes)));
  return SumWindows(domain, Repeat(domain, initial, count), input, instruction, sizes);
}

Segments WindowsOf(Walker& walker, const Instruction& instruction, int64_t count) {
  const Shape operand(Type::kS64, instruction.operand_shape(0).dims);
  Dims sizes{count};
  for (const WindowDim& dim : instruction.attributes.window) sizes.push_back(dim.size);
  walker.CheckWorkingSize(instruction, Product(sizes));
  if (count == 0) return {};
  return Segments::Even(WindowPositions(operand.dims, operand.strides(), instruction.attributes.window),
                        count);
}

// The position that `select` keeps in each window, going through it in order; −1 for an empty window.
Choices SelectInWindows(Walker& walker, const Computation& select, const ArrayPtr& operand,
                        const Segments& windows) {
  Domain& domain = walker.domain();
  Choices kept{Dims(windows.count(), -1), std::vector<Doubt>(windows.count())};
  Dims active = Sequence(windows.count());
  for (int64_t step = 0;; ++step) {
    std::erase_if(active, [&](int64_t w) { return windows.length(w) <= step; });
    if (active.empty()) return kept;
    const Dims next = Pick(windows.positions, OuterSum(Pick(windows.offsets, active), {step}));
    Choices stays{Dims(active.size()), {}};
    if (step > 0) {
      const Value pair{domain.Take(operand, Pick(kept.values, active)), domain.Take(operand, next)};
      stays = domain.Decide(walker.CallOnLanes(select, pair)[0]);
    }
    for (int64_t i = 0; i < std::ssize(active); ++i) {
      if (stays.values[i] == 0) kept.values[active[i]] = next[i];
      kept.doubts[active[i]] |= stays.doubt(i);
    }
  }
}

}  // namespace

TapLine TapLine::Of(const WindowDim& window, int64_t size, int64_t tap, int64_t begin, int64_t end) {
  const int64_t shift = tap * window.window_dilation - window.pad_low;
  const auto dilated = [&](int64_t place) { return place * window.stride + shift; };
  const int64_t common = std::gcd(window.stride, window.base_dilation);
  int64_t place = std::max(begin, (window.stride - 1 - shift) / window.stride);
  while (place < end && dilated(place) % window.base_dilation != 0) ++place;
  TapLine line{0, place, window.base_dilation / common, dilated(place) / window.base_dilation,
               window.stride / common};
  if (place >= end || line.first_index >= size) return {};
  line.count =
      1 + std::min((end - 1 - place) / line.place_step, (size - 1 - line.first_index) / line.index_step);
  return line;
}

void TapLine::AddTo(Strided& places, int64_t place_stride, Strided& array, int64_t array_stride) const {
  places.sizes.push_back(count);
  places.strides.push_back(place_step * place_stride);
  places.start += first_place * place_stride;
  array.sizes.push_back(count);
  array.strides.push_back(index_step * array_stride);
  array.start += first_index * array_stride;
}

Dims WindowPositions(const Dims& sizes, const Dims& strides, const std::vector<WindowDim>& window) {
  Dims positions{0};
  int64_t elements = 1;
  for (size_t dim = 0; dim < sizes.size(); ++dim) {
    const Dims indices = WindowIndices(sizes[dim], window[dim]);
    const int64_t width = window[dim].size;
    Dims wider;
    wider.reserve(positions.size() * indices.size());
    for (int64_t outer = 0; outer < std::ssize(positions); outer += elements) {
      for (int64_t place = 0; place < std::ssize(indices); place += width) {
        for (const int64_t base : std::span(positions).subspan(outer, elements)) {
          for (const int64_t index : std::span(indices).subspan(place, width)) {
            wider.push_back(base < 0 || index < 0 ? -1 : base + index * strides[dim]);
          }
        }
      }
    }
    positions = std::move(wider);
    elements *= width;
  }
  return positions;
}

Value Reduce(Walker& walker, const Instruction& instruction, const Value& operands) {
  const Shape input(Type::kS64, instruction.operand_shape(0).dims);
  const Dims kept = OtherDims(input.rank(), instruction.attributes.dimensions);
  const Dims order = Concat(kept, OtherDims(input.rank(), kept));
  const int64_t count = Product(Pick(input.dims, kept));
  Domain& domain = walker.domain();
  Value plain = ReducePlainly(
      walker, instruction, operands, [&](Opcode opcode, const ArrayPtr& initial, const ArrayPtr& terms) {
        return domain.FoldRows(opcode, Repeat(domain, initial, count), Reorder(domain, terms, input, order));
      });
  if (!plain.empty()) return plain;
  if (operands.size() == 4) {
    Value rows = LogicalInputs(walker, instruction, operands);
    for (ArrayPtr& array : rows) array = Reorder(domain, array, input, order);
    if (Value found = ArgExtreme(walker, instruction, rows, {operands[2], operands[3]}, count);
        !found.empty())
      return walker.ToStored(std::move(found), instruction.shape);
  }
  const Dims positions = Positions(Pick(input.dims, order), Pick(input.strides(), order));
  return ReduceSegments(walker, instruction, operands, Segments::Even(positions, count));
}

Value ReduceWindow(Walker& walker, const Instruction& instruction, const Value& operands) {
  const int64_t count = instruction.shape.Leaves()[0].element_count();
  Value plain = ReducePlainly(
      walker, instruction, operands, [&](Opcode opcode, const ArrayPtr& initial, const ArrayPtr& terms) {
        return count == 0 ? nullptr : FoldWindows(walker, instruction, opcode, initial, terms);
      });
  if (!plain.empty()) return plain;
  return ReduceSegments(walker, instruction, operands, WindowsOf(walker, instruction, count));
}

ArrayPtr SelectAndScatter(Walker& walker, const Instruction& instruction, const Value& operands) {
  Domain& domain = walker.domain();
  const ArrayPtr operand = walker.ToLogical(operands[0], instruction.operand_shape(0));
  const ArrayPtr source = walker.ToLogical(operands[1], instruction.operand_shape(1));
  const Segments windows = WindowsOf(walker, instruction, source->size());
  const Choices selected = SelectInWindows(walker, *instruction.called[0], operand, windows);
  const Value combined = CombineFromIdentity(walker, *instruction.called[1], {operands[2]}, {source},
                                             Segments::ByTarget(selected.values, operand->size()));
  ArrayPtr result = Convert(domain, combined[0], instruction.shape.type);
  std::vector<Doubt> doubts(operand->size());
  for (int64_t w = 0; w < windows.count(); ++w) {
    for (int64_t at = windows.offsets[w]; at < windows.offsets[w + 1]; ++at)
      doubts[windows.positions[at]] |= selected.doubts[w];
  }
  domain.Mark(result, doubts);
  return walker.ToStored(result, instruction.shape);
}

}  // namespace hloracle::ops
