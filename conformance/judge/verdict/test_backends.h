// Backends for testing the judge. Their sums and products are plain loops that share nothing with it.
#pragma once

#include <algorithm>
#include <cmath>
#include <functional>

#include "backends/backend.h"
#include "backends/cpu/kernels.h"
#include "conformance/judge/contract/contract.h"
#include "conformance/judge/contract/op_rules.h"
#include "interpreter/oracle/rounded_map.h"
#include "interpreter/support/error.h"
#include "interpreter/support/random.h"
#include "interpreter/walk/literal_domain.h"

namespace hloracle::testing_only {

enum class Summation : uint8_t { kSequential, kShuffled, kPairwise, kSplit, kFused, kWider };

struct LoopOptions {
  Summation summation = Summation::kSequential;
  SequentialRuns sequential_run;
  // These plant a fault in the instruction with this name.
  std::string victim;
  std::function<float(float)> spoil_operand;
  std::function<float(float)> spoil_partial_sum;
  std::function<float(float, float)> spoil_product;
  int64_t lost_terms = 0;
  std::function<void(Literal&)> spoil_result;
};

// Products and sums must be f32.
class LoopBackend final : public Backend, Kernels {
 public:
  explicit LoopBackend(LoopOptions options) : options_(std::move(options)) {}

  BackendInfo Info() override { return {"loops", "1", "eigen"}; }

  Execution Run(const Module& module, const std::vector<Literal>& arguments, const Limits& limits) override {
    WalkOptions walk{limits};
    walk.observer = [&](const Instruction& instruction, Value& value) {
      if (instruction.name != options_.victim || !options_.spoil_result) return;
      Literal result = LiteralDomain::Held(value[0]);
      options_.spoil_result(result);
      value[0] = LiteralDomain::Wrap(result);
    };
    if (options_.summation != Summation::kWider && options_.summation != Summation::kFused)
      return {LiteralDomain(*this).Run(module, arguments, walk)};
    auto widened = Module(module);
    for (const auto& computation : widened.computations()) Widen(*computation);
    return {LiteralDomain(*this).Run(widened, arguments, walk)};
  }

 private:
  // Fused: a product that feeds a sum stays in f64. Wider: every elementwise result that feeds another does.
  void Widen(Computation& computation) const {
    const std::vector<Instruction*> steps = computation.InstructionsSoFar();
    const auto convert = [&](Instruction* value, Type type) {
      return computation.Add({"", Opcode::kConvert, value->shape.WithType(type), {value}});
    };
    InstructionMap wide;
    InstructionMap narrowed;
    for (Instruction* step : steps) {
      const bool all_f32 = std::all_of(step->operands.begin(), step->operands.end(),
                                       [](const Instruction* x) { return x->shape.type == Type::kF32; });
      const bool fuses = step->opcode == Opcode::kAdd || step->opcode == Opcode::kSubtract ||
                         step->opcode == Opcode::kMultiply;
      if (!IsElementwise(step->opcode) || step->shape.type != Type::kF32 || !all_f32 ||
          step->shape.is_scalar())
        continue;
      if (options_.summation == Summation::kFused && !fuses) continue;
      Instruction twin{"", step->opcode, step->shape.WithType(Type::kF64), {}, step->attributes};
      for (Instruction* operand : step->operands) {
        const bool stays_wide = options_.summation == Summation::kWider ||
                                (operand->opcode == Opcode::kMultiply && step->opcode != Opcode::kMultiply);
        twin.operands.push_back(stays_wide && wide.contains(operand) ? wide[operand]
                                                                     : convert(operand, Type::kF64));
      }
      narrowed[step] = convert(wide[step] = computation.Add(twin), Type::kF32);
    }
    computation.ReplaceUses(narrowed);
    computation.RemoveDeadCode();
  }

  static float Pairwise(std::span<const double> terms) {
    if (terms.size() == 1) return static_cast<float>(terms[0]);
    return Pairwise(terms.first(terms.size() / 2)) + Pairwise(terms.subspan(terms.size() / 2));
  }

  // The terms are exact.
  float Sum(std::vector<double> terms, bool spoilt, size_t run = SIZE_MAX) {
    if (options_.summation == Summation::kPairwise) return Pairwise(terms);
    if (options_.summation == Summation::kShuffled) random_.Shuffle(terms);
    const size_t part =
        std::min(run, options_.summation == Summation::kSplit ? (terms.size() + 2) / 3 : terms.size());
    float total = 0;
    for (size_t begin = 0; begin < terms.size(); begin += part) {
      double sum = 0;
      for (size_t i = begin; i < std::min(terms.size(), begin + part); ++i) {
        sum += options_.summation >= Summation::kFused ? terms[i] : static_cast<float>(terms[i]);
        if (options_.summation != Summation::kWider) sum = static_cast<float>(sum);
        if (spoilt && options_.spoil_partial_sum) sum = options_.spoil_partial_sum(static_cast<float>(sum));
      }
      total += static_cast<float>(sum);
    }
    return total;
  }

