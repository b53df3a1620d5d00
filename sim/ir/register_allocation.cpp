// Linear scan (Poletto and Sarkar, 1999). Compilers use a new register for every value, so a warp's
// file would be far larger than the host's caches.
#include <numeric>

#include "sim/ir/passes.h"

namespace tcsim::ir {
namespace {

/// The instructions from a register's first mention to its last, both included.
struct Interval {
  Slot slot = kNoSlot;
  u32 words = 0;
  u32 first = 0;
  u32 last = 0;
  u32 block = 0;
  bool is_local = false;  ///< Written before it is read, and all within one block.
  bool is_pinned = false;
};

/// For each instruction, the end of the loop that contains it. Loops that overlap count as one.
std::vector<u32> find_loop_ends(const Function& function) {
  const auto count = static_cast<u32>(function.instructions.size());
  std::vector<u32> ends(count);
  std::iota(ends.begin(), ends.end(), 0);
  for (u32 i = 0; i < count; ++i) {
    for (const u32 target : function.instructions[i].targets)
      ends[target] = std::max(ends[target], i);
  }
  for (u32 first = 0, last = 0; first < count; first = ++last) {
    for (u32 i = first; i <= last; ++i) last = std::max(last, ends[i]);
    std::fill(&ends[first], &ends[last] + 1, last);
  }
  return ends;
}

std::vector<Interval> find_intervals(const Function& function) {
  std::vector<Interval> intervals(function.end_slot - function.first_slot);
  for (const BasicBlock& block : function.blocks) {
    for (u32 i = block.first; i < block.end; ++i) {
      const Instruction& instruction = function.instructions[i];
      const auto mention = [&](const Operand& operand, bool defines) {
        Interval& interval = intervals[operand.slot - function.first_slot];
        if (interval.slot == kNoSlot)
          interval = {operand.slot, static_cast<u32>(operand.words()), i, i, block.first, defines};
        interval.last = i;
        interval.is_local &= interval.block == block.first;
        interval.is_pinned |= operand.in_flight;
      };
      instruction.for_each_read([&](const Operand& operand) { mention(operand, false); });
      instruction.for_each_write(
          [&](const Operand& operand) { mention(operand, !instruction.is_guarded()); });
    }
  }
  for (const auto* locations : {&function.parameters, &function.results}) {
    for (const ValueLocation& location : *locations) {
      for (u32 word = 0; location.slot != kNoSlot && 4 * word < location.bytes; ++word)
        intervals[location.slot + word - function.first_slot].is_pinned = true;
    }
  }
  std::erase_if(intervals,
                [](const Interval& each) { return each.slot == kNoSlot || each.is_pinned; });
  const std::vector<u32> loop_ends = find_loop_ends(function);
  for (Interval& interval : intervals) {
    if (interval.is_local) continue;
    interval.first = 0;  // The register must keep its first value on a path that never writes it.
    interval.last = loop_ends[interval.last];
  }
  return intervals;
}

void share_places(const Function& function, Kernel& kernel) {
  std::vector<Interval> intervals = find_intervals(function);
  std::erase_if(intervals,
                [&](const Interval& each) { return kernel.aliases.contains(each.slot); });
  std::ranges::stable_sort(intervals, {}, &Interval::first);
  std::multimap<u32, const Interval*> live;  // Keyed by last instruction.
  std::map<u32, std::vector<u32>> vacant;    // Free places, keyed by size in words.
  for (const Interval& interval : intervals) {
    for (; !live.empty() && live.begin()->first < interval.first; live.erase(live.begin()))
      vacant[live.begin()->second->words].push_back(kernel.places[live.begin()->second->slot]);
    std::vector<u32>& fitting = vacant[interval.words];
    if (fitting.empty())
      fitting.push_back(std::exchange(kernel.place_count, kernel.place_count + interval.words));
    std::iota(&kernel.places[interval.slot], &kernel.places[interval.slot] + interval.words,
              fitting.back());
    fitting.pop_back();
    live.emplace(interval.last, &interval);
  }
}

}  // namespace

void allocate_registers(Kernel& kernel, bool shares) {
  kernel.places.assign(kernel.slot_count, kNoSlot);
  for (const Function& function : kernel.functions) {
    if (shares) share_places(function, kernel);
  }
  for (Slot slot = 0; slot < kernel.slot_count; ++slot) {
    if (kernel.places[slot] == kNoSlot && !kernel.aliases.contains(slot))
      kernel.places[slot] = kernel.place_count++;
  }
  for (const auto& [slot, constant] : kernel.aliases) kernel.places[slot] = kernel.places[constant];
}

}  // namespace tcsim::ir
