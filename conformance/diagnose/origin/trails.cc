#include "conformance/diagnose/origin/trails.h"

#include <map>
#include <unordered_map>

#include "conformance/diagnose/blame/loop_counter.h"
#include "conformance/diagnose/origin/idioms.h"
#include "conformance/judge/contract/op_rules.h"
#include "conformance/judge/sample/tagged_domain.h"
#include "interpreter/support/error.h"

namespace hloracle {
namespace {

// The share of the memory limit that the trails may take.
constexpr int64_t kTrailShare = 4;

// A tag holds kTraced, one of these kinds, and the number of a link counted down from kLastLink. Where tags
// meet the greatest is passed on: a traced one, then the worst kind, then the earliest.
enum ValueKind : Tag {
  kLostToRange = 1,  // a zero that would be none in a wider type
  kGivenInfinity,    // in a constant or an argument, as a mask has: a NaN that comes of it is a new birth
  kBornInfinity,
  kBornNan,
};
constexpr int kLinkBits = 28;
constexpr Tag kLastLink = (1U << kLinkBits) - 1;
constexpr Tag kTraced = 1U << 31;

Tag KindOfTag(Tag tag) { return (tag & ~kTraced) >> kLinkBits; }

// The NaN or infinite part of a value that has one.
double NonfinitePart(std::complex<double> z) {
  return std::isnan(z.imag()) || std::isfinite(z.real()) ? z.imag() : z.real();
}

// Tags each NaN and infinity with its birth. All the elements that an instruction gives birth to share one
// link, except at `traced`: each of those has its own, and gains another at each step that it passes through.
class OriginDomain final : public TaggedDomain {
 public:
  OriginDomain(PackedDomain& values, const Module& module, const Limits& limits,
               const Instruction* traced = nullptr)
      : TaggedDomain(values),
        traced_(traced),
        vanished_epsilons_(VanishedEpsilonsIn(module)),
        most_links_(std::min<size_t>(limits.max_memory / kTrailShare / sizeof(Link), kLastLink)) {
    for (const Instruction* parameter : module.entry->Parameters())
      parameters_.insert(parameters_.end(), ArraysIn(parameter->shape).size(), parameter);
  }

  void Begin(const Instruction& instruction) override {
    TaggedDomain::Begin(instruction);
    loops_.Begin(instruction);
  }

  // Only a finished instruction has its elements in their places.
  void Finish(const Instruction& instruction, const Value& value) {
    if (&instruction == traced_) {
      for (size_t leaf = 0; leaf < value.size(); ++leaf) PlaceBirths(value[leaf], leaf);
      ++runs_of_traced_;
    }
    loops_.Finish(instruction);
  }

  Birth BirthOf(Tag tag) const {
    const Link& link = links_[NumberOf(tag)];
    return {tag >= kTraced ? traced_ : link.step.instruction, link.from_range};
  }

  // Of a traced tag.
  Trail TrailOf(Tag tag) const {
    const Link* link = &links_[NumberOf(tag)];
    std::vector<Trail::Step> steps{link->step};
    while (link->before != 0) {
      link = &links_[NumberOf(link->before)];
      steps.push_back(link->step);
    }
    return {{steps.rbegin(), steps.rend()},
            link->run,
            iterations_.at(link->run),
            link->leaf,
            std::max<int64_t>(link->element, 0)};
  }

 private:
  struct Link {
    Trail::Step step{};
    bool from_range = false;
    Tag before = 0;  // none for the birth itself, which has the next three
    size_t leaf = 0;
    int64_t run = 0;
    int64_t element = -1;
  };

  bool follows_predicates() const override { return false; }
  bool retags_selects() const override { return true; }

  static Tag NumberOf(Tag tag) { return kLastLink - (tag & kLastLink); }

  Tag NewLink(const Link& link) {
    if (traced_ != nullptr && links_.size() >= most_links_)
      throw LimitError("too many elements are NaN or infinite to follow each");
    links_.push_back(link);
    return kLastLink - static_cast<Tag>(links_.size() - 1);
  }

