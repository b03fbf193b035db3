#include "conformance/diagnose/loss/slopes.h"

#include <numeric>

#include "conformance/judge/contract/op_rules.h"
#include "conformance/judge/sample/kernels.h"

namespace hloracle {
namespace {

// A shorter secant would drown in the rounding of f64.
constexpr double kShortestSecant = 0x1p-30;
constexpr double kGreatestGain = 0x1p64;

double FiniteOrZero(double value) { return std::abs(value) < HUGE_VAL ? value : 0; }

double GainOf(long double before, long double after) {
  return before > 0 ? static_cast<double>(std::min<long double>(before / after, kGreatestGain)) : 1;
}

Pullback EmptyPullback(const ArithmeticStep& step) {
  Pullback back;
  for (const TapeOperand& operand : step.operands)
    back.weights.emplace_back(operand.step == kNoError ? 0 : operand.values.parts());
  return back;
}

// Σ |weights[i]·exact[i]|: how much the weighted error would be if every element were off by its own size.
double WeightedSize(const Shadowed& values, const std::vector<double>& weights) {
  double size = 0;
  DoubleBlock exact;
  for (int64_t first = 0; first < std::ssize(weights); first += kBlockLength) {
    const int64_t count = std::min(kBlockLength, std::ssize(weights) - first);
    LoadBlock(values.exact, first, count, exact.data());
    for (int64_t i = 0; i < count; ++i) size += FiniteOrZero(std::abs(weights[first + i] * exact[i]));
  }
  return size;
}

// An error that is too small for f64 to resolve may still move the result by much, as that of a huge
// angle does. The exact result is then the secant's other end.
void TakeWholeSecants(const ArithmeticStep& step, const double* weights, int64_t first, int64_t count,
                      const ShadowedBlock& operand, const DoubleBlock& at_computed, double* pulled) {
  DoubleBlock exact;
  LoadBlock(step.result.exact, first, count, exact.data());
  for (int64_t i = 0; i < count; ++i) {
    const double change = at_computed[i] - exact[i];
    if (operand.error[i] != 0 &&

        std::abs(change) > kShortestSecant * std::abs(exact[i]))
      pulled[i] = FiniteOrZero(weights[i] * (change / operand.error[i]));
  }
}

// The operands go from their computed to their exact values one at a time, so the secants' terms add up to
// the whole change.
void PullBlock(const ArithmeticStep& step, Opcode opcode, const double* weights, int64_t first, int64_t count,
               Pullback& back) {
  std::array<ShadowedBlock, 3> operands;
  DoubleBlock upper;
  DoubleBlock lower;
  DoubleBlock moved;
  DoubleBlock unused;
  DoubleArrays arrays{{}, nullptr, unused.data(), count};
  arrays.operands.fill(operands[0].computed.data());
  for (size_t k = 0; k < step.operands.size(); ++k) {
    step.operands[k].values.Load(first, count, operands[k]);
    arrays.operands[k] = operands[k].computed.data();
  }
  for (size_t k = 0; k < step.operands.size(); ++k) {
    if (back.weights[k].empty()) continue;
    const ShadowedBlock& x = operands[k];
    for (int64_t i = 0; i < count; ++i) {
      const double shortest = kShortestSecant * x.computed[i];
      moved[i] = x.computed[i] - (std::abs(x.error[i]) > std::abs(shortest) ? x.error[i] : shortest);
    }
    arrays.value = upper.data();
    RuleOf(opcode).on_doubles(arrays);
    arrays.operands[k] = moved.data();
    arrays.value = lower.data();
    RuleOf(opcode).on_doubles(arrays);
    for (int64_t i = 0; i < count; ++i)
      back.weights[k][first + i] =
          FiniteOrZero(weights[i] * ((upper[i] - lower[i]) / (x.computed[i] - moved[i])));
    arrays.operands[k] = x.exact.data();
    if (std::ranges::count_if(back.weights, [](const auto& each) { return !each.empty(); }) == 1)
      TakeWholeSecants(step, weights, first, count, x, upper, &back.weights[k][first]);
  }
}

// A logarithm magnifies only near 1, where it takes the difference from 1.
bool MagnifiesByCancelling(Opcode opcode) {
  using enum Opcode;
  return opcode == kAdd || opcode == kSubtract || opcode == kFma || opcode == kLog || opcode == kLog2;
}

Pullback Pull(const ArithmeticStep& step, const ElementwiseForm& form, const std::vector<double>& weights) {
  Pullback back = EmptyPullback(step);
  ForEachBlock(std::ssize(weights), [&](int64_t first, int64_t count) {
    PullBlock(step, form.opcode, weights.data() + first, first, count, back);
  });
  double before = 0;
  for (size_t k = 0; k < step.operands.size(); ++k)
    before = std::max(before, WeightedSize(step.operands[k].values, back.weights[k]));
  back.gain = GainOf(before, WeightedSize(step.result, weights));
  if (!MagnifiesByCancelling(form.opcode)) back.gain_cause = LossCause::kAmplification;
  return back;
}

Pullback Pull(const ArithmeticStep& step, const SelectForm& form, const std::vector<double>& weights) {
  Pullback back = EmptyPullback(step);
  const int width = PartCount(step.type);
  for (int64_t i = 0; i < std::ssize(weights); ++i) {
    std::vector<double>& picked = back.weights[form.predicate.data<uint8_t>()[i / width] != 0 ? 0 : 1];
    if (!picked.empty()) picked[i] = weights[i];
  }
  return back;
}

// Terms of random sign give a sum as large as their root sum of squares, so that is no cancellation.
Pullback Pull(const ArithmeticStep& step, const SumForm& form, const std::vector<double>& weights) {
  Pullback back = EmptyPullback(step);
  long double before = 0;
  long double after = 0;
  std::vector<double> terms(form.length);
  for (int64_t run = 0; run < std::ssize(weights); ++run) {
    LoadBlock(step.operands[0].values.exact, run * form.length, form.length, terms.data());
    for (const double term : terms) before += FiniteOrZero(weights[run] * term * (weights[run] * term));
    after += FiniteOrZero(std::pow(weights[run] * step.result.exact.real(run), 2));
    if (!back.weights[0].empty())
      std::fill_n(back.weights[0].begin() + run * form.length, form.length, weights[run]);
  }
  back.gain = GainOf(std::sqrt(before), std::sqrt(after));
  back.amplifies_own_error = true;
  return back;
}

std::vector<double> MultiplyInDoubles(const ProductSizes& sizes, const Literal& lhs, const Literal& rhs) {
  const Contract plain;
  const Literal product = SampleKernels(plain, {}).MatMul({sizes, Type::kF64}, lhs, rhs);
  std::vector<double> values(product.size());
  std::ranges::transform(product.data<double>(), values.begin(), FiniteOrZero);
  return values;
}

// For each batch and term, the sum of squares over the rows of the left operand or the columns of the right.
std::vector<double> SquaresByTerm(const Literal& values, int64_t k, int64_t lines, bool terms_adjoin) {
  std::vector<double> squares(values.size() / lines);
  std::vector<double> run(terms_adjoin ? k : lines);
  for (int64_t number = 0; number < values.size() / std::ssize(run); ++number) {
    LoadBlock(values, number * std::ssize(run), std::ssize(run), run.data());
    for (double& value : run) value = FiniteOrZero(value * value);
    double* const sums = &squares[terms_adjoin ? number / lines * k : number];
    if (terms_adjoin) std::transform(run.begin(), run.end(), sums, sums, std::plus<>());
    if (!terms_adjoin) *sums = std::reduce(run.begin(), run.end());
  }
  return squares;
}

// A′B′ − AB = ΔA·B′ + A·ΔB. Each operand's weights are in the order that it is stored in.
Pullback Pull(const ArithmeticStep& step, const ProductForm& form, const std::vector<double>& weights) {
  const auto [batch, m, k, n, lhs_transposed, rhs_transposed] = form.sizes;
  const Literal& a = step.operands[0].values.exact;
  const Literal& b = step.operands[1].values.computed;
  const Literal g = Literal::Borrow(Type::kF64, {std::ssize(weights)},
                                    {reinterpret_cast<const char*>(weights.data()), weights.size() * 8});
  Pullback back{.weights = {{}, {}}, .amplifies_own_error = true};
  if (step.operands[0].step != kNoError) {
    back.weights[0] = lhs_transposed ? MultiplyInDoubles({batch, k, n, m, rhs_transposed, true}, b, g)
                                     : MultiplyInDoubles({batch, m, n, k, false, !rhs_transposed}, g, b);
  }
  if (step.operands[1].step != kNoError) {
    back.weights[1] = rhs_transposed ? MultiplyInDoubles({batch, n, m, k, true, lhs_transposed}, g, a)
                                     : MultiplyInDoubles({batch, k, m, n, !lhs_transposed, false}, a, g);
  }
  const std::vector<double> left = SquaresByTerm(a, k, m, !lhs_transposed);
  const std::vector<double> right = SquaresByTerm(b, k, n, rhs_transposed);
  back.gain = GainOf(std::sqrt(std::inner_product(left.begin(), left.end(), right.begin(), 0.0L)),
                     step.result.MeasureNorms().exact);
  return back;
}

// What it inherits is shared among the operands by the squares of their relative errors.
Pullback Pull(const ArithmeticStep& step, const OpaqueForm& form, const std::vector<double>& weights) {
  Pullback back = EmptyPullback(step);
  const double inherited = WeightedError(step.result, weights) - WeightedError(form.alone, weights);
  std::vector<Shadowed::Norms> norms;
  long double total = 0;
  for (const TapeOperand& operand : step.operands) {
    const Shadowed::Norms& own = norms.emplace_back(operand.values.MeasureNorms());
    if (own.exact > 0) total += std::pow(own.error / own.exact, 2);
  }
  for (size_t k = 0; k < norms.size(); ++k) {
    if (back.weights[k].empty()) continue;
    const long double scale = inherited / (total * norms[k].exact * norms[k].exact);
    step.operands[k].values.Scan([&](int64_t first, int64_t count, const ShadowedBlock& block) {
      for (int64_t i = 0; i < count; ++i)
        back.weights[k][first + i] = FiniteOrZero(static_cast<double>(scale * block.error[i]));
    });
  }
  const Shadowed::Norms result = step.result.MeasureNorms();
  const double own = FormatOf(step.type).unit_roundoff() * std::sqrt(static_cast<double>(step.terms));
  back.gain = GainOf(result.error, result.exact * (std::sqrt(total) + own));
  if (!MagnifiesByCancelling(step.instruction->opcode)) back.gain_cause = LossCause::kAmplification;
  back.amplifies_own_error = true;
  return back;
}

Pullback Pull(const ArithmeticStep& step, const JumpForm& /*form*/, const std::vector<double>& /*weights*/) {
  return {.weights = std::vector<std::vector<double>>(step.operands.size())};
}

}  // namespace

Pullback PullBack(const ArithmeticStep& step, const std::vector<double>& weights) {
  return std::visit([&](const auto& form) { return Pull(step, form, weights); }, step.form);
}

double WeightedError(const Shadowed& values, const std::vector<double>& weights) {
  double sum = 0;
  if (weights.empty()) return sum;
  values.Scan([&](int64_t first, int64_t count, const ShadowedBlock& block) {
    sum +=
        std::transform_reduce(block.error.begin(), block.error.begin() + count, weights.begin() + first, 0.0);
  });
  return FiniteOrZero(sum);
}

}  // namespace hloracle
