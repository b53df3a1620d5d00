// Events in words, for `--timeline`, `--trace` and the debugger.
#pragma once

#include "sim/machine/events.h"

namespace tcsim::sim {

/// "128 bytes expected"
std::string describe_mbarrier_event(const SyncEvent& event);
/// "wgmma"
std::string_view name(AsyncUnit unit);

}  // namespace tcsim::sim
