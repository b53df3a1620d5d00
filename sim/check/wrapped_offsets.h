// Finds addresses whose offset overflowed 32 bits, also where the access still lands in its buffer.
//
// Beside each register, the listener keeps what the value would exceed it by if integer arithmetic
// had 64 bits. An access is wrong if that excess is not zero, and the address with the excess added
// lies in the same buffer. Overflows that cancel, and hashes that wrap on purpose, are therefore no
// error.
#pragma once

#include "sim/machine/events.h"
#include "sim/machine/grid.h"
#include "sim/rules/finding_set.h"

namespace tcsim::sim {

/// Whether a parameter points into a buffer so large that an offset into it can overflow 31 bits.
bool has_huge_buffer(const Dispatch& dispatch);

/// A listener for an observed program. Use it on one host thread.
std::unique_ptr<Listener> make_wrap_checker(FindingSet& findings);

}  // namespace tcsim::sim
