#include "conformance/judge/sample/tagged_domain.h"

#include "interpreter/oracle/factorisations.h"
#include "interpreter/walk/decomposition.h"
#include "interpreter/walk/folds.h"

namespace hloracle {
namespace {

struct TaggedArray final : Array {
  TaggedArray(ArrayPtr array, std::optional<Literal> each, Tag all)
      : values(std::move(array)), tags(std::move(each)), common(all) {}
  Type type() const override { return values->type(); }
  int64_t size() const override { return values->size(); }

  Literal& Spread() {
    if (!tags) std::ranges::fill(tags.emplace(Type::kU32, Dims{size()}).mutable_data<Tag>(), common);
    return *tags;
  }

  ArrayPtr values;
  std::optional<Literal> tags;  // nothing if all have the common one, as weights do
  Tag common;
};

TaggedArray& AsTagged(const ArrayPtr& array) { return static_cast<TaggedArray&>(*array); }

ArrayPtr MakeTagged(ArrayPtr values, std::optional<Literal> tags, Tag common) {
  return std::make_shared<TaggedArray>(std::move(values), std::move(tags), common);
}

TaggedArray& WritableTagged(ArrayPtr& array) {
  if (array.use_count() > 1) array = std::make_shared<TaggedArray>(AsTagged(array));
  return AsTagged(array);
}

// Of `count` elements from `first` on.
Tag GreatestTag(const ArrayPtr& array, int64_t first, int64_t count, int64_t stride = 1) {
  if (!AsTagged(array).tags) return AsTagged(array).common;
  const std::span<const Tag> tags = AsTagged(array).tags->data<Tag>();
  Tag greatest = 0;
  for (int64_t i = 0; i < count; ++i) greatest = std::max(greatest, tags[first + i * stride]);
  return greatest;
}

template <typename TagOf>
Literal TagEach(int64_t count, const TagOf& tag_of) {
  Literal tags(Type::kU32, {count});
  const std::span<Tag> each = tags.mutable_data<Tag>();
  for (int64_t i = 0; i < count; ++i) each[i] = tag_of(i);
  return tags;
}

// Each of `count` results depends on all of its own share of the operands.
Literal TagByShare(const Value& operands, int64_t shares, int64_t count) {
  std::vector<Tag> greatest(shares);
  for (const ArrayPtr& operand : operands) {
    const int64_t size = operand->size() / shares;
    for (int64_t i = 0; i < shares; ++i)
      greatest[i] = std::max(greatest[i], GreatestTag(operand, i * size, size));
  }
  return TagEach(count, [&](int64_t i) { return greatest[i / (count / shares)]; });
}

std::pair<Opcode, Literal> TagsOf(const SolveProblem& problem, const Value& operands, int64_t count) {
  const LowerSystems systems{problem};
  Literal tags(Type::kU32, {count});
  for (int64_t system = 0; system < systems.count(); ++system) {
    Tag so_far = 0;
    for (int64_t row = 0; row < systems.order(); ++row) {
      for (int64_t column = 0; column <= row; ++column)
        so_far = std::max(
            so_far,
            TaggedDomain::TagAt(operands[0], systems.MatrixAt(system / systems.per_batch(), row, column)));
      so_far = std::max(so_far, TaggedDomain::TagAt(operands[1], systems.VectorAt(system, row)));
      tags.set_bits(systems.VectorAt(system, row), so_far);
    }
  }
  return {Opcode::kTriangularSolve, tags};
}

std::pair<Opcode, Literal> TagsOf(const CholeskyProblem& problem, const Value& operands, int64_t count) {
  const int64_t order = problem.order;
  const Literal all = TagByShare(operands, count / (order * order), count);
  return {Opcode::kCholesky,
          TagEach(count, [&](int64_t i) { return i % order > i / order % order ? 0 : all.bits(i); })};
}

std::pair<Opcode, Literal> TagsOf(const FftProblem& problem, const Value& operands, int64_t count) {
  return {Opcode::kFft, TagByShare(operands, count / problem.length, count)};
}

std::pair<Opcode, Literal> TagsOf(const Decomposition& problem, const Value& operands, int64_t count) {
  return {Opcode::kCustomCall, TagByShare(operands, problem.batch, count)};
}

}  // namespace

const Literal& TaggedDomain::ValuesOf(const ArrayPtr& array) {
  return PackedDomain::Held(AsTagged(array).values);
}

Tag TaggedDomain::TagAt(const ArrayPtr& array, int64_t element) {
  const TaggedArray& tagged = AsTagged(array);
  return tagged.tags ? tagged.tags->data<Tag>()[element] : tagged.common;
}

std::optional<Tag> TaggedDomain::CommonTag(const ArrayPtr& array) {
  return AsTagged(array).tags ? std::nullopt : std::optional(AsTagged(array).common);
}

void TaggedDomain::Raise(ArrayPtr& array, std::span<const Tag> tags) {
  const std::span<Tag> own = WritableTagged(array).Spread().mutable_data<Tag>();
  for (size_t i = 0; i < own.size(); ++i) own[i] = std::max(own[i], tags[i]);
}

ArrayPtr TaggedDomain::Tagged(const Step& step, ArrayPtr result, Literal tags) {
  const std::span<Tag> each = tags.mutable_data<Tag>();
  if (step.opcode != Opcode::kSelect || retags_selects()) Retag(step, PackedDomain::Held(result), each);
  if (std::adjacent_find(each.begin(), each.end(), std::not_equal_to<>()) != each.end())
    return MakeTagged(std::move(result), std::move(tags), 0);
  return MakeTagged(std::move(result), std::nullopt, each.empty() ? 0 : each[0]);
}

void TaggedDomain::Begin(const Instruction& instruction) {
  instruction_ = &instruction;
  values_.Begin(instruction);
}

ArrayPtr TaggedDomain::Load(const Literal& literal) {
  return Tagged({}, values_.Load(literal), Literal(Type::kU32, {literal.size()}));
}

ArrayPtr TaggedDomain::Take(const ArrayPtr& array, const Dims& positions) {
  const TaggedArray& from = AsTagged(array);
  return MakeTagged(values_.Take(from.values, positions),
                    from.tags ? std::optional(from.tags->Take(positions)) : std::nullopt, from.common);
}

ArrayPtr TaggedDomain::TakeStrided(const ArrayPtr& array, const Strided& from) {
  const TaggedArray& source = AsTagged(array);
  return MakeTagged(values_.TakeStrided(source.values, from),
                    source.tags ? std::optional(source.tags->TakeStrided(from)) : std::nullopt,
                    source.common);
}

void TaggedDomain::Put(ArrayPtr& target, const Dims& positions, const ArrayPtr& values) {
  TaggedArray& to = WritableTagged(target);
  TaggedArray from = AsTagged(values);
  values_.Put(to.values, positions, from.values);
  if (to.tags || from.tags || to.common != from.common) to.Spread().Put(positions, from.Spread());
}

ArrayPtr TaggedDomain::Reinterpret(const ArrayPtr& array, Type type) {
  ArrayPtr result = values_.Reinterpret(AsTagged(array).values, type);
  const int64_t to = BitWidth(type);
  const int64_t from = BitWidth(array->type());
  Literal tags = TagEach(result->size(), [&](int64_t i) {
    return GreatestTag(array, i * to / from, std::max<int64_t>(1, to / from));
  });
  return Tagged({Opcode::kBitcastConvert}, std::move(result), std::move(tags));
}

Choices TaggedDomain::Decide(const ArrayPtr& array) { return values_.Decide(AsTagged(array).values); }

std::optional<Dims> TaggedDomain::PackedRanks(const ArrayPtr& array, bool total_order, double comparisons) {
  return values_.Ranks(AsTagged(array).values, total_order, comparisons);
}

ArrayPtr TaggedDomain::Map(const ScalarOp& op, std::span<const ArrayPtr> operands) {
  Value inputs;
  for (const ArrayPtr& operand : operands) inputs.push_back(AsTagged(operand).values);
  const bool follows = follows_predicates();
  Literal tags = TagEach(operands[0]->size(), [&](int64_t i) {
    if (op.opcode == Opcode::kSelect) {
      const Tag picked = TagAt(operands[ValuesOf(operands[0]).bits(i) != 0 ? 1 : 2], i);
      return std::max(picked, follows ? TagAt(operands[0], i) : 0);
    }
    Tag greatest = 0;
    for (const ArrayPtr& operand : operands) greatest = std::max(greatest, TagAt(operand, i));
    return greatest;
  });
  return Tagged({op.opcode, operands}, values_.Map(op, inputs), std::move(tags));
}

ArrayPtr TaggedDomain::Fold(Opcode opcode, const ArrayPtr& terms, int64_t length) {
  return Tagged(
      {opcode}, values_.Fold(opcode, AsTagged(terms).values, length),
      TagEach(terms->size() / length, [&](int64_t i) { return GreatestTag(terms, i * length, length); }));
}

ArrayPtr TaggedDomain::FoldRuns(Opcode opcode, const ArrayPtr& initial, const ArrayPtr& terms,
                                const Runs& runs) {
  return ops::FoldRunsShared(*this, opcode, initial, terms, runs);
}

ArrayPtr TaggedDomain::MatMul(const MatMulProblem& problem, const ArrayPtr& lhs, const ArrayPtr& rhs) {
  const int64_t m = problem.m;
  const int64_t n = problem.n;
  const Literal rows = TagEach(problem.batch * m, [&](int64_t i) {
    return GreatestTag(lhs, problem.LhsAt(i / m, i % m, 0), problem.k, problem.lhs_transposed ? m : 1);
  });
  const Literal columns = TagEach(problem.batch * n, [&](int64_t i) {
    return GreatestTag(rhs, problem.RhsAt(i / n, 0, i % n), problem.k, problem.rhs_transposed ? 1 : n);
  });
  Literal tags(Type::kU32, {problem.result_size()});
  for (int64_t row = 0; row < rows.size(); ++row) {
    const std::span<const Tag> of_columns = columns.data<Tag>().subspan(row / m * n, n);
    std::ranges::transform(of_columns, &tags.mutable_data<Tag>()[row * n],
                           [of_row = rows.data<Tag>()[row]](Tag tag) { return std::max(tag, of_row); });
  }
  return Tagged({Opcode::kDot}, values_.MatMul(problem, AsTagged(lhs).values, AsTagged(rhs).values),
                std::move(tags));
}

Value TaggedDomain::Call(const Routine& routine, const Value& operands) {
  Value inputs;
  for (const ArrayPtr& operand : operands) inputs.push_back(AsTagged(operand).values);
  Value results = values_.Call(routine, inputs);
  for (ArrayPtr& result : results) {
    auto [opcode, tags] =
        std::visit([&](const auto& problem) { return TagsOf(problem, operands, result->size()); }, routine);
    result = Tagged({opcode}, result, std::move(tags));
  }
  return results;
}

ArrayPtr TaggedDomain::Narrow(const ArrayPtr& array, Type type) {
  return Tagged({Opcode::kConvert}, values_.Narrow(AsTagged(array).values, type),
                TagEach(array->size(), [&](int64_t i) { return TagAt(array, i); }));
}

}  // namespace hloracle
