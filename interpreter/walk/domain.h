// What the graph walk computes with. The walk does all indexing; a domain holds the values and does the
// arithmetic: on native floats for a backend, on enclosures for the oracle, on allowed ranges for the judge.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "interpreter/hlo/positions.h"
#include "interpreter/walk/problems.h"

namespace hloracle {

// A flat array in a domain's own representation.
class Array {
 public:
  virtual ~Array() = default;
  virtual Type type() const = 0;
  virtual int64_t size() const = 0;
};

using ArrayPtr = std::shared_ptr<Array>;
// The value of an instruction: one array for each leaf of its shape, and null for a token.
using Value = std::vector<ArrayPtr>;

// How far an element can be trusted, as a set of bits.
using Doubt = uint8_t;
inline constexpr Doubt kUnknown = 1;  // it could be any value of its type
inline constexpr Doubt kTainted = 2;  // nothing may be concluded from it, or from what depends on it
inline constexpr Doubt kUnspecified = kUnknown | kTainted;

// Integers or predicates that steer the walk: indices, loop conditions, the results of comparators.
struct Choices {
  Dims values;                // a u64 saturates
  std::vector<Doubt> doubts;  // empty when there is none
  Dims lowest;                // what each may be instead; empty if the domain cannot tell
  Dims highest;

  Doubt doubt(int64_t i) const { return doubts.empty() ? 0 : doubts[i]; }
};

// Run i is [begins[i], ends[i]), and may be empty. Runs overlap, and neither list ever decreases.
struct Runs {
  Dims begins;
  Dims ends;
};

// The element at places[i] of a result is one of the sources in [begins[i], ends[i]). Neither list decreases.
struct Alternatives {
  Dims places;
  Dims begins;
  Dims ends;
  std::vector<Doubt> doubts;    // why it may be any of them
  bool is_permutation = false;  // no source is used twice

  void Add(int64_t place, int64_t begin, int64_t end, Doubt doubt) {
    places.push_back(place);
    begins.push_back(begin);
    ends.push_back(end);
    doubts.push_back(doubt);
  }
};

// Holds arrays, and moves their elements.
class Storage {
 public:
  virtual ~Storage() = default;
  virtual ArrayPtr Load(const Literal& literal) = 0;
  virtual ArrayPtr Take(const ArrayPtr& array, const Dims& positions) = 0;
  // Writes in place if nothing else holds the target.
  virtual void Put(ArrayPtr& target, const Dims& positions, const ArrayPtr& values) = 0;
  // The same without lists of positions. `to` and `from` have the same sizes.
  virtual ArrayPtr TakeStrided(const ArrayPtr& array, const Strided& from);
  virtual void PutStrided(ArrayPtr& target, const Strided& to, const ArrayPtr& source, const Strided& from);
  // The same bits, cut into elements of another type.
  virtual ArrayPtr Reinterpret(const ArrayPtr& array, Type type) = 0;
  virtual Choices Decide(const ArrayPtr& array) = 0;
  // Integers in the order of the elements, with −0 below +0 if `total_order`. Nothing if a comparison of two
  // could be in doubt, or meet a NaN or a subnormal number. They spare each element so many comparisons.
  virtual std::optional<Dims> Ranks(const ArrayPtr& /*array*/, bool /*total_order*/, double /*comparisons*/) {
    return std::nullopt;
  }
};

// Hears what else a result may be. The defaults suit a domain of plain values, which has no doubts.
class OpenResults {
 public:
  virtual ~OpenResults() = default;
  // Whether the walk should look for results that HLO leaves open, and mark them.
  virtual bool marks_unspecified() const { return false; }
  // Whether a convolution's sums without its padding are to be allowed too.
  virtual bool may_skip_padding() const { return false; }
  // Whether the top k of a row that holds a NaN are left open.
  virtual bool may_misplace_nan_in_top_k() const { return false; }
  // Adds doubts[i] to element i.
  virtual void Mark(ArrayPtr& /*array*/, const std::vector<Doubt>& /*doubts*/) {}
  // Replaces elements by their alternatives. Each result has its own array of sources, and at one place all
  // take the same position in theirs. The default only marks the places.
  virtual void Allow(std::span<ArrayPtr> results, const Value& sources, const Alternatives& alternatives);
};

// Adds the arithmetic to those two.
class Domain : public Storage, public OpenResults {
 public:
  // Called before each instruction outside the scalar bodies of reduce and its kin.
  virtual void Begin(const Instruction& /*instruction*/) {}

  virtual ArrayPtr Map(const ScalarOp& op, std::span<const ArrayPtr> operands) = 0;
  // The sum (kAdd) or product (kMultiply) of each row of `length` float or complex terms. That is not zero.
  virtual ArrayPtr Fold(Opcode opcode, const ArrayPtr& terms, int64_t length) = 0;
  // The sum or product of one initial element and each run of floats, as cumsum needs, in time that is linear
  // in the terms. Null if the domain has no such way: the walk then gives Fold a copy of every run. Sharing
  // partial results fixes an order of operations, so by default only an exact domain does it.
  virtual ArrayPtr FoldRuns(Opcode opcode, const ArrayPtr& initial, const ArrayPtr& terms, const Runs& runs);
  // Row i of `rows` folded with initial[i], by any op that is associative and commutative. No size is zero.
  // The default copies them into the terms of a Fold, or halves the rows with Map if the op does not round.
  virtual ArrayPtr FoldRows(Opcode opcode, const ArrayPtr& initial, const ArrayPtr& rows);
  virtual ArrayPtr MatMul(const MatMulProblem& problem, const ArrayPtr& lhs, const ArrayPtr& rhs) = 0;
  virtual Value Call(const Routine& routine, const Value& operands) = 0;
  // For each i, an element that stands for all in [begins[i], ends[i]). Neither list decreases.
  virtual ArrayPtr Hull(const ArrayPtr& array, const Dims& begins, const Dims& /*ends*/) {
    return Take(array, begins);
  }

  // Runs steps that together are one instruction. A domain that rounds once per instruction overrides it.
  using Steps = std::function<Value(Domain&, const Value&)>;
  virtual Value AsOneInstruction(const Value& operands, const Steps& steps) { return steps(*this, operands); }
  // Gives such a step's result a narrower type. Unlike convert, this does not ask for rounding.
  virtual ArrayPtr Narrow(const ArrayPtr& array, Type type) {
    return array->type() == type ? array : Map({Opcode::kConvert, type}, Value{array});
  }
  // If so, formulas that are equal for real numbers give the same result.
  virtual bool is_exact() const { return false; }
};

}  // namespace hloracle
