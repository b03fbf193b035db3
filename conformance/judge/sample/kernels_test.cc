// The samples' quick arithmetic, against the definitions.
#include <gtest/gtest.h>

#include "conformance/cases/inputs/inputs.h"
#include "conformance/judge/contract/op_rules.h"
#include "conformance/judge/reference/reference.h"
#include "conformance/judge/sample/dependence.h"
#include "conformance/judge/sample/gemm.h"
#include "conformance/judge/sample/sample_domain.h"
#include "interpreter/hlo/parser.h"
#include "interpreter/oracle/integer_ops.h"
#include "interpreter/oracle/oracle.h"
#include "interpreter/oracle/rounded_map.h"

namespace hloracle {
namespace {

TEST(FloatGrid, RoundsAsTheRoundingRoutineDoes) {
  Random random(1);
  for (const FloatFormat& format :
       {kF32Format, kTf32Format, kBf16Format, kF16Format, FormatOf(Type::kF8E5M2)}) {
    const FloatGrid grid(format);
    for (int i = 0; i < 20000; ++i) {
      // Few bits make ties common.
      const double value =
          std::ldexp(static_cast<double>(random.Between(-(1 << 26), 1 << 26) >> random.Between(0, 24)),
                     static_cast<int>(random.Between(format.min_exponent - 40, -12)));
      ASSERT_EQ(grid.Nearest(value), RoundTo(format, value)) << value;
      ASSERT_EQ(grid.TowardZero(value), RoundTo(format, value, Rounding::kTowardZero)) << value;
    }
  }
}

// Without noise, an op is correctly rounded, or for a function of the C library, the next number at worst.
TEST(SampleKernels, AgreeWithTheOracleOnEveryElementwiseOp) {
  int compared = 0;
  for (const Opcode opcode : AllOpcodes()) {
    if (!IsElementwise(opcode) || RuleOf(opcode).on_doubles == nullptr || opcode == Opcode::kConvert)
      continue;
    for (const std::string type : {"f32", "bf16", "f8e4m3fn"}) {
      std::string text;
      std::string operands;
      for (int i = 0; i < *Arity(opcode); ++i) {
        text += fmt::format("p{0} = {1}[300] parameter({0})\n", i, type);
        operands += fmt::format("{}p{}", i > 0 ? ", " : "", i);
      }
      const Module module = ParseModule(fmt::format("{}r = {}({})", text, Name(opcode), operands));
      for (const InputKind kind : {InputKind::kNormal, InputKind::kSpecial}) {
        const std::vector<Literal> arguments = GenerateInputs(module, kind, 3);
        const Literal wanted = RunOracle(module, arguments, {.mode = Mode::kRounded}).outputs[0];
        const Literal got = RunSample(module, arguments, {}, {}, {}).outputs[0];
        const int64_t slack = RuleOf(opcode).accuracy == OpRule::kFunction || opcode == Opcode::kFma ? 1 : 0;
        const auto is_uncertified = [&](int64_t i) {
          std::vector<Literal> one;
          for (const Literal& argument : arguments) one.push_back(argument.Take(Dims{i}));
          int64_t count = 0;
          RoundedMap(ScalarOp::Of(*module.entry->root), one, {}, count);
          return count == 1;
        };
        for (int64_t i = 0; i < got.size(); ++i, ++compared) {
          // Where a series gives up, the oracle certifies nothing and the sample has a NaN.
          if (std::isnan(got.real(i)) && (std::isnan(wanted.real(i)) || is_uncertified(i))) continue;
          ASSERT_LE(std::abs(static_cast<int64_t>(got.bits(i) - wanted.bits(i))), slack)
              << Name(opcode) << " in " << type << " of " << arguments[0].real(i);
        }
      }
    }
  }
  EXPECT_GT(compared, 70000);
}

TEST(SampleKernels, GiveTheSameBitsWhetherOrNotAChainIsFused) {
  for (const std::string type : {"f32", "bf16", "f16", "f8e5m2"}) {
    const Module module = ParseModule(fmt::format(R"(
      x = {0}[100,90] parameter(0)
      rows = {0}[100,90] broadcast({0}[100] parameter(1)), dimensions={{0}}
      columns = {0}[100,90] broadcast({0}[90] parameter(2)), dimensions={{1}}
      shared = subtract({0}[100,90] multiply(x, rows), columns)
      wide = f32[100,90] convert({0}[100,90] divide(shared, x))
      row = s32[100,90] iota(), iota_dimension=0
      half = s32[100,90] broadcast(s32[] constant(50)), dimensions={{}}
      above = compare(row, half), direction=GT
      masked = select(above, {0}[100,90] negate(x), columns)
      all = add({0}[100,90] convert(f32[100,90] multiply(wide, wide)), {0}[100,90] add(shared, masked)))",
                                                  type));
    const std::vector<Literal> arguments = GenerateInputs(module, InputKind::kNormal, 3);
    const Contract contract = LoadContract("xla-cpu");
    const auto run = [&](const ExecutionStyle& style, bool stores) {
      SampleKernels kernels(contract, style);
      WalkOptions options;
      if (stores)
        options.observer = [](const Instruction& /*step*/, const Value& value) {
          PackedDomain::Held(value[0]);
        };
      return SampleDomain(kernels).Run(module, arguments, options)[0];
    };
    for (int number = 0; number < kFewestSamples; ++number)
      EXPECT_TRUE(run(SampleStyle(number), false) == run(SampleStyle(number), true)) << type << " " << number;
    const Literal plain = run({}, false);
    const Literal wanted = RunOracle(module, arguments, {.mode = Mode::kRounded}).outputs[0];
    for (int64_t i = 0; i < plain.size(); ++i)
      ASSERT_TRUE(plain.bits(i) == wanted.bits(i) || std::isnan(wanted.real(i))) << type << " " << i;
  }
}

TEST(SampleKernels, MapIntegersAndTotalOrdersAsTheDefinitionDoes) {
  for (const std::string type : {"s8", "s32", "s64", "u8", "u16", "u32", "u64"}) {
    const Module module = ParseModule(fmt::format(R"(
      a = {0}[500] parameter(0)
      b = {0}[500] parameter(1)
      less = pred[500] compare(a, b), direction=LT
      odd = pred[500] convert({0}[500] and(a, b))
      all = tuple(s8[500] convert(a), u16[500] convert(a), s32[500] convert(a), u64[500] convert(a), s4[500] convert(a),
                  {0}[500] convert(f32[500] parameter(2)), {0}[500] add(a, b), {0}[500] subtract(a, b), {0}[500] multiply(a, b), {0}[500] maximum(a, b),
                  {0}[500] minimum(a, b), {0}[500] or(a, b), {0}[500] xor(a, b), {0}[500] shift-left(a, b),
                  {0}[500] shift-right-logical(a, b), pred[500] and(less, odd), pred[500] or(less, odd), pred[500] xor(less, odd),
                  {0}[500] divide(a, b), {0}[500] remainder(a, b), {0}[500] sign(a), {0}[500] convert(less),
                  pred[500] compare(less, odd), direction=GT,
                  pred[500] compare(bf16[500] parameter(3), bf16[500] parameter(4)), direction=LT, type=TOTALORDER,
                  pred[500] compare(f32[500] convert(a), f32[500] negate(f32[500] convert(b))), direction=GT, type=TOTALORDER))",
                                                  type));
    for (const InputKind kind : {InputKind::kNormal, InputKind::kSpecial, InputKind::kWide}) {
      const std::vector<Literal> arguments = GenerateInputs(module, kind, 3);
      EXPECT_TRUE(RunSample(module, arguments, {}, {}, {}).outputs ==
                  RunOracle(module, arguments, {.fast_paths = false}).outputs)
          << type;
    }
  }
}

