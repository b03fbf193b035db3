// Reductions in a sample: long chains of rounded steps.
#include <algorithm>
#include <cfloat>
#include <cmath>
#include <numeric>

#include "conformance/judge/contract/op_rules.h"
#include "conformance/judge/sample/kernels.h"

namespace hloracle {
namespace {

bool SomeOrderLeavesRange(Opcode opcode, const Literal& terms, int64_t begin, int64_t end) {
  const bool adds = opcode == Opcode::kAdd;
  long double most = adds ? 0 : 1;
  long double least = 1;
  for (int64_t i = begin; i < end; ++i) {
    const long double size = SizeOf(WideAt(terms, i));
    if (size == 0 || !std::isfinite(size)) continue;
    most = adds ? most + size : most * std::max(size, 1.0L);
    if (!adds) least *= std::min(size, 1.0L);
  }
  return most > FormatOf(terms.type()).max() || least < FormatOf(terms.type()).min_normal();
}

// For each run, the sum of a function of the sizes of its finite terms.
class RunTotals {
 public:
  template <typename Function>
  RunTotals(const Literal& terms, const Runs& runs, const Function& function)
      : runs_(runs), before_(terms.size() + 1) {
    for (int64_t i = 0; i < terms.size(); ++i) {
      const long double size = SizeOf(WideAt(terms, i));
      before_[i + 1] = before_[i] + (std::isfinite(size) ? function(size) : 0);
    }
  }
  long double operator()(size_t run) const { return before_[runs_.ends[run]] - before_[runs_.begins[run]]; }

 private:
  const Runs& runs_;
  std::vector<long double> before_;
};

constexpr int64_t kColumns = 32;
using Columns = std::array<double, kColumns>;

// How to sum a row, whose first term may be an initial value.
struct SumPlan {
  std::vector<Dims> schedule;
  int64_t length;
  int64_t chunk;  // so many neighbours count as one term of the schedule
  int64_t run;    // the groups' sums too are added in runs of this many
  FloatGrid grid;
  double flush_below;
  bool measures_steps;
  bool measures_terms;
};

// What the noise of sums is made from. The sizes are of the finite terms.
struct SumFigures {
  Columns size{};
  Columns scale{};     // about its inverse, which keeps the next two in range
  Columns squares{};   // of the terms
  Columns spacings{};  // the squares of those at which a step was inexact
  Columns nonzero{};
  Columns lost{};  // in the last step
};

// One sum, or one for each column, in the order of a schedule. Each step rounds to nearest, and the noise
// that would have moved those roundings is left to the end, so that a step waits for no more than an
// addition. A single sum spreads its figures over the columns as it goes, so that those too run on vectors.
template <typename Number, int64_t kSums, typename Round>
class OrderedSums {
 public:
  using Numbers = std::array<Number, kSums>;

  // Both have a row of kSums for each term. `initial` may be empty.
  OrderedSums(const SumPlan& plan, std::span<const Number> initial, std::span<const Number> terms,
              Round round)
      : plan_(plan), initial_(initial), terms_(terms), round_(round) {
    const auto size_of = [](double term, int64_t /*column*/) {
      return std::abs(term) < HUGE_VAL ? std::abs(term) : 0;
    };
    figures.size = SumOverTerms(size_of);
    for (int64_t j = 0; j < kColumns; ++j)
      figures.scale[j] = 1 / std::clamp(figures.size[j], DBL_MIN, DBL_MAX / 4);
    if (plan.measures_terms) {
      figures.nonzero = SumOverTerms([](double term, int64_t /*column*/) { return term != 0 ? 1.0 : 0; });
      figures.squares = SumOverTerms([=, scale = figures.scale](double term, int64_t j) {
        return size_of(term, j) * scale[j] * (size_of(term, j) * scale[j]);
      });
    }
    sums = Of(plan.schedule);
    if (kSums > 1) return;
    const int64_t last = (filled_ + kColumns - 1) % kColumns;
    std::fill(addends_.begin() + filled_, addends_.end(), 0);
    if (filled_ > 0) MeasureSteps();
    figures.lost[0] = figures.lost[last];
    figures.spacings = Joined(figures.spacings);
  }

