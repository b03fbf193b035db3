// Something that runs HLO and can be judged.
#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "interpreter/hlo/module.h"
#include "interpreter/support/error.h"
#include "interpreter/support/limits.h"

namespace hloracle {

struct BackendInfo {
  std::string name;
  std::string version;
  std::string contract;  // the name of a built-in contract, or the path of a file
  bool simulation = false;
  // What else decides its numerics: device, driver, library versions, environment variables.
  std::map<std::string, std::string> environment;
};

struct Execution {
  std::vector<Literal> outputs;    // in logical order, tuples flattened depth first, tokens left out
  std::optional<Module> compiled;  // the module after the backend's passes, if it has any
  // The instructions that ran on the device, or on the simulated one, by name.
  std::vector<std::string> device_instructions;
  int64_t transfer_bytes = 0;  // between host and device
  // Where devices hold differing copies of an output: the outputs again, as each further copy has them.
  std::vector<std::vector<Literal>> other_copies;
};

// The flags of a backend's compiler that `bisect` may try.
struct CompilerInfo {
  std::string disable_pass;              // with a pass's name after it, a flag that turns it off; or empty
  std::vector<std::string> workarounds;  // other flags that may avoid a fault
};

// What `bisect` asks of one run.
struct CompilerRequest {
  // Unless it is empty, an existing folder that gets the module after each pass that changed it, as soon as
  // that pass ends. The files are NUMBER.PASS.hlo, with 0.hlo for the compiler's input, or named as XLA does.
  std::filesystem::path dump;
  bool dump_every_pass = false;  // whether or not it changed the module
  std::vector<std::string> flags;
  std::optional<double> timeout_seconds;  // for a runner, if it is less than the usual
};

// One thread uses an instance at a time.
class Backend {
 public:
  virtual ~Backend() = default;

  virtual BackendInfo Info() = 0;
  // Whether a run is mostly a wait for one thread of a compiler, so that the judge can work meanwhile.
  virtual bool leaves_cores_idle() const { return false; }

  // The precision level is already set on the module's dots and convolutions. Throws Unsupported for what
  // the backend cannot run, and BackendError if it fails; it stays usable after either.
  virtual Execution Run(const Module& module, const std::vector<Literal>& arguments,
                        const Limits& limits) = 0;

  // A backend that can be bisected overrides both of these.
  virtual std::optional<CompilerInfo> Compiler() { return std::nullopt; }
  virtual Execution RunWith(const CompilerRequest& /*request*/, const Module& /*module*/,
                            const std::vector<Literal>& /*arguments*/, const Limits& /*limits*/) {
    throw Unsupported("{} does not show its passes", Info().name);
  }
};

}  // namespace hloracle
