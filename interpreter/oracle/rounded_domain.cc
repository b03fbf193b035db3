#include "interpreter/oracle/rounded_domain.h"

#include "interpreter/oracle/certify.h"
#include "interpreter/oracle/integer_ops.h"
#include "interpreter/oracle/rounded_map.h"
#include "interpreter/walk/literal_domain.h"

namespace hloracle {
namespace {

class RoundedKernels final : public Kernels {
 public:
  explicit RoundedKernels(OracleOptions options) : options_(options) { options_.keep_unrounded = false; }

  int64_t uncertified() const { return uncertified_; }

  std::vector<Literal> RoundOnce(const std::vector<Literal>& operands, const Domain::Steps& steps) {
    OracleResult result = Certify(
        [&](ExactDomain& domain) {
          Value loaded;
          for (const Literal& operand : operands) loaded.push_back(domain.Load(operand));
          return steps(domain, loaded);
        },
        options_);
    uncertified_ += result.uncertified_count;
    return std::move(result.outputs);
  }

  Literal Map(const ScalarOp& op, std::span<const Literal> operands) override {
    return RoundedMap(op, operands, options_, uncertified_);
  }

  Literal Fold(Opcode opcode, const Literal& terms, int64_t length) override {
    return RoundOnce(
        {terms}, [&](Domain& domain, const Value& x) { return Value{domain.Fold(opcode, x[0], length)}; })[0];
  }

  Literal MatMul(const MatMulProblem& problem, const Literal& lhs, const Literal& rhs) override {
    if (!IsInexact(problem.result)) return IntegerMatMul(problem, lhs, rhs, options_.fast_paths);
    if (auto product = options_.fast_paths ? TryRoundedMatMul(problem, lhs, rhs) : std::nullopt)
      return *std::move(product);
    return RoundOnce({lhs, rhs}, [&](Domain& domain, const Value& x) {
      return Value{domain.MatMul(problem, x[0], x[1])};
    })[0];
  }

  std::vector<Literal> Call(const Routine& routine, std::span<const Literal> operands) override {
    return RoundOnce({operands.begin(), operands.end()},
                     [&](Domain& domain, const Value& x) { return domain.Call(routine, x); });
  }

 private:
  OracleOptions options_;
  int64_t uncertified_ = 0;
};

class RoundedDomain final : public LiteralDomain {
 public:
  explicit RoundedDomain(RoundedKernels& kernels) : LiteralDomain(kernels), rounded_(kernels) {}

  Value AsOneInstruction(const Value& operands, const Steps& steps) override {
    Value results;
    for (Literal& result : rounded_.RoundOnce(LiteralsOf(operands, Held), steps))
      results.push_back(Wrap(std::move(result)));
    return results;
  }

  ArrayPtr FoldRuns(Opcode opcode, const ArrayPtr& initial, const ArrayPtr& terms,
                    const Runs& runs) override {
    return AsOneInstruction({initial, terms}, [&](Domain& exact, const Value& x) {
      return Value{exact.FoldRuns(opcode, x[0], x[1], runs)};
    })[0];
  }

 private:
  RoundedKernels& rounded_;
};

}  // namespace

OracleResult RunRounded(const Module& module, const std::vector<Literal>& arguments,
                        const OracleOptions& options) {
  WalkOptions walk{.limits = options.limits, .observes_transposes = false};
  RoundedKernels kernels(options);
  OracleResult result{RoundedDomain(kernels).Run(module, arguments, walk)};
  result.uncertified_count = kernels.uncertified();
  return result;
}

}  // namespace hloracle
