// What the oracle's domain and the judge's share: the values are intervals.
#pragma once

#include "interpreter/oracle/interval_array.h"
#include "interpreter/oracle/scalar_ops.h"
#include "interpreter/support/limits.h"

namespace hloracle {

// Throws LimitError if some result that needs rounding would not fit as intervals, which is how the judge
// holds them all.
void CheckRoomForIntervals(const Module& module, const Limits& limits);

class IntervalDomain : public Domain {
 public:
  IntervalDomain(int64_t bits, const Limits& limits) : bits_(bits), limits_(limits) {}

  ArrayPtr Load(const Literal& literal) override { return std::make_shared<IntervalArray>(literal); }
  ArrayPtr Take(const ArrayPtr& array, const Dims& positions) override;
  void Put(ArrayPtr& target, const Dims& positions, const ArrayPtr& values) override;
  ArrayPtr TakeStrided(const ArrayPtr& array, const Strided& from) override;
  void PutStrided(ArrayPtr& target, const Strided& to, const ArrayPtr& source, const Strided& from) override;
  ArrayPtr Reinterpret(const ArrayPtr& array, Type type) override;
  Choices Decide(const ArrayPtr& array) override;
  void Mark(ArrayPtr& array, const std::vector<Doubt>& doubts) override;
  void Allow(std::span<ArrayPtr> results, const Value& sources, const Alternatives& alternatives) override;
  ArrayPtr Hull(const ArrayPtr& array, const Dims& begins, const Dims& ends) override;

  int64_t bits() const { return bits_; }

 protected:
  // Calls evaluate(arguments, result) for each element, on all cores. With `may_use_up`, the results take the
  // place of an operand that nothing else holds, so `result` may be one of the arguments.
  using ScalarFunction = std::function<void(const ScalarArguments&, Interval*)>;
  std::vector<Interval> MapElements(Type result, std::span<const ArrayPtr> operands,
                                    const ScalarFunction& evaluate, bool may_use_up = false) const;
  // Throws LimitError if arrays of this many intervals would not fit.
  void CheckRoomFor(int64_t parts) const;
  // The operands' literals, if all are packed.
  static std::optional<std::vector<Literal>> AllPacked(std::span<const ArrayPtr> operands);
  // Packs an array of integers or predicates again if each is known.
  static ArrayPtr Wrap(Type type, std::vector<Interval> parts);
  // A dot of integers. Any doubt about a term leaves its sums unknown.
  ArrayPtr MatMulOfIntegers(const MatMulProblem& problem, const ArrayPtr& lhs, const ArrayPtr& rhs,
                            bool fast_paths = true);

 private:
  int64_t bits_;
  Limits limits_;
};

}  // namespace hloracle
