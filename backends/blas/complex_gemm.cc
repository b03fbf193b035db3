#include "backends/blas/complex_gemm.h"

namespace hloracle {
namespace {

Literal PairsAsRows(const GemmProblem& p, const Literal& lhs) {
  Literal parts = lhs.Reinterpreted(RealType(lhs.type()));
  if (!p.lhs_transposed) return parts;
  Dims positions;
  for (int64_t row = 0; row < p.batch * p.m; ++row) {
    for (int64_t term = 0; term < 2 * p.k; ++term)
      positions.push_back(2 * p.LhsAt(row / p.m, row % p.m, term / 2) + term % 2);
  }
  return parts.Take(positions);
}

Literal PairsAsBlocks(const GemmProblem& p, const Literal& rhs) {
  Literal blocks(rhs.type(), {2 * rhs.size()});
  for (int64_t row = 0; row < p.batch * p.k; ++row) {
    for (int64_t column = 0; column < p.n; ++column) {
      const std::complex<double> z = rhs.complex(p.RhsAt(row / p.k, row % p.k, column));
      blocks.set_complex(2 * row * p.n + column, z);
      blocks.set_complex((2 * row + 1) * p.n + column, {-z.imag(), z.real()});
    }
  }
  return blocks.Reinterpreted(RealType(rhs.type()));
}

}  // namespace

RealGemm AsRealGemm(const GemmProblem& p, const Literal& lhs, const Literal& rhs) {
  ComputationType computation = p.computation;
  if (computation == ComputationType::kComplexF32) computation = ComputationType::kF32;
  if (computation == ComputationType::kComplexF64) computation = ComputationType::kF64;
  return {
      {{p.batch, p.m, 2 * p.k, 2 * p.n}, RealType(p.lhs), RealType(p.rhs), RealType(p.result), computation},
      PairsAsRows(p, lhs),
      PairsAsBlocks(p, rhs)};
}

}  // namespace hloracle
