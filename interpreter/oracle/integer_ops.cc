#include "interpreter/oracle/integer_ops.h"

#include <algorithm>
#include <bit>

#include "interpreter/hlo/blocks.h"
#include "interpreter/numerics/interval.h"
#include "interpreter/oracle/native_product.h"
#include "interpreter/support/error.h"
#include "interpreter/support/parallel.h"

namespace hloracle {
namespace {

uint64_t Pattern(int width, uint64_t value) { return value & ~uint64_t{0} >> (64 - width); }

// 1/base^n, truncated, for a negative exponent. Otherwise it wraps.
Integer IntegerPowerOf(Integer base, Integer exponent) {
  if (exponent < 0) return base == 1 || base == -1 ? (exponent % 2 == 0 ? 1 : base) : 0;
  uint64_t result = 1;
  for (auto factor = static_cast<uint64_t>(base); exponent > 0; exponent /= 2, factor *= factor) {
    if (exponent % 2 != 0) result *= factor;
  }
  return result;
}

template <typename Number>
Number Shift(Opcode opcode, int width, Number value, Number amount) {
  const auto places = static_cast<int64_t>(std::min<uint64_t>(Pattern(width, amount), width));
  const auto pattern = static_cast<Number>(Pattern(width, value));
  if (opcode == Opcode::kShiftLeft) return places == width ? 0 : pattern << places;
  if (opcode == Opcode::kShiftRightLogical) return pattern >> places;
  return (pattern - ((pattern >> (width - 1)) << width)) >> places;
}

// A Number has twice the width or more. `orders` are those that satisfy a comparison.
template <typename Number>
Number Unwrapped(Opcode opcode, unsigned orders, int width, Number a, Number b, Number c) {
  using enum Opcode;
  switch (opcode) {
    case kAdd:
      return a + b;
    case kSubtract:
      return a - b;
    case kMultiply:
      return static_cast<uint64_t>(a) * static_cast<uint64_t>(b);
    case kMulhi:
      return static_cast<uint64_t>(static_cast<unsigned __int128>(a) * static_cast<unsigned __int128>(b) >>
                                   width);
    case kDivide:
      return b == 0 ? -1 : a / b;
    case kRemainder:
      return b == 0 ? a : a % b;
    case kPower:
      return IntegerPowerOf(a, b);
    case kMaximum:
      return std::max(a, b);
    case kMinimum:
      return std::min(a, b);
    case kClamp:
      return std::min(std::max(a, b), c);
    case kSelect:
      return a != 0 ? b : c;
    case kAnd:
      return a & b;
    case kOr:
      return a | b;
    case kXor:
      return a ^ b;
    case kNot:
      return Pattern(width, ~a);
    case kNegate:
      return -a;
    case kAbs:
      return a < 0 ? -a : a;
    case kSign:
      return std::clamp<Number>(a, -1, 1);
    case kClz:
      return std::countl_zero(Pattern(width, a)) - (64 - width);
    case kPopcnt:
      return std::popcount(Pattern(width, a));
    case kShiftLeft:
    case kShiftRightLogical:
    case kShiftRightArithmetic:
      return Shift(opcode, width, a, b);
    case kCompare:
      return orders & (a < b ? kLess : a > b ? kGreater : kEqual);
    case kConvert:
      return a;
    default:
      throw Unsupported("the oracle does not define {} on integers", Name(opcode));
  }
}

// With the opcode and the type known, the compiler reduces the definition to an instruction or two.
template <typename Word, Opcode kOpcode,
          typename Result = std::conditional_t<kOpcode == Opcode::kCompare, uint8_t, Word>>
Literal MapWords(const ScalarOp& written, std::span<const Literal> operands) {
  using Number = std::conditional_t<sizeof(Word) < 8, int64_t, Integer>;
  Literal result = Literal::Uninitialized(written.result, {operands[0].size()});
  const auto map = [orders = OrdersThatSatisfy(written.direction), a = operands[0].data<Word>().data(),
                    b = operands.back().data<Word>().data(),
                    out = result.mutable_data<Result>().data()](int64_t i) {
    const auto value = Unwrapped<Number>(kOpcode, orders, 8 * sizeof(Word), a[i], b[i], 0);
    out[i] = kOpcode == Opcode::kCompare ? value != 0 : static_cast<Result>(value);
  };
  ParallelFor(result.size(), 1 << 16, [&](int64_t begin, int64_t end) {
    ForEachLane(end - begin, [=](int64_t i) { map(begin + i); });
  });
  return result;
}

template <typename Word, Opcode... kOpcodes>
std::optional<Literal> MapWordsAmong(const ScalarOp& op, std::span<const Literal> operands) {
  std::optional<Literal> result;
  ((op.opcode == kOpcodes ? void(result = MapWords<Word, kOpcodes>(op, operands)) : void()), ...);
  return result;
}

// An f64 product is exact while every partial sum is below 2^53, as those of quantised values are. Else
// nothing.
std::optional<Literal> TryIntegerMatMulInF64(const MatMulProblem& problem, const Literal& lhs,
                                             const Literal& rhs) {
  if (!IsInteger(problem.result) || problem.m * problem.n < 64) return std::nullopt;
  const int64_t k = problem.k;
  const GemmOperand rows{ConvertFloats(lhs, Type::kF64), problem.m, problem.m * k, problem.LhsAt(0, 1, 0),
                         Positions({k}, {problem.LhsAt(0, 0, 1)})};
  const GemmOperand columns{ConvertFloats(rhs, Type::kF64), problem.n, problem.n * k, problem.RhsAt(0, 0, 1),
                            Positions({k}, {problem.RhsAt(0, 1, 0)})};
  const auto largest = [](const Literal& terms) {
    return LargestSize(terms.data<double>().data(), terms.size());
  };
  if (largest(rows.values) * largest(columns.values) * static_cast<double>(k) >= 0x1p52) return std::nullopt;
  const Literal sums = MultiplyFused(Type::kF64, problem.batch, rows, columns, {k});
  Literal result(problem.result, {sums.size()});
  for (int64_t i = 0; i < sums.size(); ++i)
    result.set_integer(i, static_cast<int64_t>(sums.data<double>()[i]));
  return result;
}

}  // namespace

std::optional<Literal> MapCommonIntegers(const ScalarOp& op, std::span<const Literal> operands) {
  using enum Opcode;
  const auto as = [&]<typename Word>(Word) -> std::optional<Literal> {
    const int to = op.opcode == kConvert && IsInteger(op.result) ? BitWidth(op.result) : 0;
    if (to == 8) return MapWords<Word, kConvert, uint8_t>(op, operands);
    if (to == 16) return MapWords<Word, kConvert, uint16_t>(op, operands);
    if (to == 32) return MapWords<Word, kConvert, uint32_t>(op, operands);
    if (to == 64) return MapWords<Word, kConvert, uint64_t>(op, operands);
    // Other unsigned types serve mostly to make random bits.
    if constexpr (std::is_signed_v<Word> || sizeof(Word) == 4) {
      if (auto result = MapWordsAmong<Word, kCompare, kSubtract, kMultiply, kDivide, kRemainder, kMaximum,
                                      kMinimum, kSign, kShiftLeft>(op, operands))
        return result;
    }
    return MapWordsAmong<Word, kAdd, kAnd, kOr, kXor, kShiftRightLogical>(op, operands);
  };
  const Type type = operands[0].type();
  if (type == Type::kPred)
    return op.opcode == kConvert ? as(uint8_t{})
                                 : MapWordsAmong<uint8_t, kAnd, kOr, kXor, kCompare>(op, operands);
  return type == Type::kS8    ? as(int8_t{})
         : type == Type::kS32 ? as(int32_t{})
         : type == Type::kS64 ? as(int64_t{})
         : type == Type::kU8  ? as(uint8_t{})
         : type == Type::kU16 ? as(uint16_t{})
         : type == Type::kU32 ? as(uint32_t{})
         : type == Type::kU64 ? as(uint64_t{})
                              : std::nullopt;
}

Integer IntegerAt(const Literal& literal, int64_t index) {
  return IsSigned(literal.type()) ? Integer{literal.integer(index)} : Integer{literal.bits(index)};
}

Integer WrapInteger(Type type, Integer value) {
  if (type == Type::kPred) return value != 0 ? 1 : 0;
  const Integer pattern = Pattern(BitWidth(type), value);
  return pattern > MaxInteger(type) ? pattern - (Integer{1} << BitWidth(type)) : pattern;
}

Integer EvaluateInteger(const ScalarOp& op, Type type, Integer a, Integer b, Integer c) {
  return WrapInteger(op.result,
                     Unwrapped(op.opcode, OrdersThatSatisfy(op.direction), BitWidth(type), a, b, c));
}

unsigned OrdersThatSatisfy(Direction direction) {
  constexpr auto kOrders = std::to_array<unsigned>(
      {kEqual, kLess | kGreater | kUnordered, kLess, kLess | kEqual, kGreater, kGreater | kEqual});
  return kOrders[static_cast<size_t>(direction)];
}

Literal IntegerMatMul(const MatMulProblem& problem, const Literal& lhs, const Literal& rhs, bool fast_paths) {
  if (auto exact = fast_paths ? TryIntegerMatMulInF64(problem, lhs, rhs) : std::nullopt)
    return *std::move(exact);
  const int64_t m = problem.m;
  const int64_t k = problem.k;
  const int64_t n = problem.n;
  std::vector<uint64_t> right(rhs.size());
  for (int64_t i = 0; i < rhs.size(); ++i)
    right[i] = rhs.integer(problem.RhsAt(i / (k * n), i / n % k, i % n));
  Literal result(problem.result, {problem.batch * m * n});
  ParallelFor(problem.batch * m, 1 + 100000 / (k * n), [&](int64_t begin, int64_t end) {
    for (int64_t row = begin; row < end; ++row) {
      std::vector<uint64_t> sums(n);
      for (int64_t term = 0; term < k; ++term) {
        const auto left = static_cast<uint64_t>(lhs.integer(problem.LhsAt(row / m, row % m, term)));
        for (int64_t column = 0; column < n; ++column)
          sums[column] += left * right[(row / m * k + term) * n + column];
      }
      for (int64_t column = 0; column < n; ++column) {
        result.set_bits(row * n + column, static_cast<uint64_t>(WrapInteger(problem.result, sums[column])));
      }
    }
  });
  return result;
}

}  // namespace hloracle
