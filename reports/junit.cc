#include <fmt/core.h>

#include <pugixml.hpp>
#include <sstream>

#include "interpreter/support/text.h"
#include "reports/outputs.h"
#include "reports/renderings.h"
#include "reports/wording.h"

namespace hloracle {
namespace {

// XML cannot hold control characters or broken UTF-8, even escaped, and a runner's output may have both.
void SetXmlAttribute(pugi::xml_node node, const char* name, const std::string& value) {
  node.append_attribute(name) = ForDisplay(value).c_str();
}

class JunitWriter {
 public:
  JunitWriter() : root_(document_.append_child("testsuites")) { Open(root_, "hloracle"); }

  // `outcome` is JUnit's: "failure", "error", "skipped", or empty for a pass. `output` is shown whatever the
  // outcome.
  void Add(const std::string& suite_name, const std::string& name, const std::string& outcome,
           const std::string& message, std::vector<std::string> details, const std::string& output = "") {
    pugi::xml_node& suite = suites_[suite_name];
    if (!suite) Open(suite = root_.append_child("testsuite"), suite_name);
    pugi::xml_node test = suite.append_child("testcase");
    SetXmlAttribute(test, "classname", suite_name);
    // GitLab keeps one test of each name, and shows an outcome's text but not its message.
    const int count = ++names_[{suite_name, name}];
    SetXmlAttribute(test, "name", count == 1 ? name : fmt::format("{} #{}", name, count));
    details.insert(details.begin(), message);
    Count(suite, "tests");
    if (!outcome.empty()) {
      Count(suite, outcome == "skipped" ? outcome : outcome + "s");
      pugi::xml_node node = test.append_child(outcome.c_str());
      SetXmlAttribute(node, "message", message);
      node.text() = ForDisplay(Join(details, "\n")).c_str();
    }
    if (!output.empty()) test.append_child("system-out").text() = ForDisplay(output).c_str();
  }

  std::string Text() const {
    std::ostringstream text;
    document_.save(text, "  ");
    return text.str();
  }

 private:
  static void Open(pugi::xml_node node, const std::string& name) {
    SetXmlAttribute(node, "name", name);
    for (const char* counter : {"tests", "failures", "errors", "skipped"}) node.append_attribute(counter) = 0;
  }

  void Count(pugi::xml_node suite, const std::string& counter) {
    for (const pugi::xml_node node : {suite, root_})
      node.attribute(counter.c_str()) = node.attribute(counter.c_str()).as_int() + 1;
  }

  pugi::xml_document document_;
  pugi::xml_node root_;
  std::map<std::string, pugi::xml_node> suites_;
  std::map<std::pair<std::string, std::string>, int> names_;
};

std::string JunitOutcome(Verdict verdict, bool needs_attention) {
  if (needs_attention) return verdict == Verdict::kError ? "error" : "failure";
  return verdict == Verdict::kPass ? "" : "skipped";
}

std::string JunitOutput(const Result& result) {
  constexpr size_t kMostOutputs = 10;
  if (result.outputs.empty()) return "";
  std::string text = VerdictText(result) + "\n";
  if (result.origin) text += "origin: " + OriginText(*result.origin) + "\n";
  if (result.outputs.size() == 1) return text;
  const std::vector<size_t> shown = NotableOutputs(result, kMostOutputs);
  return text + AlignedTable(OutputRows(result, shown)) + OtherOutputsText(result, shown);
}

}  // namespace

std::string ToJunit(const Run& run) {
  JunitWriter writer;
  for (const Result& result : run.results) {
    const bool known = result.comparison && result.comparison->standing == Standing::kKnownFailure &&
                       result.comparison->expected;
    writer.Add(BackendLabel(result), fmt::format("{} at {}", result.case_name, result.precision),
               JunitOutcome(result.verdict, NeedsAttention(result)),
               known ? "known failure: " + result.comparison->expected->reason : Complaint(result),
               DetailLines(result), JunitOutput(result));
  }
  for (const Sweep& sweep : run.sweeps) {
    writer.Add(BackendLabel(sweep), fmt::format("sweep {} {}", sweep.op, sweep.type),
               JunitOutcome(sweep.verdict, IsFailure(sweep.verdict)), sweep.message,
               {"replay: " + sweep.replay});
  }
  for (const std::string& gap : run.gaps) writer.Add("hloracle", "the run is whole", "error", gap, {});
  return writer.Text();
}

}  // namespace hloracle
