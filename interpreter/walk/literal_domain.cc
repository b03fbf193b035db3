#include "interpreter/walk/literal_domain.h"

#include <algorithm>

#include "interpreter/devices/devices.h"
#include "interpreter/hlo/blocks.h"
#include "interpreter/support/error.h"
#include "interpreter/walk/folds.h"

namespace hloracle {
namespace {

struct PackedArray final : Array {
  PackedArray(Type type, Stream values) : declared(type), held(std::move(values)) {}
  Type type() const override { return declared; }
  int64_t size() const override { return held.size(); }

  Type declared;
  Stream held;
};

const Stream& StreamOf(const ArrayPtr& array) { return static_cast<const PackedArray&>(*array).held; }

// Makes the target writable, in a type that holds the source too, and gives the source that type.
Literal& Writable(ArrayPtr& target, Literal& source) {
  if (target.use_count() > 1) target = PackedDomain::Wrap(PackedDomain::Streamed(target), target->type());
  if (StreamOf(target).type() != source.type())
    target = PackedDomain::Wrap(PackedDomain::Widest(target), target->type());
  Literal& held = StreamOf(target).Stored();
  source = ConvertFloats(source, held.type());
  return held;
}

}  // namespace

Literal ReinterpretBits(const Literal& literal, Type type) {
  const int from = BitWidth(literal.type());
  const int to = BitWidth(type);
  if (from == to || std::min(from, to) >= 8) return literal.Reinterpreted(type);
  Literal result(type, {literal.size() * from / to});
  const int from_part = from / PartCount(literal.type());
  const int to_part = to / PartCount(type);
  for (int64_t bit = 0; bit < literal.size() * from; ++bit) {
    const uint64_t value = literal.bits(bit / from_part) >> bit % from_part & 1;
    result.set_bits(bit / to_part, result.bits(bit / to_part) | value << bit % to_part);
  }
  return result;
}

Choices ChoicesOf(const Literal& literal) {
  const auto copied = [](auto words) { return Choices{{words.begin(), words.end()}}; };
  if (literal.type() == Type::kS32) return copied(literal.data<int32_t>());
  if (literal.type() == Type::kU32) return copied(literal.data<uint32_t>());
  if (literal.type() == Type::kS64) return copied(literal.data<int64_t>());
  Choices choices{Dims(literal.size()), {}};
  for (int64_t i = 0; i < literal.size(); ++i) {
    const int64_t value = literal.integer(i);
    choices.values[i] = value < 0 && !IsSigned(literal.type()) ? INT64_MAX : value;
  }
  return choices;
}

ArrayPtr PackedDomain::Wrap(Literal held, std::optional<Type> type) {
  return Wrap(Stream(std::move(held)), type);
}

ArrayPtr PackedDomain::Wrap(Stream held, std::optional<Type> type) {
  const Type declared = type.value_or(held.type());
  return std::make_shared<PackedArray>(declared, std::move(held));
}

const Literal& PackedDomain::Held(const ArrayPtr& array) { return StreamOf(array).Stored(); }

Type PackedDomain::HeldType(const ArrayPtr& array) { return StreamOf(array).type(); }

Stream PackedDomain::Streamed(const ArrayPtr& array) {
  if (array.use_count() > 1 && StreamOf(array).computes()) Held(array);
  return StreamOf(array);
}

Literal PackedDomain::Typed(const ArrayPtr& array) { return ConvertFloats(Held(array), array->type()); }

Literal PackedDomain::Widest(const ArrayPtr& array) {
  return ConvertFloats(Held(array), WidestOfItsKind(array->type()));
}

std::vector<Literal> PackedDomain::Run(const Module& module, const std::vector<Literal>& arguments,
                                       const WalkOptions& options) {
  const Value value = Walker(*this, options).Run(module, arguments);
  const std::vector<Shape> shapes = ResultArraysOf(module);
  std::vector<Literal> outputs =
      LiteralsOf(value, [this](const ArrayPtr& array) { return is_exact() ? Held(array) : Typed(array); });
  for (size_t i = 0; i < value.size(); ++i) outputs[i] = outputs[i].Reshaped(shapes[i].dims);
  return outputs;
}

ArrayPtr PackedDomain::Take(const ArrayPtr& array, const Dims& positions) {
  return Wrap(Held(array).Take(positions), array->type());
}

void PackedDomain::Put(ArrayPtr& target, const Dims& positions, const ArrayPtr& values) {
  Literal source = Held(values);
  Writable(target, source).Put(positions, source);
}

ArrayPtr PackedDomain::TakeStrided(const ArrayPtr& array, const Strided& from) {
  return from.IsAllOf(array->size()) ? array : Wrap(Stream(Held(array), from), array->type());
}

void PackedDomain::PutStrided(ArrayPtr& target, const Strided& to, const ArrayPtr& source,
                              const Strided& from) {
  Literal values = Held(source);
  Writable(target, values).PutStrided(to, values, from);
}

ArrayPtr PackedDomain::Reinterpret(const ArrayPtr& array, Type type) {
  return Wrap(ReinterpretBits(Typed(array), type));
}

Choices PackedDomain::Decide(const ArrayPtr& array) { return ChoicesOf(Held(array)); }

std::optional<Dims> PackedDomain::Ranks(const ArrayPtr& array, bool total_order, double /*comparisons*/) {
  if (IsComplex(array->type()) || array->type() == Type::kU64) return std::nullopt;
  if (!IsFloat(array->type())) return Decide(array).values;
  const Literal wide = Widest(array);
  const double* const values = wide.data<double>().data();
  const auto is_special = [least = FormatOf(array->type()).min_normal()](double x) {
    return x != 0 && !(std::abs(x) >= least);
  };
  if (CountWhere(values, wide.size(), is_special) > 0) return std::nullopt;
  Dims ranks(wide.size());
  ForEachLane(wide.size(), [=, out = ranks.data()](int64_t i) {
    out[i] = RankOf(total_order ? values[i] : values[i] + 0.0);
  });
  return ranks;
}

ArrayPtr LiteralDomain::Map(const ScalarOp& op, std::span<const ArrayPtr> operands) {
  return Wrap(kernels_.Map(op, LiteralsOf(operands, Held)));
}

ArrayPtr LiteralDomain::Fold(Opcode opcode, const ArrayPtr& terms, int64_t length) {
  return Wrap(kernels_.Fold(opcode, Held(terms), length));
}

ArrayPtr LiteralDomain::FoldRuns(Opcode opcode, const ArrayPtr& initial, const ArrayPtr& terms,
                                 const Runs& runs) {
  return kernels_.folds_in_any_order() ? ops::FoldRunsShared(*this, opcode, initial, terms, runs) : nullptr;
}

ArrayPtr LiteralDomain::MatMul(const MatMulProblem& problem, const ArrayPtr& lhs, const ArrayPtr& rhs) {
  return Wrap(kernels_.MatMul(problem, Held(lhs), Held(rhs)));
}

Value LiteralDomain::Call(const Routine& routine, const Value& operands) {
  Value results;
  for (Literal& result : kernels_.Call(routine, LiteralsOf(operands, Held)))
    results.push_back(Wrap(std::move(result)));
  return results;
}

}  // namespace hloracle
