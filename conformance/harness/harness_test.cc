#include <gmock/gmock.h>

#include <future>
#include <latch>

#include "conformance/gtest.h"
#include "hloracle/hloracle.h"

namespace hloracle {
namespace {

using testing::HasSubstr;

constexpr std::string_view kLayerForHarness = R"(
  a = f32[16,64] parameter(0)
  b = f32[64,8] parameter(1)
  d = f32[16,8] dot(a, b), lhs_contracting_dims={1}, rhs_contracting_dims={0}
  t = f32[16,8] tanh(d), metadata={op_name="jit(f)/layer/tanh"}
  ROOT n = f32[16,8] negate(t))";

Harness HarnessOfLayer(uint64_t seed = 0, HarnessOptions options = {}) {
  const Module module = ParseModule(kLayerForHarness);
  return {module, GenerateInputs(module, InputKind::kNormal, seed), std::move(options)};
}

// The cpu backend, with a sine for each tanh.
class SineForTanh final : public Backend {
 public:
  BackendInfo Info() override { return cpu_->Info(); }
  Execution Run(const Module& module, const std::vector<Literal>& arguments, const Limits& limits) override {
    const Module changed = module;
    for (const auto& instruction : changed.entry->instructions()) {
      if (instruction->opcode == Opcode::kTanh) instruction->opcode = Opcode::kSin;
    }
    return cpu_->Run(changed, arguments, limits);
  }

 private:
  std::unique_ptr<Backend> cpu_ = MakeBackend("cpu");
};

TEST(Harness, RunsAndChecksArraysInTheCallersMemory) {
  const std::vector<float> x{1, 4, 9};
  const std::string_view bytes(reinterpret_cast<const char*>(x.data()), x.size() * sizeof(float));
  Harness harness(ParseModule("x = f32[3] parameter(0)\nr = sqrt(x)"),
                  {Literal::Borrow(Type::kF32, {3}, bytes)});
  EXPECT_EQ(harness.loaded().arguments[0].bytes().data(), bytes.data());
  const Literal roots = Literal::Of(Type::kF32, {3}, {1, 2, 3});
  EXPECT_EQ(harness.RunOracle().outputs.at(0).bytes(), roots.bytes());
  EXPECT_EQ(harness.RunOn(*MakeBackend("cpu")).outputs.at(0).bytes(), roots.bytes());

  const Result right = harness.Check({roots}, LoadContract("ieee"));
  EXPECT_EQ(right.verdict, Verdict::kPass);
  EXPECT_EQ(EvidenceOf(right), Evidence::kNone);
  EXPECT_GT(right.outputs.at(0).checked_bits, 18);
  EXPECT_EQ(EvidenceOf(harness.Check({Literal::Of(Type::kF32, {3}, {1, 2, 3.01})}, LoadContract("ieee"))),
            Evidence::kProven);
}

TEST(Harness, RefusesArraysThatDoNotFit) {
  const Module module = ParseModule("x = f32[3] parameter(0)\nr = sqrt(x)");
  const auto refusal = [](const char* words) { return testing::ThrowsMessage<InputError>(HasSubstr(words)); };
  EXPECT_THAT([&] { Harness(module, {}).RunOracle(); }, refusal("the number of arguments is 0"));
  EXPECT_THAT([&] { Harness(module, {Literal(Type::kF64, {3})}).RunOracle(); },
              refusal("argument 0 is f64[3]"));
  EXPECT_THAT([&] { HarnessOfLayer().Check({Literal(Type::kF32, {3})}, LoadContract("ieee")); },
              refusal("output 0 is f32[3]"));
}

TEST(Harness, ExplainsANan) {
  const Harness harness(ParseModule("x = f32[2] parameter(0)\nl = log(x)\nn = negate(l)"),
                        {Literal::Of(Type::kF32, {2}, {2, -1})}, {.check = {.explain = false}});
  const Result result = harness.Explain(*MakeBackend("cpu"));
  const NonfiniteOrigin origin = result.origin.value_or(NonfiniteOrigin{});
  EXPECT_EQ(origin.instruction, "l");
  EXPECT_EQ(origin.cause, Cause::kProgram);
  EXPECT_THAT(origin.index, testing::ElementsAre(1));
  EXPECT_EQ(origin.value, "NaN");
  EXPECT_EQ(result.trace.size(), 2);
}

TEST(Harness, ExplainsLostBitsWithOrWithoutAdvice) {
  const Harness harness(ParseModule("x = f32[] parameter(0)\nl = log(f32[] add(x, f32[] constant(1)))"),
                        {Literal::Scalar(Type::kF32, 1e-6)});
  const auto cpu = MakeBackend("cpu");
  const Result advised = harness.Explain(*cpu);
  EXPECT_THAT(ExplainText(advised), testing::HasSubstr("jnp.log1p(x)"));
  const Result plain = harness.Explain(*cpu, kAsWritten, {.trace = false, .advice = false});
  const Explanation explanation = plain.explanation.value_or(Explanation{});
  ASSERT_FALSE(explanation.losses.empty());
  EXPECT_EQ(explanation.losses[0].site.instruction, "l");
  EXPECT_EQ(explanation.losses[0].cause, LossCause::kCancellation);
  EXPECT_TRUE(explanation.advice.empty());
  EXPECT_TRUE(plain.trace.empty());
}

TEST(Harness, BlamesAndReducesAFault) {
  SineForTanh backend;
  const Harness harness = HarnessOfLayer();
  const Blame blame = harness.Explain(backend).blame.value_or(Blame{});
  EXPECT_EQ(blame.instruction, "t");
  EXPECT_EQ(blame.scope, "layer");
  const Module smallest = harness.Reduce(backend).smallest.module;
  EXPECT_EQ(smallest.entry->root->opcode, Opcode::kTanh);
  EXPECT_EQ(smallest.entry->instructions().size(), 2);
}

// The judge works while this one runs.
class Compiling final : public Backend {
 public:
  explicit Compiling(Backend* inner) : inner_(inner) {}
  BackendInfo Info() override { return MakeBackend("cpu")->Info(); }
  bool leaves_cores_idle() const override { return true; }
  Execution Run(const Module& module, const std::vector<Literal>& arguments, const Limits& limits) override {
    if (inner_ == nullptr) throw Unsupported("it has no kernel");
    return inner_->Run(module, arguments, limits);
  }

