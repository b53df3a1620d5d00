// The table from opcodes to the functions that decode them. Each file here adds its own.
#pragma once

#include <map>
#include <string_view>
#include <utility>
#include <vector>

#include "sim/ir/instruction.h"

namespace tcsim::sim {

class Decoder;

class InstructionSet {
 public:
  using Decode = void (*)(Decoder&);

  static const InstructionSet& get();

  struct Definition {
    Decode decode = nullptr;
    ir::Operation operation = ir::Operation::compute;
  };
  struct Match {
    Definition definition;
    std::string_view mnemonic;
    std::vector<std::string_view> modifiers;
  };

  /// `name` is a mnemonic, with any modifiers that always follow it: "cp.async.wait_group". The
  /// decoder may refine the operation.
  void add(std::string_view name, Decode decode, ir::Operation operation = ir::Operation::compute) {
    entries_[name].general = {decode, operation};
  }
  /// For a mnemonic whose float forms are decoded apart from its others.
  void add_float(std::string_view name, Decode decode,
                 ir::Operation operation = ir::Operation::compute) {
    entries_[name].floating = {decode, operation};
  }

  /// Finds the entry with the longest name that is a prefix of `opcode`.
  Match find(std::string_view opcode) const;

 private:
  struct Entry {
    Definition general;
    Definition floating;
  };

  InstructionSet();

  std::map<std::string_view, Entry> entries_;
};

/// Refuses an instruction that only makes sense between GPUs.
[[noreturn]] void refuse_several_gpus(Decoder& decoder);

void add_approximate_instructions(InstructionSet& set);
void add_async_copy_instructions(InstructionSet& set);
void add_atomic_instructions(InstructionSet& set);
void add_barrier_instructions(InstructionSet& set);
void add_bit_instructions(InstructionSet& set);
void add_call_instructions(InstructionSet& set);
void add_comparison_instructions(InstructionSet& set);
void add_control_instructions(InstructionSet& set);
void add_conversion_instructions(InstructionSet& set);
void add_float_bit_instructions(InstructionSet& set);
void add_float_instructions(InstructionSet& set);
void add_integer_instructions(InstructionSet& set);
void add_load_store_instructions(InstructionSet& set);
void add_matrix_move_instructions(InstructionSet& set);
void add_mma_instructions(InstructionSet& set);
void add_move_instructions(InstructionSet& set);
void add_sparse_instructions(InstructionSet& set);
void add_video_instructions(InstructionSet& set);
void add_warp_instructions(InstructionSet& set);
void add_async_store_instructions(InstructionSet& set);
void add_bulk_copy_instructions(InstructionSet& set);
void add_mbarrier_instructions(InstructionSet& set);
void add_tensor_map_instructions(InstructionSet& set);
void add_wgmma_instructions(InstructionSet& set);
void add_launch_control_instructions(InstructionSet& set);
void add_tcgen05_instructions(InstructionSet& set);
void add_tcgen05_mma_instructions(InstructionSet& set);
void add_tcgen05_move_instructions(InstructionSet& set);

}  // namespace tcsim::sim