  Numbers sums;
  SumFigures figures;

 private:
  static Columns Joined(Columns columns) {
    if (kSums == 1) columns.fill(std::reduce(columns.begin(), columns.end()));
    return columns;
  }

  template <typename Function>
  Columns SumOverTerms(const Function& function) const {
    return Joined(Vectorised([&] {
      Columns totals{};
      for (std::span<const Number> rest : {initial_, terms_}) {
        for (; rest.size() >= kColumns; rest = rest.subspan(kColumns)) {
#pragma omp simd
          for (int64_t j = 0; j < kColumns; ++j) totals[j] += function(rest[j], j);
        }
        for (int64_t j = 0; kSums == 1 && j < std::ssize(rest); ++j) totals[j] += function(rest[j], j);
      }
      return totals;
    }));
  }

  Numbers Of(std::span<const Dims> schedule) {
    Numbers total;
    total.fill(-0.0);
    if (schedule.size() == 1) return Vectorised([&] { return OfGroup(schedule[0], total); });
    const int64_t step = std::ssize(schedule) > plan_.run ? plan_.run : 1;
    for (int64_t first = 0; first < std::ssize(schedule); first += step) {
      const Numbers part = Of(schedule.subspan(first, std::min(step, std::ssize(schedule) - first)));
      Add(total, part.data(), filled_);
    }
    return total;
  }

  Numbers OfGroup(const Dims& group, Numbers total) {
    const int64_t starts = std::ssize(initial_) / kSums;
    int64_t filled = filled_;
    for (const int64_t chunk : group) {
      for (int64_t t = chunk * plan_.chunk, end = std::min(t + plan_.chunk, plan_.length); t < end; ++t)
        Add(total, t < starts ? initial_.data() : &terms_[(t - starts) * kSums], filled);
    }
    filled_ = filled;
    return total;
  }

  void Add(Numbers& total, const Number* values, int64_t& filled) {
    const auto least = static_cast<Number>(plan_.flush_below);
    const auto add = [&, first = kSums > 1 ? 0 : filled](const auto& flushed) {
      for (int64_t j = 0; j < kSums; ++j) {
        const Number addend = flushed(values[j]);
        partial_[first + j] = total[j];
        addends_[first + j] = addend;
        total[j] = round_(flushed(total[j] + addend));
      }
    };
    least > 0 ? add([least](Number x) { return std::abs(x) < least ? x * 0 : x; }) : add(std::identity());
    filled = (filled + kSums) & (kColumns - 1);
    if (filled == 0) MeasureSteps();
  }

  void MeasureSteps() {
    if (!plan_.measures_steps) return;
#pragma omp simd
    for (int64_t j = 0; j < kColumns; ++j) {
      const Number sum = partial_[j] + addends_[j];
      const double lost = ResidualOfSum(partial_[j], addends_[j]) + (sum - round_(sum));
      const double spacing = grid_.Spacing(round_(sum)) * figures.scale[j];
      figures.lost[j] = lost;
      figures.spacings[j] += lost != 0 ? spacing * spacing : 0;
    }
  }

