#include "conformance/judge/typical_kernels.h"

#include <algorithm>
#include <cmath>

#include "conformance/judge/triangle.h"
#include "interpreter/oracle/rounded_map.h"

namespace hloracle {
namespace {

// The exact result of a basic real op, near enough, or nothing for any other op.
std::optional<long double> BasicResult(Opcode opcode, long double a, long double b) {
  switch (opcode) {
    case Opcode::kAdd:
      return a + b;
    case Opcode::kSubtract:
      return a - b;
    case Opcode::kMultiply:
      return a * b;
    case Opcode::kDivide:
      return a / b;
    case Opcode::kConvert:
      return a;
    default:
      return std::nullopt;
  }
}

// Libraries differ on what complex arithmetic makes of an infinity or NaN.
void VarySpecialValues(Literal& result, const std::vector<Literal>& operands, double replacement) {
  const auto is_special = [](const Literal& values, int64_t i) {
    return !std::isfinite(std::abs(values.complex(i)));
  };
  for (int64_t i = 0; i < result.size(); ++i) {
    if (is_special(result, i) || is_special(operands[0], i) || is_special(operands.back(), i))
      result.set_complex(i, {replacement, replacement});
  }
}

bool HasNan(const Literal& values) {
  const std::vector<double> parts = values.ToDoubles();
  return std::any_of(parts.begin(), parts.end(), [](double part) { return std::isnan(part); });
}

// Whether a library is free to take either side of a branch cut for one of these arguments.
bool MayCrossCut(Opcode opcode, const Literal& arguments) {
  if (!IsComplex(arguments.type())) return false;
  if (opcode != Opcode::kSqrt && opcode != Opcode::kRsqrt) return opcode == Opcode::kAtan2;
  for (int64_t i = 0; i < arguments.size(); ++i) {
    if (arguments.complex(i).imag() == 0 && arguments.complex(i).real() < 0) return true;
  }
  return false;
}

// Whether a sum of this many terms as large as the largest could overflow.
bool NearsOverflow(const Literal& values, int64_t terms) {
  const double limit = FormatOf(values.type()).max() / static_cast<double>(terms);
  return std::ranges::any_of(values.ToDoubles(), [&](double part) { return std::abs(part) > limit; });
}

bool SomeOrderLeavesRange(Opcode opcode, const Literal& terms, int64_t begin, int64_t end) {
  const bool adds = opcode == Opcode::kAdd;
  long double most = adds ? 0 : 1;
  long double least = 1;
  for (int64_t i = begin; i < end; ++i) {
    const long double size = SizeOf(WideAt(terms, i));
    if (size == 0 || !std::isfinite(size)) continue;
    most = adds ? most + size : most * std::max(size, 1.0L);
    if (!adds) least *= std::min(size, 1.0L);
  }
  return most > FormatOf(terms.type()).max() || least < FormatOf(terms.type()).min_normal();
}

void WriteWide(Literal& literal, int64_t index, Wide value) {
  literal.set_complex(index, {RoundTo(FormatOf(literal.type()), value.real()),
                              RoundTo(FormatOf(literal.type()), value.imag())});
}

}  // namespace

Literal TypicalKernels::Flushed(Literal literal, bool of_any_type) const {
  if (!style_.flushes || !IsInexact(literal.type())) return literal;
  if (!of_any_type && !MayFlush(contract_, FormatOf(literal.type()))) return literal;
  const double least = FormatOf(literal.type()).min_normal();
  for (int64_t i = 0; i < literal.part_count(); ++i) {
    const double value = literal.real(i);
    if (value != 0 && std::abs(value) < least) literal.set_real(i, std::copysign(0.0, value));
  }
  return literal;
}

Literal TypicalKernels::Finished(Literal result, bool flushes_any_type) {
  for (int64_t i = 0; i < result.part_count() && IsInexact(result.type()); ++i) {
    const bool negative = style_.noise == 0 ? style_.bias < 0 : Scramble(style_.seed << 32 | i) % 2 == 0;
    const bool either_sign = std::isnan(result.real(i)) || (style_.flips_zeros && result.real(i) == 0);
    if (either_sign) result.set_real(i, std::copysign(result.real(i), negative ? -1 : 1));
  }
  return Flushed(std::move(result), flushes_any_type);
}

long double TypicalKernels::Jittered(long double value, long double reach) {
  // The draw is made in any case, so that two styles with opposite noise stay in step.
  const double draw = 2 * random_.Uniform() - 1;
  return reach == 0 || !std::isfinite(reach) ? value : value + reach * style_.noise * draw;
}

double TypicalKernels::Rounded(const FloatFormat& format, long double value) {
  if (style_.flushes && std::abs(value) < 0x1p-126L && std::abs(value) < format.min_normal() &&
      MayFlush(contract_, format)) {
    value = std::copysign(0.0L, value);
  }
  const double nearest = format == kF32Format ? static_cast<float>(value) : RoundTo(format, value);
  if (style_.noise == 0) return nearest;
  const long double moved =
      Jittered(value, nearest == value || !std::isfinite(nearest) ? 0 : format.Spacing(value) / 2);
  return format == kF32Format ? static_cast<float>(moved) : RoundTo(format, moved);
}

std::vector<Dims> TypicalKernels::Schedule(int64_t count) {
  Dims terms = style_.order == ExecutionStyle::kReversed ? RowMajor(count) : Sequence(count);
  if (style_.order == ExecutionStyle::kShuffled) random_.Shuffle(terms);
  const bool in_blocks = style_.order == ExecutionStyle::kPairwise;
  const auto groups = std::min(count, in_blocks ? static_cast<int64_t>(std::sqrt(count)) : style_.lanes);
  std::vector<Dims> schedule(groups);
  for (int64_t i = 0; i < count; ++i)
    schedule[in_blocks ? i * groups / count : i % groups].push_back(terms[i]);
  return schedule;
}

// Correctly rounded, and then moved within the budget.
Literal TypicalKernels::ApplyFunction(const ScalarOp& op, const std::vector<Literal>& operands,
                                      const Allowance& allowance) {
  int64_t uncertified = 0;
  Literal result = RoundedMap(op, operands, {.max_bits = 1024}, uncertified);
  if (allowance.ulps == 0 || (style_.noise == 0 && style_.bias == 0)) return result;
  const FloatFormat& format = FormatOf(op.result);
  const bool partwise =
      op.opcode == Opcode::kAdd || op.opcode == Opcode::kSubtract || op.opcode == Opcode::kConvert;
  for (int64_t part = 0; part < result.part_count(); ++part) {
    const double value = result.real(part);
    long double size = partwise ? std::abs(value) : SizeOf(WideAt(result, part / PartCount(op.result)));
    if (op.opcode == Opcode::kPower && IsComplex(op.result))
      size *= 1 + SizeOf(WideAt(operands[1], part / 2) * std::log(WideAt(operands[0], part / 2)));
    const long double from_log =
        size > 0 ? allowance.log_units * format.unit_roundoff() * size * std::abs(std::log(size)) : 0;
    const long double reach = size == 0 || !std::isfinite(size)
                                  ? 0
                                  : std::max(allowance.ulps, 1.0) * format.Spacing(size) + from_log;
    const long double moved = style_.bias != 0 ? value + style_.bias * reach : Jittered(value, reach);
    if (reach > 0) result.set_bits(part, Encode(format, moved));
  }
  if (IsComplex(operands[0].type()) && !partwise && style_.bias != 0)
    VarySpecialValues(result, operands, style_.bias > 0 ? HUGE_VAL : NAN);
  return result;
}

Literal TypicalKernels::ApplyBasic(const ScalarOp& op, const std::vector<Literal>& operands,
                                   const Allowance& allowance) {
  const FloatFormat& format = FormatOf(op.result);
  const bool is_sum = op.opcode == Opcode::kAdd || op.opcode == Opcode::kSubtract;
  std::array<double, 2> operand_units{};
  for (size_t i = 0; i < 2 && is_sum; ++i) {
    operand_units[i] =
        std::sqrt(allowance.operand_units[i]) + (style_.fuses && MayArriveUnrounded(op, i) ? 1 : 0);
  }
  const bool plain = allowance.ulps == 0.5 && allowance.log_units == 0 && allowance.absolute == 0 &&
                     operand_units == std::array{0.0, 0.0};
  Literal result(op.result, {operands[0].size()});
  for (int64_t i = 0; i < result.size(); ++i) {
    const double a = operands[0].real(i);
    const double b = operands.back().real(i);
    long double value = *BasicResult(op.opcode, a, b);
    if (!plain) {
      const long double size = std::abs(value);
      const long double units =
          operand_units[0] * std::abs(static_cast<long double>(a)) +
          operand_units[1] * std::abs(static_cast<long double>(b)) +
          (allowance.log_units > 0 && size > 0 ? allowance.log_units * size * std::abs(std::log(size)) : 0);
      const long double reach = (size > 0 ? (allowance.ulps - 0.5) * format.Spacing(size) : 0) +
                                units * format.unit_roundoff() + allowance.absolute;
      value = style_.bias != 0 && std::isfinite(reach) ? value + style_.bias * reach : Jittered(value, reach);
    }
    result.set_real(i, Rounded(format, value));
  }
  return result;
}

Literal TypicalKernels::Map(const ScalarOp& op, std::span<const Literal> operands) {
  const Type type = operands[0].type();
  const Allowance allowance = AllowanceFor(contract_, op, type);
  std::vector<Literal> inputs(operands.begin(), operands.end());
  for (size_t n = 0; n < inputs.size() && op.opcode != Opcode::kSelect; ++n) {
    Literal& input = inputs[n] = Flushed(inputs[n]);
    met_erratic_step_ |= (op.total_order && IsFloat(type) && HasNan(input)) || MayCrossCut(op.opcode, input);
    if (op.opcode != Opcode::kCompare || !style_.fuses || !MayArriveUnrounded(op, n)) continue;
    for (int64_t i = 0; i < input.size(); ++i) {
      input.set_real(i, static_cast<double>(Jittered(
                            input.real(i), input.real(i) == 0 ? 0 : FormatOf(type).Spacing(input.real(i)))));
    }
  }
  const bool basic =
      allowance.ulps > 0 && IsFloat(type) && IsFloat(op.result) && BasicResult(op.opcode, 1, 1);
  const Literal result = basic ? ApplyBasic(op, inputs, allowance) : ApplyFunction(op, inputs, allowance);
  if (op.opcode == Opcode::kSelect) return allowance.may_flush_result ? Flushed(result) : result;
  return Finished(result, allowance.may_flush_result);
}

Literal TypicalKernels::Fold(Opcode opcode, const Literal& terms, const Dims& offsets) {
  const Literal inputs = Flushed(terms);
  const FloatFormat& format = FormatOf(terms.type());
  const bool complex = IsComplex(terms.type());
  const auto combine = [&](Wide a, Wide b) {
    const Wide exact = opcode == Opcode::kAdd ? a + b : Times(a, b);
    return Wide(Rounded(format, exact.real()), complex ? Rounded(format, exact.imag()) : 0);
  };
  Literal result(terms.type(), {std::ssize(offsets) - 1});
  std::vector<Dims> schedule;
  for (int64_t run = 0, scheduled = 0; run < result.size(); ++run) {
    const int64_t length = offsets[run + 1] - offsets[run];
    if (std::exchange(scheduled, length) != length) schedule = Schedule(length);
    std::optional<Wide> total;
    for (const Dims& group : schedule) {
      Wide partial = WideAt(inputs, offsets[run] + group[0]);
      for (size_t i = 1; i < group.size(); ++i)
        partial = combine(partial, WideAt(inputs, offsets[run] + group[i]));
      total = total ? combine(*total, partial) : partial;
    }
    met_erratic_step_ |= SomeOrderLeavesRange(opcode, inputs, offsets[run], offsets[run + 1]);
    if (opcode == Opcode::kAdd && style_.noisy_sums && length > 2) {
      long double squares = 0;
      for (int64_t i = offsets[run]; i < offsets[run + 1]; ++i) squares += std::norm(WideAt(inputs, i));
      const long double reach = format.unit_roundoff() * std::sqrt(squares);
      total = Wide(Jittered(total->real(), reach), complex ? Jittered(total->imag(), reach) : 0);
    }
    WriteWide(result, run, *total);
  }
  return Finished(result);
}

Literal TypicalKernels::Solve(const SolveProblem& problem, const Literal& a, const Literal& b) {
  const FloatFormat& format = style_.fuses && BitWidth(a.type()) < 32 ? kF32Format : FormatOf(a.type());
  const bool complex = IsComplex(a.type());
  const StepRounding round = [&](Wide z) {
    return Wide(Rounded(format, z.real()), complex ? Rounded(format, z.imag()) : 0);
  };
  const bool inverts = style_.inverts && contract_.solve_may_invert_blocks;
  const LowerSystems systems{problem};
  const Literal matrices = Flushed(a);
  Literal result = Flushed(b);
  for (int64_t batch = 0; batch < problem.batch; ++batch) {
    Triangle lower = Triangle::Of(systems, batch, [&](int64_t i) { return WideAt(matrices, i); });
    if (inverts) lower = lower.Inverse(round);
    for (int64_t system = batch * systems.per_batch(); system < (batch + 1) * systems.per_batch(); ++system) {
      WideVector x;
      for (int64_t row = 0; row < systems.order(); ++row)
        x.push_back(WideAt(result, systems.VectorAt(system, row)));
      x = inverts ? lower.Apply(x, round) : lower.Solve(x, round);
      for (int64_t row = 0; row < systems.order(); ++row)
        WriteWide(result, systems.VectorAt(system, row), x[row]);
    }
  }
  met_erratic_step_ |= NearsOverflow(b, systems.order()) || NearsOverflow(result, systems.order());
  return Finished(result);
}

Literal TypicalKernels::Cholesky(int64_t order, const Literal& a) {
  const FloatFormat& format = FormatOf(a.type());
  const bool complex = IsComplex(a.type());
  Literal result = Flushed(a);
  for (int64_t first = 0; first < a.size(); first += order * order) {
    Triangle factor(order);
    for (int64_t i = 0; i < order * order; ++i)
      factor(i / order, i % order) = i % order <= i / order ? WideAt(result, first + i) : 0;
    const bool definite = factor.Factorise(
        [&](Wide z) { return Wide(Rounded(format, z.real()), complex ? Rounded(format, z.imag()) : 0); });
    for (int64_t i = 0; i < order * order; ++i)
      WriteWide(result, first + i, definite ? factor(i / order, i % order) : Wide(NAN, NAN));
  }
  return Finished(result);
}

// An FFT's error is spread evenly over its outputs, and its RMS grows with the root of the number of stages
// (Gentleman and Sande, 1966).
Literal TypicalKernels::Fft(int64_t length, bool inverse, const Literal& signal) {
  const FloatFormat& format = FormatOf(signal.type());
  met_erratic_step_ |= NearsOverflow(signal, 2 * length);
  const WidestExponentRange range;
  const std::vector<Interval> spectrum = FftIntervals(length, inverse, IntervalArray(Flushed(signal)), 96);
  Literal result(signal.type(), {signal.size()});
  for (int64_t first = 0; first < result.part_count(); first += 2 * length) {
    SizeVector parts;
    long double squares = 0;
    for (int64_t i = first; i < first + 2 * length; ++i)
      squares += std::pow(parts.emplace_back(spectrum[i].Middle().ToLong()), 2);
    const long double reach = 3 * format.unit_roundoff() *
                              std::sqrt((1 + std::log2(length)) * squares / static_cast<long double>(length));
    for (int64_t i = 0; i < 2 * length; ++i)
      result.set_real(first + i, Rounded(format, Jittered(parts[i], reach + 2 * format.unit_roundoff() *
                                                                                std::abs(parts[i]))));
  }
  return Finished(result);
}

std::vector<Literal> RunTypical(const Module& module, const std::vector<Literal>& arguments,
                                const Contract& contract, const ExecutionStyle& style, const Limits& limits) {
  TypicalKernels kernels(contract, style);
  return LiteralDomain(kernels).Run(module, arguments, {limits});
}

}  // namespace hloracle
