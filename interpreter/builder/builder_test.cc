#include "interpreter/builder/builder.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "interpreter/hlo/parser.h"
#include "interpreter/hlo/printer.h"
#include "interpreter/oracle/oracle.h"
#include "interpreter/support/error.h"

namespace hloracle {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::ThrowsMessage;

class BuilderTest : public testing::Test {
 protected:
  Op F32(const Dims& dims, const std::vector<double>& values) {
    return b.Constant(Literal::Of(Type::kF32, dims, values));
  }
  Op S32(const Dims& dims, const std::vector<double>& values) {
    return b.Constant(Literal::Of(Type::kS32, dims, values));
  }
  Op Input(const Dims& dims) { return b.Parameter(Shape(Type::kF32, dims)); }
  Op Zero() { return b.Scalar(Type::kF32, 0); }
  Computation* Sum() { return b.ScalarComputation(Opcode::kAdd, Type::kF32); }

  // By way of the text, so that what is built must also print and parse.
  std::vector<double> Values(Op root) {
    b.BuildEntry(root);
    std::vector<double> values;
    for (const Literal& output : RunOracle(ParseModule(ToString(module)), {}).outputs) {
      for (const double value : output.ToDoubles()) values.push_back(value);
    }
    return values;
  }

  Module module;
  Builder b{module, "main"};
};

TEST_F(BuilderTest, ScalarsAreBroadcastBesideArrays) {
  Op x = F32({3}, {1, 5, 9});
  Op four = b.Scalar(Type::kF32, 4);
  EXPECT_THAT(Values(b.Sub(four, x)), ElementsAre(3, -1, -5));
  EXPECT_THAT(Values(b.Select(b.Compare(x, four, Direction::kLt), four, x)), ElementsAre(4, 5, 9));
  EXPECT_THAT(Values(b.Clamp(four, x, b.Scalar(Type::kF32, 6))), ElementsAre(4, 5, 6));
  EXPECT_THAT(Values(b.Conj(b.Complex(four, four))), ElementsAre(4, -4));
}

TEST_F(BuilderTest, MovesData) {
  Op x = F32({2, 3}, {1, 2, 3, 4, 5, 6});
  Op one = b.Scalar(Type::kS32, 1);
  EXPECT_THAT(Values(b.Rev(b.Transpose(x, {1, 0}), {0})), ElementsAre(3, 6, 2, 5, 1, 4));
  EXPECT_THAT(Values(b.Pad(b.SliceInDim(x, 0, 1, 1), Zero(), {{0, 0, 1}, {}})), ElementsAre(1, 0, 4));
  EXPECT_THAT(Values(b.DynamicUpdateSlice(x, b.DynamicSlice(x, {one, one}, {1, 1}), {one, b.Neg(one)})),
              ElementsAre(1, 2, 3, 5, 5, 6));
  EXPECT_THAT(Values(b.Gather(x, S32({2}, {1, 0}), {{1}, {0}, {0}, {}, {}, 1}, {1, 2})),
              ElementsAre(4, 5, 1, 2));
  EXPECT_THAT(Values(b.Bitcast(b.Copy(x, Dims{0, 1}), Shape(Type::kF32, {6}))),
              ElementsAre(1, 4, 2, 5, 3, 6));
  EXPECT_THAT(Values(b.BitcastConvert(b.Scalar(Type::kF32, 1), Type::kU16)), ElementsAre(0, 0x3f80));
}

TEST_F(BuilderTest, Reduces) {
  Op x = F32({4}, {3, 1, 4, 2});
  const std::vector<WindowDim> pairs{{2, 2}};
  EXPECT_THAT(Values(b.Reduce({x}, {Zero()}, Sum(), {0})), ElementsAre(10));
  EXPECT_THAT(Values(b.ReduceWindow({x}, {Zero()}, Sum(), pairs)), ElementsAre(4, 6));
  EXPECT_THAT(Values(b.SelectAndScatter(x, b.Comparator(Direction::kGe, {Type::kF32}), pairs,
                                        F32({2}, {7, 8}), Zero(), Sum())),
              ElementsAre(7, 0, 8, 0));
  EXPECT_THAT(
      Values(b.Scatter({x}, S32({2}, {1, 1}), {F32({2}, {10, 20})}, Sum(), {{}, {0}, {0}, {}, {}, 1})),
      ElementsAre(3, 31, 4, 2));
  EXPECT_THAT(Values(b.Sort({x}, b.Comparator(Direction::kLt, {Type::kF32}), 0)), ElementsAre(1, 2, 3, 4));
  EXPECT_THAT(Values(b.TopK(x, 1)), ElementsAre(4, 2));
}

TEST_F(BuilderTest, CallsComputations) {
  Op x = F32({2}, {1, 2});
  const auto doubled = [](Builder& body, Op, const Ops& state) { return Ops{body.Add(state[0], state[0])}; };
  EXPECT_THAT(Values(b.ForLoop("twice", 3, {x}, doubled)[0]), ElementsAre(8, 16));
  EXPECT_THAT(Values(b.Map({x, x}, Sum())), ElementsAre(2, 4));
  EXPECT_THAT(Values(b.Scan({x}, {b.Scalar(Type::kF32, 4)}, Sum(), 0)), ElementsAre(7));

  Builder negate(module, "negate");
  Computation* negated = negate.Build(negate.Neg(negate.Parameter(x->shape)));
  EXPECT_THAT(Values(b.Conditional(b.Scalar(Type::kS32, 1), {negated, negated}, {x, b.Mul(x, x)})),
              ElementsAre(-1, -4));
  EXPECT_THAT(Values(b.Fusion("kLoop", negated, {b.Call(negated, {x})})), ElementsAre(1, 2));
  EXPECT_THAT(Values(b.AsyncDone(b.AsyncStart(negated, {b.CopyDone(b.CopyStart(x))}))), ElementsAre(-1, -2));
  EXPECT_THAT(
      Values(b.Collective(Opcode::kAllGatherDone,
                          b.Collective(Opcode::kAllGatherStart, b.Collective(Opcode::kAllReduce, x, Sum())))),
      ElementsAre(1, 2));
}

TEST_F(BuilderTest, MultipliesAndSolves) {
  Op a = F32({2, 2}, {2, 0, 1, 4});
  EXPECT_THAT(Values(b.Dot(a, F32({2}, {1, 2}))), ElementsAre(2, 9));
  EXPECT_THAT(Values(b.DotGeneral(a, a, {{1}, {1}, {0}, {0}})), ElementsAre(4, 17));
  EXPECT_THAT(Values(b.TriangularSolve(a, F32({2, 1}, {2, 9}), {.left_side = true, .lower = true})),
              ElementsAre(1, 2));
  EXPECT_THAT(Values(b.Cholesky(F32({2, 2}, {4, 2, 2, 17}), true)), ElementsAre(2, 0, 1, 4));
  EXPECT_THAT(Values(b.Fft(F32({2}, {3, 1}), FftType::kRfft, {2})), ElementsAre(4, 0, 2, 0));
  EXPECT_THAT(Values(b.RaggedDot(F32({2, 1}, {1, 1}), F32({2, 1, 1}, {5, 7}), S32({2}, {1, 1}),
                                 {{1}, {1}, {}, {}, {0}, {0}})),
              ElementsAre(5, 7));
  EXPECT_THAT(
      Values(b.ScaledDot(a, a, b.Scalar(Type::kF32, 2), b.Scalar(Type::kF32, 1), {{1}, {0}}, Type::kF32)),
      ElementsAre(8, 0, 12, 32));
}

TEST_F(BuilderTest, NormalisesBatches) {
  Op x = F32({2, 1}, {1, 5});
  Op scale = F32({1}, {3});
  Op mean = F32({1}, {3});
  Op variance = F32({1}, {4});
  EXPECT_THAT(Values(b.BatchNormTraining(x, scale, F32({1}, {10}), 0, 1)), ElementsAre(7, 13, 3, 4));
  EXPECT_THAT(Values(b.BatchNormInference(x, scale, F32({1}, {10}), mean, variance, 0, 1)),
              ElementsAre(7, 13));
  // Two points always normalise to −1 and 1, so no gradient reaches them.
  EXPECT_THAT(Values(b.BatchNormGrad(x, scale, mean, variance, F32({2, 1}, {2, 8}), 0, 1)),
              ElementsAre(0, 0, 6, 10));
}

TEST_F(BuilderTest, BuildsIdentifiersAndBarriers) {
  Op x = b.AddDependency(b.OptimizationBarrier(F32({2}, {1, 5})), b.AfterAll({}));
  EXPECT_THAT(Values(b.Tuple({x, b.GetDimensionSize(x, 0), b.ReplicaId(), b.PartitionId()})),
              ElementsAre(1, 5, 2, 0, 0));
}

TEST_F(BuilderTest, Convolves) {
  Op x = F32({1, 1, 5}, {1, 2, 3, 4, 5});
  Op kernel = F32({1, 1, 2}, {1, 10});
  const ConvolutionDims dims = DefaultConvolutionDims(1);
  EXPECT_THAT(Values(b.Conv(x, kernel, {1}, Padding::kValid)), ElementsAre(21, 32, 43, 54));
  EXPECT_THAT(Values(b.Conv(x, kernel, {2}, Padding::kSame)), ElementsAre(21, 43, 5));
  EXPECT_THAT(Values(b.ConvWithGeneralPadding(x, kernel, {2}, {{1, 0}})), ElementsAre(10, 32, 54));
  EXPECT_THAT(Values(b.ConvGeneralDilated(x, kernel, {}, {}, {}, {3}, dims)), ElementsAre(41, 52));
  EXPECT_THAT(Values(b.ConvGeneral(F32({1, 2, 1}, {3, 4}), F32({2, 1, 1}, {1, 10}), {}, {}, dims, 2)),
              ElementsAre(3, 40));
}

TEST_F(BuilderTest, EveryProductKeepsItsPrecision) {
  const PrecisionConfig config{{Precision::kHigh, Precision::kHighest}};
  Op x = Input({1, 1, 4});
  Op matrix = Input({2, 2});
  const ConvolutionDims dims = DefaultConvolutionDims(1);
  for (Op product :
       {b.Dot(matrix, matrix, config), b.DotGeneral(x, x, {{2}, {2}}, config),
        b.Conv(x, x, {1}, Padding::kSame, 1, config), b.ConvWithGeneralPadding(x, x, {1}, {}, 1, config),
        b.ConvWithGeneralDimensions(x, x, {1}, Padding::kValid, dims, 1, config),
        b.ConvGeneral(x, x, {1}, {}, dims, 1, config),
        b.ConvGeneralDilated(x, x, {1}, {}, {}, {}, dims, 1, config)}) {
    EXPECT_THAT(ToString(*product), HasSubstr("operand_precision={high,highest}"));
  }
}

TEST_F(BuilderTest, ErrorsNameTheOpAndLeaveNothingBehind) {
  Op x = Input({2, 3});
  const auto says = [](const char* text) { return ThrowsMessage<InputError>(HasSubstr(text)); };
  EXPECT_THAT([&] { b.Dot(x, x); }, says("dot(f32[2,3], f32[2,3]) in 'main': the contracting sizes differ"));
  EXPECT_THAT([&] { b.Add(x, nullptr); }, says("add(null)"));
  EXPECT_THAT([&] { b.Conv(x, x, {1, 1}, Padding::kSame); }, says("convolution(f32[2,3], f32[2,3])"));
  EXPECT_THAT([&] { b.TriangularSolve(x, x, {}); }, says("not a batch of square matrices"));
  EXPECT_THAT([&] { b.SliceInDim(x, 0, 1, 2); }, says("there is no dimension 2"));
  EXPECT_THAT([&] { b.Call(nullptr, {x}); }, says("has not been built"));
  EXPECT_EQ(b.Build(x)->instructions().size(), 1);

  Builder other(module, "other");
  EXPECT_THAT([&] { other.BuildEntry(other.Neg(x)); }, says("in the same computation"));
}

}  // namespace
}  // namespace hloracle
