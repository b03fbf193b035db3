// The answers that runs give where rounding, or a library, makes a choice.
#pragma once

#include "conformance/judge/reference/packed_errors.h"
#include "conformance/judge/sample/dependence.h"
#include "conformance/judge/verdict/calibration.h"

namespace hloracle {

// For each element of one output that flips, the values that it takes: tied indices, or the two neighbours of
// a rounding. They are kept as errors from the reference.
class AnswerSets {
 public:
  AnswerSets(const ExactOutput& exact, const OutputPath& path)
      : exact_(exact), is_amount_(path.quantises), is_discrete_(path.jumps || !IsInexact(exact.type())) {}

  void Add(const Literal& run);
  Dims ElementsWithFew() const;
  // The elements that no run explains, of those for which the sets are trusted(element, has few answers).
  Dims Unexplained(const Literal& answer, const std::function<bool(int64_t, bool)>& trusted) const;

 private:
  struct Flip {
    int64_t element;
    double error;
    double tolerance;
  };
  struct Set {
    int64_t element;
    double largest = 0;
    std::array<double, kFewAnswersSeen> errors{};  // the first few answers beside the reference's
    uint8_t count = 0;
    uint8_t recurring = 0;  // a bit for each

    bool has_few() const { return count < kFewAnswersSeen; }
    // Or `count`, if it is none of them.
    int PlaceOf(const Flip& flip) const;
  };
  // The elements that are not the reference's value, in order. It stops soon after `most`.
  std::vector<Flip> FlipsOf(const Literal& values, int64_t most) const;

  ExactOutput exact_;
  bool is_amount_;
  bool is_discrete_;  // until the first run shows floats that are more than rounded
  int runs_ = 0;
  double largest_ = 0;
  std::vector<Set> sets_;  // in the order of their elements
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
