// The domain of plain packed values, whose arithmetic is a set of kernels.
#pragma once

#include <span>

#include "interpreter/hlo/stream.h"
#include "interpreter/walk/domain.h"
#include "interpreter/walk/walker.h"

namespace hloracle {

// Each function is the one of Domain with the same name. Only the order of a literal's elements counts,
// in operands and in results; its dimensions do not.
class Kernels {
 public:
  virtual ~Kernels() = default;
  virtual Literal Map(const ScalarOp& op, std::span<const Literal> operands) = 0;
  virtual Literal Fold(Opcode opcode, const Literal& terms, int64_t length) = 0;
  virtual Literal MatMul(const MatMulProblem& problem, const Literal& lhs, const Literal& rhs) = 0;
  virtual std::vector<Literal> Call(const Routine& routine, std::span<const Literal> operands) = 0;

  // Whether one order of summation is as good as another, so that overlapping windows may share their work.
  virtual bool folds_in_any_order() const { return false; }
};

// Holds arrays as literals. One of floats may be held in a wider type than the program gives it.
class PackedDomain : public Domain {
 public:
  static ArrayPtr Wrap(Literal held, std::optional<Type> type = {});
  static ArrayPtr Wrap(Stream held, std::optional<Type> type = {});
  static const Literal& Held(const ArrayPtr& array);
  static Type HeldType(const ArrayPtr& array);
  // For one reading. It is stored first if anything else refers to the array, and may read it again.
  static Stream Streamed(const ArrayPtr& array);
  // Rounded to the type that the program gives it.
  static Literal Typed(const ArrayPtr& array);
  // In f64 or c128, if it is of floats.
  static Literal Widest(const ArrayPtr& array);

  // Runs the entry computation. Arguments and results are in logical order, with tuples flattened. An exact
  // domain gives its results as they are held.
  std::vector<Literal> Run(const Module& module, const std::vector<Literal>& arguments,
                           const WalkOptions& options = {});

  ArrayPtr Load(const Literal& literal) override { return Wrap(literal); }
  ArrayPtr Take(const ArrayPtr& array, const Dims& positions) override;
  void Put(ArrayPtr& target, const Dims& positions, const ArrayPtr& values) override;
  ArrayPtr TakeStrided(const ArrayPtr& array, const Strided& from) override;
  void PutStrided(ArrayPtr& target, const Strided& to, const ArrayPtr& source, const Strided& from) override;
  ArrayPtr Reinterpret(const ArrayPtr& array, Type type) override;
  Choices Decide(const ArrayPtr& array) override;
  std::optional<Dims> Ranks(const ArrayPtr& array, bool total_order, double comparisons) override;
};

class LiteralDomain : public PackedDomain {
 public:
  explicit LiteralDomain(Kernels& kernels) : kernels_(kernels) {}

  ArrayPtr Map(const ScalarOp& op, std::span<const ArrayPtr> operands) override;
  ArrayPtr Fold(Opcode opcode, const ArrayPtr& terms, int64_t length) override;
  ArrayPtr FoldRuns(Opcode opcode, const ArrayPtr& initial, const ArrayPtr& terms, const Runs& runs) override;
  ArrayPtr MatMul(const MatMulProblem& problem, const ArrayPtr& lhs, const ArrayPtr& rhs) override;
  Value Call(const Routine& routine, const Value& operands) override;

 private:
  Kernels& kernels_;
};

inline Type WidestOfItsKind(Type type) {
  return IsComplex(type) ? Type::kC128 : IsFloat(type) ? Type::kF64 : type;
}

// What `read` makes of each array.
template <typename Read>
auto LiteralsOf(std::span<const ArrayPtr> arrays, const Read& read) {
  std::vector<std::decay_t<decltype(read(arrays[0]))>> literals;
  literals.reserve(arrays.size());
  for (const ArrayPtr& array : arrays) literals.push_back(read(array));
  return literals;
}

// Domain::Reinterpret and Domain::Decide on packed values. Narrow elements fill a wide one from its low bits.
Literal ReinterpretBits(const Literal& literal, Type type);
Choices ChoicesOf(const Literal& literal);

}  // namespace hloracle
