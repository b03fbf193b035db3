#include "backends/cpu/blas_backend.h"

#include <unordered_set>

#include "backends/blas/convert.h"
#include "backends/blas/eigen_blas.h"
#include "backends/cpu/kernels.h"
#include "interpreter/lowering/lowering.h"
#include "interpreter/walk/block_scaled.h"
#include "interpreter/walk/literal_domain.h"

namespace hloracle {

std::vector<Pass> CpuPasses() { return PassesNamed({"triangular-solve-expander", "cpu-layout-assignment"}); }

// The kernels of one run, and the record of what they sent to the device.
class BlasBackend::RunKernels final : public Kernels {
 public:
  RunKernels(BlasBackend& backend, const GemmObserver& observer) : backend_(backend), observer_(observer) {}

  Literal Map(const ScalarOp& op, std::span<const Literal> operands) override {
    if (backend_.config_.precise_functions) {
      if (const std::optional<Literal> result = cpu::MapFunctionPrecisely(op, operands)) return *result;
    }
    return cpu::Map(op, operands);
  }

  bool folds_in_any_order() const override { return true; }
  Literal Fold(Opcode opcode, const Literal& terms, int64_t length) override {
    return cpu::Fold(opcode, terms, length);
  }

  Literal MatMul(const MatMulProblem& problem, const Literal& lhs, const Literal& rhs) override {
    const auto gemm = [&](const GemmProblem& p, const Literal& a, const Literal& b) {
      if (observer_) observer_(*problem.instruction, p, a, b);
      NoteOnDevice(*problem.instruction);
      return backend_.blas_->Gemm(p, ChoiceFor(p), a, b).values;
    };
    return MultiplyByGemms(problem, lhs, rhs, backend_.config_.levels, gemm);
  }

  std::vector<Literal> Call(const Routine& routine, std::span<const Literal> operands) override {
    const auto* const solve = std::get_if<SolveProblem>(&routine);
    const std::optional<Literal> solution =
        solve != nullptr ? backend_.blas_->Trsm(*solve, Widened(operands[0]), Widened(operands[1]))
                         : std::nullopt;
    if (!solution) return cpu::Call(routine, operands);
    NoteOnDevice(*solve->instruction);
    return {ConvertLiteral(*solution, operands[1].type())};
  }

  // A named algorithm asks for other arithmetic than the instruction's.
  std::optional<Literal> BlockScaledMatMul(const MatMulProblem& problem, int64_t block,
                                           std::span<const Literal> operands) {
    if (problem.precision.algorithm != Algorithm::kUnset || problem.result == Type::kF64) return std::nullopt;
    const std::optional<Literal> product = backend_.blas_->BlockScaledGemm(problem, block, operands);
    if (!product) return std::nullopt;
    NoteOnDevice(*problem.instruction);
    return ConvertLiteral(*product, problem.result);
  }

  const std::vector<std::string>& device_instructions() const { return device_instructions_; }

 private:
  static Literal Widened(const Literal& x) { return ConvertLiteral(x, cpu::WorkingType(x.type())); }

  GemmAlgorithm ChoiceFor(const GemmProblem& problem) const {
    if (backend_.choices_.empty()) return {};
    const auto choice = backend_.choices_.find(problem.ToString());
    return choice == backend_.choices_.end() ? GemmAlgorithm{} : choice->second;
  }

  void NoteOnDevice(const Instruction& instruction) {
    if (backend_.config_.has_device && noted_.insert(&instruction).second)
      device_instructions_.push_back(instruction.name);
  }

  BlasBackend& backend_;
  const GemmObserver& observer_;
  std::unordered_set<const Instruction*> noted_;
  std::vector<std::string> device_instructions_;
};

class BlasBackend::RunDomain final : public LiteralDomain, public BlockScaledProducts {
 public:
  explicit RunDomain(RunKernels& kernels) : LiteralDomain(kernels), run_(kernels) {}

  ArrayPtr BlockScaledMatMul(const MatMulProblem& problem, int64_t block, const Value& operands) override {
    const std::optional<Literal> product = run_.BlockScaledMatMul(problem, block, LiteralsOf(operands, Held));
    return product ? Wrap(*product) : nullptr;
  }

 private:
  RunKernels& run_;
};

BlasBackend::BlasBackend(BlasBackendConfig config, std::unique_ptr<Blas> blas)
    : config_(std::move(config)), blas_(std::move(blas)) {}

BackendInfo BlasBackend::Info() {
  std::map<std::string, std::string> environment = blas_->Environment();
  if (!choices_.empty()) environment["tuned GEMMs"] = std::to_string(choices_.size());
  if (const std::string fallback = blas_->Fallback(); !fallback.empty()) environment["fallback"] = fallback;
  for (size_t level = 0; config_.simulation && level < config_.levels.size(); ++level)
    environment["f32 at " + LevelNames()[level]] = Name(config_.levels[level]);
  return {config_.name, environment.at("library"), config_.contract, config_.simulation, environment};
}

Execution BlasBackend::Run(const Module& module, const std::vector<Literal>& arguments,
                           const Limits& limits) {
  return RunObserved(module, arguments, limits, nullptr);
}

Execution BlasBackend::RunWith(const CompilerRequest& request, const Module& module,
                               const std::vector<Literal>& arguments, const Limits& limits) {
  if (!request.dump.empty()) {
    std::vector<Pass> passes{{"lowering", "", [&](Module& lowered) { Lower(lowered, limits); }}};
    passes.insert(passes.end(), config_.passes.begin(), config_.passes.end());
    Module dumped = module;
    RunPipeline(dumped, passes, request.dump);
  }
  return Run(module, arguments, limits);
}

Execution BlasBackend::RunObserved(const Module& module, const std::vector<Literal>& arguments,
                                   const Limits& limits, const GemmObserver& observer) {
  // Before the passes, so that a refusal names an instruction as it was written.
  CheckRunnable(module, limits);
  CheckArguments(module, arguments);
  Execution execution{.compiled = module};
  Lower(*execution.compiled, limits);
  RunPipeline(*execution.compiled, config_.passes);
  const int64_t transferred_before = blas_->transfer_bytes();
  RunKernels kernels(*this, observer);
  execution.outputs =
      RunDomain(kernels).Run(*execution.compiled, arguments, {.limits = limits, .physical_layouts = true});
  execution.device_instructions = kernels.device_instructions();
  execution.transfer_bytes = blas_->transfer_bytes() - transferred_before;
  return execution;
}

std::unique_ptr<BlasBackend> MakeCpuBackend() {
  return std::make_unique<BlasBackend>(BlasBackendConfig{.name = "cpu", .contract = "eigen"},
                                       MakeEigenBlas());
}

}  // namespace hloracle
