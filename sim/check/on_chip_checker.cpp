#include "sim/check/on_chip_checker.h"

#include "sim/check/wording.h"
#include "sim/machine/vectorize.h"

namespace tcsim::sim {
namespace {

constexpr u64 kMbarrierBytes = 8;

void poison(Cta& cta, u64 address, std::byte byte) {
  const u32 offset = in_cta(address, 0);
  if (address < kTensorWindow) {
    cta.shared[offset] = byte;
    return;
  }
  for (u64 lane = offset / kTensorGroupBytes * 16, end = lane + 16; lane < end; ++lane)
    reinterpret_cast<std::byte*>(cta.tmem.cells() +
                                 lane * ref::kTmemColumns)[offset % kTensorGroupBytes] = byte;
}

/// The 16-byte rows of an access, by page.
struct NearRows {
  static constexpr u32 kPages = 32;

  u64 base = 0;
  /// A bit for each page from `base` on that has a row. 0 if the rows are far apart.
  u32 pages = 0;
  Lanes page;  ///< Each lane's page, counted from `base`.
  Lanes row;   ///< Each lane's row, as a bit within its page.
};

[[gnu::always_inline]] inline void find_rows(const LaneAddresses& addresses, NearRows& rows) {
  const u64 base = (addresses[0] & ~(kPageBytes - 1)) - NearRows::kPages / 4 * kPageBytes;
  u64 all = 0;
  for (const u64 address : addresses) all |= address - base;
  if (all >= NearRows::kPages * kPageBytes || all % 16 != 0) return;
  Lanes offsets;
  for (int lane = 0; lane < kWarpSize; ++lane) offsets[lane] = addresses[lane] - base;
  u32 pages = 0;
  for (int lane = 0; lane < kWarpSize; ++lane) {
    rows.page[lane] = offsets[lane] / u32{kPageBytes};
    rows.row[lane] = 1U << offsets[lane] / 16 % 32;
    pages |= 1U << rows.page[lane];
  }
  rows.base = base;
  rows.pages = pages;
}

[[gnu::always_inline]] inline void select_rows(const NearRows& rows, u32 page, PageMask& bytes) {
  u32 present = 0;
  for (int lane = 0; lane < kWarpSize; ++lane)
    present |= rows.row[lane] & (rows.page[lane] == page ? ~0U : 0U);
  // GCC builds a loop over these words with scalar stores, which stall the vector loads after them.
  using Words [[gnu::vector_size(32)]] = s32;
  for (std::size_t half = 0; half < 2; ++half) {
    constexpr Words kEven{1, 1 << 2, 1 << 4, 1 << 6, 1 << 8, 1 << 10, 1 << 12, 1 << 14};
    const auto bits = static_cast<s32>(present >> 16 * half);
    const Words words = (((kEven & bits) != 0) & 0xffff) | (((2 * kEven & bits) != 0) & ~0xffff);
    std::memcpy(&bytes.words[4 * half], &words, sizeof words);
  }
}

}  // namespace

std::vector<PagePointer>& OnChipChecker::pages_of(u64 address) {
  const u64 memory = 2 * bit_field(address, kRankShift, 8) + (address >= kTensorWindow ? 1 : 0);
  if (memory >= pages_.size()) pages_.resize(memory + 1);
  return pages_[memory];
}

ShadowPage& OnChipChecker::page_at(u64 address) {
  std::vector<PagePointer>& pages = pages_of(address);
  const u64 index = in_cta(address, 0) / kPageBytes;
  if (index >= pages.size()) pages.resize(index + 1);
  if (!pages[index]) pages[index] = new_shadow_page();
  return *pages[index];
}

void OnChipChecker::set_mbarrier(u64 address, bool is_valid) {
  u64& mbarriers = page_at(address).mbarriers;
  const u64 bit = u64{1} << address % kPageBytes / kMbarrierBytes;
  mbarriers = is_valid ? mbarriers | bit : mbarriers & ~bit;
}

/// Reports an access that leaves the shared variable which its address was computed from.
void OnChipChecker::check_bounds(const Actor& actor, AccessKind kind, u64 address,
                                 u64 bytes) const {
  const ir::AccessedVariable& bounds = actor.instruction().accessed;
  const s64 offset = s64{in_cta(address, 0)} - bounds.address;
  if (offset >= 0 && offset + bytes <= bounds.bytes) return;
  const Program& program = cluster_.grid().program;
  const ptx::Variable& nearest = offset < 0 ? *bounds.variable : *bounds.last;
  const u64 start = program.addresses.at(&nearest);
  const s64 outside = offset < 0 ? offset : std::max<s64>(offset, bounds.bytes);
  report(actor, "out-of-bounds/shared-variable",
         fmt::format("{} {} offset {} of the shared variable '{}'{}", describe_op(*actor.op),
                     describe_access(kind, false),
                     outside - static_cast<s64>(start - bounds.address), nearest.name,
                     start >= program.dynamic_shared_address
                         ? ""
                         : fmt::format(", which has {} bytes", nearest.bytes())));
}

void OnChipChecker::on_lane_access(const LaneAccessEvent& event) {
  if (const ir::AccessedVariable& bounds = event.actor.instruction().accessed;
      bounds.variable != nullptr) {
    u32 outside = 0;
    for (const u64 address : event.addresses) {
      const u32 offset = in_cta(address, 0) - bounds.address;
      outside |= offset | (std::min(bounds.bytes, u32{1} << kRankShift) - event.bytes - offset);
    }
    if (outside >> 31 != 0)
      for_each_range(event, [&](u64 address, u64 bytes) {
        check_bounds(event.actor, event.kind, address, bytes);
      });
  }
  ShadowEntry& now = races_.begin(event);
  ++accesses_;
  peers_.on_access(event.actor, event.addresses[0], now.record.epoch);
  if (now.record.lane_bytes != 0 || event.bytes != 16 || !access_rows(event, now))
    for_each_page(event, now, [&](u64 address) { access_page(now, address); });
}

/// Fast path for the rows of an ldmatrix or the like, where it does not matter which lane names a
/// row. Returns false if the rows are far apart.
bool OnChipChecker::access_rows(const LaneAccessEvent& event, ShadowEntry& now) {
  return vectorized([&]() TCSIM_INLINED {
    NearRows rows;
    find_rows(event.addresses, rows);
    const bool is_warps_read = now.record.use == AccessClass::read && !now.record.is_async &&
                               !now.record.is_strong && now.record.lanes == kAllLanes;
    const std::vector<PagePointer>& pages = pages_of(event.addresses[0]);
    for (u32 rest = rows.pages; rest != 0; rest &= rest - 1) {
      const u64 address = rows.base + std::countr_zero(rest) * kPageBytes;
      const u64 index = in_cta(address, 0) / kPageBytes;
      ShadowPage* page = is_warps_read && index < pages.size() ? pages[index].get() : nullptr;
      select_rows(rows, std::countr_zero(rest), now.bytes);
      if (page != nullptr && page->has_written(now.bytes) && races_.follows_all_writes(*page)) {
        races_.record(*page);
      } else {
        access_page(now, address);
      }
    }
    return rows.pages != 0;
  });
}

void OnChipChecker::on_access(const AccessEvent& event) {
  const ir::Instruction& instruction = event.actor.instruction();
  const bool is_source_of_load =
      instruction.operation == Operation::bulk_load && event.kind == AccessKind::read;
  if (instruction.accessed.variable != nullptr && !is_source_of_load) {
    for (const Range& range : event.ranges)
      check_bounds(event.actor, event.kind, range.address, range.bytes);
  }
  ShadowEntry& now = races_.begin(event);
  ++accesses_;
  peers_.on_access(event.actor, event.ranges[0].address, now.record.epoch);
  if (event.tile != 0) return read_tile(event, now);
  for_each_page(event.ranges, now, [&](u64 address) { access_page(now, address); });
}

void OnChipChecker::access_page(ShadowEntry& now, u64 address) {
  vectorized([&, address]() TCSIM_INLINED {
    ShadowPage& page = page_at(address);
    if (now.record.kind != AccessKind::write && !page.has_written(now.bytes))
      check_written(now, page, address);
    races_.check(page, address);
    if (now.record.kind != AccessKind::read) {
      if (!page.tiles.empty()) check_tiles(now, page, address);
      for (u64 rest = page.mbarriers; rest != 0; rest &= rest - 1) {
        const u64 offset = kMbarrierBytes * std::countr_zero(rest);
        if (now.bytes.has_any(offset, kMbarrierBytes))
          mbarriers_.on_overwrite(races_.actor(), address + offset);
      }
    }
    races_.record(page);
  });
}

void OnChipChecker::check_written(const ShadowEntry& now, const ShadowPage& page, u64 address) {
  const PageMask missing = now.bytes & ~page.written();
  const auto byte = missing.is_empty()
                        ? std::nullopt
                        : note_unwritten_read(races_.actor(), address + missing.first());
  if (!byte) return;
  Cta& cta = cluster_.ctas()[bit_field(address, kRankShift, 8)];
  missing.for_each_run([&](u64 first, u64 count) {
    for (u64 at = first; at < first + count; ++at) poison(cta, address + at, *byte);
  });
}

void OnChipChecker::check_tiles(const ShadowEntry& now, ShadowPage& page, u64 address) {
  for (ShadowTile* tile : page.tiles) {
    tile->is_stale = true;
    if (tile->passed_write == accesses_) continue;
    bool passes = true;
    for (const AccessRecord& read : tile->reads) {
      if (races_.is_settled(read)) continue;
      passes = false;
      ShadowEntry earlier{
          std::ranges::find(tile->parts, address, &ShadowTile::Part::address)->bytes, read, {}};
      if (earlier.bytes.meets(now.bytes)) races_.check_against(earlier, page, address);
    }
    if (passes) tile->passed_write = accesses_;
  }
}

void OnChipChecker::find_writes(ShadowTile& tile) {
  vectorized([&]() TCSIM_INLINED {
    tile.writes.clear();
    tile.is_stale = false;
    tile.is_fully_written = true;
    for (const ShadowTile::Part& part : tile.parts) {
      const ShadowPage& page = page_at(part.address);
      tile.is_fully_written &= page.has_written(part.bytes);
      for (const AccessClass use : {AccessClass::write, AccessClass::coherent_write}) {
        if (!page.has(use)) continue;
        for (const ShadowEntry& entry : page[use].entries) {
          if (!entry.bytes.meets(part.bytes)) continue;
          const AccessRecord& write = entry.record;
          const auto known = std::ranges::find_if(tile.writes, [&](const AccessRecord& other) {
            return other.epoch.component == write.epoch.component;
          });
          if (known == tile.writes.end()) {
            tile.writes.push_back(write);
          } else {
            known->epoch.time = std::max(known->epoch.time, write.epoch.time);
            known->lanes |= write.lanes;
          }
        }
      }
    }
  });
}

void OnChipChecker::read_tile(const AccessEvent& event, ShadowEntry& now) {
  ShadowTile& tile = tiles_[event.tile];
  if (tile.parts.empty()) {
    for_each_page(event.ranges, now, [&](u64 address) {
      tile.parts.push_back({address, now.bytes});
      page_at(address).tiles.push_back(&tile);
    });
  }
  if (tile.is_stale) find_writes(tile);
  if (!tile.is_fully_written || !std::ranges::all_of(tile.writes, [&](const AccessRecord& write) {
        return races_.is_settled(write);
      })) {
    for (const ShadowTile::Part& part : tile.parts) {
      now.bytes = part.bytes;
      check_written(now, page_at(part.address), part.address);
      races_.check(page_at(part.address), part.address);
    }
  }
  const auto known = std::ranges::find_if(tile.reads, [&](const AccessRecord& read) {
    return read.epoch.component == now.record.epoch.component;
  });
  (known == tile.reads.end() ? tile.reads.emplace_back() : *known) = now.record;
}

}  // namespace tcsim::sim
