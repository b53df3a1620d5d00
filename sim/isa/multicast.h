// The .multicast::cluster modifier of bulk copies, tcgen05.commit and mbarrier instructions.
#pragma once

#include "sim/isa/decoder.h"

namespace tcsim::sim {

/// The operand that says which CTAs of the cluster an instruction acts on.
class MulticastMask {
 public:
  static constexpr std::string_view kWide = "multicast::cluster::32b";

  MulticastMask() = default;
  /// Takes the modifier and operand `index`, if the instruction has the modifier.
  MulticastMask(Decoder& d, std::size_t index);

  explicit operator bool() const { return slot_ != kNoSlot; }
  /// A bit for each CTA that the lane names, or for the CTA `alone` if there is no multicast.
  /// Faults if the cluster has no such CTA.
  u32 ranks(const Warp& warp, int lane, u32 alone) const;

 private:
  Slot slot_ = kNoSlot;
  int bits_ = 16;
};

}  // namespace tcsim::sim
