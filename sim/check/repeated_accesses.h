// A loop may make the same weak access again and again, as in `c[i] += x`. While its warp runs on
// with no synchronisation, the shadow memory already stands for each repeat, so it need not be
// checked (as in RedCard, Flanagan and Freund, ECOOP 2013).
#pragma once

#include "sim/check/shadow.h"
#include "sim/machine/warp.h"

namespace tcsim::sim {

class RepeatedAccesses {
 public:
  /// Call for any event other than a weak access, and when a warp's turn ends.
  void forget() { ++window_; }

  bool contains(const LaneAccessEvent& event) const {
    const Entry& entry = entries_[index_of(event)];
    return entry.key == key_of(event) && entry.has_addresses && entry.addresses == event.addresses;
  }

  /// Remembers an access that has been checked, and whose result did not depend on its values.
  void add(const LaneAccessEvent& event) {
    if (event.actor.async_id != 0 || is_strong(event)) return forget();
    // Such a load can race with its own thread.
    if (event.actor.instruction().memory.non_coherent) return;
    Entry& entry = entries_[index_of(event)];
    // Most accesses never repeat, so all the addresses are kept only from the second time on.
    const Key key = key_of(event);
    entry.has_addresses = std::exchange(entry.key, key) == key;
    if (entry.has_addresses) entry.addresses = event.addresses;
  }

 private:
  static constexpr std::size_t kEntries = 16;

  struct Key {
    u64 first_address = 0;
    const Op* op = nullptr;
    u64 window = 0;
    u64 converged_at = 0;
    LaneMask lanes = 0;
    bool operator==(const Key&) const = default;
  };
  struct Entry {
    Key key;
    bool has_addresses = false;
    LaneAddresses addresses{};
  };

  Key key_of(const LaneAccessEvent& event) const {
    const Actor& actor = event.actor;
    return {event.addresses[0], actor.op, window_, actor.warp->converged_at(), actor.lanes};
  }
  static std::size_t index_of(const LaneAccessEvent& event) {
    return std::bit_cast<std::uintptr_t>(event.actor.op) / sizeof(Op) % kEntries;
  }

  std::array<Entry, kEntries> entries_;
  u64 window_ = 0;
};

}  // namespace tcsim::sim
