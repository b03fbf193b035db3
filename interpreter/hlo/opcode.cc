#include "interpreter/hlo/opcode.h"

#include <algorithm>
#include <array>

namespace hloracle {
namespace {

constexpr unsigned kPreds = 1;
constexpr unsigned kIntegers = 2;
constexpr unsigned kFloats = 4;
constexpr unsigned kComplexes = 8;
constexpr unsigned kLogical = kPreds | kIntegers;
constexpr unsigned kInexact = kFloats | kComplexes;
constexpr unsigned kNumbers = kIntegers | kInexact;
constexpr unsigned kAnyKind = kPreds | kNumbers;

struct OpcodeRow {
  std::string_view name;
  int arity;
  OpFamily family;
  unsigned kinds;
};

constexpr auto kOpcodeRows = std::to_array<OpcodeRow>({
#define HLORACLE_OPCODE(id, name, arity, family, kinds) {name, arity, OpFamily::family, kinds},
#include "interpreter/hlo/opcodes.def"
#undef HLORACLE_OPCODE
});

const OpcodeRow& RowOf(Opcode opcode) { return kOpcodeRows[static_cast<size_t>(opcode)]; }

unsigned KindOf(Type type) {
  if (IsInexact(type)) return IsComplex(type) ? kComplexes : kFloats;
  return IsInteger(type) ? kIntegers : kPreds;
}

}  // namespace

std::string_view Name(Opcode opcode) { return RowOf(opcode).name; }

std::optional<Opcode> OpcodeNamed(std::string_view name) {
  const auto* row = std::ranges::find(kOpcodeRows, name, &OpcodeRow::name);
  if (row == kOpcodeRows.end()) return std::nullopt;
  return static_cast<Opcode>(row - kOpcodeRows.begin());
}

std::vector<Opcode> AllOpcodes() {
  std::vector<Opcode> opcodes;
  for (size_t i = 0; i < kOpcodeRows.size(); ++i) opcodes.push_back(static_cast<Opcode>(i));
  return opcodes;
}

OpFamily FamilyOf(Opcode opcode) { return RowOf(opcode).family; }

std::optional<int> Arity(Opcode opcode) {
  const int arity = RowOf(opcode).arity;
  return arity < 0 ? std::nullopt : std::optional(arity);
}

Unsupported NoRuleFor(Opcode opcode) { return Unsupported("hloracle has no rule for {} here", Name(opcode)); }

bool AcceptsOperandType(Opcode opcode, Type type) { return (RowOf(opcode).kinds & KindOf(type)) != 0; }

}  // namespace hloracle
