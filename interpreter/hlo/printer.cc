#include "interpreter/hlo/printer.h"

#include "interpreter/hlo/attribute_text.h"
#include "interpreter/support/error.h"
#include "interpreter/support/text.h"

namespace hloracle {
namespace {

// XLA's parser takes "-0" for an integer, which loses its sign.
std::string ConstantText(const Literal& literal) {
  std::string text;
  for (const char c : literal.ToString() + ' ') {
    if (std::string_view(",)} ").find(c) != std::string_view::npos && text.ends_with("-0")) text += ".0";
    text += c;
  }
  text.pop_back();
  return text;
}

class Printer {
 public:
  explicit Printer(const PrintOptions& options) : options_(options) {}

  std::string Print(const Module& module) {
    text_ += "HloModule " + (options_.canonical_names ? "module" : NameThatXlaTakes(module.name));
    WriteRaw(module.raw);
    if (module.entry_layout || options_.canonical_names) {
      const ProgramShape layout = module.EntryLayout();
      text_ += fmt::format(", entry_computation_layout={{{}->{}}}",
                           Shape::Tuple(layout.parameters).ToString(), layout.result.ToString());
    }
    text_ += '\n';
    if (options_.metadata) WriteTables(module.source_tables);
    for (const Computation* computation : module.CalleesFirst()) {
      text_ += computation == module.entry ? "\nENTRY " : "\n";
      WriteComputation(*computation);
    }
    return std::move(text_);
  }

  std::string Print(const Instruction& instruction) {
    WriteInstruction(instruction);
    return std::move(text_);
  }

 private:
  // The % keeps a name such as "inf" or "ROOT" from being read as a keyword.
  template <typename Node>
  void WriteName(const Node* node) {
    text_ += '%';
    if (!options_.canonical_names) {
      text_ += node->name;
      return;
    }
    text_ += fmt::format("n{}", numbers_.emplace(node, numbers_.size()).first->second);
  }

  template <typename Node>
  void WriteNames(const std::vector<Node*>& nodes) {
    for (size_t i = 0; i < nodes.size(); ++i) {
      if (i > 0) text_ += ", ";
      WriteName(nodes[i]);
    }
  }

  void WriteKey(std::string_view name) { text_.append(", ").append(name) += '='; }

  void WriteRaw(const std::vector<RawAttribute>& attributes) {
    for (const RawAttribute& attribute : attributes) {
      if (attribute.name == "metadata" && !options_.metadata) continue;
      if (attribute.name == "backend_config" && !options_.backend_config) continue;
      WriteKey(attribute.name);
      text_ += attribute.value;
    }
  }

  void WriteTables(const std::vector<SourceTable>& tables) {
    for (const SourceTable& table : tables) {
      text_ += fmt::format("\n{}\n", table.name);
      for (size_t i = 0; i < table.rows.size(); ++i) text_ += fmt::format("{} {}\n", i + 1, table.rows[i]);
    }
  }

  void WriteComputation(const Computation& computation) {
    WriteName(&computation);
    text_ += " {\n";
    for (const auto& instruction : computation.instructions()) {
      text_ += instruction.get() == computation.root ? "  ROOT " : "  ";
      WriteInstruction(*instruction);
      text_ += '\n';
    }
    text_ += '}';
    WriteRaw(computation.raw);
    text_ += '\n';
  }

  void WriteConstant(const Shape& shape, const std::vector<Literal>& leaves, size_t& next) {
    if (!shape.is_tuple()) {
      text_ += next < leaves.size() ? ConstantText(leaves[next++]) : "{...}";
      return;
    }
    text_ += '(';
    for (const Shape& element : shape.elements) {
      if (&element != shape.elements.data()) text_ += ", ";
      WriteConstant(element, leaves, next);
    }
    text_ += ')';
  }

  void WriteCallees(const Instruction& instruction) {
    const bool by_index =
        instruction.opcode == Opcode::kConditional && instruction.operand_shape(0).type != Type::kPred;
    if (by_index || (instruction.opcode == Opcode::kCustomCall && !instruction.called.empty())) {
      text_ += by_index ? ", branch_computations={" : ", called_computations={";
      WriteNames(instruction.called);
      text_ += '}';
      return;
    }
    for (size_t i = 0; i < instruction.called.size(); ++i) {
      WriteKey(CalleeAttributesOf(instruction.opcode).at(i));
      WriteName(instruction.called[i]);
    }
  }

  void WriteInstruction(const Instruction& instruction) {
    WriteName(&instruction);
    text_.append(" = ").append(instruction.shape.ToString()).append(" ").append(Name(instruction.opcode)) +=
        '(';
    size_t next_leaf = 0;
    if (instruction.opcode == Opcode::kParameter) text_ += std::to_string(instruction.attributes.index);
    if (instruction.opcode == Opcode::kConstant)
      WriteConstant(instruction.shape, instruction.attributes.literals, next_leaf);
    WriteNames(instruction.operands);
    text_ += ')';
    for (const AttributeSyntax& syntax : AttributesOf(instruction.opcode)) {
      if (!syntax.always && syntax.is_default(instruction.attributes)) continue;
      WriteKey(syntax.name);
      text_ += syntax.print(instruction.attributes);
    }
    WriteCallees(instruction);
    if (!instruction.control_predecessors.empty()) {
      text_ += ", control-predecessors={";
      WriteNames(instruction.control_predecessors);
      text_ += '}';
    }
    WriteRaw(instruction.raw);
  }

  const PrintOptions& options_;
  std::string text_;
  std::unordered_map<const void*, size_t> numbers_;
};

}  // namespace

std::string ToString(const Module& module, const PrintOptions& options) {
  return Printer(options).Print(module);
}

std::string ToString(const Instruction& instruction, const PrintOptions& options) {
  return Printer(options).Print(instruction);
}

std::string Fingerprint(const Module& module) {
  return fmt::format("{:016x}", StableHash(ToString(module, PrintOptions::Canonical())));
}

}  // namespace hloracle
