// Solves, Cholesky factors and FFTs in a sample.
#include "conformance/judge/sample/stepped_algebra.h"
#include "interpreter/numerics/fourier_plan.h"

namespace hloracle {
namespace {

// Whether a sum of this many terms as large as the largest could overflow, or a term is NaN already.
bool NearsOverflow(const Literal& values, int64_t terms) {
  const Literal wide = ConvertFloats(values, WidestOfItsKind(values.type()));
  return !(LargestSize(wide.data<double>().data(), wide.part_count()) <=
           FormatOf(values.type()).max() / static_cast<double>(terms));
}

}  // namespace

SteppedAlgebra SampleKernels::AlgebraIn(Type type) {
  return {type, style_.noise, style_.flushes && MayFlush(contract_, FormatOf(type)), NewStream()};
}

std::vector<Literal> SampleKernels::Compute(const SolveProblem& problem, std::span<const Literal> operands) {
  const Literal a = Flushed(operands[0]);
  const Literal b = Flushed(operands[1]);
  SteppedAlgebra algebra = AlgebraIn(style_.fuses && BitWidth(a.type()) < 32 ? Type::kF32 : a.type());
  const bool inverts = style_.inverts && contract_.solve_may_invert_blocks;
  const LowerSystems systems{problem};
  const int64_t order = systems.order();
  Literal result(b.type(), {b.size()});
  for (int64_t batch = 0; batch < problem.batch; ++batch) {
    SteppedLines lower(order, algebra.Zeros(order));
    for (int64_t j = 0; j < order; ++j) {
      for (int64_t i = j; i < order; ++i) {
        const std::complex<double> entry =
            i == j && problem.options.unit_diagonal ? 1 : a.complex(systems.MatrixAt(batch, i, j));
        lower[j].Set(i, systems.conjugates() ? std::conj(entry) : entry);
      }
    }
    if (inverts) lower = algebra.Inverse(lower);
    for (int64_t system = batch * systems.per_batch(); system < (batch + 1) * systems.per_batch(); ++system) {
      SteppedLine x = algebra.Zeros(order);
      for (int64_t row = 0; row < order; ++row) x.Set(row, b.complex(systems.VectorAt(system, row)));
      x = inverts ? algebra.Apply(lower, x) : algebra.Solve(lower, std::move(x));
      for (int64_t row = 0; row < order; ++row) result.set_complex(systems.VectorAt(system, row), x[row]);
    }
  }
  if (NearsOverflow(b, order) || NearsOverflow(result, order)) met_elusive_step_ = true;
  return {Finished(WithLossOfFlushes(std::move(result), order, FormatOf(b.type())))};
}

std::vector<Literal> SampleKernels::Compute(const CholeskyProblem& problem,
                                            std::span<const Literal> operands) {
  const Literal a = Flushed(operands[0]);
  const int64_t order = problem.order;
  SteppedAlgebra algebra = AlgebraIn(a.type());
  Literal result(a.type(), {a.size()});
  for (int64_t first = 0; first < a.size(); first += order * order) {
    SteppedLines factor(order, algebra.Zeros(order));
    for (int64_t i = 0; i < order; ++i) {
      for (int64_t j = 0; j <= i; ++j) factor[j].Set(i, a.complex(first + i * order + j));
    }
    const bool definite = algebra.Factorise(factor);
    for (int64_t i = 0; i < order; ++i) {
      for (int64_t j = 0; j < (definite ? i + 1 : order); ++j)
        result.set_complex(first + i * order + j, definite ? factor[j][i] : std::complex<double>(NAN, NAN));
    }
  }
  return {Finished(result)};
}

// An FFT's error is spread evenly over its outputs, and its RMS grows with the root of the number of stages
// (Gentleman and Sande, 1966).
std::vector<Literal> SampleKernels::Compute(const FftProblem& problem, std::span<const Literal> operands) {
  const int64_t length = problem.length;
  const Literal input = Flushed(operands[0]);
  const double unit = FormatOf(input.type()).unit_roundoff();
  const double limit = FormatOf(input.type()).max() / static_cast<double>(2 * length);
  const NoisyRounding rounding(FormatOf(input.type()), 2 * style_.noise, false);
  const std::array streams{NewStream(), NewStream()};
  Literal result = Literal::Uninitialized(input.type(), {input.size()});
  const FourierPlan<double> shared(length);
  ParallelFor(input.size() / length, 1 + 65536 / length, [&](int64_t begin, int64_t end) {
    FourierPlan<double> plan = shared;
    FourierPlan<double>::Signal signal(length);
    for (int64_t first = 2 * begin * length; first < 2 * end * length; first += 2 * length) {
      LoadBlock(input, first, 2 * length, reinterpret_cast<double*>(signal.data()));
      if (!(LargestSize(reinterpret_cast<double*>(signal.data()), 2 * length) <= limit))
        met_elusive_step_ = true;
      plan.Transform(signal, problem.inverse);
      auto* const parts = reinterpret_cast<double*>(signal.data());
      const long double squares = SumOfSquares(std::span(parts, 2 * length));
      const auto reach =
          static_cast<double>(3 * unit * std::sqrt((1 + std::log2(length)) * squares / length));
      ForEachLane(2 * length, [=, noise = style_.noise, zero_below = style_.bias > 0 ? reach : 0](int64_t i) {
        const double shift = noise * DrawAt(streams[0], first + i) * (reach + 2 * unit * std::abs(parts[i]));
        const double moved =
            rounding.Moved(parts[i], std::abs(shift) < HUGE_VAL ? shift : 0, DrawAt(streams[1], first + i));
        // What is lost in the error often cancels to zero, which noise never does.
        parts[i] = std::abs(parts[i]) < zero_below ? 0 : moved;
      });
      StoreBlock(parts, first, 2 * length, result);
    }
  });
  return {Finished(WithLossOfFlushes(std::move(result), length, FormatOf(input.type())))};
}

}  // namespace hloracle
