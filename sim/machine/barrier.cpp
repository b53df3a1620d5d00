#include "sim/machine/barrier.h"

namespace tcsim::sim {

void Barrier::arrive(Warp& warp, const Arrival& arrival) {
  const u32 wanted = arrival.warps.value_or(live_warps_);
  if (arrived_ == 0) {
    expected_ = arrival.warps;
  } else if (expected_ && arrival.warps && wanted != *expected_) {
    warp.report("protocol/barrier-counts-differ", arrival.lanes,
                fmt::format("this warp expects {} threads at {}, but those already there expect {}",
                            wanted * kWarpSize, name_, *expected_ * kWarpSize));
  }
  ++arrived_;
  arrivals_.push_back(warp.actor(arrival.lanes));
  threads_ += std::popcount(arrival.lanes);
  votes_ += std::popcount(arrival.votes);
  if (arrival.reduction != Reduction::none) reducers_.emplace_back(&warp, arrival.reduction);
  release_if_complete();
}

void Barrier::on_warp_exit(bool had_arrived) {
  if (had_arrived) --arrived_;
  release_if_complete();
}

void Barrier::release_if_complete() {
  if (arrived_ == 0 || arrived_ < expected_.value_or(live_warps_)) return;
  for (const auto& [warp, reduction] : reducers_) {
    const bool holds = reduction == Reduction::all ? votes_ == threads_ : votes_ != 0;
    warp->barrier.result = reduction == Reduction::count ? votes_ : static_cast<u32>(holds);
  }
  reducers_.clear();
  last_arrivals_.swap(arrivals_);
  arrivals_.clear();
  arrived_ = threads_ = votes_ = 0;
  ++phase;
}

std::string Barrier::describe() const {
  return fmt::format("{}, where {} of {} threads have arrived", name_, arrived_ * kWarpSize,
                     expected_.value_or(live_warps_) * kWarpSize);
}

}  // namespace tcsim::sim