 private:
  Backend* inner_;
};

TEST(Harness, JudgesAlikeBesideABackendAndAfterOneThatRefused) {
  const auto cpu = MakeBackend("cpu");
  SineForTanh wrong;
  Compiling refusing(nullptr);
  for (Backend* backend : {cpu.get(), static_cast<Backend*>(&wrong)}) {
    Harness harness = HarnessOfLayer();
    Compiling beside(backend);
    EXPECT_EQ(harness.Check(refusing).verdict, Verdict::kUnsupported);
    EXPECT_EQ(CheckText({harness.Check(beside)}), CheckText({HarnessOfLayer().Check(*backend)}));
  }
}

TEST(Conforms, HoldsForAPassOnly) {
  SineForTanh faulty;
  EXPECT_TRUE(Conforms(*MakeBackend("cpu"), ParseModule(kLayerForHarness)));
  EXPECT_FALSE(Conforms(faulty, ParseModule(kLayerForHarness)));
}

TEST(Harness, ACallThatIsCutShortThrowsAndLeavesItUsable) {
  int reports_left = 5;
  const auto progress = [&](const WorkStatus&) {
    if (reports_left-- == 0) throw Cancelled("enough");
  };
  Harness harness = HarnessOfLayer(0, {.watch = {.progress = progress, .interval = {}}});
  const std::unique_ptr<Backend> cpu = MakeBackend("cpu");
  EXPECT_THROW(harness.Check(*cpu), Cancelled);
  EXPECT_EQ(harness.Check(*cpu).verdict, Verdict::kPass);
  EXPECT_THROW(HarnessOfLayer(0, {.watch = {.seconds = 1e-9}}).Check(*cpu), OutOfTime);
}

TEST(Harness, ThreadsWorkAtOnceAndACancelledOneStopsAlone) {
  const auto text_of = [](uint64_t seed, const WatchOptions& watch) {
    return CheckText({HarnessOfLayer(seed, {.watch = watch}).Explain(*MakeBackend("cpu"))});
  };
  // None goes on from its first report until all three are at work.
  std::latch all_working(3);
  const auto start = [&](uint64_t seed, bool cancels) {
    return std::async(std::launch::async, [&, seed, cancels] {
      std::stop_source source;
      bool arrived = false;
      const auto progress = [&](const WorkStatus&) {
        if (!std::exchange(arrived, true)) all_working.arrive_and_wait();
        if (cancels) source.request_stop();
      };
      return text_of(seed, {.stop = source.get_token(), .progress = progress, .interval = {}});
    });
  };
  auto first = start(1, false);
  auto second = start(2, false);
  auto cancelled = start(3, true);
  EXPECT_THROW(cancelled.get(), Cancelled);
  const std::vector<std::string> together{first.get(), second.get()};
  EXPECT_THAT(together, testing::ElementsAre(text_of(1, {}), text_of(2, {})));
  EXPECT_NE(together[0], together[1]);
}

}  // namespace
}  // namespace hloracle
