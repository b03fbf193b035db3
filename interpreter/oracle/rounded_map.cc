#include "interpreter/oracle/rounded_map.h"

#include <algorithm>
#include <atomic>
#include <cmath>

#include "interpreter/hlo/blocks.h"
#include "interpreter/numerics/interval_rounding.h"
#include "interpreter/oracle/certify.h"
#include "interpreter/oracle/integer_ops.h"
#include "interpreter/oracle/interval_array.h"
#include "interpreter/oracle/scalar_ops.h"
#include "interpreter/support/parallel.h"

namespace hloracle {
namespace {

using Operands = std::span<const Literal>;

// An integer whose order is the total order of floats, in which NaNs differ by payload too.
Integer TotalOrderKey(const Literal& literal, int64_t i) {
  const FloatFormat& format = FormatOf(literal.type());
  if (!format.has_sign()) return literal.bits(i);
  const uint64_t sign = uint64_t{1} << (format.bits() - 1);
  if (format.specials == Specials::kUnsignedZero && literal.bits(i) == sign) return -Integer{sign} - 1;
  return (literal.bits(i) & sign) != 0 ? -Integer{literal.bits(i) ^ sign} - 1 : Integer{literal.bits(i)};
}

// The bits of one part of the result, for ops that work on integers or only move bits; else empty.
std::function<uint64_t(int64_t)> BitwiseForm(const ScalarOp& op, Operands x) {
  using enum Opcode;
  const Type type = x[0].type();
  const int width = PartCount(op.result);
  if (op.opcode == kSelect)
    return [=](int64_t part) { return x[x[0].bits(part / width) != 0 ? 1 : 2].bits(part); };
  if (!IsInexact(type) && !IsInexact(op.result)) {
    return [=](int64_t i) {
      const auto operand = [&](size_t n) { return n < x.size() ? IntegerAt(x[n], i) : 0; };
      return static_cast<uint64_t>(EvaluateInteger(op, type, operand(0), operand(1), operand(2)));
    };
  }
  if (op.opcode == kCompare && op.total_order && IsFloat(type)) {
    return [=](int64_t i) {
      return static_cast<uint64_t>(
          EvaluateInteger(op, type, TotalOrderKey(x[0], i), TotalOrderKey(x[1], i), 0));
    };
  }
  if (op.opcode == kComplex) return [=](int64_t part) { return x[part % 2].bits(part / 2); };
  if (IsComplex(type) && (op.opcode == kReal || op.opcode == kImag)) {
    return [=](int64_t i) { return x[0].bits(2 * i + (op.opcode == kImag ? 1 : 0)); };
  }
  if (type != op.result || !FormatOf(type).has_infinity()) return {};
  const uint64_t sign = uint64_t{1} << (FormatOf(type).bits() - 1);
  if (op.opcode == kNegate) return [=](int64_t part) { return x[0].bits(part) ^ sign; };
  if (op.opcode == kAbs) return [=](int64_t part) { return x[0].bits(part) & ~sign; };
  if (op.opcode == kConvert || op.opcode == kReal) return [=](int64_t part) { return x[0].bits(part); };
  return {};
}

// The fast path. IEEE arithmetic rounds these ops correctly in f64, and rounding that again to a format of
// at most 25 bits changes nothing (Figueroa, "When is double rounding innocuous?", 1995).
std::function<uint64_t(int64_t)> NativeForm(const ScalarOp& op, Operands x) {
  using enum Opcode;
  if (!IsFloat(x[0].type()) || IsComplex(op.result)) return {};
  const auto with = [=](auto function) -> std::function<uint64_t(int64_t)> {
    return [=](int64_t i) {
      const double value = function(x[0].real(i), x.back().real(i));
      const bool picks = op.opcode == kMaximum || op.opcode == kMinimum;  // and so keeps the sign of a NaN
      return Encode(FormatOf(op.result), std::isnan(value) && !picks ? std::abs(value) : value);
    };
  };
  switch (op.opcode) {
    case kAdd:
      return with(std::plus<>());
    case kSubtract:
      return with(std::minus<>());
    case kMultiply:
      return with(std::multiplies<>());
    case kDivide:
      return with(std::divides<>());
    case kSqrt:
      return with([](double a, double /*unused*/) { return std::sqrt(a); });
    case kMaximum:
    case kMinimum:
      return with([is_maximum = op.opcode == kMaximum](double a, double b) {
        return std::isnan(a) || (!std::isnan(b) && (RankOf(a) > RankOf(b)) == is_maximum) ? a : b;
      });
    case kCompare:
      return [=](int64_t i) {
        const double a = x[0].real(i);
        const double b = x[1].real(i);
        const unsigned order = a < b ? kLess : a > b ? kGreater : a == b ? kEqual : kUnordered;
        return static_cast<uint64_t>((order & OrdersThatSatisfy(op.direction)) != 0);
      };
    default:
      return {};
  }
}

// The definition: evaluate on intervals, with more bits each time, until the rounding is decided.
bool RoundElement(const ScalarOp& op, Operands operands, int64_t element, int64_t max_bits, Literal& result) {
  std::array<std::array<Interval, 2>, 3> inputs;
  ScalarArguments arguments{.count = static_cast<int>(operands.size())};
  for (int i = 0; i < arguments.count; ++i) {
    const int width = PartCount(arguments.types[i] = operands[i].type());
    for (int part = 0; part < width; ++part)
      inputs[i][part] = IntervalAt(operands[i], element * width + part);
    arguments.parts[i] = inputs[i].data();
  }
  std::array<Interval, 2> parts;
  for (int64_t bits = 64;; bits = std::min(2 * bits, max_bits)) {
    EvaluateScalar(op, arguments, bits, parts.data());
    bool decided = true;
    for (int part = 0; part < PartCount(op.result); ++part) {
      const SettledPart settled = SettlePart(op.result, parts[part], bits);
      result.set_bits(element * PartCount(op.result) + part, settled.bits);
      decided &= settled.state == SettledPart::kDecided;
    }
    if (decided || bits >= max_bits) return decided;
  }
}

}  // namespace

Literal RoundedMap(const ScalarOp& op, Operands operands, const OracleOptions& options,
                   int64_t& uncertified) {
  if (auto quick = options.fast_paths ? MapCommonIntegers(op, operands) : std::nullopt)
    return *std::move(quick);
  Literal result(op.result, {operands[0].size()});
  std::function<uint64_t(int64_t)> direct = BitwiseForm(op, operands);
  if (!direct && options.fast_paths) direct = NativeForm(op, operands);
  if (direct) {
    ParallelFor(result.part_count(), 8192, [&](int64_t begin, int64_t end) {
      for (int64_t part = begin; part < end; ++part) result.set_bits(part, direct(part));
    });
    return result;
  }
  std::atomic<int64_t> open = 0;
  ParallelWithMpfr(result.size(), 256, [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) {
      if (!RoundElement(op, operands, i, options.max_bits, result)) ++open;
    }
  });
  uncertified += open;
  return result;
}

}  // namespace hloracle
