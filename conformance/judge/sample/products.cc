// Matrix products in a sample: the contract's weakest method, in the style's order.
#include "interpreter/oracle/products.h"

#include <cfloat>
#include <numeric>

#include "conformance/judge/sample/gemm.h"
#include "conformance/judge/sample/kernels.h"
#include "interpreter/oracle/integer_ops.h"

namespace hloracle {
namespace {

// Up to this many terms in all, a product is modelled in ways that cost several times its arithmetic.
constexpr int64_t kSmallProduct = int64_t{1} << 21;

// A convolution comes in many parts, each of which may be small.
bool IsSmall(const MatMulProblem& problem) {
  const bool is_part = problem.instruction != nullptr && problem.instruction->opcode == Opcode::kConvolution;
  return (is_part ? problem.instruction->shape.element_count() : problem.result_size()) * problem.k <=
         kSmallProduct;
}

// The pieces of an operand, one after another, each in the operand's own order.
Literal PiecesOfOperand(const Literal& operand, const ProductMethod& method, Rounding rounding,
                        bool flushes) {
  if (!method.rounds_operands) {
    const bool packs = operand.type() == Type::kF64 || operand.type() == Type::kBF16;
    return packs ? operand : ConvertFloats(operand, Type::kF32);
  }
  const int pieces = InfoOf(method.splitting).pieces;
  const NoisyRounding format(method.operand, 0, flushes);
  const double max = method.operand.max();
  const bool truncates = rounding == Rounding::kTowardZero && method.truncates_operands;
  const int chopped = !truncates ? 0 : method.operand == kTf32Format ? pieces : pieces - 1;
  return CutIntoPieces(operand, pieces, Type::kF32, [=](int p, double /*whole*/, double rest) {
    const double x = format.Flushed(p < chopped ? format.grid.TowardZero(rest) : format.grid.Nearest(rest));
    return std::abs(x) > max ? x * HUGE_VAL : x;
  });
}

struct SizeExtremes {
  double least = HUGE_VAL;  // but not zero
  double largest = 0;       // but finite
  bool all_finite = true;
};

// On the bits, where the least and the largest of many are one vector instruction.
template <typename Word>
SizeExtremes ExtremesOfWords(const Literal& values) {
  const FloatFormat& format = FormatOf(values.type());
  const auto infinity = static_cast<Word>(Encode(format, HUGE_VAL));
  return Vectorised([&]() -> SizeExtremes {
    Word below_least = infinity - 1;
    Word least_gap = infinity - 1;
    Word most = 0;
    for (const Word word : values.data<Word>()) {
      const Word size = word & std::numeric_limits<Word>::max() >> 1;
      below_least = std::min(below_least, static_cast<Word>(size - 1));
      most = std::max(most, size);
      // Infinities and NaN wrap around to the top.
      least_gap = std::min(least_gap, static_cast<Word>(infinity - 1 - size));
    }
    return {Decode(format, below_least + 1), Decode(format, infinity - 1 - least_gap), most < infinity};
  });
}

SizeExtremes ExtremesOf(const Literal& values) {
  if (values.type() == Type::kF64) return ExtremesOfWords<uint64_t>(values);
  return values.type() == Type::kF32 ? ExtremesOfWords<uint32_t>(values) : ExtremesOfWords<uint16_t>(values);
}

// With no terms yet.
GemmOperand LinesOf(const MatMulProblem& problem, bool left, Literal values) {
  const int64_t lines = left ? problem.m : problem.n;
  const bool terms_adjoin = left != (left ? problem.lhs_transposed : problem.rhs_transposed);
  return {std::move(values), lines, lines * problem.k, terms_adjoin ? problem.k : 1};
}

int64_t TermStride(const MatMulProblem& problem, const GemmOperand& operand) {
  return operand.line_stride == problem.k && problem.k > 1 ? 1 : operand.lines;
}

// √Σ(a·b)² for each element: the scale of the random errors in its terms. In a large product it is taken
// from the norms of the row and the column.
class TermSpreads {
 public:
  TermSpreads(const MatMulProblem& problem, const GemmOperand& rows, const GemmOperand& columns,
              const SizeExtremes& left, const SizeExtremes& right)
      : problem_(problem) {
    if (!IsSmall(problem)) {
      row_norms_ = Norms(rows, left.largest);
      column_norms_ = Norms(columns, right.largest);
      return;
    }
    const GemmOperand row_squares = Squares(rows, row_norms_);
    const GemmOperand column_squares = Squares(columns, column_norms_);
    sums_of_squares_ =
        OrderedGemm(problem.batch, row_squares, column_squares, {{.accumulator = kF64Format}, {problem.k}});
  }

