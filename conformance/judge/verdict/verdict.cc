#include "conformance/judge/verdict/verdict.h"

#include <cfloat>

#include "conformance/judge/verdict/element_report.h"
#include "conformance/judge/verdict/notes.h"
#include "interpreter/support/error.h"
#include "interpreter/support/watch.h"

namespace hloracle {
namespace {

struct JudgedOutput {
  OutputResult result;
  bool is_proven = false;
  ErrorFigures figures;
  std::vector<int64_t> faulty;  // a few of the elements that fail
};

double AsDouble(long double value) { return static_cast<double>(std::min<long double>(value, DBL_MAX)); }

// The few with the largest errors.
std::vector<int64_t> WorstBreaches(const std::vector<Breach>& breaches, const ExactOutput& exact,
                                   const Literal& values) {
  std::vector<std::pair<long double, int64_t>> ranked;
  for (int64_t i = 0; i < std::ssize(breaches); ++i) {
    if (breaches[i] != Breach::kNone) ranked.emplace_back(-exact.Distance(values, i) / exact.Spacing(i), i);
  }
  const auto end = ranked.begin() + std::min<ptrdiff_t>(ErrorFigures::kWorstKept, std::ssize(ranked));
  std::partial_sort(ranked.begin(), end, ranked.end());
  std::vector<int64_t> elements;
  for (auto each = ranked.begin(); each != end; ++each) elements.push_back(each->second);
  return elements;
}

std::string BreachText(const std::vector<Breach>& breaches, int64_t count) {
  const std::string among = fmt::format("{} of {}", count, CountOfElements(std::ssize(breaches)));
  if (std::ranges::count(breaches, Breach::kOutsideRange) > 0)
    return among + " outside what the contract allows";
  if (std::ranges::count(breaches, Breach::kNotAChoice) > 0)
    return among + " not among the answers that HLO leaves open";
  return "the residual is larger than the contract allows in " + CountOfElements(count);
}

std::string UntypicalText(const UntypicalErrors& found, int64_t elements) {
  if (!found.group) {
    return fmt::format("{} of {} far beyond the error of executions that keep the contract",
                       found.elements.size(), CountOfElements(elements));
  }
  return fmt::format("the RMS error{} is {:.3g} times the limit set by executions that keep the contract",
                     found.group->place.empty() ? "" : " of " + found.group->place, found.group->ratio);
}

// Why an output that breaks no test is inconclusive, or nothing.
std::string Shortfall(const Coverage& coverage, int64_t elements, double min_bits) {
  const int64_t unchecked = elements - coverage.constant - coverage.checked;
  if (unchecked > coverage.checked) {
    const std::string share =
        coverage.checked == 0 ? "no test could have failed" : "most of it is not checked";
    return 2 * coverage.open >= unchecked
               ? "HLO leaves this result open for these inputs, so " + share
               : "the contract allows errors as large as the result itself, so " + share;
  }
  if (!coverage.bits || *coverage.bits >= min_bits) return "";
  return fmt::format("it is checked to {:.1f} bits, and --min-bits asks for {:g}", *coverage.bits, min_bits);
}

JudgedOutput JudgeOutput(const OutputLimits& limits, const ExactOutput& exact, const ExactOutput& unrounded,
                         const Literal& values, const std::vector<Breach>& breaches, double min_bits) {
  const Coverage& coverage = limits.coverage();
  std::vector<bool> open;
  for (const ProvenElement& element : limits.proven()) open.push_back(element.is_open);
  JudgedOutput judged{.figures = MeasureErrors(exact, values, open)};
  OutputResult& result = judged.result = {.shape = values.shape().ToStringWithoutLayout(),
                                          .verdict = Verdict::kFail,
                                          .elements = values.size(),
                                          .checked_elements = coverage.checked,
                                          .constant_elements = coverage.constant,
                                          .checked_bits = coverage.bits,
                                          .correct_bits = judged.figures.correct_bits()};
  if (judged.figures.count > 0) result.max_ulp = AsDouble(judged.figures.max_ulp);

  result.failed_elements = std::ssize(breaches) - std::ranges::count(breaches, Breach::kNone);
  if (result.failed_elements > 0) {
    judged.is_proven = true;
    judged.faulty = WorstBreaches(breaches, exact, values);
    result.message = BreachText(breaches, result.failed_elements);
  } else if (const UntypicalErrors found = limits.Test(values); !found.elements.empty() || found.group) {
    judged.faulty = found.elements.empty() ? Dims{found.worst_in_group} : found.elements;
    judged.faulty.resize(std::min(judged.faulty.size(), ErrorFigures::kWorstKept));
    result.failed_elements = std::ssize(found.elements);
    result.message = UntypicalText(found, values.size());
  } else {
    result.message = Shortfall(coverage, values.size(), min_bits);
    result.verdict = result.message.empty() ? Verdict::kPass : Verdict::kInconclusive;
  }
  // The two figures of a pass are of the same elements.
  const bool has_unchecked =
      result.verdict == Verdict::kPass && coverage.checked + coverage.constant < values.size();
  std::vector<bool> left_out = has_unchecked ? std::vector<bool>(values.size()) : std::move(open);
  for (int64_t i = 0; has_unchecked && i < values.size(); ++i) left_out[i] = limits.IsUnchecked(i);
  if (result.correct_bits && (has_unchecked || !unrounded.Is(exact)))
    result.correct_bits = MeasureErrors(unrounded, values, left_out).correct_bits();
  return judged;
}

void KeepLeast(std::optional<double>& least, std::optional<double> next) {
  if (next) least = std::min(least.value_or(*next), *next);
}

void SumUpFigures(const std::vector<JudgedOutput>& outputs, Result& result) {
  int64_t count = 0;
  long double total_ulp = 0;
  for (const auto& [output, is_proven, figures, faulty] : outputs) {
    result.outputs.push_back(output);
    result.elements += output.elements;
    result.failed_elements += output.failed_elements;
    result.nonfinite_mismatches += figures.nonfinite_mismatches;
    KeepLeast(result.correct_bits, output.correct_bits);
    KeepLeast(result.checked_bits, output.checked_bits);
    if (figures.count == 0) continue;
    count += figures.count;
    total_ulp += figures.total_ulp;
    result.max_ulp = std::max(result.max_ulp, output.max_ulp);
    result.ulp_histogram.resize(figures.histogram.size());
    std::ranges::transform(figures.histogram, result.ulp_histogram, result.ulp_histogram.begin(),
                           std::plus<>());
  }
  if (count > 0) result.mean_ulp = AsDouble(total_ulp / count);
}

void TakeWorstVerdict(const std::vector<JudgedOutput>& outputs, Result& result) {
  if (outputs.empty()) {
    result.verdict = Verdict::kInconclusive;
    result.message = "there are no outputs to compare";
    return;
  }
  const auto severity = [](const JudgedOutput& output) {
    return std::tuple(output.is_proven, output.result.verdict == Verdict::kFail,
                      output.result.verdict != Verdict::kPass);
  };
  const auto worst = std::ranges::max_element(outputs, {}, severity);
  result.verdict = worst->result.verdict;
  result.message = worst->result.message;
  if (result.verdict == Verdict::kFail)
    result.evidence = worst->is_proven ? Evidence::kProven : Evidence::kStatistical;
  if (outputs.size() == 1 || result.verdict == Verdict::kPass) return;
  const auto others = std::ranges::count(result.outputs, result.verdict, &OutputResult::verdict) - 1;
  result.message =
      fmt::format("out{}: {}{}", worst - outputs.begin(), result.message,
                  others > 0 ? fmt::format(" (and {} more of the {} outputs)", others, outputs.size()) : "");
}

// Failing elements first, those that are proven wrong before the rest, and then by their error.
std::vector<ElementReport> WorstElements(const AllowedOutputs& allowed, const std::vector<Literal>& outputs,
                                         const std::vector<JudgedOutput>& judged) {
  std::vector<std::tuple<int, long double, size_t, int64_t>> ranked;
  for (size_t o = 0; o < outputs.size(); ++o) {
    const ExactOutput exact = allowed.reference().Output(o);
    for (const int64_t i : judged[o].faulty)
      ranked.emplace_back(judged[o].is_proven ? 0 : 1, -exact.Distance(outputs[o], i) / exact.Spacing(i), o,
                          i);
    for (const RankedElement& each : judged[o].figures.worst) {
      if (!Contains(judged[o].faulty, each.element)) ranked.emplace_back(2, -each.ulp, o, each.element);
    }
  }
  std::ranges::sort(ranked);
  ranked.resize(std::min(ranked.size(), ErrorFigures::kWorstKept));
  std::vector<ElementReport> worst;
  for (const auto& [kind, ulp, o, i] : ranked) worst.push_back(DescribeElement(allowed, o, outputs[o], i));
  return worst;
}

}  // namespace

Result DecideVerdicts(AllowedOutputs& allowed, const Reference& unrounded,
                      const std::vector<Literal>& answers, const JudgeOptions& judging) {
  const Stage stage("judging the outputs");
  const std::vector<std::vector<Breach>> breaches = allowed.bound() != nullptr
                                                        ? allowed.bound()->Test(answers)
                                                        : std::vector<std::vector<Breach>>(answers.size());
  const std::vector<Literal> outputs = allowed.InOrderOfReference(answers);
  for (size_t o = 0; o < outputs.size(); ++o) {
    if (std::ranges::count(breaches[o], Breach::kNone) == std::ssize(breaches[o]))
      allowed.SearchFor(o, outputs[o]);
  }
  std::vector<JudgedOutput> judged(outputs.size());
  ParallelFor(std::ssize(outputs), 2, [&](int64_t begin, int64_t end) {
    for (int64_t o = begin; o < end; ++o)
      judged[o] = JudgeOutput(allowed.limits_of(o), allowed.reference().Output(o), unrounded.Output(o),
                              outputs[o], breaches[o], judging.LeastBits(outputs[o].type()));
  });
  // A piece of a program has no unrounded reference.
  for (size_t o = 0; o < outputs.size() && judging.effort == 1; ++o) {
    OutputResult& output = judged[o].result;
    output.logits = allowed.AsLogits(o, unrounded.Output(o), outputs[o]);
    if (output.verdict == Verdict::kFail) continue;
    if (std::string fault = allowed.QuietFaultIn(o, unrounded.Output(o), outputs[o]); !fault.empty()) {
      output.verdict = Verdict::kFail;
      output.message = std::move(fault);
    }
  }
  Result result{.reference = allowed.reference().kind};
  SumUpFigures(judged, result);
  TakeWorstVerdict(judged, result);
  if (result.verdict == Verdict::kFail && allowed.plan().margins.is_other)
    result.evidence = result.nonfinite_mismatches > 0 ? Evidence::kRange : Evidence::kRounding;
  result.worst = WorstElements(allowed, outputs, judged);
  result.notes = NotesOnVerdict(allowed, outputs, result);
  return result;
}

}  // namespace hloracle
