// Foresees the precision that a deep program needs, from how fast its first products lose bits.
#pragma once

#include <cstdint>
#include <vector>

#include "interpreter/numerics/interval.h"

namespace hloracle {

// What is known of a program before it runs.
struct ProgramOutline {
  int64_t products = 0;  // those in a loop count once
  int precision = 53;    // of its widest result
};

class PrecisionForecast {
 public:
  PrecisionForecast(int64_t bits, ProgramOutline outline) : bits_(bits), outline_(outline) {}

  // Takes note of a product's result. Until `may_give_up`, the pass goes on whatever is left of its accuracy.
  void Observe(const std::vector<Interval>& product, bool may_give_up);
  // Whether bits were lost steadily until none was left, or half with most of the program to come. The rest
  // of such a pass only counts its products.
  bool has_given_up() const { return products_until_spent_ > 0; }
  void CountProduct() { ++products_; }
  // Throws LimitError if counting takes too long: on values that mean nothing, a loop need not end.
  void CountInstruction();

  // What would leave enough bits at the end, if the loss went on at that rate.
  int64_t NeededBits() const;

 private:
  int64_t bits_;
  ProgramOutline outline_;
  int64_t accuracy_ = bits_;  // of the latest product
  int64_t products_ = 0;
  int64_t products_until_spent_ = 0;
  int64_t instructions_left_ = 0;
  unsigned quarters_seen_ = 0;  // bit q: some product had between q and q + 1 quarters of the bits left
};

}  // namespace hloracle
