// A native run in which each element carries a tag, which says something of where it came from. A result is
// given the greatest tag of the elements that it was computed from, and a subclass may then change that.
#pragma once

#include "conformance/judge/sample/sample_domain.h"

namespace hloracle {

using Tag = uint32_t;

class TaggedDomain : public Domain {
 public:
  explicit TaggedDomain(PackedDomain& values) : values_(values) {}

  static const Literal& ValuesOf(const ArrayPtr& array);
  static Tag TagAt(const ArrayPtr& array, int64_t element);
  // Nothing if the elements may differ in theirs.
  static std::optional<Tag> CommonTag(const ArrayPtr& array);

  void Begin(const Instruction& instruction) override;
  ArrayPtr Load(const Literal& literal) override;
  ArrayPtr Take(const ArrayPtr& array, const Dims& positions) override;
  void Put(ArrayPtr& target, const Dims& positions, const ArrayPtr& values) override;
  ArrayPtr TakeStrided(const ArrayPtr& array, const Strided& from) override;
  ArrayPtr Reinterpret(const ArrayPtr& array, Type type) override;
  Choices Decide(const ArrayPtr& array) override;
  ArrayPtr Map(const ScalarOp& op, std::span<const ArrayPtr> operands) override;
  ArrayPtr Fold(Opcode opcode, const ArrayPtr& terms, int64_t length) override;
  ArrayPtr FoldRuns(Opcode opcode, const ArrayPtr& initial, const ArrayPtr& terms, const Runs& runs) override;
  ArrayPtr MatMul(const MatMulProblem& problem, const ArrayPtr& lhs, const ArrayPtr& rhs) override;
  Value Call(const Routine& routine, const Value& operands) override;
  ArrayPtr Narrow(const ArrayPtr& array, Type type) override;
  bool is_exact() const override { return values_.is_exact(); }

 protected:
  // What made an array: a load has no opcode, and only an elementwise op lists its operands.
  struct Step {
    std::optional<Opcode> opcode;
    std::span<const ArrayPtr> operands;
  };
  // `tags` has the inherited tag of each element of `result`. It is not called for moves.
  // Nor is it for selects, unless `retags_selects`.
  virtual void Retag(const Step& step, const Literal& result, std::span<Tag> tags) = 0;
  virtual bool retags_selects() const { return false; }
  // Whether the result of a select inherits from the predicate too.
  virtual bool follows_predicates() const = 0;

  // Null while the arguments are loaded.
  const Instruction* instruction() const { return instruction_; }
  // Ranks of the values alone: no tag follows them.
  std::optional<Dims> PackedRanks(const ArrayPtr& array, bool total_order, double comparisons);
  // Raises the tag of each element i to at least tags[i].
  static void Raise(ArrayPtr& array, std::span<const Tag> tags);

 private:
  ArrayPtr Tagged(const Step& step, ArrayPtr result, Literal tags);

  PackedDomain& values_;
  const Instruction* instruction_ = nullptr;
};

}  // namespace hloracle
