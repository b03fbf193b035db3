// Folds by one associative and commutative op, made of a domain's other steps.
#pragma once

#include "interpreter/walk/domain.h"

namespace hloracle::ops {

// Whether the order of a fold can change its result.
bool FoldRounds(Opcode opcode, Type type);

// Two ways to Domain::FoldRows: with Fold, and with Map.
ArrayPtr FoldRowsAsTerms(Domain& domain, Opcode opcode, const ArrayPtr& initial, const ArrayPtr& rows);
ArrayPtr FoldRowsInHalves(Domain& domain, Opcode opcode, const ArrayPtr& initial, const ArrayPtr& rows);

// Replaces the terms of each list [offsets[i], offsets[i+1]) by their running fold.
using RunningFold = std::function<ArrayPtr(const ArrayPtr& terms, const Dims& offsets)>;

// Domain::FoldRuns with a few operations for each term and each run. By default it folds in a tree, by Map.
ArrayPtr FoldRunsShared(Domain& domain, Opcode opcode, const ArrayPtr& initial, const ArrayPtr& terms,
                        const Runs& runs, const RunningFold& running = nullptr);

}  // namespace hloracle::ops
