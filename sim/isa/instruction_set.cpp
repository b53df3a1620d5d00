#include "sim/isa/instruction_set.h"

#include "sim/ptx/type.h"

namespace tcsim::sim {
namespace {

/// The instructions of the ISA that tcsim does not implement.
constexpr std::string_view kMissing =
    "tex tld4 txq istypep suld sust sured suq "
    "vadd vsub vabsdiff vmin vmax vshl vshr vmad vset ";

void refuse(Decoder& /*decoder*/) { unsupported("tcsim does not support this instruction"); }

}  // namespace

void refuse_several_gpus(Decoder& /*decoder*/) {
  unsupported("fabric and multimem instructions need several GPUs, and tcsim simulates one");
}

InstructionSet::InstructionSet() {
  for (const std::string_view name : split(kMissing, ' ')) add(name, refuse);
  for (const std::string_view name : {"fabric", "multimem", "createpolicy.range.fabric"})
    add(name, refuse_several_gpus);
  for (const auto add_group :
       {add_approximate_instructions,    add_async_copy_instructions,  add_atomic_instructions,
        add_barrier_instructions,        add_bit_instructions,         add_call_instructions,
        add_comparison_instructions,     add_control_instructions,     add_conversion_instructions,
        add_float_instructions,          add_float_bit_instructions,   add_integer_instructions,
        add_load_store_instructions,     add_matrix_move_instructions, add_mma_instructions,
        add_sparse_instructions,         add_move_instructions,        add_video_instructions,
        add_warp_instructions,           add_async_store_instructions, add_bulk_copy_instructions,
        add_mbarrier_instructions,       add_tensor_map_instructions,  add_wgmma_instructions,
        add_launch_control_instructions, add_tcgen05_instructions,     add_tcgen05_mma_instructions,
        add_tcgen05_move_instructions}) {
    add_group(*this);
  }
}

const InstructionSet& InstructionSet::get() {
  static const InstructionSet set;
  return set;
}

InstructionSet::Match InstructionSet::find(std::string_view opcode) const {
  constexpr std::size_t kLongestOpcode = 512;
  if (opcode.size() > kLongestOpcode)
    bad_input("the opcode is over {} characters long", kLongestOpcode);
  for (std::size_t end = opcode.size(); end != std::string_view::npos && end != 0;
       end = opcode.rfind('.', end - 1)) {
    const auto found = entries_.find(opcode.substr(0, end));
    if (found == entries_.end()) continue;
    std::vector<std::string_view> modifiers;
    if (end < opcode.size()) modifiers = split(opcode.substr(end + 1), '.');
    const auto [general, floating] = found->second;
    const auto is_float = [](std::string_view word) {
      return ptx::find_type(word).value_or(ptx::Type{}).is_float();
    };
    const bool use_float =
        general.decode == nullptr ||
        (floating.decode != nullptr && std::any_of(modifiers.begin(), modifiers.end(), is_float));
    return {use_float ? floating : general, found->first, std::move(modifiers)};
  }
  bad_input("this is not a PTX instruction");
}

}  // namespace tcsim::sim
