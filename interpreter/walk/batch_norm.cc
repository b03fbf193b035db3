// The three batch-norm ops, as the formulas that define them.
#include "interpreter/walk/ops.h"

namespace hloracle::ops {
namespace {

// Arithmetic on arrays of the form [feature, sample], and on arrays with one value for each feature.
class Normaliser {
 public:
  Normaliser(Domain& domain, Type type, int64_t features, int64_t samples, float epsilon)
      : domain_(domain), type_(type), features_(features), samples_(samples), epsilon_(epsilon) {}

  // XLA folds the mean into the offset, which cancels more, and is NaN for an infinite scale. The exact
  // result follows the definition, and a set of allowed results holds both.
  Value Inference(const ArrayPtr& x, const ArrayPtr& scale, const ArrayPtr& offset, const ArrayPtr& mean,
                  const ArrayPtr& variance) const {
    if (domain_.is_exact()) return {Normalise(x, scale, offset, mean, variance)};
    const ArrayPtr factor = Mul(scale, InverseDeviation(variance));
    const ArrayPtr folded =
        Apply(domain_, Opcode::kAdd, {Mul(x, Spread(factor)), Spread(Sub(offset, Mul(mean, factor)))});
    return {domain_.marks_unspecified() ? Either(folded, Normalise(x, scale, offset, mean, variance))
                                        : folded};
  }

  // The variance is E[x²] − E[x]², as in XLA, so that a bound on these steps covers XLA's result.
  Value Training(const ArrayPtr& x, const ArrayPtr& scale, const ArrayPtr& offset) const {
    const ArrayPtr mean = Mean(x);
    const ArrayPtr variance = Sub(Mean(Mul(x, x)), Mul(mean, mean));
    return {Normalise(x, scale, offset, mean, variance), mean, variance};
  }

  // In XLA's steps too, so that it overflows where XLA's result does.
  Value Gradient(const ArrayPtr& x, const ArrayPtr& scale, const ArrayPtr& mean, const ArrayPtr& variance,
                 const ArrayPtr& gradient) const {
    const auto count = static_cast<double>(samples_);
    const ArrayPtr inverse = InverseDeviation(variance);
    const ArrayPtr centred = Sub(x, Spread(mean));
    const ArrayPtr total = Sum(gradient);
    const ArrayPtr moment = Sum(Mul(gradient, centred));
    const ArrayPtr along_x =
        Apply(domain_, Opcode::kDivide,
              {Mul(Spread(moment), centred), Spread(domain_.Narrow(PlusEpsilon(variance), type_))});
    const ArrayPtr rest = Sub(Sub(Narrowed(Opcode::kMultiply, gradient, count), Spread(total)), along_x);
    return {Mul(rest, Spread(Narrowed(Opcode::kDivide, Mul(scale, inverse), count))), Mul(moment, inverse),
            total};
  }

 private:
  ArrayPtr Normalise(const ArrayPtr& x, const ArrayPtr& scale, const ArrayPtr& offset, const ArrayPtr& mean,
                     const ArrayPtr& variance) const {
    const ArrayPtr normal = Mul(Sub(x, Spread(mean)), Spread(InverseDeviation(variance)));
    return Apply(domain_, Opcode::kAdd, {Mul(normal, Spread(scale)), Spread(offset)});
  }

  ArrayPtr Either(const ArrayPtr& a, const ArrayPtr& b) const {
    const int64_t count = a->size();
    ArrayPtr pairs = Zeros(domain_, type_, 2 * count);
    domain_.Put(pairs, Positions({count}, {2}), a);
    domain_.Put(pairs, Positions({count}, {2}, 1), b);
    return domain_.Hull(pairs, Positions({count}, {2}), Positions({count}, {2}, 2));
  }

  ArrayPtr Mul(const ArrayPtr& a, const ArrayPtr& b) const {
    return Apply(domain_, Opcode::kMultiply, {a, b});
  }
  ArrayPtr Sub(const ArrayPtr& a, const ArrayPtr& b) const {
    return Apply(domain_, Opcode::kSubtract, {a, b});
  }
  ArrayPtr Spread(const ArrayPtr& values) const {
    return domain_.TakeStrided(values, {{features_, samples_}, {1, 0}});
  }

  ArrayPtr Sum(const ArrayPtr& values) const {
    if (samples_ == 0) return Splat(domain_, type_, 0, features_);
    return domain_.Fold(Opcode::kAdd, values, samples_);
  }

  // XLA rounds the count and epsilon to the operands' type. The exact result has them in a type that holds
  // them.
  ArrayPtr WithConstant(Opcode opcode, const ArrayPtr& values, double constant) const {
    if (!domain_.is_exact() && BitWidth(type_) < 32 && constant <= FormatOf(type_).max())
      return Apply(domain_, opcode,
                   {values, Convert(domain_, Splat(domain_, Type::kF32, constant, values->size()), type_)});
    const Type wide =
        RoundTo(kF32Format, constant) == constant && type_ != Type::kF64 ? Type::kF32 : Type::kF64;
    return domain_.Map({opcode, wide},
                       Value{Convert(domain_, values, wide), Splat(domain_, wide, constant, values->size())});
  }

  ArrayPtr Narrowed(Opcode opcode, const ArrayPtr& values, double constant) const {
    return domain_.Narrow(WithConstant(opcode, values, constant), type_);
  }

  ArrayPtr Mean(const ArrayPtr& values) const {
    return Narrowed(Opcode::kDivide, Sum(values), static_cast<double>(samples_));
  }

  ArrayPtr PlusEpsilon(const ArrayPtr& variance) const {
    return WithConstant(Opcode::kAdd, variance, epsilon_);
  }

  ArrayPtr InverseDeviation(const ArrayPtr& variance) const {
    return domain_.Narrow(Apply(domain_, Opcode::kRsqrt, {PlusEpsilon(variance)}), type_);
  }

  Domain& domain_;
  Type type_;
  int64_t features_;
  int64_t samples_;
  float epsilon_;
};

}  // namespace

Value BatchNorm(Walker& walker, const Instruction& instruction, Value operands) {
  const Shape& shape = instruction.operand_shape(0);
  const int64_t axis = instruction.attributes.index;
  const Dims others = OtherDims(shape.rank(), {axis});
  const Dims order = Concat({axis}, others);
  for (size_t i = 0; i < operands.size(); ++i) {
    const Shape stored = walker.Stored(instruction.operand_shape(i));
    if (stored.rank() > 1) operands[i] = Reorder(walker.domain(), operands[i], stored, order);
  }
  Value results = walker.domain().AsOneInstruction(operands, [&](Domain& domain, const Value& in) {
    const Normaliser normaliser(domain, shape.type, shape.dims[axis], Product(Pick(shape.dims, others)),
                                instruction.attributes.epsilon);
    if (instruction.opcode == Opcode::kBatchNormTraining) return normaliser.Training(in[0], in[1], in[2]);
    if (instruction.opcode == Opcode::kBatchNormGrad)
      return normaliser.Gradient(in[0], in[1], in[2], in[3], in[4]);
    return normaliser.Inference(in[0], in[1], in[2], in[3], in[4]);
  });
  results[0] = Reorder(walker.domain(), results[0], Shape(shape.type, Pick(shape.dims, order)),
                       InversePermutation(order));
  return walker.ToStored(std::move(results), instruction.shape);
}

}  // namespace hloracle::ops
