// The estimates for programs that f64 is too short for. Plain numbers do not widen as intervals do, so their
// cost is linear in the steps of a recurrence.
#include "conformance/judge/reference/pair_domain.h"
#include "conformance/judge/reference/reference.h"
#include "conformance/judge/sample/slabs.h"
#include "interpreter/oracle/certify.h"
#include "interpreter/oracle/integer_ops.h"
#include "interpreter/support/error.h"
#include "interpreter/support/watch.h"

namespace hloracle {
namespace {

constexpr int64_t kLongBits = 128;
constexpr int64_t kSecondRunBits = 96;

Value RunOnMidpoints(const Module& module, const std::vector<Literal>& arguments,
                     const OracleOptions& options, int64_t bits) {
  const Stage stage(fmt::format("estimating at {} bits", bits));
  const InstructionSet no_final_steps;
  ExactDomain domain(bits, false, options, no_final_steps);
  domain.KeepMidpoints();
  return Walker(domain, {options.limits}).Run(module, arguments);
}

void AddLongOutput(const IntervalArray& first, const IntervalArray& second, const Shape& shape,
                   OracleResult& result, PackedErrors& errors) {
  Literal& rounded = result.outputs.emplace_back(shape.type, shape.dims);
  std::vector<long double>& unrounded = result.unrounded.emplace_back();
  std::vector<bool>& unsure = result.uncertified.emplace_back();
  errors.resize(first.size());
  for (int64_t part = 0; part < first.part_count(); ++part) {
    Interval value = first.Part(part);
    const Interval other = second.Part(part);
    const bool comparable = IsInexact(shape.type) && value.is_finite() && other.is_finite();
    const long double error = comparable ? std::abs(Subtract(value, other, 64).Middle().ToLong()) : 0;
    if (IsLostInError(value.Middle().ToLong(), error)) value = Interval::Of(0.0);
    const uint64_t bits = SettlePart(shape.type, value, kLongBits).bits;
    rounded.set_bits(part, bits);
    unrounded.push_back(value.Middle().ToLong());
    PackedError& packed = errors[part / PartCount(shape.type)];
    packed = std::max(packed, Packed(static_cast<double>(error)));
    if (comparable || bits == SettlePart(shape.type, other, kSecondRunBits).bits) continue;
    unsure.resize(first.part_count());
    unsure[part] = true;
  }
}

void AddOutputOfPairs(const Pairs& first, const Pairs& second, const Shape& shape, OracleResult& result,
                      PackedErrors& errors) {
  Literal high = first.high;
  std::vector<long double>& unrounded = result.unrounded.emplace_back(high.part_count());
  std::vector<bool>& unsure = result.uncertified.emplace_back();
  errors.resize(first.size());
  for (int64_t part = 0; part < high.part_count(); ++part) {
    const bool is_float = IsInexact(shape.type);
    const long double value = unrounded[part] =
        is_float ? first.Part(part) : static_cast<long double>(IntegerAt(high, part));
    const double error = is_float ? std::abs((high.real(part) - second.high.real(part)) +
                                             (first.low.real(part) - second.low.real(part)))
                                  : NAN;
    if (error < HUGE_VAL) {
      PackedError& packed = errors[part / PartCount(shape.type)];
      packed = std::max(packed, Packed(error));
      if (IsLostInError<long double>(value, error))
        high.set_real(part, static_cast<double>(unrounded[part] = 0));
    } else if (high.bits(part) != second.high.bits(part) &&
               !(std::isnan(value) && std::isnan(second.high.real(part)))) {
      unsure.resize(high.part_count());
      unsure[part] = true;
    }
  }
  result.outputs.push_back(ConvertFloats(high, shape.type).Reshaped(shape.dims));
}

Reference AsEstimate(OracleResult result, std::vector<PackedErrors> errors) {
  Reference reference = CertifiedReference(std::move(result));
  reference.kind = ReferenceKind::kEstimated;
  reference.errors = std::move(errors);
  return reference;
}

}  // namespace

std::optional<Reference> PairEstimatedReference(const Module& module, const std::vector<Literal>& arguments,
                                                const Limits& limits, bool is_measured) {
  const Stage stage("estimating in pairs of f64");
  // The high and the low parts of the fine run, and of the coarse one.
  const auto run = [&](const Module& slab) {
    std::vector<Literal> parts;
    for (const bool is_coarse : {false, true}) {
      if (is_coarse && !is_measured) break;
      PairDomain domain(is_coarse);
      const Value outputs = Walker(domain, {limits}).Run(slab, arguments);
      for (const ArrayPtr& output : outputs) parts.push_back(Pairs::Of(output).high);
      for (const ArrayPtr& output : outputs)
        parts.push_back(IsInexact(output->type()) ? Pairs::Of(output).low : Pairs::Of(output).high);
    }
    return parts;
  };
  std::vector<Literal> parts;
  try {
    parts = RunInSlabs(module, run);
  } catch (const Unsupported&) {
    return std::nullopt;
  } catch (const LimitError&) {
    return std::nullopt;
  }
  const std::vector<Shape> shapes = module.entry->Signature().ResultArrays();
  OracleResult result{.bits = kBitsOfPairs};
  std::vector<PackedErrors> errors(shapes.size());
  for (size_t o = 0, n = shapes.size(); o < n; ++o) {
    const size_t second = parts.size() - 2 * n + o;
    AddOutputOfPairs({shapes[o].type, parts[o], parts[n + o]},
                     {shapes[o].type, parts[second], parts[second + n]}, shapes[o], result, errors[o]);
    if (!is_measured) errors[o].clear();
  }
  return AsEstimate(std::move(result), std::move(errors));
}

Reference LongEstimatedReference(const Module& module, const std::vector<Literal>& arguments,
                                 const OracleOptions& options) {
  const WidestExponentRange range;
  const Value first = RunOnMidpoints(module, arguments, options, kLongBits);
  const Value second = RunOnMidpoints(module, arguments, options, kSecondRunBits);
  const std::vector<Shape> shapes = module.entry->Signature().ResultArrays();
  OracleResult result{.bits = kLongBits};
  std::vector<PackedErrors> errors(shapes.size());
  for (size_t o = 0; o < shapes.size(); ++o)
    AddLongOutput(IntervalArray::Of(first[o]), IntervalArray::Of(second[o]), shapes[o], result, errors[o]);
  return AsEstimate(std::move(result), std::move(errors));
}

}  // namespace hloracle
