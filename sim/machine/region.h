// Regions of memory, and the fast path for a warp's access that stays within one region.
#pragma once

#include "sim/machine/cluster.h"
#include "sim/machine/memory.h"

namespace tcsim::sim {

/// An allocation, a CTA's shared memory, or another range that can be accessed. May be empty.
struct Region {
  Space space = Space::global;
  u64 address = 0;  ///< The first byte's address in the instruction's state space.
  u64 generic = 0;
  std::span<std::byte> bytes{};
  bool has_read_only = false;  ///< Whether kernels may not write some or all of the bytes.

  bool holds(u64 at, u64 count) const {
    return at - address <= bytes.size() && count <= bytes.size() - (at - address);
  }
};

inline Region shared_region(Warp& warp, Space space, u64 address) {
  const u64 rank = address >> kRankShift;
  const u32 first = warp.cta().first_shared_address;
  // A CTA's own window may also be named with no rank.
  const bool own = space == Space::shared || rank >= warp.cluster().ctas().size();
  Cta& cta = own ? warp.cta() : warp.cluster().ctas()[rank];
  const u64 base = (own && rank == 0 ? 0 : cta.shared_base()) + first;
  return {Space::shared, base, window_of(Space::shared) + cta.shared_base() + first,
          std::span(cta.shared).subspan(first)};
}

/// The block from malloc that an address in the heap is in or beside, or else an empty region.
Region heap_region(Grid& grid, u64 address);

/// The region that an address is in, or is probably meant to be in.
[[gnu::always_inline]] inline Region find_region(Warp& warp, int lane, Space space, u64 address) {
  u64 window = 0;
  if (space == Space::generic || space == Space::global) {
    const Space found = is_global(address) ? Space::global : space_of(address);
    // Compilers read const and __grid_constant__ objects with ld.global.nc.
    if (space == Space::generic || found == Space::constant || found == Space::param) {
      space = found;
      window = window_of(space);
    }
  }
  Grid& grid = warp.grid();
  if (space == Space::global) {
    const Allocation* allocation = grid.memory.near(address);
    if (allocation == nullptr) return {};
    if (allocation->address == grid.memory.heap_address) return heap_region(grid, address);
    return {Space::global, allocation->address, allocation->address, allocation->bytes,
            !allocation->read_only.empty()};
  }
  if (space == Space::shared || space == Space::cluster_shared) {
    Region region = shared_region(warp, space, address - window);
    region.address += window;
    return region;
  }
  return {space, window, window_of(space),
          space == Space::local      ? warp.stacks.bytes_of(lane)
          : space == Space::constant ? grid.constants
                                     : grid.parameters,
          space != Space::local};
}

/// An access that the fast path takes: every lane is aligned, in one region, and near the leader
/// (the lowest active lane).
struct NearAccess {
  Lanes offsets;              ///< From the leader's address, as s32. 0 for an inactive lane.
  std::byte* host = nullptr;  ///< The leader's bytes.
  u64 generic = 0;
  AddressShape shape = AddressShape::uniform;
  Space space = Space::global;
  bool is_announced = false;

  std::byte* operator[](int lane) const { return host + static_cast<s32>(offsets[lane]); }
};

/// Whether a read of global memory needs no event. `offset` is the leader's, in its allocation.
inline bool is_muted(const Cluster::MutedReads* muted, const NearAccess& read, u64 offset,
                     u32 bytes) {
  if (muted == nullptr || muted->bytes == nullptr) return muted != nullptr;
  if (read.shape != AddressShape::scattered)
    return muted->bytes->contains(offset,
                                  read.shape == AddressShape::uniform ? bytes : bytes * kWarpSize);
  return std::ranges::all_of(read.offsets, [&](s32 from_leader) {
    return muted->bytes->contains(offset + from_leader, bytes);
  });
}

/// Fills in `out` if the access is a NearAccess. Otherwise returns false, and the caller uses
/// locate(). In local memory, `out.generic` and the offsets hold for every lane, but `out.host`
/// only for the leader.
[[gnu::always_inline]] inline bool locate_near(Warp& warp, LaneMask lanes, const Address& address,
                                               const Access& access, NearAccess& out) {
  const int leader = std::countr_zero(lanes);
  const Lanes* words = &warp[address.base];
  const bool is_long = address.space == Space::generic || address.space == Space::global;
  const Lanes& high = words[address.wide ? 1 : 0];
  const u32 high_matters = address.wide && is_long ? ~0U : 0;
  const u32 first_low = words[0][leader];
  const u32 first_high = high[leader];
  u32 differing = 0;
  u32 far = 0;
  for (int lane = 0; lane < kWarpSize; ++lane) {
    const u32 is_on = (lanes & kLaneBits[lane]) != 0 ? ~0U : 0;
    differing |= out.offsets[lane] = (words[0][lane] - first_low) & is_on;
    far |= (high[lane] ^ first_high) & is_on;
  }
  u64 first = (first_low | u64{first_high & high_matters} << 32) + address.offset;
  if (!is_long) first = static_cast<u32>(first);
  const Region region = find_region(warp, leader, address.space, first);
  const bool writes = access.kind != AccessKind::read;
  const u64 size = region.space == Space::local ? warp.stacks.local_memory(lanes).least_bytes
                                                : region.bytes.size();
  const u64 offset = first - region.address;
  if ((far & high_matters) != 0 || offset > size || size - offset < access.bytes ||
      ((first | differing) & (access.alignment - 1)) != 0 || (writes && region.has_read_only))
    return false;
  out.shape = AddressShape::uniform;
  if (differing != 0) {
    // How far below and above the leader a lane may be, without leaving the region or wrapping.
    constexpr u64 kNear = 1 << 30;
    const auto below = static_cast<u32>(std::min(offset, std::min(u64{first_low}, +kNear)));
    const auto span = static_cast<u32>(
        below + std::min(size - offset - access.bytes, std::min(u64{~first_low}, +kNear)));
    const u32 step = access.bytes;
    u32 furthest = 0;
    u32 out_of_line = 0;
    for (u32 lane = 0; lane < kWarpSize; ++lane) {
      furthest = std::max(furthest, out.offsets[lane] + below);
      out_of_line |= out.offsets[lane] ^ lane * step;
    }
    if (furthest > span) return false;
    out.shape = out_of_line == 0 ? AddressShape::contiguous : AddressShape::scattered;
  }
  out.host = region.bytes.data() + offset;
  out.generic = region.generic + offset;
  out.space = region.space;
  Cluster& cluster = warp.cluster();

  out.is_announced =
      cluster.listener() != nullptr &&
      (region.space == Space::global
           ? writes || !is_muted(cluster.muted_reads(region.generic), out, offset, access.bytes)
           : region.space == Space::shared ||
                 (region.space == Space::local && warp.stacks.shadow.has_unwritten()));
  if (writes && region.space != Space::local)
    cluster.activity.note_write(region.space == Space::global);
  return warp.grid().has_fast_accesses;
}

/// Puts a weak access in the event stream, or in the shadow of local memory. Call it if
/// `near.is_announced`.
void announce_access(const Actor& actor, const NearAccess& near, const Access& access,
                     u64 source = 0);

}  // namespace tcsim::sim
