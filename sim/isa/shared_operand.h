// What wgmma and tcgen05 do when they are issued with an operand in shared memory.
#pragma once

#include "ref/mma/shared_operand.h"
#include "sim/machine/cluster.h"

namespace tcsim::sim {

/// Faults if the descriptor leads outside `cta`'s shared memory. Otherwise tells the listener, if
/// there is one, what `actor` will read. `name` is "A" or "B".
void begin_operand_read(const Actor& actor, const Cta& cta, const ref::SharedOperand& operand,
                        std::string_view name, bool is_a = false);

}  // namespace tcsim::sim