  const SumPlan& plan_;
  FloatGrid grid_ = plan_.grid;
  std::span<const Number> initial_;
  std::span<const Number> terms_;
  Round round_;
  // The operands of the latest additions.
  std::array<Number, kColumns> partial_{};
  std::array<Number, kColumns> addends_{};
  int64_t filled_ = 0;
};

void WriteWide(Literal& literal, int64_t index, Wide value) {
  literal.set_complex(index, {RoundTo(FormatOf(literal.type()), value.real()),
                              RoundTo(FormatOf(literal.type()), value.imag())});
}

}  // namespace

Literal SampleKernels::SumReals(const Literal& terms, int64_t length, const Literal* initial) {
  const int64_t count = terms.size() / length;
  Literal result(initial != nullptr ? initial->type() : terms.type(), {count});
  const FloatFormat& format = FormatOf(result.type());
  const double max = format.max();
  const std::array streams{NewStream(), NewStream()};
  const NoisyRounding rounding = RoundingTo(format);
  const auto emulated = [grid = rounding.grid, max, overflow = RoundTo(format, HUGE_VAL)](double sum) {
    const double rounded = grid.Nearest(sum);
    return std::abs(rounded) > max ? std::copysign(overflow, rounded) : rounded;
  };
  const double noise = style_.is_calibrated ? 0 : style_.noise;
  const int64_t starts = initial != nullptr ? 1 : 0;
  // A long row is shuffled in stretches, which are read from memory in order.
  const int64_t chunk =
      length >= 1 << 16 && sequential_run_ >= 32 ? std::min(length >> 12, sequential_run_ / 2) : 1;
  const SumPlan plan{.schedule = Schedule((starts + length - 1) / chunk + 1, random_.Bits(), chunk),
                     .length = starts + length,
                     .chunk = chunk,
                     .run = sequential_run_,
                     .grid = rounding.grid,
                     .flush_below = rounding.flush_below(),
                     .measures_steps = noise != 0,
                     .measures_terms = style_.noisy_sums};
  const auto with_noise = [&](double sum, int64_t row, const SumFigures& of, int64_t j) {
    if (of.size[j] > max) met_elusive_step_ = true;
    if (!(of.spacings[j] > 0) && !plan.measures_terms) return sum;
    const double moved =
        sum + (of.lost[j] + noise / 2 * std::sqrt(of.spacings[j]) / of.scale[j] * DrawAt(streams[0], row));
    if (of.spacings[j] > 0 && std::isfinite(moved)) sum = emulated(rounding.Flushed(moved));
    if (!IsNoisySum(static_cast<int64_t>(of.nonzero[j])) || !std::isfinite(sum)) return sum;
    return sum +
           format.unit_roundoff() * std::sqrt(of.squares[j]) / of.scale[j] * noise * DrawAt(streams[1], row);
  };
  const Type working = format == kF32Format ? Type::kF32 : Type::kF64;
  const Literal firsts = initial != nullptr ? ConvertFloats(*initial, working) : Literal();
  // So many groups of `width` rows.
  const auto sum_rows = [&]<typename Number, typename Round>(Number, Round round, auto width, int64_t first,
                                                             int64_t groups) {
    const Literal columns = ConvertFloats(
        terms.TakeStrided({{groups, length, width}, {width * length, 1, length}, first * length}), working);
    for (int64_t row = first; row < first + groups * width; row += width) {
      const OrderedSums<Number, width, Round> ordered(
          plan, firsts.data<Number>().subspan(starts * row, starts * width),
          columns.data<Number>().subspan((row - first) * length, width * length), round);
      std::array<double, width> totals{};
      for (int64_t j = 0; j < width; ++j)
        totals[j] = with_noise(ordered.sums[j], row + j, ordered.figures, j);
      StoreBlock(totals.data(), row, width, result);
    }
  };
  const auto sum_all = [&](auto width, int64_t first, int64_t groups) {
    const int64_t at_once = 1 + 16384 / (width * length);
    ParallelFor(groups, at_once, [&](int64_t begin, int64_t end) {
      for (int64_t group = begin; group < end; group += at_once) {
        const auto [row, some] = std::pair(first + group * width, std::min(at_once, end - group));
        format == kF32Format   ? sum_rows(float{}, std::identity(), width, row, some)
        : format == kF64Format ? sum_rows(double{}, std::identity(), width, row, some)
                               : sum_rows(double{}, emulated, width, row, some);
      }
    });
  };
  sum_all(std::integral_constant<int64_t, kColumns>(), 0, count / kColumns);
  sum_all(std::integral_constant<int64_t, 1>(), count - count % kColumns, count % kColumns);
  return Finished(WithLossOfFlushes(std::move(result), length, format));
}

Literal SampleKernels::Fold(Opcode opcode, const Literal& terms, int64_t length) {
  if (opcode == Opcode::kAdd && !IsComplex(terms.type())) return SumReals(terms, length);
  const Literal inputs = Flushed(terms);
  const FloatFormat& format = FormatOf(terms.type());
  const bool complex = IsComplex(terms.type());
  const auto combine = [&](Wide a, Wide b) {
    return RoundedParts(terms.type(), opcode == Opcode::kAdd ? a + b : Times(a, b));
  };
  Literal result(terms.type(), {terms.size() / length});
  const std::vector<Dims> schedule = Schedule(length, random_.Bits());
  for (int64_t run = 0, first = 0; run < result.size(); ++run, first += length) {
    std::optional<Wide> total;
    for (const Dims& group : schedule) {
      Wide partial = WideAt(inputs, first + group[0]);
      for (size_t i = 1; i < group.size(); ++i) partial = combine(partial, WideAt(inputs, first + group[i]));
      total = total ? combine(*total, partial) : partial;
    }
    if (SomeOrderLeavesRange(opcode, inputs, first, first + length)) met_elusive_step_ = true;
    if (opcode == Opcode::kAdd && IsNoisySum(length)) {
      long double squares = 0;
      for (int64_t i = first; i < first + length; ++i) squares += std::norm(WideAt(inputs, i));
      const long double reach = format.unit_roundoff() * std::sqrt(squares);
      total = Wide(Jittered(total->real(), reach), complex ? Jittered(total->imag(), reach) : 0);
    }
    WriteWide(result, run, *total);
  }
  return Finished(WithLossOfFlushes(std::move(result), opcode == Opcode::kAdd ? length : 1, format));
}

Literal SampleKernels::WithNoiseOfSums(Literal sums, const Literal& terms, const Runs& runs) {
  const FloatFormat& format = FormatOf(sums.type());
  int64_t longest = 0;
  for (int64_t run = 0; run < sums.size(); ++run)
    longest = std::max(longest, runs.ends[run] - runs.begins[run]);
  sums = WithLossOfFlushes(std::move(sums), longest, format);
  if (!style_.noisy_sums) return sums;
  const RunTotals squares(terms, runs, [](long double size) { return size * size; });
  const double reach = style_.noise * format.unit_roundoff();
  const uint32_t stream = NewStream();
  for (int64_t part = 0; part < sums.part_count(); ++part) {
    const int64_t run = part / PartCount(sums.type());
    if (!IsNoisySum(runs.ends[run] - runs.begins[run])) continue;
    const auto norm = static_cast<double>(std::sqrt(squares(run)));
    sums.set_real(part, sums.real(part) + reach * norm * DrawAt(stream, part));
  }
  return sums;
}

// Where the factors all grow or all shrink, no partial product goes beyond the whole.
void SampleKernels::NoteRangeOfRuns(Opcode opcode, const Literal& terms, const Runs& runs,
                                    const FloatFormat& format) {
  const Dims each = Sequence(std::ssize(runs.ends));
  if (opcode == Opcode::kAdd) {
    const RunTotals sizes(terms, runs, std::identity());
    if (std::ranges::any_of(each, [&](size_t run) { return sizes(run) > format.max(); }))
      met_elusive_step_ = true;
    return;
  }
  const RunTotals up(terms, runs, [](double size) { return std::log2(std::max(size, 1.0)); });
  const RunTotals down(terms, runs, [](double size) { return size > 0 && size < 1 ? std::log2(size) : 0; });
  const auto may_leave = [&, most = std::log2(format.max()),
                          least = std::log2(format.min_normal())](size_t run) {
    return (up(run) > most && down(run) < -1) || (down(run) < least && up(run) > 1);
  };
  if (std::ranges::any_of(each, may_leave)) met_elusive_step_ = true;
}

Literal SampleKernels::RunningFold(Opcode opcode, const Literal& terms, const Dims& offsets) {
  Literal result = Flushed(terms);
  for (size_t list = 0; list + 1 < offsets.size(); ++list) {
    for (int64_t i = offsets[list] + 1; i < offsets[list + 1]; ++i) {
      const Wide before = WideAt(result, i - 1);
      const Wide term = WideAt(result, i);
      const Wide total = opcode == Opcode::kAdd    ? before + term
                         : IsComplex(terms.type()) ? Times(before, term)
                                                   : before.real() * term.real();
      result.set_complex(i, std::complex<double>(RoundedParts(terms.type(), total)));
    }
  }
  return Finished(std::move(result));
}

}  // namespace hloracle
