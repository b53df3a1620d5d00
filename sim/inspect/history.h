// All that one cluster did, in the order of issue, for following values back.
#pragma once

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
  std::vector<Moment> links;  ///< The first is where it starts.
  std::optional<u32>
      last_step;  ///< An MMA or a constant that wrote the last, which otherwise is an input.
};

class History {
 public:
  explicit History(const Program& program) : program_(program) {}

  /// A listener that fills it in. Throws UnsupportedError if the cluster does too much.
  std::unique_ptr<Listener> recorder(Cluster& cluster);

  u32 end() const { return static_cast<u32>(steps_.size()); }
  const Step& operator[](u32 time) const { return steps_[time]; }
  std::optional<u32> writer_of(const Moment& moment) const;
  /// To the nearest MMA that the value depends on, or else to the nearest input.
  Trail trail_from(const Moment& start) const;

 private:
  class Recorder;

  struct Write {
    u32 time;
    u16 bytes;  ///< Of a chunk of 16.
  };

  static u64 chunk_of(const Place& place) {
    return place.at / 16 ^ u64 { place.thread } << 48;
  }

  const Program& program_;
  std::deque<Step> steps_;
  std::vector<std::vector<u32>> register_writes_;  ///< By warp and slot.
  std::unordered_map<u64, std::vector<Write>> memory_writes_;
};

}  // namespace tcsim::sim
