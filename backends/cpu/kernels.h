// The arithmetic that runs on the host. Each function serves the one of Kernels with a like name.
#pragma once

#include <optional>
#include <span>

#include "interpreter/walk/problems.h"

namespace hloracle::cpu {

Literal Map(const ScalarOp& op, std::span<const Literal> operands);
Literal Fold(Opcode opcode, const Literal& terms, int64_t length);
Literal Fft(int64_t length, bool inverse, const Literal& signal);
// Of f32, f64, c64 or c128.
std::vector<Literal> Decompose(const Decomposition& problem, std::span<const Literal> operands);
// A narrow type is computed in f32.
std::vector<Literal> Call(const Routine& routine, std::span<const Literal> operands);

// An f32 or f64 function such as sine, computed in long double and rounded once. Nothing for any other op.
std::optional<Literal> MapFunctionPrecisely(const ScalarOp& op, std::span<const Literal> operands);

// The type that arithmetic on floats or complex numbers is done in.
inline Type WorkingType(Type type) { return BitWidth(type) < 32 ? Type::kF32 : type; }

// The parts of Map, for ops whose result has the type of their operands. A unary op ignores `y`.
Literal MapIntegers(Opcode opcode, const Literal& x, const Literal& y);
Literal MapReals(Opcode opcode, const Literal& x, const Literal& y);  // f32 and f64
Literal MapComplexes(Opcode opcode, const Literal& x, const Literal& y);

}  // namespace hloracle::cpu