  Tag Born(ValueKind kind, const Birth& birth) {
    if (birth.instruction == traced_ && kind != kLostToRange) {
      iterations_.try_emplace(runs_of_traced_, loops_.iteration());
      return kTraced | kind << kLinkBits | NewLink({.from_range = birth.from_range, .run = runs_of_traced_});
    }
    const auto [entry, is_new] = shared_links_.try_emplace({birth.instruction, birth.from_range});
    if (is_new) entry->second = NewLink({{birth.instruction}, birth.from_range});
    return kind << kLinkBits | entry->second;
  }

  void PlaceBirths(const ArrayPtr& array, size_t leaf) {
    for (int64_t i = 0; array != nullptr && i < array->size(); ++i) {
      if (TagAt(array, i) < kTraced) continue;
      Link& link = links_[NumberOf(TagAt(array, i))];
      if (link.before == 0 && link.element < 0) std::tie(link.leaf, link.element) = std::pair(leaf, i);
    }
  }

  bool Repeats(Tag tag, const Trail::Step& step) const {
    for (; tag != 0; tag = links_[NumberOf(tag)].before) {
      const Trail::Step& earlier = links_[NumberOf(tag)].step;
      if (earlier.instruction == step.instruction && std::isnan(earlier.value) == std::isnan(step.value))
        return true;
      if (loops_.loops().empty()) break;
    }
    return false;
  }

  static bool MeetsZero(const Step& step, int64_t i) {
    const auto is_zero = [i](const ArrayPtr& operand) { return ValuesOf(operand).complex(i) == 0.0; };
    if (step.operands.empty()) return false;
    return step.opcode == Opcode::kDivide
               ? is_zero(step.operands[0])
               : step.opcode == Opcode::kMultiply && std::ranges::any_of(step.operands, is_zero);
  }

  static bool AllOperandsOrdinary(const Step& step, int64_t i) {
    return std::ranges::all_of(step.operands, [i](const ArrayPtr& operand) {
      const std::complex<double> value = ValuesOf(operand).complex(i);
      return value != 0.0 && IsFiniteValue(value);
    });
  }

  static bool IsSubnormal(const ArrayPtr& array, int64_t i) {
    return IsInexact(array->type()) &&
           std::abs(ValuesOf(array).complex(i)) < FormatOf(array->type()).min_normal();
  }

  // Whether an op on ordinary operands can give this value only by leaving its type's range.
  static bool LeftRange(const Step& step, int64_t i, std::complex<double> value) {
    using enum Opcode;
    const Opcode op = *step.opcode;
    if (!IsElementwise(op))
      return value != 0.0 && op != kCholesky && op != kTriangularSolve && op != kBitcastConvert;
    if (!AllOperandsOrdinary(step, i)) return false;
    if (value != 0.0 &&
        std::ranges::any_of(step.operands, [i](const ArrayPtr& x) { return IsSubnormal(x, i); }))
      return true;  // It may have been read as zero.
    if (value != 0.0)
      return RuleOf(op).defined == OpRule::kEverywhere || (op == kPower && !HasNanPart(value));
    return op == kMultiply || op == kDivide || op == kConvert || op == kExp || op == kExp2 || op == kPower ||
           op == kLogistic || op == kReducePrecision;
  }

  Tag TagFor(const Step& step, int64_t i, std::complex<double> value, Tag inherited,
             const Instruction* where) {
    const Tag kind = KindOfTag(inherited);
    if (step.opcode == Opcode::kSelect) {
      // A constant NaN has no line of its own, and is harmless until it is picked.
      const bool picks_nan = kind == kBornNan && BirthOf(inherited).instruction->opcode == Opcode::kConstant;
      return picks_nan ? Born(kBornNan, {where, false}) : inherited;
    }
    const bool after_range = inherited != 0 && BirthOf(inherited).from_range;
    if (value == 0.0)
      return step.opcode && (after_range || vanished_epsilons_.contains(where) || LeftRange(step, i, value))
                 ? Born(kLostToRange, {where, true})
                 : 0;
    const ValueKind own = HasNanPart(value) ? kBornNan : step.opcode ? kBornInfinity : kGivenInfinity;
    if (kind == kGivenInfinity && own != kBornNan) return inherited;
    if (kind >= kBornInfinity)
      return std::max<Tag>(kind, own) << kLinkBits | (inherited & (kTraced | kLastLink));
    return Born(own,
                {where, step.opcode && kind != kGivenInfinity && (after_range || LeftRange(step, i, value))});
  }

