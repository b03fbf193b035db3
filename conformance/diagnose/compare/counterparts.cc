#include "conformance/diagnose/compare/counterparts.h"

#include <algorithm>
#include <atomic>
#include <bit>
#include <cmath>
#include <set>
#include <unordered_map>

#include "conformance/diagnose/blame/sites.h"
#include "conformance/judge/contract/op_rules.h"
#include "interpreter/builder/term.h"
#include "interpreter/hlo/blocks.h"
#include "interpreter/support/random.h"
#include "interpreter/support/watch.h"
#include "interpreter/walk/literal_domain.h"

namespace hloracle {
namespace {

constexpr size_t kMostComputed = 1 << 21;
constexpr size_t kMostLayers = 256;
constexpr size_t kMostWords = 1 << 24;
constexpr double kLargestOrdinary = 0x1p60;

// Whether it makes new numbers, and does not only move, convert or pick them.
bool MakesNumbers(const Instruction& step) {
  switch (FamilyOf(step.opcode)) {
    case OpFamily::kElementwise:
      return RuleOf(step.opcode).accuracy != OpRule::kExact && step.opcode != Opcode::kConvert;
    case OpFamily::kReduction:
      return !step.called.empty() && IsElementwise(step.called.back()->root->opcode) &&
             MakesNumbers(*step.called.back()->root);
    default:
      return FamilyOf(step.opcode) == OpFamily::kLinearAlgebra || step.opcode == Opcode::kCustomCall;
  }
}

bool Quantises(const Instruction& step) {
  return step.opcode == Opcode::kConvert && IsFloat(step.operand_shape(0).type) &&
         (IsF8(step.shape.type) || IsInteger(step.shape.type));
}

// Its values are too short to tell by, but the other program has no such step.
void MarkOwnQuantisers(const Module& other, std::vector<Computed>& flow) {
  std::set<Type> theirs;
  for (const Instruction* step : other.AllInstructions()) {
    if (Quantises(*step)) theirs.insert(step->shape.type);
  }
  for (Computed& value : flow) {
    const Instruction& step = *value.instruction;
    if (!Quantises(step) || theirs.contains(step.shape.type)) continue;
    const Opcode source = BeforeDataMovement(*step.operands[0]).opcode;
    const bool is_whole =
        IsElementwise(source) && (RuleOf(source).continuity == OpRule::kJumps || source == Opcode::kClamp);
    value.match.missing = is_whole ? 0 : 1;
  }
}

bool PassesArraysOn(const Instruction& step) {
  return step.opcode == Opcode::kParameter || FamilyOf(step.opcode) == OpFamily::kPlumbing ||
         step.opcode == Opcode::kWhile || step.opcode == Opcode::kConditional;
}

// Loops, branches and tuples hand arrays on as they are, so an array's address says what computed it.
class FlowRecorder {
 public:
  FlowRecorder(const ValueSet* theirs, ValueSet* ours) : theirs_(theirs), ours_(ours) {}

  void Observe(const Instruction& step, const Value& value, const LoopCounter& loops) {
    std::vector<size_t> numbers;
    for (const ArrayPtr& array : value) {
      const bool is_new = array && MakesNumbers(step) && IsInexact(array->type());
      if (is_new && ours_ != nullptr) ours_->Add(PackedDomain::Held(array));
      if (theirs_ == nullptr || !array || flow.size() >= kMostComputed) continue;
      if (const auto known = makers_.find(array.get());
          PassesArraysOn(step) && known != makers_.end() && !known->second.first.expired()) {
        numbers.push_back(known->second.second);
        continue;
      }
      numbers.push_back(flow.size());
      makers_[array.get()] = {array, flow.size()};
      flow.push_back({&step, loops.loops().empty() ? nullptr : loops.loops()[0], loops.iteration(),
                      OperandsOf(step),
                      is_new ? theirs_->Find(PackedDomain::Held(array)) : ValueSet::Match{}});
    }
    latest[&step] = std::move(numbers);
  }

  std::vector<Computed> flow;
  std::unordered_map<const Instruction*, std::vector<size_t>> latest;

 private:
  std::vector<size_t> OperandsOf(const Instruction& step) const {
    std::vector<size_t> numbers;
    for (const Instruction* operand : step.operands) {
      const auto found = latest.find(operand);
      const std::vector<size_t> own = found != latest.end() ? found->second : OperandsOf(*operand);
      numbers.insert(numbers.end(), own.begin(), own.end());
    }
    return numbers;
  }

