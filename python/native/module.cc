// hloracle._native. Its types are in _native.pyi.
#include <nanobind/nanobind.h>
#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/function.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/variant.h>
#include <nanobind/stl/vector.h>

#include "backends/external/python.h"
#include "interpreter/devices/devices.h"
#include "interpreter/hlo/printer.h"
#include "interpreter/lowering/meanings.h"
#include "interpreter/support/data_folder.h"
#include "interpreter/support/files.h"
#include "python/native/arrays.h"
#include "python/native/operations.h"

namespace hloracle::python {
namespace {

namespace nb = nanobind;
using namespace nb::literals;
using WithoutGil = nb::call_guard<nb::gil_scoped_release>;
using Words = std::map<std::string, std::string>;

void Raise(const char* type, const std::exception& error) {
  PyErr_SetString(nb::module_::import_("hloracle.errors").attr(type).ptr(), error.what());
}

void TranslateError(const std::exception_ptr& thrown, void* /*payload*/) {
  try {
    std::rethrow_exception(thrown);
  } catch (const LimitError& error) {
    Raise("LimitError", error);
  } catch (const InputError& error) {
    Raise("InputError", error);
  } catch (const Unsupported& error) {
    Raise("Unsupported", error);
  } catch (const BackendError& error) {
    Raise("BackendError", error);
  } catch (const OutOfTime& error) {
    Raise("OutOfTime", error);
  } catch (const std::filesystem::filesystem_error& error) {
    Raise("InputError", InputError("{}", error.what()));
  }
}

// A property that sets one member, however deep it lies.
template <typename Locate>
void AddSetting(nb::class_<Settings>& type, const char* name, Locate locate) {
  using Value = std::remove_reference_t<std::invoke_result_t<Locate, Settings&>>;
  type.def_prop_rw(
      name, [=](Settings& settings) -> Value { return locate(settings); },
      [=](Settings& settings, const Value& value) { locate(settings) = value; });
}

void BindSettings(nb::module_& module) {
  nb::class_<Settings> type(module, "Settings");
  type.def(nb::init<>())
      .def("cancel", [](Settings& settings) { settings.stop.request_stop(); })
      .def("set_precision",
           [](Settings& settings, const std::string& level) {
             if (level != kAsWritten) LevelNamed(level);
             settings.level = level;
           })
      .def("set_inputs",
           [](Settings& settings, const std::string& kind) { settings.inputs.kind = InputKindNamed(kind); })
      .def("set_reference",
           [](Settings& settings, uint8_t choice) {
             settings.check.judging.reference = static_cast<ReferenceChoice>(choice);
           })
      .def("set_rounded", [](Settings& settings) { settings.check.oracle.mode = Mode::kRounded; });
#define HLORACLE_SETTING(name, member) \
  AddSetting(                          \
      type, name, [](Settings & settings) -> auto& { return settings.member; })
  HLORACLE_SETTING("contract", contract);
  HLORACLE_SETTING("timeout", seconds);
  HLORACLE_SETTING("seed", inputs.seed);
  HLORACLE_SETTING("for_judging", inputs.for_judging);
  HLORACLE_SETTING("for_explaining", for_explaining);
  HLORACLE_SETTING("must_run", inputs.must_run);
  HLORACLE_SETTING("custom_calls", inputs.custom_calls);
  HLORACLE_SETTING("generate", inputs.generate);
  HLORACLE_SETTING("seeds_further_inputs", inputs.seeds_further_inputs);
  HLORACLE_SETTING("finite", check.finite);
  HLORACLE_SETTING("of_other_program", check.of_other_program);
  HLORACLE_SETTING("trace", check.trace);
  HLORACLE_SETTING("steps", check.steps);
  HLORACLE_SETTING("min_bits", check.judging.min_bits);
  HLORACLE_SETTING("max_bits", check.oracle.max_bits);
  HLORACLE_SETTING("max_elements", check.oracle.limits.max_elements);
  HLORACLE_SETTING("max_memory", check.oracle.limits.max_memory);
  HLORACLE_SETTING("max_iterations", check.oracle.limits.max_iterations);
  HLORACLE_SETTING("max_steps", check.oracle.limits.max_steps);
#undef HLORACLE_SETTING
}

void BindDevice(nb::module_& module) {
  nb::class_<DeviceAnswer>(module, "DeviceAnswer")
      .def(nb::init<Arrays, std::string, std::string, std::string, std::vector<Arrays>>(),
           "outputs"_a = nb::list(), "compiled"_a = "", "refusal"_a = "", "error"_a = "",
           "other_copies"_a = nb::list());
  nb::class_<Device>(module, "Device")
      .def(
          "__init__",
          [](Device* device, const std::string& name, const std::string& version, const std::string& contract,
             const Words& environment, const Device::Run& run, const std::function<DeviceAnswer()>& own,
             const std::string& runner, const std::function<DeviceAnswer()>& steps) {
            new (device) Device{{name, version, contract, false, environment}, run, own, runner, steps};
          },
          "name"_a, "version"_a, "contract"_a, "environment"_a, "run"_a, "own"_a.none(), "runner"_a,
          "steps"_a.none() = nb::none());
}

void BindValues(nb::module_& module) {
  nb::class_<Harness>(module, "Harness")
      .def_prop_ro("arguments", [](const Harness& harness) { return harness.loaded().arguments; })
      .def_prop_ro("recorded", [](const Harness& harness) { return harness.loaded().recorded; })
      .def_prop_ro("recorded_contract",
                   [](const Harness& harness) { return harness.loaded().recorded_contract; })
      .def_prop_ro("output_types",
                   [](const Harness& harness) {
                     std::vector<std::string> names;
                     for (const Shape& shape : ResultArraysOf(harness.loaded().module))
                       names.emplace_back(Name(shape.type));
                     return names;
                   })
      .def_prop_ro("bare_formulas",
                   [](const Harness& harness) { return BareFormulasIn(harness.loaded().module); })
      .def_prop_ro("returns_array", [](const Harness& harness) {
        return harness.loaded().module.entry->root->shape.is_array();
      });
  nb::class_<Reduction>(module, "Reduction")
      .def_prop_ro("hlo", [](const Reduction& reduction) { return ToString(reduction.smallest.module); })
      .def_prop_ro("arguments", [](const Reduction& reduction) { return reduction.smallest.arguments; })
      .def_ro("symptom", &Reduction::symptom)
      .def_ro("runs", &Reduction::runs)
      .def_ro("out_of_time", &Reduction::out_of_time);
  nb::class_<AdviseOptions>(module, "AdviseOptions")
      .def("__init__",
           [](AdviseOptions* options, double bits, const std::vector<Arrays>& also, const std::string& costs,
              const std::vector<std::string>& levels, uint8_t grouping) {
             new (options) AdviseOptions{bits, also, costs, levels, static_cast<AdviceGrouping>(grouping)};
           });
  nb::class_<LayoutSummary>(module, "LayoutSummary")
      .def_ro("copies", &LayoutSummary::copies)
      .def_ro("bytes", &LayoutSummary::bytes)
      .def_ro("fused_copies", &LayoutSummary::fused_copies)
      .def_ro("fused_bytes", &LayoutSummary::fused_bytes)
      .def_ro("padding_bytes", &LayoutSummary::padding_bytes)
      .def_ro("bytes_by_source", &LayoutSummary::bytes_by_source);
}

void BindOperations(nb::module_& module) {
  module.def("open_text", OpenText, "text"_a, "arguments"_a.none(), "settings"_a, WithoutGil());
  module.def("open_file", OpenFile, "path"_a, "arguments"_a.none(), "settings"_a, WithoutGil());
  module.def("with_outputs", WithOutputs, WithoutGil());
  module.def("with_result_types", WithResultTypes, WithoutGil());
  module.def("save_with_arguments", SaveWithArguments, WithoutGil());
  module.def("save_case", SaveCase, WithoutGil());
  module.def("exact", Exact, WithoutGil());
  module.def("check", Check, WithoutGil());
  module.def("check_actual", CheckActual, WithoutGil());
  module.def("explain", Explain, WithoutGil());
  module.def("bisect", Bisect, WithoutGil());
  module.def("compare", Compare, "before"_a, "after"_a, "more_inputs"_a.none(), "search"_a, "shared"_a.none(),
             "backend"_a.none(), "settings"_a, WithoutGil());
  module.def("check_gradient", CheckGradient, WithoutGil());
  module.def("reduce", Reduce, WithoutGil());
  module.def("advise", AdviseLevels, WithoutGil());
  module.def("sweep", SweepOp, "op"_a, "type"_a, "program"_a.none(), "backend"_a, "samples"_a.none(),
             "exhaustive"_a, "domain"_a.none(), "settings"_a, WithoutGil());
  module.def("compiled_by", CompiledBy, WithoutGil());
  module.def("audit_copies", AuditCopies, "compiled"_a, "baseline"_a.none(), "settings"_a, WithoutGil());
  module.def("search_answers", SearchAnswers, WithoutGil());
  module.def("run_text", RunText, WithoutGil());
  module.def("run_html", RunHtml, WithoutGil());
  module.def("write_merged_runs", WriteMergedRuns, WithoutGil());
  module.def("rewrite_run", RewriteRun, WithoutGil());
  module.def("write_file", WriteFile, WithoutGil());
  module.def("data_folder", DataFolder);
  module.def("set_default_python", SetDefaultPython);
}

}  // namespace
}  // namespace hloracle::python

NB_MODULE(_native, module) {
  using namespace hloracle::python;
  nanobind::register_exception_translator(TranslateError);
  // Whoever keeps a traceback keeps its arrays, and that is no leak to tell them of.
  nanobind::set_leak_warnings(false);
  module.attr("version") = HLORACLE_VERSION;
  BindArrays(module);
  BindSettings(module);
  BindDevice(module);
  BindValues(module);
  BindOperations(module);
}
