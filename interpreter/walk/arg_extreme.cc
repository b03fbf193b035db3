// Argmax and argmin, by ranks. A combiner that only compares like with like and selects is known by what it
// does on the few orders that its operands can have.
#include <algorithm>

#include "interpreter/walk/ops.h"

namespace hloracle::ops {
namespace {

constexpr int64_t kFewestToProbe = 4096;
// So that their ranks stay in cache.
constexpr int64_t kElementsAtOnce = 1 << 15;

bool OnlyComparesAndSelects(const Computation& combiner) {
  using enum Opcode;
  const auto is_parameter = [](const Instruction* step) { return step->opcode == kParameter; };
  return std::ranges::all_of(combiner.instructions(), [&](const auto& step) {
    if (step->opcode == kCompare)
      return !step->attributes.total_order && std::ranges::all_of(step->operands, is_parameter);
    const bool is_logic = step->opcode == kAnd || step->opcode == kOr;
    return is_logic ? step->shape.type == Type::kPred
                    : step->opcode == kSelect || step->opcode == kTuple || is_parameter(step.get());
  });
}

// 1 if it keeps the largest value, and −1 the least, with the lowest index of equal ones. Else 0.
int64_t SenseOf(Walker& walker, const Computation& combiner, Type value, Type index) {
  Domain& domain = walker.domain();
  const auto load = [&](Type type, const std::vector<double>& lanes) {
    return domain.Load(Literal::Of(type, {9}, lanes));
  };
  const Value kept = walker.CallOnLanes(
      combiner, {load(value, {1, 1, 1, 2, 2, 2, 4, 4, 4}), load(index, {0, 1, 2, 0, 1, 2, 0, 1, 2}),
                 load(value, std::vector(9, 2.0)), load(index, std::vector(9, 1.0))});
  const Dims values = domain.Decide(Convert(domain, kept[0], index)).values;
  const Dims indices = domain.Decide(kept[1]).values;
  if (values == Dims{2, 2, 2, 2, 2, 2, 4, 4, 4} && indices == Dims{1, 1, 1, 0, 1, 1, 0, 1, 2}) return 1;
  return values == Dims{1, 1, 1, 2, 2, 2, 2, 2, 2} && indices == Dims{0, 1, 2, 0, 1, 1, 1, 1, 1} ? -1 : 0;
}

}  // namespace

Value ArgExtreme(Walker& walker, const Instruction& reduce, const Value& rows, const Value& initial,
                 int64_t count) {
  Domain& domain = walker.domain();
  const Computation& combiner = *reduce.called[0];
  const Type type = rows[0]->type();
  const bool fits = rows.size() == 2 && rows[0]->size() >= kFewestToProbe && IsFloat(type) && !IsF8(type) &&
                    IsSigned(rows[1]->type()) && BitWidth(rows[1]->type()) >= 8 &&
                    initial[0]->type() == type && initial[1]->type() == rows[1]->type();
  // Which of two zeros it keeps is not known, so the value must not be read.
  if (!fits || !OnlyComparesAndSelects(combiner) || walker.IsRead(reduce, 0)) return {};
  const std::optional<Dims> start = domain.Ranks(initial[0], false, 1);
  const int64_t sense = start ? SenseOf(walker, combiner, type, rows[1]->type()) : 0;
  if (sense == 0) return {};
  const std::pair first{-sense * (*start)[0], domain.Decide(initial[1]).values[0]};
  const int64_t length = rows[0]->size() / count;
  const int64_t at_once = 1 + kElementsAtOnce / length;
  Literal found(rows[1]->type(), {count});
  for (int64_t top = 0; top < count; top += at_once) {
    const Strided some{{std::min(at_once, count - top) * length}, {1}, top * length};
    const std::optional<Dims> ranks = domain.Ranks(domain.TakeStrided(rows[0], some), false, 1);
    if (!ranks) return {};
    const Dims indices = domain.Decide(domain.TakeStrided(rows[1], some)).values;
    for (int64_t row = 0; row * length < some.count(); ++row) {
      std::pair best = first;
      for (int64_t i = row * length; i < (row + 1) * length; ++i)
        best = std::min(best, {-sense * (*ranks)[i], indices[i]});
      found.set_integer(top + row, best.second);
    }
  }
  return {Repeat(domain, initial[0], count), domain.Load(found)};
}

}  // namespace hloracle::ops
