// Builds computations op by op, in the manner of XLA's XlaBuilder. Result shapes are inferred, and operands
// that do not fit throw an InputError that names the op.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "interpreter/hlo/module.h"

namespace hloracle {

// A value in the computation that is being built. The module owns it.
using Op = Instruction*;
using Ops = std::vector<Op>;

enum class Padding : uint8_t { kSame, kValid };
// The padding before and after each spatial dimension.
using EdgePadding = std::vector<std::pair<int64_t, int64_t>>;

// Input [batch, feature, spatial…], kernel [output feature, input feature, spatial…], output as the input.
ConvolutionDims DefaultConvolutionDims(int64_t spatial_rank);

class Builder {
 public:
  // Starts a new computation in the module, or appends to one that it has.
  Builder(Module& module, const std::string& name) : Builder(module, *module.AddComputation(name)) {}
  Builder(Module& module, Computation& computation) : module_(module), computation_(computation) {}

  Module& module() const { return module_; }
  // Sets the root.
  Computation* Build(Op root);
  // Also makes the computation the module's entry, and verifies the module.
  void BuildEntry(Op root);
  // Instructions added from now on carry this, such as {op_name="f" source_file="f.py" source_line=3}.
  void SetMetadata(std::string_view metadata) { metadata_ = metadata; }

  // Any instruction; every other method comes through here. Its shape need hold only what InferShape reads.
  Op Emit(Instruction instruction);

  // Sources. Parameters are numbered in the order they are made, and keep the layout of their shape.
  Op Parameter(const Shape& shape, const std::string& name = "");
  Op Constant(const Literal& literal);
  Op Scalar(Type type, double value) { return Constant(Literal::Scalar(type, value)); }
  Op Full(const Shape& shape, double value);
  Op Iota(const Shape& shape, int64_t dimension);
  Op GetDimensionSize(Op operand, int64_t dimension);
  Op ReplicaId() { return Emit({.opcode = Opcode::kReplicaId}); }
  Op PartitionId() { return Emit({.opcode = Opcode::kPartitionId}); }

  // Elementwise. Unary and Binary take any such opcode; a scalar beside an array is broadcast.
  Op Unary(Opcode opcode, Op operand);
  Op Binary(Opcode opcode, Op lhs, Op rhs);
  Op Abs(Op x) { return Unary(Opcode::kAbs, x); }
  Op Neg(Op x) { return Unary(Opcode::kNegate, x); }
  Op Exp(Op x) { return Unary(Opcode::kExp, x); }
  Op Log(Op x) { return Unary(Opcode::kLog, x); }
  Op Sqrt(Op x) { return Unary(Opcode::kSqrt, x); }
  Op Tanh(Op x) { return Unary(Opcode::kTanh, x); }
  Op Real(Op x) { return Unary(Opcode::kReal, x); }
  Op Imag(Op x) { return Unary(Opcode::kImag, x); }
  Op Add(Op x, Op y) { return Binary(Opcode::kAdd, x, y); }
  Op Sub(Op x, Op y) { return Binary(Opcode::kSubtract, x, y); }
  Op Mul(Op x, Op y) { return Binary(Opcode::kMultiply, x, y); }
  Op Div(Op x, Op y) { return Binary(Opcode::kDivide, x, y); }
  Op Max(Op x, Op y) { return Binary(Opcode::kMaximum, x, y); }
  Op Min(Op x, Op y) { return Binary(Opcode::kMinimum, x, y); }
  Op And(Op x, Op y) { return Binary(Opcode::kAnd, x, y); }
  Op Or(Op x, Op y) { return Binary(Opcode::kOr, x, y); }
  Op Complex(Op real, Op imag) { return Binary(Opcode::kComplex, real, imag); }
  // A real operand is returned as it is.
  Op Conj(Op operand);
  Op Compare(Op lhs, Op rhs, Direction direction, bool total_order = false);
  Op Select(Op predicate, Op on_true, Op on_false);
  Op Clamp(Op low, Op operand, Op high);
  // An operand of that type is returned as it is.
  Op Convert(Op operand, Type type);
  Op StochasticConvert(Op operand, Op random, Type type);
  Op ReducePrecision(Op operand, int64_t exponent_bits, int64_t mantissa_bits);

