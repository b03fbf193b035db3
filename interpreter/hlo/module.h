// Instructions, computations and modules.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "interpreter/hlo/attributes.h"
#include "interpreter/hlo/opcode.h"

namespace hloracle {

class Computation;

// An attribute that has no meaning here, kept as it was written.
struct RawAttribute {
  std::string name;
  std::string value;
  bool operator==(const RawAttribute&) const = default;
};

// The value of the attribute with this name, or nothing.
std::string_view FindRaw(const std::vector<RawAttribute>& attributes, std::string_view name);

// The string that XLA has written in quotes, given the text after the opening one.
std::string UnescapedUpToQuote(std::string_view text);

// XLA's parser refuses the name of a type, and one that starts with a digit, '.', '-' or "__".
std::string NameThatXlaTakes(const std::string& name);

struct Instruction {
  std::string name;
  Opcode opcode = Opcode::kTuple;
  Shape shape;
  std::vector<Instruction*> operands;
  Attributes attributes;
  // while: condition, body. select-and-scatter: select, scatter. conditional: the branches, true first.
  std::vector<Computation*> called;
  std::vector<Instruction*> control_predecessors;
  std::vector<RawAttribute> raw;  // metadata, backend_config, sharding and the like
  int line = 0;                   // in the text it was read from, or 0
  int column = 0;

  const Shape& operand_shape(size_t i) const { return operands[i]->shape; }
  std::vector<Shape> operand_shapes() const;
  // From the metadata: the path of named scopes and transforms that made it, such as
  // "jit(f)/layer_0/attention/dot_general". In a called computation it may be relative to the call's.
  std::string op_name() const;
  // Its op_type, where a front has put there the "file:line" within a function of the framework; or empty.
  std::string library_line() const;
};

// The loop count that XLA has recorded in a while instruction's backend_config.
std::optional<int64_t> KnownTripCount(const Instruction& loop);

using InstructionMap = std::unordered_map<const Instruction*, Instruction*>;
using UserMap = std::unordered_map<const Instruction*, std::vector<Instruction*>>;

// Operands come before their users. An edit may break that order until Sort or RemoveDeadCode restores it.
class Computation {
 public:
  explicit Computation(std::string computation_name) : name(std::move(computation_name)) {}

  // Appends it. A name that is empty, used, or refused by XLA is replaced by a fresh one.
  Instruction* Add(Instruction instruction);
  const std::vector<std::unique_ptr<Instruction>>& instructions() const { return instructions_; }
  // Those that it has now, for a loop that adds more.
  std::vector<Instruction*> InstructionsSoFar() const;
  // Null if there is none of that name.
  Instruction* Find(std::string_view instruction_name) const;
  // By number. An edit may turn a parameter into another op, but not the reverse.
  std::vector<Instruction*> Parameters() const;
  ProgramShape Signature() const;
  // Every instruction has an entry, which lists each user once.
  UserMap Users() const;

  // Points the root and every use of a key at its value, except uses by that value itself.
  void ReplaceUses(const InstructionMap& replacements);
  // Puts operands before users, moving as little as it can. Throws InputError on a cycle.
  void Sort();
  // Sorts, and drops what the root does not need. Parameters and side effects stay.
  void RemoveDeadCode();

  std::string name;
  Instruction* root = nullptr;
  std::vector<RawAttribute> raw;

 private:
  std::vector<std::unique_ptr<Instruction>> instructions_;
  std::vector<Instruction*> added_as_parameters_;  // so that a call is verified without reading its callee
  std::unordered_set<std::string> names_;
};

// One of the tables after the HloModule line, which metadata refers to by stack_frame_id.
struct SourceTable {
  std::string name;
  std::vector<std::string> rows;  // row i has the id i + 1
};

class Module;

// What a user says that a custom call computes: a module that takes its operands and returns its results.
struct CallMeaning {
  std::string target;
  std::shared_ptr<const Module> module;
};

class Module {
 public:
  Module() = default;
  // Copies are deep.
  Module(const Module& other);
  Module& operator=(const Module& other);
  Module(Module&&) = default;
  Module& operator=(Module&&) = default;
  ~Module() = default;

  // A name that is empty, used, or refused by XLA is replaced by a fresh one.
  Computation* AddComputation(const std::string& computation_name);
  // Copies a computation of any module into this one, with all that it calls.
  Computation* Import(const Computation& computation);
  const std::vector<std::unique_ptr<Computation>>& computations() const { return computations_; }
  // Those of every computation, in order.
  std::vector<Instruction*> AllInstructions() const;
  // Every computation, after those that it calls. Throws InputError on recursion.
  std::vector<Computation*> CalleesFirst() const;
  // Drops dead instructions, and computations that the entry does not reach.
  void RemoveDeadCode();
  // Takes back those that were added since there were this many. Nothing may call them.
  void KeepFirstComputations(size_t count) { computations_.resize(count); }

  // The entry's shapes, in the layouts that callers must use.
  ProgramShape EntryLayout() const { return entry_layout ? *entry_layout : entry->Signature(); }
  // "file:line" from an instruction's metadata, or nothing.
  std::string SourceOf(const Instruction& instruction) const;

  std::string name = "module";
  std::string file;  // where it was read from, for messages
  Computation* entry = nullptr;
  std::optional<ProgramShape> entry_layout;  // reset it when the entry's signature changes
  std::vector<RawAttribute> raw;
  std::vector<SourceTable> source_tables;
  std::vector<CallMeaning> call_meanings;  // not printed; a target may have one for each signature

 private:
  using ComputationMap = std::unordered_map<const Computation*, Computation*>;
  Computation* Import(const Computation& computation, ComputationMap& copies);

  std::vector<std::unique_ptr<Computation>> computations_;
  std::unordered_set<std::string> names_;
};

}  // namespace hloracle
