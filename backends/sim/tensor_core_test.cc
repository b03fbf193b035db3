#include "backends/sim/tensor_core.h"

#include <cstdlib>
#include <filesystem>

#include "backends/blas/test_cases.h"
#include "backends/sim/sim_backends.h"
#include "backends/sim/tensor_core_blas.h"
#include "interpreter/hlo/npy.h"
#include "interpreter/support/data_folder.h"

namespace hloracle {
namespace {

std::vector<TensorOperand> TensorOperands(const FloatFormat& format, const std::vector<double>& values) {
  std::vector<TensorOperand> operands;
  operands.reserve(values.size());
  for (const double value : values) operands.emplace_back(format, value);
  return operands;
}

double OnTensorCore(Gpu gpu, const FloatFormat& input, double c, const std::vector<double>& a,
                    const std::vector<double>& b) {
  return TensorCore(gpu, input, kF32Format).Accumulate(c, TensorOperands(input, a), TensorOperands(input, b));
}

struct RecordSet {
  Gpu gpu;
  std::string input;
  FloatFormat format;
  int64_t terms;
};

// Each file holds a, b, c, d = c + Σ a·b and, for f16 inputs, d with an f16 accumulator.
int64_t MatchingRecords(const std::filesystem::path& folder, const RecordSet& set,
                        const FloatFormat& accumulator) {
  constexpr int64_t kRecords = 5000;
  std::vector<Shape> shapes(2, Shape(Type::kF32, {kRecords, set.terms}));
  shapes.resize(set.format == kF16Format ? 5 : 4, Shape(Type::kF32, {kRecords}));
  const std::vector<Literal> arrays =
      ReadArrays({folder / fmt::format("{}-{}.npz", Name(set.gpu), set.input)}, shapes);
  const std::vector<TensorOperand> a = TensorOperands(set.format, arrays[0].ToDoubles());
  const std::vector<TensorOperand> b = TensorOperands(set.format, arrays[1].ToDoubles());
  const TensorCore core(set.gpu, set.format, accumulator);
  int64_t matches = 0;
  for (int64_t i = 0; i < kRecords; ++i) {
    const double d = core.Accumulate(RoundTo(accumulator, arrays[2].real(i)),
                                     std::span(a).subspan(i * set.terms, set.terms),
                                     std::span(b).subspan(i * set.terms, set.terms));
    if (Encode(kF32Format, d) == arrays[accumulator == kF16Format ? 4 : 3].bits(i)) ++matches;
  }
  return matches;
}

TEST(TensorCore, MatchesEveryHardwareRecord) {
  const char* const corpus = std::getenv("HLORACLE_CORPUS");
  const auto folder = (corpus != nullptr ? corpus : DataFolder() / "../shared/corpus") / "tensor-cores";
  if (!std::filesystem::is_directory(folder)) GTEST_SKIP() << "no corpus folder; set HLORACLE_CORPUS";
  std::vector<RecordSet> sets{{Gpu::kH100, "e4m3", FormatOf(Type::kF8E4M3FN), 32},
                              {Gpu::kH100, "e5m2", FormatOf(Type::kF8E5M2), 32}};
  for (const Gpu gpu : {Gpu::kA100, Gpu::kH100, Gpu::kB200}) {
    const int64_t terms = gpu == Gpu::kA100 ? 8 : 16;
    sets.insert(
        sets.end(),
        {{gpu, "f16", kF16Format, terms}, {gpu, "bf16", kBf16Format, terms}, {gpu, "tf32", kTf32Format, 4}});
  }
  int64_t in_f32 = 0;
  int64_t in_f16 = 0;
  for (const RecordSet& set : sets) {
    in_f32 += MatchingRecords(folder, set, kF32Format);
    if (set.format == kF16Format) in_f16 += MatchingRecords(folder, set, kF16Format);
  }
  EXPECT_EQ(in_f32, 55000);
  EXPECT_EQ(in_f16, 15000);
}

TEST(TensorCore, DropsWhatIsShiftedOutAndTruncates) {
  const auto one_plus = [](Gpu gpu, size_t count, double a, double b) {
    return OnTensorCore(gpu, kF16Format, 1, std::vector(count, a), std::vector(count, b));
  };
  EXPECT_EQ(one_plus(Gpu::kA100, 4, 0x1p-12, 0x1p-13), 1);
  EXPECT_EQ(one_plus(Gpu::kH100, 4, 0x1p-12, 0x1p-13), 1 + 0x1p-23);
  for (const Gpu gpu : {Gpu::kA100, Gpu::kH100, Gpu::kB200}) {
    EXPECT_EQ(one_plus(gpu, 2, 0x1p-12, 0x1p-12), 1 + 0x1p-23);
    EXPECT_EQ(one_plus(gpu, 1, 0x1p-12, -0x1p-12), 1 - 0x1p-24);
    EXPECT_EQ(one_plus(gpu, 1, 0x1p-13, -0x1p-13), 1);
    EXPECT_EQ(one_plus(gpu, 1, 0x1.8p-11, 0x1p-12), 1 + 0x1p-23);
  }
}

TEST(TensorCore, SpecialValuesAndTheEndsOfTheRange) {
  const auto dot = [](const std::vector<double>& a, const std::vector<double>& b) {
    return OnTensorCore(Gpu::kH100, kBf16Format, 0, a, b);
  };
  EXPECT_TRUE(std::isnan(dot({0}, {HUGE_VAL})));
  EXPECT_TRUE(std::isnan(dot({1, -1}, {HUGE_VAL, HUGE_VAL})));
  EXPECT_EQ(dot({0x1p100, -1}, {0x1p100, HUGE_VAL}), -HUGE_VAL);
  EXPECT_EQ(dot({0x1p100, -0x1p100}, {0x1p100, 0x1p100}), 0);
  EXPECT_EQ(dot({0x1p64}, {0x1p64}), HUGE_VAL);
  EXPECT_EQ(dot({0x1p-133}, {0x1.8p-16}), 0x1p-149);
}

// 2³⁰ and −2³⁰ cancel, and wipe out the ones in their block and before it. Those in later blocks count.
TEST(GpuSimulation, AccumulatesBlockByBlockInIncreasingK) {
  const Module module = test::DotModule({{1, 1, 40, 1, false, false}, Type::kBF16, Type::kBF16}, "default");
  std::vector<double> terms(40, 1);
  terms[17] = 0x1p30;
  terms[18] = -0x1p30;
  const std::vector<Literal> operands{Literal::Of(Type::kBF16, {1, 1, 40}, terms),
                                      Literal::Of(Type::kBF16, {1, 40, 1}, std::vector<double>(40, 1))};
  EXPECT_EQ(MakeGpuSimulation(Gpu::kA100)->Run(module, operands, {}).outputs[0].real(0), 40 - 24);
  EXPECT_EQ(MakeGpuSimulation(Gpu::kH100)->Run(module, operands, {}).outputs[0].real(0), 40 - 32);
}

// Beside 2¹⁴, a term of 1 is below the 13 bits that an H100 keeps.
TEST(GpuSimulation, F8SumsArePromotedEvery128TermsUnlessFast) {
  std::vector<double> terms(200, 1);
  terms[0] = 128;
  const std::vector<Literal> operands{Literal::Of(Type::kF8E4M3FN, {1, 1, 200}, terms),
                                      Literal::Of(Type::kF8E4M3FN, {1, 200, 1}, terms)};
  const auto ones_counted = [&](Gpu gpu, std::string_view level) {
    const Module module =
        test::DotModule({{1, 1, 200, 1, false, false}, Type::kF8E4M3FN, Type::kF8E4M3FN}, level);
    return MakeGpuSimulation(gpu)->Run(module, operands, {}).outputs[0].real(0) - 0x1p14;
  };
  EXPECT_EQ(ones_counted(Gpu::kH100, "dot_any_f8_any_f8_f32_fast_accum"), 0);
  EXPECT_EQ(ones_counted(Gpu::kH100, "dot_any_f8_any_f8_f32"), 200 - 128);
  EXPECT_EQ(ones_counted(Gpu::kH100, "default"), 200 - 128);
  EXPECT_EQ(ones_counted(Gpu::kA100, "default"), 199);
  EXPECT_EQ(ones_counted(Gpu::kB200, "dot_any_f8_any_f8_f32_fast_accum"), 199);
}

TEST(GpuSimulation, DotsOfEveryTypeTranspositionAndBatch) {
  for (const Gpu gpu : {Gpu::kA100, Gpu::kH100}) test::ExpectExactDots(*MakeGpuSimulation(gpu));
}

TEST(Simulations, TheTpusFunctionsAreNotEigens) {
  const Module module = ParseModule("ENTRY e { x = f32[500] parameter(0)\n ROOT y = f32[500] sine(x) }");
  const std::vector<Literal> arguments = test::NormalArguments(module);
  const std::vector<Literal> exact = RunOracle(module, arguments).outputs;
  EXPECT_TRUE(MakeTpuSimulation()->Run(module, arguments, {}).outputs == exact);
  EXPECT_FALSE(MakeCpuBackend()->Run(module, arguments, {}).outputs == exact);
}

TEST(Simulations, MapTheLevelsAsTheirDevicesDo) {
  const auto expect_bits = [](Backend& backend, const std::array<double, 3>& bits) {
    for (size_t i = 0; i < bits.size(); ++i) {
      for (const bool convolution : {false, true})
        EXPECT_NEAR(test::CorrectBitsAt(backend, LevelNames()[i], convolution), bits[i], 1)
            << LevelNames()[i];
    }
    EXPECT_TRUE(backend.Info().simulation);
    EXPECT_EQ(test::ExpectExact(backend, test::DotModule({})).device_instructions.size(), 1);
  };
  expect_bits(*MakeTpuSimulation(), {8.7, 16.2, 23});
  expect_bits(*MakeGpuSimulation(Gpu::kB200), {11.7, 11.7, 23});
}

}  // namespace
}  // namespace hloracle