  // Movement.
  Op Broadcast(Op operand, const Dims& leading_sizes);
  Op BroadcastInDim(Op operand, const Dims& sizes, const Dims& dimensions);
  Op Reshape(Op operand, const Dims& sizes);
  Op Transpose(Op operand, const Dims& permutation);
  Op Rev(Op operand, const Dims& dimensions);
  Op Slice(Op operand, const std::vector<SliceDim>& slice);
  Op SliceInDim(Op operand, int64_t start, int64_t limit, int64_t dimension);
  Op DynamicSlice(Op operand, const Ops& starts, const Dims& sizes);
  Op DynamicUpdateSlice(Op operand, Op update, const Ops& starts);
  Op ConcatInDim(const Ops& operands, int64_t dimension);
  Op Pad(Op operand, Op value, const std::vector<PaddingDim>& padding);
  Op Gather(Op operand, Op indices, const IndexingDims& indexing, const Dims& slice_sizes);
  Op BitcastConvert(Op operand, Type type);
  Op Bitcast(Op operand, const Shape& shape);
  // Into another layout, if one is given.
  Op Copy(Op operand, const std::optional<Dims>& minor_to_major = {});

  // Tuples, tokens and asynchronous pairs.
  Op Tuple(const Ops& elements) { return Emit({.opcode = Opcode::kTuple, .operands = elements}); }
  Op GetTupleElement(Op tuple, int64_t index);
  Ops Untuple(Op tuple);
  Op OptimizationBarrier(Op operand) { return Unary(Opcode::kOptBarrier, operand); }
  Op AfterAll(const Ops& tokens) { return Emit({.opcode = Opcode::kAfterAll, .operands = tokens}); }
  Op AddDependency(Op operand, Op token);
  Op CopyStart(Op operand) { return Unary(Opcode::kCopyStart, operand); }
  Op CopyDone(Op start) { return Unary(Opcode::kCopyDone, start); }
  Op AsyncStart(Computation* computation, const Ops& operands);
  Op AsyncDone(Op start) { return Unary(Opcode::kAsyncDone, start); }
  // Any collective, on one replica. `combiner` is for those that reduce.
  Op Collective(Opcode opcode, Op operand, Computation* combiner = nullptr);

  // Control flow.
  Op Call(Computation* computation, const Ops& operands);
  Op Fusion(const std::string& kind, Computation* computation, const Ops& operands);
  Op While(Computation* condition, Computation* body, Op initial);
  // The selector is an s32 index, or a predicate with the true branch first.
  Op Conditional(Op selector, const std::vector<Computation*>& branches, const Ops& operands);
  Op Map(const Ops& operands, Computation* computation);
  Op Scan(const Ops& inputs, const Ops& carries, Computation* body, int64_t dimension, bool reverse = false);
  // A while loop that maps the state through `body` for each s32 index from 0 up to `count`.
  using LoopBody = std::function<Ops(Builder& body, Op index, const Ops& state)>;
  Ops ForLoop(const std::string& name, int64_t count, const Ops& initial, const LoopBody& body);

  // Reductions, and the computations on scalars that they usually take.
  Computation* ScalarComputation(Opcode binary, Type type);
  Computation* Comparator(Direction direction, const std::vector<Type>& types, bool total_order = false);
  Op Reduce(const Ops& operands, const Ops& initial, Computation* combiner, const Dims& dimensions);
  Op ReduceWindow(const Ops& operands, const Ops& initial, Computation* combiner,
                  const std::vector<WindowDim>& window);
  Op SelectAndScatter(Op operand, Computation* select, const std::vector<WindowDim>& window, Op source,
                      Op initial, Computation* scatter);
  Op Scatter(const Ops& operands, Op indices, const Ops& updates, Computation* combiner,
             const IndexingDims& indexing);
  Op Sort(const Ops& operands, Computation* comparator, int64_t dimension, bool is_stable = false);
  Op TopK(Op operand, int64_t k, bool largest = true);

