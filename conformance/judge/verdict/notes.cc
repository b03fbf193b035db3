#include "conformance/judge/verdict/notes.h"

#include <set>

#include "interpreter/support/error.h"
#include "interpreter/support/text.h"
#include "reports/wording.h"

namespace hloracle {
namespace {

// Whether it is a flush that explains why an element which passes is far from the exact value.
bool ShowsFlush(const ProvenElement& proven, const ExactOutput& exact, const Literal& values, int64_t i) {
  if (!proven.may_be_flushed && values.complex(i) != 0.0) return false;
  const long double distance = exact.Distance(values, i);
  const long double size = exact.Modulus(i);
  if (proven.is_open || !exact.is_certified(i) || distance <= exact.Spacing(i)) return false;
  const bool is_zeroed = values.complex(i) == 0.0 && size < FormatOf(values.type()).min_normal() && size > 0;
  return is_zeroed ||
         (proven.may_be_flushed && (proven.is_narrow || std::isinf(distance) || size < 0x1p-100L) &&
          distance > 64 * exact.Spacing(i));
}

int64_t CountFlushes(const AllowedOutputs& allowed, size_t output, const Literal& values) {
  const std::vector<ProvenElement>& proven = allowed.limits_of(output).proven();
  const ExactOutput exact = allowed.reference().Output(output);
  int64_t count = 0;
  for (int64_t i = 0; i < std::ssize(proven) && IsInexact(values.type()); ++i)
    count += ShowsFlush(proven[i], exact, values, i) ? 1 : 0;
  return count;
}

int64_t CountUncertified(const ExactOutput& exact) {
  int64_t count = 0;
  for (int64_t i = 0; i < exact.size(); ++i) count += exact.is_certified(i) ? 0 : 1;
  return count;
}

Note NoteOnEstimate(const AllowedOutputs& allowed) {
  double error = 0;
  for (size_t o = 0; o < allowed.reference().wide.size(); ++o) {
    error = std::max(error, allowed.limits_of(o).coverage().relative_reference_error);
    if (allowed.reference().errors[o].empty() && allowed.reference().wide[o].size() > 0) error = HUGE_VAL;
  }
  const int64_t bits = allowed.reference().result.bits;
  return {Note::kEstimated, error > 0 && error < HUGE_VAL ? static_cast<int64_t>(-std::log2(error)) : 0,
          bits == 0              ? "f64"
          : bits == kBitsOfPairs ? "pairs of f64"
                                 : "128 bits"};
}

std::vector<std::string> MeasuredBudgetsIn(const Module& module, const Contract& contract) {
  std::set<std::string> names;
  for (const Instruction* step : module.AllInstructions()) {
    if (!IsElementwise(step->opcode)) continue;
    const Type type = step->operand_shape(0).type;
    if (contract.BudgetOf(step->opcode, type).is_measured)
      names.insert(fmt::format("{} in {}", Name(step->opcode), Name(type)));
  }
  return {names.begin(), names.end()};
}

}  // namespace

std::vector<Note> NotesOnVerdict(const AllowedOutputs& allowed, const std::vector<Literal>& outputs,
                                 const Result& result) {
  int64_t flushed = 0;
  int64_t uncertified = 0;
  int64_t open = 0;
  int64_t too_noisy = 0;
  std::vector<std::string> zeros;
  for (size_t o = 0; o < outputs.size(); ++o) {
    const Coverage& coverage = allowed.limits_of(o).coverage();
    if (!allowed.reference().result.uncertified[o].empty())
      uncertified += CountUncertified(allowed.reference().Output(o));
    if (result.outputs[o].verdict != Verdict::kFail) flushed += CountFlushes(allowed, o, outputs[o]);
    if (result.outputs[o].verdict != Verdict::kPass) continue;
    open += coverage.open;
    too_noisy += outputs[o].size() - coverage.checked - coverage.constant - coverage.open;
    if (coverage.is_zero && !result.outputs[o].correct_bits) zeros.push_back(fmt::format("out{}", o));
  }
  const bool estimated = result.reference == ReferenceKind::kEstimated;
  const std::vector<std::string> measured = MeasuredBudgetsIn(allowed.module(), allowed.contract());
  std::vector<Note> notes{
      {Note::kFlushed, flushed},
      {Note::kNoBound, allowed.bound() == nullptr && !allowed.plan().margins.is_other ? 1 : 0},
      {Note::kPooled, allowed.pooled_elements()},
      {estimated ? Note::kUnsettled : Note::kUncertified, uncertified},
      {Note::kOpen, open},
      {Note::kTooNoisy, too_noisy},
      {Note::kZero, std::ssize(zeros), Join(zeros, ", ")},
      {Note::kMeasuredBudget, std::ssize(measured), Join(measured, ", ")}};
  std::erase_if(notes, [](const Note& note) { return note.count <= 0; });
  if (estimated) notes.insert(notes.begin(), NoteOnEstimate(allowed));
  return notes;
}

}  // namespace hloracle
