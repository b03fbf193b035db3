#include "conformance/judge/sample/part.h"

#include <gtest/gtest.h>

#include <atomic>

#include "backends/registry.h"
#include "conformance/cases/inputs/inputs.h"
#include "conformance/judge/sample/fixed_integers.h"
#include "conformance/judge/sample/sample_domain.h"
#include "conformance/judge/sample/slabs.h"
#include "conformance/judge/verdict/test_programs.h"
#include "interpreter/hlo/parser.h"
#include "interpreter/hlo/verifier.h"

namespace hloracle::testing_only {
namespace {

Module WithBody(const std::string& body) {
  return ParseModule(
      kReducers +
      "above { a = f32[] parameter(0)  b = f32[] parameter(1)  r = pred[] compare(a, b), direction=GE }\n" +
      "ENTRY main {\nzero = f32[] constant(0)\n" + body + "\n}");
}

// Small integers, whose sums are exact in any order.
std::vector<Literal> IntegersFor(const Module& module) {
  std::vector<Literal> arguments = GenerateInputs(module, InputKind::kNormal, 1);
  for (Literal& argument : arguments) {
    for (int64_t i = 0; i < argument.size(); ++i) argument.set_real(i, std::round(4 * argument.real(i)));
  }
  return arguments;
}

std::vector<Literal> RunOnIntegers(const Module& module) {
  return MakeBackend("cpu")->Run(module, IntegersFor(module), {}).outputs;
}

TEST(Part, HasTheValuesOfTheWholeAtItsPlaces) {
  for (const char* body : {
           R"(x = f32[500,64,8] parameter(0)  y = f32[64,500,8] transpose(x), dimensions={1,0,2}
              sums = f32[500,8] reduce(y, zero), dimensions={0}, to_apply=add
              r = subtract(x, f32[500,64,8] broadcast(sums), dimensions={0,2}))",
           R"(x = f32[500,512] parameter(0)  y = f32[500,4,128] reshape(x)
              z = f32[500,4,126] slice(y), slice={[0:500],[0:4],[1:127]}
              w = f32[500,4,128] pad(z, zero), padding=0_0x0_0x2_0
              r = concatenate(f32[500,4,128] reverse(w), dimensions={2}, y), dimensions={1})",
           R"(x = f32[500,512] parameter(0)  rows = f32[500,512] iota(), iota_dimension=0
              r = multiply(f32[500,512] add(x, rows), f32[500,512] iota(), iota_dimension=1))",
           R"(a = f32[64,500] parameter(0)  b = f32[512,64] parameter(1)
              r = dot(a, b), lhs_contracting_dims={0}, rhs_contracting_dims={1})",
           R"(a = f32[64,8] parameter(0)  b = f32[64,30000] parameter(1)
              r = dot(a, b), lhs_contracting_dims={0}, rhs_contracting_dims={0})",
           R"(a = f32[70,50,16] parameter(0)  b = f32[50,16,70] parameter(1)
              r = dot(a, b), lhs_batch_dims={1}, rhs_batch_dims={0}, lhs_contracting_dims={2}, rhs_contracting_dims={1})",
           R"(x = f32[40,40,12,4] parameter(0)  w = f32[3,3,4,16] parameter(1)
              r = f32[12,16,40,40] convolution(x, w), window={size=3x3 pad=1_1x1_1}, dim_labels=01bf_01io->bf01)",
           R"(x = f32[500,512] parameter(0)
              sums = f32[500,512] reduce-window(x, zero), window={size=1x3 pad=0_0x1_1}, to_apply=add
              r = tuple(sums, f32[3] negate(f32[3] parameter(1))))",
           R"(x = f32[4000,40] parameter(0)  numbers = s32[4000,40] iota(), iota_dimension=1
              sorted = (f32[4000,40], s32[4000,40]) sort(x, numbers), dimensions={1}, is_stable=true, to_apply=less
              best = (f32[4000,2], s32[4000,2]) topk(f32[4000,40] get-tuple-element(sorted), index=0), k=2, largest=true
              r = tuple(f32[4000,2] get-tuple-element(best), index=0, s32[4000,40] get-tuple-element(sorted), index=1))",
           R"(table = f32[9,200] parameter(0)  keys = s32[300,2] convert(f32[300,2] parameter(1))
              r = f32[300,2,200] gather(table, keys), offset_dims={2}, collapsed_slice_dims={0}, start_index_map={0},
                  index_vector_dim=2, slice_sizes={1,200})",
           R"(keys = s32[300,1] convert(f32[300,1] parameter(0))  updates = f32[300,2000] parameter(1)
              r = f32[20,2000] scatter(f32[20,2000] parameter(2), keys, updates), update_window_dims={1},
                  inserted_window_dims={0}, scatter_dims_to_operand_dims={0}, index_vector_dim=1, to_apply=add)",
           R"(x = f32[40,40,50] parameter(0)  slopes = f32[20,20,50] parameter(1)
              r = f32[40,40,50] select-and-scatter(x, slopes, zero), window={size=2x2x1 stride=2x2x1}, select=above, scatter=add)",
           // The first axis is mixed, so only the second can be cut.
           R"(x = f32[500,512] parameter(0)  y = f32[500,512] reverse(f32[500,512] negate(x)), dimensions={0}
              r = subtract(y, f32[500,512] broadcast(f32[512] reduce(x, zero), dimensions={0}, to_apply=max), dimensions={1}))",
       }) {
    SCOPED_TRACE(body);
    const Module whole = WithBody(body);
    const std::optional<Part> part = PartOf(whole);
    ASSERT_TRUE(part);
    Verify(part->module);
    const std::vector<Literal> all = RunOnIntegers(whole);
    const std::vector<Literal> some = RunOnIntegers(part->module);
    EXPECT_LE(4 * some[0].size(), all[0].size());
    for (size_t o = 0; o < all.size(); ++o)
      EXPECT_TRUE(all[o].TakeStrided(part->places[o]).ToDoubles() == some[o].ToDoubles()) << o;
  }
}

