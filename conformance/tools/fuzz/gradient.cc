#include "conformance/tools/fuzz/gradient.h"

#include <algorithm>
#include <map>

#include "interpreter/builder/term.h"
#include "interpreter/hlo/shape_inference.h"

namespace hloracle {
namespace {

// The cotangent of each operand, from the cotangent g of the result y and the first and last operands a and
// b.
const std::map<Opcode, std::vector<Term>>& ElementwiseGradients() {
  using namespace terms;
  using enum Opcode;
  using enum Direction;
  const Term g = Term::Variable(0), y = Term::Variable(1), a = Term::Variable(2), b = Term::Variable(3);
  const auto where = [&](const Term& p, Direction is, const Term& q) {
    return Select(Term(kCompare, {p, q}, is), g, 0);
  };
  static const std::map<Opcode, std::vector<Term>> rules{
      {kNegate, {-g}},
      {kAbs, {g * Sign(a)}},
      {kExp, {g * y}},
      {kExpm1, {g * (y + 1)}},
      {kLog, {g / a}},
      {kLog1p, {g / (a + 1)}},
      {kSqrt, {g * (0.5 / y)}},
      {kRsqrt, {g * (y / a * -0.5)}},
      {kSin, {g * kOpOf<kCos>(a)}},
      {kCos, {g * (kOpOf<kSin>(a) * -1)}},
      {kLogistic, {g * (y * (1 - y))}},
      {kTanh, {(g + g * y) * (1 - y)}},
      {kAdd, {g, g}},
      {kSubtract, {g, -g}},
      {kMultiply, {g * b, g * a}},
      {kDivide, {g / b, g * (y / b * -1)}},
      {kMaximum, {where(a, kGe, b), where(b, kGt, a)}},
      {kMinimum, {where(a, kLe, b), where(b, kLt, a)}},
      {kSelect, {0, Select(a, g, 0), Select(a, 0, g)}},
  };
  return rules;
}

int64_t DilatedSize(int64_t size, int64_t dilation) { return (size - 1) * dilation + 1; }

// The window that slides over the result's cotangent to give the operand's.
WindowDim TransposedWindow(const WindowDim& w, int64_t operand_size, int64_t result_size) {
  const int64_t reach = DilatedSize(w.size, w.window_dilation) - 1;
  const int64_t high =
      DilatedSize(operand_size, w.base_dilation) - DilatedSize(result_size, w.stride) + w.pad_low;
  return {w.size, w.base_dilation, reach - w.pad_low, high, w.stride, w.window_dilation, !w.reversed};
}

// From the cotangent `g` of one instruction's result `y` to that of its operand `x`.
class Pullback {
 public:
  Pullback(Builder& builder, Op result, size_t operand, Op cotangent)
      : b_(builder),
        y_(result),
        a_(result->attributes),
        k_(operand),
        x_(result->operands[k_]),
        g_(cotangent) {}

  // Null if there is no rule.
  Op Build() {
    using enum Opcode;
    if (IsElementwise(y_->opcode)) return OfElementwise();
    if (y_->opcode == kDot) return OfDot();
    if (y_->opcode == kConvolution) return OfConvolution();
    if (y_->opcode == kReduce) return k_ == 0 ? OfReduce() : nullptr;
    if (y_->opcode == kReduceWindow) return k_ == 0 ? OfReduceWindow() : nullptr;
    return OfMovement();
  }

 private:
  Op Number(double value) { return b_.Scalar(x_->shape.type, value); }
  Op Zeros(Op like) { return b_.Full({like->shape.type, like->shape.dims}, 0); }
  Computation* Sum() { return b_.ScalarComputation(Opcode::kAdd, x_->shape.type); }
  Opcode Combiner() const { return y_->called[0]->root->opcode; }

  Op OfElementwise() {
    if (y_->opcode == Opcode::kConvert) return b_.Convert(g_, x_->shape.type);
    const auto rule = ElementwiseGradients().find(y_->opcode);
    if (rule == ElementwiseGradients().end()) return nullptr;
    return rule->second[k_].Build(b_, {{{g_}, {y_}, {y_->operands.front()}, {y_->operands.back()}}});
  }

