#include "sim/machine/loop_watch.h"

namespace tcsim::sim {
namespace {

constexpr std::size_t kMostHeads = 40;
/// The longest period that is recognised, in iterations.
constexpr int kMostReturns = 4;

/// Whether the code at `pc` runs into a trap or a failed assertion, with no branch that may avoid
/// it.
bool only_aborts(const Program& program, u32 pc) {
  constexpr int kMostOps = 256;
  for (int count = 0; count < kMostOps; ++count) {
    const Op& op = program.ops[pc];
    const ir::Instruction& instruction = *op.instruction;
    if (instruction.aborts && !instruction.is_guarded()) return true;
    const bool jumps = op.flow == Flow::branch && !instruction.is_guarded();
    if (!jumps && one_of(instruction.operation, {Operation::branch, Operation::exit})) return false;
    pc = jumps ? op.target : pc + 1;
  }
  return false;
}

/// Whether an instruction decides where lanes that do not abort go next.
bool steers(const Program& program, const Op& op) {
  if (op.flow == Flow::branch) {
    const auto next = static_cast<u32>(&op - program.ops.data()) + 1;
    return !only_aborts(program, op.target) && !only_aborts(program, next);
  }
  return one_of(op.instruction->operation, {Operation::branch, Operation::call, Operation::exit});
}

/// Whether other threads can tell what operands an instruction had.
bool has_side_effect(const ir::Instruction& instruction) {
  using enum Operation;
  return !ir::is_lanewise(instruction.operation) &&
         !one_of(instruction.operation, {load, matrix_load, mma, hint, branch, control});
}

/// The backward slice of a loop's iterations: the registers at the loop's head that matter.
class Slice {
 public:
  /// With `has_effects`, the operands of side effects matter as well as those of branches.
  Slice(const Program& program, std::span<const LoopWatch::Executed> trace, LaneMask lanes,
        bool has_effects)
      : program_(program), has_effects_(has_effects), at_head_(program.slot_count) {
    // What matters at the head also matters at the end of the iteration before.
    for (bool grew = true; grew && !reads_hidden_state;) {
      live_ = at_head_;
      std::for_each(trace.rbegin(), trace.rend(),
                    [&](const auto& each) { step_back(*each.op, each.lanes & lanes); });
      grew = false;
      for (std::size_t slot = 0; slot < live_.size(); ++slot) {
        grew |= (live_[slot] & ~at_head_[slot]) != 0;
        at_head_[slot] |= live_[slot];
      }
    }
  }

  /// Whether two states of the registers lead to the same iterations, given the same inputs.
  bool repeats(const RegisterFile& before, const RegisterFile& now) const {
    bool is_same = !reads_hidden_state;
    for (Slot slot = 0; slot < at_head_.size(); ++slot) {
      for_lanes(at_head_[slot],
                [&](int lane) { is_same &= before[slot][lane] == now[slot][lane]; });
    }
    return is_same;
  }

  bool reads_hidden_state = false;
  bool has_inputs = false;  ///< Whether it reads memory, barriers or the registers of other lanes.
  bool reads_global = false;

 private:
  void step_back(const Op& op, LaneMask lanes) {
    const ir::Instruction& instruction = *op.instruction;
    LaneMask needed =
        steers(program_, op) || (has_effects_ && has_side_effect(instruction)) ? lanes : 0;
    LaneMask used = 0;
    instruction.for_each_write([&](const ir::Operand& result) {
      for (LaneMask& live : std::span(live_).subspan(result.slot, result.words())) {
        used |= live & lanes;
        if (!instruction.is_guarded()) live &= ~lanes;
      }
    });
    if (used != 0 && !ir::is_lanewise(instruction.operation)) note_input(instruction);
    needed |= used != 0 && !ir::is_lanewise(instruction.operation) ? lanes : used;
    if (needed == 0) return;
    reads_hidden_state |= instruction.reads_hidden_state;
    instruction.for_each_read([&](const ir::Operand& source) {
      for (LaneMask& live : std::span(live_).subspan(source.slot, source.words())) live |= needed;
    });
  }

  void note_input(const ir::Instruction& instruction) {
    const ir::MemoryEffect& memory = instruction.memory;
    const bool loads = instruction.operation == Operation::load;
    has_inputs |= !loads || !one_of(memory.space, {Space::param, Space::constant});
    reads_global |= memory.access &&
                    (memory.space == Space::global ||
                     (loads && memory.space == Space::generic && memory.order == Ordering::weak));
  }

  const Program& program_;
  bool has_effects_;
  std::vector<LaneMask> at_head_;  ///< By slot, the lanes whose value matters.
  std::vector<LaneMask> live_;
};

}  // namespace

void LoopWatch::on_sequence(u32 pc, LaneMask lanes) {
  ran_ |= lanes;
  for (const Op& op : std::span(program_.ops).subspan(pc, 1 + program_.ops[pc].following)) {
    if (room_ == 0) return;
    --room_;
    // An instruction may be several ops.
    if (trace_.empty() || trace_.back().op + 1 != &op || trace_.back().lanes != lanes ||
        trace_.back().op->instruction != op.instruction)
      trace_.emplace_back();
    trace_.back() = {&op, lanes};
  }
}

void LoopWatch::on_back_edge(u32 pc, LaneMask lanes, const RegisterFile& registers) {
  if (room_ == 0) return;
  const auto found = heads_.find({pc, lanes});
  if (found == heads_.end()) {
    if (heads_.size() < kMostHeads)
      heads_.emplace(std::pair(pc, lanes), Head{registers, trace_.size()});
    return;
  }
  Head& head = found->second;
  const auto iterations = std::span(trace_).subspan(head.position);
  if (++head.returns > kMostReturns || iterations.size() > effort_) return;
  effort_ -= iterations.size();

  const Slice branches(program_, iterations, lanes, false);
  if (!branches.repeats(head.registers, registers)) return;
  if (!branches.has_inputs) endless_ |= lanes;
  const Slice effects(program_, iterations, lanes, true);
  if (!effects.repeats(head.registers, registers)) return;
  polling_ |= lanes;
  reads_global_ |= effects.reads_global;
  head.returns = kMostReturns;
}

}  // namespace tcsim::sim
