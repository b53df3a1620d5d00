#include "sim/isa/bulk_operands.h"

namespace tcsim::sim {

void TileOperands::take_report(Decoder& d) {
  constexpr std::array<std::pair<std::string_view, Sentinel>, 6> kReports{{
      {"disabled", {}},
      {"validity::per_16bytes::80000000", {0x8000'0000, 32}},
      {"validity::per_16bytes::8000", {0x8000, 16}},
      {"validity::per_16bytes::80", {0x80, 8}},
      {"validity::per_16bytes::8", {0x8, 4}},
      {"validity::per_element::ff", {0xff, 8, 1}},
  }};
  for (const auto& [name, meaning] : kReports) {
    if (!d.take(fmt::format("mbarrier::report::{}", name))) continue;
    d.require(ref::kRubin);
    sentinel = meaning;
    return;
  }
}

void TileOperands::take_trailing_operands(Decoder& d, std::size_t& next) {
  if (tile.space == Space::cluster_shared) multicast = MulticastMask(d, next);
  if (multicast) ++next;
  if (d.take("L2::cache_hint") && next < d.operand_count()) d.source(next++, kB64);
}

void TileOperands::resolve(Warp& warp, int lane, BulkTransfer& transfer) const {
  const Access first_byte{barrier ? AccessKind::write : AccessKind::read, 0, alignment};
  const u64 address = address_of(warp, tile, lane);
  const bool names_peer = barrier && tile.space == Space::shared &&
                          static_cast<u32>(address) >> kRankShift != warp.cta().rank;
  const auto at = static_cast<u32>(
      locate(warp, lane, names_peer ? Space::cluster_shared : tile.space, address, first_byte)
          .generic);
  if (names_peer) warp.report("protocol/copy-names-peer-as-cta", lane_bit(lane));
  transfer.tile = at & low_bits(kRankShift);
  transfer.sentinel = sentinel;
  std::deque<Cta>& ctas = warp.cluster().ctas();
  for_lanes(multicast.ranks(warp, lane, at >> kRankShift), [&](int rank) {
    transfer.places.push_back({&ctas[rank], barrier ? &barrier_for(warp, lane, rank) : nullptr});
  });
}

Mbarrier& TileOperands::barrier_for(Warp& warp, int lane, u32 rank) const {
  const auto named = static_cast<u32>(
      mbarrier_at(warp, lane,
                  barrier->space == Space::shared && rank != warp.cta().rank ? Space::cluster_shared
                                                                             : barrier->space,
                  address_of(warp, *barrier, lane))
          .address());
  const u32 named_rank = named >> kRankShift;
  const u32 told = pairs ? (rank & ~1U) | (named_rank & 1) : rank;
  if (!multicast && named_rank != told) {
    warp.report("protocol/mbarrier-of-other-cta", lane_bit(lane),
                fmt::format("a copy to CTA {} names an mbarrier of CTA {}", rank, named_rank));
  }
  Mbarrier& found = find_mbarrier(warp, lane, Space::cluster_shared, in_cta(named, told));
  if (sentinel.bits != 0 && !found.takes_reports()) {
    warp.fault("protocol/mbarrier-layout", lane_bit(lane),
               fmt::format("a copy reports to {}, which has .layout::v0", found.name()));
  }
  return found;
}

std::pair<Space, Space> take_direction(Decoder& d) {
  d.require({90});
  const Space to = d.space("global shared::cta shared::cluster");
  if (to == Space::generic) d.take_one("global shared::cta shared::cluster");
  const bool from_global = d.take_one(to == Space::global   ? "shared::cta"
                                      : to == Space::shared ? "global"
                                                            : "global shared::cta") == "global";
  d.take_one(to == Space::global ? "bulk_group" : "mbarrier::complete_tx::bytes");
  const bool reduces = d.instruction().operation == Operation::bulk_reduction;
  if (!reduces && to == Space::global) d.record().operation = Operation::bulk_store;
  d.accesses(reduces ? AccessKind::atomic : AccessKind::write, to, 0, Proxy::async);
  if (reduces) d.record().memory.order = Ordering::relaxed;
  return {to, from_global ? Space::global : Space::shared};
}

bool has_bulk_reduction(std::string_view operation, Type type) {
  if (type.is_float())
    return operation == "add" || (type.bits == 16 && one_of(operation, {"min", "max"}));
  if (type.bits < 32) return false;
  if (one_of(operation, {"inc", "dec"})) return type == kU32;
  return one_of(operation, {"min", "max"}) || type != Type::of<s64>();
}

void for_each_copy(const Warp& warp, LaneMask lanes, bool may_join,
                   std::span<const Address> addresses, std::span<const Slot> values,
                   const std::function<void(int, LaneMask)>& issue) {
  while (lanes != 0) {
    const int first = std::countr_zero(lanes);
    LaneMask group = lane_bit(first);
    for_lanes(may_join ? lanes : 0, [&](int lane) {
      const bool same =
          std::all_of(addresses.begin(), addresses.end(),
                      [&](const Address& at) {
                        return address_of(warp, at, lane) == address_of(warp, at, first);
                      }) &&
          std::all_of(values.begin(), values.end(),
                      [&](Slot slot) { return warp[slot][lane] == warp[slot][first]; });
      group |= same ? lane_bit(lane) : 0;
    });
    issue(first, group);
    lanes &= ~group;
  }
}

}  // namespace tcsim::sim
