// Shadow memory: for each page, the accesses that a later one could race with.
//
// An entry is one instruction's access to one page, with a bit for each byte. So a warp's access
// costs a few mask operations, and its lanes are looked at only if whole-warp order is not enough.
#pragma once

#include <memory>

#include "sim/check/vector_clock.h"
#include "sim/machine/address_map.h"
#include "sim/machine/events.h"
#include "sim/machine/footprint.h"

namespace tcsim::sim {

constexpr u64 kPageBytes = 512;

/// A bit for each byte of a page.
struct PageMask {
  std::array<u64, kPageBytes / 64> words{};

  void add(u64 first, u64 count) {
    for (u64 word = first / 64, shift = first % 64; count != 0; ++word, shift = 0) {
      const u64 here = std::min(count, 64 - shift);
      words[word] |= ~u64{0} >> (64 - here) << shift;
      count -= here;
    }
  }
  /// Tests the bytes of one lane's access, which is aligned and so lies within one word of the
  /// mask.
  bool has_any(u64 first, int count) const {
    return bit_field(words[first / 64], static_cast<int>(first % 64), count) != 0;
  }
  bool meets(const PageMask& other) const {
    u64 common = 0;
    for (std::size_t i = 0; i < words.size(); ++i) common |= words[i] & other.words[i];
    return common != 0;
  }
  bool covers(const PageMask& other) const { return !other.meets(~*this); }
  bool is_empty() const { return !meets(*this); }
  int count() const {
    int bytes = 0;
    for (const u64 word : words) bytes += std::popcount(word);
    return bytes;
  }
  PageMask operator~() const {
    PageMask result;
    for (std::size_t i = 0; i < words.size(); ++i) result.words[i] = ~words[i];
    return result;
  }
  PageMask& operator|=(const PageMask& other) {
    for (std::size_t i = 0; i < words.size(); ++i) words[i] |= other.words[i];
    return *this;
  }
  PageMask& operator&=(const PageMask& other) {
    for (std::size_t i = 0; i < words.size(); ++i) words[i] &= other.words[i];
    return *this;
  }
  friend PageMask operator|(PageMask a, const PageMask& b) { return a |= b; }
  friend PageMask operator&(PageMask a, const PageMask& b) { return a &= b; }

  /// Calls `visit(first, count)` for runs of the mask's bytes, in rising order. Runs may adjoin.
  template <class Visit>
  void for_each_run(Visit visit) const {
    for (std::size_t i = 0; i < words.size(); ++i) for_each_run_of(words[i], 64 * i, visit);
  }
  /// The first byte. The mask must not be empty.
  u64 first() const {
    const auto* word = std::ranges::find_if(words, [](u64 bits) { return bits != 0; });
    return 64 * (word - words.begin()) + std::countr_zero(*word);
  }
};

/// Who made an access, when, and how.
struct AccessRecord {
  Epoch epoch{};  ///< The epoch by which the access is complete.
  u32 op = 0;
  LaneMask lanes = 0;
  u32 cluster = 0;
  u32 source = 0;     ///< For a copy's write, a hash of AccessEvent::source.
  u32 serial = 0;     ///< The access's position among the page's accesses.
  u16 warp = 0;       ///< The warp's number in its cluster.
  u8 lane_bytes = 0;  ///< The bytes of each lane, or 0 if the lanes make the access together.
  AccessKind kind = AccessKind::read;
  AccessClass use = AccessClass::read;
  Proxy proxy = Proxy::generic;
  Scope scope = Scope::cta;
  AsyncUnit unit = AsyncUnit::copy;
  bool is_strong = false;
  bool is_async = false;
  bool is_duplicate = false;  ///< Whether an unordered write stored the same value in these bytes.
  bool survives_write =
      false;  ///< Set while a write is checked that is not ordered after this access.
};

constexpr AccessClass access_class(AccessKind kind, bool coherent) {
  if (kind == AccessKind::read) return coherent ? AccessClass::coherent_read : AccessClass::read;
  return coherent ? AccessClass::coherent_write : AccessClass::write;
}

inline bool is_strong(const LaneAccessEvent& event) {
  return event.actor.async_id == 0 && event.actor.instruction().memory.order != Ordering::weak;
}

struct ShadowEntry {
  static constexpr u16 kElsewhere = 0x8000;

  PageMask bytes;
  AccessRecord record;
  /// Each lane's offset in the page, if `lane_bytes` is not 0.
  std::array<u16, kWarpSize> offsets;
};

struct ShadowTile;

struct ShadowPage {
  struct List {
    PageMask touched;  ///< Every byte that an entry of this list has ever had.
    std::vector<ShadowEntry> entries;
    u32 compact_at = 0;
  };