  // Products. The result has the type of `lhs` unless another is given.
  // Vectors and matrices: the last dimension of lhs is contracted with the first of rhs.
  Op Dot(Op lhs, Op rhs, const PrecisionConfig& precision = {}, std::optional<Type> result = {});
  Op DotGeneral(Op lhs, Op rhs, const DotDims& dims, const PrecisionConfig& precision = {},
                std::optional<Type> result = {});
  Op RaggedDot(Op lhs, Op rhs, Op group_sizes, const DotDims& dims, const PrecisionConfig& precision = {},
               std::optional<Type> result = {});
  Op ScaledDot(Op lhs, Op rhs, Op lhs_scale, Op rhs_scale, const DotDims& dims, Type result,
               const PrecisionConfig& precision = {});

  // Convolutions. Empty strides, padding, dilations or reversal mean none.
  Op Conv(Op lhs, Op rhs, const Dims& strides, Padding padding, int64_t feature_group_count = 1,
          const PrecisionConfig& precision = {});
  Op ConvWithGeneralPadding(Op lhs, Op rhs, const Dims& strides, const EdgePadding& padding,
                            int64_t feature_group_count = 1, const PrecisionConfig& precision = {});
  Op ConvWithGeneralDimensions(Op lhs, Op rhs, const Dims& strides, Padding padding,
                               const ConvolutionDims& dims, int64_t feature_group_count = 1,
                               const PrecisionConfig& precision = {});
  Op ConvGeneral(Op lhs, Op rhs, const Dims& strides, const EdgePadding& padding, const ConvolutionDims& dims,
                 int64_t feature_group_count = 1, const PrecisionConfig& precision = {});
  Op ConvGeneralDilated(Op lhs, Op rhs, const Dims& strides, const EdgePadding& padding,
                        const Dims& lhs_dilation, const Dims& rhs_dilation, const ConvolutionDims& dims,
                        int64_t feature_group_count = 1, const PrecisionConfig& precision = {},
                        int64_t batch_group_count = 1, std::optional<Type> result = {},
                        const std::vector<bool>& window_reversal = {});

  // Linear algebra.
  Op TriangularSolve(Op a, Op b, const TriangularOptions& options);
  Op Cholesky(Op a, bool lower);
  Op Fft(Op operand, FftType type, const Dims& lengths);
  Op BatchNormTraining(Op operand, Op scale, Op offset, float epsilon, int64_t feature_index);
  Op BatchNormInference(Op operand, Op scale, Op offset, Op mean, Op variance, float epsilon,
                        int64_t feature_index);
  Op BatchNormGrad(Op operand, Op scale, Op mean, Op variance, Op gradient, float epsilon,
                   int64_t feature_index);

 private:
  [[noreturn]] void Fail(Opcode opcode, const Ops& operands, std::string_view reason) const;
  const Shape& ShapeFor(Opcode opcode, Op operand) const;
  // The two operands of an elementwise op, a scalar one broadcast to the other's size.
  Ops Matched(Opcode opcode, Op lhs, Op rhs);
  void CheckSpatial(Op lhs, Op rhs, const ConvolutionDims& dims, const std::vector<size_t>& lengths) const;

  Module& module_;
  Computation& computation_;
  std::string metadata_;
  std::optional<int64_t> parameter_count_;  // counted when first needed
};

// Makes another instruction of the entry its root.
void SetResult(Module& module, Instruction* root);
// The result becomes a tuple of these of its arrays.
void KeepResults(Module& module, const Dims& numbers);

// The arrays in these values, depth first.
Ops ArraysOf(Builder& b, const Ops& values);
// Everything in a value but its tuples, depth first.
Ops LeavesOf(Builder& b, Op value);
// The reverse: a value of this shape, from a function that is asked for each leaf in that order.
Op FromLeaves(Builder& b, const Shape& shape, const std::function<Op(const Shape&)>& leaf_of);

}  // namespace hloracle
