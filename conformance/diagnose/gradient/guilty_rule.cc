// The derivative's module does not say where a rule begins or ends, so its arrays are known by their content.
// A rule is guilty if the derivative has the true tangent or cotangent on one side of its call, and not on
// the other.
#include "conformance/diagnose/gradient/guilty_rule.h"

#include "conformance/diagnose/blame/blame.h"
#include "conformance/diagnose/blame/sites.h"
#include "interpreter/lowering/meanings.h"
#include "interpreter/support/watch.h"

namespace hloracle::gradient {
namespace {

// In reverse, each costs a run for each of its operands and results.
constexpr size_t kMostCallsTried = 12;
constexpr double kMatchOfError = 0x1p-6;

// One run of an instruction.
using Moment = std::pair<const Instruction*, int64_t>;
using Values = std::map<Moment, Value>;

// A true tangent or cotangent: the array a for which Σ a·weights is `sum`.
struct Sought {
  Literal weights;
  double sum = 0;
  bool is_after_rule = false;  // in the order in which the derivative flows
  double closest = HUGE_VAL;   // relative to that
  bool carries_error = false;  // an array is off by just what the claim is
};

struct Suspicion {
  Moment call;
  std::vector<Sought> sought;
};

bool HasRule(const Instruction& call) { return MarkOf(call) == "rule" || HasMeaning(call); }

bool IsUsersRule(const Instruction& call) {
  const std::string source = AttributeOfMark(call, "source");
  return !source.empty() && source.find("/jax/_src/") == std::string::npos;
}

template <typename Visit>
Point::Observer Counting(const Visit& visit) {
  return [visit, runs = std::unordered_map<const Instruction*, int64_t>()](const Instruction& step,
                                                                           Value& value) mutable {
    visit(Moment{&step, runs[&step]++}, value);
  };
}

// The values of some instructions at the point and one step from it, and the order in which they ran.
struct Tracks {
  Tracks(Point& point, const Vectors& direction, const std::unordered_set<const Instruction*>& wanted) {
    for (const int steps : {0, 1}) {
      point.Quotients(direction, steps, Counting([&](Moment now, const Value& value) {
                        if (!wanted.contains(now.first)) return;
                        (steps == 0 ? here : moved)[now] = value;
                        if (steps == 0) order.push_back(now);
                      }));
    }
  }
  bool Has(Moment moment) const { return here.contains(moment) && moved.contains(moment); }