  List& operator[](AccessClass use) { return lists[static_cast<int>(use)]; }
  const List& operator[](AccessClass use) const { return lists[static_cast<int>(use)]; }
  PageMask written() const {
    return (*this)[AccessClass::write].touched | (*this)[AccessClass::coherent_write].touched;
  }
  bool has_written(const PageMask& bytes) const {
    return is_all_written || written().covers(bytes);
  }
  bool has(AccessClass use) const { return (classes >> static_cast<int>(use) & 1) != 0; }
  /// Records an access. Returns false if older ones had to be forgotten to make room. Fewer are
  /// kept if the kernel has no way to order its clusters.
  bool add(const ShadowEntry& entry, bool can_clusters_be_ordered = true);
  /// Drops the accesses to some bytes.
  void forget(const PageMask& bytes);

  // `classes` and `is_all_written` summarise the lists, so that most accesses need not load them
  // all.
  u8 classes = 0;  ///< A bit for each list that has ever had an entry.
  bool is_all_written = false;

  u32 accesses = 0;
  /// For shared memory: a bit for each of the first 64 warps that is known to be ordered after
  /// every write in the lists.
  u64 ordered_warps = 0;
  u64 mbarriers = 0;               ///< A bit for each 8 bytes that hold a valid mbarrier.
  std::vector<ShadowTile*> tiles;  ///< The MMA tiles that overlap the page.
  std::array<List, kAccessClasses.size()> lists;
};

/// Pages are reused, so that their lists seldom allocate.
struct PageRecycler {
  void operator()(ShadowPage* page) const;
};
using PagePointer = std::unique_ptr<ShadowPage, PageRecycler>;
PagePointer new_shadow_page();

/// Calls `visit(address)` for each page of the ranges, with `entry.bytes` set to its part.
template <class Visit>
void for_each_page(std::span<const Range> ranges, ShadowEntry& entry, Visit visit) {
  u64 page = 0;
  for (const Range& range : ranges) {
    for (u64 at = range.address, end = at + range.bytes; at < end;) {
      if (at - page >= kPageBytes) {
        if (page != 0) visit(page);
        page = at - at % kPageBytes;
        entry.bytes = {};
      }
      const u64 count = std::min(end, page + kPageBytes) - at;
      entry.bytes.add(at - page, count);
      at += count;
    }
  }
  if (page != 0) visit(page);
}

/// Sets `entry.bytes` and `entry.offsets` for the page at an address. Returns the lanes in it.
LaneMask select_page(const LaneAccessEvent& event, u64 page, ShadowEntry& entry);

/// Whether each lane's bytes are sure to be in one word of a page's mask.
inline bool has_aligned_lanes(const LaneAccessEvent& event) {
  u64 all = 0;
  for (const u64 address : event.addresses) all |= address;
  return event.bytes <= 32 && (all & (std::bit_ceil(event.bytes) - 1)) == 0;
}

/// Calls `visit(address, bytes)` for the lanes' bytes, once if they are all in one run.
template <class Visit>
void for_each_range(const LaneAccessEvent& event, Visit visit) {
  if (event.shape == AddressShape::uniform) return visit(event.addresses[0], u64{event.bytes});
  if (event.shape == AddressShape::contiguous)
    return visit(event.addresses[0], u64{event.bytes} * kWarpSize);
  u64 first = event.addresses[std::countr_zero(event.actor.lanes)];
  u64 end = first;
  for_lanes(event.actor.lanes, [&](int lane) {
    const u64 address = event.addresses[lane];
    if (address - first > end - first) {
      visit(first, end - first);
      first = end = address;
    }
    end = std::max(end, address + event.bytes);
  });
  visit(first, end - first);
}

/// for_each_page for the lanes of an access. It also sets `entry.offsets` if the lanes are aligned.
template <class Visit>
void for_each_page(const LaneAccessEvent& event, ShadowEntry& entry, Visit visit) {
  if (entry.record.lane_bytes == 0 && !has_aligned_lanes(event)) {
    std::array<Range, kWarpSize> ranges;
    std::size_t count = 0;
    for_each_range(event, [&](u64 address, u64 bytes) { ranges[count++] = {address, bytes}; });
    return for_each_page(std::span(ranges).first(count), entry, visit);
  }
  for (LaneMask rest = event.actor.lanes; rest != 0;) {
    const u64 page = event.addresses[std::countr_zero(rest)] & ~(kPageBytes - 1);
    rest &= ~select_page(event, page, entry);
    visit(page);
  }
}

}  // namespace tcsim::sim
