#include "sim/check/shadow.h"

#include <map>
#include <unordered_map>

#include "sim/machine/register_file.h"
#include "sim/machine/vectorize.h"

namespace tcsim::sim {
namespace {

constexpr u32 kLeastCompacted = 96;
constexpr u32 kMostEntries = 1 << 22;
constexpr std::size_t kMostDuplicates = 64;
constexpr std::size_t kMostSparePages = 4096;

std::vector<std::unique_ptr<ShadowPage>>& spare_pages() {
  thread_local std::vector<std::unique_ptr<ShadowPage>> pages;
  return pages;
}

/// Takes `bytes` out of each entry that does not survive the write, and drops the entries that are
/// left with none.
void replace_in(std::vector<ShadowEntry>& entries, const PageMask& bytes) {
  vectorized([&]() TCSIM_INLINED {
    const PageMask rest = ~bytes;
    auto kept = entries.begin();
    for (ShadowEntry& entry : entries) {
      if (!std::exchange(entry.record.survives_write, false) && (entry.bytes &= rest).is_empty())
        continue;
      if (&*kept != &entry) *kept = entry;
      ++kept;
    }
    entries.erase(kept, entries.end());
  });
}

/// Drops each entry whose bytes the same lanes have all accessed again later.
void compact(std::vector<ShadowEntry>& entries) {
  std::map<std::tuple<u32, u32, LaneMask>, PageMask> later;
  auto kept = entries.rbegin();
  for (auto entry = kept; entry != entries.rend(); ++entry) {
    const AccessRecord& record = entry->record;
    PageMask& again = later[{record.cluster, record.epoch.component, record.lanes}];
    if (again.covers(entry->bytes)) continue;
    again |= entry->bytes;
    *kept++ = *entry;
  }
  entries.erase(entries.begin(), kept.base());
}

/// The clusters in which one op has accessed each byte of a page, counted up to a limit.
class Witnesses {
 public:
  explicit Witnesses(std::size_t most) : levels_(most) {}

  /// Counts an entry's cluster, and takes out of the entry the bytes that have enough other
  /// clusters.
  void add(ShadowEntry& entry) {
    PageMask& own = by_cluster_[entry.record.cluster];
    entry.bytes &= own | ~levels_.back();
    const PageMask fresh = entry.bytes & ~own;
    own |= fresh;
    for (std::size_t i = levels_.size() - 1; i > 0; --i) levels_[i] |= levels_[i - 1] & fresh;
    levels_[0] |= fresh;
  }

