#include "conformance/diagnose/gradient/deliberate.h"

#include "interpreter/lowering/meanings.h"

namespace hloracle::gradient {
namespace {

enum class Dependence : uint8_t { kNone, kByJumps, kSmooth };

// Those outside any rule's call, with the computation of each. What is inside has no part in the derivative.
std::vector<std::pair<Instruction*, Computation*>> OuterMarks(const Module& module, std::string_view mark) {
  std::vector<std::pair<Instruction*, Computation*>> marks;
  std::vector<Computation*> reached{module.entry};
  std::unordered_set<const Computation*> seen;
  for (size_t next = 0; next < reached.size(); ++next) {
    for (const auto& step : reached[next]->instructions()) {
      const std::string own = MarkOf(*step);
      if (own == mark) marks.emplace_back(step.get(), reached[next]);
      for (Computation* callee : step->called) {
        if (own != "rule" && seen.insert(callee).second) reached.push_back(callee);
      }
    }
  }
  return marks;
}

bool RoundsToInteger(const Instruction& step) {
  using enum Opcode;
  return step.opcode == kRoundNearestEven || step.opcode == kRoundNearestAfz || step.opcode == kFloor ||
         step.opcode == kCeil || step.opcode == kSign ||
         (step.opcode == kConvert && IsInteger(step.shape.type) && IsFloat(step.operand_shape(0).type));
}

bool HasStep(const Computation& computation, bool (*holds)(const Instruction&)) {
  return std::ranges::any_of(computation.instructions(), [&](const auto& step) {
    return holds(*step) || std::ranges::any_of(step->called, [&](const Computation* callee) {
             return HasStep(*callee, holds);
           });
  });
}

// Of its result on some parameters. A tuple or a loop counts as one value.
Dependence DependenceOf(const Computation& computation, const std::vector<Dependence>& parameters) {
  std::unordered_map<const Instruction*, Dependence> found;
  for (const auto& step : computation.instructions()) {
    std::vector<Dependence> operands;
    for (const Instruction* operand : step->operands) operands.push_back(found.at(operand));
    Dependence& own = found[step.get()];
    if (step->opcode == Opcode::kParameter) own = parameters[step->attributes.index];
    if (operands.empty()) continue;
    own =
        step->opcode == Opcode::kCall ? DependenceOf(*step->called[0], operands) : std::ranges::max(operands);
    const bool is_discrete = step->shape.is_array() && !IsInexact(step->shape.type);
    if ((RoundsToInteger(*step) && !IsComplex(step->shape.type)) || is_discrete)
      own = std::min(own, Dependence::kByJumps);
  }
  return found.at(computation.root);
}

bool IsStraightThrough(const Instruction& call, size_t operand, bool if_it_rounds) {
  const Shape& shape = call.operand_shape(operand);
  if (!IsInexact(shape.type)) return false;
  std::vector<Dependence> parameters(call.operands.size());
  parameters[operand] = Dependence::kSmooth;
  const Dependence dependence = DependenceOf(*call.called[0], parameters);
  return if_it_rounds ? dependence == Dependence::kSmooth && shape.dims == call.shape.dims &&
                            HasStep(*call.called[0], RoundsToInteger)
                      : dependence == Dependence::kByJumps;
}

// By parameter number.
std::vector<bool> ParametersReaching(const Computation& computation,
                                     const std::vector<const Instruction*>& calls) {
  std::unordered_set<const Instruction*> needed;
  std::vector<bool> parameters(computation.Parameters().size());
  for (auto each = computation.instructions().rbegin(); each != computation.instructions().rend(); ++each) {
    const Instruction& step = **each;
    bool needs_all = needed.contains(&step) || std::ranges::count(calls, &step) > 0;
    for (const Computation* callee : step.called) {
      const std::vector<bool> inner = ParametersReaching(*callee, calls);
      for (size_t i = 0; i < inner.size(); ++i) {
        if (inner[i] && step.opcode == Opcode::kCall) needed.insert(step.operands[i]);
        needs_all |= inner[i] && step.opcode != Opcode::kCall;
      }
    }
    if (needs_all) needed.insert(step.operands.begin(), step.operands.end());
    if (needs_all && step.opcode == Opcode::kParameter) parameters[step.attributes.index] = true;
  }
  return parameters;
}

bool OrdersWideFloats(const Instruction& test) {
  return test.opcode == Opcode::kCompare && test.attributes.direction > Direction::kNe &&
         IsFloat(test.operand_shape(0).type) && BitWidth(test.operand_shape(0).type) >= 32;
}

// What the loop was given for a value that one of its tests reads from the state, or null.
const Instruction* StartOf(const Instruction& loop, const Instruction& value) {
  const Instruction& state = *loop.operands[0];
  return value.opcode == Opcode::kGetTupleElement && value.operands[0]->opcode == Opcode::kParameter &&
                 state.opcode == Opcode::kTuple
             ? state.operands[value.attributes.index]
             : nullptr;
}

// A loop goes on while its tolerance is the smaller.
size_t SmallerOperandOf(const Instruction& test) {
  return test.attributes.direction <= Direction::kLe ? 0 : 1;
}

// Which operand of each test is a tolerance. The body may test the condition's again, to leave early.
std::unordered_map<const Instruction*, size_t> TolerancesIn(const Module& module) {
  std::unordered_map<const Instruction*, size_t> places;
  for (const Instruction* step : module.AllInstructions()) {
    // A batched loop of JAX's tests each member again in its body.
    if (OrdersWideFloats(*step) && step->op_name().find("body_pred") != std::string::npos)
      places[step] = SmallerOperandOf(*step);
    if (step->opcode != Opcode::kWhile) continue;
    std::unordered_set<const Instruction*> starts;
    for (const auto& test : step->called[0]->instructions()) {
      if (!OrdersWideFloats(*test)) continue;
      places[test.get()] = SmallerOperandOf(*test);
      if (const Instruction* start = StartOf(*step, *test->operands[SmallerOperandOf(*test)]))
        starts.insert(start);
    }
    for (const auto& test : step->called[1]->instructions()) {
      for (size_t i = 0; i < 2 && OrdersWideFloats(*test); ++i) {
        if (starts.contains(StartOf(*step, *test->operands[i]))) places[test.get()] = i;
      }
    }
  }
  return places;
}

bool TightenLoopsOf(Module& module) {
  constexpr double kTighter = 0x1p-30;
  const auto places = TolerancesIn(module);
  for (const auto& computation : module.computations()) {
    Builder builder(module, *computation);
    for (Instruction* test : computation->InstructionsSoFar()) {
      if (!places.contains(test)) continue;
      Instruction*& tolerance = test->operands[places.at(test)];
      tolerance = builder.Mul(tolerance, builder.Scalar(tolerance->shape.type, kTighter));
    }
    computation->Sort();
  }
  return !places.empty();
}

}  // namespace

std::vector<const Instruction*> HoldStoppedValues(Problem& problem) {
  std::vector<const Instruction*> calls;
  for (const auto& [call, computation] : OuterMarks(problem.function.module, "stop_gradient")) {
    if (call->library_line().empty()) calls.push_back(call);
  }
  problem.held.insert(calls.begin(), calls.end());
  return calls;
}

std::vector<const Instruction*> PassStraightThrough(Problem& problem, bool if_it_rounds) {
  std::vector<const Instruction*> calls;
  for (const auto& [call, computation] : OuterMarks(problem.function.module, "rule")) {
    std::vector<Op> passed;
    for (size_t i = 0; i < call->operands.size(); ++i) {
      if (IsStraightThrough(*call, i, if_it_rounds)) passed.push_back(call->operands[i]);
    }
    if (passed.empty()) continue;
    calls.push_back(call);
    const auto same = std::ranges::find_if(passed, [shape = call->shape](Op x) {
      return IsFloat(shape.type) && IsFloat(x->shape.type) && x->shape.dims == shape.dims;
    });
    if (same == passed.end()) continue;
    // y becomes x + (y − x), with the difference held.
    const UserMap users = computation->Users();
    Builder builder(problem.function.module, *computation);
    Op x = builder.Convert(*same, call->shape.type);
    if (x != *same) x->attributes.slack.skips_rounding = true;
    Op difference = builder.Sub(call, x);
    Op sum = builder.Add(x, difference);
    problem.held.insert(difference);
    for (Op user : users.at(call)) std::ranges::replace(user->operands, call, sum);
    if (computation->root == call) computation->root = sum;
    computation->Sort();
  }
  return calls;
}

std::vector<const Instruction*> RulesOnBits(const Problem& problem) {
  const auto reads = [](const Instruction& step) {
    return step.opcode == Opcode::kBitcastConvert && IsFloat(step.operand_shape(0).type);
  };
  const auto writes = [](const Instruction& step) {
    return step.opcode == Opcode::kBitcastConvert && IsFloat(step.shape.type);
  };
  std::vector<const Instruction*> calls;
  for (const auto& [call, computation] : OuterMarks(problem.function.module, "rule")) calls.push_back(call);
  // In newer JAX these are primitives, whose rules leave no mark.
  for (const Instruction* step : problem.function.module.AllInstructions()) {
    if (step->opcode == Opcode::kCall &&
        (step->called[0]->name.starts_with("frexp") || step->called[0]->name.starts_with("ldexp")))
      calls.push_back(step);
  }
  std::erase_if(calls, [&](const Instruction* call) {
    return !HasStep(*call->called[0], reads) || !HasStep(*call->called[0], writes);
  });
  return calls;
}

std::vector<bool> ArgumentsReaching(const Problem& problem, const std::vector<const Instruction*>& calls) {
  const Computation& entry = *problem.function.module.entry;
  const std::vector<bool> parameters = ParametersReaching(entry, calls);
  std::vector<bool> arguments;
  for (const Instruction* parameter : entry.Parameters())
    arguments.insert(arguments.end(), ArraysIn(parameter->shape).size(),
                     parameters[parameter->attributes.index]);
  return arguments;
}

bool TightenLoops(Problem& problem) {
  bool any = TightenLoopsOf(problem.function.module);
  for (DerivativeProgram& derivative : problem.derivatives) any |= TightenLoopsOf(derivative.module);
  return any;
}

}  // namespace hloracle::gradient
