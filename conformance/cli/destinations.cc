// No command writes over what it reads.
#include <regex>

#include "conformance/cli/command.h"
#include "interpreter/support/error.h"

namespace hloracle {
namespace {

struct NamedPath {
  std::string flag;
  std::filesystem::path path;
};

std::vector<NamedPath> PathsGivenTo(const CLI::App& command, const std::vector<std::string>& flags) {
  std::vector<NamedPath> paths;
  for (const std::string& flag : flags) {
    const CLI::Option* option = command.get_option_no_throw(flag);
    for (const std::string& value : option != nullptr ? option->results() : CLI::results_t()) {
      const std::string path = flag == "--custom-call" ? value.substr(value.find('=') + 1) : value;
      std::error_code error;
      if (!path.empty() && !path.starts_with("/dev/"))
        paths.push_back({flag, std::filesystem::weakly_canonical(std::filesystem::absolute(path), error)});
    }
  }
  return paths;
}

bool IsNamedLike(const std::filesystem::path& path, const char* pattern) {
  return std::regex_match(path.filename().string(), std::regex(pattern));
}

// `run` adds outN.npy to a folder, and the other commands make a case of it.
bool WouldReplace(const std::filesystem::path& output, const std::filesystem::path& input, bool is_run) {
  std::error_code absent;
  if (std::filesystem::equivalent(output, input, absent)) return !is_run;
  if (output == input.parent_path())
    return IsNamedLike(input,
                       is_run ? R"(out\d+\.npy)" : R"((arg|want|actual)\d+\.npy|(module|optimized)\.hlo)");
  return output.string().starts_with((input / "").string()) &&
         std::filesystem::is_regular_file(output, absent) &&
         (IsNamedLike(output, R"(.*\.(hlo|hlotxt|mlir|np[yz]|pb|digest|before_optimizations\.txt))") ||
          output.parent_path().filename() == "baselines");
}

}  // namespace

void RequireOutputsApartFromInputs(const CLI::App& command) {
  const std::vector<NamedPath> inputs =
      PathsGivenTo(command, {"CASE", "AFTER", "FILE", "RESULTS", "DIR", "--args", "--actual", "--also",
                             "--baseline", "--baselines", "--contract", "--custom-call", "--dump", "--from",
                             "--known-from", "--tuning-cache"});
  const std::vector<NamedPath> outputs =
      PathsGivenTo(command, {"--out", "--export", "--reduce", "--json", "--junit", "--html", "--markdown"});
  for (const NamedPath& output : outputs) {
    for (const NamedPath& input : inputs) {
      Require(!WouldReplace(output.path, input.path, command.get_name() == "run"),
              "{} would replace what is read from {}; name another file or folder", output.flag,
              input.path.string());
    }
    for (const NamedPath& other : outputs) {
      Require(&other == &output || other.path != output.path || output.path.empty(), "{} and {} both name {}",
              output.flag, other.flag, output.path.string());
    }
  }
}

}  // namespace hloracle
