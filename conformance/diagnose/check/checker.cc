#include "conformance/diagnose/check/checker.h"

#include <algorithm>
#include <cmath>
#include <thread>

#include "backends/external/runner_name.h"
#include "backends/layout/audit.h"
#include "conformance/diagnose/blame/acts_like.h"
#include "conformance/diagnose/blame/bits_so_far.h"
#include "conformance/diagnose/blame/blame.h"
#include "conformance/diagnose/check/truth.h"
#include "conformance/diagnose/origin/origin.h"
#include "conformance/diagnose/steps/steps.h"
#include "conformance/judge/contract/rounding_model.h"
#include "conformance/judge/reference/reference.h"
#include "conformance/judge/verdict/allowed_outputs.h"
#include "conformance/judge/verdict/devices.h"
#include "conformance/judge/verdict/notes.h"
#include "conformance/judge/verdict/other_program.h"
#include "interpreter/devices/devices.h"
#include "interpreter/hlo/printer.h"
#include "interpreter/hlo/unknown.h"
#include "interpreter/lowering/random_bits.h"
#include "interpreter/support/error.h"
#include "interpreter/support/text.h"
#include "interpreter/support/watch.h"

namespace hloracle {
namespace {

void CheckOutputShapes(const Module& module, const std::vector<Literal>& outputs) {
  std::vector<Shape> given;
  for (const Literal& output : outputs) given.push_back(output.shape());
  const Shape expected = Shape::Tuple(ResultArraysOf(module));
  if (Compatible(Shape::Tuple(given), expected)) return;
  throw BackendError("the outputs are {}, but the module returns {}",
                     Shape::Tuple(given).ToStringWithoutLayout(), expected.ToStringWithoutLayout());
}

// Passing a level that changes nothing would claim a check that was not made.
void CheckLevelApplies(const Module& module, std::string_view level) {
  if (level == kAsWritten || LevelNamed(level).algorithm == Algorithm::kUnset || ProductsIn(module).empty())
    return;
  const std::vector<std::string> levels = ApplicableLevels(module);
  if (std::find(levels.begin(), levels.end(), level) != levels.end()) return;
  throw Unsupported("{} does not take the operand types of any dot or convolution here", level);
}

// Outputs that depend on other random bits than the oracle's can be neither passed nor failed.
void CheckRandomBitsAreFixed(const Module& module, const Contract& contract) {
  if (const Instruction* any = FindGenerator(module);
      any != nullptr && contract.Allows(Quirk::kOwnRandomBits)) {
    throw Unsupported(
        "the contract leaves the bits of '{}' open, and the outputs do not fit XLA's; pass them in as a "
        "parameter",
        any->name);
  }
  const Instruction* open = FindGenerator(module, "rng_default");
  if (open == nullptr || contract.default_generator_is_philox) return;
  throw Unsupported(
      "'{}' leaves its generator to the platform, and the outputs do not fit Philox, which XLA takes on a "
      "CPU or GPU; ask for rng_philox",
      open->name);
}

// A fault that later steps hide is a fault all the same.
void FailOnTracedFault(const Module& module, Result& result) {
  const auto failed = std::find_if(result.trace.begin(), result.trace.end(),
                                   [](const TraceStep& step) { return step.verdict == Verdict::kFail; });
  if (failed == result.trace.end() || result.verdict == Verdict::kFail) return;
  result.verdict = Verdict::kFail;
  result.evidence = Evidence::kTraced;
  result.message = fmt::format("the outputs hide it, but '{}' breaks the contract on its own operands",
                               failed->instruction);
  result.blame = BlameOn(module, *module.entry->Find(failed->instruction));
}

// For a caller to whom these are a fault even where the program asks for them.
void FailOnNonfinite(const std::vector<Literal>& outputs, Result& result) {
  for (size_t o = 0; o < result.outputs.size(); ++o) {
    OutputResult& output = result.outputs[o];
    int64_t count = 0;
    for (int64_t i = 0; i < outputs[o].size(); ++i)
      count +=
          std::isfinite(outputs[o].complex(i).real()) && std::isfinite(outputs[o].complex(i).imag()) ? 0 : 1;
    if (count == 0 || output.verdict == Verdict::kFail) continue;
    output.verdict = Verdict::kFail;
    output.message = fmt::format("a NaN or an infinity in {} of {}, and --finite allows none", count,
                                 CountOfElements(output.elements));
    result.failed_elements += output.failed_elements = count;
    if (std::exchange(result.verdict, Verdict::kFail) == Verdict::kFail) continue;
    result.evidence = Evidence::kProven;
    result.message = (outputs.size() > 1 ? fmt::format("out{}: ", o) : "") + output.message;
  }
}

// The start of each argument tells one draw from another, and spares reading a model's weights again.
void AddDigests(const std::vector<Literal>& arguments, const std::vector<Literal>& outputs, Result& result) {
  constexpr size_t kHashedBytesOfArgument = 256 << 10;
  uint64_t inputs = StableHash("");
  for (const Literal& argument : arguments)
    inputs = StableHash(argument.bytes().substr(0, kHashedBytesOfArgument), inputs);
  result.inputs_digest = fmt::format("{:016x}", inputs);
  for (size_t i = 0; i < result.outputs.size(); ++i)
    result.outputs[i].digest = fmt::format("{:016x}", StableHash(outputs.at(i).bytes()));
}

// Then a backend and the judge fit in memory together.
bool HasSmallArrays(const Module& module) {
  return std::ranges::all_of(module.AllInstructions(), [](const Instruction* step) {
    return !step->shape.is_array() || step->shape.element_count() <= 1 << 22;
  });
}

// A GPU may sum their products in 14 bits, so the default is half of their three fraction bits.
bool TakesOnlyF8(const std::vector<Literal>& arguments) {
  return !arguments.empty() &&
         std::ranges::all_of(arguments, [](const Literal& each) { return IsF8(each.type()); });
}

Result Unjudged(Verdict verdict, std::string message) {
  return {.verdict = verdict, .message = std::move(message)};
}

}  // namespace

std::string HloToShow(const Module& module) {
  constexpr size_t kMostBytes = 64 << 10;
  const std::string text = ToString(module, {.metadata = false, .backend_config = false});
  return text.size() > kMostBytes ? text.substr(0, text.rfind('\n', kMostBytes)) + "\n// ...\n" : text;
}

Checker::Checker(const Case& checked, CheckOptions options, Depth depth)
    : case_(checked),
      options_(std::move(options)),
      prepares_(depth == kInDepth && !options_.of_other_program) {
  options_.steps &= depth == kInDepth;
  if (depth == kInDepth)
    options_.judging.usual_min_bits = TakesOnlyF8(checked.arguments) ? 1.5 : kUsualMinBits;
  judge_ = std::make_unique<Judge>(checked.module, checked.arguments, options_.oracle, options_.judging);
  truth_ = std::make_unique<Truth>(checked, options_.oracle, options_.judging);
}

Checker::~Checker() = default;

const OracleResult& Checker::exact() { return judge_->exact(); }

void Checker::OfferUnrounded(WideRun run) {
  judge_->OfferUnrounded(std::move(run));
  takes_first_look_ = true;
  prepares_ = false;
}

void Checker::Label(Result& result, std::string_view level) const {
  const Instruction* sole = SoleInstruction(judge_->module());
  result.case_name = case_.name;
  result.precision = level;
  result.op = sole != nullptr ? Name(sole->opcode) : "program";
  if (sole != nullptr && IsProduct(*sole)) result.dot_length = TermsPerSum(*sole);
  for (std::string& note : NotesOnUnknowns(case_.module)) result.notes.push_back(std::move(note));
  result.hlo = HloToShow(case_.module);
  result.replay = "hloracle check " + case_.command_words;
  if (level != kAsWritten) result.replay += fmt::format(" --precision {}", level);
  if (options_.finite) result.replay += " --finite";
  const JudgeOptions& judging = options_.judging;
  if (judging.min_bits) result.replay += fmt::format(" --min-bits {}", *judging.min_bits);
  if (judging.reference != ReferenceChoice::kAuto)
    result.replay += judging.reference == ReferenceChoice::kCertified ? " --reference certified"
                                                                      : " --reference estimated";
}

// What an execution of this very program may give, another program may give too. A pass is as another's where
// it can be, since that is all that it vouches for.
Result Checker::AssessEither(const std::vector<Literal>& outputs, Contract& contract, std::string_view level,
                             Margins& margins) {
  if (options_.of_other_program) contract.sequential_run = {};
  const auto as_execution = [&] { return judge_->Assess(outputs, contract, level); };
  if (!options_.of_other_program) return as_execution();
  const bool is_narrow = NarrowTypeOf(case_.module).has_value();
  // In wider types, only a proof about several steps is too strict for another order of them.
  if (!is_narrow &&
      (SoleInstruction(judge_->module()) != nullptr || judge_->Allowed(contract, level).bound() == nullptr))
    return as_execution();
  const Result of_execution = is_narrow ? Result{} : as_execution();
  const Margins other = is_narrow ? kOfNarrowProgram : kOfWideProgram;
  Result of_other = judge_->Assess(outputs, contract, level, other);
  if (of_other.verdict == Verdict::kPass) {
    margins = other;
    return of_other;
  }
  Result result = is_narrow ? as_execution() : of_execution;
  return is_narrow && result.verdict != Verdict::kPass && of_other.checked_bits >= 1 ? of_other : result;
}

Result Checker::Assess(const std::vector<Literal>& outputs, Contract contract, std::string_view level) {
  CheckOutputShapes(case_.module, outputs);
  prepares_ = false;
  Result result;
  Margins margins = kOfExecution;
  try {
    if (takes_first_look_) {
      if (auto passed = judge_->PassAtFirstLook(outputs, contract, kOfOwnExecution)) return *passed;
    }
    result = AssessEither(outputs, contract, level, margins);
    // Another program may have the function itself, where this one has a poor formula.
    if (result.verdict == Verdict::kFail && options_.of_other_program && truth_->judge() != nullptr) {
      Result as_truth = truth_->judge()->Assess(outputs, contract, level, kOfWideProgram);
      AddDigests(case_.arguments, outputs, as_truth);
      if (as_truth.verdict == Verdict::kPass) return as_truth;
    }
  } catch (const TimeoutError& error) {
    return Unjudged(Verdict::kInconclusive,
                    fmt::format("the judge {}; --timeout raises the limit", error.what()));
  }
  AddDigests(case_.arguments, outputs, result);
  FailWhereCopiesDiffer(case_.module, outputs, options_.oracle.limits, result);
  if (result.verdict == Verdict::kFail) CheckRandomBitsAreFixed(case_.module, contract);
  const Instruction* sole = SoleInstruction(judge_->module());
  if (result.verdict == Verdict::kFail && sole != nullptr && sole->opcode != Opcode::kWhile &&
      sole->opcode != Opcode::kConditional)
    result.blame = BlameOn(judge_->module(), *sole);
  try {
    if (options_.explain) Explain(outputs, contract, level, margins, result);
  } catch (const Error& error) {
    // The verdict stands without the explanation.
    result.notes.push_back(fmt::format("the result could not be explained further: {}", error.what()));
  }
  truth_->AddNote(result);
  try {
    if (truth_->judge() != nullptr) truth_->Amend(outputs, judge_->Allowed(contract, level, margins), result);
  } catch (const Error& error) {
    result.notes.emplace_back(Note::kFormulaOnly, 1, fmt::format("its special functions ({})", error.what()));
  }
  return result;
}

void Checker::Explain(const std::vector<Literal>& outputs, const Contract& contract, std::string_view level,
                      const Margins& margins, Result& result) {
  AddOrigins(judge_->Allowed(contract, level, margins), outputs, result);
  if (!result.correct_bits) return;
  const bool failed = result.verdict == Verdict::kFail;
  if (failed || ProductsIn(judge_->module()).size() == 1)
    result.acts_like = AlgorithmBehind(*judge_, outputs, level);
  if (failed && !result.acts_like.empty() && result.acts_like != "f32") {
    const std::string_view asked =
        level == kAsWritten ? LevelName(ProductsIn(judge_->module())[0]->attributes.precision) : level;
    result.message += fmt::format("; asked for {}, acts like {}", asked, result.acts_like);
  }
  if (failed || std::ranges::count(result.notes, Note::kFlushed, &Note::kind) > 0) return;
  if (const auto note = NoteOnConditioning(*judge_, *result.correct_bits, contract, level))
    result.notes.push_back(*note);
}

void Checker::CheckSteps(Backend& backend, const Contract& contract, std::string_view level,
                         const std::vector<Literal>& outputs, Result& result) {
  const bool needs_blame = options_.explain && result.verdict == Verdict::kFail && !result.blame;
  const bool investigates = (needs_blame || options_.trace) && !result.outputs.empty() &&
                            dynamic_cast<RunsOwnKernels*>(&backend) != nullptr;
  if (!investigates && (!options_.steps || result.blame || !OutputsSayLittle(judge_->module(), result)))
    return;
  try {
    JudgeSteps(case_, *judge_, backend, contract, level, outputs, result);
    if (!options_.trace) result.trace.clear();
    if (investigates && needs_blame) result.blame = result.blame.value_or(Blame{});
  } catch (const Error& error) {
    result.notes.push_back(fmt::format("the steps could not be judged: {}", error.what()));
  }
}

void Checker::Investigate(Backend& backend, const Contract& contract, std::string_view level,
                          Result& result) {
  const bool needs_blame = options_.explain && result.verdict == Verdict::kFail && !result.blame;
  if ((!needs_blame && !options_.trace) || result.outputs.empty()) return;
  if (dynamic_cast<RunsOwnKernels*>(&backend) != nullptr) return;
  const Module module = WithLevel(judge_->module(), level);
  NoteSearchOnOneDevice(case_.module, result);
  InstructionJudge instructions(backend, contract, *judge_);
  try {
    if (needs_blame) result.blame = instructions.FindFirstWrong(module, case_.arguments).value_or(Blame{});
    if (needs_blame) PlaceOriginsAtBlame(result);
    if (options_.trace) result.trace = instructions.Trace(module);
    FailOnTracedFault(module, result);
  } catch (const Error& error) {
    // The verdict stands without the search.
    result.notes.push_back(
        fmt::format("the program could not be examined instruction by instruction: {}", error.what()));
  }
}

Execution Checker::RunAndPrepare(Backend& backend, const Module& module, const Contract& contract,
                                 std::string_view level) {
  std::jthread preparing;
  if (prepares_ && backend.leaves_cores_idle() && HasSmallArrays(module)) {
    preparing = std::jthread([&, context = CurrentWatchContext()](const std::stop_token& stop) {
      try {
        const ScopedWatchContext carried(context);
        const Watch watch({.stop = stop});
        judge_->Allowed(contract, level);
      } catch (const std::exception&) {
        judge_->Forget();  // If it matters, Assess meets it again.
      }
    });
  }
  Execution ran = backend.Run(module, case_.arguments, options_.oracle.limits);
  if (preparing.joinable()) preparing.join();
  return ran;
}

Result Checker::Check(Backend& backend, std::string_view level, Execution* execution) {
  const Module module = WithLevel(case_.module, level);
  Execution own;
  Execution& ran = execution != nullptr ? *execution : own;
  BackendInfo info;
  Result result;
  try {
    info = backend.Info();
    const Contract contract = ContractOr(options_.contract, info.contract);
    info.contract = contract.name;
    CheckLevelApplies(case_.module, level);
    ran = RunAndPrepare(backend, module, contract, level);
    result = Assess(ran.outputs, contract, level);
    for (size_t i = 0; i < ran.other_copies.size() && result.verdict != Verdict::kFail; ++i) {
      Result other = Assess(ran.other_copies[i], contract, level);
      if (other.verdict != Verdict::kFail) continue;
      result = std::move(other);
      result.message = fmt::format("the devices' copies differ, and in copy {}: {}", i + 1, result.message);
    }
    CheckSteps(backend, contract, level, ran.outputs, result);
    Investigate(backend, contract, level, result);
    if (options_.finite) FailOnNonfinite(ran.outputs, result);
    result.device_instructions = ran.device_instructions;
    result.transfer_bytes = ran.transfer_bytes;
    if (ran.compiled) {
      LayoutSummary moves = SummariseLayouts(*ran.compiled);
      result.layout = {moves.copies,
                       moves.bytes,
                       moves.fused_copies,
                       moves.fused_bytes,
                       std::move(moves.layouts),
                       moves.padding_bytes,
                       std::move(moves.bytes_by_source)};
    }
  } catch (const Unsupported& error) {
    result = Unjudged(Verdict::kUnsupported, error.what());
  } catch (const BackendError& error) {
    result = Unjudged(Verdict::kError, error.what());
  }
  Label(result, level);
  result.backend = info.name;
  result.contract = info.contract;
  result.simulation = info.simulation;
  result.runner = OwnNameOfRunner(info);
  result.replay += " --backend " + ShellQuote(info.name) + (options_.trace ? " --trace" : "");
  if (!options_.steps && options_.judging.usual_min_bits > 1) result.replay += " --no-trace";
  return result;
}

Result Checker::CheckOutputs(const std::vector<Literal>& outputs, const Contract& contract,
                             std::string_view level) {
  Result result;
  try {
    CheckLevelApplies(case_.module, level);
    result = Assess(outputs, contract, level);
    if (result.verdict == Verdict::kInconclusive && options_.steps &&
        OutputsSayLittle(judge_->module(), result))
      result.notes.emplace_back(Note::kNeedsSteps, 1);
    if (options_.finite) FailOnNonfinite(outputs, result);
  } catch (const Unsupported& error) {
    result = Unjudged(Verdict::kUnsupported, error.what());
  }
  Label(result, level);
  result.backend = "actual";
  result.contract = contract.name;
  return result;
}

}  // namespace hloracle
