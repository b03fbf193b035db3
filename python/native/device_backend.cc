#include "python/native/device_backend.h"

#include <algorithm>

#include "backends/external/runner.h"
#include "backends/external/runner_setup.h"
#include "conformance/diagnose/steps/steps.h"
#include "interpreter/devices/devices.h"
#include "interpreter/hlo/printer.h"

namespace hloracle::python {
namespace {

Execution ExecutionOf(const DeviceAnswer& answer, const Limits& limits) {
  if (!answer.refusal.empty()) throw Unsupported("{}", answer.refusal);
  if (!answer.error.empty()) throw BackendError("{}", answer.error);
  Execution execution{.outputs = answer.outputs, .other_copies = answer.other_copies};
  try {
    if (!answer.compiled.empty()) execution.compiled = ParseModule(answer.compiled, "<compiled>", limits);
  } catch (const Error&) {
    // As for a runner: the outputs are still good, and copies go uncounted.
  }
  return execution;
}

BackendOptions OptionsOfBackends(const Settings& settings) {
  return {.timeout_seconds = settings.seconds.value_or(BackendOptions{}.timeout_seconds)};
}

class DeviceBackend : public Backend {
 public:
  DeviceBackend(const Device& device, const Settings& settings, const Case* checked)
      : device_(device), settings_(settings), case_(checked) {}

  BackendInfo Info() override { return device_.info; }
  bool leaves_cores_idle() const override { return !device_.steps; }

  Execution Run(const Module& module, const std::vector<Literal>& arguments, const Limits& limits) override {
    const bool is_whole = IsTheCase(module, arguments);
    if (device_.own && is_whole) {
      const PausedClock paused;
      if (!own_) own_ = device_.own();
      return ExecutionOf(*own_, limits);
    }
    if (!device_.runner.empty() && (!is_whole || DevicesOf(module).count() > 1))
      return Runner().Run(module, arguments, limits);
    return RunWith({}, module, arguments, limits);
  }

  // No flags: one that turns a pass off can abort the process, and this one is the caller's.
  std::optional<CompilerInfo> Compiler() override { return CompilerInfo{}; }

  Execution RunWith(const CompilerRequest& request, const Module& module,
                    const std::vector<Literal>& arguments, const Limits& limits) override {
    if (const int64_t count = DevicesOf(module).count(); count > 1) {
      throw Unsupported("only the function itself runs on {} devices in this process; name backend=\"{}\"",
                        count, device_.info.name);
    }
    const std::string text = ToString(BeforeCompilation(
        NeedsDevices(module) ? OnOneDevice(module, limits).module : module, &arguments, limits));
    const DeviceAnswer answer = device_.run(text, arguments, request.dump, request.dump_every_pass);
    Poll();
    return ExecutionOf(answer, limits);
  }

 private:
  bool IsTheCase(const Module& module, const std::vector<Literal>& arguments) const {
    const auto address = [](const Literal& array) { return array.bytes().data(); };
    return case_ != nullptr && std::ranges::equal(arguments, case_->arguments, {}, address, address) &&
           Fingerprint(module) == Fingerprint(WithLevel(case_->module, settings_.level));
  }

  Backend& Runner() {
    if (runner_) return *runner_;
    RunnerSetup setup = ShippedRunner(device_.info.name, "xla_runner", "", OptionsOfBackends(settings_));
    setup.command = device_.runner;
    return *(runner_ = MakeRunnerBackend(std::move(setup)));
  }

  const Device& device_;
  const Settings& settings_;
  const Case* case_;
  std::optional<DeviceAnswer> own_;
  std::unique_ptr<Backend> runner_;
};

class KernelsBackend final : public DeviceBackend, public RunsOwnKernels {
 public:
  KernelsBackend(const Device& device, const Settings& settings, const Case* checked)
      : DeviceBackend(device, settings, checked), steps_(device.steps) {}

  std::optional<CompilerInfo> Compiler() override { return std::nullopt; }

  Execution RunInSteps(const Limits& limits) override {
    const DeviceAnswer answer = steps_();
    Poll();
    Execution execution = ExecutionOf(answer, limits);
    if (!execution.compiled) execution.compiled = ParseModule(answer.compiled, "<steps>", limits);  // throws
    return execution;
  }

 private:
  const std::function<DeviceAnswer()>& steps_;
};

}  // namespace

std::unique_ptr<Backend> OpenBackend(const BackendChoice& choice, const Settings& settings,
                                     const Case* checked) {
  const auto* device = std::get_if<Device>(&choice);
  if (device != nullptr && device->steps) return std::make_unique<KernelsBackend>(*device, settings, checked);
  if (device != nullptr) return std::make_unique<DeviceBackend>(*device, settings, checked);
  return MakeBackend(std::get<std::string>(choice), OptionsOfBackends(settings));
}

}  // namespace hloracle::python
