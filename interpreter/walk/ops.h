// The op families of the walk, and the small steps that they are written in.
#pragma once

#include <utility>
#include <vector>

#include "interpreter/hlo/positions.h"
#include "interpreter/walk/walker.h"

namespace hloracle::ops {

// `operands` holds one array for each operand, and the results are in storage order.
ArrayPtr Elementwise(Walker& walker, const Instruction& instruction, Value operands);
ArrayPtr Iota(Walker& walker, const Instruction& instruction);
ArrayPtr Move(Walker& walker, const Instruction& instruction, Value operands);
ArrayPtr Gather(Walker& walker, const Instruction& instruction, const Value& operands);
Value Scatter(Walker& walker, const Instruction& instruction, Value operands);
Value Reduce(Walker& walker, const Instruction& instruction, const Value& operands);
Value ReduceWindow(Walker& walker, const Instruction& instruction, const Value& operands);
ArrayPtr SelectAndScatter(Walker& walker, const Instruction& instruction, const Value& operands);
// The reduce of `count` rows of values and indices; or empty, unless it is an argmax or argmin that ranks
// decide.
Value ArgExtreme(Walker& walker, const Instruction& reduce, const Value& rows, const Value& initial,
                 int64_t count);
Value Sort(Walker& walker, const Instruction& instruction, const Value& operands);
Value TopK(Walker& walker, const Instruction& instruction, const ArrayPtr& operand);
ArrayPtr Dot(Walker& walker, const Instruction& instruction, const Value& operands);
ArrayPtr RaggedDot(Walker& walker, const Instruction& instruction, const Value& operands);
ArrayPtr ScaledDot(Walker& walker, const Instruction& instruction, const Value& operands);
ArrayPtr Convolution(Walker& walker, const Instruction& instruction, const Value& operands);
ArrayPtr TriangularSolve(Walker& walker, const Instruction& instruction, const Value& operands);
ArrayPtr Cholesky(Walker& walker, const Instruction& instruction, const ArrayPtr& operand);
ArrayPtr Fft(Walker& walker, const Instruction& instruction, const ArrayPtr& operand);
Value BatchNorm(Walker& walker, const Instruction& instruction, Value operands);
// These take whole values, tuples too.
Value Plumb(Walker& walker, const Instruction& instruction, std::vector<Value> operands);
Value Control(Walker& walker, const Instruction& instruction, std::vector<Value> operands);
Value Collective(Walker& walker, const Instruction& instruction, std::vector<Value> operands);

Value Flatten(std::vector<Value> values);
int64_t LeafCount(const Shape& shape);

ArrayPtr Zeros(Domain& domain, Type type, int64_t size);
ArrayPtr Repeat(Domain& domain, const ArrayPtr& scalar, int64_t size);
ArrayPtr Splat(Domain& domain, Type type, double value, int64_t size);
// An op whose result has its first operand's type.
ArrayPtr Apply(Domain& domain, Opcode opcode, const Value& operands);
ArrayPtr Convert(Domain& domain, const ArrayPtr& array, Type type);
// `part` is kReal or kImag.
ArrayPtr PartOf(Domain& domain, Opcode part, const ArrayPtr& array);
ArrayPtr Conjugate(Domain& domain, const ArrayPtr& array);
Choices Compare(Domain& domain, Direction direction, const ArrayPtr& a, const ArrayPtr& b,
                bool total_order = false);
// Take and Put of `length` neighbours from each start.
ArrayPtr TakeRows(Domain& domain, const ArrayPtr& array, const Dims& starts, int64_t length);
void PutRows(Domain& domain, ArrayPtr& target, const Dims& starts, int64_t length, const ArrayPtr& rows);
// The elements of an array in row-major order of its dimensions `order`.
ArrayPtr Reorder(Domain& domain, const ArrayPtr& array, const Shape& stored, const Dims& order);
void MarkAll(Domain& domain, Value& value, Doubt doubt);
// Handles empty sizes and operands of another kind than the result.
ArrayPtr Multiply(Domain& domain, const MatMulProblem& problem, ArrayPtr lhs, ArrayPtr rhs);

// For each position of the window over an array, where each of its elements is: −1 in padding and holes.
Dims WindowPositions(const Dims& sizes, const Dims& strides, const std::vector<WindowDim>& window);

// Along one dimension: the places in [begin, end) at which element `tap` of a window lies in the array, and
// the indices that it has there.
struct TapLine {
  int64_t count = 0;
  int64_t first_place = 0;
  int64_t place_step = 1;
  int64_t first_index = 0;
  int64_t index_step = 1;

  static TapLine Of(const WindowDim& window, int64_t size, int64_t tap, int64_t begin, int64_t end);
  // Makes it a further dimension of a copy from the array to the places.
  void AddTo(Strided& places, int64_t place_stride, Strided& array, int64_t array_stride) const;
};

// Lists of positions, one after another: list i is positions[offsets[i]] to positions[offsets[i+1] − 1].
struct Segments {
  Dims offsets{0};
  Dims positions;

  int64_t count() const { return std::ssize(offsets) - 1; }
  int64_t length(int64_t i) const { return offsets[i + 1] - offsets[i]; }
  // `count` lists of one length, leaving out the positions that are −1.
  static Segments Even(const Dims& positions, int64_t count);
  // List i holds every j with targets[j] == i, in order. A target of −1 is in no list.
  static Segments ByTarget(const Dims& targets, int64_t count);
};

// One opcode for each output, if each is that associative op on its own two parameters; otherwise none.
std::vector<Opcode> PlainOps(const Computation& combiner, int64_t count);
// Applies any computation in index order, to all the segments at once.
Value FoldInOrder(Walker& walker, const Computation& combiner, Value state, const Value& inputs,
                  const Segments& segments);
// Combines row i of `initial` with the rows of `inputs` in segment i, for every i.
Value Combine(Walker& walker, const Computation& combiner, Value initial, const Value& inputs,
              const Segments& segments, int64_t row_length = 1);
// The same, from one scalar initial value for each input, which HLO expects to be an identity.
Value CombineFromIdentity(Walker& walker, const Computation& combiner, const Value& scalars,
                          const Value& inputs, const Segments& segments);

}  // namespace hloracle::ops