  Values here;
  Values moved;
  std::vector<Moment> order;
};

template <typename Holds>
std::unordered_set<const Instruction*> WithOperands(const Module& module, const Holds& holds) {
  std::unordered_set<const Instruction*> found;
  for (const Instruction* step : module.AllInstructions()) {
    if (!holds(*step)) continue;
    found.insert(step);
    found.insert(step->operands.begin(), step->operands.end());
  }
  return found;
}

// A tangent is known by its random projection. A cotangent is known by what moving that one value does.
std::vector<Sought> SoughtAround(Point& point, const Fault& fault, const Tracks& tracks, Moment call) {
  const bool is_forward = point.problem().derivatives[fault.derivative].is_forward();
  std::vector<Moment> places{call};
  for (const Instruction* operand : call.first->operands) places.emplace_back(operand, call.second);
  std::vector<Sought> sought;
  for (const Moment& place : places) {
    for (size_t leaf = 0; tracks.Has(place) && leaf < tracks.here.at(place).size(); ++leaf) {
      const Literal tangent =
          point.Quotient(tracks.moved.at(place)[leaf], tracks.here.at(place)[leaf], point.precision().step);
      const bool is_after_rule = (place == call) == is_forward;
      if (is_forward) {
        const Literal weights = VectorOf(tangent.size(), [](int64_t i) { return RandomWeight(1, i); });
        sought.push_back({weights, Pair(weights, tangent).sum, is_after_rule});
      } else if (Pair(tangent, tangent).sum > 0) {
        const auto move = [&](Moment now, Value& value) {
          if (now == place) value[leaf] = point.Moved(value[leaf], tangent, point.precision().step);
        };
        const double sum = Pair(fault.cotangent, point.Quotients(fault.direction, 0, Counting(move))).sum;
        sought.push_back({tangent, sum, is_after_rule});
      }
    }
  }
  std::erase_if(sought, [](const Sought& each) { return each.sum == 0 || !std::isfinite(each.sum); });
  return sought;
}

// The calls that the argument reaches, in the order in which the derivative meets them. Each rule comes once
// before any comes again.
std::vector<Moment> CallsReached(Point& point, const Tracks& tracks, bool is_forward) {
  std::vector<Moment> order = tracks.order;
  if (!is_forward) std::ranges::reverse(order);
  std::map<std::string, int> seen;
  std::multimap<int, Moment> by_repeat;
  for (const Moment& call : order) {
    const auto moves = [&](const Instruction* operand) {
      const Moment at{operand, call.second};
      if (!operand->shape.is_array() || !tracks.Has(at)) return false;
      return TypicalSize(point.Quotient(tracks.moved.at(at)[0], tracks.here.at(at)[0], 1)) > 0;
    };
    if (HasRule(*call.first) && std::ranges::any_of(call.first->operands, moves))
      by_repeat.emplace(seen[MarkOf(*call.first) + AttributeOfMark(*call.first, "source")]++, call);
  }
  std::vector<Moment> calls;
  for (const auto& [repeat, call] : by_repeat) {
    if (calls.size() < kMostCallsTried && (repeat == 0 || point.precision().is_long())) calls.push_back(call);
  }
  return calls;
}

void LookInDerivative(Point& point, const Fault& fault, std::vector<Suspicion>& suspicions) {
  const DerivativeProgram& derivative = point.problem().derivatives[fault.derivative];
  const bool is_forward = derivative.is_forward();
  const double error =
      (fault.claim - fault.slope) * PartsOf(fault.direction[fault.argument.array])[fault.argument.part];
  const auto look = [&](const Instruction& /*step*/, const Value& value) {
    if (value.size() != 1 || value[0] == nullptr || !IsInexact(value[0]->type())) return;
    std::optional<Literal> parts;
    for (Suspicion& suspicion : suspicions) {
      for (Sought& each : suspicion.sought) {
        if (each.weights.size() != value[0]->size() * PartCount(value[0]->type())) continue;
        if (!parts)
          parts = is_forward ? point.Read(value[0]) : point.AsPaired(point.Read(value[0]), value[0]->type());
        const double off = Pair(each.weights, *parts).sum - each.sum;
        each.closest = std::fmin(each.closest, std::abs(off / each.sum));
        // Zeros are everywhere.
        each.carries_error |= !is_forward && off != -each.sum && std::abs(off / error - 1) < kMatchOfError;
      }
    }
  };
  point.Claim(derivative, is_forward ? fault.direction : fault.cotangent, look);
}

// How much more its rule is off after it than before it. A rule may have the true value as a step on its way,
// so to be the first that carries the claim's error says more.
double GuiltOf(const Suspicion& suspicion, double least_off) {
  std::array<double, 2> off{least_off, 0};
  std::array<bool, 2> carries_error{};
  for (const Sought& each : suspicion.sought) {
    const size_t side = each.is_after_rule ? 1 : 0;
    off.at(side) = std::max(off.at(side), each.closest);
    carries_error.at(side) |= each.carries_error;
  }
  if (carries_error[1] && (!carries_error[0] || off[0] <= 16 * least_off)) return HUGE_VAL;
  return carries_error[0] ? 0 : std::min(off[1], 1.0) / off[0];
}

struct Inquiry {
  const Instruction* guilty = nullptr;
  const Instruction* only_suspect = nullptr;  // the one rule of the user's that the argument reaches
};

Inquiry InquireIntoRules(Point& point, const Fault& fault) {
  const Problem& problem = point.problem();
  const std::unordered_set<const Instruction*> wanted = WithOperands(problem.function.module, HasRule);
  if (wanted.empty()) return {};
  const Tracks tracks(point, fault.direction, wanted);
  std::vector<Suspicion> suspicions;
  for (const Moment& call : CallsReached(point, tracks, problem.derivatives[fault.derivative].is_forward()))
    suspicions.push_back({call, SoughtAround(point, fault, tracks, call)});
  LookInDerivative(point, fault, suspicions);
  Inquiry inquiry;
  std::map<std::string, const Instruction*> of_user;
  double worst = 16;
  for (const Suspicion& each : suspicions) {
    // The differences here are of the first order.
    const double guilt = GuiltOf(each, std::max(problem.tolerance / 64, point.precision().step / 8));
    const Instruction* call = each.call.first;
    // An error between two rules may be of either, and then the user's is the likelier.
    const bool is_likelier =
        guilt == HUGE_VAL && inquiry.guilty != nullptr && IsUsersRule(*call) && !IsUsersRule(*inquiry.guilty);
    if (guilt > worst || is_likelier) std::tie(inquiry.guilty, worst) = std::pair(call, 2 * guilt);
    if (IsUsersRule(*call)) of_user.emplace(AttributeOfMark(*call, "source"), call);
  }
  if (of_user.size() == 1) inquiry.only_suspect = of_user.begin()->second;
  // Nothing is sought where the slope is zero, so a rule that should give zero shows by a result that stays
  // put.
  for (const auto& [call, sought] : suspicions) {
    if (inquiry.guilty != nullptr || fault.slope != 0 || !std::isfinite(fault.claim) || !tracks.Has(call))
      continue;
    if (TypicalSize(point.Quotient(tracks.moved.at(call)[0], tracks.here.at(call)[0], 1)) == 0)
      inquiry.guilty = call.first;
  }
  return inquiry;
}

// The first step of the derivative that gives a NaN, or else an infinity.
const Instruction* BirthOfNonfinite(Point& point, const Fault& fault) {
  const DerivativeProgram& derivative = point.problem().derivatives[fault.derivative];
  const Instruction* birth = nullptr;
  point.Claim(derivative, derivative.is_forward() ? fault.direction : fault.cotangent,
              [&](const Instruction& step, const Value& value) {
                if (birth != nullptr || !IsElementwise(step.opcode)) return;
                const auto is_like_claim = [&](double x) {
                  return std::isnan(fault.claim) ? std::isnan(x) : std::isinf(x);
                };
                if (std::ranges::any_of(PartsOf(point.Read(value[0])), is_like_claim)) birth = &step;
              });
  return birth;
}

// The first step that chooses between two equal numbers, which the argument parts.
const Instruction* FirstTie(Point& point, const Fault& fault) {
  const auto chooses = [](const Instruction& step) {
    using enum Opcode;
    return (step.opcode == kMaximum || step.opcode == kMinimum || step.opcode == kCompare ||
            step.opcode == kAbs) &&
           IsFloat(step.operand_shape(0).type);
  };
  const Tracks tracks(point, fault.direction, WithOperands(point.problem().function.module, chooses));
  for (const auto& [step, run] : tracks.order) {
    if (!chooses(*step)) continue;
    const Moment left{step->operands[0], run};
    const Moment right{step->operands.back(), run};
    if (!tracks.Has(left) || !tracks.Has(right)) continue;
    const auto gaps = [&, is_unary = step->operands.size() == 1](const Values& values) {
      return is_unary ? point.Read(values.at(left)[0])
                      : point.Quotient(values.at(left)[0], values.at(right)[0], 1);
    };
    const Literal here = gaps(tracks.here);
    const Literal moved = gaps(tracks.moved);
    for (int64_t i = 0; i < here.size(); ++i) {
      if (here.real(i) == 0 && moved.real(i) != 0) return step;
    }
  }
  return nullptr;
}

const Instruction* StepThatGivesClaim(const Problem& problem, const Fault& fault) {
  const DerivativeProgram& derivative = problem.derivatives[fault.derivative];
  const Instruction* root = derivative.module.entry->root;
  if (root->opcode != Opcode::kTuple) return root;
  const std::vector<size_t>& claimed =
      derivative.is_forward() ? problem.float_outputs : problem.options.varied;
  const size_t array = derivative.is_forward() ? fault.output.value_or(Place{}).array : fault.argument.array;
  const size_t number = derivative.first_result + (std::ranges::find(claimed, array) - claimed.begin());
  return number < root->operands.size() ? root->operands[number] : root;
}

Blame BlameIn(const Module& module, const Instruction& step, std::string why) {
  Blame blame = BlameOn(module, step);
  static_cast<Site&>(blame) = Sites(module).Of(step);
  blame.repair = std::move(why);
  return blame;
}

Blame BlameOnRule(const Module& module, const Instruction& call, std::string why) {
  Blame blame = BlameIn(module, call, std::move(why));
  const std::string source = AttributeOfMark(call, "source");
  const std::string caller = blame.source.empty() ? "" : ", for the call at " + blame.source;
  blame.text = source.empty() ? "the framework's own rule for " + MarkOf(call)
                              : fmt::format("the rule {}{}", AttributeOfMark(call, "rule"), caller);
  if (!source.empty())
    blame = {{AttributeOfMark(call, "rule"), "rule", source, blame.scope}, blame.text, "", {}, blame.repair};
  return blame;
}

}  // namespace

void SeparateOperandsOfMarks(Module& module) {
  for (const auto& computation : module.computations()) {
    Builder builder(module, *computation);
    for (Instruction* call : computation->InstructionsSoFar()) {
      for (Instruction*& operand : call->operands) {
        if (HasRule(*call) && IsInexact(operand->shape.type)) operand = builder.OptimizationBarrier(operand);
      }
    }
    computation->Sort();
  }
}

std::pair<std::optional<Blame>, const Instruction*> BlameFor(Point& point, const Fault& fault) {
  const Stage stage("looking for the rule to blame");
  const Module& function = point.problem().function.module;
  const Module& derivative = point.problem().derivatives[fault.derivative].module;
  const auto [guilty, only_suspect] = InquireIntoRules(point, fault);
  if (guilty != nullptr) return {BlameOnRule(function, *guilty, ""), guilty};
  if (const Instruction* birth = std::isfinite(fault.claim) ? nullptr : BirthOfNonfinite(point, fault))
    return {BlameIn(derivative, *birth, "this step of the derivative is the first that is not finite"),
            nullptr};
  if (only_suspect != nullptr)
    return {BlameOnRule(function, *only_suspect,
                        "it is the only rule of yours on the way, and was not shown to be wrong by itself"),
            only_suspect};
  if (const Instruction* tie = point.precision().is_long() ? FirstTie(point, fault) : nullptr)
    return {BlameIn(function, *tie, "this step is at a tie, where its derivative has to choose a side"),
            nullptr};
  return {BlameIn(derivative, *StepThatGivesClaim(point.problem(), fault),
                  "no rule was singled out, and this is the derivative's last step"),
          nullptr};
}

}  // namespace hloracle::gradient
