// The caller's own JAX device as a backend.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "python/native/work.h"

namespace hloracle::python {

struct DeviceAnswer {
  std::vector<Literal> outputs;
  std::string compiled;                            // HLO text, or empty
  std::string refusal;                             // why the module is unsupported, if it is
  std::string error;                               // why the run failed, if it did
  std::vector<std::vector<Literal>> other_copies;  // as in Execution
};

struct Device {
  // Takes HLO text, its arguments, and the `dump` and `dump_every_pass` of a CompilerRequest. It is Python,
  // and takes the GIL itself.
  using Run = std::function<DeviceAnswer(std::string, std::vector<Literal>, std::string, bool)>;

  BackendInfo info;
  Run run;
  // What the framework itself makes of the function. If it is set, it answers for the case as written, and
  // `run` for all else.
  std::function<DeviceAnswer()> own;
  // A command that starts the `xla` runner on the same device, or nothing. It gets every module but the whole
  // program, since a piece that crashes XLA must not end the caller's process.
  std::string runner;
  // If it runs kernels of its own in place of HLO: what RunsOwnKernels asks for. It takes the GIL too.
  std::function<DeviceAnswer()> steps;
};

// A built-in backend goes by its name.
using BackendChoice = std::variant<std::string, Device>;

// The choice and the case must outlive the backend.
std::unique_ptr<Backend> OpenBackend(const BackendChoice& choice, const Settings& settings,
                                     const Case* checked = nullptr);

}  // namespace hloracle::python
