// Executions that keep a contract and use all that it allows. They show how large a conforming error is.
#pragma once

#include <atomic>

#include "conformance/judge/bound/triangle.h"
#include "conformance/judge/contract/rounding_model.h"
#include "conformance/judge/sample/gemm.h"
#include "conformance/judge/sample/style.h"
#include "interpreter/hlo/blocks.h"
#include "interpreter/support/random.h"
#include "interpreter/walk/literal_domain.h"

namespace hloracle {

class SteppedAlgebra;

// One rounding to a format, in a style.
class NoisyRounding {
 public:
  NoisyRounding(const FloatFormat& format, double noise, bool flushes)
      : grid(format), reach_(noise / 2), flush_below_(flushes ? format.min_normal() : 0) {}

  double flush_below() const { return flush_below_; }
  double Flushed(double value) const {
    return std::abs(value) < flush_below_ ? std::copysign(0.0, value) : value;
  }

  // What to round to nearest in place of value + residual. An exact step stays exact. Another is flushed from
  // a little above the least normal number, since a backend's errors may take it below.
  double Moved(double value, double residual, double draw) const {
    const bool rounds = grid.Gap(value) + std::abs(residual) > 0;
    const double moved = rounds ? value + (residual + reach_ * draw * grid.Spacing(value)) : value;
    return std::abs(moved) < (rounds ? 1.125 : 1) * flush_below_ ? std::copysign(0.0, moved) : moved;
  }

  // The same on a block, whose draws are those of a stream from `first` on.
  void MoveBlock(double* values, const double* residuals, int64_t count, uint32_t stream,
                 int64_t first) const;

  FloatGrid grid;

 private:
  double reach_;
  double flush_below_;
};

// Flushes if the style does, and gives either sign to each NaN, and in some styles to each zero.
void FinishBlock(const ExecutionStyle& style, double* values, int64_t first, int64_t count,
                 double flush_below);

// The float operands of Map and MatMul may be held in wider types than the instruction's.
class SampleKernels : public Kernels {
 public:
  SampleKernels(const Contract& contract, const ExecutionStyle& style)
      : contract_(contract), style_(style), random_(style.seed) {}

  Literal Map(const ScalarOp& op, std::span<const Literal> operands) override {
    return MapAs(operands[0].type(), op, std::vector<Stream>(operands.begin(), operands.end())).Stored();
  }
  // With the budget for operands of this type, whatever type they are held in.
  Stream MapAs(Type type, const ScalarOp& op, const std::vector<Stream>& operands);
  // In f64: each rounded value, moved by the style's noise times what its rounding lost.
  Literal Magnified(const Literal& rounded, const Literal& unrounded);
  Literal Fold(Opcode opcode, const Literal& terms, int64_t length) override;
  // Of real terms. Each sum begins with its element of `initial`, unless that is null.
  Literal SumReals(const Literal& terms, int64_t length, const Literal* initial = nullptr);
  // For sums of these runs that shared their work, in the few orders that allow it.
  Literal WithNoiseOfSums(Literal sums, const Literal& terms, const Runs& runs);
  // Meets an elusive step if some order of these sums or products leaves the range.
  void NoteRangeOfRuns(Opcode opcode, const Literal& terms, const Runs& runs, const FloatFormat& format);
  // Each term of a list, folded in order with those before it.
  Literal RunningFold(Opcode opcode, const Literal& terms, const Dims& offsets);
  Literal MatMul(const MatMulProblem& problem, const Literal& lhs, const Literal& rhs) override;
  std::vector<Literal> Call(const Routine& routine, std::span<const Literal> operands) override {
    return std::visit([&](const auto& problem) { return Compute(problem, operands); }, routine);
  }

  void Begin(const Instruction& instruction);
  // Within one instruction too, a step may be fused with the next and so escape flushing.
  void NextStep() {
    if (style_.flushes_at_random) style_.flushes = (step_key_ = Scramble(step_key_ + style_.seed)) % 2 == 0;
  }
  const Contract& contract() const { return contract_; }
  const ExecutionStyle& style() const { return style_; }

  // Whether a NaN has met the total order, a function its branch cut, or a sum or product the end of its
  // range. There a backend may go a way that no sample goes.
  bool met_elusive_step() const { return met_elusive_step_; }

 private:
  std::vector<Literal> Compute(const SolveProblem& problem, std::span<const Literal> operands);
  std::vector<Literal> Compute(const CholeskyProblem& problem, std::span<const Literal> operands);
  std::vector<Literal> Compute(const FftProblem& problem, std::span<const Literal> operands);
  std::vector<Literal> Compute(const Decomposition& problem, std::span<const Literal> operands);
  uint32_t NewStream() { return static_cast<uint32_t>(random_.Bits()); }
  NoisyRounding RoundingTo(const FloatFormat& format) const {
    return {format, style_.is_calibrated ? 0 : style_.noise, style_.flushes && MayFlush(contract_, format)};
  }
  SteppedAlgebra AlgebraIn(Type type);
  Literal Flushed(Literal literal) const;
  // Near the least normal number, any partial sum may be flushed, in an order that no sample has. Styles with
  // noisy sums or stress move each result by half of what that can lose. Zeros stay, and but for stress, so
  // do signs.
  Literal WithLossOfFlushes(Literal sums, int64_t terms, const FloatFormat& format) const;
  Literal Finished(Literal result, bool may_flush) const;
  Literal Finished(Literal result) const;
  // The value moved by up to `reach`, as the style says.
  long double Jittered(long double value, long double reach);
  // One step of a product or a running fold. An exact step stays exact.
  double Rounded(const FloatFormat& format, long double value);
  Wide RoundedParts(Type type, Wide value);
  // Whether a sum of so many terms that are not zero gets noise, even if the style's own order is exact.
  bool IsNoisySum(int64_t terms) const { return style_.noisy_sums && terms + (may_have_addend_ ? 1 : 0) > 2; }
  // Groups of term numbers: each is summed in order, and then the groups are.
  std::vector<Dims> Schedule(int64_t count, uint64_t seed, int64_t terms_in_one = 1) const;

  Stream MapInBlocks(const ScalarOp& op, const std::vector<Stream>& operands, const Allowance& allowance);
  std::optional<Literal> CompareInBlocks(const ScalarOp& op, std::span<const Stream> operands);
  Literal MapByDefinition(const ScalarOp& op, std::span<const Literal> operands, const Allowance& allowance);
  Literal RealMatMul(const MatMulProblem& problem, const Literal& lhs, const Literal& rhs);
  Literal InnerProducts(const MatMulProblem& problem, const ProductMethod& method, const GemmOperand& rows,
                        const GemmOperand& columns);
  Literal SumOfParts(const MatMulProblem& problem, const ProductMethod& method, GemmOperand rows,
                     GemmOperand columns);

  const Contract& contract_;
  ExecutionStyle style_;
  Random random_;
  uint64_t step_key_ = 0;
  std::unordered_map<const Instruction*, uint64_t> lineages_;
  std::unordered_map<uint64_t, uint64_t> runs_by_lineage_;
  int64_t sequential_run_ = INT64_MAX;
  bool may_have_addend_ = false;
  std::atomic<bool> met_elusive_step_ = false;
};

}  // namespace hloracle
