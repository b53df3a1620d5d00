#pragma once

#include <optional>
#include <vector>

#include "sim/machine/warp.h"

namespace tcsim::sim {

/// One of a CTA's sixteen barriers, or the cluster barrier. As on the chip, it counts whole warps.
class Barrier final : public Waitable {
 public:
  enum class Reduction { none, count, all, any };

  struct Arrival {
    std::optional<u32> warps{};  ///< The warps to expect. If absent, all that have not exited.
    Reduction reduction = Reduction::none;
    LaneMask lanes = 0;
    LaneMask votes = 0;
  };

  /// `live_warps` is the count, kept by the owner, of the warps that have not exited.
  Barrier(std::string name, const u32& live_warps)
      : name_(std::move(name)), live_warps_(live_warps) {}

  void arrive(Warp& warp, const Arrival& arrival);
  /// Call when a warp has exited. `had_arrived` is whether the warp has arrived in the current
  /// phase.
  void on_warp_exit(bool had_arrived);
  std::string describe() const override;
  /// The arrivals of the current phase, and of the previous one, for a deadlock's report.
  const std::vector<Actor>& arrivals() const { return arrivals_; }
  const std::vector<Actor>& last_arrivals() const { return last_arrivals_; }
  const std::string& name() const { return name_; }

 private:
  void release_if_complete();

  std::string name_;
  const u32& live_warps_;
  std::optional<u32> expected_;
  u32 arrived_ = 0;
  u32 threads_ = 0;
  u32 votes_ = 0;
  std::vector<Actor> arrivals_;
  std::vector<Actor> last_arrivals_;
  std::vector<std::pair<Warp*, Reduction>> reducers_;
};

}  // namespace tcsim::sim
