#include "conformance/cli/command.h"
#include "interpreter/hlo/unknown.h"
#include "interpreter/support/machine_memory.h"
#include "interpreter/support/text.h"

namespace hloracle {

void AddLimitFlags(CLI::App& command, Limits& limits) {
  // Refusing at once is kinder than running into the machine's own limit, or one that ulimit has set.
  limits.max_memory = MachineMemory();
  const auto add = [&](const char* name, auto& value, const char* help) {
    return command.add_option(name, value, help)->capture_default_str()->group("Limits");
  };
  // The parser and the walk recurse once per level, and the stack has room for this many.
  add("--max-nesting", limits.max_nesting, "Depth of tuples and of calls")->check(CLI::Range(1, 2000));
  add("--max-elements", limits.max_elements, "Elements in one array");
  add("--max-memory", limits.max_memory, "Bytes of values alive at once, such as 4GiB")
      ->transform(CLI::AsSizeValue(false).description(""));
  add("--max-steps", limits.max_steps, "Instructions in a module, with its calls inlined");
  add("--max-iterations", limits.max_iterations, "Iterations of all loops in one evaluation");
}

void AddOracleFlags(CLI::App& command, OracleOptions& options) {
  AddLimitFlags(command, options.limits);
  command.add_option("--max-bits", options.max_bits, "The oracle's highest working precision")
      ->capture_default_str()
      ->check(CLI::Range(64, 1 << 24))
      ->group("Limits");
  command.add_flag("--no-fast-paths{false}", options.fast_paths, "Run the oracle on plain MPFR alone");
}

void AddJudgeFlags(CLI::App& command, CheckOptions& options) {
  command
      .add_option("--min-bits", options.judging.min_bits,
                  "An output that is checked to fewer is inconclusive")
      ->capture_default_str()
      ->check(CLI::Range(0.0, 64.0).description(""));
  const std::map<std::string, ReferenceChoice> choices{{"auto", ReferenceChoice::kAuto},
                                                       {"certified", ReferenceChoice::kCertified},
                                                       {"estimated", ReferenceChoice::kEstimated}};
  command
      .add_option_function<std::string>(
          "--reference",
          [&options, choices](const std::string& name) { options.judging.reference = choices.at(name); },
          "The oracle, or an estimate in f64. By default auto: the oracle where that is cheap")
      ->check(CLI::IsMember(choices));
  AddOracleFlags(command, options.oracle);
}

void AddCaseFlags(CLI::App& command, std::string& path, CaseOptions& options) {
  command
      .add_option("CASE", path,
                  "HLO text (- for standard input), StableHLO, a proto, a snapshot, a dump folder, or a "
                  "folder with module.hlo and arg0.npy...")
      ->required();
  command.add_option_function<std::vector<std::string>>(
      "--args", [&options](const auto& files) { options.argument_files.assign(files.begin(), files.end()); },
      "Inputs, as .npy or .npz files or a folder of argN.npy; without them they are generated");
  options.note = PrintNote;
  options.maps_files = true;
  command
      .add_option("--custom-call", options.custom_calls,
                  "The module in FILE says what calls of TARGET compute; repeat it for several")
      ->type_name("TARGET=FILE")
      ->allow_extra_args(false);
  command.add_option_function<std::string>(
      "--inputs",
      [&options](const std::string& name) {
        options.kind = InputKindNamed(name);
        options.generate = true;
      },
      "Generate inputs of this kind, in place of the case's own: " + Join(InputKindNames(), ", "));
  command.add_option("--seed", options.seed, "The seed of generated inputs")
      ->capture_default_str()
      ->each([&options](const std::string& /*seed*/) { options.generate |= !options.seeds_further_inputs; });
}

void AddBackendFlags(CLI::App& command, BackendOptions& options) {
  command.add_option("--timeout", options.timeout_seconds, "Seconds that one case may take")
      ->capture_default_str()
      ->check(CLI::PositiveNumber);
  command.add_option_function<std::string>(
      "--tuning-cache", [&options](const std::string& path) { options.tuning_cache = path; },
      "Use the GEMM algorithms that `tune` wrote to this file");
}

void AddBackendFlags(CLI::App& command, BackendOptions& options, std::optional<double>& own_seconds) {
  AddBackendFlags(command, options);
  command.get_option("--timeout")
      ->description(
          "Seconds for each run on a runner; if given, also for all other work, such as the oracle's");
  command.final_callback([&] {
    if (command.count("--timeout") > 0) own_seconds = options.timeout_seconds;
  });
}

void ShowNotesOnUnknowns(const Module& module) {
  for (const std::string& note : NotesOnUnknowns(module)) PrintNote(note);
}

}  // namespace hloracle
