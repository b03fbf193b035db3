#include "backends/blas/eigen_blas.h"
#include "backends/blas/test_cases.h"
#include "backends/cublas/cublas_backend.h"
#include "backends/layout/audit.h"

namespace hloracle {
namespace {

// Runs the module too, with Eigen in the place of cuBLAS.
int64_t CopiesForCublas(const std::string& body) {
  const Execution execution =
      test::ExpectExact(*MakeCublasBackendOn(MakeEigenBlas()), ParseModule("ENTRY e {\n" + body + "\n}"));
  return SummariseLayouts(*execution.compiled).copies;
}

TEST(CublasLayouts, TransposedOperandsAndResultsCostNoCopy) {
  EXPECT_EQ(CopiesForCublas(R"(
    a = f32[3,2] parameter(0)
    b = f32[4,3] parameter(1)
    at = f32[2,3] transpose(a), dimensions={1,0}
    bt = f32[3,4] transpose(b), dimensions={1,0}
    d = f32[2,4] dot(at, bt), lhs_contracting_dims={1}, rhs_contracting_dims={0}
    ROOT dt = f32[4,2] transpose(d), dimensions={1,0})"),
            0);
}

TEST(CublasLayouts, ColumnMajorArraysCostNoCopy) {
  EXPECT_EQ(CopiesForCublas(R"(
    a = f32[2,3]{0,1} parameter(0)
    b = f32[3,4]{0,1} parameter(1)
    ROOT d = f32[2,4]{0,1} dot(a, b), lhs_contracting_dims={1}, rhs_contracting_dims={0})"),
            0);
  EXPECT_EQ(CopiesForCublas(R"(
    a = f32[3,3]{0,1} parameter(0)
    b = f32[3,4] parameter(1)
    ROOT x = f32[3,4] triangular-solve(a, b), left_side=true, lower=true, unit_diagonal=true, transpose_a=TRANSPOSE)"),
            0);
}

TEST(CublasLayouts, ADotThatIsUsedBothWaysKeepsItsTranspose) {
  EXPECT_EQ(CopiesForCublas(R"(
    a = f32[3,3] parameter(0)
    d = f32[3,3] dot(a, a), lhs_contracting_dims={1}, rhs_contracting_dims={0}
    dt = f32[3,3] transpose(d), dimensions={1,0}
    ROOT s = f32[3,3] subtract(d, dt))"),
            1);
}

TEST(CublasLayouts, ABatchDimensionInTheMiddleIsCopied) {
  EXPECT_EQ(CopiesForCublas(R"(
    a = f32[3,2,4] parameter(0)
    b = f32[2,4,5] parameter(1)
    ROOT d = f32[2,3,5] dot(a, b), lhs_batch_dims={1}, rhs_batch_dims={0}, lhs_contracting_dims={2}, rhs_contracting_dims={1})"),
            1);
}

// Eigen has no TRSM, so this is also the test of the host's substitution.
TEST(CublasLayouts, FoldedSolvesAreRight) {
  test::ExpectAccurateSolves(*MakeCublasBackendOn(MakeEigenBlas()));
}

}  // namespace
}  // namespace hloracle
