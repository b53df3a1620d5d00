// Finds the arithmetic that may read a register which nothing has written, as when a sum is never
// cleared. Compilers leave many registers unset on paths that never run, so only a run can tell.
#include "sim/ir/passes.h"

namespace tcsim::ir {
namespace {

/// A set of one function's registers, by their first slots.
class RegisterSet {
 public:
  RegisterSet(const Function& function, const Kernel& kernel)
      : first_(function.first_slot), words_(ceil_div<Slot>(kernel.slot_count - first_, 64)) {}

  bool has(Slot slot) const { return (words_[(slot - first_) / 64] & bit_of(slot)) != 0; }
  void set(Slot slot, bool is_member = true) {
    u64& word = words_[(slot - first_) / 64];
    word = is_member ? word | bit_of(slot) : word & ~bit_of(slot);
  }
  /// Returns whether the set grew.
  bool add(const RegisterSet& other) {
    u64 added = 0;
    for (std::size_t i = 0; i < words_.size(); ++i) {
      added |= other.words_[i] & ~words_[i];
      words_[i] |= other.words_[i];
    }
    return added != 0;
  }

 private:
  u64 bit_of(Slot slot) const { return u64{1} << (slot - first_) % 64; }

  Slot first_;
  std::vector<u64> words_;
};

/// Whether an instruction passes a register's value on unchanged.
bool passes_on(const Instruction& instruction) {
  return one_of(instruction.operation, {Operation::move, Operation::select, Operation::shuffle});
}

/// Logic on bits is left out, since compilers build vectors by inserting into unset registers.
bool computes(const Instruction& instruction) {
  using enum Operation;
  return one_of(instruction.operation,
                {compute, compare, negate, add, subtract, multiply, multiply_add, divide, extremum,
                 byte_dot_product, convert, mma, wgmma, atomic, reduction});
}

/// Calls `visit(instruction, operand)` for each read of a register that may be unset there, given
/// those that are unset as the function starts. With `follows_moves`, a copy of one is unset too.
template <class Visit>
void for_each_unset_read(Function& function, const Kernel& kernel, const RegisterSet& at_start,
                         bool follows_moves, Visit visit) {
  std::vector<RegisterSet> before(function.blocks.size(), RegisterSet(function, kernel));
  const auto run_block = [&](std::size_t index, auto on_read) {
    RegisterSet unset = before[index];
    for (u32 i = function.blocks[index].first; i < function.blocks[index].end; ++i) {
      Instruction& instruction = function.instructions[i];
      bool reads_unset = false;
      instruction.for_each_read([&](const Operand& from) {
        if (!unset.has(from.slot)) return;
        reads_unset = true;
        on_read(instruction, from);
      });
      const bool copies_unset = follows_moves && reads_unset && passes_on(instruction);
      instruction.for_each_write([&](const Operand& to) {
        if (copies_unset || !instruction.is_guarded())
          unset.set(to.slot, copies_unset && to.bits >= 32);
      });
    }
    return unset;
  };
  before[0] = at_start;
  std::vector<bool> is_stale(before.size(), true);
  while (contains(is_stale, true)) {
    for (std::size_t index = 0; index < before.size(); ++index) {
      if (!is_stale[index]) continue;
      is_stale[index] = false;
      const RegisterSet after = run_block(index, [](const Instruction&, const Operand&) {});
      for (const u32 next : function.blocks[index].successors) {
        if (before[next].add(after)) is_stale[next] = true;
      }
    }
  }
  for (std::size_t index = 0; index < before.size(); ++index) run_block(index, visit);
}

/// The registers of at least 32 bits that some path reads before it writes them, with their widths.
std::map<Slot, int> find_candidates(Function& function, const Kernel& kernel) {
  RegisterSet all(function, kernel);
  for (const Instruction& instruction : function.instructions) {
    instruction.for_each_read([&](const Operand& from) {
      all.set(from.slot, from.bits >= 32 && !kernel.constant_registers.contains(from.slot));
    });
  }
  for (const ValueLocation& parameter : function.parameters) {
    if (parameter.slot != kNoSlot) all.set(parameter.slot, false);
  }
  std::map<Slot, int> candidates;
  for_each_unset_read(function, kernel, all, false, [&](const Instruction&, const Operand& from) {
    candidates[from.slot] = from.words();
  });
  return candidates;
}

}  // namespace

void find_unset_registers(Function& function, Kernel& kernel) {
  constexpr u64 kMostBits = u64{1} << 32;
  if (u64{kernel.slot_count - function.first_slot} * function.blocks.size() > kMostBits)
    return kernel.unsearched_functions.push_back(function.source->name);
  const std::map<Slot, int> candidates = find_candidates(function, kernel);
  if (candidates.empty()) return;
  RegisterSet at_start(function, kernel);
  for (const auto& [slot, words] : candidates) at_start.set(slot);

  std::vector<Slot> pending;
  std::multimap<Slot, Slot> sources;
  const auto note_read = [&](Instruction& instruction, const Operand& from) {
    if (passes_on(instruction)) {
      instruction.for_each_write([&](const Operand& to) { sources.emplace(to.slot, from.slot); });
    } else if (computes(instruction)) {
      instruction.unset_operands.push_back(&from);
      pending.push_back(from.slot);
    }
  };
  for_each_unset_read(function, kernel, at_start, true, note_read);

  for (RegisterSet reached(function, kernel); !pending.empty();) {
    const Slot slot = pending.back();
    pending.pop_back();
    if (reached.has(slot)) continue;
    reached.set(slot);
    for (auto [source, end] = sources.equal_range(slot); source != end; ++source)
      pending.push_back(source->second);
    for (int word = 0; at_start.has(slot) && word < candidates.at(slot); ++word)
      kernel.unset_slots.push_back(slot + word);
  }
}

}  // namespace tcsim::ir
