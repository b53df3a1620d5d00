// The words that findings use for instructions and memory.
#pragma once

#include "sim/machine/events.h"

namespace tcsim::sim {

/// "a TMA load"
std::string describe_op(const Op& op);
/// "shared memory"
std::string_view describe_memory(u64 address);
/// "bytes 0x400..0x4ff", or the like for TMEM and for a buffer.
std::string describe_bytes(const Warp& warp, u64 address, u64 count);
/// "reads", or with `continuous` "reading".
std::string_view describe_access(AccessKind kind, bool continuous);

/// Notes a read of shared memory, TMEM or global memory that was never written. Returns the byte to
/// put there, if this run poisons the instruction.
std::optional<std::byte> note_unwritten_read(const Actor& actor, u64 address);

}  // namespace tcsim::sim
