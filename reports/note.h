// What a reader of a verdict should know besides. A results file keeps only the words.
#pragma once

#include <cstdint>
#include <string>

namespace hloracle {

struct Note {
  enum Kind : uint8_t {
    kText,  // the detail is all of it
    kFlushed,
    kEstimated,  // the detail is the arithmetic, and the count how many bits a second run agrees to
    kNoBound,
    kPooled,
    kUncertified,
    kUnsettled,
    kOpen,
    kTooNoisy,
    kZero,            // the detail lists the outputs
    kMeasuredBudget,  // the detail lists the functions
    kIllConditioned,  // the detail says where the bits are lost
    kOnOneDevice,     // the count is of the devices
    kNeedsSteps,
    kFormulaOnly,  // the detail lists the functions
  };

  Note() = default;
  Note(std::string text) : detail(std::move(text)) {}  // NOLINT(*-explicit-*)
  Note(Kind what, int64_t number, std::string words = "")
      : kind(what), count(number), detail(std::move(words)) {}

  Kind kind = kText;
  int64_t count = 0;  // of elements, unless the kind says otherwise
  std::string detail;
};

std::string NoteText(const Note& note);
// "1 element", "2 elements"
std::string CountOfElements(int64_t count);

}  // namespace hloracle
