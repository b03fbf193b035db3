#include "interpreter/hlo/module.h"

#include <algorithm>
#include <charconv>

#include "interpreter/support/error.h"

namespace hloracle {
namespace {

std::string ClaimName(std::unordered_set<std::string>& used, const std::string& name,
                      std::string_view fallback) {
  std::string wanted = NameThatXlaTakes(name);
  if (!wanted.empty() && used.insert(wanted).second) return wanted;
  std::string_view stem = wanted.empty() ? fallback : wanted;
  const size_t dot = stem.find_last_not_of("0123456789");
  if (dot != std::string_view::npos && dot > 0 && stem[dot] == '.') stem = stem.substr(0, dot);
  for (size_t number = used.size();; ++number) {
    std::string name = fmt::format("{}.{}", stem, number);
    if (used.insert(name).second) return name;
  }
}

// Depth-first post order without recursion, since chains can be very long.
template <typename Node, typename Children>
std::vector<Node*> PostOrder(const std::vector<Node*>& starts, Children children_of) {
  struct Frame {
    Node* node;
    std::vector<Node*> children;
    size_t next = 0;
  };
  std::vector<Node*> order;
  std::unordered_map<const Node*, bool> finished;
  std::vector<Frame> stack{{nullptr, starts}};
  while (stack.size() > 1 || stack.back().next < starts.size()) {
    Frame& top = stack.back();
    if (top.next == top.children.size()) {
      finished[top.node] = true;
      order.push_back(top.node);
      stack.pop_back();
      continue;
    }
    Node* child = top.children[top.next++];
    const auto [state, is_new] = finished.emplace(child, false);
    Require(is_new || state->second, "'{}' depends on itself", child->name);
    if (is_new) stack.push_back({child, children_of(*child)});
  }
  return order;
}

template <typename Node>
std::vector<Node*> Pointers(const std::vector<std::unique_ptr<Node>>& owned) {
  std::vector<Node*> pointers;
  pointers.reserve(owned.size());
  for (const auto& node : owned) pointers.push_back(node.get());
  return pointers;
}

// Keeps the listed nodes, in that order.
template <typename Node>
void KeepInOrder(std::vector<std::unique_ptr<Node>>& owned, const std::vector<Node*>& order) {
  std::unordered_map<const Node*, std::unique_ptr<Node>> pool;
  for (auto& node : owned) pool[node.get()].swap(node);
  owned.clear();
  for (const Node* node : order) owned.push_back(std::move(pool.at(node)));
}

std::vector<Instruction*> Predecessors(const Instruction& instruction) {
  std::vector<Instruction*> all = instruction.operands;
  all.insert(all.end(), instruction.control_predecessors.begin(), instruction.control_predecessors.end());
  return all;
}

std::vector<Computation*> Callees(const Computation& computation) {
  std::vector<Computation*> all;
  for (const auto& instruction : computation.instructions()) {
    all.insert(all.end(), instruction->called.begin(), instruction->called.end());
  }
  return all;
}

// What follows `key` in text such as {a=1 b="x"}, without quotes.
std::string_view FieldAfter(std::string_view text, std::string_view key) {
  const size_t at = text.find(key);
  if (at == std::string_view::npos) return {};
  text.remove_prefix(at + key.size());
  return text.starts_with('"') ? text.substr(1, text.find('"', 1) - 1)
                               : text.substr(0, text.find_first_of(" ,}"));
}

std::optional<int64_t> AsNumber(std::string_view text) {
  int64_t number = 0;
  if (std::from_chars(text.data(), text.data() + text.size(), number).ec != std::errc()) return std::nullopt;
  return number;
}

std::string_view TableRow(const std::vector<SourceTable>& tables, std::string_view name,
                          std::string_view id) {
  const int64_t number = AsNumber(id).value_or(0);
  for (const SourceTable& table : tables) {
    if (table.name == name && number >= 1 && number <= std::ssize(table.rows)) return table.rows[number - 1];
  }
  return {};
}

}  // namespace

// XLA writes strings with C's escapes, and each byte outside ASCII as three octal digits.
std::string UnescapedUpToQuote(std::string_view text) {
  std::string plain;
  for (size_t i = 0; i < text.size() && text[i] != '"'; ++i) {
    if (text[i] != '\\' || i + 1 == text.size()) {
      plain += text[i];
      continue;
    }
    const std::string_view digits = text.substr(++i, 3);
    unsigned byte = static_cast<unsigned char>(text[i]);
    const char* const end = std::from_chars(digits.begin(), digits.end(), byte, 8).ptr;
    if (end != digits.begin()) i += end - digits.begin() - 1;
    const size_t named = std::string_view("nrt").find(text[i]);
    plain += named == std::string_view::npos ? static_cast<char>(byte) : "\n\r\t"[named];
  }
  return plain;
}

std::string NameThatXlaTakes(const std::string& name) {
  if (TypeNamed(name)) return name + "_";
  const bool reserved = name.starts_with("__") && !name.starts_with("__xla_");
  return reserved || name.find_first_of("0123456789.-") == 0 ? "x" + name : name;
}

std::string_view FindRaw(const std::vector<RawAttribute>& attributes, std::string_view name) {
  for (const RawAttribute& attribute : attributes) {
    if (attribute.name == name) return attribute.value;
  }
  return {};
}

std::string Instruction::op_name() const {
  constexpr std::string_view kKey = "op_name=\"";
  const std::string_view metadata = FindRaw(raw, "metadata");
  const size_t at = metadata.find(kKey);
  return at == std::string_view::npos ? "" : UnescapedUpToQuote(metadata.substr(at + kKey.size()));
}

std::string Instruction::library_line() const {
  const std::string_view type = FieldAfter(FindRaw(raw, "metadata"), "op_type=");
  return std::string(type.find(".py:") != std::string_view::npos ? type : "");
}

std::vector<Shape> Instruction::operand_shapes() const {
  std::vector<Shape> shapes;
  for (const Instruction* operand : operands) shapes.push_back(operand->shape);
  return shapes;
}

std::optional<int64_t> KnownTripCount(const Instruction& loop) {
  const std::string_view config = FindRaw(loop.raw, "backend_config");
  const size_t key = config.find("known_trip_count");
  if (key == std::string_view::npos) return std::nullopt;
  const std::string_view entry = config.substr(key, config.find('}', key) - key);
  const size_t digits = entry.find_first_of("0123456789");
  return digits == std::string_view::npos ? 0 : AsNumber(entry.substr(digits));
}

Instruction* Computation::Add(Instruction instruction) {
  instruction.name = ClaimName(names_, instruction.name, Name(instruction.opcode));
  Instruction* added =
      instructions_.emplace_back(std::make_unique<Instruction>(std::move(instruction))).get();
  if (added->opcode == Opcode::kParameter) added_as_parameters_.push_back(added);
  return added;
}

Instruction* Computation::Find(std::string_view instruction_name) const {
  for (const auto& instruction : instructions_) {
    if (instruction->name == instruction_name) return instruction.get();
  }
  return nullptr;
}

std::vector<Instruction*> Computation::Parameters() const {
  std::vector<Instruction*> parameters = added_as_parameters_;
  std::erase_if(parameters, [](const Instruction* each) { return each->opcode != Opcode::kParameter; });
  std::sort(parameters.begin(), parameters.end(), [](const Instruction* a, const Instruction* b) {
    return a->attributes.index < b->attributes.index;
  });
  return parameters;
}

ProgramShape Computation::Signature() const {
  ProgramShape signature{{}, root->shape};
  for (const Instruction* parameter : Parameters()) signature.parameters.push_back(parameter->shape);
  return signature;
}

std::vector<Instruction*> Computation::InstructionsSoFar() const {
  std::vector<Instruction*> all;
  for (const auto& instruction : instructions_) all.push_back(instruction.get());
  return all;
}

UserMap Computation::Users() const {
  UserMap users;
  for (const auto& instruction : instructions_) {
    users.try_emplace(instruction.get());
    for (const Instruction* operand : instruction->operands) {
      std::vector<Instruction*>& list = users[operand];
      if (list.empty() || list.back() != instruction.get()) list.push_back(instruction.get());
    }
  }
  return users;
}

void Computation::ReplaceUses(const InstructionMap& replacements) {
  const auto replace = [&](Instruction*& use, const Instruction* user) {
    const auto found = replacements.find(use);
    if (found != replacements.end() && found->second != user) use = found->second;
  };
  for (const auto& instruction : instructions_) {
    for (Instruction*& operand : instruction->operands) replace(operand, instruction.get());
  }
  replace(root, nullptr);
}

void Computation::Sort() { KeepInOrder(instructions_, PostOrder(Pointers(instructions_), Predecessors)); }

void Computation::RemoveDeadCode() {
  std::vector<Instruction*> needed = added_as_parameters_ = Parameters();
  needed.push_back(root);
  for (const auto& instruction : instructions_) {
    const bool has_effect = FamilyOf(instruction->opcode) == OpFamily::kTransfer ||
                            FindRaw(instruction->raw, "custom_call_has_side_effect") == "true";
    if (has_effect) needed.push_back(instruction.get());
  }
  needed = PostOrder(needed, [](const Instruction& instruction) { return instruction.operands; });
  const std::unordered_set<const Instruction*> live(needed.begin(), needed.end());
  for (Instruction* instruction : needed) {
    std::erase_if(instruction->control_predecessors, [&](const Instruction* p) { return !live.contains(p); });
  }
  std::erase_if(instructions_, [&](const auto& instruction) { return !live.contains(instruction.get()); });
  Sort();
}

Module::Module(const Module& other)
    : name(other.name),
      file(other.file),
      entry_layout(other.entry_layout),
      raw(other.raw),
      source_tables(other.source_tables),
      call_meanings(other.call_meanings) {
  ComputationMap copies;
  for (const Computation* computation : other.CalleesFirst()) Import(*computation, copies);
  entry = copies[other.entry];
}

Module& Module::operator=(const Module& other) {
  if (this != &other) *this = Module(other);
  return *this;
}

Computation* Module::AddComputation(const std::string& computation_name) {
  return computations_
      .emplace_back(std::make_unique<Computation>(ClaimName(names_, computation_name, "computation")))
      .get();
}

Computation* Module::Import(const Computation& computation) {
  ComputationMap copies;
  return Import(computation, copies);
}

Computation* Module::Import(const Computation& computation, ComputationMap& copies) {
  if (const auto done = copies.find(&computation); done != copies.end()) return done->second;
  Computation* copy = copies[&computation] = AddComputation(computation.name);
  copy->raw = computation.raw;
  InstructionMap twins;
  for (const auto& instruction : computation.instructions())
    twins[instruction.get()] = copy->Add(*instruction);
  for (const auto& instruction : copy->instructions()) {
    for (Instruction*& operand : instruction->operands) operand = twins.at(operand);
    for (Instruction*& predecessor : instruction->control_predecessors) predecessor = twins.at(predecessor);
    for (Computation*& callee : instruction->called) callee = Import(*callee, copies);
  }
  copy->root = twins[computation.root];
  return copy;
}

std::vector<Instruction*> Module::AllInstructions() const {
  std::vector<Instruction*> all;
  for (const auto& computation : computations_) {
    for (const auto& instruction : computation->instructions()) all.push_back(instruction.get());
  }
  return all;
}

std::vector<Computation*> Module::CalleesFirst() const { return PostOrder(Pointers(computations_), Callees); }

void Module::RemoveDeadCode() {
  for (const auto& computation : computations_) computation->RemoveDeadCode();
  KeepInOrder(computations_, PostOrder(std::vector{entry}, Callees));
}

std::string Module::SourceOf(const Instruction& instruction) const {
  const std::string_view metadata = FindRaw(instruction.raw, "metadata");
  std::string_view source_file = FieldAfter(metadata, "source_file=");
  std::string_view source_line = FieldAfter(metadata, "source_line=");
  if (source_file.empty()) {
    const auto frame = TableRow(source_tables, "StackFrames", FieldAfter(metadata, "stack_frame_id="));
    const auto place = TableRow(source_tables, "FileLocations", FieldAfter(frame, "file_location_id="));
    source_file = FieldAfter(TableRow(source_tables, "FileNames", FieldAfter(place, "file_name_id=")), "");
    source_line = FieldAfter(place, " line=");
  }
  return source_file.empty() ? "" : fmt::format("{}:{}", UnescapedUpToQuote(source_file), source_line);
}

}  // namespace hloracle