  Op OfMovement() {
    using enum Opcode;
    const Ops& in = y_->operands;
    switch (y_->opcode) {
      case kReshape:
        return b_.Reshape(g_, x_->shape.dims);
      case kTranspose:
        return b_.Transpose(g_, InversePermutation(a_.dimensions));
      case kReverse:
        return b_.Rev(g_, a_.dimensions);
      case kBroadcast:
        return OfBroadcast();
      case kSlice:
        return OfSlice();
      case kPad:
        return k_ == 0 ? Unpadded(g_, a_.padding) : nullptr;
      case kConcatenate:
        return OfConcatenate();
      case kDynamicSlice:
        return b_.DynamicUpdateSlice(Zeros(x_), g_, {in.begin() + 1, in.end()});
      case kDynamicUpdateSlice:
        return k_ == 0 ? b_.DynamicUpdateSlice(g_, Zeros(in[1]), {in.begin() + 2, in.end()})
                       : b_.DynamicSlice(g_, {in.begin() + 2, in.end()}, x_->shape.dims);
      case kGather: {  // For indices in range: a scatter drops the others, where a gather clamps them.
        Op zeros = Zeros(x_);
        return b_.Scatter({zeros}, in[1], {g_}, Sum(), a_.indexing);
      }
      default:
        return nullptr;
    }
  }

  Op OfBroadcast() {
    if (!std::ranges::is_sorted(a_.dimensions) || Pick(y_->shape.dims, a_.dimensions) != x_->shape.dims)
      return nullptr;
    Op zero = Number(0);
    return b_.Reduce({g_}, {zero}, Sum(), OtherDims(y_->shape.rank(), a_.dimensions));
  }

  Op OfSlice() {
    std::vector<PaddingDim> padding;
    for (int64_t i = 0; i < x_->shape.rank(); ++i) {
      const SliceDim& s = a_.slice[i];
      padding.push_back(
          {s.start, x_->shape.dims[i] - s.start - DilatedSize(y_->shape.dims[i], s.stride), s.stride - 1});
    }
    return b_.Pad(g_, Number(0), padding);
  }

  Op Unpadded(Op padded, const std::vector<PaddingDim>& padding) {
    std::vector<PaddingDim> crop;
    std::vector<SliceDim> slice;
    for (int64_t i = 0; i < x_->shape.rank(); ++i) {
      crop.push_back({-padding[i].low, -padding[i].high, 0});
      slice.push_back({0, DilatedSize(x_->shape.dims[i], padding[i].interior + 1), padding[i].interior + 1});
    }
    return b_.Slice(b_.Pad(padded, Number(0), crop), slice);
  }

  Op OfConcatenate() {
    const int64_t dim = a_.dimensions[0];
    int64_t start = 0;
    for (size_t i = 0; i < k_; ++i) start += y_->operand_shape(i).dims[dim];
    return b_.SliceInDim(g_, start, start + x_->shape.dims[dim], dim);
  }

  Op OfReduce() {
    const Dims kept = OtherDims(x_->shape.rank(), a_.dimensions);
    Op spread = b_.BroadcastInDim(g_, x_->shape.dims, kept);
    if (Combiner() == Opcode::kAdd) return spread;
    if (Combiner() != Opcode::kMaximum && Combiner() != Opcode::kMinimum) return nullptr;
    Op is_best = b_.Compare(x_, b_.BroadcastInDim(y_, x_->shape.dims, kept), Direction::kEq);
    return b_.Select(is_best, spread, Zeros(x_));
  }

  Op OfReduceWindow() {
    std::vector<WindowDim> window;
    Op zero = Number(0);
    if (Combiner() == Opcode::kAdd) {
      for (int64_t i = 0; i < x_->shape.rank(); ++i) {
        window.push_back(TransposedWindow(a_.window[i], x_->shape.dims[i], y_->shape.dims[i]));
        window.back().reversed = false;
      }
      return b_.ReduceWindow({g_}, {zero}, Sum(), window);
    }
    if (Combiner() != Opcode::kMaximum && Combiner() != Opcode::kMinimum) return nullptr;
    std::vector<PaddingDim> padding;
    for (const WindowDim& w : a_.window) {
      if (w.window_dilation > 1) return nullptr;
      padding.push_back({w.pad_low, w.pad_high, w.base_dilation - 1});
      window.push_back({w.size, w.stride});
    }
    Op padded = b_.Pad(x_, y_->operands[1], padding);
    Computation* select =
        b_.Comparator(Combiner() == Opcode::kMaximum ? Direction::kGe : Direction::kLe, {x_->shape.type});
    return Unpadded(b_.SelectAndScatter(padded, select, window, g_, zero, Sum()), padding);
  }