TEST(Slabs, GiveTheOutputsOfTheWhole) {
  const Module whole = WithBody(R"(x = f32[2003,700] parameter(0)  y = f32[2003,700] multiply(x, x)
      sums = f32[2003] reduce(y, zero), dimensions={1}, to_apply=add
      z = f32[2003,700] subtract(y, f32[2003,700] broadcast(sums), dimensions={0})
      r = tuple(z, f32[3] negate(f32[3] parameter(1)), sums))");
  const std::vector<Literal> arguments = IntegersFor(whole);
  std::atomic<int> runs = 0;
  const auto run = [&](const Module& module) {
    ++runs;
    return MakeBackend("cpu")->Run(module, arguments, {}).outputs;
  };
  EXPECT_TRUE(RunInSlabs(whole, run) == RunOnIntegers(whole));
  EXPECT_GT(runs, 3);
}

TEST(Slabs, AreNotCutIfEachWouldRepeatCostlyWork) {
  const Module whole = WithBody(R"(keys = s32[4000,700,1] parameter(0)  updates = f32[4000,700] parameter(1)
      sums = f32[700] scatter(f32[700] parameter(2), keys, updates), update_window_dims={}, inserted_window_dims={0},
          scatter_dims_to_operand_dims={0}, index_vector_dim=2, to_apply=add
      r = negate(f32[4000,700] add(updates, f32[4000,700] broadcast(sums), dimensions={1})))");
  std::atomic<int> runs = 0;
  RunInSlabs(whole, [&](const Module& /*slab*/) {
    ++runs;
    return std::vector<Literal>();
  });
  EXPECT_EQ(runs, 1);
}

TEST(Part, IsNoneIfEveryElementNeedsAllTheWork) {
  EXPECT_FALSE(PartOf(WithBody(R"(x = f32[500,512] exponential(f32[500,512] parameter(0))
      total = f32[] reduce(x, zero), dimensions={0,1}, to_apply=add
      r = divide(x, f32[500,512] broadcast(total), dimensions={}))")));
  EXPECT_FALSE(PartOf(WithBody("r = exponential(f32[30,30] parameter(0))")));
}

TEST(FoldCostlyIntegers, LeavesOnlyWhatDependsOnFloats) {
  std::string body =
      "x = f32[8] parameter(0)  k0 = s32[8] iota(), iota_dimension=0  f0 = s32[8] convert(x)\n";
  for (int i = 0; i < 40; ++i)
    body += fmt::format("k{0} = s32[8] add(k{1}, k0)  f{0} = s32[8] add(f{1}, k0)\n", i + 1, i);
  const Module written = WithBody(body + "r = multiply(f32[8] convert(k40), f32[8] convert(f40))");
  Module folded = written;
  FoldCostlyIntegers(folded, {Literal(Type::kF32, {8})}, {});
  EXPECT_EQ(folded.entry->Find("k20"), nullptr);
  EXPECT_NE(folded.entry->Find("f20"), nullptr);
  EXPECT_EQ(RunOnIntegers(folded), RunOnIntegers(written));
}

TEST(FoldCostlyIntegers, KeepsTheLayoutThatABitcastReads) {
  std::string body = "k0 = s32[2,3]{0,1} iota(), iota_dimension=1\n";
  for (int i = 0; i < 40; ++i) body += fmt::format("k{} = s32[2,3]{{0,1}} add(k{}, k0)\n", i + 1, i);
  Module folded = WithBody(body + "r = f32[6] bitcast(k40)");
  FoldCostlyIntegers(folded, {}, {});
  EXPECT_EQ(folded.entry->Find("k20"), nullptr);
  EXPECT_EQ(RunSample(folded, {}, {}, {}, {}).outputs[0].Reinterpreted(Type::kS32),
            Literal::Of(Type::kS32, {6}, {0, 0, 41, 41, 82, 82}));
}

}  // namespace
}  // namespace hloracle::testing_only
