// Every constant that a statistical limit rests on. None is a theorem. judge_score measures them together,
// as docs/measurements.md says: a looser value misses mutants, and a tighter one raises false alarms.
#pragma once

#include <cstdint>
#include <optional>

#include "conformance/judge/sample/style.h"

namespace hloracle {

// The least factors by which a backend may exceed the worst sample: over a whole output, and in one element.
// A function may use all of its budget where the samples use about half, and that needs 2.
inline constexpr double kRmsFactor = 3;
inline constexpr double kElementFactor = 8;
// What a part's own samples make of the first, for the whole output and for the limits of its groups.
struct PooledFactors {
  double whole = 0;
  double groups = 0;
  bool operator==(const PooledFactors&) const = default;
};
// Those factors for each kind of answer.
struct Margins {
  double rms = kRmsFactor;
  double element = kElementFactor;
  // It is of another program, which rounds in other places. So its errors count from the unrounded value, and
  // no bound is proven.
  bool is_other = false;
  bool floors_elements = false;  // none is held to less than a typical one's error
  // What that program may do to the operands of a product, if bf16 or f16 goes in or comes out.
  enum Operands : uint8_t { kKeeps, kRounds, kRescales } operands = kKeeps;
  // Two samples, and factors that make no allowance for that. So only a pass means anything.
  bool is_first_look = false;
  // The factor on the error within rows, in a deep program of a narrow type. 0 leaves out the quiet tests.
  double rows = 0;
  // The errors are pooled from a part, so only a pass means anything.
  std::optional<PooledFactors> pooled;

  bool operator==(const Margins&) const = default;
};
inline constexpr Margins kOfExecution{.rows = 1.1};
inline constexpr Margins kOfWideProgram{.is_other = true};
inline constexpr Margins kOfNarrowProgram{2, 16, true, true, Margins::kRounds, false, 1.2};
// A wrong element has shown in the formula, so this limit is there for overflows alone.
inline constexpr Margins kOfSameFormula{2, 1024, true, true};
// From the unrounded value, twice the samples' error is within kRmsFactor times that from the exact one.
inline constexpr Margins kOfOwnExecution{2, kElementFactor, true, true};
// A search picks the worst of many inputs, on which sound programs differ by more.
inline constexpr Margins kOnSearchedInputs{8, 1024, true, true, Margins::kRescales};

// With few samples the factors rise, until normal errors would break a limit with this chance.
inline constexpr double kFalseAlarmChance = 1e-5;
// With fewer rows or channels, they say too little about each other.
inline constexpr int64_t kFewestGroupsToPool = 16;

// A program is deep if it runs so many instructions. The error within its rows may be this many standard
// deviations above that of the calibrated runs, before the margin.
inline constexpr int64_t kDeepInstructions = 256;
inline constexpr double kDeviationsOfRows = 4;
inline constexpr double kLeastDeviation = 0.025;
// So many directions are left out of each row, and no row counts for more than this times its usual error.
inline constexpr int64_t kLoudDirections = 32;
inline constexpr double kMostOfOneRow = 2;
// The slope is tested on so many elements or more, and never held to less than this share of the unit
// roundoff. Truncation gives 0.7 of it. Later steps may magnify a function's bias by the gain.
inline constexpr int64_t kFewestForSlope = 256;
inline constexpr double kLeastSlope = 0.25;
inline constexpr double kGainOfBias = 64;

// The weights of a stress run's errors. A flip is as large under stress as without, so it counts in full once
// kRmsFactor is applied. Behind a kink, errors grow with the noise, and are scaled back.
inline constexpr double kWeightOfFlips = 0.4;
inline constexpr double kWeightBehindKinks = 1 / kStressNoise;
// An element has flipped in some run if its error is this far above that of nine in ten others.
inline constexpr double kFlipFactor = 64;

// An element to which the runs give no more values than this must be one of them. Before an answer fails for
// that, so many further runs look for it: one of four equally likely values is missed with a chance of 10⁻⁸.
inline constexpr int kFewAnswersSeen = 4;
inline constexpr int kSearchRuns = 64;

// An element may exceed the pooled error of its like by this, where its own six samples would allow about
// 100.
inline constexpr double kPooledFactor = 24;
// Pooling would loosen the limit of an element that errs so many times less than its like. A part may have
// this share of such elements.
inline constexpr double kQuietElement = 8;
inline constexpr double kMostQuietElements = 1.0 / 16;
// Each row and channel of a part should allow this share of the pooled errors that the whole output does. The
// pooled limits of rows and channels are tightened by as much as one falls short, up to a point.
inline constexpr double kNearlyAllowed = 0.9;
inline constexpr double kMostTightening = 1.5;

// A proven set this narrow needs no samples, whose limit is never below kElementFactor half spacings.
inline constexpr double kSettledUlps = kElementFactor / 2;
// Beyond this share of the worst sample's error, an estimate's own error could change a verdict.
inline constexpr double kMostReferenceError = 1.0 / 16;

}  // namespace hloracle