  Op OfDot() {
    DotDims d = a_.dot;  // with x as the lhs
    if (k_ == 1) d = {d.rhs_contracting, d.lhs_contracting, d.rhs_batch, d.lhs_batch};
    Op other = b_.Convert(y_->operands[1 - k_], x_->shape.type);
    const Dims own_free = FreeDims(x_->shape, d.lhs_batch, d.lhs_contracting);
    const Dims other_free = FreeDims(other->shape, d.rhs_batch, d.rhs_contracting);
    Dims summed = Sequence(std::ssize(other_free));
    for (int64_t& dim : summed) dim += std::ssize(d.lhs_batch) + (k_ == 0 ? std::ssize(own_free) : 0);
    Op product =
        b_.DotGeneral(b_.Convert(g_, x_->shape.type), other,
                      {summed, other_free, Sequence(std::ssize(d.lhs_batch)), d.rhs_batch}, a_.precision);
    Dims pairs = Sequence(std::ssize(d.rhs_contracting));
    std::ranges::sort(pairs, {}, [&](int64_t pair) { return d.rhs_contracting[pair]; });
    const Dims order = Concat(Concat(d.lhs_batch, own_free), Pick(d.lhs_contracting, pairs));
    return b_.Transpose(product, InversePermutation(order));
  }

  Op OfConvolution() {
    if (a_.feature_group_count > 1 || a_.batch_group_count > 1) return nullptr;
    const ConvolutionDims& d = a_.convolution;
    Op other = b_.Convert(y_->operands[1 - k_], x_->shape.type);
    Op g = b_.Convert(g_, x_->shape.type);
    Instruction made{.opcode = Opcode::kConvolution, .shape = x_->shape, .attributes = a_};
    Dims reversed;
    for (size_t i = 0; i < a_.window.size(); ++i) {
      const WindowDim& w = a_.window[i];
      const int64_t results = y_->shape.dims[d.output_spatial[i]];
      WindowDim& t = made.attributes.window[i];
      t = TransposedWindow(w, y_->operand_shape(0).dims[d.input_spatial[i]], results);
      if (k_ == 1) {
        const int64_t high = DilatedSize(w.size, w.window_dilation) - 1 - t.pad_high;
        t = {results, w.window_dilation, w.pad_low, high, w.base_dilation, w.stride, w.reversed};
      }
      if (std::exchange(t.reversed, false)) reversed.push_back(d.kernel_spatial[i]);
    }
    if (k_ == 0) {
      made.operands = {g, b_.Rev(other, reversed)};
      made.attributes.convolution = {d.output_batch,          d.output_feature,       d.output_spatial,
                                     d.kernel_output_feature, d.kernel_input_feature, d.kernel_spatial,
                                     d.input_batch,           d.input_feature,        d.input_spatial};
      return b_.Emit(made);
    }
    made.operands = {other, g};
    made.attributes.convolution = {d.input_feature,        d.input_batch,           d.input_spatial,
                                   d.output_batch,         d.output_feature,        d.output_spatial,
                                   d.kernel_input_feature, d.kernel_output_feature, d.kernel_spatial};
    return b_.Rev(b_.Emit(made), reversed);
  }

  Builder& b_;
  Op y_;
  const Attributes& a_;
  size_t k_;
  Op x_;
  Op g_;
};

bool IsRealArray(const Instruction* value) {
  return value->shape.is_array() && IsFloat(value->shape.type) && value->shape.element_count() > 0;
}

}  // namespace

Ops Gradients(Module& module, Computation& computation, Op output, Op cotangent) {
  Builder b(module, computation);
  Ops backward = computation.InstructionsSoFar();
  std::ranges::reverse(backward);
  InstructionMap cotangents;
  if (IsRealArray(output)) cotangents[output] = cotangent;
  Ops gradients;
  for (Op y : backward) {
    if (!cotangents.contains(y)) continue;
    if (y->opcode == Opcode::kParameter) gradients.insert(gradients.begin(), cotangents.at(y));
    for (size_t k = 0; k < y->operands.size(); ++k) {
      Op part = IsRealArray(y->operands[k]) ? Pullback(b, y, k, cotangents.at(y)).Build() : nullptr;
      if (part == nullptr) continue;
      Op& sum = cotangents[y->operands[k]];
      sum = sum == nullptr ? part : b.Add(sum, part);
    }
  }
  return gradients;
}

}  // namespace hloracle