  void Retag(const Step& step, const Literal& result, std::span<Tag> tags) override {
    const Instruction* where = instruction() != nullptr ? instruction() : parameters_.at(loaded_++);
    std::unordered_map<uint64_t, Tag> followers;  // by the tag before and the class of the value
    for (int64_t i = 0; i < result.size(); ++i) {
      const std::complex<double> value = IsInexact(result.type()) ? result.complex(i) : 1;
      tags[i] = value != 0.0 && IsFiniteValue(value) ? 0 : TagFor(step, i, value, tags[i], where);
      if (tags[i] < kTraced) continue;
      const Trail::Step here{where, NonfinitePart(value), MeetsZero(step, i)};
      if (Link& link = links_[NumberOf(tags[i])]; link.step.instruction == nullptr) {
        link.step = here;  // It has just been born.
        continue;
      }
      const uint64_t sort = std::isnan(here.value) ? (here.meets_zero ? 3 : 2) : (here.value > 0 ? 1 : 0);
      const auto [follower, is_new] = followers.try_emplace(uint64_t{tags[i]} << 2 | sort, tags[i]);
      if (is_new && !Repeats(tags[i], here))
        follower->second = (tags[i] & ~kLastLink) | NewLink({here, BirthOf(tags[i]).from_range, tags[i]});
      tags[i] = follower->second;
    }
  }

  const Instruction* traced_;
  std::unordered_set<const Instruction*> vanished_epsilons_;
  size_t most_links_;
  std::vector<const Instruction*> parameters_;  // of each argument
  size_t loaded_ = 0;
  std::vector<Link> links_;
  std::map<std::pair<const Instruction*, bool>, Tag> shared_links_;  // by birth
  LoopCounter loops_;
  int64_t runs_of_traced_ = 0;
  std::map<int64_t, Dims> iterations_;  // of each run that had a birth
};

}  // namespace

std::vector<BornValue> BirthsIn(PackedDomain& values, const Module& module,
                                const std::vector<Literal>& arguments, const Limits& limits,
                                const std::vector<std::pair<size_t, int64_t>>& elements) {
  OriginDomain domain(values, module, limits);
  const Value run = Walker(domain, {limits}).Run(module, arguments);
  std::vector<BornValue> found;
  for (const auto& [output, element] : elements) {
    const Tag tag = TaggedDomain::TagAt(run[output], element);
    found.push_back({TaggedDomain::ValuesOf(run[output]).complex(element),
                     tag != 0 ? std::optional(domain.BirthOf(tag)) : std::nullopt});
  }
  return found;
}

std::optional<Trail> FollowTrail(const ExplainedProgram& program, const ExecutionStyle& style,
                                 const Instruction& birthplace, int64_t output, int64_t element) {
  SampleKernels kernels(program.contract, style);
  SampleDomain values(kernels);
  OriginDomain domain(values, program.module, program.limits, &birthplace);
  const auto finish = [&](const Instruction& instruction, Value& value) {
    domain.Finish(instruction, value);
  };
  const Value outputs =
      Walker(domain, {.limits = program.limits, .observer = finish, .observes_transposes = false})
          .Run(program.module, program.arguments);
  const Tag tag = TaggedDomain::TagAt(outputs[output], element);
  return tag >= kTraced ? std::optional(domain.TrailOf(tag)) : std::nullopt;
}

}  // namespace hloracle
