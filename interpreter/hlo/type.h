// The element types of HLO.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "interpreter/numerics/format.h"

namespace hloracle {

// clang-format off
enum class Type : uint8_t {
  kPred,
  kS1, kS2, kS4, kS8, kS16, kS32, kS64,
  kU1, kU2, kU4, kU8, kU16, kU32, kU64,
  kF4E2M1FN, kF6E2M3FN, kF6E3M2FN,
  kF8E3M4, kF8E4M3, kF8E4M3FN, kF8E4M3FNUZ, kF8E4M3B11FNUZ, kF8E5M2, kF8E5M2FNUZ, kF8E5M3FNU, kF8E8M0FNU,
  kBF16, kF16, kF32, kF64,
  kC64, kC128,
  kTuple, kToken, kOpaque,
};
// clang-format on

constexpr bool IsSigned(Type type) { return type >= Type::kS1 && type <= Type::kS64; }
constexpr bool IsUnsigned(Type type) { return type >= Type::kU1 && type <= Type::kU64; }
constexpr bool IsInteger(Type type) { return IsSigned(type) || IsUnsigned(type); }
constexpr bool IsFloat(Type type) { return type >= Type::kF4E2M1FN && type <= Type::kF64; }
// A float of eight bits or fewer.
constexpr bool IsF8(Type type) { return IsFloat(type) && type < Type::kBF16; }
constexpr bool IsComplex(Type type) { return type == Type::kC64 || type == Type::kC128; }
// Float or complex: the types whose arithmetic rounds.
constexpr bool IsInexact(Type type) { return IsFloat(type) || IsComplex(type); }
constexpr bool IsArrayType(Type type) { return type < Type::kTuple; }

// The type of one part of a complex number; any other type is its own.
constexpr Type RealType(Type type) {
  if (!IsComplex(type)) return type;
  return type == Type::kC64 ? Type::kF32 : Type::kF64;
}
constexpr Type ComplexType(Type part) { return part == Type::kF64 ? Type::kC128 : Type::kC64; }
constexpr int PartCount(Type type) { return IsComplex(type) ? 2 : 1; }

std::string_view Name(Type type);
std::optional<Type> TypeNamed(std::string_view name);
std::vector<Type> ArrayTypes();

int BitWidth(Type type);
// Bytes that one element takes in a Literal: types narrower than a byte take a whole one.
int ByteWidth(Type type);
// The format of a float type, or of the parts of a complex one.
const FloatFormat& FormatOf(Type type);

// The range of an integer type or of pred.
int64_t MinInteger(Type type);
uint64_t MaxInteger(Type type);

}  // namespace hloracle
