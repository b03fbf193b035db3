#include "backends/blas/product.h"

#include <gmock/gmock.h>

#include <cfloat>

#include "backends/blas/test_cases.h"

namespace hloracle {
namespace {

TEST(EigenProducts, DotsOfEveryTypeTranspositionAndBatch) { test::ExpectExactDots(*MakeCpuBackend()); }
TEST(EigenProducts, DotsInEveryLayout) { test::ExpectExactDotsInEveryLayout(*MakeCpuBackend()); }
TEST(EigenProducts, EveryAlgorithmOfEveryComputationType) { test::ExpectExactAlgorithms(*MakeCpuBackend()); }
TEST(EigenProducts, SeveralBlocksOfRows) {
  test::ExpectExact(*MakeCpuBackend(), test::DotModule({{2, 600, 40, 9}}));
}

TEST(EigenProducts, EachNamedAlgorithmIsReallyCarriedOut) {
  for (const bool convolution : {false, true}) {
    for (const auto& [level, bits] : test::AlgorithmBits())
      EXPECT_NEAR(test::CorrectBitsAt(*MakeCpuBackend(), level, convolution), bits, 1) << level;
    EXPECT_GT(test::CorrectBitsAt(*MakeCpuBackend(), "default", convolution), 22);
  }
}

TEST(EigenProducts, TheAlgorithmsSumInDifferentOrders) {
  const GemmProblem problem{{1, 16, 300, 16}};
  const std::vector<Literal> operands = test::NormalArguments(test::DotModule(problem));
  const auto backend = MakeCpuBackend();
  std::set<std::string> results;
  for (const GemmAlgorithm& algorithm : backend->blas().Algorithms(problem))
    results.emplace(backend->blas().Gemm(problem, algorithm, operands[0], operands[1]).values.bytes());
  EXPECT_EQ(results.size(), 5);
  EXPECT_FALSE(backend->blas().Profile(problem, {"strassen"}, operands[0], operands[1]).valid);
}

TEST(Splitting, TruncatesEveryPieceButTheLast) {
  const auto pieces = [](double x, Algorithm algorithm) {
    std::vector<double> values;
    for (const Literal& piece : SplitOperand(Literal::Scalar(Type::kF32, x), algorithm))
      values.push_back(piece.real(0));
    return values;
  };
  using testing::ElementsAre;
  EXPECT_THAT(pieces(0x1.fffffep0, Algorithm::kBf16Bf16F32X3), ElementsAre(0x1.fep0, 0x1p-7));
  EXPECT_THAT(pieces(-FLT_MAX, Algorithm::kBf16Bf16F32X6),
              ElementsAre(-0x1.fep127, -0x1.fep119, -0x1.fep111));
  EXPECT_THAT(pieces(0x1.004008p0, Algorithm::kTf32Tf32F32X3), ElementsAre(0x1.004p0, 0x1p-21));
}

TEST(Splitting, KeepsInfinitiesNanAndTheTopOfTheRange) {
  const std::vector<double> values{0, 1, -0.5, 0x1p-149, FLT_MAX, -0x1.234568p100, HUGE_VAL, -HUGE_VAL, NAN};
  const int64_t count = std::ssize(values);
  const std::vector<Literal> operands{Literal::Of(Type::kF32, {1, count, 1}, values),
                                      Literal::Of(Type::kF32, {1, 1, count}, values)};
  for (const char* level :
       {"dot_bf16_bf16_f32_x6", "dot_bf16_bf16_f32_x9", "dot_bf16_bf16_f32_x3", "dot_tf32_tf32_f32_x3"}) {
    const Literal product =
        MakeCpuBackend()->Run(test::DotModule({{1, count, 1, count}}, level), operands, {}).outputs[0];
    for (int64_t i = 0; i < product.size(); ++i) {
      const double x = values[i / count];
      const double y = values[i % count];
      const double expected = static_cast<float>(x) * static_cast<float>(y);
      if (std::isfinite(expected) && (x == 0x1p-149 || y == 0x1p-149)) continue;  // below every piece
      EXPECT_THAT(product.real(i), testing::NanSensitiveDoubleNear(
                                       expected, std::isfinite(expected) ? std::abs(expected) * 0x1p-14 : 0))
          << level << ": " << x << " * " << y;
    }
  }
}

}  // namespace
}  // namespace hloracle
