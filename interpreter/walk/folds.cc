#include "interpreter/walk/folds.h"

#include <array>

#include "interpreter/walk/ops.h"

namespace hloracle::ops {
namespace {

// array[at[i]] = op(array[at[i]], source[from[i]]).
void FoldInto(Domain& domain, Opcode opcode, ArrayPtr& array, const Dims& at, const ArrayPtr& source,
              const Dims& from) {
  if (at.empty()) return;
  const ArrayPtr folded = Apply(domain, opcode, {domain.Take(source, from), domain.Take(array, at)});
  domain.Put(array, at, folded);
}

// Lists of terms, each to be replaced by its running fold.
struct RunningFolds {
  Dims positions;
  Dims offsets{0};

  // Returns where the list starts.
  int64_t Add(int64_t first, int64_t count, int64_t step) {
    for (int64_t i = 0; i < count; ++i) positions.push_back(first + i * step);
    offsets.push_back(std::ssize(positions));
    return offsets.back() - count;
  }

  // Brent and Kung's prefix network: up a binary tree, and down again.
  ArrayPtr Evaluate(Domain& domain, Opcode opcode, const ArrayPtr& terms) const {
    ArrayPtr values = domain.Take(terms, positions);
    const auto pass = [&](int64_t first, int64_t gap) {
      Dims at;
      for (size_t list = 0; list + 1 < offsets.size(); ++list) {
        for (int64_t i = offsets[list] + first; i < offsets[list + 1]; i += 2 * gap) at.push_back(i);
      }
      FoldInto(domain, opcode, values, at, values, OuterSum(at, {-gap}));
      return !at.empty();
    };
    int64_t gap = 1;
    while (pass(2 * gap - 1, gap)) gap *= 2;
    for (gap /= 2; gap > 0; gap /= 2) pass(3 * gap - 1, gap);
    return values;
  }
};

}  // namespace

bool FoldRounds(Opcode opcode, Type type) {
  return IsInexact(type) && (opcode == Opcode::kAdd || opcode == Opcode::kMultiply);
}

ArrayPtr FoldRowsAsTerms(Domain& domain, Opcode opcode, const ArrayPtr& initial, const ArrayPtr& rows) {
  const int64_t count = initial->size();
  const int64_t length = rows->size() / count;
  ArrayPtr terms = domain.TakeStrided(initial, {{count, length + 1}, {1, 0}});
  domain.PutStrided(terms, {{count, length}, {length + 1, 1}, 1}, rows, Strided::Dense({count, length}));
  return domain.Fold(opcode, terms, length + 1);
}

ArrayPtr FoldRowsInHalves(Domain& domain, Opcode opcode, const ArrayPtr& initial, const ArrayPtr& rows) {
  const int64_t count = initial->size();
  ArrayPtr folded = initial;
  ArrayPtr rest = rows;
  for (int64_t length = rows->size() / count; length > 0; length /= 2) {
    const auto columns = [&](int64_t first, int64_t width) {
      return domain.TakeStrided(rest, {{count, width}, {length, 1}, first});
    };
    if (length % 2 == 1) folded = Apply(domain, opcode, {folded, columns(length - 1, 1)});
    if (length > 1) rest = Apply(domain, opcode, {columns(0, length / 2), columns(length / 2, length / 2)});
  }
  return folded;
}

// The runs that reach across one cut are each a fold leftwards from it and a fold rightwards (van Herk; Gil
// and Werman). A cut is put at the end of the first run that is left, so a term is in at most two such folds.
ArrayPtr FoldRunsShared(Domain& domain, Opcode opcode, const ArrayPtr& initial, const ArrayPtr& terms,
                        const Runs& runs, const RunningFold& running) {
  const int64_t count = std::ssize(runs.begins);
  RunningFolds folds;
  std::array<Dims, 2> users;  // the runs that have a part on the left of their cut, and on the right
  std::array<Dims, 2> parts;
  for (int64_t first = 0, last = 0; first < count; first = last) {
    const int64_t cut = runs.ends[first];
    while (last < count && runs.begins[last] <= cut) ++last;
    const std::array starts{folds.Add(cut - 1, cut - runs.begins[first], -1),
                            folds.Add(cut, runs.ends[last - 1] - cut, 1)};
    for (int64_t run = first; run < last; ++run) {
      const std::array lengths{cut - runs.begins[run], runs.ends[run] - cut};
      for (size_t side = 0; side < 2; ++side) {
        if (lengths[side] == 0) continue;
        users[side].push_back(run);
        parts[side].push_back(starts[side] + lengths[side] - 1);
      }
    }
  }
  const ArrayPtr partial = running ? running(domain.Take(terms, folds.positions), folds.offsets)
                                   : folds.Evaluate(domain, opcode, terms);
  ArrayPtr result = Repeat(domain, initial, count);
  for (size_t side = 0; side < 2; ++side) FoldInto(domain, opcode, result, users[side], partial, parts[side]);
  return result;
}

}  // namespace hloracle::ops
