#include "conformance/tools/advise/bit_limit.h"

#include "conformance/diagnose/loss/explain.h"
#include "reports/wording.h"

namespace hloracle {
namespace {

std::string InstructionInWords(const Site& site) {
  return fmt::format("{} '{}'{}", site.opcode, site.instruction, PlaceText(site));
}

// What `explain` says of that output, as a clause; or nothing.
std::string ExplainedLoss(const Shortfall& shortfall, Backend& backend, CheckOptions check,
                          bool names_products) {
  check.explain = true;
  Execution ran;
  Result result = Checker(shortfall.at_best, check).Check(backend, kAsWritten, &ran);
  if (result.outputs.empty()) return "";
  const OutputResult& output = result.outputs[shortfall.output];
  if (const auto& origin = output.origin; origin && origin->cause != Cause::kProgram) {
    return fmt::format("; {} is born in {}", origin->value, InstructionInWords(*origin));
  }
  AddExplanation(shortfall.at_best, backend, ran.outputs, ContractOr(check.contract, backend.Info().contract),
                 check.oracle.limits, false, result);
  const std::optional<Explanation>& found = result.explanation;
  if (!found || found->losses.empty() || !found->worst ||
      found->worst->output != static_cast<int64_t>(shortfall.output))
    return "";
  const Loss& loss = found->losses[0];
  if (!names_products && (loss.site.opcode == "dot" || loss.site.opcode == "convolution")) return "";
  return fmt::format("; {:.0f}% of its error is from {} in {}", 100 * loss.share, Name(loss.cause),
                     InstructionInWords(loss.site));
}

}  // namespace

std::string WhatLimitsBits(const Shortfall& shortfall, const ExactOutput& exact, Backend& backend,
                           const CheckOptions& check) {
  const size_t output = shortfall.output;
  const Type type = exact.type();
  if (!IsInexact(type))
    return fmt::format("out{} is of {}, and has a wrong element in every choice that was run", output,
                       Name(type));
  const double in_type = CorrectBits(exact, exact.Rounded()).value_or(64);
  if (in_type < shortfall.bits) {
    return fmt::format("out{} is of {}, in which even its exact value has only {} bits", output, Name(type),
                       CheckedBitsText(in_type));
  }
  const double left = BitsOf(shortfall.floor);
  if (left < shortfall.bits) {
    return fmt::format("even with exact f32 products, out{} has only {} bits{}", output,
                       CheckedBitsText(left), ExplainedLoss(shortfall, backend, check, true));
  }
  return fmt::format("the products' own errors limit out{}, most of all that of {}, even at {}{}", output,
                     InstructionInWords(shortfall.product->site), shortfall.product->level,
                     ExplainedLoss(shortfall, backend, check, false));
}

}  // namespace hloracle
