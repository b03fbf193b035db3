#include "conformance/judge/contract/op_rules.h"

#include <sleef.h>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <numbers>

#include "interpreter/hlo/blocks.h"
#include "interpreter/numerics/gamma.h"
#include "interpreter/oracle/special_functions.h"

namespace hloracle {
namespace {

ValueAndResidual AddRule(double a, double b, double /*unused*/) { return SumAndResidual(a, b); }
ValueAndResidual SubtractRule(double a, double b, double /*unused*/) { return SumAndResidual(a, -b); }
ValueAndResidual MultiplyRule(double a, double b, double /*unused*/) {
  return {a * b, std::fma(a, b, -(a * b))};
}
ValueAndResidual DivideRule(double a, double b, double /*unused*/) {
  return {a / b, std::fma(-(a / b), b, a) / b};
}
ValueAndResidual SqrtRule(double a, double /*unused*/, double /*unused*/) {
  const double root = std::sqrt(a);
  return {root, std::fma(-root, root, a) / (2 * root)};
}
ValueAndResidual FmaRule(double a, double b, double c) {
  const double value = std::fma(a, b, c);
  const ValueAndResidual sum = SumAndResidual(a * b, c);
  return {value, (sum.value - value) + (sum.residual + std::fma(a, b, -(a * b)))};
}

bool HasSign(double x) { return std::bit_cast<int64_t>(x) < 0; }
double Larger(double a, double b) { return std::isnan(a) || a > b || (a == b && HasSign(b)) ? a : b; }
double Smaller(double a, double b) { return std::isnan(a) || a < b || (a == b && HasSign(a)) ? a : b; }
ValueAndResidual ClampRule(double low, double x, double high) { return {Smaller(Larger(x, low), high), 0}; }
double Itself(double x) { return x; }
double Opposite(double x) { return -x; }
double SignOf(double x) { return x == 0 || std::isnan(x) ? x : std::copysign(1.0, x); }
double InverseRoot(double x) { return 1 / std::sqrt(x); }
double Sigmoid(double x) { return x < 0 ? std::exp(x) / (1 + std::exp(x)) : 1 / (1 + std::exp(-x)); }
double LgammaRule(double x) { return static_cast<double>(LogGamma(x)); }
double DigammaRule(double x) { return static_cast<double>(DerivativeOfLogGamma(x)); }
double Nothing(double /*unused*/) { return 0; }
double Finiteness(double x) { return std::isfinite(x) ? 1 : 0; }

template <ValueAndResidual (*kFunction)(double, double, double)>
void WithResidual(const DoubleArrays& arrays) {
  ForEachLane(arrays.count, [arrays](int64_t i) {
    const auto [value, residual] =
        kFunction(arrays.operands[0][i], arrays.operands[1][i], arrays.operands[2][i]);
    arrays.value[i] = value;
    arrays.residual[i] = std::isfinite(residual) ? residual : 0;
  });
}

template <double (*kFunction)(double, double)>
void OfTwo(const DoubleArrays& arrays) {
  ForEachLane(arrays.count, [arrays](int64_t i) {
    arrays.value[i] = kFunction(arrays.operands[0][i], arrays.operands[1][i]);
    arrays.residual[i] = 0;
  });
}

template <double (*kFunction)(double)>
void OfOne(const DoubleArrays& arrays) {
  ForEachLane(arrays.count, [arrays](int64_t i) {
    arrays.value[i] = kFunction(arrays.operands[0][i]);
    arrays.residual[i] = 0;
  });
}

template <Opcode kOpcode>
void Summed(const DoubleArrays& arrays) {
  const auto [a, b, c] = arrays.operands;
  for (int64_t i = 0; i < arrays.count; ++i)
    arrays.value[i] = static_cast<double>(EstimateSpecialFunction(kOpcode, {a[i], b[i], c[i]}));
  std::fill_n(arrays.residual, arrays.count, 0);
}

// Newton's method, to a few ULP.
double RoughInverseErf(double y) {
  const double size = std::abs(y);
  if (!(size > 0 && size < 1)) return size > 1 ? NAN : y / (1 - size);
  const bool in_tail = size > 0.5;
  double x = in_tail ? std::sqrt(-std::log((1 - size) * (1 + size))) : size / (2 * std::numbers::inv_sqrtpi);
  for (double step = x; std::abs(step) > 0x1p-27 * x; x += step) {
    const double rest = in_tail ? std::erfc(x) : 0;
    step = (in_tail ? std::log(rest / (1 - size)) * rest : size - std::erf(x)) * std::exp(x * x) /
           (2 * std::numbers::inv_sqrtpi);
  }
  return std::copysign(x, y);
}

void InverseErfRule(const DoubleArrays& arrays) {
  if (!arrays.may_be_rough) return Summed<Opcode::kErfInv>(arrays);
  OfOne<RoughInverseErf>(arrays);
}

#ifdef __AVX__
#define HLORACLE_SLEEF(name, accuracy) Sleef_##name##d4_##accuracy
using SleefVector [[gnu::vector_size(32)]] = double;
#else
#define HLORACLE_SLEEF(name, accuracy) Sleef_##name##d2_##accuracy
using SleefVector [[gnu::vector_size(16)]] = double;
#endif

SleefVector SigmoidOfVector(SleefVector x) {
  const SleefVector small = HLORACLE_SLEEF(exp, u10)(x < 0 ? x : -x);
  return (x < 0 ? small : 1) / (1 + small);
}

// The last elements too go through the vector function, so that equal operands give equal results.
template <double (*kFunction)(double), auto kOfVector>
void OfVectors(const DoubleArrays& arrays) {
  if (!arrays.may_be_rough) return OfOne<kFunction>(arrays);
  constexpr int64_t kLanes = sizeof(SleefVector) / sizeof(double);
  const auto step = [&](int64_t first, int64_t count) {
    SleefVector lanes{};
    std::memcpy(&lanes, arrays.operands[0] + first, count * sizeof(double));
    lanes = kOfVector(lanes);
    std::memcpy(arrays.value + first, &lanes, count * sizeof(double));
  };
  const int64_t rest = arrays.count % kLanes;
  for (int64_t first = 0; first < arrays.count - rest; first += kLanes) step(first, kLanes);
  if (rest > 0) step(arrays.count - rest, rest);
  std::fill_n(arrays.residual, arrays.count, 0);
}

constexpr auto OpRules() {
  using enum Opcode;
  using enum OpRule::Accuracy;
  using enum OpRule::Continuity;
  using enum OpRule::OnComplex;
  using enum OpRule::Defined;
  // clang-format off
  return std::to_array<OpRule>({
      {kAbs,                  kExact,    kKinks,  kByModulus, kEverywhere, OfOne<fabs>},
      {kAcos,                 kFunction, kSmooth, kHasCut,    kPartly,     OfOne<acos>},
      {kAcosh,                kFunction, kSmooth, kHasCut,    kPartly,     OfOne<acosh>},
      {kAdd,                  kBasic,    kSmooth, kPartwise,  kEverywhere, WithResidual<AddRule>},
      {kAnd,                  kExact,    kSmooth, kRealOnly,  kEverywhere, nullptr},
      {kAsin,                 kFunction, kSmooth, kHasCut,    kPartly,     OfOne<asin>},
      {kAsinh,                kFunction, kSmooth, kHasCut,    kEverywhere, OfOne<asinh>},
      {kAtan,                 kFunction, kSmooth, kHasCut,    kEverywhere, OfOne<atan>},
      {kAtan2,                kFunction, kJumps,  kHasCut,    kEverywhere, OfTwo<atan2>},
      {kAtanh,                kFunction, kSmooth, kHasCut,    kPartly,     OfOne<atanh>},
      {kBesselI0e,            kFunction, kSmooth, kRealOnly,  kEverywhere, Summed<kBesselI0e>},
      {kBesselI1e,            kFunction, kSmooth, kRealOnly,  kEverywhere, Summed<kBesselI1e>},
      {kBetainc,              kFunction, kSmooth, kRealOnly,  kPartly,     Summed<kBetainc>},
      {kCbrt,                 kFunction, kSmooth, kHasCut,    kEverywhere, OfOne<cbrt>},
      {kCeil,                 kExact,    kJumps,  kRealOnly,  kEverywhere, OfOne<ceil>},
      {kClamp,                kExact,    kKinks,  kPicks,     kEverywhere, WithResidual<ClampRule>},
      {kClz,                  kExact,    kSmooth, kRealOnly,  kEverywhere, nullptr},
      {kCompare,              kExact,    kJumps,  kPartwise,  kEverywhere, nullptr},
      {kComplex,              kExact,    kSmooth, kMovesBits, kEverywhere, nullptr},
      {kConvert,              kBasic,    kSmooth, kPartwise,  kEverywhere, OfOne<Itself>},
      {kCos,                  kFunction, kSmooth, kByModulus, kEverywhere, OfVectors<cos, HLORACLE_SLEEF(cos, u10)>},
      {kCosh,                 kFunction, kSmooth, kByModulus, kEverywhere, OfOne<cosh>},
      {kDigamma,              kFunction, kSmooth, kRealOnly,  kPartly,     OfOne<DigammaRule>},
      {kDivide,               kBasic,    kSmooth, kByModulus, kEverywhere, WithResidual<DivideRule>},
      {kErf,                  kFunction, kSmooth, kRealOnly,  kEverywhere, OfOne<erf>},
      {kErfInv,               kFunction, kSmooth, kRealOnly,  kPartly,     InverseErfRule},
      {kErfc,                 kFunction, kSmooth, kRealOnly,  kEverywhere, OfOne<erfc>},
      {kExp,                  kFunction, kSmooth, kByModulus, kEverywhere, OfVectors<exp, HLORACLE_SLEEF(exp, u10)>},
      {kExp2,                 kFunction, kSmooth, kByModulus, kEverywhere, OfVectors<exp2, HLORACLE_SLEEF(exp2, u10)>},
      {kExpm1,                kFunction, kSmooth, kByModulus, kEverywhere, OfVectors<expm1, HLORACLE_SLEEF(expm1, u10)>},
      {kFloor,                kExact,    kJumps,  kRealOnly,  kEverywhere, OfOne<floor>},
      {kFma,                  kBasic,    kSmooth, kRealOnly,  kEverywhere, WithResidual<FmaRule>},
      {kIgamma,               kFunction, kSmooth, kRealOnly,  kPartly,     Summed<kIgamma>},
      {kIgammaGradA,          kFunction, kSmooth, kRealOnly,  kPartly,     Summed<kIgammaGradA>},
      {kIgammac,              kFunction, kSmooth, kRealOnly,  kPartly,     Summed<kIgammac>},
      {kImag,                 kExact,    kSmooth, kMovesBits, kEverywhere, OfOne<Nothing>},
      {kIsFinite,             kExact,    kSmooth, kRealOnly,  kEverywhere, OfOne<Finiteness>},
      {kLgamma,               kFunction, kSmooth, kRealOnly,  kEverywhere, OfOne<LgammaRule>},
      {kLog,                  kFunction, kSmooth, kHasCut,    kPartly,     OfVectors<log, HLORACLE_SLEEF(log, u35)>},
      {kLog1p,                kFunction, kSmooth, kHasCut,    kPartly,     OfVectors<log1p, HLORACLE_SLEEF(log1p, u10)>},
      {kLog2,                 kFunction, kSmooth, kHasCut,    kPartly,     OfOne<log2>},
      {kLogistic,             kFunction, kSmooth, kByModulus, kEverywhere, OfVectors<Sigmoid, SigmoidOfVector>},
      {kMaximum,              kExact,    kKinks,  kPicks,     kEverywhere, OfTwo<Larger>},
      {kMinimum,              kExact,    kKinks,  kPicks,     kEverywhere, OfTwo<Smaller>},
      {kMulhi,                kExact,    kSmooth, kRealOnly,  kEverywhere, nullptr},
      {kMultiply,             kBasic,    kSmooth, kByModulus, kEverywhere, WithResidual<MultiplyRule>},
      {kNegate,               kExact,    kSmooth, kPartwise,  kEverywhere, OfOne<Opposite>},
      {kNot,                  kExact,    kSmooth, kRealOnly,  kEverywhere, nullptr},
      {kOr,                   kExact,    kSmooth, kRealOnly,  kEverywhere, nullptr},
      {kPolygamma,            kFunction, kSmooth, kRealOnly,  kPartly,     Summed<kPolygamma>},
      {kPopcnt,               kExact,    kSmooth, kRealOnly,  kEverywhere, nullptr},
      {kPower,                kFunction, kSmooth, kHasCut,    kPartly,     OfTwo<pow>},
      {kReal,                 kExact,    kSmooth, kMovesBits, kEverywhere, OfOne<Itself>},
      {kReducePrecision,      kExact,    kJumps,  kRealOnly,  kEverywhere, nullptr},
      {kRemainder,            kExact,    kJumps,  kRealOnly,  kEverywhere, OfTwo<fmod>},
      {kRoundNearestAfz,      kExact,    kJumps,  kRealOnly,  kEverywhere, OfOne<round>},
      {kRoundNearestEven,     kExact,    kJumps,  kRealOnly,  kEverywhere, OfOne<nearbyint>},
      {kRsqrt,                kFunction, kSmooth, kHasCut,    kPartly,     OfOne<InverseRoot>},
      {kSelect,               kExact,    kSmooth, kPartwise,  kEverywhere, nullptr},
      {kShiftLeft,            kExact,    kSmooth, kRealOnly,  kEverywhere, nullptr},
      {kShiftRightArithmetic, kExact,    kSmooth, kRealOnly,  kEverywhere, nullptr},
      {kShiftRightLogical,    kExact,    kSmooth, kRealOnly,  kEverywhere, nullptr},
      {kSign,                 kExact,    kJumps,  kByModulus, kEverywhere, OfOne<SignOf>},
      {kSin,                  kFunction, kSmooth, kByModulus, kEverywhere, OfVectors<sin, HLORACLE_SLEEF(sin, u10)>},
      {kSinh,                 kFunction, kSmooth, kByModulus, kEverywhere, OfOne<sinh>},
      {kSqrt,                 kBasic,    kSmooth, kHasCut,    kPartly,     WithResidual<SqrtRule>},
      {kStochasticConvert,    kExact,    kJumps,  kRealOnly,  kEverywhere, nullptr},
      {kSubtract,             kBasic,    kSmooth, kPartwise,  kEverywhere, WithResidual<SubtractRule>},
      {kTan,                  kFunction, kSmooth, kByModulus, kEverywhere, OfVectors<tan, HLORACLE_SLEEF(tan, u35)>},
      {kTanh,                 kFunction, kSmooth, kByModulus, kEverywhere, OfVectors<tanh, HLORACLE_SLEEF(tanh, u35)>},
      {kXor,                  kExact,    kSmooth, kRealOnly,  kEverywhere, nullptr},
      {kZeta,                 kFunction, kSmooth, kRealOnly,  kPartly,     Summed<kZeta>},
  });
  // clang-format on
}

constexpr auto kOpRules = OpRules();

constexpr int RowOf(Opcode opcode) {
  for (int row = 0; row < std::ssize(kOpRules); ++row) {
    if (kOpRules[row].opcode == opcode) return row;
  }
  return -1;
}

#define HLORACLE_OPCODE(id, name, arity, family, kinds)                                   \
  static_assert((RowOf(Opcode::id) >= 0) == (OpFamily::family == OpFamily::kElementwise), \
                name ": every elementwise op, and no other, needs a row in OpRules");
#include "interpreter/hlo/opcodes.def"
#undef HLORACLE_OPCODE

constexpr std::array kRowByOpcode{
#define HLORACLE_OPCODE(id, name, arity, family, kinds) RowOf(Opcode::id),
#include "interpreter/hlo/opcodes.def"
#undef HLORACLE_OPCODE
};

}  // namespace

const OpRule& RuleOf(Opcode opcode) { return kOpRules.at(kRowByOpcode[static_cast<size_t>(opcode)]); }

}  // namespace hloracle
