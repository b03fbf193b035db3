#include "conformance/judge/sample/dependence.h"

#include <map>

#include "conformance/judge/contract/op_rules.h"
#include "conformance/judge/sample/tagged_domain.h"
#include "interpreter/builder/term.h"
#include "interpreter/lowering/linear_algebra.h"
#include "interpreter/lowering/table.h"
#include "interpreter/oracle/scalar_ops.h"

namespace hloracle {
namespace {

OutputPath Either(OutputPath a, OutputPath b) {
  return {a.rounds || b.rounds, a.kinks || b.kinks, a.jumps || b.jumps, a.chooses || b.chooses};
}

OutputPath ElementwisePath(const Instruction& step) {
  const Type type = step.operand_shape(0).type;
  const OpRule& rule = RuleOf(step.opcode);
  const bool rounds = AllowanceFor({}, ScalarOp::Of(step), type).ulps > 0;
  if (rounds && IsConvertToF8(ScalarOp::Of(step))) return {.rounds = true, .jumps = true};
  if (!IsInexact(type)) return {rounds};
  // x ≠ x is a test for NaN.
  if (step.opcode == Opcode::kCompare && step.operands[0] == step.operands[1]) return {};
  const bool truncates = step.opcode == Opcode::kConvert && !IsInexact(step.shape.type);
  return {rounds, rule.continuity == OpRule::kKinks,
          rule.continuity == OpRule::kJumps || truncates ||
              (IsComplex(type) && rule.on_complex == OpRule::kHasCut)};
}

// What an instruction does itself, apart from the computations that it calls.
OutputPath OwnPath(const Instruction& step) {
  const bool on_floats = !step.operands.empty() && IsInexact(step.operand_shape(0).type);
  switch (FamilyOf(step.opcode)) {
    case OpFamily::kElementwise:
      return ElementwisePath(step);
    case OpFamily::kLinearAlgebra:
      return {.rounds = on_floats || IsInexact(step.shape.type), .jumps = step.opcode == Opcode::kCholesky};
    case OpFamily::kMovement:
      return {.jumps = on_floats && step.opcode == Opcode::kBitcastConvert};
    case OpFamily::kReduction:
      return {.jumps = on_floats && step.opcode == Opcode::kTopK};
    case OpFamily::kSource:
      return {.rounds = step.opcode == Opcode::kIota && IsInexact(step.shape.type) &&
                        step.shape.dims[step.attributes.index] > int64_t{1}
                                                                     << FormatOf(step.shape.type).precision};
    case OpFamily::kCustom:
      if (IsLinearAlgebraStep(step)) return {.rounds = true, .jumps = true, .chooses = true};
      return {.rounds = FindCustomCall(step) != nullptr && FindCustomCall(step)->rounds};
    case OpFamily::kPlumbing:
    case OpFamily::kControl:
    case OpFamily::kCollective:
    case OpFamily::kRandom:
    case OpFamily::kTransfer:
    case OpFamily::kDynamic:
      return {};
  }
  return {};
}

// Of one array by its own values. What it gives is continuous in them.
bool SortsValues(const Instruction& step) {
  const auto only_compares = [](const auto& each) {
    return each->opcode == Opcode::kCompare || each->opcode == Opcode::kSelect || each->operands.empty();
  };
  return step.opcode == Opcode::kSort && step.operands.size() == 1 &&
         std::ranges::all_of(step.called[0]->instructions(), only_compares);
}

bool IsConstantScalar(const Instruction& value, int depth = 4) {
  return value.opcode == Opcode::kConstant ||
         (depth > 0 && value.shape.is_scalar() && IsElementwise(value.opcode) &&
          std::ranges::all_of(value.operands,
                              [&](const Instruction* x) { return IsConstantScalar(*x, depth - 1); }));
}

class PathFinder {
 public:
  using Paths = std::unordered_map<const Instruction*, OutputPath>;

  Paths Within(const Computation& computation, bool rounded_parameters) {
    Paths paths;
    for (const auto& step : computation.instructions()) {
      OutputPath path{.rounds = step->opcode == Opcode::kParameter && rounded_parameters};
      for (const Instruction* operand : step->operands) path = Either(path, paths.at(operand));
      OutputPath own = OwnPath(*step);
      // As jnp.var's test of its degrees of freedom. A compiler folds it, and the samples try its neighbours.
      if (step->opcode == Opcode::kCompare && IsConstantScalar(*step)) own.jumps = false;
      const bool rounded = path.rounds || (step->opcode == Opcode::kConvert && own.rounds) ||
                           step->opcode == Opcode::kCholesky || own.chooses;
      path = Either(path, {own.rounds, own.kinks && rounded, own.jumps && rounded, own.chooses});
      path.kinks |= SortsValues(*step) && rounded;
      // A loop or a fold may be given its own result again.
      for (int round = 0; round < 2 && !SortsValues(*step); ++round) {
        for (const Computation* callee : step->called) path = Either(path, OfResult(*callee, path.rounds));
      }
      paths[step.get()] = path;
    }
    return paths;
  }

