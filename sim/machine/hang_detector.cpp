#include "sim/machine/hang_detector.h"

#include "sim/machine/cluster.h"

namespace tcsim::sim {
namespace {

constexpr int kWatchRounds = 128;

/// Whether each lane of a warp is in a polling loop, or has been blocked throughout the watch.
bool only_waits(const Warp& warp) {
  LaneMask moving = warp.watch->ran();
  for (const Path& path : warp.paths) {
    const bool is_woken = path.state == Path::State::waiting && path.awaited->phase != path.phase;
    if (path.state == Path::State::ready || is_woken) moving |= path.lanes;
  }
  return (moving & ~warp.watch->polling()) == 0;
}

}  // namespace

/// A polling loop may store to shared or local memory, as long as it leaves the same bytes there.
u64 HangDetector::hash_of_own_memory() const {
  u64 hash = 0;
  const auto add = [&](std::span<const std::byte> bytes) {
    hash = 31 * hash + std::hash<std::string_view>()(
                           {reinterpret_cast<const char*>(bytes.data()), bytes.size()});
  };
  for (const Cta& cta : cluster_.ctas()) add(cta.shared);
  for (Warp& warp : cluster_.mutable_warps())
    for_lanes(warp.live(), [&](int lane) { add(warp.stacks.bytes_of(lane)); });
  return hash;
}

void HangDetector::begin_watch() {
  const u64 most_ops = 8192 + cluster_.steps() / 4096;
  for (Warp& warp : cluster_.mutable_warps())
    warp.watch = std::make_unique<LoopWatch>(warp.program(), most_ops);
  rounds_left_ = kWatchRounds;
  is_unchanged_ = true;
  has_polled_global_ = false;
  first_hash_ = hash_of_own_memory();
}

HangDetector::Hang HangDetector::examine() {
  has_polled_global_ |= cluster_.activity.spun_on_global;
  for (const Warp& warp : cluster_.warps()) {
    if (warp.watch->endless() != 0) return Hang::endless_loop;
    has_polled_global_ |= warp.watch->reads_global();
  }
  if (!is_unchanged_ || !std::ranges::all_of(cluster_.warps(), only_waits)) return Hang::not_proved;
  if (cluster_.advance_async() || hash_of_own_memory() != first_hash_) {
    on_change();
    return Hang::not_proved;
  }
  return has_polled_global_ ? Hang::polls_global : Hang::polls_cluster;
}

HangDetector::Hang HangDetector::after_round() {
  const Activity& activity = cluster_.activity;
  if (activity.changed) on_change();
  if (activity.spun || activity.stalled) ++quiet_rounds_;
  if (rounds_left_ == 0) {
    if (cluster_.steps() >= next_steps_) {
      next_steps_ = cluster_.steps() + std::min<u64>(cluster_.steps(), 1 << 28);
      begin_watch();
    } else if (quiet_rounds_ >= next_quiet_rounds_) {
      begin_watch();
    }
    return Hang::not_proved;
  }
  const Hang hang = examine();
  if (hang == Hang::not_proved && --rounds_left_ != 0) return hang;
  if (hang == Hang::not_proved && quiet_rounds_ >= next_quiet_rounds_)
    next_quiet_rounds_ = 2 * quiet_rounds_;
  rounds_left_ = 0;
  for (Warp& warp : cluster_.mutable_warps()) warp.watch.reset();
  return hang;
}

}  // namespace tcsim::sim
