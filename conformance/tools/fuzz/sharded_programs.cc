// Random shardings for the fuzzer's programs.
#include "conformance/tools/fuzz/generator.h"
#include "interpreter/devices/sharding.h"
#include "interpreter/hlo/device_text.h"
#include "interpreter/support/random.h"
#include "interpreter/support/text.h"

namespace hloracle {
namespace {

// The mesh has an axis for each prime factor of the number of devices.
class RandomSharder {
 public:
  RandomSharder(uint64_t seed, int64_t devices, bool for_shardy)
      : random_(seed), devices_(devices), for_shardy_(for_shardy) {
    for (int64_t factor = 2, left = devices; left > 1; ++factor) {
      for (; left % factor == 0; left /= factor) axes_.push_back({factor, left / factor});
    }
  }

  void Run(Module& module) {
    Computation& entry = *module.entry;
    module.entry_layout.reset();
    InstructionMap constrained;
    for (Instruction* value : entry.InstructionsSoFar()) {
      if (!value->shape.is_array() || !value->shape.dynamic_dims.empty()) continue;
      if (value->opcode == Opcode::kParameter) {
        Annotate(*value, "#sdy.sharding<", ">");
      } else if (value->shape.rank() > 0 && random_.Chance(value == entry.root ? 0.8 : 0.3)) {
        constrained[value] = entry.Add({.opcode = Opcode::kCustomCall,
                                        .shape = value->shape,
                                        .operands = {value},
                                        .raw = {{"custom_call_target", "\"Sharding\""}}});
        Annotate(*constrained[value], "#sdy.sharding_per_value<[<", ">]>");
      }
    }
    entry.ReplaceUses(constrained);
    entry.Sort();
    if (for_shardy_) module.raw.push_back({"frontend_attributes", MeshText()});
  }

 private:
  std::string MeshText() const {
    std::vector<std::string> axes;
    for (size_t i = 0; i < axes_.size(); ++i) axes.push_back(fmt::format("\"a{}\"={}", i, axes_[i].size));
    return fmt::format("{{xla.sdy.meshes={{mesh = #sdy.mesh<[{}]>}}}}", Join(axes, ", "));
  }

  // Each axis cuts some dimension, or none.
  void Annotate(Instruction& value, std::string_view open, std::string_view close) {
    const int64_t rank = value.shape.rank();
    std::vector<Dims> axes_of_dims(rank);
    Dims order = Sequence(std::ssize(axes_));
    random_.Shuffle(order);
    for (const int64_t axis : order) {
      if (rank > 0 && random_.Chance(0.7)) axes_of_dims[random_.Between(0, rank - 1)].push_back(axis);
    }
    Sharding sharding;
    std::vector<MeshAxis> cut;
    std::vector<std::string> dims;
    for (const Dims& axes : axes_of_dims) {
      std::vector<std::string> names;
      sharding.counts.push_back(1);
      for (const int64_t axis : axes) {
        sharding.counts.back() *= cut.emplace_back(axes_[axis]).size;
        names.push_back(fmt::format(R"(\"a{}\")", axis));
      }
      dims.push_back("{" + Join(names, ", ") + "}");
    }
    for (int64_t device = 0; device < devices_; ++device)
      sharding.tiles.push_back(CoordinateAlong(cut, device));
    value.raw.push_back({"sharding", ShardingText(sharding)});
    if (!for_shardy_) return;
    value.raw.push_back({"frontend_attributes", fmt::format("{{xla.sdy.sharding=\"{}@mesh, [{}]{}\"}}", open,
                                                            Join(dims, ", "), close)});
  }

  Random random_;
  int64_t devices_;
  bool for_shardy_;
  std::vector<MeshAxis> axes_;
};

}  // namespace

void ShardAtRandom(Module& program, uint64_t seed, int64_t number, int64_t devices) {
  if (devices > 1) RandomSharder(Scramble(Scramble(seed) + number), devices, number % 2 == 1).Run(program);
}

}  // namespace hloracle