  const ValueSet* theirs_;
  ValueSet* ours_;
  std::unordered_map<const Array*, std::pair<std::weak_ptr<Array>, size_t>> makers_;
};

// Makes sizes of the values. A size far below the usual may have cancelled, and lost bits even in f64. The
// largest alone is no measure of that: a model's first token may dwarf the rest.
double LeastTelling(std::span<double> values) {
  double largest = 0;
  int64_t exponents = 0;
  int64_t count = 0;
  for (double& value : values) {
    value = std::abs(value) < kLargestOrdinary ? std::abs(value) : 0;
    largest = std::max(largest, value);
    exponents += std::bit_cast<int64_t>(value) >> 52;
    count += value > 0 ? 1 : 0;
  }
  const auto usual = std::bit_cast<double>(exponents / std::max<int64_t>(count, 1) << 52);
  return std::max(usual * 0x1p-10, largest * 0x1p-30);
}

bool IsMatched(const Computed& value) { return value.match.computed > 0 && value.match.missing == 0; }

// Marks all that the marked ones depend on.
std::vector<bool> WithAncestors(const std::vector<Computed>& flow, std::vector<bool> marked) {
  for (size_t n = flow.size(); n-- > 0;) {
    for (const size_t operand : flow[n].operands) marked[operand] = marked[operand] || marked[n];
  }
  return marked;
}

// A value without a counterpart is only another way to compute something if a value with one follows from it.
// A line that has such values in other tiles or layers is the last to be blamed.
std::optional<size_t> FirstParted(const Module& module, const std::vector<Computed>& flow,
                                  const std::vector<size_t>& wrong) {
  if (wrong.empty()) return std::nullopt;
  std::vector<bool> marks(flow.size());
  for (const size_t output : wrong) marks[output] = true;
  const std::vector<bool> matters = WithAncestors(flow, marks);
  std::transform(flow.begin(), flow.end(), marks.begin(), IsMatched);
  const std::vector<bool> is_borne_out = WithAncestors(flow, marks);
  std::unordered_set<const Instruction*> own_ways;
  for (size_t n = 0; n < flow.size(); ++n) {
    if (flow[n].match.missing > 0 && is_borne_out[n]) own_ways.insert(flow[n].instruction);
  }
  const auto line_of = [&](const Instruction* step) {
    return std::pair(LineOf(SiteOf(module, *step)), step->opcode);
  };
  std::set<std::pair<std::string, Opcode>> own_lines;
  for (const Instruction* step : own_ways) own_lines.insert(line_of(step));
  std::optional<size_t> first;
  for (size_t n = 0; n < flow.size(); ++n) {
    if (flow[n].match.missing == 0 || is_borne_out[n] || !matters[n]) continue;
    if (!own_lines.contains(line_of(flow[n].instruction))) return n;
    first = first.value_or(n);
  }
  return first.value_or(wrong[0]);
}

Parting Follow(const ProgramPair& pair, const Side& side, const ConstantValues& constants,
               const FormulaFinding& found, const ValueSet* theirs, ValueSet* ours,
               const std::optional<Edit>& edit = {}) {
  FlowRecorder recorder(theirs, ours);
  side.Run(constants, {.edit = edit, .observer = std::bind_front(&FlowRecorder::Observe, &recorder)});
  MarkOwnQuantisers((&side == &pair.before ? pair.after : pair.before).unrounded, recorder.flow);
  const std::vector<size_t>& outputs = recorder.latest[side.unrounded.entry->root];
  std::vector<size_t> wrong;
  for (size_t o = 0; o < outputs.size(); ++o) {
    if (found.outputs[o].differs) wrong.push_back(outputs[o]);
  }
  const std::optional<size_t> first = FirstParted(side.unrounded, recorder.flow, wrong);
  return {std::move(recorder.flow), first};
}

}  // namespace

// With six bits more than number them, few sizes share a key by chance. More would only make a constant's
// rounding look like a difference.
ValueSet::ValueSet(double count)
    : key_bits_(std::clamp(std::ilogb(count + 1) + 6, 22, 32)),
      words_(std::bit_ceil(static_cast<size_t>(std::clamp<double>(count / 4, 1024, kMostWords)))) {}

std::pair<size_t, uint64_t> ValueSet::PlaceOf(double size) const {
  const uint64_t hash = Scramble(std::bit_cast<uint64_t>(size) >> (kF64Format.precision - key_bits_));
  const auto bit = [&](int shift) { return uint64_t{1} << (hash >> shift & 63); };
  return {hash & (words_.size() - 1), bit(40) | bit(46) | bit(52) | bit(58)};
}

void ValueSet::Prefetch(std::span<const double> values) const {
  for (const double value : values) __builtin_prefetch(&words_[PlaceOf(std::abs(value)).first], 0, 2);
}

void ValueSet::Add(const Literal& values) {
  ForEachBlock(values.part_count(), [&](int64_t first, int64_t count) {
    DoubleBlock block;
    LoadBlock(values, first, count, block.data());
    Prefetch(std::span(block.data(), count));
    for (const double value : std::span(block.data(), count)) {
      const auto [word, bits] = PlaceOf(std::abs(value));
      const std::atomic_ref held(words_[word]);
      if ((held.load(std::memory_order_relaxed) & bits) != bits)
        held.fetch_or(bits, std::memory_order_relaxed);
    }
  });
}

ValueSet::Match ValueSet::Find(const Literal& values) const {
  const double slack = std::ldexp(0.25, -key_bits_);
  const auto has = [&](double size) {
    const auto [word, bits] = PlaceOf(size);
    return (words_[word] & bits) == bits;
  };
  Match match;
  ForEachBlock(values.part_count(), [&](int64_t first, int64_t count) {
    DoubleBlock block;
    LoadBlock(values, first, count, block.data());
    const double least = LeastTelling({block.data(), static_cast<size_t>(count)});
    Prefetch(std::span(block.data(), count));
    Match own;
    for (const double size : std::span(block.data(), count)) {
      // A short number is in any program.
      if (size < least || std::bit_cast<uint64_t>(size) << 20 == 0) continue;
      ++own.seen;
      own.computed += static_cast<float>(size) != size ? 1 : 0;
      own.missing += has(size * (1 - slack)) || has(size * (1 + slack)) ? 0 : 1;
    }
    std::atomic_ref(match.seen) += own.seen;
    std::atomic_ref(match.missing) += own.missing;
    std::atomic_ref(match.computed) += own.computed;
  });
  // A filter that is as full as this finds one number in ten by chance.
  if (words_.size() == kMostWords && match.computed < 8) match.computed = 0;
  return match;
}

std::vector<size_t> Parting::Suspects() const {
  std::vector<size_t> order;
  std::vector<bool> is_listed(flow.size());
  const auto add = [&](size_t n) {
    if (!is_listed[n]) order.push_back(n);
    is_listed[n] = true;
  };
  if (first) add(*first);
  // NOLINTNEXTLINE(modernize-loop-convert): `order` is a queue, which grows.
  for (size_t next = 0; next < order.size(); ++next) std::ranges::for_each(flow[order[next]].operands, add);
  for (size_t n = 0; n < flow.size(); ++n) add((n + first.value_or(0)) % flow.size());
  std::unordered_set<const Instruction*> seen;
  std::vector<size_t> suspects;
  std::ranges::copy_if(order, std::back_inserter(suspects),
                       [&](size_t n) { return seen.insert(flow[n].instruction).second; });
  return suspects;
}

Partings::Partings(const ProgramPair& pair, const FormulaFinding& found)
    : pair_(pair), found_(found), of_before_(found.before.work.sample), of_after_(found.after.work.sample) {
  const Stage stage("matching the values of the two");
  Follow(pair, pair.before, pair.constants, found, nullptr, &of_before_);
  after_ = Follow(pair, pair.after, pair.constants, found, &of_before_, &of_after_);
}

Parting Partings::Before() const {
  return Follow(pair_, pair_.before, pair_.constants, found_, &of_after_, nullptr);
}

Parting Partings::BeforeGiven(const ConstantValues& constants, const std::optional<Edit>& edit) const {
  ValueSet of_repaired(found_.after.work.sample);
  Follow(pair_, pair_.after, constants, found_, nullptr, &of_repaired, edit);
  const Parting then = Follow(pair_, pair_.before, pair_.constants, found_, &of_repaired, nullptr);
  Parting now = Before();
  for (size_t n = now.flow.size(); n-- > 0;) {
    // The filters find a few values by chance.
    const int64_t still_missing = then.flow[n].match.missing;
    if (now.flow[n].match.missing > still_missing + (still_missing > 0 ? still_missing / 16 + 4 : 0))
      now.first = n;
  }
  return now;
}

std::vector<LayerAgreement> AgreementByLayer(const Module& module, const Parting& parting) {
  std::vector<std::pair<std::string, ValueSet::Match>> layers;
  std::unordered_map<const Instruction*, std::string> names;
  for (const Computed& value : parting.flow) {
    if (value.match.seen == 0) continue;
    const auto [name, is_new] = names.try_emplace(value.instruction);
    if (is_new) {
      const Site site = SiteOf(module, *value.instruction);
      name->second = site.scope.empty() ? LineOf(site) : site.scope.substr(0, site.scope.find('/'));
    }
    const std::string layer =
        value.iteration.empty() ? name->second : fmt::format("iteration {}", value.iteration[0]);
    if (layers.empty() || layers.back().first != layer) layers.push_back({layer, {}});
    layers.back().second.seen += value.match.seen;
    layers.back().second.missing += value.match.missing;
  }
  std::vector<LayerAgreement> agreement;
  for (size_t i = 0; i < layers.size(); i += layers.size() / kMostLayers + 1) {
    const auto& [layer, match] = layers[i];
    agreement.push_back({layer, 1 - static_cast<double>(match.missing) / static_cast<double>(match.seen)});
  }
  return agreement;
}

}  // namespace hloracle
