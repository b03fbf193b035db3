// The screened bound, against the proven bound of every element.
#include "conformance/judge/verdict/screened_bound.h"

#include <gtest/gtest.h>

#include "backends/registry.h"
#include "conformance/cases/inputs/inputs.h"
#include "conformance/judge/reference/reference.h"
#include "interpreter/hlo/parser.h"
#include "interpreter/support/random.h"

namespace hloracle {
namespace {

void ExpectSameAsProven(const std::string& body, InputKind kind, const Contract& contract) {
  SCOPED_TRACE(body + " on " + Name(kind) + " under " + contract.name);
  const Module module = ParseModule(fmt::format(fmt::runtime(body), "[16384]"));
  const std::vector<Literal> arguments = GenerateInputs(module, kind, 5);
  const Reference estimate = body.find("f64") == std::string::npos
                                 ? WideReference(module, RunWide(module, arguments, {}).outputs)
                                 : PairEstimatedReference(module, arguments, {}).value_or(Reference{});
  const Limits limits;
  const std::unique_ptr<Bound> screened =
      ScreenedBoundOf(module, arguments, contract, estimate.Output(0), limits);
  ASSERT_NE(screened, nullptr);
  const ProvenBound proven(module, module, arguments, contract, limits);
  Literal answer = MakeBackend("cpu")->Run(module, arguments, {}).outputs[0];
  Random random(1);
  for (int64_t i = 0; i < answer.size(); i += 2) answer.set_bits(i, answer.bits(i) + random.Between(-9, 9));
  const std::vector<Breach> breaches = proven.Test({answer})[0];
  EXPECT_TRUE(screened->Test({answer})[0] == breaches);
  EXPECT_GT(std::ranges::count(breaches, Breach::kOutsideRange), 100);
  // The checked bits count on a set to hold all that passes.
  int64_t outside = 0;
  for (int64_t i = 0; i < answer.size(); ++i) {
    const AllowedSet set = screened->At(0, i);
    const double value = answer.real(i);
    const long double slack = (set.high - set.low) / 64;
    const bool is_held =
        std::isfinite(value) ? value >= set.low - slack && value <= set.high + slack : set.has_nonfinite;
    outside += breaches[i] == Breach::kNone && !is_held ? 1 : 0;
  }
  EXPECT_EQ(outside, 0);
  EXPECT_EQ(screened->AllowedText(0, 77), proven.AllowedText(0, 77));
}

TEST(ScreenedBound, FailsTheSameElementsAsTheProvenBound) {
  int turn = 0;
  for (const char* body : {
           "r = tanh(f32{0} parameter(0))",
           "r = log(f32{0} parameter(0))",
           "r = exponential(f64{0} parameter(0))",
           "r = sine(bf16{0} parameter(0))",
           "r = add(f32{0} parameter(0), f32{0} parameter(1))",
           "r = divide(f64{0} parameter(0), f64{0} parameter(1))",
           "x = f16{0} parameter(0)  r = multiply(x, x)",
           "r = maximum(f32{0} parameter(0), f32{0} parameter(1))",
           "r = pred{0} compare(f32{0} parameter(0), f32{0} parameter(1)), direction=LT",
           "r = bf16{0} convert(f64{0} parameter(0))",
           "r = f8e4m3fn{0} convert(f32{0} parameter(0))",
           "r = u8{0} convert(f32{0} parameter(0))",
       }) {
    for (const InputKind kind : {InputKind::kSpecial, InputKind::kWide})
      ExpectSameAsProven(body, kind, LoadContract(std::array{"xla-cpu", "xla-gpu", "eigen"}[turn++ % 3]));
  }
}

// The residual of a pair underflows long before its value does.
TEST(ScreenedBound, DoesNotTrustTheEstimateOfTinyQuotients) {
  const Module module = ParseModule("r = divide(f64[16384] parameter(0), f64[16384] parameter(1))");
  std::vector<Literal> arguments(2, Literal(Type::kF64, {16384}));
  Random random(2);
  for (int64_t i = 0; i < 16384; ++i) {
    arguments[0].set_real(i, 1e-307 * (1 + std::abs(random.Normal())));
    arguments[1].set_real(i, 1e-300 * (1 + std::abs(random.Normal())));
  }
  const Reference estimate = PairEstimatedReference(module, arguments, {}, false).value_or(Reference{});
  const Literal answer = estimate.Output(0).Rounded();
  const Contract contract = LoadContract("ieee");
  const Limits limits;
  const std::vector<Breach> breaches =
      ScreenedBoundOf(module, arguments, contract, estimate.Output(0), limits)->Test({answer})[0];
  EXPECT_TRUE(breaches == ProvenBound(module, module, arguments, contract, limits).Test({answer})[0]);
  EXPECT_GT(std::ranges::count(breaches, Breach::kOutsideRange), 100);
}

}  // namespace
}  // namespace hloracle
