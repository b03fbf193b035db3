// Cuts a program down to what some indices along one axis of its outputs depend on.
#pragma once

#include <functional>
#include <unordered_map>

#include "interpreter/hlo/module.h"

namespace hloracle {

// The first so many axes are worth trying.
inline constexpr int64_t kAxesToCut = 5;

struct Part {
  Module module;
  std::vector<Strided> places;  // of each of its outputs, within the whole one
};

// With its outputs in one flat tuple.
Module Flattened(Module module);

// About the elementwise steps of an instruction, from its shapes. Infinite for a loop, a call or a
// factorisation.
double WorkOf(const Instruction& each);

// Which values of a flattened module are cut, to one index in `step`. One that is needed in two ways stays
// whole, so that its users see the same roundings.
class Cuts {
 public:
  // The indices that are kept, of so many.
  using Indices = std::function<SliceDim(int64_t)>;

  Cuts(const Module& module, int64_t axis, int64_t step, const std::function<bool(const Shape&)>& is_large);

  // On the module that they were found in.
  Part CarryOut(Module module, const Indices& indices) const;

  int64_t step;
  double work = 0;
  double work_of_whole = 0;
  double reread = 0;                 // elements of whole operands of products
  int64_t shortest_run = INT64_MAX;  // of neighbours in what is kept of a matrix

 private:
  void Add(const Instruction& each, const Instruction& root);

  std::unordered_map<const Instruction*, int64_t> axes_;
  std::unordered_map<const Instruction*, Dims> of_operands_;
};

}  // namespace hloracle
