// The domain that samples and the estimated reference run in: packed values, some of them held in a wider
// type than the program gives them.
#pragma once

#include <unordered_map>

#include "conformance/sample/kernels.h"

namespace hloracle {

// What a run of a program would cost in each domain, in elementwise steps of that domain.
struct Work {
  double oracle = 0;  // at its least precision
  double bound = 0;
  double sample = 0;
  int64_t instructions = 0;
};

class NativeDomain final : public Domain {
 public:
  enum Arithmetic : uint8_t {
    kAsTyped,
    kWide,  // in f64 whatever the type; as in the oracle, only an op that asks for rounding rounds
  };

  // Noise may keep a loop from converging, so a run throws LimitError after `most_instructions`.
  NativeDomain(SampleKernels& kernels, Arithmetic arithmetic, int64_t most_instructions = INT64_MAX)
      : kernels_(kernels), arithmetic_(arithmetic), most_instructions_(most_instructions) {}

  // The values as they are held.
  static const Literal& Held(const ArrayPtr& array);
  // The values rounded to the type that the program gives them.
  static Literal Typed(const ArrayPtr& array);

  const Work& work() const { return work_; }
  // Whether the walk met a result that HLO leaves open. Only wide arithmetic looks for those.
  bool met_open_result() const { return met_open_result_; }

  void Begin(const Instruction& instruction) override;
  ArrayPtr Load(const Literal& literal) override;
  ArrayPtr Take(const ArrayPtr& array, const Dims& positions) override;
  void Put(ArrayPtr& target, const Dims& positions, const ArrayPtr& values) override;
  ArrayPtr TakeStrided(const ArrayPtr& array, const Strided& from) override;
  void PutStrided(ArrayPtr& target, const Strided& to, const ArrayPtr& source, const Strided& from) override;
  ArrayPtr Reinterpret(const ArrayPtr& array, Type type) override;
  Choices Decide(const ArrayPtr& array) override;
  ArrayPtr Map(const ScalarOp& op, std::span<const ArrayPtr> operands) override;
  ArrayPtr Fold(Opcode opcode, const ArrayPtr& terms, const Dims& offsets) override;
  ArrayPtr FoldRuns(Opcode opcode, const ArrayPtr& initial, const ArrayPtr& terms, const Runs& runs) override;
  ArrayPtr MatMul(const MatMulProblem& problem, const ArrayPtr& lhs, const ArrayPtr& rhs) override;
  ArrayPtr Solve(const SolveProblem& problem, const ArrayPtr& a, const ArrayPtr& b) override;
  ArrayPtr Cholesky(int64_t order, const ArrayPtr& a) override;
  ArrayPtr Fft(int64_t length, bool inverse, const ArrayPtr& signal) override;
  Value Decompose(const Decomposition& problem, const Value& operands) override;
  ArrayPtr Narrow(const ArrayPtr& array, Type type) override;
  bool is_exact() const override { return arithmetic_ == kWide; }
  void Mark(ArrayPtr& array, const std::vector<Doubt>& doubts) override;
  void Allow(std::span<ArrayPtr> /*results*/, const Value& /*sources*/,
             const Alternatives& alternatives) override {
    met_open_result_ |= !alternatives.places.empty();
  }
  bool marks_unspecified() const override { return arithmetic_ == kWide; }

 private:
  Type WorkingType(Type type) const;
  // In the type that arithmetic on it is done in.
  Literal Working(const ArrayPtr& array) const;
  bool MaySkipRounding(const ScalarOp& op, Type operand) const;
  Literal MapUnrounded(const ScalarOp& op, std::span<const ArrayPtr> operands);
  // Rounded to nearest, whatever the style.
  Literal MapPlainly(const ScalarOp& op, std::span<const Literal> operands) const;
  Literal MapIn(Arithmetic arithmetic, const ScalarOp& op, std::span<const ArrayPtr> operands);
  void Count(double in_intervals, double in_samples);

  SampleKernels& kernels_;
  Arithmetic arithmetic_;
  int64_t most_instructions_;
  Work work_;
  bool met_open_result_ = false;
  std::unordered_map<const Instruction*, uint64_t> lineages_;
  std::unordered_map<uint64_t, uint64_t> runs_by_lineage_;
};

// The outputs of one sample. Throws LimitError as NativeDomain says.
struct Sample {
  std::vector<Literal> outputs;
  bool met_elusive_step = false;
};
Sample RunSample(const Module& module, const std::vector<Literal>& arguments, const Contract& contract,
                 const ExecutionStyle& style, const Limits& limits, int64_t most_instructions = INT64_MAX);

}  // namespace hloracle
