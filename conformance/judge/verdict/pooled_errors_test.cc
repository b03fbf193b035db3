// Limits that samples of a part give a whole output, beside those that samples of the whole give.
#include <gtest/gtest.h>

#include "backends/registry.h"
#include "conformance/cases/inputs/inputs.h"
#include "conformance/judge/verdict/judge.h"
#include "conformance/judge/verdict/test_programs.h"
#include "interpreter/hlo/parser.h"

namespace hloracle::testing_only {
namespace {

constexpr int64_t kPooledWidth = 1024;
// No step of a part divides it.
constexpr int64_t kUnsampledRow = 1009;

struct LargeProgram {
  explicit LargeProgram(const std::string& text)
      : module(ParseModule(text)), arguments(GenerateInputs(module, InputKind::kNormal, 2)) {}

  Literal Conforming() const { return MakeBackend("cpu")->Run(module, arguments, {}).outputs[0]; }
  Result Assess(const Literal& answer) const {
    return Judge(module, arguments, {}).Assess({answer}, LoadContract("eigen"), kAsWritten);
  }

  Module module;
  std::vector<Literal> arguments;
};

bool WasPooled(const Result& result) {
  return std::ranges::count(result.notes, Note::kPooled, &Note::kind) > 0;
}

TEST(PooledErrors, CheckAsManyBitsAsTheWholeAndTestEveryElement) {
  const LargeProgram dot(DotProgram(2048, 512, kPooledWidth));
  const Literal conforming = dot.Conforming();
  const Result passed = dot.Assess(conforming);
  EXPECT_EQ(passed.verdict, Verdict::kPass);
  ASSERT_TRUE(WasPooled(passed));
  EXPECT_EQ(passed.outputs[0].checked_elements, conforming.size());
  const double limit = std::sqrt(512) * std::exp2(-*passed.checked_bits);
  for (const auto& [count, error] : {std::pair{kPooledWidth, 3 * limit}, {1, 300 * limit}}) {
    Literal wrong = conforming;
    for (int64_t i = kUnsampledRow * kPooledWidth; i < kUnsampledRow * kPooledWidth + count; ++i)
      wrong.set_real(i, wrong.real(i) + error);
    const Result failed = dot.Assess(wrong);
    EXPECT_EQ(failed.verdict, Verdict::kFail) << count;
    EXPECT_FALSE(WasPooled(failed));
    EXPECT_NEAR(*failed.checked_bits, *passed.checked_bits, 0.11);
  }
}

TEST(PooledErrors, RaiseNoAlarmWhereAnUnsampledRowIsIllConditioned) {
  LargeProgram dot(DotProgram(2048, 512, kPooledWidth));
  // The first and the last term of each of its sums cancel.
  for (int64_t j = 0; j < kPooledWidth; ++j)
    dot.arguments[1].set_real(511 * kPooledWidth + j, -dot.arguments[1].real(j));
  for (const int64_t term : {0, 511}) dot.arguments[0].set_real(kUnsampledRow * 512 + term, 1e4);
  const Result result = dot.Assess(dot.Conforming());
  EXPECT_EQ(result.verdict, Verdict::kPass) << result.message;
  EXPECT_FALSE(WasPooled(result));
}

TEST(PooledErrors, DoNotLoosenRowsThatErrLessThanTheirLike) {
  LargeProgram dot(DotProgram(2048, 512, kPooledWidth));
  // Every sixteenth row has one term, and so one rounding.
  for (int64_t row = kUnsampledRow % 16; row < 2048; row += 16) {
    for (int64_t term = 0; term < 512; ++term)
      dot.arguments[0].set_real(row * 512 + term, term == 0 ? 23.1 : 0);
  }
  Literal answer = dot.Conforming();
  EXPECT_EQ(dot.Assess(answer).verdict, Verdict::kPass);
  for (int64_t j = 0, i = kUnsampledRow * kPooledWidth; j < kPooledWidth; ++j, ++i)
    answer.set_real(i, answer.real(i) * (1 + (j % 2 == 0 ? 0x1p-20 : -0x1p-20)));
  EXPECT_EQ(dot.Assess(answer).verdict, Verdict::kFail);
}

TEST(PooledErrors, SeeAFaultOfAllTheElementsThatErrLessThanTheirLike) {
  LargeProgram shifted(R"(x = f32[4096,1024] parameter(0)  shift = f32[4096,1024] parameter(1)
      r = subtract(f32[4096,1024] add(f32[4096,1024] exponential(x), shift), shift))");
  Literal& shift = shifted.arguments[1];
  for (int64_t i = 0; i < shift.size(); ++i) shift.set_real(i, i % 199 == 0 ? 0 : 4000);
  Literal answer = shifted.Conforming();
  ASSERT_TRUE(WasPooled(shifted.Assess(answer)));
  for (int64_t i = 0; i < answer.size(); i += 199) answer.set_real(i, answer.real(i) * (1 + 0x1p-13));
  EXPECT_EQ(shifted.Assess(answer).verdict, Verdict::kFail);
}

TEST(PooledErrors, HoldEachColumnToItsOwnErrors) {
  LargeProgram shifted(R"(x = f32[4096,1024] parameter(0)
      shift = f32[4096,1024] broadcast(f32[1024] parameter(1)), dimensions={1}
      r = subtract(f32[4096,1024] add(f32[4096,1024] exponential(x), shift), shift))");
  for (int64_t j = 0; j < kPooledWidth; ++j) shifted.arguments[1].set_real(j, j % 4 == 0 ? 0 : 4000);
  Literal answer = shifted.Conforming();
  const Result passed = shifted.Assess(answer);
  EXPECT_TRUE(passed.verdict == Verdict::kPass && WasPooled(passed)) << passed.message;
  answer.set_real(kUnsampledRow * kPooledWidth, answer.real(kUnsampledRow * kPooledWidth) * (1 + 0x1p-12));
  EXPECT_EQ(shifted.Assess(answer).verdict, Verdict::kFail);
}

TEST(PooledErrors, HoldAnExactOutputToEveryBit) {
  const LargeProgram both(DotProgram(2048, 512, kPooledWidth) +
                          "\nr = tuple(product, f32[2048,512] negate(a))");
  std::vector<Literal> answers = MakeBackend("cpu")->Run(both.module, both.arguments, {}).outputs;
  Judge judge(both.module, both.arguments, {});
  const Result passed = judge.Assess(answers, LoadContract("eigen"), kAsWritten);
  EXPECT_TRUE(passed.verdict == Verdict::kPass && WasPooled(passed)) << passed.message;
  answers[1].set_bits(kUnsampledRow * 512, answers[1].bits(kUnsampledRow * 512) + 1);
  EXPECT_EQ(judge.Assess(answers, LoadContract("eigen"), kAsWritten).verdict, Verdict::kFail);
}

}  // namespace
}  // namespace hloracle::testing_only
