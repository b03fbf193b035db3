#include "interpreter/oracle/interval_domain.h"

#include <algorithm>

#include "interpreter/hlo/level.h"
#include "interpreter/numerics/interval_rounding.h"
#include "interpreter/oracle/integer_ops.h"
#include "interpreter/support/error.h"
#include "interpreter/walk/literal_domain.h"

namespace hloracle {
namespace {

IntervalArray& Unshared(ArrayPtr& array) {
  if (array.use_count() > 1) array = std::make_shared<IntervalArray>(IntervalArray::Of(array));
  return static_cast<IntervalArray&>(*array);
}

// A value of the type for each part, and how far it can be trusted. Floats must be rounded already.
struct Guess {
  Literal values;
  std::vector<Doubt> doubts;  // empty when it was packed
};

Guess GuessOf(const IntervalArray& array) {
  if (array.packed()) return {*array.packed(), {}};
  Guess guess{Literal(array.type(), {array.size()}), std::vector<Doubt>(array.part_count())};
  Interval scratch;
  for (int64_t i = 0; i < array.part_count(); ++i) {
    const Interval& part = *array.View(i, 1, &scratch);
    guess.values.set_bits(i, IsInexact(array.type()) ? Encode(FormatOf(array.type()), part.Middle())
                                                     : static_cast<uint64_t>(part.lo.ToInteger()));
    guess.doubts[i] = (part.is_single() ? 0 : kUnknown) | (part.marks & kMarkTainted);
  }
  return guess;
}

// Unlike Include, it keeps an identity that both have.
void Unite(Interval& hull, const Interval& other) {
  if (hull.members == 0) {
    hull = other;
  } else if (hull.identity != 0 && hull.identity == other.identity) {
    hull.marks |= other.marks;
  } else {
    hull.Include(other);
  }
}

// In linear time: a window is a tail of the stretch before `middle`, and a head of the stretch after it.
std::vector<Interval> SlidingHulls(const IntervalArray& array, const Dims& begins, const Dims& ends) {
  const int width = PartCount(array.type());
  std::vector<Interval> hulls(begins.size() * width);
  Interval scratch;
  for (int part = 0; part < width; ++part) {
    const auto at = [&](int64_t i) -> const Interval& { return *array.View(i * width + part, 1, &scratch); };
    std::vector<Interval> tails;  // tails[j] is the hull of the j + 1 elements before `middle`
    Interval head;
    int64_t middle = 0;
    int64_t reached = 0;
    for (size_t i = 0; i < begins.size(); ++i) {
      if (begins[i] >= middle) {
        middle = reached = ends[i];
        head = {};
        tails.assign(middle - begins[i], {});
        for (int64_t j = 0; j < std::ssize(tails); ++j) {
          if (j > 0) tails[j] = tails[j - 1];
          Unite(tails[j], at(middle - 1 - j));
        }
      }
      for (; reached < ends[i]; ++reached) Unite(head, at(reached));
      Interval& hull = hulls[i * width + part] = tails[middle - 1 - begins[i]];
      if (reached > middle) Unite(hull, head);
    }
  }
  return hulls;
}

void CheckRoom(int64_t parts, int64_t bits, const Limits& limits) {
  // An instruction has its operands and its result alive at once.
  const int64_t bytes = 3 * parts * static_cast<int64_t>(sizeof(Interval) + (bits > 128 ? bits / 4 : 0));
  if (bytes <= limits.max_memory) return;
  throw LimitError(
      "{} values at {} bits need about {} MiB, and the limit is {} MiB; --max-memory raises it, and "
      "`run --mode rounded` needs far less",
      parts, bits, bytes >> 20, limits.max_memory >> 20);
}

}  // namespace

void CheckRoomForIntervals(const Module& module, const Limits& limits) {
  for (const Instruction* step : module.AllInstructions()) {
    const bool rounds = IsElementwise(step->opcode)
                            ? !IsRoundingFree(ScalarOp::Of(*step), step->operand_shape(0).type)
                            : IsProduct(*step) && IsInexact(step->shape.type);
    if (rounds) CheckRoom(step->shape.element_count(), 128, limits);
  }
}

void IntervalDomain::CheckRoomFor(int64_t parts) const { CheckRoom(parts, bits_, limits_); }

ArrayPtr IntervalDomain::Take(const ArrayPtr& array, const Dims& positions) {
  if (!IntervalArray::Of(array).packed()) CheckRoomFor(std::ssize(positions));
  return std::make_shared<IntervalArray>(IntervalArray::Of(array).Take(positions));
}

void IntervalDomain::Put(ArrayPtr& target, const Dims& positions, const ArrayPtr& values) {
  if (!IntervalArray::Of(values).packed()) CheckRoomFor(target->size());
  Unshared(target).Put(positions, IntervalArray::Of(values));
}

ArrayPtr IntervalDomain::TakeStrided(const ArrayPtr& array, const Strided& from) {
  const std::optional<Literal>& packed = IntervalArray::Of(array).packed();
  return packed ? Load(packed->TakeStrided(from)) : Domain::TakeStrided(array, from);
}

void IntervalDomain::PutStrided(ArrayPtr& target, const Strided& to, const ArrayPtr& source,
                                const Strided& from) {
  const std::optional<Literal>& packed = IntervalArray::Of(source).packed();
  if (!packed || !IntervalArray::Of(target).packed()) return Domain::PutStrided(target, to, source, from);
  Unshared(target).mutable_packed().PutStrided(to, *packed, from);
}

ArrayPtr IntervalDomain::Reinterpret(const ArrayPtr& array, Type type) {
  if (const auto& packed = IntervalArray::Of(array).packed()) return Load(ReinterpretBits(*packed, type));
  const Type part = RealType(array->type());
  ArrayPtr rounded = std::make_shared<IntervalArray>(IntervalArray::Of(array).Regrouped(part));
  if (IsFloat(part)) {
    const FloatFormat& format = FormatOf(part);
    rounded = Map(
        {Opcode::kReducePrecision, part, {}, false, format.exponent_bits, std::max(format.precision - 1, 1)},
        Value{rounded});
  }
  const Guess guess = GuessOf(IntervalArray::Of(rounded));
  ArrayPtr result = Load(ReinterpretBits(guess.values, type));
  std::vector<Doubt> doubts(result->size());
  for (int64_t i = 0; i < std::ssize(guess.doubts); ++i) {
    const int64_t last_bit = (i + 1) * BitWidth(part) - 1;
    for (int64_t j = i * BitWidth(part) / BitWidth(type); j <= last_bit / BitWidth(type); ++j)
      doubts[j] |= guess.doubts[i];
  }
  Mark(result, doubts);
  return result;
}

// In the oracle, a tainted value is a guess at what follows from a tie. In the judge, a set holds every
// answer.
Choices IntervalDomain::Decide(const ArrayPtr& array) {
  const IntervalArray& values = IntervalArray::Of(array);
  Guess guess = GuessOf(values);
  Choices choices{ChoicesOf(guess.values).values, std::move(guess.doubts)};
  const auto saturated = [](Integer value) {
    return static_cast<int64_t>(std::min<Integer>(value, INT64_MAX));
  };
  choices.lowest = choices.highest = choices.doubts.empty() ? Dims() : choices.values;
  Interval scratch;
  for (int64_t i = 0; i < std::ssize(choices.doubts); ++i) {
    Doubt& doubt = choices.doubts[i];
    if (doubt == kTainted && marks_unspecified()) doubt = 0;
    if (doubt == 0) continue;
    const bool is_guess = (doubt & kTainted) != 0 && !marks_unspecified();
    choices.lowest[i] = is_guess ? saturated(MinInteger(values.type())) : choices.values[i];
    choices.highest[i] =
        saturated(is_guess ? MaxInteger(values.type()) : values.View(i, 1, &scratch)->hi.ToInteger());
  }
  return choices;
}

ArrayPtr IntervalDomain::Hull(const ArrayPtr& array, const Dims& begins, const Dims& ends) {
  CheckRoomFor(std::ssize(begins));
  return Wrap(array->type(), SlidingHulls(IntervalArray::Of(array), begins, ends));
}

void IntervalDomain::Allow(std::span<ArrayPtr> results, const Value& sources,
                           const Alternatives& alternatives) {
  if (alternatives.places.empty()) return;
  CheckRoomFor(std::ssize(alternatives.places));
  for (size_t r = 0; r < results.size(); ++r) {
    const Type type = results[r]->type();
    const int width = PartCount(type);
    std::vector<Interval> hulls =
        SlidingHulls(IntervalArray::Of(sources[r]), alternatives.begins, alternatives.ends);
    for (int64_t i = 0; i < std::ssize(hulls); ++i) {
      const Doubt doubt = alternatives.doubts[i / width];
      Interval& hull = hulls[i];
      // After a tie was taken, more bits would not narrow it. It keeps the guess, unless the tie makes no
      // difference.
      if (doubt == kTainted && !marks_unspecified()) {
        if (IsNarrow(hull, bits_)) continue;
        hull = IntervalArray::Of(results[r]).Part(alternatives.places[i / width] * width + i % width);
        hull.marks |= kMarkTainted;
      } else if (!hull.is_single()) {
        hull.marks |= (doubt & kTainted) | (doubt == kUnknown ? kMarkMayEludeSamples : 0);
      }
    }
    Put(results[r], alternatives.places, Wrap(type, std::move(hulls)));
  }
}

void IntervalDomain::Mark(ArrayPtr& array, const std::vector<Doubt>& doubts) {
  if (std::all_of(doubts.begin(), doubts.end(), [](Doubt doubt) { return doubt == 0; })) return;
  const Type type = array->type();
  std::vector<Interval>& parts = Unshared(array).mutable_parts();
  for (size_t i = 0; i < parts.size(); ++i) {
    const Doubt doubt = doubts[i / PartCount(type)];
    if ((doubt & kUnknown) != 0) {
      parts[i].Include(AnyValueOf(type));
      parts[i].marks |= kMarkMayEludeSamples;
    }
    parts[i].marks |= doubt & kTainted;
  }
}

std::vector<Interval> IntervalDomain::MapElements(Type result, std::span<const ArrayPtr> operands,
                                                  const ScalarFunction& evaluate, bool may_use_up) const {
  const int64_t size = operands[0]->size();
  CheckRoomFor(size * PartCount(result));
  const auto spare = std::ranges::find_if(operands, [&](const ArrayPtr& operand) {
    return may_use_up && operand.use_count() == 1 && operand->type() == result &&
           !IntervalArray::Of(operand).packed();
  });
  std::vector<Interval> fresh(spare == operands.end() ? size * PartCount(result) : 0);
  std::vector<Interval>& parts =
      spare == operands.end() ? fresh : static_cast<IntervalArray&>(**spare).mutable_parts();
  ParallelWithMpfr(size, 512, [&](int64_t begin, int64_t end) {
    std::array<std::array<Interval, 2>, 3> scratch;
    const int parts_of_result = PartCount(result);
    ScalarArguments arguments{.count = static_cast<int>(operands.size())};
    for (int i = 0; i < arguments.count; ++i) arguments.types[i] = operands[i]->type();
    for (int64_t element = begin; element < end; ++element) {
      for (int i = 0; i < arguments.count; ++i) {
        const int width = PartCount(arguments.types[i]);
        const IntervalArray& operand = IntervalArray::Of(operands[i]);
        const std::optional<Literal>& packed = operand.packed();
        const bool repeats =
            packed && width == 1 && element > begin && packed->bits(element) == packed->bits(element - 1);
        if (!repeats) arguments.parts[i] = operand.View(element * width, width, scratch[i].data());
      }
      evaluate(arguments, &parts[element * parts_of_result]);
    }
  });
  return std::move(parts);
}

std::optional<std::vector<Literal>> IntervalDomain::AllPacked(std::span<const ArrayPtr> operands) {
  std::vector<Literal> literals;
  for (const ArrayPtr& operand : operands) {
    if (!IntervalArray::Of(operand).packed()) return std::nullopt;
    literals.push_back(*IntervalArray::Of(operand).packed());
  }
  return literals;
}

ArrayPtr IntervalDomain::Wrap(Type type, std::vector<Interval> parts) {
  const bool known = !IsInexact(type) && std::all_of(parts.begin(), parts.end(), [](const Interval& part) {
    return part.is_point && (part.marks & kMarkTainted) == 0;
  });
  const auto array = std::make_shared<IntervalArray>(type, std::move(parts));
  return known ? std::make_shared<IntervalArray>(GuessOf(*array).values) : array;
}

ArrayPtr IntervalDomain::MatMulOfIntegers(const MatMulProblem& problem, const ArrayPtr& lhs,
                                          const ArrayPtr& rhs, bool fast_paths) {
  const Guess left = GuessOf(IntervalArray::Of(lhs));
  const Guess right = GuessOf(IntervalArray::Of(rhs));
  ArrayPtr result = Load(IntegerMatMul(problem, left.values, right.values, fast_paths));
  if (left.doubts.empty() && right.doubts.empty()) return result;
  std::vector<Doubt> rows(problem.batch * problem.m);
  std::vector<Doubt> columns(problem.batch * problem.n);
  for (int64_t term = 0; term < problem.k; ++term) {
    for (int64_t i = 0; i < std::ssize(rows) && !left.doubts.empty(); ++i) {
      rows[i] |= left.doubts[problem.LhsAt(i / problem.m, i % problem.m, term)];
    }
    for (int64_t i = 0; i < std::ssize(columns) && !right.doubts.empty(); ++i) {
      columns[i] |= right.doubts[problem.RhsAt(i / problem.n, term, i % problem.n)];
    }
  }
  std::vector<Doubt> doubts(result->size());
  for (int64_t i = 0; i < result->size(); ++i) {
    doubts[i] = rows[i / problem.n] | columns[i / (problem.m * problem.n) * problem.n + i % problem.n];
  }
  Mark(result, doubts);
  return result;
}

}  // namespace hloracle
