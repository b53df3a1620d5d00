// What the bulk copies of plain bytes and of tensors share.
#pragma once

#include "sim/isa/lanewise.h"
#include "sim/isa/multicast.h"
#include "sim/machine/bulk_copy.h"

namespace tcsim::sim {

constexpr std::string_view kBulkReductions = "add min max inc dec and or xor";

/// The shared-memory end of a copy.
struct TileOperands {
  Address tile;
  u32 alignment = 16;
  std::optional<Address> barrier{};
  MulticastMask multicast{};
  Sentinel sentinel{};
  bool pairs = false;  ///< .cta_group::2

  /// Takes the .mbarrier::report modifier of a load from global memory, if there is one.
  void take_report(Decoder& d);
  /// Takes the multicast mask and the cache policy, from operand `next` on.
  void take_trailing_operands(Decoder& d, std::size_t& next);
  /// Fills in the transfer's tile, places and sentinel.
  void resolve(Warp& warp, int lane, BulkTransfer& transfer) const;

 private:
  Mbarrier& barrier_for(Warp& warp, int lane, u32 rank) const;
};

/// Takes the state spaces of the destination and the source, and the completion mechanism, which
/// must suit them.
std::pair<Space, Space> take_direction(Decoder& d);

/// Whether the copy engine can reduce elements of this type in global memory.
bool has_bulk_reduction(std::string_view operation, Type type);

/// Calls `issue(lane, lanes)` for each copy. Lanes that store the same tile to the same place, as
/// in CUTLASS's epilogues, make one copy together.
void for_each_copy(const Warp& warp, LaneMask lanes, bool may_join,
                   std::span<const Address> addresses, std::span<const Slot> values,
                   const std::function<void(int, LaneMask)>& issue);

}  // namespace tcsim::sim