  // For `count` elements of the result. `of_norms` is a share of the product of the norms to add.
  void Of(int64_t first, int64_t count, double of_norms, double* spreads) const {
    const bool is_even = sums_of_squares_.size() == 0;
    if (!is_even) LoadBlock(sums_of_squares_, first, count, spreads);
    ForEachLane(count, [=, even_share = 1 / std::sqrt(static_cast<double>(problem_.k))](int64_t j) {
      spreads[j] = (is_even ? even_share : std::sqrt(spreads[j])) + of_norms;
    });
    const int64_t n = problem_.n;
    for (int64_t j = 0, row = first / n, column = first % n; j < count; ++row, column = 0) {
      const double* const columns = &column_norms_[row / problem_.m * n];
      for (const int64_t end = std::min(count, j + n - column); j < end; ++j)
        spreads[j] *= row_norms_[row] * columns[column++];
    }
  }

 private:
  std::vector<double> Norms(const GemmOperand& operand, double largest) const {
    const double scale = 1 / std::max(largest, kF64Format.min_normal());
    const bool by_line = TermStride(problem_, operand) == 1;
    const int64_t length = by_line ? problem_.k : operand.lines;
    std::vector<double> norms(problem_.batch * operand.lines);
    DoubleBlock block;
    const auto square = [scale, values = block.data()](int64_t i) {
      return values[i] * scale * (values[i] * scale);
    };
    for (int64_t run = 0; run < problem_.batch * operand.batch_stride / length; ++run) {
      for (int64_t first = 0; first < length; first += kBlockLength) {
        const int64_t count = std::min(kBlockLength, length - first);
        LoadBlock(operand.values, run * length + first, count, block.data());
        double* const sums = &norms[by_line ? run : run / problem_.k * length + first];
        if (by_line) *sums += SumOfLanes(count, square);
        if (!by_line) ForEachLane(count, [=](int64_t i) { sums[i] += square(i); });
      }
    }
    for (double& norm : norms) norm = std::sqrt(norm) / scale;
    return norms;
  }

  // Each line is first divided by its norm, so that nothing overflows.
  GemmOperand Squares(const GemmOperand& operand, std::vector<double>& norms) const {
    const int64_t k = problem_.k;
    Literal squares = ConvertFloats(operand.values.TakeStrided({{problem_.batch, operand.lines, k},
                                                                {operand.batch_stride, operand.line_stride,
                                                                 TermStride(problem_, operand)}}),
                                    Type::kF64);
    for (int64_t line = 0; line < problem_.batch * operand.lines; ++line) {
      double* const terms = &squares.mutable_data<double>()[line * k];
      const auto length = static_cast<double>(std::sqrt(SumOfSquares(std::span(terms, k))));
      const double norm = norms.emplace_back(std::max(length, DBL_MIN));
      ForEachLane(k, [=](int64_t t) { terms[t] = terms[t] / norm * (terms[t] / norm); });
    }
    return {std::move(squares), operand.lines, operand.batch_stride, k, Sequence(k)};
  }

