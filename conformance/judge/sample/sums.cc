// Reductions in a sample: long chains of rounded steps.
#include <algorithm>
#include <cfloat>
#include <cmath>
#include <map>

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

// Of the finite terms.
struct TermSizes {
  int64_t nonzero = 0;
  double total = 0;
  double scale = 1;  // about its inverse
  double norm = 0;
};

TermSizes SizesOfTerms(const double* terms, int64_t count, bool with_norm) {
  const auto size_of = [=](int64_t i) { return std::abs(terms[i]) < HUGE_VAL ? std::abs(terms[i]) : 0; };
  TermSizes sizes{0, SumOfLanes(count, size_of)};
  sizes.scale = 1 / std::clamp(sizes.total, DBL_MIN, DBL_MAX / 4);
  if (!with_norm) return sizes;
  const auto square = [=, scale = sizes.scale](int64_t i) {
    return size_of(i) * scale * (size_of(i) * scale);
  };
  sizes.nonzero = CountWhere(terms, count, [](double term) { return term != 0; });
  sizes.norm = std::sqrt(SumOfLanes(count, square)) / sizes.scale;
  return sizes;
}

// A sum in the order of a schedule. Each step rounds to nearest, and the noise that would have moved those
// roundings is added at the end, so that a step waits for no more than an addition.
template <typename Number, typename Round>
class OrderedSum {
 public:
  // `chunk` neighbours count as one term of the schedule, and the groups' sums too are added in runs. The
  // spacings are measured if they have a scale.
  OrderedSum(std::span<const double> terms, int64_t chunk, int64_t run, Round round, FloatGrid grid,
             double scale)  // NOLINT(*-member-init)
      : terms_(terms), chunk_(chunk), run_(run), round_(round), grid_(grid), scale_(scale) {}

  Number Of(std::span<const Dims> schedule) {
    if (schedule.size() == 1) return Of(schedule[0]);
    Number total = -0.0;
    const int64_t step = std::ssize(schedule) > run_ ? run_ : 1;
    for (int64_t first = 0; first < std::ssize(schedule); first += step) {
      const Number part = Of(schedule.subspan(first, std::min(step, std::ssize(schedule) - first)));
      total = Plus(total, part, count_);
    }
    return total;
  }

  Number LostInLast() const { return LostIn(steps_[count_ - 1], round_); }

  // The sum of the scaled squares of the spacings at which a step was inexact.
  double Spacings(int64_t count) const {
    return earlier_ + SumOfLanes(scale_ != 0 ? count : 0, [steps = steps_.data(), round = round_,
                                                           grid = grid_, scale = scale_](int64_t i) {
             const double spacing = grid.Spacing(round(steps[i][0] + steps[i][1])) * scale;
             return static_cast<double>(LostIn(steps[i], round)) != 0 ? spacing * spacing : 0;
           });
  }
  double Spacings() const { return Spacings(count_); }

 private:
  using Step = std::array<Number, 2>;

  Number Of(const Dims& group) {
    int64_t count = count_;
    Number sum = -0.0;
    for (const int64_t term : group) {
      sum = Plus(sum, static_cast<Number>(terms_[term * chunk_]), count);
      for (int64_t i = 1; i < chunk_ && term * chunk_ + i < std::ssize(terms_); ++i)
        sum = Plus(sum, static_cast<Number>(terms_[term * chunk_ + i]), count);
    }
    count_ = count;
    return sum;
  }

  Number Plus(Number a, Number b, int64_t& count) {
    if (count == std::ssize(steps_)) [[unlikely]]
      earlier_ = Spacings(std::exchange(count, 0));
    steps_[count++] = {a, b};
    return round_(a + b);
  }

  static Number LostIn(const Step& step, Round round) {
    const Number a = step[0];
    const Number b = step[1];
    const Number from_b = (a + b) - a;
    return (a - ((a + b) - from_b)) + (b - from_b) + ((a + b) - round(a + b));
  }

  std::span<const double> terms_;
  int64_t chunk_;
  int64_t run_;
  Round round_;
  FloatGrid grid_;
  double scale_;
  std::array<Step, 1024> steps_;  // the operands of the latest additions
  int64_t count_ = 0;
  double earlier_ = 0;  // the spacings of those before
};

void WriteWide(Literal& literal, int64_t index, Wide value) {
  literal.set_complex(index, {RoundTo(FormatOf(literal.type()), value.real()),
                              RoundTo(FormatOf(literal.type()), value.imag())});
}

}  // namespace

