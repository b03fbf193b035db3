// The hloracle program: picks the command, and turns errors into exit statuses.
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstdio>
#include <iostream>
#include <map>
#include <new>
#include <sstream>
#include <tuple>

#include "backends/external/child_process.h"
#include "conformance/cli/command.h"
#include "interpreter/support/error.h"
#include "interpreter/support/text.h"

namespace hloracle {
namespace {

std::map<int, Command>& Commands() {
  static std::map<int, Command> commands;
  return commands;
}

ExitStatus ReportError(ExitStatus status, std::string_view kind, std::string_view message) {
  std::fflush(stdout);
  fmt::print(stderr, "hloracle: {}: {}\n", kind, ForDisplay(message));
  return status;
}

// Large inputs are mapped into memory.
void ReportShortenedInput(int /*signal*/) {
  constexpr std::string_view kMessage =
      "hloracle: error: an input file changed while it was in use; run this again once it is written\n";
  std::ignore = write(STDERR_FILENO, kMessage.data(), kMessage.size());
  _exit(kExitBadInput);
}

ExitStatus ParseAndRun(int argc, char** argv) {
  CLI::App app("An exact reference interpreter and numerical conformance suite for XLA's HLO.", "hloracle");
  app.set_version_flag("--version", "hloracle " HLORACLE_VERSION);
  app.require_subcommand(1);
  app.option_defaults()->group("Options");  // replay lines go by this name, and CLI11's own has changed
  app.footer("Example:\n  hloracle check model.hlo --precision all\n\nEach command has its own --help.");
  std::map<std::string, std::function<ExitStatus()>> actions;
  std::vector<std::string> names;
  for (const auto& [order, command] : Commands()) {
    CLI::App* sub = app.add_subcommand(command.name, command.summary);
    sub->footer(fmt::format("Example:\n  {}", command.example));
    actions[command.name] = command.setup(*sub);
    names.emplace_back(command.name);
  }
  if (argc > 1 && argv[1][0] != '-') {
    Require(actions.contains(argv[1]), "unknown command '{}'{}\nThe commands are: {}", argv[1],
            DidYouMean(argv[1], names), Join(names, ", "));
  }
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    std::ostringstream complaint;
    const int status = app.exit(error, std::cout, complaint);
    fmt::print(stderr, "{}", ForDisplay(complaint.str()));
    return status == 0 ? kExitOk : kExitBadInput;
  }
  RequireOutputsApartFromInputs(*app.get_subcommands().front());
  const ExitStatus status = actions.at(app.get_subcommands().front()->get_name())();
  Require(std::fflush(stdout) == 0 && std::ferror(stdout) == 0, "cannot write to standard output");
  return status;
}

}  // namespace

void HandleStopSignals(void (*handler)(int)) {
  for (const int number : {SIGINT, SIGTERM, SIGHUP}) {
    // One that is ignored, as under nohup, stays so.
    if (std::signal(number, handler) == SIG_IGN) std::signal(number, SIG_IGN);
  }
}

bool RegisterCommand(const Command& command) noexcept {
  return Commands().emplace(command.order, command).second;
}

}  // namespace hloracle

int main(int argc, char** argv) {
  using hloracle::ReportError;
  // A file that outgrows its quota should be a failed write, like any other.
  std::signal(SIGXFSZ, SIG_IGN);
  std::signal(SIGBUS, hloracle::ReportShortenedInput);
  hloracle::AdoptOrphans();
  try {
    return hloracle::ParseAndRun(argc, argv);
  } catch (const hloracle::Unsupported& error) {
    return ReportError(hloracle::kExitNotChecked, "unsupported", error.what());
  } catch (const hloracle::BackendError& error) {
    return ReportError(hloracle::kExitFailure, "backend error", error.what());
  } catch (const hloracle::OutOfTime& error) {
    return ReportError(hloracle::kExitBadInput, "error",
                       fmt::format("{}; --timeout raises the time limit", error.what()));
  } catch (const std::bad_alloc&) {
    return ReportError(hloracle::kExitBadInput, "error",
                       "out of memory; use smaller shapes, or --mode rounded");
  } catch (const std::exception& error) {
    return ReportError(hloracle::kExitBadInput, "error", error.what());
  }
}
