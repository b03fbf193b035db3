#include "python/native/operations.h"

#include "backends/compiled/compiled_backend.h"
#include "backends/layout/account.h"
#include "conformance/cases/inputs/call_meanings.h"
#include "conformance/cases/suite/environment.h"
#include "conformance/diagnose/blame/recording.h"
#include "conformance/diagnose/reduce/case_folder.h"
#include "conformance/judge/verdict/other_program.h"
#include "conformance/judge/verdict/room.h"
#include "conformance/tools/sweep/sweep.h"
#include "interpreter/hlo/npy.h"
#include "interpreter/hlo/printer.h"
#include "interpreter/support/files.h"
#include "interpreter/walk/walker.h"
#include "reports/json.h"
#include "reports/renderings.h"
#include "reports/summary_text.h"

namespace hloracle::python {
namespace {

std::string RunOf(Result result, Backend* backend = nullptr) {
  Run run{.results = {std::move(result)}};
  if (backend != nullptr) run.environments[backend->Info().name] = EnvironmentOf(backend->Info());
  return ToJson(run);
}

ReduceOptions Reducing(const std::filesystem::path& out, double seconds, const Settings& settings) {
  return {
      .out = out, .level = settings.level, .budget_seconds = seconds, .contract_source = settings.contract};
}

}  // namespace

Harness OpenText(const std::string& text, std::optional<Arrays> arguments, const Settings& settings) {
  const Work work(settings);
  Module module = ParseModule(text, "<hlo>", settings.limits());
  for (const std::string& meaning : settings.inputs.custom_calls)
    AddCallMeaning(module, meaning, settings.limits());
  if (settings.inputs.must_run) CheckRunnable(module, settings.limits());
  if (settings.inputs.for_judging) CheckRoomToJudge(module, settings.limits());
  if (!arguments) arguments = GenerateInputs(module, settings.inputs.kind, settings.inputs.seed);
  return {module, *std::move(arguments), {settings.Checking()}};
}

Harness OpenFile(const std::filesystem::path& path, std::optional<Arrays> arguments,
                 const Settings& settings) {
  const Work work(settings);
  CaseOptions inputs = settings.inputs;
  inputs.generate |= arguments.has_value();
  Harness stored = Harness::Load(path, inputs, {settings.Checking()});
  if (!arguments) return stored;
  return {stored.loaded().module, *std::move(arguments), {settings.Checking()}};
}

Harness WithOutputs(const Harness& harness, const std::vector<size_t>& numbers, const Settings& settings) {
  Module module = harness.loaded().module;
  KeepResults(module, {numbers.begin(), numbers.end()});
  return {module, harness.loaded().arguments, {settings.Checking()}};
}

Harness WithResultTypes(const Harness& harness, const std::vector<std::string>& types,
                        const Settings& settings) {
  std::vector<Type> named;
  for (const std::string& name : types) named.push_back(TypeNamed(name).value_or(Type::kPred));
  Module module = harness.loaded().module;
  NarrowResults(module, named);
  return {module, harness.loaded().arguments, {settings.Checking()}};
}

void SaveWithArguments(const Harness& harness, const Arrays& last, const std::filesystem::path& folder) {
  Case saved = harness.loaded();
  std::ranges::copy_backward(last, saved.arguments.end());
  WriteCase(folder, saved);
}

void SaveCase(const Harness& harness, const Arrays& outputs, const std::filesystem::path& folder) {
  WriteArrays(folder, "actual", outputs);
  WriteCase(folder, harness.loaded());
}

std::tuple<Arrays, int64_t> Exact(const Harness& harness, const Settings& settings) {
  const Work work(settings);
  OracleResult result = harness.RunOracle();
  return {std::move(result.outputs), result.uncertified_count};
}

std::string Check(Harness& harness, const BackendChoice& choice, const Settings& settings) {
  const Work work(settings);
  const auto backend = OpenBackend(choice, settings, &harness.loaded());
  return RunOf(harness.Check(*backend, settings.level), backend.get());
}

std::string CheckActual(Harness& harness, const Arrays& outputs, const Settings& settings) {
  const Work work(settings);
  return RunOf(harness.Check(outputs, LoadContract(settings.contract), settings.level));
}

std::string Explain(const Harness& harness, const BackendChoice& choice, const Settings& settings) {
  const Work work(settings);
  const auto backend = OpenBackend(choice, settings, &harness.loaded());
  return RunOf(harness.Explain(*backend, settings.level, {.trace = settings.check.trace}), backend.get());
}

std::string Bisect(Harness& harness, const BackendChoice& choice, const std::filesystem::path& out,
                   double reduce_seconds, double flag_seconds, const Settings& settings) {
  const Work work(settings);
  if (!out.empty()) CheckOutputFolder(out);
  const auto backend = OpenBackend(choice, settings);
  const BisectOptions options{.flag_seconds = flag_seconds,
                              .reduce = Reducing(out, reduce_seconds, settings)};
  return RunOf(harness.Bisect(*backend, options), backend.get());
}

std::tuple<std::string, Arrays> Compare(const Harness& before, const Harness& after,
                                        const std::optional<std::vector<std::string>>& more_inputs,
                                        bool search, std::optional<size_t> shared,
                                        const std::optional<BackendChoice>& choice,
                                        const Settings& settings) {
  const Work work(settings);
  const auto backend = choice ? OpenBackend(*choice, settings, &after.loaded()) : nullptr;
  CompareOptions options{.seed = settings.inputs.seed,
                         .search = search,
                         .backend = backend.get(),
                         .shared_arguments = shared.value_or(0)};
  if (shared) options.arguments_of_after = after.loaded().arguments;
  if (!more_inputs) options.more_inputs = UsualComparisonInputs();
  for (const std::string& kind : more_inputs.value_or(std::vector<std::string>{}))
    options.more_inputs.push_back(InputKindNamed(kind));
  Arrays arguments;
  Result result = before.Compare(after.loaded().module, LoadContract(settings.contract), options, &arguments);
  result.backend = "compared:" + ForDisplay(after.loaded().name);
  arguments.erase(arguments.begin(),
                  arguments.end() - static_cast<ptrdiff_t>(shared.value_or(arguments.size())));
  return {RunOf(std::move(result), backend.get()), std::move(arguments)};
}

std::string CheckGradient(const Harness& function,
                          const std::vector<std::tuple<bool, const Harness*>>& derivatives,
                          const std::vector<size_t>& varied, const std::vector<std::string>& names,
                          bool conjugates, const Settings& settings) {
  const Work work(settings);
  std::vector<Derivative> given;
  for (const auto& [is_forward, harness] : derivatives)
    given.push_back({is_forward ? Derivative::kForward : Derivative::kReverse, harness->loaded().module,
                     harness->loaded().arguments});
  return RunOf(function.CheckGradient(given, {varied, names, conjugates, settings.inputs.seed}));
}

Reduction Reduce(const Harness& harness, const BackendChoice& choice, const std::filesystem::path& out,
                 double budget_seconds, bool copies, const Settings& settings) {
  const Work work(settings);
  ReduceOptions options = Reducing(out, budget_seconds, settings);
  options.copies = copies;
  return harness.Reduce(*OpenBackend(choice, settings), options);
}

std::tuple<std::string, std::string, std::string> AdviseLevels(const Harness& harness,
                                                               const BackendChoice& choice,
                                                               const AdviseOptions& options,
                                                               const std::filesystem::path& out,
                                                               const Settings& settings) {
  const Work work(settings);
  if (!out.empty()) CheckAdviceFolder(out);
  const Advice advice = harness.Advise(*OpenBackend(choice, settings), options);
  if (!out.empty() && advice.reached) WriteAdvice(out, advice, harness.loaded().arguments);
  return {AdviceJson(advice), AdviceText(advice), ToString(advice.module)};
}

std::string SweepOp(const std::string& op, const std::string& type, const Harness* program,
                    const BackendChoice& choice, std::optional<int64_t> samples, bool exhaustive,
                    std::optional<std::tuple<double, double>> domain, const Settings& settings) {
  const Work work(settings);
  const SweptFunction function =
      program != nullptr ? SweptFunction(program->loaded().module, op) : SweptFunction(op, type);
  SweepOptions options{.samples = samples,
                       .seed = settings.inputs.seed,
                       .exhaustive = exhaustive,
                       .contract = settings.Checking().contract,
                       .oracle = settings.check.oracle};
  if (domain) options.domain = std::make_from_tuple<std::pair<double, double>>(*domain);
  CheckSweepSize(function, options);
  const auto backend = OpenBackend(choice, settings);
  return ToJson({.environments = {{backend->Info().name, EnvironmentOf(backend->Info())}},
                 .sweeps = {SweepFunction(function, *backend, options)}});
}

std::string CompiledBy(const Harness& harness, const BackendChoice& choice, const Settings& settings) {
  const Work work(settings);
  const auto backend = OpenBackend(choice, settings);
  if (auto* compiler = dynamic_cast<CompiledBackend*>(backend.get()))
    return ToString(compiler->Compile(WithLevel(harness.loaded().module, settings.level), settings.limits()));
  const Execution execution = harness.RunOn(*backend, settings.level);
  if (!execution.compiled) throw Unsupported("{} does not show what it compiles", backend->Info().name);
  return ToString(*execution.compiled);
}

std::tuple<LayoutSummary, std::string, std::vector<std::string>> AuditCopies(
    const std::string& compiled, const std::optional<std::filesystem::path>& baseline,
    const Settings& settings) {
  const Work work(settings);
  const Module module = ParseModule(compiled, "<compiled>", settings.limits());
  const LayoutSummary summary = SummariseLayouts(module);
  LayoutChanges changes;
  if (baseline) changes = CompareLayouts(SummariseLayouts(ReadModule(*baseline, settings.limits())), summary);
  return {summary, LayoutAccount(module), changes.regressions};
}

std::tuple<std::string, Arrays, int64_t> SearchAnswers(const Harness& before, const BackendChoice& after,
                                                       size_t shared, const Settings& settings) {
  const Work work(settings);
  const auto [failure, judged] = SearchByOutputs(before.loaded(), *OpenBackend(after, settings), shared,
                                                 LoadContract(settings.contract), settings.Checking());
  if (!failure) return {"", {}, judged};
  const Arrays& all = failure->arguments;
  return {RunOf(failure->result), {all.end() - static_cast<ptrdiff_t>(shared), all.end()}, judged};
}

std::string RunText(const std::string& json) {
  const Run run = ParseRun(json, "<result>");
  if (!run.sweeps.empty()) return SweepsText(run.sweeps);
  return run.results.at(0).explanation ? ExplainText(run.results[0]) : CheckText(run.results);
}

std::string RunHtml(const std::string& json) { return ToHtml(ParseRun(json, "<result>")); }

std::string RewriteRun(const std::string& json) { return ToJson(ParseRun(json, "<result>")); }

void WriteMergedRuns(const std::vector<std::string>& runs, const std::filesystem::path& path) {
  std::vector<Run> parsed;
  for (const std::string& json : runs) parsed.push_back(ParseRun(json, "<result>"));
  const Run merged = MergeRuns(std::move(parsed));
  WriteFile(path, path.extension() == ".json" ? ToJson(merged) : ToHtml(merged));
}

}  // namespace hloracle::python
