#include "conformance/judge/contract/product_methods.h"

#include <algorithm>

#include "interpreter/hlo/positions.h"

namespace hloracle {
namespace {

constexpr std::string_view kNarrowVectorTerms = "narrow-vector-terms";

struct JudgedProduct {
  const Contract& contract;
  const MatMulProblem& problem;
  Type lhs;
  Type rhs;
  const FloatFormat& result = FormatOf(problem.result);
  Algorithm algorithm = WeakestAlgorithm();

  int widest() const { return std::max(FormatOf(lhs).precision, FormatOf(rhs).precision); }
  bool is_f8() const { return BitWidth(lhs) <= 8 && BitWidth(rhs) <= 8; }
  // The walk has scaled these operands in f32, where a tensor core takes them as they are.
  bool is_scaled_f8() const {
    const Instruction* const dot = problem.instruction;
    return dot != nullptr && dot->opcode == Opcode::kScaledDot && BitWidth(dot->operand_shape(0).type) <= 8 &&
           BitWidth(dot->operand_shape(1).type) <= 8;
  }
  bool FitsIn(const FloatFormat& format) const {
    return format.HoldsEveryValueOf(FormatOf(lhs)) && format.HoldsEveryValueOf(FormatOf(rhs));
  }
  Algorithm WeakestAlgorithm() const {
    const Algorithm asked = problem.precision.algorithm;
    if (asked != Algorithm::kUnset && (asked != Algorithm::kF64F64F64 || !contract.may_ignore_algorithm))
      return asked;
    const Algorithm weakest =
        contract.weakest[static_cast<size_t>(problem.precision.highest_operand_precision())];
    const bool any_f32 = RealType(lhs) == Type::kF32 || RealType(rhs) == Type::kF32;
    // An f64 result asks for f64 sums, but a level that narrows f32 operands still does so.
    const bool narrows = weakest != Algorithm::kF32F32F32 && FitsIn(kF32Format);
    return any_f32 && (result != kF64Format || narrows) ? weakest : Algorithm::kUnset;
  }
};

void SumInResultType(const JudgedProduct& p, ProductMethod& method) {
  if (p.algorithm == Algorithm::kUnset && p.result.precision < kF32Format.precision)
    method.accumulator = p.result;
}

// XLA gives a GPU's libraries no product whose matrices have fewer than 100 entries together.
void SumSmallInF16(const JudgedProduct& p, ProductMethod& method) {
  if (p.problem.result == Type::kF16 && (p.problem.m + p.problem.n) * p.problem.k < 100)
    SumInResultType(p, method);
}

void RoundOperandsToResult(const JudgedProduct& p, ProductMethod& method) {
  if (p.result.precision < std::min(method.operand.precision, p.widest()))
    method = {p.result, method.accumulator};
}

// An element times a power of two, or f4 times f8, fits bf16. Only where it is subnormal there can it lose
// bits.
void KeepScaledOperands(const JudgedProduct& p, ProductMethod& method) {
  const auto fits = [&](size_t i) {
    const int of_scale = FormatOf(p.problem.instruction->operand_shape(i + 2).type).precision;
    return FormatOf(p.problem.instruction->operand_shape(i).type).precision + (of_scale > 1 ? of_scale : 0) <=
           kBf16Format.precision;
  };
  if (!p.is_scaled_f8() || (method.operand != kBf16Format && method.operand != kTf32Format) || !fits(0) ||
      !fits(1))
    return;
  method.operand = kF32Format;
  method.operand.min_exponent += kF32Format.precision - kBf16Format.precision;
  method.splitting = Algorithm::kF32F32F32;
}

void TruncateAsTensorCores(const JudgedProduct& p, ProductMethod& method) {
  method.truncates_sums =
      p.contract.sums_may_truncate && method.accumulator == kF32Format &&
      (std::min(method.operand.precision, p.widest()) < kF32Format.precision || p.is_scaled_f8());
}

// The f8 tensor cores of Ada and Hopper keep 13 fraction bits, and cuBLASLt empties them after 128 terms.
void SumF8InFewerBits(const JudgedProduct& p, ProductMethod& method) {
  const bool is_fast = p.algorithm == Algorithm::kF8F8F32FastAccum;
  const bool of_f8 = (p.is_f8() || InfoOf(p.algorithm).scales_lines) && method.accumulator == kF32Format;
  if (!is_fast && !(of_f8 && (p.contract.f8_sums || p.contract.sums_may_truncate))) return;
  const F8Sums sums = p.contract.f8_sums.value_or(F8Sums{14, is_fast ? INT64_MAX : 128});
  method.accumulator = {kF32Format.exponent_bits, sums.bits, kF32Format.min_exponent};
  method.run = sums.run;
  method.truncates_sums = sums.truncates;
}

void RoundTermsOfVector(const JudgedProduct& p, ProductMethod& method) {
  method.rounds_terms = MayBecomeMultiply(p.contract, p.problem) && p.problem.k > 1 &&
                        p.algorithm == Algorithm::kUnset && p.result.precision < method.accumulator.precision;
}

void SplitAmongDevices(const JudgedProduct& p, ProductMethod& method) {
  if (p.problem.instruction != nullptr && p.result.precision < method.accumulator.precision)
    method.parts = std::clamp<int64_t>(p.problem.k, 1, p.problem.instruction->attributes.partitions);
}

// cuBLAS may split a long sum, and add the parts in the result's type. It does not say into how many, so this
// number is an estimate.
void SplitK(const JudgedProduct& p, ProductMethod& method) {
  const bool is_dot = p.problem.instruction != nullptr && p.problem.instruction->opcode == Opcode::kDot;
  if (is_dot && p.problem.precision.highest_operand_precision() == Precision::kDefault &&
      p.result.precision < method.accumulator.precision)
    method.parts = std::max(method.parts, std::min<int64_t>(p.problem.k / 256, 16));
}

// A compiler sums along the dimensions that a reshape has merged, and each of those may have a whole run.
bool FollowsMerge(const Instruction& value, int depth) {
  if (value.opcode == Opcode::kReshape) return value.operand_shape(0).rank() > value.shape.rank();
  const auto follows = [&](const Instruction* operand) {
    return depth == 0 || FollowsMerge(*operand, depth - 1);
  };
  return (IsElementwise(value.opcode) || value.opcode == Opcode::kTranspose) &&
         std::ranges::any_of(value.operands, follows);
}

// Libraries take longer runs in other types too.
bool IsWideF32Product(const Instruction& dot) {
  const DotDims& dims = dot.attributes.dot;
  const int64_t per_line = TermsPerSum(dot) * Product(Pick(dot.operand_shape(0).dims, dims.lhs_batch));
  const int64_t elements =
      std::min(dot.operand_shape(0).element_count(), dot.operand_shape(1).element_count());
  return dot.operand_shape(0).type == Type::kF32 && dot.shape.type == Type::kF32 &&
         elements >= per_line * FewestLinesOfWideProduct(dot);
}

// Each changes what those before it have left.
constexpr auto kProductRules =
    std::to_array<std::pair<std::string_view, void (*)(const JudgedProduct&, ProductMethod&)>>({
        {"narrow-accumulator", SumInResultType},
        {"small-f16-sums", SumSmallInF16},
        {"narrow-dot-operands", RoundOperandsToResult},
        {"", KeepScaledOperands},
        {"", TruncateAsTensorCores},
        {"", SumF8InFewerBits},
        {kNarrowVectorTerms, RoundTermsOfVector},
        {"split-products", SplitAmongDevices},
        {"narrow-split-k", SplitK},
    });

}  // namespace

int64_t TermsPerSum(const Instruction& product) {
  const Shape& rhs = product.operand_shape(1);
  const bool is_dot = product.opcode != Opcode::kConvolution;
  return Product(
      Pick(rhs.dims, is_dot ? product.attributes.dot.rhs_contracting
                            : OtherDims(rhs.rank(), {product.attributes.convolution.kernel_output_feature})));
}

int64_t SequentialRunOf(const Contract& contract, const Instruction& step) {
  if (step.opcode == Opcode::kDot) return IsWideF32Product(step) ? contract.sequential_run.dot : INT64_MAX;
  const bool is_plain =
      step.opcode == Opcode::kReduce && step.operands.size() == 2 && step.attributes.dimensions.size() == 1;
  return is_plain && !FollowsMerge(*step.operands[0], 10) ? contract.sequential_run.reduce : INT64_MAX;
}

bool MayBecomeMultiply(const Contract& contract, const MatMulProblem& problem) {
  if (problem.instruction == nullptr || problem.instruction->opcode != Opcode::kDot) return false;
  return problem.k == 1 || (contract.Allows(kNarrowVectorTerms) && std::min(problem.m, problem.n) == 1);
}

ProductMethod MethodFor(const Contract& contract, const MatMulProblem& problem, Type lhs, Type rhs) {
  const JudgedProduct product{contract, problem, lhs, rhs};
  const AlgorithmInfo& info = InfoOf(product.algorithm);
  ProductMethod method{.accumulator = product.result == kF64Format ? kF64Format : kF32Format};
  if (product.algorithm != Algorithm::kUnset) method = {info.operand, info.accumulator, product.algorithm};
  if (product.is_f8()) method.operand = kF64Format;
  for (const auto& [name, weaken] : kProductRules) {
    if (contract.Allows(name)) weaken(product, method);
  }
  method.rounds_operands = !product.FitsIn(method.operand);
  method.truncates_operands = method.operand == kTf32Format ||
                              (InfoOf(method.splitting).pieces > 1 && !InfoOf(method.splitting).scales_lines);
  return method;
}

double LeastAlignedFactor(const ProductMethod& method, Type operand) {
  if (!method.truncates_sums) return 0;
  return std::max(FormatOf(operand).min_normal(), method.rounds_operands ? method.operand.min_normal() : 0);
}

std::vector<std::string> ProductRuleNames() {
  std::vector<std::string> names;
  for (const auto& [name, weaken] : kProductRules) names.emplace_back(name);
  return names;
}

}  // namespace hloracle
