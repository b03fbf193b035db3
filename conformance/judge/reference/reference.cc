#include "conformance/judge/reference/reference.h"

#include <atomic>
#include <mutex>

#include "conformance/judge/reference/wide_domain.h"
#include "conformance/judge/sample/dependence.h"
#include "conformance/judge/sample/slabs.h"
#include "interpreter/builder/builder.h"
#include "interpreter/oracle/scalar_ops.h"
#include "interpreter/support/error.h"
#include "interpreter/support/watch.h"

namespace hloracle {
namespace {

// So that the difference of the two runs is above the error of the first, in nearly every element.
constexpr double kEstimateNoise = 16;

// Returns whether any value was. Two runs may agree on noise by chance, so where most of a block is lost, a
// value with under 16 known bits, or with no error at all, is held to the largest error of those.
bool ZeroWhatIsLost(double* values, const double* errors, int64_t count) {
  const auto is_lost = [=](int64_t j) -> int64_t {
    return errors[j] < HUGE_VAL && IsLostInError(values[j], errors[j]);
  };
  const int64_t lost = SumOfLanes(count, is_lost);
  if (lost == 0) return false;
  double shared = 0;
  for (int64_t j = 0; j < count && 2 * lost > count; ++j)
    shared = std::max(shared, is_lost(j) != 0 ? errors[j] : 0);
  for (int64_t j = 0; j < count; ++j) {
    const bool is_known = errors[j] > 0 && errors[j] < 0x1p-16 * std::abs(values[j]);
    if (is_lost(j) != 0 || (!is_known && errors[j] < HUGE_VAL && IsLostInError(values[j], shared)))
      values[j] = 0;
  }
  return true;
}

// Compares the runs part by part. Where the second shows the first to be noise, that becomes zero.
PackedErrors CompareWideRuns(Literal& first, const Literal& second, std::vector<bool>& unsure) {
  if (first.bytes() == second.bytes()) return PackedErrors(first.size());
  PackedErrors errors(first.part_count());
  const auto doubt = [&](int64_t part) {
    unsure.resize(first.part_count());
    unsure[part] = true;
  };
  if (!IsInexact(first.type())) {
    for (int64_t i = 0; i < first.size(); ++i) {
      if (first.bits(i) != second.bits(i)) doubt(i);
    }
    return errors;
  }
  std::atomic<bool> differ_in_kind = false;
  first.mutable_data<char>();
  ForEachBlock(first.part_count(), [&](int64_t begin, int64_t count) {
    std::array<DoubleBlock, 2> runs;
    double* const ones = runs[0].data();
    double* const others = runs[1].data();
    LoadBlock(first, begin, count, ones);
    LoadBlock(second, begin, count, others);
    ForEachLane(count, [=, packed = &errors[begin]](int64_t j) {
      const bool same = ones[j] == others[j] || (std::isnan(ones[j]) && std::isnan(others[j]));
      const double error = same ? 0 : std::abs(ones[j] - others[j]);
      others[j] = error < HUGE_VAL ? error : HUGE_VAL;
      packed[j] = Packed(others[j]);
    });
    if (LargestSize(others, count) == HUGE_VAL) differ_in_kind = true;
    if (ZeroWhatIsLost(ones, others, count)) StoreBlock(ones, begin, count, first);
  });
  for (int64_t part = 0; differ_in_kind && part < first.part_count(); ++part) {
    if (errors[part] != kPackedInfinity) continue;
    errors[part] = 0;
    doubt(part);
  }
  for (int64_t i = 0; IsComplex(first.type()) && i < first.size(); ++i)
    errors[i] = std::max(errors[2 * i], errors[2 * i + 1]);
  errors.resize(first.size());
  return errors;
}

// Every output, each where it is: the limits refer to them.
bool MeasurePairs(Reference& estimate, const Module& module, const std::vector<Literal>& arguments,
                  const Limits& limits) {
  std::optional<Reference> measured = PairEstimatedReference(module, arguments, limits);
  if (!measured) return false;
  std::ranges::move(measured->wide, estimate.wide.begin());
  std::ranges::move(measured->errors, estimate.errors.begin());
  std::ranges::move(measured->result.outputs, estimate.result.outputs.begin());
  std::ranges::move(measured->result.unrounded, estimate.result.unrounded.begin());
  std::ranges::move(measured->result.uncertified, estimate.result.uncertified.begin());
  return true;
}

// For each element, a bit for each of the two infinities and one for NaN. It is empty if all are finite.
std::vector<uint8_t> KindsOfNonfinite(const Value& value) {
  std::vector<uint8_t> kinds;
  for (const ArrayPtr& array : value) {
    if (!array || !IsInexact(array->type())) continue;
    const Literal& parts = PackedDomain::Held(array);
    DoubleBlock block;
    for (int64_t first = 0; first < parts.part_count(); first += kBlockLength) {
      const int64_t count = std::min(kBlockLength, parts.part_count() - first);
      LoadBlock(parts, first, count, block.data());
      if (std::isfinite(LargestSize(block.data(), count))) continue;
      kinds.resize(std::max<size_t>(kinds.size(), array->size()));
      for (int64_t j = 0; j < count; ++j) {
        const double x = block[j];
        kinds[(first + j) / PartCount(parts.type())] |= std::isnan(x)    ? 4
                                                        : x == HUGE_VAL  ? 2
                                                        : x == -HUGE_VAL ? 1
                                                                         : 0;
      }
    }
  }
  return kinds;
}

}  // namespace

Reference Reference::At(const std::vector<Strided>& places) const {
  Reference part{.kind = kind, .result = {.uncertified = result.uncertified}, .types = types};
  for (size_t o = 0; o < places.size(); ++o) {
    const auto of_elements = [&](const Literal& whole) {
      return whole.TakeStrided(places[o]).Reshaped(places[o].sizes);
    };
    const auto of_list = [&]<typename List>(const List& whole, int width) {
      List list;
      for (const int64_t i : whole.empty() ? Dims{} : places[o].List())
        list.insert(list.end(), &whole[i * width], &whole[i * width] + width);
      return list;
    };
    if (!result.outputs.empty()) part.result.outputs.push_back(of_elements(result.outputs[o]));
    part.result.unrounded.push_back(of_list(result.unrounded[o], PartCount(types[o])));
    part.wide.push_back(of_elements(wide[o]));
    part.errors.push_back(of_list(errors[o], 1));
  }
  return part;
}

Reference CertifiedReference(OracleResult result) {
  Reference reference{.result = std::move(result)};
  for (size_t o = 0; o < reference.result.outputs.size(); ++o) {
    const Literal& output = reference.result.outputs[o];
    Literal& wide =
        reference.wide.emplace_back(IsComplex(output.type()) ? Type::kC128 : Type::kF64, output.dims());
    std::ranges::copy(reference.result.unrounded[o], wide.mutable_data<double>().begin());
    reference.types.push_back(output.type());
  }
  reference.errors.resize(reference.types.size());
  return reference;
}

WideRun RunWide(const Module& module, const std::vector<Literal>& arguments, const Limits& limits) {
  const Stage stage("running in f64");
  WideRun run;
  std::mutex mutex;
  run.outputs = RunInSlabs(module, [&](const Module& slab) {
    Costed<WideDomain> domain;
    std::vector<Literal> outputs = domain.Run(slab, arguments, {limits});
    const Work& work = domain.work();
    const std::scoped_lock lock(mutex);
    run.work = {run.work.oracle + work.oracle, run.work.bound + work.bound, run.work.sample + work.sample,
                work.instructions};
    run.met_open_result |= domain.met_open_result();
    return outputs;
  });
  return run;
}

bool MakesNonfinite(const Module& module, const std::vector<Literal>& arguments, const Limits& limits) {
  std::unordered_map<const Instruction*, std::vector<uint8_t>> held;
  bool makes = false;
  const auto observe = [&](const Instruction& step, const Value& value) {
    using enum OpFamily;
    const OpFamily family = FamilyOf(step.opcode);
    held[&step] = KindsOfNonfinite(value);
    if (family == kMovement || family == kPlumbing || family == kControl || step.operands.empty()) return;
    std::vector<uint8_t> own = held[&step];
    for (const Instruction* operand : step.operands) {
      const std::vector<uint8_t>& given = held[operand];
      if (family != kElementwise || given.size() != own.size()) continue;
      for (size_t i = 0; i < own.size(); ++i) own[i] &= ~given[i];
    }
    makes |= std::ranges::any_of(own, std::identity());
  };
  WideDomain().Run(module, arguments, {.limits = limits, .observer = observe});
  return makes;
}

Reference WideReference(const Module& module, std::vector<Literal> outputs) {
  Reference reference{.kind = ReferenceKind::kEstimated, .wide = std::move(outputs)};
  const std::vector<Shape> shapes = module.entry->Signature().ResultArrays();
  reference.result.unrounded.resize(shapes.size());
  reference.result.uncertified.resize(shapes.size());
  reference.errors.resize(shapes.size());
  for (const Shape& shape : shapes) reference.types.push_back(shape.type);
  return reference;
}

bool RoundsOnlyToStore(const Instruction& step) {
  const Type type = step.shape.type;
  if (!step.shape.is_array() || !IsInexact(type) || IsF8(type)) return false;
  const FloatFormat& format = FormatOf(type);
  const Attributes& a = step.attributes;
  if (step.opcode == Opcode::kIota)
    return IsFloat(type) && step.shape.dims[a.index] > int64_t{1} << format.precision;
  // JAX pins a value to its own type in this way, for one that it saves for the backward pass.
  if (step.opcode == Opcode::kReducePrecision)
    return a.exponent_bits >= format.exponent_bits && a.mantissa_bits + 1 >= format.precision;
  if (step.opcode != Opcode::kConvert) return false;
  const Type from = step.operand_shape(0).type;
  return IsComplex(from) == IsComplex(type) && RealType(type) != Type::kF64 && ConvertRounds(from, type);
}

bool SkipRoundings(Module& module) {
  bool any = false;
  for (Instruction* step : module.AllInstructions())
    any |= step->attributes.slack.skips_rounding = RoundsOnlyToStore(*step);
  return any;
}

void SaveRoom(Reference& estimate) {
  for (size_t o = 0; o < estimate.wide.size(); ++o) {
    Literal& wide = estimate.wide[o];
    const Type type = estimate.types[o];
    if (IsFloat(type) && BitWidth(type) <= 16 && wide.size() > 1 << 21)
      wide = ConvertFloats(wide, Type::kF32);
  }
}

bool MeasureEstimate(Reference& estimate, const Dims& outputs, Module module,
                     const std::vector<Literal>& arguments, const Limits& limits) {
  if (estimate.result.bits == kBitsOfPairs) return MeasurePairs(estimate, module, arguments, limits);
  const Stage stage("measuring the error of the f64 run");
  const ExecutionStyle other{.order = ExecutionStyle::kReversed, .noise = kEstimateNoise, .chooses = false};
  if (outputs.size() < estimate.wide.size()) KeepResults(module, outputs);
  std::vector<Literal> second;
  try {
    if (std::ranges::any_of(PathsOfOutputs(module), &OutputPath::rounds))
      second = RunInSlabs(
          module, [&](const Module& slab) { return WideDomain(other).Run(slab, arguments, {limits}); });
  } catch (const LimitError&) {
    return false;
  }
  for (size_t i = 0; i < outputs.size(); ++i) {
    Literal& first = estimate.wide[outputs[i]];
    estimate.errors[outputs[i]] = CompareWideRuns(
        first, second.empty() ? first : ConvertFloats(std::exchange(second[i], {}), first.type()),
        estimate.result.uncertified[outputs[i]]);
  }
  return true;
}

}  // namespace hloracle
