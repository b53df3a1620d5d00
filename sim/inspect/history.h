// Every instruction that one cluster ran, in the order of issue, for following values back.
#pragma once

#include "sim/flow/write_log.h"
#include "sim/inspect/step.h"

namespace tcsim::sim {

/// A place, just before the step with this number.
struct Moment {
  Place place;
  u32 time = 0;
  auto operator<=>(const Moment&) const = default;  // NOLINT(modernize-use-nullptr)
};

/// The way back from a moment. Each link is the moment at which the step before it read the value.
struct Trail {
  std::vector<Moment> links;  ///< The first is the moment that was asked about.
  /// The MMA or the constant that wrote the last link. Empty if that link is an input.
  std::optional<u32> last_step;
};

class History {
 public:
  explicit History(const Program& program) : program_(program) {}

  /// A listener that fills in the history. Throws UnsupportedError if the cluster does too much.
  std::unique_ptr<Listener> recorder(Cluster& cluster);

  u32 end() const { return static_cast<u32>(steps_.size()); }
  const Step& operator[](u32 time) const { return steps_[time]; }
  std::optional<u32> writer_of(const Moment& moment) const;
  /// The trail to the nearest MMA that the value depends on, or else to the nearest input.
  Trail trail_from(const Moment& start) const;

 private:
  class Recorder;

  const Program& program_;
  std::deque<Step> steps_;
  std::vector<std::vector<u32>> register_writes_;  ///< Times, for each warp and slot.
  flow::WriteLog memory_writes_;
};

}  // namespace tcsim::sim
