#include "sim/isa/handlers.h"

namespace tcsim::sim {

void link_ops(Program& program) {
  constexpr u8 kMostFollowing = 31;  // A warp's turn ends only between sequences.
  std::vector<Op>& ops = program.ops;
  for (Op& op : ops) {
    for (u32& slot : op.registers) slot = RegisterFile::offset_of(program, slot);
  }
  std::vector<bool> starts_block(ops.size());
  for (std::size_t i = 0; i < program.functions.size(); ++i) {
    for (const ir::BasicBlock& block : program.functions[i].blocks)
      starts_block[program.first_ops[i][block.first]] = true;
  }
  const auto is_straight = [](const Op& op) {
    return op.guard == kNoSlot && one_of(op.flow, {Flow::plain, Flow::aligned});
  };
  for (std::size_t first = 0, last = 0; first < ops.size(); first = ++last) {
    // The loop checks only at a sequence's first op that all 32 lanes are there.
    while (is_straight(ops[last]) && is_straight(ops[last + 1]) && !starts_block[last + 1] &&
           (ops[first].is_aligned() || !ops[last + 1].is_aligned()) &&
           last - first < kMostFollowing)
      ++last;
    for (std::size_t i = first; i < last; ++i) {
      ops[i].next = ops[i + 1].handler;
      ops[i].following = static_cast<u8>(last - i);
      const Op& next = ops[i + 1];
      for (std::size_t source = 1; next.forwarded != nullptr && source < next.registers.size();
           ++source) {
        if (ops[i].forward == nullptr && next.registers.at(source) == ops[i].registers[0])
          ops[i].forward = next.forwarded->at(source);
      }
    }
  }
}

}  // namespace tcsim::sim