  Literal MatMul(const MatMulProblem& p, const Literal& lhs, const Literal& rhs) override {
    const bool spoilt = p.instruction->name == options_.victim;
    std::vector<double> a = lhs.ToDoubles();
    std::vector<double> b = rhs.ToDoubles();
    for (std::vector<double>* operand : {&a, &b}) {
      if (spoilt && options_.spoil_operand)
        std::transform(operand->begin(), operand->end(), operand->begin(), options_.spoil_operand);
    }
    Literal result(p.result, {p.batch * p.m * p.n});
    for (int64_t i = 0; i < result.size(); ++i) {
      std::vector<double> terms(p.k - (spoilt ? options_.lost_terms : 0));
      for (int64_t t = 0; t < std::ssize(terms); ++t) {
        const double x = a[p.LhsAt(i / (p.m * p.n), i / p.n % p.m, t)];
        const double y = b[p.RhsAt(i / (p.m * p.n), t, i % p.n)];
        terms[t] = spoilt && options_.spoil_product
                       ? options_.spoil_product(static_cast<float>(x), static_cast<float>(y))
                       : x * y;
      }
      result.set_real(i, Sum(std::move(terms), spoilt));
    }
    return result;
  }

  Literal Fold(Opcode opcode, const Literal& terms, int64_t length) override {
    if (opcode != Opcode::kAdd) return cpu::Fold(opcode, terms, length);
    const std::vector<double> values = terms.ToDoubles();
    Literal sums(terms.type(), {terms.size() / length});
    for (int64_t i = 0; i < sums.size(); ++i)
      sums.set_real(i, Sum({values.begin() + i * length, values.begin() + (i + 1) * length}, false,
                           options_.sequential_run.reduce));
    return sums;
  }

  Literal Map(const ScalarOp& op, std::span<const Literal> operands) override {
    return cpu::Map(op, operands);
  }
  std::vector<Literal> Call(const Routine& routine, std::span<const Literal> operands) override {
    return cpu::Call(routine, operands);
  }

  LoopOptions options_;
  Random random_{1};
};

// The plainest reading of a program, in any type: each sum is a loop that rounds every step to the type of
// its terms, or for a product to f32 or f64.
class StepByStepKernels final : public Kernels {
 public:
  // With a contract, each real function also errs by most of its budget, and sums keep its sequential run.
  explicit StepByStepKernels(const Contract* contract = nullptr) : contract_(contract) {}

  Literal Fold(Opcode opcode, const Literal& terms, int64_t length) override {
    if (opcode != Opcode::kAdd || IsComplex(terms.type())) return cpu::Fold(opcode, terms, length);
    Literal sums(terms.type(), {terms.size() / length});
    Literal part(terms.type(), {1});
    const int64_t run =
        std::min(contract_ != nullptr ? contract_->sequential_run.reduce : INT64_MAX, terms.size());
    for (int64_t i = 0; i < sums.size(); ++i) {
      for (int64_t first = i * length; first < (i + 1) * length; first += run) {
        part.set_real(0, terms.real(first));
        for (int64_t t = first + 1; t < std::min(first + run, (i + 1) * length); ++t)
          part.set_real(0, part.real(0) + terms.real(t));
        sums.set_real(i, first == i * length ? part.real(0) : sums.real(i) + part.real(0));
      }
    }
    return sums;
  }

  Literal MatMul(const MatMulProblem& p, const Literal& lhs, const Literal& rhs) override {
    if (!IsFloat(p.result) || p.precision.algorithm != Algorithm::kUnset)
      throw Unsupported("not a plain product");
    const auto rounded = [&](double x) { return p.result == Type::kF64 ? x : static_cast<float>(x); };
    Literal result(p.result, {p.result_size()});
    for (int64_t i = 0; i < result.size(); ++i) {
      double sum = 0;
      for (int64_t t = 0; t < p.k; ++t) {
        sum = rounded(sum + rounded(lhs.real(p.LhsAt(i / (p.m * p.n), i / p.n % p.m, t)) *
                                    rhs.real(p.RhsAt(i / (p.m * p.n), t, i % p.n))));
      }
      result.set_real(i, sum);
    }
    return result;
  }

  Literal Map(const ScalarOp& op, std::span<const Literal> operands) override {
    if (contract_ == nullptr || !IsFloat(op.result) || op.opcode == Opcode::kConvert ||
        RuleOf(op.opcode).accuracy == OpRule::kExact)
      return cpu::Map(op, operands);
    int64_t uncertified = 0;
    Literal result = RoundedMap(op, operands, {}, uncertified);
    const bool asks =
        op.instruction != nullptr && op.instruction->attributes.result_accuracy != ResultAccuracy{};
    const FunctionBudget budget = contract_->BudgetOf(op.opcode, op.result);
    const double ulps = asks ? 0 : std::floor(0.8 * (budget.ulps - 0.5));
    const FloatFormat& format = FormatOf(op.result);
    for (int64_t i = 0; i < result.size() && ulps > 0; ++i) {
      const double x = result.real(i);
      const auto moved = static_cast<double>(x + std::round(ulps * (2 * random_.Uniform() - 1)) *
                                                     format.Spacing(x * (1 - 0x1p-53)));
      if (std::abs(operands[0].real(i)) >= budget.saturates_from.value_or(HUGE_VAL)) continue;
      if (moved * x > 0 && std::abs(moved) <= format.max()) result.set_real(i, moved);
    }
    return result;
  }
  std::vector<Literal> Call(const Routine& routine, std::span<const Literal> operands) override {
    if (!std::holds_alternative<FftProblem>(routine)) throw Unsupported("not a plain loop");
    return cpu::Call(routine, operands);
  }

 private:
  const Contract* contract_;
  Random random_{2};
};

}  // namespace hloracle::testing_only