Literal RandomFloats(int64_t count, Random& random) {
  Literal values(Type::kF32, {count});
  // With twelve bits each, every product is exact in f32, fused or not.
  for (float& value : values.mutable_data<float>())
    value =
        std::ldexp(static_cast<float>(random.Between(-4095, 4095)), static_cast<int>(random.Between(-20, 0)));
  return values;
}

// Some rows go side by side, and the rest one by one.
TEST(SampleKernels, SumEachRowInTheOrderOfTheStyle) {
  Random random(4);
  const Contract plain;
  for (const Type type : {Type::kF32, Type::kF64, Type::kBF16}) {
    for (const int64_t length : {1, 3, 100}) {
      const Literal terms = ConvertFloats(RandomFloats(70 * length, random), type);
      const Literal initial = ConvertFloats(RandomFloats(70, random), type);
      const Literal sums =
          SampleKernels(plain, {.order = ExecutionStyle::kReversed}).SumReals(terms, length, &initial);
      for (int64_t row = 0; row < 70; ++row) {
        double sum = 0;
        for (int64_t t = length; t-- > 0;) sum = RoundTo(FormatOf(type), sum + terms.real(row * length + t));
        ASSERT_EQ(sums.real(row), RoundTo(FormatOf(type), sum + initial.real(row)))
            << Name(type) << " " << length << " " << row;
      }
    }
  }
}

TEST(SampleKernels, GiveASumAsMuchNoiseAloneAsBesideOthers) {
  Random random(5);
  const Contract plain;
  const Literal terms = RandomFloats(640 * 100, random);
  const Literal quiet = SampleKernels(plain, {}).SumReals(terms, 100);
  const Literal together = SampleKernels(plain, {.noise = 8}).SumReals(terms, 100);
  SampleKernels kernels(plain, {.noise = 8});
  std::array<double, 2> squares{};
  for (int64_t row = 0; row < quiet.size(); ++row) {
    const double alone = kernels.SumReals(terms.TakeStrided({{100}, {1}, 100 * row}), 100).real(0);
    squares[0] += std::pow(alone - quiet.real(row), 2);
    squares[1] += std::pow(together.real(row) - quiet.real(row), 2);
  }
  EXPECT_NEAR(std::sqrt(squares[0] / squares[1]), 1, 0.2);
}