 private:
  std::vector<PageMask> levels_;  ///< Entry i has the bytes of more than i clusters.
  std::unordered_map<u32, PageMask> by_cluster_;
};

/// Keeps the accesses of only the latest clusters to each byte. If clusters cannot be ordered, two
/// are as good as all: whatever conflicts with the byte races with one of them. Otherwise only
/// stores of one value are dropped, which any number of threads may make.
void keep_witnesses(std::vector<ShadowEntry>& entries, bool can_clusters_be_ordered) {
  std::map<u32, Witnesses> by_op;
  std::for_each(entries.rbegin(), entries.rend(), [&](ShadowEntry& entry) {
    if (can_clusters_be_ordered && !entry.record.is_duplicate) return;
    by_op.try_emplace(entry.record.op, can_clusters_be_ordered ? kMostDuplicates : 2)
        .first->second.add(entry);
  });
  std::erase_if(entries, [](const ShadowEntry& entry) { return entry.bytes.is_empty(); });
}

/// Bounds the stores of one value to the same bytes. Any number of threads may make one, and the
/// latest few are enough to find a race.
void limit_duplicates(std::vector<ShadowEntry>& entries, const PageMask& bytes) {
  const auto is_duplicate = [&](const ShadowEntry& entry) {
    return entry.record.is_duplicate && bytes.covers(entry.bytes);
  };
  if (std::cmp_greater_equal(std::ranges::count_if(entries, is_duplicate), kMostDuplicates))
    entries.erase(std::ranges::find_if(entries, is_duplicate));
}

/// The mask of bytes `first` to `end`. It is built with vector stores, since it is next read with
/// vector loads.
[[gnu::always_inline]] inline PageMask mask_of_run(u32 first, u32 end) {
  std::array<u32, kPageBytes / 32> words;
  for (s32 i = 0; i < std::ssize(words); ++i) {
    const auto from = [i](u32 byte) {
      const s32 bit = std::max(static_cast<s32>(byte) - 32 * i, 0);
      return ~0U << (bit & 31) & (bit < 32 ? ~0U : 0U);
    };
    words[i] = from(first) & ~from(end);
  }
  return std::bit_cast<PageMask>(words);
}

bool repeats(const ShadowEntry& last, const ShadowEntry& entry) {
  const AccessRecord& a = last.record;
  const AccessRecord& b = entry.record;
  return a.op == b.op && a.epoch.component == b.epoch.component && a.cluster == b.cluster &&
         a.lanes == b.lanes && entry.bytes.covers(last.bytes) &&
         (b.lane_bytes == 0 || last.offsets == entry.offsets);
}

}  // namespace

/// A weak write replaces the accesses that it is ordered after (as in FastTrack, Flanagan and
/// Freund, PLDI 2009). Other accesses accumulate until their list is compacted.
bool ShadowPage::add(const ShadowEntry& entry, bool can_clusters_be_ordered) {
  return vectorized([&, can_clusters_be_ordered]() TCSIM_INLINED {
    if (entry.record.use == AccessClass::write && !entry.record.is_strong) forget(entry.bytes);
    List& list = (*this)[entry.record.use];
    std::vector<ShadowEntry>& entries = list.entries;
    list.touched |= entry.bytes;
    classes |= 1 << static_cast<int>(entry.record.use);
    if (is_write(entry.record.use)) ordered_warps = 0;
    if (!is_all_written && is_write(entry.record.use)) is_all_written = (~written()).is_empty();
    if (entry.record.is_duplicate) limit_duplicates(entries, entry.bytes);
    if (!entries.empty() && repeats(entries.back(), entry)) entries.pop_back();
    entries.push_back(entry);
    entries.back().record.serial = ++accesses;
    if (entries.size() < std::max(list.compact_at, kLeastCompacted)) return true;
    compact(entries);
    if (entries.front().record.cluster != entry.record.cluster)
      keep_witnesses(entries, can_clusters_be_ordered);
    const bool has_room = entries.size() < kMostEntries;
    if (!has_room) entries.erase(entries.begin(), entries.end() - kMostEntries / 2);
    list.compact_at = 2 * entries.size();
    return has_room;
  });
}

void ShadowPage::forget(const PageMask& bytes) {
  for (const AccessClass use : kAccessClasses) {
    List& list = (*this)[use];
    if (has(use) && list.touched.meets(bytes)) replace_in(list.entries, bytes);
  }
}

void PageRecycler::operator()(ShadowPage* page) const {
  std::unique_ptr<ShadowPage> owner(page);
  if (spare_pages().size() == kMostSparePages) return;
  for (ShadowPage::List& list : page->lists) {
    if (list.entries.capacity() > 2 * kLeastCompacted) list.entries = std::vector<ShadowEntry>();
    list.entries.clear();
    list.touched = {};
    list.compact_at = 0;
  }
  page->tiles.clear();
  page->ordered_warps = page->mbarriers = page->accesses = page->classes = 0;
  page->is_all_written = false;
  spare_pages().push_back(std::move(owner));
}

PagePointer new_shadow_page() {
  std::vector<std::unique_ptr<ShadowPage>>& spare = spare_pages();
  if (spare.empty()) return PagePointer(new ShadowPage);
  PagePointer page(spare.back().release());
  spare.pop_back();
  return page;
}

LaneMask select_page(const LaneAccessEvent& event, u64 page, ShadowEntry& entry) {
  return vectorized([&, page]() TCSIM_INLINED {
    const LaneAddresses& addresses = event.addresses;
    const LaneMask active = event.actor.lanes;
    Lanes offsets;
    for (int lane = 0; lane < kWarpSize; ++lane) {
      const u64 offset = addresses[lane] - page;
      offsets[lane] = static_cast<u32>(offset) | static_cast<u32>(offset >> 32) * kPageBytes;
    }
    LaneMask lanes = 0;
    for (int lane = 0; lane < kWarpSize; ++lane) {
      const u32 bit = kLaneBits[lane] & active & (offsets[lane] / u32{kPageBytes} == 0 ? ~0U : 0U);
      const u32 elsewhere = bit == 0 ? ~0U : 0U;
      lanes |= bit;
      offsets[lane] = (offsets[lane] & ~elsewhere) | (ShadowEntry::kElsewhere & elsewhere);
    }
    std::copy(offsets.begin(), offsets.end(), entry.offsets.begin());
    const u32 first = offsets[std::countr_zero(lanes)];
    if (event.shape == AddressShape::uniform) {
      entry.bytes = mask_of_run(first, first + event.bytes);
    } else if (event.shape == AddressShape::contiguous) {
      entry.bytes = mask_of_run(first, first + event.bytes * std::popcount(lanes));
    } else {
      entry.bytes = {};
      const u64 bits = low_bits(static_cast<int>(event.bytes));
      for_lanes(lanes, [&](int lane) {
        entry.bytes.words[offsets[lane] / 64] |= bits << offsets[lane] % 64;
      });
    }
    return lanes;
  });
}

}  // namespace tcsim::sim
