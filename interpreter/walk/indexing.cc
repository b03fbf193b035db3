// Gather and scatter.
#include <algorithm>

#include "interpreter/walk/open/results.h"

namespace hloracle::ops {
namespace {

struct WindowStarts {
  Dims positions;               // clamped so that the window fits
  std::vector<bool> fits;       // without that
  std::vector<Leeway> leeways;  // empty when no index is in doubt
};

// Where each window starts in the operand, in row-major order of the index array's batch dimensions.
WindowStarts FindStarts(const IndexingDims& indexing, const Shape& operand, const Dims& extent,
                        const Shape& stored_indices, const Choices& indices) {
  const Dims operand_strides = operand.strides();
  const Dims index_strides = stored_indices.strides();
  const Dims batch = OtherDims(stored_indices.rank(), {indexing.index_vector_dim});
  const Dims batch_sizes = Pick(stored_indices.dims, batch);
  const int64_t entry_stride =
      indexing.index_vector_dim < stored_indices.rank() ? index_strides[indexing.index_vector_dim] : 0;
  Dims batching_strides(stored_indices.rank());
  for (size_t i = 0; i < indexing.indices_batching.size(); ++i) {
    batching_strides[indexing.indices_batching[i]] = operand_strides[indexing.operand_batching[i]];
  }
  const Dims vectors = Positions(batch_sizes, Pick(index_strides, batch));
  WindowStarts starts{Positions(batch_sizes, Pick(batching_strides, batch)),
                      std::vector<bool>(vectors.size(), true),
                      std::vector<Leeway>(indices.doubts.empty() ? 0 : vectors.size())};
  for (size_t w = 0; w < vectors.size(); ++w) {
    for (int64_t entry = 0; entry < std::ssize(indexing.index_map); ++entry) {
      const int64_t dim = indexing.index_map[entry];
      const int64_t at = vectors[w] + entry * entry_stride;
      const int64_t inside = std::clamp<int64_t>(indices.values[at], 0, operand.dims[dim] - extent[dim]);
      if (inside != indices.values[at]) starts.fits[w] = false;
      starts.positions[w] += inside * operand_strides[dim];
      if (indices.doubt(at) != 0)
        starts.leeways[w].Add(indices, at, operand.dims[dim] - extent[dim], operand_strides[dim]);
    }
  }
  return starts;
}

// For each element of the gathered or scattered array, in row-major order: its window, and its offset there.
struct WindowElements {
  Dims windows;
  Dims offsets;
};

WindowElements ElementsOf(const IndexingDims& indexing, const Shape& operand, const Dims& sizes) {
  const Dims spanned = OtherDims(operand.rank(), Concat(indexing.collapsed, indexing.operand_batching));
  const Dims batch = OtherDims(std::ssize(sizes), indexing.window);
  const Dims numbering = Shape(Type::kS64, Pick(sizes, batch)).strides();
  const Dims operand_strides = operand.strides();
  Dims window_strides(sizes.size());
  Dims offset_strides(sizes.size());
  for (size_t i = 0; i < batch.size(); ++i) window_strides[batch[i]] = numbering[i];
  for (size_t i = 0; i < spanned.size(); ++i)
    offset_strides[indexing.window[i]] = operand_strides[spanned[i]];
  return {Positions(sizes, window_strides), Positions(sizes, offset_strides)};
}

// A row has the last dimensions, as far as they are whole in both the operand and the gathered or scattered
// array. Takes those out of the latter's sizes, and returns their product.
int64_t SplitOffRows(const IndexingDims& indexing, const Shape& operand, Dims& sizes) {
  const Dims spanned = OtherDims(operand.rank(), Concat(indexing.collapsed, indexing.operand_batching));
  int64_t length = 1;
  for (int64_t back = 1; back <= std::ssize(spanned) && operand.is_row_major(); ++back) {
    const int64_t dim = operand.rank() - back;
    const int64_t own = std::ssize(sizes) - back;
    if (spanned.end()[-back] != dim || indexing.window.end()[-back] != own || sizes[own] != operand.dims[dim])
      break;
    length *= std::exchange(sizes[own], 1);
  }
  return length;
}

struct Targets {
  Dims rows;  // of the operand, for each row of the updates; or −1
  int64_t row_length = 1;
};

// As in XLA, a window that is partly outside is dropped whole. If any index is in doubt, rows have one
// element and `doubtful` is filled.
Targets ScatterTargets(Walker& walker, const Instruction& instruction, const ArrayPtr& indices,
                       Accesses& doubtful) {
  const IndexingDims& indexing = instruction.attributes.indexing;
  const size_t count = instruction.operands.size() / 2;
  const Shape operand(Type::kS64, instruction.operand_shape(0).dims);
  Dims update_sizes = instruction.operand_shape(count + 1).dims;
  if (operand.element_count() == 0) return {};
  Dims extent(operand.rank(), 1);
  const Dims spanned = OtherDims(operand.rank(), Concat(indexing.collapsed, indexing.operand_batching));
  for (size_t i = 0; i < spanned.size(); ++i) extent[spanned[i]] = update_sizes[indexing.window[i]];
  WindowStarts starts = FindStarts(indexing, operand, extent, walker.Stored(instruction.operand_shape(count)),
                                   walker.domain().Decide(indices));
  const int64_t row_length = starts.leeways.empty() ? SplitOffRows(indexing, operand, update_sizes) : 1;
  auto [windows, targets] = ElementsOf(indexing, operand, update_sizes);
  for (size_t i = 0; i < targets.size(); ++i) targets[i] += starts.positions[windows[i]];
  if (!starts.leeways.empty()) doubtful = {targets, windows, std::move(starts.leeways)};
  for (size_t i = 0; i < targets.size(); ++i)
    targets[i] = starts.fits[windows[i]] ? targets[i] / row_length : -1;
  return {std::move(targets), row_length};
}

// Only the elements that are hit take part, so that the work does not grow with the operand. Returns those in
// order, and replaces each target by its place among them.
Dims NumberTargets(Dims& targets, int64_t size) {
  Dims hit;
  Dims places(size <= 8 * std::ssize(targets) ? size : 0, -1);
  for (const int64_t target : targets) {
    if (target >= 0) places.empty() ? hit.push_back(target) : void(places[target] = 0);
  }
  std::ranges::sort(hit);
  hit.erase(std::unique(hit.begin(), hit.end()), hit.end());
  for (int64_t i = 0; i < std::ssize(places); ++i) {
    if (places[i] < 0) continue;
    places[i] = std::ssize(hit);
    hit.push_back(i);
  }
  for (int64_t& target : targets) {
    if (target >= 0)
      target = places.empty() ? std::ranges::lower_bound(hit, target) - hit.begin() : places[target];
  }
  return hit;
}

// Updates that were promised not to meet may race. Assignments still leave one of them.
void MarkRaces(Domain& domain, const Computation& combiner, Value& combined, const Segments& segments,
               int64_t row_length) {
  if (combiner.root->opcode == Opcode::kParameter) return;
  std::vector<Doubt> doubts;
  for (int64_t i = 0; i < segments.count(); ++i)
    doubts.insert(doubts.end(), row_length, segments.length(i) > 1 ? kUnspecified : 0);
  for (ArrayPtr& array : combined) domain.Mark(array, doubts);
}

}  // namespace

ArrayPtr Gather(Walker& walker, const Instruction& instruction, const Value& operands) {
  Domain& domain = walker.domain();
  const Shape operand = walker.Stored(instruction.operand_shape(0));
  if (operand.element_count() == 0) return Zeros(domain, operand.type, instruction.shape.element_count());
  const IndexingDims& indexing = instruction.attributes.indexing;
  Dims extent = instruction.attributes.sizes;
  for (const int64_t dim : indexing.collapsed) extent[dim] = 1;
  const Choices indices = domain.Decide(operands[1]);
  const WindowStarts starts =
      FindStarts(indexing, operand, extent, walker.Stored(instruction.operand_shape(1)), indices);
  Dims sizes = instruction.shape.dims;
  const int64_t row_length = starts.leeways.empty() ? SplitOffRows(indexing, operand, sizes) : 1;
  // Most often each window is one row.
  if (Product(sizes) == std::ssize(starts.positions) && starts.leeways.empty())
    return walker.ToStored(TakeRows(domain, operands[0], starts.positions, row_length), instruction.shape);
  auto [windows, positions] = ElementsOf(indexing, operand, sizes);
  for (size_t i = 0; i < positions.size(); ++i) positions[i] += starts.positions[windows[i]];
  ArrayPtr gathered = TakeRows(domain, operands[0], positions, row_length);
  if (!starts.leeways.empty())
    AllowOtherReads(domain, gathered, operands[0], {positions, windows, starts.leeways});
  return walker.ToStored(gathered, instruction.shape);
}

Value Scatter(Walker& walker, const Instruction& instruction, Value operands) {
  Domain& domain = walker.domain();
  const size_t count = operands.size() / 2;
  Accesses doubtful;
  auto [targets, row_length] = ScatterTargets(walker, instruction, operands[count], doubtful);
  Dims hit = NumberTargets(targets, instruction.operand_shape(0).element_count() / row_length);
  const Segments segments = Segments::ByTarget(targets, std::ssize(hit));
  for (int64_t& row : hit) row *= row_length;

  Value results;
  Value old;
  Value updates;
  for (size_t i = 0; i < count; ++i) {
    results.push_back(walker.ToLogical(std::exchange(operands[i], nullptr), instruction.operand_shape(i)));
    old.push_back(TakeRows(domain, results[i], hit, row_length));
    updates.push_back(walker.ToLogical(operands[count + 1 + i], instruction.operand_shape(count + 1 + i)));
  }
  Value combined = Combine(walker, *instruction.called[0], std::move(old), updates, segments, row_length);
  if (instruction.attributes.indexing.unique_indices && domain.marks_unspecified())
    MarkRaces(domain, *instruction.called[0], combined, segments, row_length);
  for (size_t i = 0; i < count; ++i)
    PutRows(domain, results[i], hit, row_length, Convert(domain, combined[i], results[i]->type()));
  if (!doubtful.positions.empty()) MarkOtherWrites(domain, results, doubtful);
  return walker.ToStored(std::move(results), instruction.shape);
}

}  // namespace hloracle::ops
