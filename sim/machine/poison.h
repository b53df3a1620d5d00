// What a program's fresh allocations hold. A card leaves old data there, so zeros would hide a
// missing write from the program's own check.
#pragma once

#include "sim/machine/global_memory.h"

namespace tcsim::sim {

/// A NaN as f16, bf16, f32 and f64, and far out of range as an index. No arithmetic produces it.
constexpr u32 kPoisonWord = 0x7ffa'7fd5;

/// Fills the private mapping of an allocation with kPoisonWord. The pages of a large allocation are
/// copy-on-write, so they cost nothing until they are written.
void fill_with_poison(std::span<std::byte> pages);

/// The host's stores to managed and pinned memory are not tracked. This tells them by their effect:
/// it returns whether the bytes are such memory, and none of the aligned words around them still
/// holds the poison.
bool host_has_written(const Allocation& allocation, u64 offset, u64 count);

/// The first run of bytes in a range that nothing has written, as an offset and a count.
std::optional<std::pair<u64, u64>> find_unwritten(const Allocation& allocation, u64 offset,
                                                  u64 count);

}  // namespace tcsim::sim
