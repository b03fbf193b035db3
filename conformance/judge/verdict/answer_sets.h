// The answers that runs give where rounding, or a library, makes a choice.
#pragma once

#include <unordered_map>

#include "conformance/judge/reference/packed_errors.h"
#include "conformance/judge/sample/dependence.h"

namespace hloracle {

// For each element of one output that flips, the values that it takes: tied indices, or the two neighbours of
// a rounding. They are kept as errors from the reference.
class AnswerSets {
 public:
  AnswerSets(const ExactOutput& exact, const OutputPath& path)
      : exact_(exact), is_amount_(path.quantises), is_discrete_(path.jumps || !IsInexact(exact.type())) {}

  void Add(const Literal& run);
  bool empty() const { return sets_.empty(); }
  bool HasFew(int64_t element) const;
  // The elements that no run explains, of those for which the sets are `trusted`.
  Dims Unexplained(const Literal& answer, const std::function<bool(int64_t)>& trusted) const;

 private:
  struct Answer {
    double error;
    bool recurs = false;
  };
  struct Set {
    std::vector<Answer> answers;  // the first few beside the reference's
    double largest = 0;
  };
  // Calls visit(element, error, tolerance) for each that is not the reference's value.
  template <typename Visit>
  void ForEachFlip(const Literal& values, const Visit& visit) const;

  ExactOutput exact_;
  bool is_amount_;
  bool is_discrete_;  // until the first run shows floats that are more than rounded
  int runs_ = 0;
  double largest_ = 0;
  std::unordered_map<int64_t, Set> sets_;
};

// The elements of one output that come in any order, as eigenvalues do.
class FreeOrder {
 public:
  explicit FreeOrder(const ExactOutput& exact) : exact_(exact) {}

  // Puts each row that is the reference's in another order into that one, and notes which elements moved.
  Literal Learn(Literal run);
  // The same for an answer, among those elements only.
  Literal Sorted(const Literal& answer) const;

 private:
  // For each element, the nearest of `values` in its row that is not taken.
  Dims Match(const Literal& values, const std::vector<bool>& may_move) const;

  ExactOutput exact_;
  std::vector<bool> moves_;  // empty while none has
};

}  // namespace hloracle