TEST(SampleKernels, GiveLongInnerProductsTheBitsOfTheirAlgorithm) {
  for (const auto& [algorithm, bits] :
       {std::pair{"dot_f32_f32_f32", 18}, {"dot_bf16_bf16_f32_x3", 16}, {"dot_bf16_bf16_f32", 9}}) {
    const Module module =
        ParseModule(fmt::format(R"(r = dot(f32[2,70000,3] parameter(0), f32[2,2,70000] parameter(1)),
        lhs_batch_dims={{0}}, rhs_batch_dims={{0}}, lhs_contracting_dims={{1}}, rhs_contracting_dims={{2}}, algorithm={})",
                                algorithm));
    const std::vector<Literal> arguments = GenerateInputs(module, InputKind::kNormal, 1);
    const Reference exact = CertifiedReference(RunOracle(module, arguments, {.keep_unrounded = true}));
    EXPECT_NEAR(CorrectBits(exact.Output(0), RunSample(module, arguments, {}, {}, {}).outputs[0]).value_or(0),
                bits, 2)
        << algorithm;
  }
}

TEST(FindConstantElements, KeepsTheConstantRowsOfALargeSort) {
  const Module module = ParseModule(R"(
    less { a = f32[] parameter(0)  b = f32[] parameter(1)  ROOT r = compare(a, b), direction=LT }
    ENTRY main {
      keys = f32[8192,8] concatenate(f32[1,8] parameter(0), f32[8191,8] iota(), iota_dimension=1), dimensions={0}
      r = f32[8192,8] sort(keys), dimensions={1}, is_stable=true, to_apply=less
    })");
  const std::vector<bool> constant =
      FindConstantElements(module, GenerateInputs(module, InputKind::kNormal, 1), {})[0];
  EXPECT_EQ(std::ranges::count(constant, false), 8);
}

TEST(IntegerMatMul, WrapsAsPlainSumsDo) {
  Random random(3);
  for (int round = 0; round < 24; ++round) {
    const MatMulProblem problem{
        {.batch = 2,
         .m = random.Between(1, 20),
         .k = random.Between(1, 20),
         .n = random.Between(1, 300),
         .lhs_transposed = random.Chance(0.5),
         .rhs_transposed = random.Chance(0.5)},
        random.Pick<Type>({Type::kS8, Type::kU16, Type::kS32, Type::kS64, Type::kU64})};
    const int64_t most = int64_t{1} << random.Between(20, 30);  // Sums pass 2^53 within this range.
    const auto draw = [&](int64_t count) {
      Literal values(problem.result, {count});
      for (int64_t i = 0; i < count; ++i)
        values.set_integer(i, random.Between(round % 2 == 0 ? 0 : -most, most));
      return values;
    };
    const Literal a = draw(2 * problem.m * problem.k);
    const Literal b = draw(2 * problem.k * problem.n);
    Literal wanted(problem.result, {problem.result_size()});
    for (int64_t i = 0; i < wanted.size(); ++i) {
      const Dims at = Unflatten(i, {2, problem.m, problem.n});
      for (int64_t t = 0; t < problem.k; ++t)
        wanted.set_bits(i, wanted.bits(i) + a.bits(problem.LhsAt(at[0], at[1], t)) *
                                                b.bits(problem.RhsAt(at[0], t, at[2])));
    }
    ASSERT_TRUE(IntegerMatMul(problem, a, b) == wanted) << "round " << round;
  }
}

TEST(OrderedGemm, AddsInExactlyTheOrderGiven) {
  Random random(2);
  for (int round = 0; round < 40; ++round) {
    const int64_t m = random.Between(1, 15);
    const int64_t n = random.Between(1, round % 4 == 2 ? 1200 : 40);  // Tiles have three shapes.
    const int64_t k = random.Between(2, 50);
    Dims order = Sequence(k);
    random.Shuffle(order);
    const GemmOperand rows{RandomFloats(2 * m * k, random), m, m * k, k, order};
    const bool is_transposed = random.Chance(0.5);
    GemmOperand columns{RandomFloats(2 * k * n, random), n, k * n, is_transposed ? k : 1, order};
    for (int64_t& term : columns.terms) term *= is_transposed ? 1 : n;
    const FloatFormat accumulator = round % 3 == 0 ? kBf16Format : kF32Format;
    const GemmSummation summation{{.accumulator = accumulator}, {k / 2, k}, round % 2 == 0};
    const std::vector<double> sums = OrderedGemm(2, rows, columns, summation).ToDoubles();
    for (int64_t i = 0; i < std::ssize(sums); ++i) {
      std::array<double, 2> halves{};
      for (int64_t t = 0; t < k; ++t) {
        const double product =
            rows.values.real(i / n * k + order[t]) *
            columns.values.real(i / (m * n) * k * n + columns.terms[t] + i % n * columns.line_stride);
        double& half = halves[t < k / 2 ? 0 : 1];
        half = RoundTo(accumulator, half + product);
      }
      ASSERT_EQ(sums[i], RoundTo(accumulator, halves[0] + halves[1])) << "round " << round;
    }
  }
}

}  // namespace
}  // namespace hloracle
