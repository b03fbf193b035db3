// The proven bound through sums, products and FFTs. In any order, a sum of n floats rounded to nearest is
// within (n − 1)·u·Σ|x| of the true sum, for every n (Jeannerod and Rump, "Improved error bounds for inner
// products in floating-point arithmetic", 2013).
#include <cmath>

#include "conformance/judge/bound/range_domain.h"
#include "conformance/judge/bound/steps.h"
#include "interpreter/oracle/factorisations.h"
#include "interpreter/oracle/products.h"

namespace hloracle {
namespace {

struct RunSizes {
  long double positive = 0;
  long double negative = 0;
  int64_t nonzero = 0;
  int64_t lowest_bit = INT64_MAX;  // every term is a multiple of 2^lowest_bit
  bool points = true;
};

RunSizes MeasureRun(const IntervalArray& terms, int64_t begin, int64_t end, int part) {
  RunSizes sizes;
  Interval scratch;
  for (int64_t i = begin; i < end; ++i) {
    const Interval& term = *terms.View(i * PartCount(terms.type()) + part, 1, &scratch);
    const long double size = SizeOf(term);
    if (size == 0) continue;
    ++sizes.nonzero;
    (term.hi.is_negative() ? sizes.negative : sizes.positive) += size;
    if (term.has_zero()) sizes.negative += size;
    sizes.points &= term.is_point;
    if (term.is_point)
      sizes.lowest_bit = std::min(sizes.lowest_bit, term.lo.exponent() - mpfr_min_prec(term.lo.get()));
  }
  return sizes;
}

void BoundSum(Interval& sum, const RunSizes& sizes, bool may_have_addend, const FloatFormat& format,
              const Contract& contract) {
  const long double total = sizes.positive + sizes.negative;
  const auto additions = static_cast<long double>(std::max<int64_t>(sizes.nonzero - 1, 0));
  const bool may_be_subnormal =
      sizes.nonzero > 0 && (!sizes.points || sizes.lowest_bit < format.min_exponent);
  // Every partial sum of a few small multiples of one power of two is exact.
  const bool exact = sizes.nonzero == 0 ||
                     (sizes.points && !may_have_addend &&
                      total <= std::ldexp(1.0L, static_cast<int>(sizes.lowest_bit) + format.precision));
  // Terms that are held in a wider type may each be rounded first.
  const long double error =
      exact ? 0 : (additions + (sizes.points ? 0 : 1)) * format.unit_roundoff() * total * kBoundSafety;
  const bool flushes = may_be_subnormal && MayFlush(contract, format);
  const long double flushed = flushes ? 2 * (additions + 1) * format.min_normal() : 0;
  Spread(sum, error + flushed);
  // Which partial sums are subnormal depends on the order.
  if (flushed > error && additions > 0) sum.marks |= kMarkEludesSamples;
  if (flushes && sizes.points) sum.marks |= kMarkFlushed;
  IncludeOverflow(sum, sizes.positive + error > format.max(), sizes.negative + error > format.max());
  FinishRange(sum, format, contract);
}

// Each step has a relative error, unless some order of the factors overflows.
void BoundProduct(Interval* product, const IntervalArray& terms, int64_t begin, int64_t end,
                  const Contract& contract) {
  const int width = PartCount(terms.type());
  const FloatFormat& format = FormatOf(terms.type());
  long double up = 0;
  long double down = 0;
  for (int64_t i = begin; i < end; ++i) {
    const Interval modulus =
        Modulus({terms.Part(i * width), width == 2 ? terms.Part(i * width + 1) : Interval::Of(0.0)}, 64);
    if (!modulus.has(Interval::kFinite) || modulus.hi.is_zero()) continue;
    up += std::max(0.0L, std::log2(SizeOf(modulus)));
    down += std::min(0.0L, std::log2(modulus.lo.ToLong(MPFR_RNDD)));
  }
  const long double relative =
      std::expm1(static_cast<long double>(end - begin) * format.unit_roundoff() * (width == 2 ? 3 : 1)) *
      kBoundSafety;
  const bool in_range = up + std::log2(1 + relative) < std::log2(format.max()) - 1 && relative < 0.5;
  // What a step loses to underflow is multiplied by the factors above 1 at most.
  const bool underflows = !(down > format.min_exponent + 1);
  const long double lost = underflows && in_range ? 4 * width * static_cast<long double>(end - begin) *
                                                        UnderflowError(format, contract) * std::exp2(up)
                                                  : 0;
  const long double size = std::hypot(SizeOf(product[0]), width == 2 ? SizeOf(product[1]) : 0);
  const bool special =
      width == 2 && (!product[0].has(Interval::kFinite) || !product[1].has(Interval::kFinite));
  for (Interval& part : std::span(product, width)) {
    if (!in_range || special) part = Unbounded(part.marks | (special ? kMarkTainted : 0));
    if (underflows) part.marks |= kMarkMayEludeSamples;
    // An infinite factor may meet a product that has become zero.
    if (underflows && part.has(Interval::kInfinities)) part.members |= Interval::kNan;
    Spread(part, relative * size + lost);
    FinishRange(part, format, contract);
  }
}

}  // namespace

ArrayPtr RangeDomain::Fold(Opcode opcode, const ArrayPtr& terms, int64_t length) {
  const IntervalArray& array = IntervalArray::Of(terms);
  const int width = PartCount(array.type());
  std::vector<Interval> results = FoldIntervals(opcode, array, length, kBits);
  const int64_t runs = array.size() / length;
  const bool may_have_addend = !is_one_op_ && MayStartFromAddend(*instruction_);
  ParallelWithMpfr(runs, 1 + 2048 / length, [&](int64_t begin, int64_t end) {
    for (int64_t run = begin; run < end; ++run) {
      if (opcode == Opcode::kMultiply)
        BoundProduct(&results[run * width], array, run * length, (run + 1) * length, contract_);
      for (int part = 0; part < width && opcode == Opcode::kAdd; ++part) {
        BoundSum(results[run * width + part], MeasureRun(array, run * length, (run + 1) * length, part),
                 may_have_addend, FormatOf(array.type()), contract_);
      }
    }
  });
  for (Interval& result : results) result.identity = 0;
  return Wrap(array.type(), std::move(results));
}

// The error of an FFT has a 2-norm within about 7·log₂n·u of the result's (Higham, Accuracy and Stability of
// Numerical Algorithms, §24.1). Three longer transforms, as Bluestein's method takes, stay within this bound.
Value RangeDomain::Compute(const FftProblem& problem, const Value& operands) {
  const ArrayPtr& signal = operands[0];
  const auto [length, inverse] = problem;
  const FloatFormat& format = FormatOf(signal->type());
  const IntervalArray& input = IntervalArray::Of(signal);
  std::vector<Interval> spectrum = FftIntervals(length, inverse, input, kBits);
  const auto count = static_cast<long double>(length);
  Dims never_finite;
  for (int64_t first = 0; first < std::ssize(spectrum); first += 2 * length) {
    long double squares = 0;
    bool special = false;
    uint8_t perhaps = 0;  // A twiddle factor carries either into both parts of every output.
    for (int64_t i = first; i < first + 2 * length; ++i) {
      if (input.Part(i).has(Interval::kNan)) perhaps |= Interval::kNan;
      if (input.Part(i).has(Interval::kInfinities)) perhaps |= Interval::kNan | Interval::kInfinities;
      squares += SizeOf(input.Part(i)) * SizeOf(input.Part(i));
      special |= !input.Part(i).has(Interval::kFinite);
    }
    for (int64_t i = 0; i < length && special; ++i) never_finite.push_back(first / 2 + i);
    const long double norm = std::sqrt(squares * count);
    const long double error =
        21 * (std::log2(count) + 2) * format.unit_roundoff() * norm / (inverse ? count : 1);
    for (Interval& part : std::span(spectrum).subspan(first, 2 * length)) {
      if (special || norm * count > format.max()) part = Unbounded(part.marks | (special ? kMarkTainted : 0));
      part.members |= perhaps;
      Spread(part, error + 8 * count * UnderflowError(format, contract_));
      FinishRange(part, format, contract_);
    }
  }
  RuleOutFinite(spectrum, never_finite);
  return {Wrap(signal->type(), std::move(spectrum))};
}

}  // namespace hloracle
