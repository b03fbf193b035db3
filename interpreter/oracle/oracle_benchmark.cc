// The oracle's fast paths beside plain MPFR, and beside an inexact Eigen product of the same size.
#include <benchmark/benchmark.h>

#include "interpreter/hlo/parser.h"
#include "interpreter/oracle/native_product.h"
#include "interpreter/oracle/oracle.h"
#include "interpreter/support/error.h"
#include "interpreter/support/random.h"

namespace hloracle {
namespace {

void TimeOracle(benchmark::State& state, const std::string& text, bool fast_paths, double products) {
  const Module module = ParseModule(text);
  Random random(0);
  std::vector<Literal> arguments;
  for (const Shape& shape : module.entry->Signature().ArgumentArrays()) {
    Literal& argument = arguments.emplace_back(shape.type, shape.dims);
    for (int64_t i = 0; i < argument.size(); ++i) argument.set_real(i, random.Normal());
  }
  for ([[maybe_unused]] auto iteration : state)
    benchmark::DoNotOptimize(RunOracle(module, arguments, {.fast_paths = fast_paths}));
  state.counters["products"] = {products, benchmark::Counter::kIsIterationInvariantRate};
}

void OracleDot(benchmark::State& state, const char* type, bool fast_paths) {
  const int64_t n = state.range(0);
  TimeOracle(state,
             fmt::format("a = {0}[{1},{1}] parameter(0)\nb = {0}[{1},{1}] parameter(1)\n"
                         "d = dot(a, b), lhs_contracting_dims={{1}}, rhs_contracting_dims={{0}}",
                         type, n),
             fast_paths, static_cast<double>(n * n * n));
}

void OracleConvolution(benchmark::State& state, bool fast_paths) {
  const int64_t n = state.range(0);
  TimeOracle(state,
             fmt::format("x = f32[1,{0},{0},64] parameter(0)\nk = f32[3,3,64,64] parameter(1)\n"
                         "y = convolution(x, k), window={{size=3x3 pad=1_1x1_1}}, dim_labels=b01f_01io->b01f",
                         n),
             fast_paths, static_cast<double>(n * n * 9 * 64 * 64));
}

void F64Product(benchmark::State& state) {
  const int64_t n = state.range(0);
  const std::vector<double> operand(n * n, 1.5);
  for ([[maybe_unused]] auto iteration : state)
    benchmark::DoNotOptimize(MultiplyByRows(operand.data(), n, operand.data(), n, n));
  state.counters["products"] = {static_cast<double>(n * n * n),
                                benchmark::Counter::kIsIterationInvariantRate};
}

void InProcessTime(benchmark::internal::Benchmark* benchmark) {
  benchmark->MeasureProcessCPUTime()->Unit(benchmark::kMillisecond);
}

BENCHMARK(F64Product)->Arg(1024)->Apply(InProcessTime);
BENCHMARK_CAPTURE(OracleDot, f32_fast, "f32", true)->Arg(128)->Arg(1024)->Apply(InProcessTime);
BENCHMARK_CAPTURE(OracleDot, f32_plain, "f32", false)->Arg(128)->Apply(InProcessTime);
BENCHMARK_CAPTURE(OracleDot, f64_fast, "f64", true)->Arg(128)->Arg(1024)->Apply(InProcessTime);
BENCHMARK_CAPTURE(OracleDot, f64_plain, "f64", false)->Arg(128)->Apply(InProcessTime);
BENCHMARK_CAPTURE(OracleConvolution, fast, true)->Arg(8)->Arg(56)->Apply(InProcessTime);
BENCHMARK_CAPTURE(OracleConvolution, plain, false)->Arg(8)->Apply(InProcessTime);

}  // namespace
}  // namespace hloracle
