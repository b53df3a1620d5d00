#include "sim/machine/memory.h"

#include <thread>

#include "sim/machine/region.h"
#include "sim/machine/vectorize.h"

namespace tcsim::sim {
namespace {

bool is_in_heap(const Warp& warp, const Region& region) {
  return region.generic - warp.grid().memory.heap_address < Heap::kAddressBytes;
}

std::string describe(const Warp& warp, const Region& region) {
  if (is_in_heap(warp, region)) return "a block from malloc";
  switch (region.space) {
    case Space::shared:
      return "the CTA's shared memory";
    case Space::local:
      return "the thread's local memory";
    case Space::constant:
      return "constant memory";
    case Space::param:
      return "the kernel's parameter block";
    default:
      return warp.grid().memory.near(region.generic)->description;
  }
}

std::string describe(const Warp& warp, int lane, const Access& access) {
  constexpr std::array<std::string_view, 3> kVerbs{"reads", "writes", "updates"};
  return fmt::format("thread {} {} {} byte{}", to_string(warp.thread(lane)),
                     kVerbs.at(static_cast<std::size_t>(access.kind)), access.bytes,
                     access.bytes == 1 ? "" : "s");
}

/// A card maps memory in pages of this size.
constexpr u64 kCardPageBytes = 2 << 20;

bool is_far_from(const Region& region, u64 address) {
  return address + kCardPageBytes - region.address > region.bytes.size() + 2 * kCardPageBytes;
}

std::string describe_overrun(const Warp& warp, int lane, const Region& region, u64 address,
                             const Access& access) {
  return fmt::format("{} at offset {} of {}, which has {} bytes", describe(warp, lane, access),
                     static_cast<s64>(address - region.address), describe(warp, region),
                     region.bytes.size());
}

/// If the launch may go on after an access outside `region`, reports the access, and returns the
/// bytes that stand for the buffer's surroundings. See GlobalMemory::overrun_address.
std::optional<Region> survive_overrun(Warp& warp, int lane, const Region& region, u64 address,
                                      const Access& access) {
  constexpr u32 kWidestAccess = 32;
  const GlobalMemory& memory = warp.grid().memory;
  const bool is_wholly_outside =
      !region.holds(address, 1) && !region.holds(address + access.bytes - 1, 1);
  if (memory.overrun_address == 0 || region.space != Space::global || region.generic == 0 ||
      is_in_heap(warp, region) || is_far_from(region, address) || !is_wholly_outside ||
      access.bytes > kWidestAccess || address % access.bytes != 0)
    return std::nullopt;
  const RuleId rule("out-of-bounds/buffer");
  const Actor actor = warp.actor(lane_bit(lane));
  if (warp.cluster().broken_rules.emplace(actor.op, &*rule).second) {
    warp.cluster().findings.add(make_finding(
        rule, describe_overrun(warp, lane, region, address, access), {site_of(actor)}));
  }
  // Each buffer has a window of its own, so that overruns of two buffers do not seem to race.
  constexpr u64 kWindow = 2 * kCardPageBytes;
  const u64 offset = nearest_allocation(region.generic) * kWindow % GlobalMemory::kOverrunBytes +
                     address % kWindow;
  return Region{Space::global, address, memory.overrun_address + offset,
                memory.near(memory.overrun_address)->bytes.subspan(offset, access.bytes)};
}

[[noreturn]] void fail(Warp& warp, int lane, const Region& region, u64 address,
                       const Access& access) {
  const LaneMask lanes = lane_bit(lane);
  const std::string what = describe(warp, lane, access);
  if (region.generic == 0) {
    const bool is_shared = space_of(address) == Space::cluster_shared;
    warp.fault("out-of-bounds/no-buffer", lanes,
               fmt::format("{} at address {:#x}, which is in no buffer", what, address),
               is_shared
                   ? "this is a generic address of shared memory, but the instruction says .global"
               : warp.grid().memory.was_freed(address)
                   ? "the buffer that was there has been freed; keep it until the kernel has ended"
               : address < kWindowBytes
                   ? "is the pointer null, cut to 32 bits, or a shared address that lacks its cvta?"
                   : "");
  }
  if (is_in_heap(warp, region) && region.bytes.empty()) {
    warp.fault(
        "out-of-bounds/freed-block", lanes,
        fmt::format("{} at address {:#x}, which is in the heap but in no live block from malloc",
                    what, address));
  }
  if (!region.holds(address, access.bytes)) {
    warp.fault(
        region.space == Space::shared  ? RuleId("out-of-bounds/shared")
        : is_in_heap(warp, region)     ? RuleId("out-of-bounds/heap-block")
        : is_far_from(region, address) ? RuleId("out-of-bounds/no-buffer")
                                       : RuleId("out-of-bounds/buffer"),
        lanes, describe_overrun(warp, lane, region, address, access),
        address < region.address && region.holds(address + (u64{1} << 32), 1)
            ? "the place 2^32 bytes further on is inside, so a 32-bit offset may have wrapped"
            : "");
  }
  const std::string where =
      fmt::format("{} at offset {} of {}", what, static_cast<s64>(address - region.address),
                  describe(warp, region));
  if (address % access.alignment != 0) {
    warp.fault("misaligned/address", lanes,
               fmt::format("{}, which is not aligned to {} bytes", where, access.alignment));
  }
  warp.fault("out-of-bounds/read-only", lanes, fmt::format("{}, which is read-only", where));
}

bool allows(const Warp& warp, const Region& region, u64 address, const Access& access) {
  if (!region.holds(address, access.bytes) || (address & (access.alignment - 1)) != 0) return false;
  return access.kind == AccessKind::read || !region.has_read_only ||
         (region.space == Space::global &&
          !warp.grid().memory.near(address)->is_read_only(address, access.bytes));
}

Region checked_region(Warp& warp, int lane, Space space, u64 address, const Access& access) {
  const Region region = find_region(warp, lane, space, address);
  if (!allows(warp, region, address, access)) {
    if (const auto beside = survive_overrun(warp, lane, region, address, access)) return *beside;
    fail(warp, lane, region, address, access);
  }
  if (access.kind == AccessKind::write && region.space != Space::local)
    warp.cluster().activity.note_write(region.space == Space::global);
  return region;
}

/// Fills in `out`, and returns whether every lane's access is aligned and within the region.
bool locate_all(const Region& region, const LaneAddresses& addresses, LaneMask lanes, u64 mask,
                const Access& access, LocatedLanes& out) {
  return vectorized([&, lanes, mask]() TCSIM_INLINED {
    const u64 last = region.bytes.size() - access.bytes;
    const u64 base = region.address;
    const u64 generic = region.generic;
    const u64 bytes = access.bytes;
    const auto host = reinterpret_cast<u64>(region.bytes.data());
    const u64 leader = addresses[std::countr_zero(lanes)];
    u64 outside = 0;
    u64 differing = 0;
    u64 out_of_line = 0;
    u64 in_line = leader;
    for (u64 lane = 0; lane < kWarpSize; ++lane, in_line += bytes) {
      const u64 address = leader ^ ((addresses[lane] ^ leader) & (0 - (u64{lanes} >> lane & 1)));
      const u64 offset = (address & mask) - base;
      outside |= offset | (last - offset);
      differing |= address ^ leader;
      out_of_line |= address ^ in_line;
      out.host[lane] = std::bit_cast<std::byte*>(host + offset);
      out.generic[lane] = generic + offset;
    }
    out.shape = differing == 0     ? AddressShape::uniform
                : out_of_line == 0 ? AddressShape::contiguous
                                   : AddressShape::scattered;
    return outside >> 63 == 0 && (differing & (access.alignment - 1)) == 0;
  });
}

/// locate_all for local memory, where each lane has a region of its own.
bool locate_all_local(const CallStacks::LocalMemory& local, Region region,
                      const LaneAddresses& addresses, LaneMask lanes, u64 mask,
                      const Access& access, LocatedLanes& out) {
  region.bytes = region.bytes.first(local.least_bytes);
  return vectorized([&, lanes, mask]() TCSIM_INLINED {
    if (local.least_bytes < access.bytes ||
        !locate_all(region, addresses, lanes, mask, access, out))
      return false;
    for (int lane = 0; lane < kWarpSize; ++lane)
      out.host[lane] = std::bit_cast<std::byte*>(std::bit_cast<u64>(local.bases[lane]) +
                                                 (out.generic[lane] - region.generic));
    out.shape = AddressShape::scattered;
    return true;
  });
}

/// track_local_access for each lane whose generic address is a local one.
template <class AddressOf>
void track_local_lanes(Actor actor, const Access& access, AddressOf generic_address) {
  for_lanes(actor.lanes, [&](int lane) {
    actor.lanes = lane_bit(lane);
    if (const u64 address = generic_address(lane) - window_of(Space::local); address < kWindowBytes)
      track_local_access(actor, access.kind, address, access.bytes);
  });
}

/// Generic and global addresses have 64 bits, and those of the other spaces 32.
u64 address_mask(Space space) {
  return low_bits(space == Space::generic || space == Space::global ? 64 : 32);
}

}  // namespace

LaneAddresses addresses_of(const Warp& warp, const Address& address) {
  return vectorized([&]() TCSIM_INLINED {
    const Lanes& low = warp[address.base];
    const Lanes& high = warp[address.wide ? address.base + 1 : address.base];
    const u64 high_mask = address.wide ? ~u64{0} : 0;
    LaneAddresses addresses;
    for (int lane = 0; lane < kWarpSize; ++lane) {
      addresses[lane] = (low[lane] | (u64{high[lane]} << 32 & high_mask)) + address.offset;
    }
    return addresses;
  });
}

Region heap_region(Grid& grid, u64 address) {
  const Allocation& heap = *grid.memory.near(address);
  const std::lock_guard lock(grid.heap_mutex);
  const ByteRange block = grid.memory.heap.block_near(address - heap.address).value_or(ByteRange{});
  return {Space::global, heap.address + block.at, heap.address + block.at,
          heap.bytes.subspan(block.at, block.bytes)};
}

Located locate(Warp& warp, int lane, Space space, u64 address, const Access& access) {
  address &= address_mask(space);
  const Region region = checked_region(warp, lane, space, address, access);
  return {region.bytes.data() + (address - region.address),
          region.generic + (address - region.address)};
}

LocatedLanes locate(Warp& warp, LaneMask lanes, Space space, const LaneAddresses& addresses,
                    const Access& access) {
  LocatedLanes out;  // NOLINT(*-member-init)
  const u64 mask = address_mask(space);
  const int leader = std::countr_zero(lanes);
  Region region = checked_region(warp, leader, space, addresses[leader] & mask, access);
  out.space = region.space;
  const bool needs_each_lane = region.has_read_only && access.kind != AccessKind::read;
  if (region.space == Space::local
          ? locate_all_local(warp.stacks.local_memory(lanes), region, addresses, lanes, mask,
                             access, out)
          : !needs_each_lane && locate_all(region, addresses, lanes, mask, access, out))
    return out;
  out.shape = AddressShape::mixed;
  out.generic.fill(region.generic + ((addresses[leader] & mask) - region.address));
  for_lanes(lanes, [&](int lane) {
    const u64 address = addresses[lane] & mask;
    if (region.space == Space::local || !allows(warp, region, address, access))
      region = checked_region(warp, lane, space, address, access);
    out.host[lane] = region.bytes.data() + (address - region.address);
    out.generic[lane] = region.generic + (address - region.address);
  });
  return out;
}

void announce_access(const Actor& actor, const LocatedLanes& located, const Access& access,
                     u64 source) {
  Listener* listener = actor.warp->cluster().listener();
  if (listener == nullptr) return;
  if (actor.warp->stacks.shadow.has_unwritten() &&
      (located.shape == AddressShape::mixed || located.space == Space::local))
    track_local_lanes(actor, access, [&](int lane) { return located.generic[lane]; });
  if (located.shape == AddressShape::mixed ||
      one_of(located.space, {Space::global, Space::shared}) || actor.warp->program().is_observed)
    listener->on_lane_access(
        {actor, access.kind, access.bytes, located.shape, located.generic, located.host, source});
}

void announce_access(const Actor& actor, const NearAccess& near, const Access& access, u64 source) {
  if (near.space == Space::local) {
    if (near.shape == AddressShape::uniform)
      return track_local_access(actor, access.kind, near.generic - window_of(Space::local),
                                access.bytes);
    return track_local_lanes(actor, access, [&](int lane) {
      return near.generic + static_cast<s32>(near.offsets[lane]);
    });
  }
  vectorized([&, source]() TCSIM_INLINED {
    LaneAddresses addresses;
    LanePointers host;
    const u64 first = near.generic;
    const auto first_host = std::bit_cast<u64>(near.host);
    for (int lane = 0; lane < kWarpSize; ++lane) {
      const s64 offset = static_cast<s32>(near.offsets[lane]);
      addresses[lane] = first + offset;
      host[lane] = std::bit_cast<std::byte*>(first_host + offset);
    }
    actor.warp->cluster().listener()->on_lane_access(
        {actor, access.kind, access.bytes, near.shape, addresses, host, source});
  });
}

std::unique_lock<std::mutex> lock_strong_access(const Warp& warp, const Address& address) {
  if (!warp.checks() || !warp.program().can_release ||
      !one_of(address.space, {Space::generic, Space::global}))
    return {};
  // Spins, because a thread that slept here would always wake after a polling cluster had taken the
  // lock again.
  std::unique_lock lock(warp.grid().strong_accesses, std::defer_lock);
  while (!lock.try_lock()) std::this_thread::yield();
  return lock;
}

u32 bytes_in_padding(const Grid& grid, u64 address, u32 bytes) {
  const Allocation* allocation = grid.memory.near(address);
  if (allocation == nullptr) return 0;
  const u64 beyond = address + bytes - allocation->address - allocation->bytes.size();
  return beyond < 16 ? static_cast<u32>(beyond) : 0;
}

Mbarrier& mbarrier_at(Warp& warp, int lane, Space space, u64 address) {
  const u64 generic = locate(warp, lane, space, address, {AccessKind::read, 8}).generic;
  if (space_of(generic) != Space::cluster_shared)
    warp.fault("out-of-bounds/mbarrier", lane_bit(lane));
  return warp.cluster()
      .mbarriers.try_emplace(generic, generic, warp.cluster().ctas().size() > 1)
      .first->second;
}

Mbarrier& find_mbarrier(Warp& warp, int lane, Space space, u64 address) {
  Mbarrier& barrier = mbarrier_at(warp, lane, space, address);
  if (barrier.is_valid()) return barrier;
  if (!barrier.revive())
    warp.fault("uninitialized/mbarrier", lane_bit(lane),
               fmt::format("{} is used, but has not been initialised", barrier.name()));
  warp.report("uninitialized/invalidated-mbarrier", lane_bit(lane),
              fmt::format("{} is used after mbarrier.inval", barrier.name()));
  return barrier;
}

}  // namespace tcsim::sim
