// The cublas backend against the oracle. These tests are linked twice: to the double, and to the real
// library.
#include <gmock/gmock.h>

#include "backends/blas/test_cases.h"
#include "backends/cublas/cublas_backend.h"
#include "interpreter/support/error.h"

namespace hloracle {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

class CublasAgreement : public testing::Test {
 protected:
  void SetUp() override {
    try {
      backend_ = MakeCublasBackendOn(std::unique_ptr<Blas>(HloracleNewCublas()));
    } catch (const Unsupported& error) {
      GTEST_SKIP() << error.what();
    }
  }

  std::unique_ptr<BlasBackend> backend_;
};

TEST_F(CublasAgreement, DotsOfEveryTypeTranspositionAndBatch) { test::ExpectExactDots(*backend_); }
TEST_F(CublasAgreement, DotsInEveryLayout) { test::ExpectExactDotsInEveryLayout(*backend_); }
TEST_F(CublasAgreement, EveryAlgorithmOfEveryComputationType) { test::ExpectExactAlgorithms(*backend_); }
TEST_F(CublasAgreement, SolvesWithEveryOption) { test::ExpectAccurateSolves(*backend_); }

TEST_F(CublasAgreement, EveryLevelIsAsPreciseAsItSays) {
  for (const bool convolution : {false, true}) {
    for (const auto& [level, bits] : test::AlgorithmBits())
      EXPECT_GT(test::CorrectBitsAt(*backend_, level, convolution), bits - 1.5) << level;
    EXPECT_GT(test::CorrectBitsAt(*backend_, "default", convolution), 10);
    EXPECT_GT(test::CorrectBitsAt(*backend_, "high", convolution), 10);
    EXPECT_GT(test::CorrectBitsAt(*backend_, "highest", convolution), 21);
  }
}

TEST_F(CublasAgreement, EmptyShapesNeverReachTheDevice) {
  for (const auto& [batch, m, k, n] : {std::array{0, 2, 2, 2}, {2, 0, 2, 2}, {2, 2, 0, 2}, {2, 2, 2, 0}}) {
    const GemmProblem problem{{batch, m, k, n}};
    const Execution execution = test::ExpectExact(*backend_, test::DotModule(problem));
    EXPECT_THAT(execution.device_instructions, IsEmpty());
    const Literal lhs(Type::kF32, {batch * m * k});
    const Literal rhs(Type::kF32, {batch * k * n});
    EXPECT_EQ(backend_->blas().Gemm(problem, {}, lhs, rhs).values, Literal(Type::kF32, {batch * m * n}));
  }
  EXPECT_EQ(backend_->blas().transfer_bytes(), 0);
}

TEST_F(CublasAgreement, SaysWhatRanOnTheDeviceAndWhatWasTransferred) {
  const Module module = ParseModule(R"(ENTRY e {
    a = f32[2,3] parameter(0)
    b = f32[3,5] parameter(1)
    i = s32[4] parameter(2)
    floats = f32[2,5] dot(a, b), lhs_contracting_dims={1}, rhs_contracting_dims={0}
    integers = s32[] dot(i, i), lhs_contracting_dims={0}, rhs_contracting_dims={0}
    twice = f32[2,5] add(floats, floats)
    ROOT r = (f32[2,5], s32[]) tuple(twice, integers) })");
  for (int run = 0; run < 2; ++run) {
    const Execution execution = test::ExpectExact(*backend_, module);
    EXPECT_THAT(execution.device_instructions, ElementsAre("floats"));
    EXPECT_EQ(execution.transfer_bytes, 4 * (6 + 15 + 10));
  }
}

TEST_F(CublasAgreement, ByteProductsOfManyRows) {
  test::ExpectExact(*backend_,
                    test::DotModule({{1, 65540, 1, 1, false, false}, Type::kS8, Type::kS8, Type::kS32}));
}

}  // namespace
}  // namespace hloracle