Literal SampleKernels::SumReals(const Literal& terms, const Dims& offsets, const Literal* initial) {
  Literal result(initial != nullptr ? initial->type() : terms.type(), {std::ssize(offsets) - 1});
  const FloatFormat& format = FormatOf(result.type());
  const double max = format.max();
  const std::array streams{NewStream(), NewStream()};
  const uint64_t order_seed = random_.Bits();
  const NoisyRounding rounding = RoundingTo(format);
  const auto emulated = [rounding, max, overflow = RoundTo(format, HUGE_VAL)](double sum) {
    const double rounded = rounding.grid.Nearest(rounding.Flushed(sum));
    return std::abs(rounded) > max ? std::copysign(overflow, rounded) : rounded;
  };
  const double noise = style_.is_calibrated ? 0 : style_.noise;
  const int64_t starts = initial != nullptr ? 1 : 0;
  const auto length_of = [&](int64_t run) { return starts + offsets[run + 1] - offsets[run]; };
  const auto chunk_of = [&](int64_t length) -> int64_t {
    return length > 1 << 16 && sequential_run_ >= 32 ? 16 : 1;
  };
  std::map<int64_t, std::vector<Dims>> schedules;
  for (int64_t run = 0; run < result.size(); ++run) {
    const int64_t length = length_of(run);
    if (!schedules.contains(length))
      schedules[length] = Schedule((length - 1) / chunk_of(length) + 1, order_seed, chunk_of(length));
  }
  ParallelFor(result.size(), 1 + 16384 * result.size() / (terms.size() + 1), [&](int64_t begin, int64_t end) {
    std::vector<double> totals;
    Literal loaded;
    int64_t loaded_from = 0;
    for (int64_t run = begin; run < end; ++run) {
      const int64_t length = length_of(run);
      const std::vector<Dims>& schedule = schedules.at(length);
      // Short sums are loaded many at once. The initial value goes before the terms, over one that is done
      // with.
      if (offsets[run + 1] >= loaded_from + loaded.size()) {
        loaded_from = offsets[run];
        const int64_t count = std::min(std::max(length, 4 * kBlockLength), offsets[end] - loaded_from);
        if (loaded.size() != count + 1) loaded = Literal::Uninitialized(Type::kF64, {count + 1});
        double* const values = loaded.mutable_data<double>().data() + 1;
        LoadBlock(terms, loaded_from, count, values);
        if (style_.flushes) ForEachLane(count, [=](int64_t i) { values[i] = rounding.Flushed(values[i]); });
      }
      double* const values = &loaded.mutable_data<double>()[offsets[run] - loaded_from + 1 - starts];
      if (initial != nullptr) values[0] = rounding.Flushed(initial->real(run));
      const TermSizes sizes = SizesOfTerms(values, length, style_.noisy_sums);
      if (sizes.total > max) met_elusive_step_ = true;
      const auto sum_in = [&]<typename Number, typename Round>(Number, Round round) {
        OrderedSum<Number, Round> sum({values, static_cast<size_t>(length)}, chunk_of(length),
                                      sequential_run_, round, rounding.grid, noise != 0 ? sizes.scale : 0);
        const double total = sum.Of(schedule);
        const double spacings = noise != 0 ? sum.Spacings() : 0;
        if (!(spacings > 0)) return total;
        const double moved = total + (sum.LostInLast() + noise / 2 * std::sqrt(spacings) / sizes.scale *
                                                             DrawAt(streams[0], run));
        return std::isfinite(moved) ? emulated(moved) : total;
      };
      const bool is_native = !style_.flushes || sizes.total > 0x1p40 * format.min_normal();
      double total = is_native && format == kF32Format   ? sum_in(float{}, std::identity())
                     : is_native && format == kF64Format ? sum_in(double{}, std::identity())
                                                         : sum_in(double{}, emulated);
      if (IsNoisySum(sizes.nonzero) && std::isfinite(total))
        total += format.unit_roundoff() * sizes.norm * style_.noise * DrawAt(streams[1], run);
      totals.push_back(total);
    }
    StoreBlock(totals.data(), begin, end - begin, result);
  });
  return Finished(std::move(result));
}

Literal SampleKernels::Fold(Opcode opcode, const Literal& terms, const Dims& offsets) {
  if (opcode == Opcode::kAdd && !IsComplex(terms.type())) return SumReals(terms, offsets);
  const Literal inputs = Flushed(terms);
  const FloatFormat& format = FormatOf(terms.type());
  const bool complex = IsComplex(terms.type());
  const auto combine = [&](Wide a, Wide b) {
    return RoundedParts(terms.type(), opcode == Opcode::kAdd ? a + b : Times(a, b));
  };
  Literal result(terms.type(), {std::ssize(offsets) - 1});
  std::vector<Dims> schedule;
  for (int64_t run = 0, scheduled = 0; run < result.size(); ++run) {
    const int64_t length = offsets[run + 1] - offsets[run];
    if (std::exchange(scheduled, length) != length) schedule = Schedule(length, random_.Bits());
    std::optional<Wide> total;
    for (const Dims& group : schedule) {
      Wide partial = WideAt(inputs, offsets[run] + group[0]);
      for (size_t i = 1; i < group.size(); ++i)
        partial = combine(partial, WideAt(inputs, offsets[run] + group[i]));
      total = total ? combine(*total, partial) : partial;
    }
    if (SomeOrderLeavesRange(opcode, inputs, offsets[run], offsets[run + 1])) met_elusive_step_ = true;
    if (opcode == Opcode::kAdd && IsNoisySum(length)) {
      long double squares = 0;
      for (int64_t i = offsets[run]; i < offsets[run + 1]; ++i) squares += std::norm(WideAt(inputs, i));
      const long double reach = format.unit_roundoff() * std::sqrt(squares);
      total = Wide(Jittered(total->real(), reach), complex ? Jittered(total->imag(), reach) : 0);
    }
    WriteWide(result, run, *total);
  }
  return Finished(result);
}

Literal SampleKernels::WithNoiseOfSums(Literal sums, const Literal& terms, const Runs& runs) {
  if (!style_.noisy_sums) return sums;
  std::vector<long double> squares(terms.size() + 1);
  for (int64_t i = 0; i < terms.size(); ++i) {
    const long double square = std::norm(WideAt(terms, i));
    squares[i + 1] = squares[i] + (std::isfinite(square) ? square : 0);
  }
  const double reach = style_.noise * FormatOf(sums.type()).unit_roundoff();
  const uint32_t stream = NewStream();
  for (int64_t part = 0; part < sums.part_count(); ++part) {
    const int64_t run = part / PartCount(sums.type());
    if (!IsNoisySum(runs.ends[run] - runs.begins[run])) continue;
    const auto norm = static_cast<double>(std::sqrt(squares[runs.ends[run]] - squares[runs.begins[run]]));
    sums.set_real(part, sums.real(part) + reach * norm * DrawAt(stream, part));
  }
  return sums;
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
