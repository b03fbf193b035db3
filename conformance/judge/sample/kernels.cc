#include "conformance/judge/sample/kernels.h"

#include <cfloat>

namespace hloracle {
namespace {

// Changes the blocks of a literal that have a value which `matters`, and shares its bytes if none has.
template <typename Matters, typename Change>
Literal ChangedWhere(Literal literal, const Matters& matters, const Change& change) {
  DoubleBlock values;
  for (int64_t first = 0; first < literal.part_count(); first += kBlockLength) {
    const int64_t count = std::min(kBlockLength, literal.part_count() - first);
    LoadBlock(literal, first, count, values.data());
    if (CountWhere(values.data(), count, matters) == 0) continue;
    change(values.data(), first, count);
    StoreBlock(values.data(), first, count, literal);
  }
  return literal;
}

}  // namespace

void NoisyRounding::MoveBlock(double* values, const double* residuals, int64_t count, uint32_t stream,
                              int64_t first) const {
  const BlockOfDraws draws(stream, first, count);
  ForEachLane(count, [=, *this, draw = draws.At()](int64_t i) {
    values[i] = Moved(values[i], residuals[i], draw(i));
  });
}

// The noise of an instruction follows from the ops and sizes that lead to it, and from how often their like
// has run. So it does not change with names, or with the rest of the program.
void SampleKernels::Begin(const Instruction& instruction) {
  const auto [entry, is_new] = lineages_.try_emplace(&instruction, static_cast<uint64_t>(instruction.opcode));
  uint64_t& lineage = entry->second;
  if (is_new) {
    for (const int64_t size : instruction.shape.dims) lineage = Scramble(lineage + size + 1);
    for (const SliceDim& dim : instruction.attributes.slice)
      lineage += dim.start;  // Slabs draw their own noise.
    for (const Instruction* operand : instruction.operands)
      lineage = Scramble(lineage + 1) ^ lineages_[operand];
  }
  step_key_ = Scramble(Scramble(lineage) + runs_by_lineage_[lineage]++);
  random_ = Random(Scramble(style_.seed) ^ step_key_);
  sequential_run_ = SequentialRunOf(contract_, instruction);
  may_have_addend_ = MayStartFromAddend(instruction);
  if (style_.flushes_at_random) style_.flushes = random_.Chance(0.5);
  if (style_.rewrites_at_random) style_.rewrites = Scramble(step_key_ ^ style_.seed) % 2 == 0;
  if (style_.skips_at_random) style_.skips_converts = Scramble(step_key_ + style_.seed) % 2 == 0;
}

Literal SampleKernels::Flushed(Literal literal) const {
  if (!style_.flushes || !IsInexact(literal.type()) || !MayFlush(contract_, FormatOf(literal.type())))
    return literal;
  const NoisyRounding rounding = RoundingTo(FormatOf(literal.type()));
  return ChangedWhere(
      std::move(literal), [&](double value) { return std::abs(rounding.Flushed(value)) < std::abs(value); },
      [&](double* values, int64_t /*first*/, int64_t count) {
        for (double& value : std::span(values, count)) value = rounding.Flushed(value);
      });
}

Literal SampleKernels::WithLossOfFlushes(Literal sums, int64_t terms, const FloatFormat& format) const {
  if (!(style_.noisy_sums || style_.is_stress()) || terms < 2 || !MayFlush(contract_, format)) return sums;
  const double loss = static_cast<double>(terms) * format.min_normal() / 2;
  const auto shows = [most = loss / format.unit_roundoff()](double sum) {
    return sum != 0 && std::abs(sum) < most;
  };
  const auto stream = static_cast<uint32_t>(Scramble(style_.seed));
  return ChangedWhere(std::move(sums), shows, [&](double* values, int64_t first, int64_t count) {
    for (int64_t j = 0; j < count; ++j) {
      double& sum = values[j];
      if (!shows(sum)) continue;
      sum = style_.is_stress()
                ? sum + style_.noise * DrawAt(stream, first + j) * loss
                : std::copysign(std::max(0.0, std::abs(sum) + (style_.flushes ? -loss : loss)), sum);
    }
  });
}

void FinishBlock(const ExecutionStyle& style, double* values, int64_t first, int64_t count,
                 double flush_below) {
  const double least = style.flushes ? flush_below : 0;
  const double least_signed = style.flips_zeros ? DBL_TRUE_MIN : 0;
  const double noise = style.noise != 0 ? 1 : 0;
  const double bias = style.noise != 0 ? 0 : style.bias < 0 ? -1 : 1;
  const auto stream = static_cast<uint32_t>(Scramble(style.seed));
  const auto is_special = [most = std::max(least, least_signed)](double value) {
    return !(std::abs(value) >= most);
  };
  if (CountWhere(values, count, is_special) == 0) return;
  ForEachLane(count, [=](int64_t i) {
    const double value = std::abs(values[i]) < least ? std::copysign(0.0, values[i]) : values[i];
    values[i] = std::abs(value) >= least_signed
                    ? value
                    : std::copysign(value, bias + noise * DrawAt(stream, first + i));
  });
}

Literal SampleKernels::Finished(Literal result, bool may_flush) const {
  if (!IsInexact(result.type())) return result;
  const double least = may_flush ? FormatOf(result.type()).min_normal() : 0;
  return ChangedWhere(
      std::move(result), [&](double value) { return !(std::abs(value) > least); },
      [&](double* values, int64_t first, int64_t count) {
        FinishBlock(style_, values, first, count, least);
      });
}

Literal SampleKernels::Finished(Literal result) const {
  const bool may_flush = MayFlush(contract_, FormatOf(result.type()));
  return Finished(std::move(result), may_flush);
}

Literal SampleKernels::Magnified(const Literal& rounded, const Literal& unrounded) {
  const uint32_t stream = NewStream();
  Literal result = Literal::Uninitialized(Type::kF64, {rounded.size()});
  ForEachBlock(result.size(), [&](int64_t first, int64_t count) {
    DoubleBlock values;
    DoubleBlock exact;
    LoadBlock(rounded, first, count, values.data());
    LoadBlock(unrounded, first, count, exact.data());
    for (int64_t i = 0; i < count; ++i) {
      const double lost = exact[i] - values[i];
      if (lost != 0 && std::isfinite(lost)) values[i] += style_.noise / 2 * DrawAt(stream, first + i) * lost;
    }
    StoreBlock(values.data(), first, count, result);
  });
  return result;
}

long double SampleKernels::Jittered(long double value, long double reach) {
  // The draw is made in any case, so that two styles with opposite noise stay in step.
  const double draw = 2 * random_.Uniform() - 1;
  return reach == 0 || !std::isfinite(reach) ? value : value + reach * style_.noise * draw;
}

double SampleKernels::Rounded(const FloatFormat& format, long double value) {
  const auto nearest = [&](long double x) -> double {
    if (format == kF64Format) return static_cast<double>(x);
    return format == kF32Format ? static_cast<float>(x) : RoundTo(format, x);
  };
  if (style_.flushes && std::abs(value) < 0x1p-126L && std::abs(value) < format.min_normal() &&
      MayFlush(contract_, format)) {
    value = std::copysign(0.0L, value);
  }
  const double plain = nearest(value);
  if (style_.noise == 0) return plain;
  return nearest(Jittered(value, plain == value || !std::isfinite(plain) ? 0 : format.Spacing(value)));
}

Wide SampleKernels::RoundedParts(Type type, Wide value) {
  return {Rounded(FormatOf(type), value.real()), IsComplex(type) ? Rounded(FormatOf(type), value.imag()) : 0};
}

std::vector<Dims> SampleKernels::Schedule(int64_t count, uint64_t seed, int64_t terms_in_one) const {
  Dims terms = style_.order == ExecutionStyle::kReversed ? RowMajor(count) : Sequence(count);
  if (style_.order == ExecutionStyle::kShuffled) Random(seed).Shuffle(terms);
  const bool is_pairwise = style_.order == ExecutionStyle::kPairwise;
  const int64_t wanted = std::min(count, is_pairwise ? static_cast<int64_t>(std::sqrt(count)) : style_.lanes);
  const int64_t groups = std::max(wanted, count > 0 ? (count - 1) / (sequential_run_ / terms_in_one) + 1 : 0);
  const bool in_blocks = is_pairwise || groups > wanted;
  if (groups == 1) return {std::move(terms)};
  std::vector<Dims> schedule(groups);
  for (int64_t i = 0; i < count; ++i)
    schedule[in_blocks ? i * groups / count : i % groups].push_back(terms[i]);
  return schedule;
}

}  // namespace hloracle
