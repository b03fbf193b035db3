#include "conformance/inputs/case.h"

#include "interpreter/hlo/npy.h"
#include "interpreter/hlo/parser.h"
#include "interpreter/oracle/interval_domain.h"
#include "interpreter/support/error.h"
#include "interpreter/support/text.h"
#include "interpreter/walk/walker.h"

namespace hloracle {

Case LoadCase(const std::filesystem::path& path, const CaseOptions& options, const Limits& limits) {
  const bool is_folder = std::filesystem::is_directory(path);
  Require(!is_folder || std::filesystem::exists(path / "module.hlo"),
          "{} is a folder without module.hlo; `hloracle suite` runs a folder of cases", path.string());
  Case loaded{path.string(),
              ReadModule(is_folder ? path / "module.hlo" : path, limits),
              {},
              ShellQuote(path.string())};
  try {
    CheckRunnable(loaded.module, limits);
    if (options.for_judging) CheckRoomForIntervals(loaded.module, limits);
  } catch (const Unsupported&) {
    if (options.must_run) throw;
  }

  std::vector<std::filesystem::path> files = options.argument_files;
  if (!files.empty()) loaded.command_words += " --args";
  for (const auto& file : files) loaded.command_words += " " + ShellQuote(file.string());
  if (files.empty() && is_folder) files = NumberedArrayFiles(path, "arg");
  if (!files.empty()) {
    loaded.arguments = ReadArrays(files, loaded.module.entry->Signature().ArgumentArrays());
    return loaded;
  }
  loaded.arguments = GenerateInputs(loaded.module, options.kind, options.seed);
  if (options.kind != InputKind::kNormal) loaded.command_words += " --inputs " + Name(options.kind);
  if (options.seed != 0) loaded.command_words += fmt::format(" --seed {}", options.seed);
  return loaded;
}

}  // namespace hloracle
