// The operands of one executed instruction, with those of a matrix instruction decoded as matrices.
//
// An MMA has A, B, C and D, and may have the scales SFA and SFB and sparse `metadata`. Volta's
// quadpairs 1 to 3 have A1 to D3. An instruction that moves a matrix has one `tile`, whose rows are
// those of memory. Such a move names only the width of its elements, so their format is taken from
// the instruction that writes or reads its registers, or else from the MMA nearest in time.
#pragma once

#include "sim/inspect/array_view.h"

namespace tcsim::sim {

struct Operands {
  Site site;
  const ir::Instruction* instruction = nullptr;  ///< Null if no step was chosen.
  /// Each operand's registers before the instruction, as [lane, word], named "operand1" and so on.
  std::vector<ArrayView> registers;
  /// Empty for other instructions, and for a matrix instruction that faults.
  std::vector<ArrayView> matrices;
  /// Shared memory in lines of 128 bytes, and TMEM as [lane, column], before the instruction.
  std::vector<Buffer> memories;
};

/// Listeners that fill in `out` at the first step that `is_chosen`, and then throw Observer::Done.
/// They complete the MMAs in flight, so that C is what the instruction will add to. The run must
/// be on one thread.
ListenerFactory read_operands(std::function<bool(const StepEvent&)> is_chosen, Operands& out);

}  // namespace tcsim::sim
