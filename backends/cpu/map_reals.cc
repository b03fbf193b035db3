// Elementwise ops on f32 and f64: Eigen's vectorised functions where it has them, else the C library's.
#include <Eigen/Core>
#include <algorithm>
#include <array>
#include <cmath>
#include <optional>
#include <unsupported/Eigen/SpecialFunctions>

#include "backends/cpu/kernels.h"
#include "interpreter/numerics/gamma.h"
#include "interpreter/support/error.h"
#include "interpreter/support/parallel.h"

namespace hloracle::cpu {
namespace {

// Whole blocks, padded if need be, so that no element takes Eigen's scalar path for its place in the array.
constexpr int64_t kBlockSize = 16;
template <typename T>
using Block = Eigen::Array<T, kBlockSize, 1>;

template <typename T>
using ScalarFunction = T (*)(T, T);

// Eigen's functions clamp or flush at the ends of the range, and mistake some special values. So their
// result stands only for low < x < high, and when neither x nor the result is near those ends.
template <typename T>
struct VectorFunction {
  Block<T> (*apply)(const Block<T>& x);
  T low = -HUGE_VAL;
  T high = HUGE_VAL;

  static bool IsOrdinary(T value) {
    using Limits = std::numeric_limits<T>;
    return std::abs(value) > Limits::min() / Limits::epsilon() && std::abs(value) < Limits::max() / 4;
  }
  bool Trusts(T x, T result) const { return low < x && x < high && IsOrdinary(x) && IsOrdinary(result); }
};

template <typename T>
std::optional<VectorFunction<T>> VectorFunctionOf(Opcode opcode) {
  using B = Block<T>;
  using F = VectorFunction<T>;
  constexpr T kExpLimit = std::is_same_v<T, float> ? 87 : 708;
  if (opcode == Opcode::kExp) return F{[](const B& x) -> B { return x.exp(); }, -kExpLimit, kExpLimit};
  if (opcode == Opcode::kLog) return F{[](const B& x) -> B { return x.log(); }, 0};
  // Eigen's own logistic() cancels for negative x, by thousands of ULP.
  if (opcode == Opcode::kLogistic)
    return F{[](const B& x) -> B { return (1 + (-x).exp()).inverse(); }, -kExpLimit, kExpLimit};
  if constexpr (std::is_same_v<T, float>) {
    switch (opcode) {
      case Opcode::kExpm1:
        return F{[](const B& x) -> B { return x.expm1(); }, -kExpLimit, kExpLimit};
      case Opcode::kLog1p:
        return F{[](const B& x) -> B { return x.log1p(); }, -1};
      case Opcode::kSin:
        return F{[](const B& x) -> B { return x.sin(); }};
      case Opcode::kCos:
        return F{[](const B& x) -> B { return x.cos(); }};
      case Opcode::kTanh:
        return F{[](const B& x) -> B { return x.tanh(); }};
      case Opcode::kErf:
        return F{[](const B& x) -> B { return x.erf(); }};
      default:
        break;
    }
  }
  return std::nullopt;
}

template <typename T>
T Logistic(T x, T /*unused*/) {
  return x < 0 ? std::exp(x) / (1 + std::exp(x)) : 1 / (1 + std::exp(-x));
}

template <typename T>
T Maximum(T x, T y) {
  return std::isnan(x) || x > y || (x == y && std::signbit(y)) ? x : y;
}

template <typename T>
T Minimum(T x, T y) {
  return std::isnan(x) || x < y || (x == y && std::signbit(x)) ? x : y;
}

template <typename T>
ScalarFunction<T> ScalarFunctionOf(Opcode opcode) {
  // clang-format off
  switch (opcode) {
    case Opcode::kAdd: return [](T x, T y) { return x + y; };
    case Opcode::kSubtract: return [](T x, T y) { return x - y; };
    case Opcode::kMultiply: return [](T x, T y) { return x * y; };
    case Opcode::kDivide: return [](T x, T y) { return x / y; };
    case Opcode::kRemainder: return [](T x, T y) { return std::fmod(x, y); };
    case Opcode::kPower: return [](T x, T y) { return x == 1 || y == 0 ? 1 : std::pow(x, y); };
    case Opcode::kAtan2: return [](T x, T y) { return std::atan2(x, y); };
    case Opcode::kMaximum: return Maximum<T>;
    case Opcode::kMinimum: return Minimum<T>;
    case Opcode::kNegate: return [](T x, T) { return -x; };
    case Opcode::kAbs: return [](T x, T) { return std::abs(x); };
    case Opcode::kSign: return [](T x, T) { return x == 0 || std::isnan(x) ? x : std::copysign(T{1}, x); };
    case Opcode::kFloor: return [](T x, T) { return std::floor(x); };
    case Opcode::kCeil: return [](T x, T) { return std::ceil(x); };
    case Opcode::kRoundNearestAfz: return [](T x, T) { return std::round(x); };
    case Opcode::kRoundNearestEven: return [](T x, T) { return std::nearbyint(x); };
    // Eigen starts these two from an estimate whose bits differ between makes of processor.
    case Opcode::kSqrt: return [](T x, T) { return std::sqrt(x); };
    case Opcode::kRsqrt: return [](T x, T) { return 1 / std::sqrt(x); };
    case Opcode::kCbrt: return [](T x, T) { return std::cbrt(x); };
    case Opcode::kExp: return [](T x, T) { return std::exp(x); };
    case Opcode::kExp2: return [](T x, T) { return std::exp2(x); };
    case Opcode::kExpm1: return [](T x, T) { return std::expm1(x); };
    case Opcode::kLog: return [](T x, T) { return std::log(x); };
    case Opcode::kLog1p: return [](T x, T) { return std::log1p(x); };
    case Opcode::kLog2: return [](T x, T) { return std::log2(x); };
    case Opcode::kLogistic: return Logistic<T>;
    case Opcode::kErf: return [](T x, T) { return std::erf(x); };
    case Opcode::kLgamma: return [](T x, T) { return static_cast<T>(LogGamma(x)); };
    case Opcode::kDigamma: return [](T x, T) { return static_cast<T>(DerivativeOfLogGamma(x)); };
    case Opcode::kSin: return [](T x, T) { return std::sin(x); };
    case Opcode::kCos: return [](T x, T) { return std::cos(x); };
    case Opcode::kTan: return [](T x, T) { return std::tan(x); };
    case Opcode::kAsin: return [](T x, T) { return std::asin(x); };
    case Opcode::kAcos: return [](T x, T) { return std::acos(x); };
    case Opcode::kAtan: return [](T x, T) { return std::atan(x); };
    case Opcode::kSinh: return [](T x, T) { return std::sinh(x); };
    case Opcode::kCosh: return [](T x, T) { return std::cosh(x); };
    case Opcode::kTanh: return [](T x, T) { return std::tanh(x); };
    case Opcode::kAsinh: return [](T x, T) { return std::asinh(x); };
    case Opcode::kAcosh: return [](T x, T) { return std::acosh(x); };
    case Opcode::kAtanh: return [](T x, T) { return std::atanh(x); };
    default: throw Unsupported("{} is not defined on floats", Name(opcode));
  }
  // clang-format on
}

template <typename T>
void MapBlock(const VectorFunction<T>& vector, ScalarFunction<T> scalar, const T* x, int64_t count, T* out) {
  Block<T> arguments = Block<T>::Ones();
  std::copy_n(x, count, arguments.data());
  const Block<T> results = vector.apply(arguments);
  for (int64_t i = 0; i < count; ++i) out[i] = vector.Trusts(x[i], results[i]) ? results[i] : scalar(x[i], 0);
}

template <typename T>
Literal MapRealsAs(Opcode opcode, const Literal& lhs, const Literal& rhs) {
  const ScalarFunction<T> scalar = ScalarFunctionOf<T>(opcode);
  const std::optional<VectorFunction<T>> vector = VectorFunctionOf<T>(opcode);
  Literal result(lhs.type(), {lhs.size()});
  const T* const x = lhs.data<T>().data();
  const T* const y = rhs.data<T>().data();
  T* const out = result.mutable_data<T>().data();
  ParallelFor(lhs.size(), 1 << 15, [&](int64_t begin, int64_t end) {
    if (!vector) {
      std::transform(x + begin, x + end, y + begin, out + begin, scalar);
      return;
    }
    for (int64_t i = begin; i < end; i += kBlockSize)
      MapBlock(*vector, scalar, x + i, std::min(kBlockSize, end - i), out + i);
  });
  return result;
}

}  // namespace

std::optional<Literal> MapFunctionPrecisely(const ScalarOp& op, std::span<const Literal> operands) {
  using enum Opcode;
  constexpr std::array kFunctions{kAcos,  kAcosh, kAsin, kAsinh, kAtan,  kAtan2, kAtanh, kCbrt,
                                  kCos,   kCosh,  kErf,  kExp,   kExpm1, kLog,   kLog1p, kLogistic,
                                  kPower, kRsqrt, kSin,  kSinh,  kTan,   kTanh,  kExp2,  kLog2};
  if (!IsFloat(op.result) || BitWidth(op.result) < 32 || std::ranges::count(kFunctions, op.opcode) == 0)
    return std::nullopt;
  const ScalarFunction<long double> function = ScalarFunctionOf<long double>(op.opcode);
  Literal result(op.result, {operands[0].size()});
  ParallelFor(result.size(), 1 << 12, [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i)
      result.set_bits(i, Encode(FormatOf(op.result), function(operands[0].real(i), operands.back().real(i))));
  });
  return result;
}

Literal MapReals(Opcode opcode, const Literal& x, const Literal& y) {
  return x.type() == Type::kF32 ? MapRealsAs<float>(opcode, x, y) : MapRealsAs<double>(opcode, x, y);
}

}  // namespace hloracle::cpu
