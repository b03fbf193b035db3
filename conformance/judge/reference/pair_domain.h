// Arithmetic on unevaluated sums of two f64, for the estimate of a program that f64 is too short for. Sums,
// products and quotients keep about 100 bits, matrix products 70, and the rest those of a long double.
#pragma once

#include "conformance/judge/reference/wide_domain.h"

namespace hloracle {

// Floats are held in f64 or c128. Integers have no low part.
struct Pairs final : Array {
  Pairs(Type type, Literal high_parts, Literal low_parts)
      : declared(type), high(std::move(high_parts)), low(std::move(low_parts)) {}
  static const Pairs& Of(const ArrayPtr& array) { return static_cast<const Pairs&>(*array); }
  Type type() const override { return declared; }
  int64_t size() const override { return high.size(); }
  long double Part(int64_t part) const {
    return low.real(part) != 0 ? static_cast<long double>(high.real(part)) + low.real(part) : high.real(part);
  }
  Wide At(int64_t element) const {
    return IsComplex(declared) ? Wide(Part(2 * element), Part(2 * element + 1)) : Part(element);
  }

  Type declared;
  Literal high;
  Literal low;
};

// Throws Unsupported for what it has no rule for.
class PairDomain final : public Domain {
 public:
  // A coarse run keeps 60 bits, and so shows the error of one that is not.
  explicit PairDomain(bool is_coarse);

  void Begin(const Instruction& instruction) override;
  ArrayPtr Load(const Literal& literal) override;
  ArrayPtr Take(const ArrayPtr& array, const Dims& positions) override;
  void Put(ArrayPtr& target, const Dims& positions, const ArrayPtr& values) override;
  ArrayPtr TakeStrided(const ArrayPtr& array, const Strided& from) override;
  void PutStrided(ArrayPtr& target, const Strided& to, const ArrayPtr& source, const Strided& from) override;
  ArrayPtr Reinterpret(const ArrayPtr& array, Type type) override;
  Choices Decide(const ArrayPtr& array) override { return ChoicesOf(Pairs::Of(array).high); }
  std::optional<Dims> Ranks(const ArrayPtr& array, bool total_order, double comparisons) override;
  ArrayPtr Map(const ScalarOp& op, std::span<const ArrayPtr> operands) override;
  ArrayPtr Fold(Opcode opcode, const ArrayPtr& terms, int64_t length) override;
  ArrayPtr MatMul(const MatMulProblem& problem, const ArrayPtr& lhs, const ArrayPtr& rhs) override;
  Value Call(const Routine& routine, const Value& operands) override {
    return std::visit([&](const auto& problem) { return Compute(problem, operands); }, routine);
  }
  ArrayPtr Narrow(const ArrayPtr& array, Type type) override;
  bool is_exact() const override { return true; }

 private:
  using Fill = std::function<void(int64_t first, int64_t count, double* high, double* low)>;

  // These two round to the run's bits. Part i of the first is high(i) + low(i), and `fill` sets them.
  ArrayPtr FromBlocks(Type type, int64_t size, const Fill& fill) const;
  ArrayPtr FromElements(Type type, int64_t size, const std::function<Wide(int64_t)>& element) const;
  template <typename Rule>
  ArrayPtr MapParts(Type type, const ArrayPtr& a, const ArrayPtr& b, const Rule& rule) const;
  Literal MapInF64(const ScalarOp& op, std::span<const ArrayPtr> operands,
                   const std::function<Literal(const Pairs&)>& read);
  ArrayPtr MapFunction(const ScalarOp& op, std::span<const ArrayPtr> operands) const;
  ArrayPtr RealMatMul(const MatMulProblem& problem, const Pairs& lhs, const Pairs& rhs);
  Value Compute(const SolveProblem& problem, const Value& operands) const;
  Value Compute(const CholeskyProblem& problem, const Value& operands) const;
  Value Compute(const FftProblem& problem, const Value& operands) const;
  Value Compute(const Decomposition& problem, const Value& operands);

  bool is_coarse_;
  Contract plain_;
  SampleKernels exact_;  // for what f64 does without error
  SampleKernels tails_;  // of products
};

}  // namespace hloracle
