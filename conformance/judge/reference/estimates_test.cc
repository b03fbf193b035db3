// The estimates, against the oracle.
#include <gtest/gtest.h>

#include "conformance/cases/inputs/inputs.h"
#include "conformance/judge/reference/reference.h"
#include "conformance/judge/verdict/judge.h"
#include "conformance/tools/fuzz/generator.h"
#include "interpreter/hlo/level.h"
#include "interpreter/hlo/parser.h"
#include "interpreter/hlo/printer.h"

namespace hloracle {
namespace {

// The elements that are further from the oracle's than a 64th of a ULP, and than the estimate itself says.
int64_t CountWrong(const Reference& estimate, const Reference& certified, int64_t& compared) {
  int64_t wrong = 0;
  for (size_t o = 0; o < estimate.wide.size(); ++o) {
    const ExactOutput ours = estimate.Output(o);
    const ExactOutput exact = certified.Output(o);
    const int width = PartCount(exact.type());
    long double largest = 0;
    for (int64_t i = 0; i < exact.size(); ++i) {
      if (std::isfinite(exact.Modulus(i)))
        largest = std::max<long double>(largest, Unpacked(estimate.errors[o][i]));
    }
    for (int64_t part = 0; part < exact.size() * width; ++part) {
      if (!exact.is_certified(part / width) || !ours.is_certified(part / width)) continue;
      const long double value = ours.Unrounded(part);
      const long double wanted = exact.Unrounded(part);
      const bool is_same = value == wanted || (std::isnan(value) && std::isnan(wanted));
      wrong += is_same || std::abs(value - wanted) <= exact.Spacing(part / width) / 64 + 8 * largest ? 0 : 1;
      ++compared;
    }
  }
  return wrong;
}

TEST(Estimates, InPairsAgreeWithTheOracleOnRandomPrograms) {
  const char* const asked = std::getenv("HLORACLE_SAMPLED_PROGRAMS");
  int64_t compared = 0;
  for (int number = 0; number < (asked != nullptr ? std::stoi(asked) : 400); ++number) {
    Case made = GenerateCase(30, number);
    made.arguments = GenerateInputs(made.module, InputKind::kNormal, number);
    Judge judge(made.module, made.arguments, {.max_bits = 1024});
    const std::optional<Reference> estimate = PairEstimatedReference(judge.module(), made.arguments, {});
    if (!estimate) continue;
    EXPECT_EQ(CountWrong(*estimate, CertifiedReference(judge.exact()), compared), 0)
        << "program " << number << ":\n"
        << ToString(made.module);
  }
  EXPECT_GT(compared, 20000);
}

TEST(Estimates, InPairsKeepMoreBitsThanF64InProductsSolvesTransformsAndSpecialFunctions) {
  const Module module = ParseModule(R"(
    a = f64[40,40] parameter(0)
    b = f64[40,3] parameter(1)
    gram = f64[40,40] dot(a, a), lhs_contracting_dims={0}, rhs_contracting_dims={0}
    lower = f64[40,40] cholesky(gram), lower=true
    x = f64[40,3] triangular-solve(lower, b), left_side=true, lower=true
    spectrum = c128[40,21] fft(f64[40,40] tanh(gram)), fft_type=RFFT, fft_length={40}
    square = c128[21,21] dot(spectrum, spectrum), lhs_contracting_dims={0}, rhs_contracting_dims={0}
    small = f64[40,3] tanh(b)
    all = tuple(gram, x, square, f64[40,3] erfc(b), f64[40,3] lgamma(b), f64[40,3] digamma(f64[40,3] abs(b)), f64[40,3] erf-inv(small)))");
  const std::vector<Literal> arguments = GenerateInputs(module, InputKind::kNormal, 1);
  Judge judge(module, arguments, {});
  const Reference estimate = PairEstimatedReference(module, arguments, {}).value_or(Reference{});
  const Reference certified = CertifiedReference(judge.exact());
  const std::vector<Literal> plain = RunWide(module, arguments, {}).outputs;
  ASSERT_EQ(estimate.wide.size(), 7);
  for (size_t o = 0; o < plain.size(); ++o) {
    long double of_pairs = 0;
    for (int64_t part = 0; part < plain[o].part_count(); ++part)
      of_pairs += std::pow(estimate.Output(o).Unrounded(part) - certified.Output(o).Unrounded(part), 2);
    EXPECT_LT(std::sqrt(of_pairs),
              std::sqrt(MeasureErrors(certified.Output(o), plain[o]).error_squares) / 256)
        << o;
  }
}

TEST(Estimates, InPairsAgreeWithTheOracleOnLargeSpectraAndOnKeysThatF64CannotTellApart) {
  const Module module = ParseModule(R"(
    less { a = f64[] parameter(0)  b = f64[] parameter(1)  i = s32[] parameter(2)  j = s32[] parameter(3)
           ROOT r = compare(a, b), direction=LT }
    ENTRY main {
      a = f64[40,40]{0,1} parameter(0)
      eigh = (f64[40,40]{0,1}, f64[40], s32[]) custom-call(a), custom_call_target="lapack_dsyevd_ffi", backend_config={mode = 86 : ui8, uplo = 76 : ui8}
      svd = (f64[40,40]{0,1}, f64[40], f64[40,40]{0,1}, f64[40,40]{0,1}, s32[]) custom-call(a), custom_call_target="lapack_dgesdd_ffi", backend_config={mode = 83 : ui8}
      keys = f64[40,40] add(a, f64[40,40] broadcast(f64[] constant(1e17)), dimensions={})
      sorted = (f64[40,40], s32[40,40]) sort(keys, s32[40,40] iota(), iota_dimension=1), dimensions={1}, is_stable=true, to_apply=less
      all = tuple(f64[40] get-tuple-element(eigh), index=1, f64[40] get-tuple-element(svd), index=1, s32[40,40] get-tuple-element(sorted), index=1)
    })");
  const std::vector<Literal> arguments = GenerateInputs(module, InputKind::kNormal, 1);
  Judge judge(module, arguments, {});
  const Reference estimate = PairEstimatedReference(judge.module(), arguments, {}).value_or(Reference{});
  const Reference certified = CertifiedReference(judge.exact());
  for (size_t o = 0; o < 2; ++o) {
    for (int64_t i = 0; i < 40; ++i)
      EXPECT_LT(std::abs(estimate.Output(o).Unrounded(i) - certified.Output(o).Unrounded(i)), 0x1p-55L)
          << o << " " << i;
  }
  EXPECT_TRUE(estimate.Output(2).Rounded() == certified.Output(2).Rounded());
}

TEST(Estimates, StandUnlessTheyMakeANanOrAnInfinity) {
  const auto reference_of = [](const std::string& rest) {
    const Module module = ParseModule(R"(x = f32[64] parameter(0)
        mask = pred[64] compare(x, f32[64] broadcast(f32[] constant(0)), dimensions={}), direction=GT
        y = f32[64] select(mask, f32[64] tanh(x), f32[64] broadcast(f32[] constant(-inf)), dimensions={})
        big = f32[64] exponential(f32[64] multiply(x, f32[64] broadcast(f32[] constant(1000)), dimensions={}))
        )" + rest);
    Judge judge(module, GenerateInputs(module, InputKind::kNormal, 1), {}, {ReferenceChoice::kEstimated});
    const Contract contract = LoadContract("eigen");
    judge.Allowed(contract, kAsWritten);
    return judge.reference().kind;
  };
  EXPECT_EQ(reference_of("r = add(y, x)"), ReferenceKind::kEstimated);
  EXPECT_EQ(reference_of("r = add(y, f32[64] divide(big, big))"), ReferenceKind::kCertified);
  // An infinity in one element does not explain one in another.
  EXPECT_EQ(reference_of(R"(steep = multiply(x, f32[64] broadcast(f32[] constant(1000)), dimensions={})
                            top = f32[64] broadcast(f32[] constant(inf)), dimensions={}
                            given = select(mask, steep, top)
                            r = exponential(given))"),
            ReferenceKind::kCertified);
}

}  // namespace
}  // namespace hloracle
