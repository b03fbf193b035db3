#include "reports/note.h"

#include <fmt/format.h>

#include <array>

namespace hloracle {

std::string CountOfElements(int64_t count) {
  return fmt::format("{} element{}", count, count == 1 ? "" : "s");
}

std::string NoteText(const Note& note) {
  constexpr auto kWords = std::to_array<std::string_view>({
      "{detail}",
      "subnormals were flushed to zero, as the contract allows; it shows in {elements}",
      "the reference is estimated in {detail}, not certified{agreement}; --reference certified uses the "
      "oracle",
      "the program is too large for a proven bound, so only the statistical test ran",
      "the samples ran on a part of {elements}, which gave the limits for all of them",
      "the oracle could not certify {elements}, which the error figures leave out",
      "the estimate could not settle {elements}, which the error figures leave out",
      "HLO leaves {elements} open, so they are not checked",
      "the allowed error of {elements} is too large to check them",
      "{detail} should be exactly zero, and rounding explains what is there",
      "the budget for {detail} has no published source: it was measured on the backend that the contract "
      "describes",
      "the program is ill-conditioned for these inputs: {detail}",
      "instructions were examined on one device and not on {count}, which shows no fault of a partitioner or "
      "a collective",
      "rounding adds up in the outputs of a deep program; with a backend in place of given outputs each step "
      "is judged, and `compare` sees another formula",
      "for {detail}, this vouches only for the formula that the program has, and not for the function itself",
  });
  return fmt::format(
      fmt::runtime(kWords.at(note.kind)), fmt::arg("detail", note.detail), fmt::arg("count", note.count),
      fmt::arg("elements", CountOfElements(note.count)),
      fmt::arg("agreement",
               note.count > 0 ? fmt::format(": a second run agrees to {} bits", note.count) : ""));
}

}  // namespace hloracle
