// Finds where two programs part by the content of their values, whatever the layout or tiling: the first
// value that the other does not compute, and that leads to none that it does.
#pragma once

#include <memory>
#include <vector>

#include "conformance/diagnose/compare/formula.h"
#include "conformance/diagnose/compare/pair.h"
#include "interpreter/support/buffers.h"

namespace hloracle {

// A Bloom filter of the sizes of numbers, cut to a length that keeps them apart.
class ValueSet {
 public:
  explicit ValueSet(double count);

  struct Match {
    int64_t seen = 0;  // numbers that say something: not short, tiny or a mask's fill
    int64_t missing = 0;
    int64_t computed = 0;  // of those seen, the ones that are too long to be a constant
  };

  void Add(const Literal& values);
  Match Find(const Literal& values) const;

 private:
  std::pair<size_t, uint64_t> PlaceOf(double size) const;
  // The filter is far larger than any cache.
  void Prefetch(std::span<const double> values) const;

  int key_bits_;
  BufferVector<uint64_t> words_;
};

// One array that one run of an instruction gave.
struct Computed {
  const Instruction* instruction;
  const Instruction* outermost_loop;  // or null
  Dims iteration;
  std::vector<size_t> operands;  // as numbers in the flow
  ValueSet::Match match;         // none are seen where it only moves or picks numbers
};

struct Parting {
  std::vector<Computed> flow;  // in the order of the run
  std::optional<size_t> first;

  // Those that the first depends on, the nearest first, and then the rest. Each instruction comes once.
  std::vector<size_t> Suspects() const;
};

class Partings {
 public:
  Partings(const ProgramPair& pair, const FormulaFinding& found);

  const ValueSet& values_of_before() const { return of_before_; }
  const Parting& after() const { return after_; }
  Parting Before() const;
  // The first value to which a repair of the second program gives a counterpart.
  Parting BeforeGiven(const ConstantValues& constants, const std::optional<Edit>& edit) const;

 private:
  const ProgramPair& pair_;
  const FormulaFinding& found_;
  ValueSet of_before_;
  ValueSet of_after_;
  Parting after_;
};

std::vector<LayerAgreement> AgreementByLayer(const Module& module, const Parting& parting);

}  // namespace hloracle