 private:
  OutputPath OfResult(const Computation& computation, bool rounded_parameters) {
    const std::pair key{&computation, rounded_parameters};
    if (const auto known = results_.find(key); known != results_.end()) return known->second;
    return results_[key] = Within(computation, rounded_parameters).at(computation.root);
  }

  std::map<std::pair<const Computation*, bool>, OutputPath> results_;
};

void AppendPaths(const Instruction& value, const PathFinder::Paths& paths, std::vector<OutputPath>& outputs) {
  if (value.opcode != Opcode::kTuple) {
    OutputPath path = paths.at(&value);
    const Instruction& last = BeforeDataMovement(value);
    path.quantises =
        last.opcode == Opcode::kConvert && IsFloat(last.operand_shape(0).type) && IsInteger(last.shape.type);
    outputs.insert(outputs.end(), ProgramShape{{}, value.shape}.ResultArrays().size(), path);
    return;
  }
  for (const Instruction* element : value.operands) AppendPaths(*element, paths, outputs);
}

// An element's tag is 1 if it depends on an argument. Indices and branches pass that on as a doubt.
class DependenceDomain final : public TaggedDomain {
 public:
  using TaggedDomain::TaggedDomain;

  Choices Decide(const ArrayPtr& array) override {
    Choices choices = TaggedDomain::Decide(array);
    const bool is_truth = array->type() == Type::kPred;
    for (int64_t i = 0; i < array->size(); ++i) {
      const bool varies = TagAt(array, i) != 0;
      choices.doubts.push_back(varies ? kUnknown : 0);
      choices.lowest.push_back(!varies ? choices.values[i] : is_truth ? 0 : INT32_MIN);
      choices.highest.push_back(!varies ? choices.values[i] : is_truth ? 1 : INT32_MAX);
    }
    return choices;
  }

  // A merge sort of so many would cost more than all the samples. If every key varies, so does every result.
  std::optional<Dims> Ranks(const ArrayPtr& array, bool total_order, double comparisons) override {
    if (array->size() < 1 << 16 || CommonTag(array) != 1) return std::nullopt;
    ranked_ = instruction();
    return PackedRanks(array, total_order, comparisons);
  }
  void Finish(const Instruction& step, Value& value) const {
    for (ArrayPtr& array : &step == ranked_ ? std::span(value) : std::span<ArrayPtr>())
      Raise(array, std::vector<Tag>(array->size(), 1));
  }

  void Allow(std::span<ArrayPtr> results, const Value& /*sources*/,
             const Alternatives& alternatives) override {
    if (alternatives.places.empty()) return;
    std::vector<Tag> tags(results[0]->size());
    for (const int64_t place : alternatives.places) tags[place] = 1;
    for (ArrayPtr& result : results) Raise(result, tags);
  }

  void Mark(ArrayPtr& array, const std::vector<Doubt>& doubts) override {
    std::vector<Tag> tags;
    for (const Doubt doubt : doubts) tags.push_back(doubt != 0 ? 1 : 0);
    if (std::ranges::count(tags, 1) > 0) Raise(array, tags);
  }

 private:
  bool follows_predicates() const override { return true; }

  void Retag(const Step& step, const Literal& /*result*/, std::span<Tag> tags) override {
    if (instruction() == nullptr) std::ranges::fill(tags, 1);
    if (step.opcode != Opcode::kMultiply && step.opcode != Opcode::kAnd) return;
    for (const ArrayPtr& mask : step.operands) {
      for (int64_t i = 0; i < mask->size(); ++i) {
        if (TagAt(mask, i) == 0 && ValuesOf(mask).complex(i) == 0.0) tags[i] = 0;
      }
    }
  }

  const Instruction* ranked_ = nullptr;
};

}  // namespace

std::vector<OutputPath> PathsOfOutputs(const Module& module) {
  std::vector<OutputPath> outputs;
  AppendPaths(*module.entry->root, PathFinder().Within(*module.entry, false), outputs);
  return outputs;
}

std::vector<std::vector<bool>> FindConstantElements(const Module& module,
                                                    const std::vector<Literal>& arguments,
                                                    const Limits& limits) {
  const Contract plain;
  SampleKernels kernels(plain, {});
  SampleDomain values(kernels);
  DependenceDomain domain(values);
  std::vector<std::vector<bool>> constants;
  const WalkOptions options{.limits = limits,
                            .observer = std::bind_front(&DependenceDomain::Finish, &domain),
                            .observes_transposes = false};
  for (const ArrayPtr& output : Walker(domain, options).Run(module, arguments)) {
    std::vector<bool>& each = constants.emplace_back(output->size());
    for (int64_t i = 0; i < output->size(); ++i) each[i] = TaggedDomain::TagAt(output, i) == 0;
  }
  return constants;
}

}  // namespace hloracle
