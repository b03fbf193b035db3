#include "conformance/judge/bound/constraints.h"

#include <algorithm>
#include <map>

#include "interpreter/oracle/integer_ops.h"

namespace hloracle {
namespace {

// Beyond this many values, the oldest constraints are dropped: in a loop, the last reach the outputs.
constexpr int64_t kMostHeldValues = int64_t{1} << 21;
// A part that the outputs hold several times is tested again for each copy, up to this many parts in all.
constexpr int64_t kMostRetestedParts = int64_t{1} << 22;

struct OutputPart {
  size_t output;
  int64_t part;
};

// For each tagged part, where the outputs hold it.
using Whereabouts = std::vector<std::vector<OutputPart>>;

void TestCopies(const Constraint& constraint, const Whereabouts& copies, const std::vector<Literal>& outputs,
                std::vector<std::vector<Breach>>& breaches) {
  const size_t most = std::ranges::max(copies, {}, [](const auto& each) { return each.size(); }).size();
  for (size_t round = 0; round < std::min(most, 1 + kMostRetestedParts / copies.size()); ++round) {
    const auto copy_of = [&](size_t i) { return copies[i][round % copies[i].size()]; };
    std::vector<Observed> parts(copies.size());
    for (size_t i = 0; i < parts.size(); ++i) {
      if (copies[i].empty()) continue;
      const auto [output, part] = copy_of(i);
      parts[i] = {NumberAt(outputs[output], part), true};
    }
    constraint.Test(parts);
    for (size_t i = 0; i < parts.size(); ++i) {
      if (!parts[i].is_seen) continue;
      const auto [output, part] = copy_of(i);
      Breach& breach = breaches[output][part / PartCount(outputs[output].type())];
      if (breach == Breach::kNone) breach = parts[i].breach;
    }
  }
}

}  // namespace

void Constraints::Add(std::unique_ptr<Constraint> constraint, const std::vector<Interval*>& parts,
                      int64_t held) {
  if (parts.empty()) return;
  held += std::ssize(parts);
  for (held_ += held; held_ > kMostHeldValues && !entries_.empty(); entries_.pop_front())
    held_ -= entries_.front().held;
  entries_.push_back({next_identity_, std::ssize(parts), held, std::move(constraint)});
  for (Interval* part : parts) part->identity = std::exchange(next_identity_, next_identity_ + 2);
}

void Constraints::Add(std::unique_ptr<Constraint> constraint, std::vector<Interval>& parts, int64_t held) {
  std::vector<Interval*> all;
  all.reserve(parts.size());
  for (Interval& part : parts) all.push_back(&part);
  Add(std::move(constraint), all, held);
}

const Constraints::Entry* Constraints::EntryOf(uint64_t identity) const {
  if (entries_.empty() || identity < entries_.front().first) return nullptr;
  return &*std::prev(std::ranges::upper_bound(entries_, identity, {}, &Entry::first));
}

void Constraints::NoteOutputs(const Value& allowed) {
  std::map<Constraint*, std::vector<bool>> seen;
  for (const ArrayPtr& output : allowed) {
    const IntervalArray& ranges = IntervalArray::Of(output);
    for (int64_t part = 0; part < ranges.part_count() && !ranges.packed(); ++part) {
      const uint64_t identity = ranges.View(part, 1, nullptr)->identity;
      if (const Entry* entry = EntryOf(identity))
        seen.try_emplace(entry->constraint.get(), entry->parts).first->second[entry->PartOf(identity)] = true;
    }
  }
  for (const auto& [constraint, parts] : seen) constraint->NoteSeen(parts);
}

bool Constraints::IsFree(const Interval& range) const {
  const Entry* entry = EntryOf(range.identity);
  return entry != nullptr && entry->constraint->IsFree(entry->PartOf(range.identity));
}

long double Constraints::ChoiceWidth(const Interval& range) const {
  const Entry* entry = EntryOf(range.identity);
  return entry == nullptr ? HUGE_VALL : entry->constraint->ChoiceWidth(entry->PartOf(range.identity));
}

std::vector<Interval> Constraints::Answers(const Interval& range) const {
  const Entry* entry = EntryOf(range.identity);
  return entry == nullptr ? std::vector<Interval>()
                          : entry->constraint->Answers(entry->PartOf(range.identity));
}

void Constraints::Test(const Value& allowed, const std::vector<Literal>& outputs,
                       std::vector<std::vector<Breach>>& breaches) const {
  std::map<uint64_t, Whereabouts> found;  // by Entry::first
  for (size_t output = 0; output < outputs.size(); ++output) {
    const IntervalArray& ranges = IntervalArray::Of(allowed[output]);
    for (int64_t part = 0; part < ranges.part_count() && !ranges.packed(); ++part) {
      const uint64_t identity = ranges.View(part, 1, nullptr)->identity;
      const Entry* entry = EntryOf(identity);
      if (entry == nullptr) continue;
      Whereabouts& copies = found.try_emplace(entry->first, entry->parts).first->second;
      copies[entry->PartOf(identity)].push_back({output, part});
    }
  }
  for (const auto& [first, copies] : found)
    TestCopies(*EntryOf(first)->constraint, copies, outputs, breaches);
}

}  // namespace hloracle
