// Elementwise ops in a sample: each is moved about within its budget.
#include <cfloat>

#include "conformance/judge/contract/long_functions.h"
#include "conformance/judge/contract/op_rules.h"
#include "conformance/judge/sample/kernels.h"
#include "interpreter/oracle/integer_ops.h"
#include "interpreter/oracle/rounded_map.h"
#include "interpreter/oracle/scalar_ops.h"

namespace hloracle {
namespace {

// A biased function errs by this share of its budget. The factors of the statistical test cover the rest.
constexpr double kBiasShare = 0.5;

bool IsSum(Opcode opcode) { return opcode == Opcode::kAdd || opcode == Opcode::kSubtract; }

// Libraries differ on what complex arithmetic makes of an infinity or NaN.
void VarySpecialValues(Literal& result, std::span<const Literal> operands, double replacement) {
  const auto is_special = [](const Literal& values, int64_t i) {
    return !std::isfinite(std::norm(WideAt(values, i)));
  };
  for (int64_t i = 0; i < result.size(); ++i) {
    if (is_special(result, i) || is_special(operands[0], i) || is_special(operands.back(), i))
      result.set_complex(i, {replacement, replacement});
  }
}

bool HasNan(const Literal& values) {
  return std::ranges::any_of(values.ToDoubles(), [](double part) { return std::isnan(part); });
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

template <typename Word>
Literal SelectWords(std::span<const Literal> operands) {
  Literal result = Literal::Uninitialized(operands[1].type(), {operands[1].size()});
  const uint8_t* const test = operands[0].data<uint8_t>().data();
  const Word* const yes = operands[1].data<Word>().data();
  const Word* const no = operands[2].data<Word>().data();
  Word* const out = result.mutable_data<Word>().data();
  ForEachBlock(result.size(), [=](int64_t begin, int64_t count) {
    ForEachLane(count, [=](int64_t i) {
      const Word first = yes[begin + i];
      const Word second = no[begin + i];
      out[begin + i] = test[begin + i] != 0 ? first : second;
    });
  });
  return result;
}

Literal SelectElements(std::span<const Literal> operands) {
  const int bytes = ByteWidth(operands[1].type());
  if (bytes == 1) return SelectWords<uint8_t>(operands);
  if (bytes == 2) return SelectWords<uint16_t>(operands);
  if (bytes == 4) return SelectWords<uint32_t>(operands);
  return bytes == 8 ? SelectWords<uint64_t>(operands) : SelectWords<std::array<uint64_t, 2>>(operands);
}

Stream SelectInBlocks(const std::vector<Stream>& operands, const NoisyRounding& flushing) {
  const auto fill = [=](int64_t first, int64_t count, double* values) {
    std::array<DoubleBlock, 3> inputs;
    operands[0].Read(first, count, inputs[0].data());
    // Behind a mask, whole blocks are not computed.
    const int64_t chosen = CountWhere(inputs[0].data(), count, [](double test) { return test != 0; });
    operands[chosen > 0 ? 1 : 2].Read(first, count, inputs[1].data());
    const bool is_mixed = chosen > 0 && chosen < count;
    if (is_mixed) operands[2].Read(first, count, inputs[2].data());
    ForEachLane(count, [values, flushing, test = inputs[0].data(), yes = inputs[1].data(),
                        no = inputs[is_mixed ? 2 : 1].data()](int64_t i) {
      const std::array sides{yes[i], no[i]};
      values[i] = flushing.Flushed(test[i] != 0 ? sides[0] : sides[1]);
    });
  };
  return {operands[1].type(), operands[1].size(), fill, operands};
}

// Whether doubles hold the operands' parts, and the op treats each part by itself.
bool RunsOnDoubles(const ScalarOp& op, Type operand) {
  const OpRule& rule = RuleOf(op.opcode);
  if (rule.on_doubles == nullptr || IsComplex(operand) != IsComplex(op.result)) return false;
  if (IsComplex(operand)) return rule.on_complex == OpRule::kPartwise;
  return IsFloat(operand) || (IsFloat(op.result) && BitWidth(operand) <= 32);
}

// Correctly rounded, or for many complex numbers all but so.
Literal MapExactly(const ScalarOp& op, std::span<const Literal> operands) {
  constexpr int64_t kManyElements = 1024;
  const auto by_definition = [&](std::span<const Literal> some) {
    int64_t uncertified = 0;
    return RoundedMap(op, some, {.max_bits = 1024}, uncertified);
  };
  const Literal& a = operands[0];
  if (op.opcode == Opcode::kConvert && IsFloat(a.type()) && IsComplex(op.result)) {
    Literal parts(RealType(op.result), {2 * a.size()});
    parts.PutStrided({{a.size()}, {2}}, ConvertFloats(a, parts.type()), Strided::Dense({a.size()}));
    return parts.Reinterpreted(op.result);
  }
  const bool multiplies = op.opcode == Opcode::kMultiply;
  if (!IsComplex(a.type()) || (a.size() < kManyElements && !multiplies) ||
      !LongFunction<Wide>(op.opcode, 1, 1))
    return by_definition(operands);
  Literal result(op.result, {a.size()});
  Dims special;
  for (int64_t i = 0; i < a.size(); ++i) {
    const Wide x = WideAt(a, i);
    const Wide y = WideAt(operands.back(), i);
    const Wide value = multiplies                  ? Times(x, y)
                       : op.opcode == Opcode::kAbs ? SizeOf(x)
                                                   : *LongFunction(op.opcode, x, y);
    result.set_complex(i, std::complex<double>(value));
    if (!multiplies && !std::isfinite(std::norm(x) + std::norm(y) + std::norm(value))) special.push_back(i);
  }
  std::vector<Literal> taken;
  for (const Literal& operand : operands) taken.push_back(operand.Take(special));
  if (!special.empty()) result.Put(special, by_definition(taken));
  return result;
}

// Narrow floats may be carried in f32. Wider ones differ from their stored values only where a sum is
// computed twice, once fused with its product. That is no excuse where the sum is compared with its own
// maximum or minimum, as JAX does to differentiate them: a backend that finds them unequal loses the
// gradient.
bool MayBeComparedUnrounded(const ScalarOp& op, size_t operand) {
  if (!MayArriveUnrounded(op, operand) || op.instruction->operands[0] == op.instruction->operands[1])
    return false;
  const Instruction& producer = *op.instruction->operands[operand];
  const auto is_product = [](const Instruction* term) { return term->opcode == Opcode::kMultiply; };
  const Instruction& other = *op.instruction->operands[1 - operand];
  const bool is_own_extreme = (other.opcode == Opcode::kMaximum || other.opcode == Opcode::kMinimum) &&
                              std::ranges::count(other.operands, &producer) > 0;
  return BitWidth(producer.shape.type) < 32 ||
         (IsSum(producer.opcode) && !is_own_extreme && std::ranges::any_of(producer.operands, is_product));
}

// How far a value may be from the exact one before it is rounded.
struct Reach {
  FloatGrid grid;
  double spacings;
  double absolute;
  double saturates_from;
  std::array<double, 2> of_sizes;     // of the operands
  std::array<double, 2> of_spacings;  // likewise

  bool depends_on_operands() const {
    return of_sizes != std::array{0.0, 0.0} || of_spacings != std::array{0.0, 0.0};
  }
  bool is_zero() const { return spacings == 0 && absolute == 0 && !depends_on_operands(); }
  double OfOperands(double a, double b) const {
    const auto from = [&](size_t n, double x) {
      return of_sizes[n] * std::abs(x) + (x != 0 ? of_spacings[n] * grid.Spacing(x) : 0);
    };
    const double both = from(0, a) + from(1, b);
    return both < HUGE_VAL ? both : 0;
  }

  double Of(double value, double a, double of_operands) const {
    // A relative error does not change a sign.
    const double reach = std::min(spacings * grid.Spacing(value), std::abs(value)) + absolute + of_operands;
    return reach < HUGE_VAL && !(std::abs(a) >= saturates_from) ? reach : 0;
  }
};

// Where tanh saturates, its derivative (1 − t) + (1 − t)·t is exactly zero, fused or not. An f32 tanh ends in
// a quotient, which no sum is fused with, and fusing a + a·t only makes it more accurate.
bool MayBeAddedUnrounded(const ScalarOp& sum, size_t operand) {
  if (!MayArriveUnrounded(sum, operand)) return false;
  const Instruction& term = *sum.instruction->operands[operand];
  const bool has_other_as_factor =
      term.opcode == Opcode::kMultiply &&
      std::ranges::count(term.operands, sum.instruction->operands[1 - operand]) > 0;
  return BitWidth(term.shape.type) < 32 || (term.opcode != Opcode::kTanh && !has_other_as_factor);
}

Reach ReachOf(const ScalarOp& op, const Allowance& allowance, const ExecutionStyle& style,
              const FloatFormat& format) {
  // A budget of 2.5 ULP is the worst that one more rounding can do.
  const double ulps =
      style.is_calibrated ? std::min(allowance.ulps, std::max(1.0, allowance.ulps - 1.5)) : allowance.ulps;
  Reach reach{FloatGrid(format), std::max(ulps - 0.5, 0.0), static_cast<double>(allowance.absolute),
              allowance.saturates_from < HUGE_VAL ? allowance.saturates_from : NAN};
  for (size_t n = 0; n < 2; ++n) {
    // The errors of a dot's partial sums add up as a random walk.
    const double units = allowance.operand_units[n];
    reach.of_sizes[n] = (IsSum(op.opcode) ? std::sqrt(units) : units) * format.unit_roundoff();
    reach.of_spacings[n] = IsSum(op.opcode) && style.fuses && MayBeAddedUnrounded(op, n) ? 0.5 : 0;
  }
  return reach;
}

// One op on one block, as Stream::Fill.
struct BlockOp {
  std::vector<Stream> operands;
  void (*evaluate)(const DoubleArrays&);
  ExecutionStyle style;
  Reach reach;
  NoisyRounding reading;
  NoisyRounding rounding;
  std::array<uint32_t, 2> streams;  // of the budget and of the rounding
  bool flushes_operands;
  bool is_noisy;
  bool quantises;
  bool may_be_rough;
  std::optional<double> flush_below;  // of a float result

  void operator()(int64_t first, int64_t count, double* values) const {
    std::array<DoubleBlock, 3> inputs;
    DoubleBlock lost;
    double* const residuals = lost.data();
    DoubleArrays block{
        {inputs[0].data(), inputs[0].data(), inputs[0].data()}, values, residuals, count, may_be_rough};
    for (size_t n = 0; n < operands.size(); ++n) {
      double* const x = inputs[n].data();
      operands[n].Read(first, count, x);
      if (flushes_operands) ForEachLane(count, [x, as = reading](int64_t i) { x[i] = as.Flushed(x[i]); });
      block.operands[n] = x;
    }
    evaluate(block);
    const double noise = style.noise;
    const uint32_t stream = streams[0];
    if (quantises) {
      ForEachLane(count, [=](int64_t i) {
        residuals[i] = std::isfinite(values[i]) ? noise * DrawAt(stream, first + i) * 0x1p-10 * values[i] : 0;
      });
    }
    if (is_noisy && !reach.is_zero()) {
      const BlockOfDraws draws(stream, first, count);
      const auto add = [&](auto of_operands) {
        ForEachLane(count, [=, far = reach, bias = style.bias * kBiasShare, draw = draws.At()](int64_t i) {
          const double a = block.operands[0][i];
          const double more = of_operands ? far.OfOperands(a, block.operands[1][i]) : 0;
          residuals[i] += far.Of(values[i], a, more) * (bias + noise * draw(i));
        });
      };
      reach.depends_on_operands() ? add(std::true_type()) : add(std::false_type());
    }
    if (is_noisy) rounding.MoveBlock(values, residuals, count, streams[1], first);
    if (flush_below) FinishBlock(style, values, first, count, *flush_below);
  }
};

}  // namespace

Stream SampleKernels::MapInBlocks(const ScalarOp& op, const std::vector<Stream>& operands,
                                  const Allowance& allowance) {
  const auto format_of = [](Type type) -> const FloatFormat& {
    return FormatOf(IsInexact(type) ? type : Type::kF64);
  };
  const FloatFormat& format = format_of(op.result);
  const bool rounds = allowance.ulps > 0;
  // Such a convert is a jump. Only rounding twice, by way of f16, can move it, and only near a tie.
  const bool quantises = rounds && IsConvertToF8(op);
  BlockOp kernel{.operands = operands,
                 .evaluate = RuleOf(op.opcode).on_doubles,
                 .style = style_,
                 .reach = ReachOf(op, allowance, style_, format),
                 .reading = RoundingTo(format_of(operands[0].type())),
                 .rounding = quantises ? NoisyRounding(format, 0, false) : RoundingTo(format),
                 .streams = {NewStream(), NewStream()},
                 // A product that is fused with its sum is never stored, and so never flushed.
                 .flushes_operands = style_.flushes && RuleOf(op.opcode).on_complex != OpRule::kMovesBits &&
                                     !(IsSum(op.opcode) && style_.fuses),
                 .is_noisy = rounds && (style_.noise != 0 || style_.bias != 0),
                 .quantises = quantises,
                 .may_be_rough = format != kF64Format || !style_.chooses};
  if (IsInexact(op.result)) kernel.flush_below = allowance.may_flush_result ? format.min_normal() : 0;
  return {op.result, operands[0].size(), std::move(kernel), operands};
}

// Nothing if a NaN meets the total order, where its payload counts.
std::optional<Literal> SampleKernels::CompareInBlocks(const ScalarOp& op, std::span<const Stream> operands) {
  const unsigned satisfying = OrdersThatSatisfy(op.direction);
  const NoisyRounding reading = RoundingTo(FormatOf(operands[0].type()));
  const std::array streams{NewStream(), NewStream()};
  const auto reach_of = [&](size_t n) {
    return style_.fuses && !op.total_order && MayBeComparedUnrounded(op, n) ? style_.noise : 0;
  };
  const std::array reaches{reach_of(0), reach_of(1)};
  Literal result(Type::kPred, {operands[0].size()});
  uint8_t* const truths = result.mutable_data<uint8_t>().data();
  std::atomic<bool> met_nan = false;
  ForEachBlock(result.size(), [&](int64_t first, int64_t count) {
    std::array<DoubleBlock, 2> inputs;
    for (size_t n = 0; n < 2; ++n) {
      double* const values = inputs[n].data();
      operands[n].Read(first, count, values);
      ForEachLane(count, [=, reach = reaches[n], stream = streams[n]](int64_t i) {
        const double x = reading.Flushed(values[i]);
        const bool moves = reach != 0 && x != 0 && std::isfinite(x);
        values[i] = moves ? x + reach * reading.grid.Spacing(x) * DrawAt(stream, first + i) : x;
      });
      if (op.total_order && std::isnan(LargestSize(values, count))) met_nan = true;
    }
    const auto compare = [&](auto key) {
      ForEachLane(count, [=, x = inputs[0].data(), y = inputs[1].data()](int64_t i) {
        const auto [a, b] = std::pair(key(x[i]), key(y[i]));
        const unsigned order = a < b ? kLess : a > b ? kGreater : a == b ? kEqual : kUnordered;
        truths[first + i] = (order & satisfying) != 0 ? 1 : 0;
      });
    };
    op.total_order ? compare([](double x) { return RankOf(x); }) : compare([](double x) { return x; });
  });
  return met_nan ? std::nullopt : std::optional(result);
}

// Correctly rounded, and then moved within the budget.
Literal SampleKernels::MapByDefinition(const ScalarOp& op, std::span<const Literal> operands,
                                       const Allowance& allowance) {
  const OpRule& rule = RuleOf(op.opcode);
  std::vector<Literal> inputs;
  for (const Literal& operand : operands) {
    const Literal& input = inputs.emplace_back(Flushed(operand));
    if ((op.total_order && IsFloat(input.type()) && HasNan(input)) || MayCrossCut(op.opcode, input))
      met_elusive_step_ = true;
  }
  Literal result = MapExactly(op, inputs);
  if (allowance.ulps == 0 || (style_.noise == 0 && style_.bias == 0))
    return Finished(std::move(result), allowance.may_flush_result);
  const FloatFormat& format = FormatOf(op.result);
  const bool by_modulus = IsComplex(inputs[0].type()) && rule.on_complex != OpRule::kPartwise;
  // A step of its formula may be flushed, although its operands and its result are normal.
  const double of_steps =
      by_modulus && style_.flushes && MayFlush(contract_, format) ? format.min_normal() : 0;
  const int width = PartCount(op.result);
  const FloatGrid grid(format);
  std::vector<double> values = result.ToDoubles();
  long double size = 0;
  for (int64_t part = 0; part < result.part_count(); ++part) {
    const auto modulus_in = [&](const Literal& array) { return SizeOf(WideAt(array, part / width)); };
    double& value = values[part];
    if (!by_modulus) size = std::abs(value);
    if (by_modulus && part % width == 0)
      size =
          ComplexErrorScale(op.opcode, modulus_in(result), modulus_in(inputs[0]), modulus_in(inputs.back()));
    const long double reach =
        size == 0 || !std::isfinite(size)
            ? 0
            : std::max(allowance.ulps, 1.0) *
                      (size < DBL_MAX ? grid.Spacing(static_cast<double>(size)) : format.Spacing(size)) +
                  (allowance.tolerance ? 0 : allowance.absolute) + of_steps;
    const long double moved =
        Jittered(value, reach) + (allowance.ulps > 0.5 ? style_.bias * kBiasShare * reach : 0);
    if (reach > 0) value = static_cast<double>(moved);
  }
  StoreBlock(values.data(), 0, result.part_count(), result);
  if (by_modulus && style_.bias != 0) VarySpecialValues(result, inputs, style_.bias > 0 ? HUGE_VAL : NAN);
  return Finished(std::move(result), allowance.may_flush_result);
}

Stream SampleKernels::MapAs(Type type, const ScalarOp& op, const std::vector<Stream>& operands) {
  if (auto truths =
          op.opcode == Opcode::kCompare && IsFloat(type) ? CompareInBlocks(op, operands) : std::nullopt)
    return Stream(*std::move(truths));
  const Allowance allowance = AllowanceFor(contract_, op, type);
  if (RunsOnDoubles(op, type)) return MapInBlocks(op, operands, allowance);
  const bool flushes = allowance.may_flush_result && style_.flushes_selects;
  // A stored NaN would lose its payload in a stream.
  if (op.opcode == Opcode::kSelect && IsFloat(operands[1].type()) && !operands[1].is_stored() &&
      !operands[2].is_stored())
    return SelectInBlocks(
        operands, flushes ? RoundingTo(FormatOf(operands[1].type())) : NoisyRounding(kF64Format, 0, false));
  std::vector<Literal> stored;
  for (const Stream& operand : operands) stored.push_back(operand.Stored());
  if (op.opcode != Opcode::kSelect) return Stream(MapByDefinition(op, stored, allowance));
  return Stream(flushes ? Flushed(SelectElements(stored)) : SelectElements(stored));
}

}  // namespace hloracle
