#include "sim/machine/warpgroup_log.h"

#include <fmt/format.h>

namespace tcsim::sim {

WarpgroupLog::Entry WarpgroupLog::add(const Entry& entry) {
  const Warp& warp = *entry.actor.warp;
  if (warpgroups_.empty()) {
    const u64 warps = ceil_div<u64>(volume(warp.grid().geometry.block), kWarpSize);
    for (u64 first = 0; first < warps; first += kWarpgroupWarps)
      warpgroups_.push_back({std::vector<u64>(std::min<u64>(kWarpgroupWarps, warps - first))});
  }
  Warpgroup& group = warpgroups_[warp.index() / kWarpgroupWarps];
  const u64 position = group.counts[warp.index() % kWarpgroupWarps]++ - group.finished;
  if (position == group.unfinished.size()) group.unfinished.push_back(entry);
  const Entry first = group.unfinished[position];
  if (std::ranges::min(group.counts) > group.finished) {
    group.unfinished.pop_front();
    ++group.finished;
  }
  return first;
}

bool WarpgroupLog::is_ahead(const Warp& warp) const {
  if (warpgroups_.empty()) return false;
  const Warpgroup& group = warpgroups_[warp.index() / kWarpgroupWarps];
  return group.counts[warp.index() % kWarpgroupWarps] > group.finished;
}

void WarpgroupLog::finish() const {
  for (const auto& [counts, finished, unfinished] : warpgroups_) {
    if (unfinished.empty()) continue;
    const Actor& actor = unfinished.front().actor;
    std::vector<std::size_t> absent;
    for (std::size_t i = 0; i < counts.size(); ++i) {
      if (counts[i] == finished)
        absent.push_back(actor.warp->index() / kWarpgroupWarps * kWarpgroupWarps + i);
    }
    report(actor, "divergence/warpgroup",
           fmt::format("only part of a warpgroup executes this {}: not warp{} {}",
                       actor.instruction().mnemonic, absent.size() == 1 ? "" : "s",
                       fmt::join(absent, ", ")));
  }
}

}  // namespace tcsim::sim
