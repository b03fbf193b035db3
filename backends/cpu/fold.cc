// Sums and products of runs of terms.
#include <array>
#include <functional>
#include <numeric>

#include "backends/blas/convert.h"
#include "backends/cpu/kernels.h"
#include "backends/cpu/native_types.h"

namespace hloracle::cpu {
namespace {

// In eight lanes, as a vector unit would. Eigen's sum() would place its lanes by the address of the terms.
template <typename T>
T SumInLanes(std::span<const T> terms) {
  std::array<T, 8> lanes;
  lanes.fill(-T{});  // the one zero that leaves both zeros as they are
  for (size_t i = 0; i < terms.size(); ++i) lanes[i % lanes.size()] += terms[i];
  for (size_t half = lanes.size() / 2; half > 0; half /= 2) {
    for (size_t i = 0; i < half; ++i) lanes[i] += lanes[i + half];
  }
  return lanes[0];
}

}  // namespace

Literal Fold(Opcode opcode, const Literal& terms, int64_t length) {
  const Literal wide = ConvertLiteral(terms, WorkingType(terms.type()));
  Literal result(wide.type(), {terms.size() / length});
  WithNativeType(wide.type(), [&]<typename T>(T) {
    const std::span<T> out = result.mutable_data<T>();
    for (size_t i = 0; i < out.size(); ++i) {
      const std::span<const T> run = wide.data<T>().subspan(i * length, length);
      out[i] = opcode == Opcode::kAdd
                   ? SumInLanes(run)
                   : std::accumulate(run.begin() + 1, run.end(), run[0], std::multiplies<>());
    }
  });
  return ConvertLiteral(result, terms.type());
}

}  // namespace hloracle::cpu
