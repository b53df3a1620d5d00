#pragma once

#include "sim/machine/program.h"

namespace tcsim::sim {

/// Recognises a spin-wait: a loop whose atomic or volatile reads see the same values twice in a
/// row. Such a loop is waiting for another thread, which must then be given a turn.
class SpinDetector {
 public:
  enum class Spin { none, on_shared, on_global };

  /// `digest` is a hash of what the read saw.
  void poll(u64 digest, bool is_global) {
    polled_ = (polled_ ^ digest) * 0x9e37'79b9'7f4a'7c15 | 1;
    polled_global_ |= is_global;
  }
  bool has_polled() const { return polled_ != 0; }

  /// Call when `lanes` branch backwards.
  Spin end_iteration(LaneMask lanes) {
    const u64 digest = std::exchange(polled_, 0);
    const bool is_global = std::exchange(polled_global_, false);
    if (std::exchange(last_polled_.at(std::countr_zero(lanes)), digest) != digest)
      return Spin::none;
    return is_global ? Spin::on_global : Spin::on_shared;
  }

  /// A lane's latest strong read, for a deadlock's report.
  struct Read {
    const Op* op = nullptr;
    u64 address = 0;
  };
  std::array<Read, kWarpSize> last_reads{};

 private:
  u64 polled_ = 0;  ///< A hash of this iteration's reads; 0 if there were none.
  bool polled_global_ = false;
  std::array<u64, kWarpSize> last_polled_{};  ///< Kept for each path by its first lane.
};

}  // namespace tcsim::sim
