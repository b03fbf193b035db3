#include "conformance/diagnose/blame/bits_so_far.h"

#include "conformance/judge/reference/reference.h"
#include "conformance/judge/reference/wide_domain.h"
#include "interpreter/hlo/level.h"
#include "reports/wording.h"

namespace hloracle {
namespace {

using BitsByInstruction = std::unordered_map<const Instruction*, double>;

void KeepFewestBits(BitsByInstruction& bits, const Instruction& step, std::optional<double> more) {
  if (!more) return;
  double& fewest = bits.try_emplace(&step, *more).first->second;
  fewest = std::min(fewest, *more);
}

BitsByInstruction BitsAgainstOracle(Judge& judge, const Module& module, const Recording& recording) {
  const Reference exact =
      CertifiedReference(RunOracle(WithEveryValueReturned(module), judge.arguments(), judge.options()));
  BitsByInstruction bits;
  for (const auto& step : module.entry->instructions()) {
    if (!Computes(*step)) continue;
    size_t output = recording.OutputIndex(*step);
    for (const Literal& value : recording.Of(*step))
      KeepFewestBits(bits, *step, CorrectBits(exact.Output(output++), value));
  }
  return bits;
}

// Each f64 value is compared as it is made, so that they are never all in memory.
BitsByInstruction BitsAgainstEstimate(Judge& judge, const Module& module, const Recording& recording) {
  std::unordered_set<const Instruction*> wanted;
  for (const auto& step : module.entry->instructions()) {
    if (Computes(*step)) wanted.insert(step.get());
  }
  BitsByInstruction bits;
  const auto compare = [&](const Instruction& step, Value& value) {
    if (!wanted.contains(&step)) return;
    // These keep every element of their operand, equally often, and so its error too.
    if (step.opcode == Opcode::kBroadcast || step.opcode == Opcode::kTranspose ||
        step.opcode == Opcode::kReshape) {
      const auto known = bits.find(step.operands[0]);
      if (IsInexact(step.shape.type)) bits[&step] = known != bits.end() ? known->second : 64;
      if (known != bits.end() || step.operands[0]->operands.empty()) return;
      bits.erase(&step);
    }
    size_t next = 0;
    for (const ArrayPtr& array : value) {
      if (array == nullptr) continue;
      const Literal& recorded = recording.Of(step)[next++];
      if (!IsInexact(recorded.type())) continue;
      KeepFewestBits(bits, step, CorrectBits({PackedDomain::Held(array), array->type()}, recorded));
    }
  };
  WideDomain domain;
  Walker(domain, {.limits = judge.options().limits, .observer = compare}).Run(module, judge.arguments());
  return bits;
}

// The fewest significant bits that any step of the program may work with.
int LeastPrecision(const Module& module, const Contract& contract) {
  int least = kF64Format.precision;
  for (const Instruction* step : module.AllInstructions()) {
    if (!IsInexact(step->shape.type)) continue;
    if (Computes(*step)) least = std::min(least, FormatOf(step->shape.type).precision);
    if (!IsProduct(*step) || !IsInexact(step->operand_shape(0).type) ||
        !IsInexact(step->operand_shape(1).type))
      continue;
    const ProductMethod method = MethodFor(contract, {{}, step->shape.type, step->attributes.precision},
                                           step->operand_shape(0).type, step->operand_shape(1).type);
    least = std::min({least, method.accumulator.precision - 2,
                      method.operand.precision * InfoOf(method.splitting).pieces});
  }
  return least;
}

// The instruction whose result has the fewest correct bits beside those of its operands.
const Instruction* FindAmplifier(Judge& judge, const Module& module, const Contract& contract) {
  const Recording recording(module, judge.arguments(),
                            RunSample(WithEveryValueReturned(module), judge.arguments(), contract,
                                      {.noise = 1, .inverts = true}, judge.options().limits)
                                .outputs);
  BitsByInstruction bits = CorrectBitsSoFar(judge, module, recording);
  const Instruction* amplifier = nullptr;
  double largest_loss = 0;
  for (const auto& step : module.entry->instructions()) {
    double before = 64;
    for (const Instruction* operand : step->operands) before = std::min(before, bits[operand]);
    double& after = bits.try_emplace(step.get(), before).first->second;
    after = std::min(after, before);
    for (const Shape& leaf : step->shape.Leaves()) {
      if (IsInexact(leaf.type)) before = std::min<double>(before, FormatOf(leaf.type).precision);
    }
    if (!Computes(*step) || before - after <= largest_loss) continue;
    largest_loss = before - after;
    amplifier = step.get();
  }
  return amplifier;
}

}  // namespace

BitsByInstruction CorrectBitsSoFar(Judge& judge, const Module& module, const Recording& recording) {
  return judge.reference().kind == ReferenceKind::kCertified ? BitsAgainstOracle(judge, module, recording)
                                                             : BitsAgainstEstimate(judge, module, recording);
}

std::optional<Note> NoteOnConditioning(Judge& judge, double correct_bits, const Contract& contract,
                                       std::string_view level) {
  const Module module = WithLevel(judge.module(), level);
  const int offered = LeastPrecision(module, contract);
  if (correct_bits >= offered / 2.0) return std::nullopt;
  double recorded = 0;
  for (const auto& step : module.entry->instructions()) {
    for (const Shape& leaf : Computes(*step) ? step->shape.Leaves() : std::vector<Shape>())
      recorded += leaf.is_array() ? Extent(leaf.dims) : 0;
  }
  // A note is not worth the gigabytes of every value of a large model. `explain` finds the loss without them.
  if (recorded > 0x1p28) return std::nullopt;
  const Instruction* amplifier = FindAmplifier(judge, module, contract);
  if (amplifier == nullptr || amplifier->opcode == Opcode::kWhile) return std::nullopt;
  const std::string source = module.SourceOf(*amplifier);
  return Note(
      Note::kIllConditioned, 1,
      fmt::format("{:.1f} of {} bits are right, and most are lost in {} '{}'{}", correct_bits, offered,
                  Name(amplifier->opcode), amplifier->name, source.empty() ? "" : " (" + source + ")"));
}

}  // namespace hloracle
