#include "conformance/judge/reference/pair_domain.h"

#include "conformance/judge/contract/long_functions.h"
#include "conformance/judge/contract/op_rules.h"
#include "interpreter/hlo/level.h"
#include "interpreter/numerics/gamma.h"
#include "interpreter/oracle/special_functions.h"
#include "interpreter/support/error.h"
#include "interpreter/walk/ops.h"

namespace hloracle {
namespace {

using Pair = ValueAndResidual;

ArrayPtr MakePairs(Type type, Literal high, Literal low) {
  return std::make_shared<Pairs>(type, std::move(high), std::move(low));
}

template <typename Move>
ArrayPtr MovedPairs(const ArrayPtr& array, const Move& move) {
  const Pairs& pairs = Pairs::Of(array);
  return MakePairs(pairs.declared, move(pairs.high), IsInexact(pairs.declared) ? move(pairs.low) : pairs.low);
}

template <typename Write>
void WritePairs(ArrayPtr& target, const ArrayPtr& source, const Write& write) {
  if (target.use_count() > 1) target = std::make_shared<Pairs>(Pairs::Of(target));
  auto& pairs = static_cast<Pairs&>(*target);
  write(pairs.high, Pairs::Of(source).high);
  if (IsInexact(pairs.declared)) write(pairs.low, Pairs::Of(source).low);
}

// Rounding this to a narrower type, or to an integer, gives what rounding the pair would.
Literal RoundedToOdd(const Pairs& pairs) {
  Literal odd = pairs.high;
  for (int64_t i = 0; i < pairs.low.part_count(); ++i) {
    const double low = pairs.low.real(i);
    if (low != 0 && odd.bits(i) % 2 == 0) odd.set_real(i, std::nextafter(odd.real(i), low * HUGE_VAL));
  }
  return odd;
}

Pair PairSum(Pair a, Pair b) {
  const Pair sum = SumAndResidual(a.value, b.value);
  return {sum.value, sum.residual + (a.residual + b.residual)};
}

Pair PairProduct(Pair a, Pair b) {
  const double product = a.value * b.value;
  return {product, std::fma(a.value, b.value, -product) + (a.value * b.residual + a.residual * b.value)};
}

Pair PairQuotient(Pair a, Pair b) {
  const double quotient = a.value / b.value;
  return {quotient, (std::fma(-quotient, b.value, a.value) + (a.residual - quotient * b.residual)) / b.value};
}

Pair Negated(Pair a) { return {-a.value, -a.residual}; }

Pair LargerPair(Pair a, Pair b) {
  const bool is_above =
      a.value == b.value && a.value != 0 ? a.residual > b.residual : RankOf(a.value) > RankOf(b.value);
  return std::isnan(a.value) || (is_above && !std::isnan(b.value)) ? a : b;
}

// powl takes five times as long. This loses 4 of the 11 bits that a long double has beyond f64.
long double LongPower(long double a, long double b) {
  const long double exponent = b == std::trunc(b) ? NAN : b * std::log(a);
  return std::abs(exponent) < 16 ? std::exp(exponent) : std::pow(a, b);
}

std::optional<long double> LongRealFunction(Opcode opcode, long double a, long double b) {
  using enum Opcode;
  // clang-format off
  switch (opcode) {
    case kAtan2: return std::atan2(a, b);
    case kCbrt: return std::cbrt(a);
    case kCeil: return std::ceil(a);
    case kDigamma: return DerivativeOfLogGamma(a);
    case kErf: return std::erf(a);
    case kErfc: return std::erfc(a);
    case kExp2: return std::exp2(a);
    case kExpm1: return std::expm1(a);
    case kFloor: return std::floor(a);
    case kLgamma: return LogGamma(a);
    case kLog1p: return std::log1p(a);
    case kLog2: return std::log2(a);
    case kPower: return LongPower(a, b);
    case kRemainder: return std::fmod(a, b);
    case kRoundNearestAfz: return std::round(a);
    case kRoundNearestEven: return std::nearbyint(a);
    case kSign: return a == 0 || std::isnan(a) ? a : std::copysign(1.0L, a);
    default: return Arity(opcode) < 3 && IsSummedHere(opcode) ? EstimateSpecialFunction(opcode, {a, b, b}) : LongFunction(opcode, a, b);
  }
  // clang-format on
}

}  // namespace

PairDomain::PairDomain(bool is_coarse)
    : is_coarse_(is_coarse),
      exact_(plain_, {.chooses = false}),
      tails_(plain_, {.order = is_coarse ? ExecutionStyle::kReversed : ExecutionStyle::kSequential,
                      .noise = is_coarse ? 4.0 : 0}) {}

void PairDomain::Begin(const Instruction& instruction) {
  if (is_coarse_ && IsProduct(instruction)) tails_.Begin(instruction);
}

ArrayPtr PairDomain::FromBlocks(Type type, int64_t size, const Fill& fill) const {
  Literal high = Literal::Uninitialized(WidestOfItsKind(type), {size});
  Literal low = Literal::Uninitialized(high.type(), {size});
  double* const highs = high.mutable_data<double>().data();
  double* const lows = low.mutable_data<double>().data();
  const double coarseness = is_coarse_ ? 0x1.8p45 : 0;
  ForEachBlock(high.part_count(), [&](int64_t first, int64_t count) {
    fill(first, count, highs + first, lows + first);
    ForEachLane(count, [=, grid = FloatGrid(kF64Format)](int64_t j) {
      const auto [value, residual] = SumAndResidual(highs[first + j], lows[first + j]);
      const double shift = grid.Spacing(value) * coarseness;
      const bool counts = lows[first + j] != 0 && std::abs(residual) < HUGE_VAL;
      highs[first + j] = counts ? value : highs[first + j];
      lows[first + j] = counts ? (residual + shift) - shift : 0;
    });
  });
  return MakePairs(type, std::move(high), std::move(low));
}

ArrayPtr PairDomain::FromElements(Type type, int64_t size,
                                  const std::function<Wide(int64_t)>& element) const {
  const int width = PartCount(type);
  return FromBlocks(type, size, [&](int64_t first, int64_t count, double* high, double* low) {
    Wide value;
    for (int64_t j = 0; j < count; ++j) {
      if (j % width == 0) value = element((first + j) / width);
      const long double part = j % width == 0 ? value.real() : value.imag();
      high[j] = static_cast<double>(part);
      low[j] = std::isfinite(high[j]) ? static_cast<double>(part - high[j]) : 0;
    }
  });
}

template <typename Rule>
ArrayPtr PairDomain::MapParts(Type type, const ArrayPtr& a, const ArrayPtr& b, const Rule& rule) const {
  const auto parts = [](const Literal& values) { return values.data<double>().data(); };
  const std::array in{parts(Pairs::Of(a).high), parts(Pairs::Of(a).low), parts(Pairs::Of(b).high),
                      parts(Pairs::Of(b).low)};
  return FromBlocks(type, a->size(), [&](int64_t first, int64_t count, double* high, double* low) {
    ForEachLane(count, [=](int64_t j) {
      const Pair result =
          rule(Pair{in[0][first + j], in[1][first + j]}, Pair{in[2][first + j], in[3][first + j]});
      high[j] = result.value;
      low[j] = result.residual;
    });
  });
}

ArrayPtr PairDomain::Load(const Literal& literal) {
  const Type wide = WidestOfItsKind(literal.type());
  return MakePairs(literal.type(), ConvertFloats(literal, wide),
                   Literal(wide, {IsInexact(wide) ? literal.size() : 0}));
}

ArrayPtr PairDomain::Take(const ArrayPtr& array, const Dims& positions) {
  return MovedPairs(array, [&](const Literal& parts) { return parts.Take(positions); });
}

void PairDomain::Put(ArrayPtr& target, const Dims& positions, const ArrayPtr& values) {
  WritePairs(target, values, [&](Literal& parts, const Literal& source) { parts.Put(positions, source); });
}

ArrayPtr PairDomain::TakeStrided(const ArrayPtr& array, const Strided& from) {
  return MovedPairs(array, [&](const Literal& parts) { return parts.TakeStrided(from); });
}

void PairDomain::PutStrided(ArrayPtr& target, const Strided& to, const ArrayPtr& source,
                            const Strided& from) {
  WritePairs(target, source,
             [&](Literal& parts, const Literal& values) { parts.PutStrided(to, values, from); });
}

ArrayPtr PairDomain::Reinterpret(const ArrayPtr& array, Type type) {
  return Load(ReinterpretBits(ConvertFloats(Pairs::Of(array).high, array->type()), type));
}

std::optional<Dims> PairDomain::Ranks(const ArrayPtr& array, bool total_order, double comparisons) {
  const Pairs& pairs = Pairs::Of(array);
  std::optional<Dims> ranks =
      WideDomain().Ranks(PackedDomain::Wrap(pairs.high, pairs.declared), total_order, comparisons);
  const double* const lows = pairs.low.data<double>().data();
  if (!ranks || !IsFloat(pairs.declared) || LargestSize(lows, pairs.size()) == 0) return ranks;
  std::vector<std::tuple<int64_t, double, int64_t>> sorted;
  for (int64_t i = 0; i < pairs.size(); ++i) sorted.emplace_back((*ranks)[i], lows[i], i);
  std::ranges::sort(sorted);
  for (int64_t place = 0, first = 0; const auto& [high, low, i] : sorted) {
    if (high != std::get<0>(sorted[first]) || low != std::get<1>(sorted[first])) first = place;
    (*ranks)[i] = first;
    ++place;
  }
  return ranks;
}

ArrayPtr PairDomain::Narrow(const ArrayPtr& array, Type type) {
  return MakePairs(type, Pairs::Of(array).high, Pairs::Of(array).low);
}

Literal PairDomain::MapInF64(const ScalarOp& op, std::span<const ArrayPtr> operands,
                             const std::function<Literal(const Pairs&)>& read) {
  Value arrays;
  for (const ArrayPtr& operand : operands)
    arrays.push_back(PackedDomain::Wrap(
        IsInexact(operand->type()) ? read(Pairs::Of(operand)) : Pairs::Of(operand).high, operand->type()));
  return ConvertFloats(MapWide(exact_, op, arrays).Stored(), WidestOfItsKind(op.result));
}

ArrayPtr PairDomain::MapFunction(const ScalarOp& op, std::span<const ArrayPtr> operands) const {
  const Pairs& a = Pairs::Of(operands[0]);
  const Pairs& b = Pairs::Of(operands.back());
  return FromElements(op.result, a.size(), [&](int64_t i) -> Wide {
    if (IsComplex(a.declared)) {
      if (const auto value = LongFunction(op.opcode, a.At(i), b.At(i))) return *value;
    } else if (const auto value = LongRealFunction(op.opcode, a.Part(i), b.Part(i))) {
      return *value;
    }
    throw Unsupported("pairs of f64 have no {}", Name(op.opcode));
  });
}

ArrayPtr PairDomain::Map(const ScalarOp& op, std::span<const ArrayPtr> operands) {
  using enum Opcode;
  const Type type = operands.back()->type();
  const Opcode code = op.opcode;
  const ArrayPtr& a = operands[0];
  const ArrayPtr& b = operands.back();
  if (code == kCompare && IsFloat(type)) {
    // Where the high parts are equal, the low ones decide.
    const auto side = [&](const ArrayPtr& x, const ArrayPtr& y) {
      return MapParts(type, x, y, [](Pair own, Pair other) {
        return Pair{own.value == other.value && own.residual != other.residual ? own.residual : own.value, 0};
      });
    };
    return Load(MapInF64(op, Value{side(a, b), side(b, a)}, &Pairs::high));
  }
  if (!IsInexact(type) || !IsInexact(op.result) || AsksForRounding(op, a->type()))
    return Narrow(
        Load(MapInF64(op, operands,
                      code == kIsFinite ? std::function<Literal(const Pairs&)>(&Pairs::high) : RoundedToOdd)),
        op.result);
  if (code == kSelect || code == kConvert || code == kComplex || code == kReal || code == kImag ||
      code == kNegate)
    return MakePairs(op.result, MapInF64(op, operands, &Pairs::high), MapInF64(op, operands, &Pairs::low));
  if (code == kAdd) return MapParts(type, a, b, [](Pair x, Pair y) { return PairSum(x, y); });
  if (code == kSubtract) return MapParts(type, a, b, [](Pair x, Pair y) { return PairSum(x, Negated(y)); });
  if (IsComplex(type)) return MapFunction(op, operands);
  if (code == kMultiply) return MapParts(type, a, b, [](Pair x, Pair y) { return PairProduct(x, y); });
  if (code == kDivide) return MapParts(type, a, b, [](Pair x, Pair y) { return PairQuotient(x, y); });
  if (code == kMaximum) return MapParts(type, a, b, [](Pair x, Pair y) { return LargerPair(x, y); });
  if (code == kAbs)
    return MapParts(type, a, a, [](Pair x, Pair /*same*/) { return LargerPair(x, Negated(x)); });
  if (code == kMinimum)
    return MapParts(type, a, b, [](Pair x, Pair y) { return Negated(LargerPair(Negated(x), Negated(y))); });
  if (code == kClamp) return ops::Apply(*this, kMinimum, {ops::Apply(*this, kMaximum, {a, operands[1]}), b});
  if (code == kFma) return ops::Apply(*this, kAdd, {ops::Apply(*this, kMultiply, {a, operands[1]}), b});
  return MapFunction(op, operands);
}

ArrayPtr PairDomain::Fold(Opcode opcode, const ArrayPtr& terms, int64_t length) {
  const Pairs& pairs = Pairs::Of(terms);
  if (opcode == Opcode::kMultiply) {
    return FromElements(pairs.declared, terms->size() / length, [&](int64_t run) {
      Wide product = pairs.At(run * length);
      for (int64_t i = 1; i < length; ++i) product = Times(product, pairs.At(run * length + i));
      return product;
    });
  }
  const int width = PartCount(pairs.declared);
  const std::span highs = pairs.high.data<double>();
  const std::span lows = pairs.low.data<double>();
  const auto fill = [&](int64_t first, int64_t count, double* high, double* low) {
    for (int64_t j = 0; j < count; ++j) {
      const int64_t start = (first + j) / width * length * width + (first + j) % width;
      Pair sum{-0.0, 0};
      for (int64_t i = start; i < start + length * width; i += width) sum = PairSum(sum, {highs[i], lows[i]});
      high[j] = sum.value;
      low[j] = sum.residual;
    }
  };
  return FromBlocks(pairs.declared, terms->size() / length, fill);
}

}  // namespace hloracle
