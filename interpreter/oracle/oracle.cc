#include "interpreter/oracle/oracle.h"

#include <algorithm>

#include "interpreter/hlo/level.h"
#include "interpreter/lowering/lowering.h"
#include "interpreter/oracle/certify.h"
#include "interpreter/oracle/room.h"
#include "interpreter/oracle/rounded_domain.h"
#include "interpreter/walk/walker.h"

namespace hloracle {
namespace {

// The instructions whose results are only moved about on their way to the outputs.
InstructionSet FinalSteps(const Module& module) {
  std::unordered_map<const Computation*, int> call_sites;
  for (const Instruction* instruction : module.AllInstructions()) {
    for (const Computation* callee : instruction->called) ++call_sites[callee];
  }
  InstructionSet steps;
  const auto only_moves_on = [&](const Instruction* user) {
    const OpFamily family = FamilyOf(user->opcode);
    return steps.contains(user) && (family == OpFamily::kMovement || family == OpFamily::kPlumbing);
  };
  for (std::vector<const Computation*> pending{module.entry}; !pending.empty();) {
    const Computation& computation = *pending.back();
    pending.pop_back();
    const UserMap users = computation.Users();
    for (auto each = computation.instructions().rbegin(); each != computation.instructions().rend(); ++each) {
      const Instruction& instruction = **each;
      if (!std::all_of(users.at(&instruction).begin(), users.at(&instruction).end(), only_moves_on)) continue;
      steps.insert(&instruction);
      const bool calls = IsCallOrFusion(instruction.opcode);
      if (calls && call_sites[instruction.called[0]] == 1) pending.push_back(instruction.called[0]);
    }
  }
  return steps;
}

// The part of a module that its outputs still need.
class RemainingWork {
 public:
  RemainingWork(const Module& module, const OracleOptions& options) : whole_(module), options_(options) {
    FindFinalSteps();
  }

  const InstructionSet& final_steps() const { return final_steps_; }

  // Null for the outputs that have been dropped.
  Value Run(ExactDomain& domain, const std::vector<Literal>& arguments) const {
    Value computed =
        Walker(domain, {.limits = options_.limits, .observes_transposes = false}).Run(module(), arguments);
    if (!part_) return computed;
    Value outputs;
    auto next = computed.begin();
    for (const bool kept : kept_) outputs.push_back(kept ? *next++ : nullptr);
    return outputs;
  }

  // Drops the members of the result tuple that are certified in all their arrays.
  void Drop(const std::vector<bool>& certified) {
    if (!options_.fast_paths || whole_.entry->root->opcode != Opcode::kTuple ||
        std::ranges::count(certified, true) == 0)
      return;
    Module& part = part_.emplace(whole_);
    Instruction rest{.opcode = Opcode::kTuple};
    kept_.clear();
    for (Instruction* member : part.entry->root->operands) {
      const int64_t count = std::ssize(ProgramShape{{}, member->shape}.ResultArrays());
      const auto first = certified.begin() + std::ssize(kept_);
      const bool kept = std::count(first, first + count, false) > 0;
      kept_.insert(kept_.end(), count, kept);
      if (!kept) continue;
      rest.operands.push_back(member);
      rest.shape.elements.push_back(member->shape);
    }
    part.entry->root = part.entry->Add(std::move(rest));
    part.entry_layout.reset();
    FindFinalSteps();
  }

 private:
  const Module& module() const { return part_ ? *part_ : whole_; }

  void FindFinalSteps() {
    if (options_.fast_paths && !options_.keep_unrounded) final_steps_ = FinalSteps(module());
  }

  const Module& whole_;
  const OracleOptions& options_;
  std::optional<Module> part_;
  std::vector<bool> kept_;
  InstructionSet final_steps_;
};

}  // namespace

OracleResult RunOracle(const Module& module, const std::vector<Literal>& arguments,
                       const OracleOptions& options) {
  if (const std::optional<Module> lowered = Lowered(module, options.limits))
    return RunOracle(*lowered, arguments, options);
  if (options.mode == Mode::kRounded) return RunRounded(module, arguments, options);
  RemainingWork work(module, options);
  CheckRoomForExactRun(module, work.final_steps(), options.limits);
  const std::vector<Shape> shapes = module.entry->Signature().ResultArrays();
  ProgramOutline outline{std::ssize(ProductsIn(module)), 0};
  for (const Shape& shape : shapes)
    outline.precision =
        std::max(outline.precision, IsInexact(shape.type) ? FormatOf(shape.type).precision : 0);
  OracleResult result =
      Certify([&](ExactDomain& domain) { return work.Run(domain, arguments); }, options, work.final_steps(),
              [&](const std::vector<bool>& certified) { work.Drop(certified); }, outline);
  for (size_t i = 0; i < shapes.size(); ++i) result.outputs[i] = result.outputs[i].Reshaped(shapes[i].dims);
  return result;
}

}  // namespace hloracle
