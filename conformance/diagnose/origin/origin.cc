#include "conformance/diagnose/origin/origin.h"

#include "conformance/cases/inputs/case.h"
#include "conformance/diagnose/origin/idioms.h"
#include "conformance/judge/reference/wide_domain.h"
#include "interpreter/support/error.h"
#include "interpreter/support/watch.h"

namespace hloracle {
namespace {

// An element of an output that is not finite.
struct NonfiniteElement {
  size_t output;
  int64_t element;
  bool in_exact_arithmetic;
  std::optional<Birth> birth;
};

// One that should be finite says the most, and then a NaN.
std::optional<NonfiniteElement> PickNonfinite(const ExactOutput& exact, size_t output,
                                              const Literal& values) {
  std::optional<NonfiniteElement> picked;
  int best = 0;
  DoubleBlock block;
  for (int64_t first = 0; first < values.part_count() && IsInexact(values.type()); first += kBlockLength) {
    const int64_t count = std::min(kBlockLength, values.part_count() - first);
    LoadBlock(values, first, count, block.data());
    for (int64_t j = std::isfinite(LargestSize(block.data(), count)) ? count : 0; j < count; ++j) {
      if (std::isfinite(block[j])) continue;
      const int64_t element = (first + j) / PartCount(values.type());
      const long double wanted = exact.Unrounded(first + j);
      const bool in_exact = std::isnan(block[j]) ? !std::isfinite(wanted) : wanted == block[j];
      const int rank = (std::isinf(exact.Distance(values, element)) ? 4 : 0) + (std::isnan(block[j]) ? 2 : 1);
      if (rank > std::exchange(best, std::max(best, rank))) picked = {output, element, in_exact};
    }
  }
  return picked;
}

// Gives a birth to each element that is as the answer has it in this run too.
void FindBirths(const AllowedOutputs& allowed, const std::vector<Literal>& outputs,
                std::optional<ExecutionStyle> style, std::vector<NonfiniteElement>& elements) {
  const auto is_sought = [&](const NonfiniteElement& each) {
    return !each.birth && (style || each.in_exact_arithmetic);
  };
  if (std::ranges::none_of(elements, is_sought)) return;
  SampleKernels kernels(allowed.contract(), style.value_or(ExecutionStyle{}));
  SampleDomain sample(kernels);
  WideDomain wide;
  std::vector<std::pair<size_t, int64_t>> places;
  for (const NonfiniteElement& each : elements) places.emplace_back(each.output, each.element);
  std::vector<BornValue> run;
  try {
    run = BirthsIn(style ? static_cast<PackedDomain&>(sample) : wide, allowed.module(), allowed.arguments(),
                   allowed.plan().of_samples, places);
  } catch (const LimitError&) {
    return;
  }
  for (size_t i = 0; i < elements.size(); ++i) {
    NonfiniteElement& each = elements[i];
    const auto [value, birth] = run[i];
    const std::complex<double> answer = outputs[each.output].complex(each.element);
    const bool alike = IsComplex(outputs[each.output].type())
                           ? !IsFiniteValue(value)
                           : value == answer || (HasNanPart(value) && HasNanPart(answer));
    if (is_sought(each) && alike) each.birth = birth;
  }
}

// The last instruction that does more than pass the output on.
const Instruction& ProducerOfOutput(const Instruction& value, size_t output) {
  for (const Instruction* element :
       value.opcode == Opcode::kTuple ? value.operands : std::vector<Instruction*>{}) {
    const size_t count = ArraysIn(element->shape).size();
    if (output < count) return ProducerOfOutput(*element, output);
    output -= count;
  }
  return value.opcode == Opcode::kGetTupleElement ? *value.operands[0] : value;
}

Cause CauseOf(const NonfiniteElement& found, const ExactOutput& exact, const OutputResult& judged) {
  // The oracle too overflows in a convert, since that asks for rounding.
  const bool left_range =
      found.birth && found.birth->from_range && IsElementwise(found.birth->instruction->opcode);
  if (found.in_exact_arithmetic) return left_range ? Cause::kRange : Cause::kProgram;
  if (!found.birth && judged.verdict == Verdict::kFail) return Cause::kBackend;
  const int parts = PartCount(exact.type());
  const bool overflows = !std::isfinite(exact.RoundedAt(found.element * parts)) ||
                         !std::isfinite(exact.RoundedAt(found.element * parts + parts - 1));
  return overflows || (found.birth && found.birth->from_range) ? Cause::kRange : Cause::kRounding;
}

}  // namespace

void AddOrigins(const AllowedOutputs& allowed, const std::vector<Literal>& outputs, Result& result) {
  std::vector<NonfiniteElement> elements;
  for (size_t o = 0; o < outputs.size(); ++o) {
    if (const auto picked = PickNonfinite(allowed.reference().Output(o), o, outputs[o]))
      elements.push_back(*picked);
  }
  const Stage stage("looking for the origin of a NaN or infinity");
  FindBirths(allowed, outputs, std::nullopt, elements);
  for (int number = 0; number < allowed.plan().samples; ++number)
    FindBirths(allowed, outputs, SampleStyle(number), elements);
  for (const NonfiniteElement& found : elements) {
    const Literal& values = outputs[found.output];
    const std::complex<double> value = values.complex(found.element);
    const Instruction& where = found.birth ? *found.birth->instruction
                                           : ProducerOfOutput(*allowed.module().entry->root, found.output);
    OutputResult& output = result.outputs[found.output];
    output.origin = {SiteOf(allowed.module(), where),
                     CauseOf(found, allowed.reference().Output(found.output), output),
                     static_cast<int64_t>(found.output), Unflatten(found.element, values.dims()),
                     HasNanPart(value)                 ? "NaN"
                     : value.real() + value.imag() < 0 ? "-inf"
                                                       : "inf"};
    if (const Instruction* loop = LoopThatFills(allowed.module(), where)) {
      output.origin->is_unwritten = true;
      output.origin->source = allowed.module().SourceOf(*loop);
      output.origin->scope = ScopeOf(*loop);
    }
    const bool given = found.birth && (where.opcode == Opcode::kParameter ||
                                       (where.opcode == Opcode::kConstant && !HasNanPart(value)));
    if (!result.origin || (result.origin->opcode == "parameter" && !given)) result.origin = output.origin;
    if (given || output.correct_bits.value_or(0) < 64) continue;
    output.correct_bits = output.max_ulp = std::nullopt;
    if (result.correct_bits.value_or(0) >= 64)
      result.correct_bits = result.max_ulp = result.mean_ulp = std::nullopt;
  }
}

int64_t ElementReached(const Module& module, const NonfiniteOrigin& origin) {
  const Dims sizes = module.entry->Signature().ResultArrays().at(origin.output).dims;
  int64_t element = 0;
  for (size_t i = 0; i < sizes.size(); ++i) element = element * sizes[i] + origin.index[i];
  return element;
}

void PlaceOriginsAtBlame(Result& result) {
  const auto place = [&](std::optional<NonfiniteOrigin>& origin) {
    if (origin && origin->cause == Cause::kBackend && !result.blame->instruction.empty())
      static_cast<Site&>(*origin) = *result.blame;
  };
  place(result.origin);
  for (OutputResult& output : result.outputs) place(output.origin);
}

}  // namespace hloracle
