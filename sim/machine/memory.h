// From device addresses to host bytes. Every access is checked against its allocation.
#pragma once

#include "sim/machine/warp.h"

namespace tcsim::sim {

struct Access {
  AccessKind kind = AccessKind::read;
  u32 bytes = 0;
  u32 alignment = bytes;
};

/// Where an address leads: the host's bytes, and their generic address.
struct Located {
  std::byte* host = nullptr;
  u64 generic = 0;
};

LaneAddresses addresses_of(const Warp& warp, const Address& address);
inline u64 address_of(const Warp& warp, const Address& address, int lane) {
  return warp.read(address.base, address.wide ? 2 : 1, lane) + address.offset;
}

/// Checks one lane's access, and faults if it is out of bounds or misaligned. It sends no event.
Located locate(Warp& warp, int lane, Space space, u64 address, const Access& access);

/// The bytes of each lane of an access.
struct LocatedLanes {
  mutable LanePointers host;  ///< A listener may redirect a read, as LaneAccessEvent says.
  LaneAddresses generic;
  AddressShape shape;
  Space space;  ///< Valid unless the shape is mixed.

  std::byte* operator[](int lane) const { return host[lane]; }
};

/// locate() for several lanes. `lanes` must not be empty.
LocatedLanes locate(Warp& warp, LaneMask lanes, Space space, const LaneAddresses& addresses,
                    const Access& access);

/// Puts an access that the actor is about to make in the event stream.
void announce_access(const Actor& actor, const LocatedLanes& located, const Access& access,
                     u64 source = 0);

/// Locates an access that the warp is about to make, and announces it.
inline LocatedLanes begin_access(Warp& warp, LaneMask lanes, Space space,
                                 const LaneAddresses& addresses, const Access& access) {
  LocatedLanes located = locate(warp, lanes, space, addresses, access);
  announce_access(warp.actor(lanes), located, access);
  return located;
}
inline LocatedLanes begin_access(Warp& warp, LaneMask lanes, const Address& address,
                                 const Access& access) {
  return begin_access(warp, lanes, address.space, addresses_of(warp, address), access);
}

/// Returns the lock to hold from before begin_access until a strong access has been made.
std::unique_lock<std::mutex> lock_strong_access(const Warp& warp, const Address& address);

/// How many of the range's bytes lie past the end of their allocation, or 0 if 16 or more do.
u32 bytes_in_padding(const Grid& grid, u64 address, u32 bytes);

/// The mbarrier at an address, which need not have been initialised.
Mbarrier& mbarrier_at(Warp& warp, int lane, Space space, u64 address);
/// The mbarrier at an address. Faults unless the mbarrier has been initialised.
Mbarrier& find_mbarrier(Warp& warp, int lane, Space space, u64 address);
inline Mbarrier& find_mbarrier(Warp& warp, int lane, const Address& address) {
  return find_mbarrier(warp, lane, address.space, address_of(warp, address, lane));
}

}  // namespace tcsim::sim
