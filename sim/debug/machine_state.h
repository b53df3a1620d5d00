// What a paused machine holds, and what its warps are doing.
#pragma once

#include "sim/inspect/step.h"

namespace tcsim::sim {

/// The bits at a place in any memory or register. `cluster` may be null for global memory.
u64 read_bits(const Dispatch& dispatch, Cluster* cluster, const Place& place, int bits);

/// The lanes of a warp that run next, and their instruction or the one that they wait at. Empty if
/// the warp has exited. `paused` is the step that the replay is paused before.
std::optional<Actor> position_of(const Warp& warp, const StepEvent& paused);

/// The instructions of a lane's open calls and then `at`, the outermost first.
std::vector<const ir::Instruction*> call_path(Warp& warp, int lane, const ir::Instruction& at);

/// A site for each group of lanes in the cluster, whose note says what the lanes wait for.
std::vector<Site> describe_warps(const StepEvent& paused);

/// A site for each asynchronous operation in flight.
std::vector<Site> describe_async_work(Cluster& cluster);

struct MbarrierState {
  std::string name;   ///< "the mbarrier at 0x400 (full+8)"
  std::string phase;  ///< With its arrivals and bytes.
  std::vector<Site> waiters;
};

std::vector<MbarrierState> describe_mbarriers(const Cluster& cluster);

/// A variable's name in the source, also if it is a function's static variable.
std::string source_name(const ptx::Variable& variable);

}  // namespace tcsim::sim
