// Which bytes of a warp's local memory were never written. Lanes nearly always use the same local
// address, so the shadow is one lane mask for each address, and most accesses cost a few words.
#pragma once

#include <vector>

#include "sim/machine/events.h"

namespace tcsim::sim {

class LocalShadow {
 public:
  /// False once every byte has been written, and in an unchecked run. Accesses then cost nothing.
  bool has_unwritten() const { return unwritten_addresses_ != 0; }

  /// Marks new stack space of some lanes as never written.
  void allocate(LaneMask lanes, u64 address, u64 bytes) {
    if (unwritten_.size() < address + bytes) unwritten_.resize(address + bytes);
    for (LaneMask& entry : std::span(unwritten_).subspan(address, bytes)) {
      unwritten_addresses_ += entry == 0 ? 1 : 0;
      entry |= lanes;
    }
  }

  void write(LaneMask lanes, u64 address, u64 bytes) {
    if (!has_unwritten()) return;
    for (LaneMask& entry : std::span(unwritten_).subspan(address, bytes)) {
      unwritten_addresses_ -= entry != 0 && (entry & ~lanes) == 0 ? 1 : 0;
      entry &= ~lanes;
    }
  }

  /// The lanes that have not written all of these bytes.
  LaneMask unwritten_lanes(u64 address, u64 bytes) const {
    LaneMask lanes = 0;
    for (const LaneMask entry : std::span(unwritten_).subspan(address, bytes)) lanes |= entry;
    return lanes;
  }

 private:
  std::vector<LaneMask> unwritten_;
  u64 unwritten_addresses_ = 0;  ///< How many entries of `unwritten_` are not 0.
};

/// Follows an access that the actor's lanes make at one local address, and notes a read of bytes
/// that were never written.
void track_local_access(const Actor& actor, AccessKind kind, u64 address, u32 bytes);

}  // namespace tcsim::sim