  const MatMulProblem& problem_;
  std::vector<double> row_norms_;
  std::vector<double> column_norms_;
  Literal sums_of_squares_;  // with each line scaled to a norm of 1; empty in a large product
};

// With the sizes that its terms are aligned by.
GemmOperand AsAligned(GemmOperand operand, const SizeExtremes& sizes, double least) {
  if (sizes.least >= least) return operand;
  operand.values = CutIntoPieces(
      operand.values, 1, Type::kF32,
      [=](int /*piece*/, double x, double /*rest*/) { return x != 0 && std::abs(x) < least ? least : x; });
  return operand;
}

std::vector<std::array<int, 2>> PassesIn(const ProductMethod& method) {
  return method.rounds_operands ? PassesOf(method.splitting) : std::vector<std::array<int, 2>>{{0, 0}};
}

// Lists the terms of both operands, each pass of each, and returns where the groups end.
Dims ListTerms(const MatMulProblem& problem, const ProductMethod& method, const std::vector<Dims>& schedule,
               GemmOperand& rows, GemmOperand& columns) {
  const std::vector<std::array<int, 2>> passes = PassesIn(method);
  const int64_t row_step = TermStride(problem, rows);
  const int64_t column_step = TermStride(problem, columns);
  Dims group_ends;
  for (const Dims& group : schedule) {
    for (const int64_t term : group) {
      for (const auto [left, right] : passes) {
        rows.terms.push_back(left * problem.batch * rows.batch_stride + term * row_step);
        columns.terms.push_back(right * problem.batch * columns.batch_stride + term * column_step);
      }
    }
    group_ends.push_back(std::ssize(rows.terms));
  }
  return group_ends;
}

// No sample skips it, which would show beside a weight that is not finite.
bool MaySkipPadding(const Contract& contract, const MatMulProblem& problem) {
  const auto pads = [](const WindowDim& dim) {
    return dim.pad_low > 0 || dim.pad_high > 0 || dim.base_dilation > 1;
  };
  return contract.Allows(Quirk::kSkipPadding) && problem.instruction != nullptr &&
         std::ranges::any_of(problem.instruction->attributes.window, pads);
}

// The terms that each device gets: blocks, or turns where an inner one of several dimensions is cut.
std::vector<Dims> SplitTerms(int64_t count, int64_t most_parts, Random& random) {
  const int64_t parts = random.Chance(0.75) ? most_parts : 2;
  const bool in_turns = random.Chance(0.25);
  const int64_t block = (count + parts - 1) / parts;
  std::vector<Dims> split(in_turns ? parts : (count + block - 1) / block);
  for (int64_t term = 0; term < count; ++term) split[in_turns ? term % parts : term / block].push_back(term);
  return split;
}

}  // namespace

// As a partitioner computes it. The roundings of the parts dwarf those inside them.
Literal SampleKernels::SumOfParts(const MatMulProblem& problem, const ProductMethod& method, GemmOperand rows,
                                  GemmOperand columns) {
  const FloatFormat& format = FormatOf(problem.result);
  const NoisyRounding rounding = RoundingTo(format);
  Literal total(problem.result, {problem.result_size()});
  for (const Dims& terms : SplitTerms(problem.k, method.parts, random_)) {
    rows.terms.clear();
    columns.terms.clear();
    const GemmSummation summation{method, ListTerms(problem, method, {terms}, rows, columns)};
    const std::array streams{NewStream(), NewStream()};
    const Literal parts = OrderedGemm(problem.batch, rows, columns, summation);
    ForEachBlock(total.size(), [&](int64_t position, int64_t count) {
      DoubleBlock part;
      LoadBlock(parts, position, count, part.data());
      const DoubleBlock exact{};
      DoubleBlock sums;
      LoadBlock(total, position, count, sums.data());
      rounding.MoveBlock(part.data(), exact.data(), count, streams[0], position);
      for (int64_t j = 0; j < count; ++j) {
        const double rounded = rounding.grid.Nearest(part[j]);
        sums[j] += std::abs(rounded) > format.max() ? rounded * HUGE_VAL : rounded;
      }
      rounding.MoveBlock(sums.data(), exact.data(), count, streams[1], position);
      FinishBlock(style_, sums.data(), position, count, 0);
      StoreBlock(sums.data(), position, count, total);
    });
  }
  return total;
}

// For a few long sums, which would leave most lanes of a tile empty. As in any long product, only the order
// varies.
Literal SampleKernels::InnerProducts(const MatMulProblem& problem, const ProductMethod& method,
                                     const GemmOperand& rows, const GemmOperand& columns) {
  const int64_t size = problem.batch * problem.k;
  const Type type = method.accumulator == kF64Format ? Type::kF64 : Type::kF32;
  const auto line_of = [&](const GemmOperand& operand, int64_t line) {
    return operand.values.TakeStrided({{operand.values.size() / operand.batch_stride, problem.k},
                                       {operand.batch_stride, TermStride(problem, operand)},
                                       line * operand.line_stride});
  };
  SampleKernels adder(
      contract_,
      {.order = style_.order, .lanes = style_.lanes, .flushes = style_.flushes, .seed = random_.Bits()});
  Literal result(type, {problem.result_size()});
  for (int64_t place = 0; place < problem.m * problem.n; ++place) {
    const std::array lines{line_of(rows, place / problem.n), line_of(columns, place % problem.n)};
    const auto multiply = [&, passes = PassesIn(method)](int64_t first, int64_t count, double* products) {
      std::array<DoubleBlock, 2> factors;
      std::fill_n(products, count, -0.0);
      for (const std::array<int, 2>& pieces : passes) {
        for (size_t side = 0; side < 2; ++side)
          LoadBlock(lines[side], pieces[side] * size + first, count, factors[side].data());
        ForEachLane(count, [products, a = factors[0].data(), b = factors[1].data()](int64_t j) {
          products[j] += a[j] * b[j];
        });
      }
    };
    result.PutStrided({{problem.batch}, {problem.m * problem.n}, place},
                      adder.SumReals(Stream(type, size, multiply, {}).Stored(), problem.k),
                      Strided::Dense({problem.batch}));
  }
  return result;
}

Literal SampleKernels::RealMatMul(const MatMulProblem& problem, const Literal& lhs, const Literal& rhs) {
  const ProductMethod method = MethodFor(contract_, problem, lhs.type(), rhs.type());
  const AlgorithmInfo& splitting = InfoOf(method.splitting);
  const bool small = IsSmall(problem);
  // Orders give long sums their variety. Short ones, rounded operands and stress tests need noise for it.
  const bool varied =
      style_.noise != 0 && (problem.k <= 16 || (style_.noisy_sums && small) || method.rounds_operands ||
                            method.rounds_terms || style_.is_stress());
  // In a longer sum, what is lost by truncating the running sum hides it.
  const bool shows_alignment = style_.noise != 0 && method.truncates_sums && problem.k <= 256;
  const auto lines_of = [&](bool left, const Literal& operand, SizeExtremes& sizes) {
    const bool flushes = style_.flushes && MayFlush(contract_, method.operand);
    Literal pieces = PiecesOfOperand(operand, method, style_.operands, flushes);
    // This pass over the weights costs as much as a product of few rows. Every series of samples has one that
    // flushes.
    if (small || varied || style_.flushes || shows_alignment) sizes = ExtremesOf(pieces);
    if (sizes.least < FormatOf(operand.type()).min_normal() && MayFlush(contract_, FormatOf(operand.type())))
      pieces = Flushed(std::move(pieces));
    return LinesOf(problem, left, std::move(pieces));
  };
  SizeExtremes left;
  SizeExtremes right;
  GemmOperand rows = lines_of(true, lhs, left);
  GemmOperand columns = lines_of(false, rhs, right);
  const FloatFormat& format = FormatOf(problem.result);
  if (left.largest * right.largest * static_cast<double>(problem.k) > method.accumulator.max())
    met_elusive_step_ = true;
  if (!right.all_finite && MaySkipPadding(contract_, problem)) met_elusive_step_ = true;
  if (method.parts > 1) return SumOfParts(problem, method, std::move(rows), std::move(columns));

  const bool is_thin =
      problem.k > 1 << 16 ? problem.m * problem.n <= 16 : !small && problem.m * problem.n == 1;
  const bool is_inner =
      is_thin && !method.truncates_sums && method.accumulator.precision >= kF32Format.precision;
  GemmSummation summation{method};
  if (!is_inner)
    summation.group_ends = ListTerms(problem, method, Schedule(problem.k, random_.Bits()), rows, columns);
  summation.fused = !small || method.accumulator == kF64Format || style_.order == ExecutionStyle::kLanes;
  // Flushing each term is slow, so it is done only where that can show in the largest sums.
  const double least = method.accumulator.min_normal();
  const bool flush_shows =
      small ? left.least * right.least < least : left.largest * right.largest < least * 0x1p60;
  if (style_.flushes && MayFlush(contract_, method.accumulator) && flush_shows) summation.flush_below = least;
  if (method.rounds_terms && small && style_.noise == 0) summation.terms = format;

  std::optional<TermSpreads> spreads;
  const double least_lhs = LeastAlignedFactor(method, lhs.type());
  const double least_rhs = LeastAlignedFactor(method, rhs.type());
  if (varied || (shows_alignment && (left.least < least_lhs || right.least < least_rhs)))
    spreads.emplace(problem, AsAligned(rows, left, least_lhs), AsAligned(columns, right, least_rhs), left,
                    right);
  const double from_sums = method.accumulator.unit_roundoff() *
                           std::sqrt(static_cast<double>(std::min(problem.k, method.run))) / 2;
  const double from_terms =
      from_sums + (method.rounds_terms ? format.unit_roundoff() * 0.75 : 0) +
      (method.rounds_operands ? std::pow(method.operand.unit_roundoff(), splitting.pieces) / 2 : 0);
  const double of_norms = splitting.scales_lines ? kScaledPiecesUnderflow / from_terms : 0;

  Literal unrounded = is_inner ? InnerProducts(problem, method, rows, columns)
                               : OrderedGemm(problem.batch, rows, columns, summation);
  unrounded = WithLossOfFlushes(std::move(unrounded), problem.k, method.accumulator);
  // Each block is read before it is written.
  Literal narrower =
      Literal::Uninitialized(problem.result, {unrounded.type() == problem.result ? 0 : unrounded.size()});
  Literal& result = narrower.size() > 0 ? narrower : unrounded;
  const NoisyRounding rounding = RoundingTo(format);
  const std::array streams{NewStream(), NewStream()};
  ForEachBlock(unrounded.size(), [&](int64_t first, int64_t count) {
    DoubleBlock sums;
    DoubleBlock errors{};
    LoadBlock(unrounded, first, count, sums.data());
    if (spreads) {
      spreads->Of(first, count, of_norms, errors.data());
      ForEachLane(count, [=, noise = style_.noise, sum = sums.data(), error = errors.data()](int64_t j) {
        const double reach = from_terms * error[j] + from_sums * std::abs(sum[j]);
        error[j] = reach < HUGE_VAL ? reach * noise * DrawAt(streams[0], first + j) : 0;
      });
    }
    if (style_.noise != 0 || style_.flushes)
      rounding.MoveBlock(sums.data(), errors.data(), count, streams[1], first);
    FinishBlock(style_, sums.data(), first, count, 0);
    StoreBlock(sums.data(), first, count, result);
  });
  return result;
}

Literal SampleKernels::MatMul(const MatMulProblem& problem, const Literal& lhs, const Literal& rhs) {
  if (!IsInexact(problem.result)) return IntegerMatMul(problem, lhs, rhs);
  if (!IsComplex(problem.result)) return RealMatMul(problem, lhs, rhs);
  const RealProduct real = AsRealProduct(problem, IntervalArray(lhs), IntervalArray(rhs));
  return RealMatMul(real.problem, *real.lhs.packed(), *real.rhs.packed()).Reinterpreted(problem.result);
}

}  // namespace hloracle
