#include "sim/check/shadow.h"

#include "sim/machine/vector_clones.h"
#include "sim/machine/warp.h"

namespace tcsim::sim {
namespace {

// Beyond these, older accesses to global memory are forgotten.
constexpr std::size_t kMostPages = 64 << 10;
constexpr std::size_t kMostListedReads = 256 << 10;
/// In one page. Later ones are judged, but not kept.
constexpr std::size_t kMostEntries = 4096;

class Lenient final : public Judge {
  bool accepts(const Touch& /*earlier*/) override { return true; }
  void on_conflict(const Touch& /*earlier*/, const Range& /*range*/, u64 /*chunk*/,
                   u16 /*bytes*/) override {}
};

/// Whether the later of the two takes the place of the earlier.
bool are_alike(const Touch& a, const Touch& b) {
  return a.stamp.component == b.stamp.component && a.kind == b.kind && a.strong == b.strong;
}

bool are_one(const Touch& a, const Touch& b) {
  return a.op == b.op && a.stamp == b.stamp && are_alike(a, b);
}

}  // namespace

Touch Touch::of(const AccessEvent& event, Stamp stamp, u32 warp) {
  const Actor& actor = event.actor;
  return {stamp,
          static_cast<u32>(actor.op - actor.warp->program().ops.data()),
          static_cast<u16>(warp),
          event.kind,
          event.proxy,
          event.kind == AccessKind::atomic || event.ordering != Ordering::weak,
          actor.async_id != 0,
          actor.unit};
}

void Shadow::Mask::add(u64 first, u64 count) {
  for (u64 word = first / 64, shift = first % 64; count != 0; ++word, shift = 0) {
    const u64 here = std::min(count, 64 - shift);
    words[word] |= ~u64{0} >> (64 - here) << shift;
    count -= here;
  }
}

bool Shadow::Mask::meets(const Mask& other) const {
  u64 common = 0;
  for (std::size_t i = 0; i < words.size(); ++i) common |= words[i] & other.words[i];
  return common != 0;
}

bool Shadow::Mask::covers(const Mask& other) const {
  u64 missing = 0;
  for (std::size_t i = 0; i < words.size(); ++i) missing |= other.words[i] & ~words[i];
  return missing == 0;
}

void Shadow::Mask::operator|=(const Mask& other) {
  for (std::size_t i = 0; i < words.size(); ++i) words[i] |= other.words[i];
}

bool Shadow::Mask::remove(const Mask& other) {
  u64 left = 0;
  for (std::size_t i = 0; i < words.size(); ++i) left |= words[i] &= ~other.words[i];
  return left != 0;
}

Shadow::Page& Shadow::page_at(u64 number) {
  auto& [known, page] = recent_[(number + (number >> (kRankShift - 9)) * 457) % recent_.size()];
  if (known == number && page != nullptr) return *page;
  if (pages_.size() >= kMostPages) {
    std::erase_if(pages_, [](const auto& entry) { return is_global(entry.first * kPageBytes); });
    recent_ = {};
  }
  known = number;
  return *(page = &pages_[number]);
}

TCSIM_VECTOR_CLONES void Shadow::drop_replaced_reads(Page& page) {
  newer_.clear();  // The bytes of each component's later reads.
  auto kept = page.reads.rbegin();
  for (auto entry = kept; entry != page.reads.rend(); ++entry) {
    const auto later = std::find_if(newer_.begin(), newer_.end(), [&](const Entry& other) {
      return are_alike(other.touch, entry->touch);
    });
    if (later == newer_.end()) {
      newer_.push_back(*entry);
    } else if (entry->bytes.remove(later->bytes)) {
      later->bytes |= entry->bytes;
    } else {
      continue;
    }
    *kept++ = *entry;
  }
  page.reads.erase(page.reads.begin(), kept.base());
  page.most_reads = 2 * page.reads.size() + 64;
}

/// A weak write takes the place of all before it, and any access that of its own kind from its own
/// component.
TCSIM_VECTOR_CLONES void Shadow::visit(const Visit& visit, const Touch& touch, Judge& judge) {
  Page& page = page_at(visit.page);
  const bool reads = touch.kind == AccessKind::read;
  if (touch.kind != AccessKind::write && !is_global(visit.page * kPageBytes) &&
      !page.written.covers(visit.bytes))
    tell_unwritten(visit, page, judge);
  const auto is_fine = [&](const Entry& earlier) {
    return !earlier.bytes.meets(visit.bytes) || !earlier.touch.conflicts_with(touch) ||
           judge.accepts(earlier.touch);
  };
  const bool overlaps_writes = page.written.meets(visit.bytes);
  for (const Entry& earlier : overlaps_writes ? std::span(page.writes) : std::span<Entry>()) {
    if (!is_fine(earlier)) tell_conflicts(visit, earlier, judge);
  }
  if (!reads && !std::all_of(page.reads.begin(), page.reads.end(), is_fine)) {
    drop_replaced_reads(page);
    for (const Entry& earlier : page.reads) {
      if (!is_fine(earlier)) tell_conflicts(visit, earlier, judge);
    }
  }

  if (!reads) {
    const bool replaces_all = touch.kind == AccessKind::write && !touch.strong;
    const auto replace_in = [&](std::vector<Entry>& entries) {
      std::size_t kept = 0;
      for (Entry& earlier : entries) {
        if (!(replaces_all || are_alike(earlier.touch, touch)) || earlier.bytes.remove(visit.bytes))
          entries[kept++] = earlier;
      }
      entries.resize(kept);
    };
    if (overlaps_writes) replace_in(page.writes);
    if (replaces_all) replace_in(page.reads);
    page.written |= visit.bytes;
  }
  std::vector<Entry>& entries = reads ? page.reads : page.writes;
  if (!entries.empty() && are_one(entries.back().touch, touch))
    return entries.back().bytes |= visit.bytes;
  if (page.reads.size() >= page.most_reads) drop_replaced_reads(page);
  if (entries.size() < kMostEntries) entries.push_back({visit.bytes, touch});
}

void Shadow::access(std::span<const Range> ranges, const Touch& touch, Judge& judge) {
  Visit open;
  for (const Range& range : ranges) {
    if (is_global(range.address) ? is_put_off(range, touch) : !is_on_chip(range.address)) continue;
    for (u64 at = range.address, end = at + range.bytes; at < end;) {
      if (at / kPageBytes != open.page) {
        if (open.page != 0) visit(open, touch, judge);
        open = {at / kPageBytes, {}, {&range, 1}};
      }
      const u64 count = std::min(end - at, kPageBytes - at % kPageBytes);
      open.bytes.add(at % kPageBytes, count);
      open.ranges = {open.ranges.data(), &range + 1};
      at += count;
    }
  }
  if (open.page != 0) visit(open, touch, judge);
}

void Shadow::tell_conflicts(const Visit& visit, const Entry& earlier, Judge& judge) {
  const u64 base = visit.page * kPageBytes;
  for (const Range& range : visit.ranges) {
    const u64 end = std::min(range.address + range.bytes, base + kPageBytes);
    for (u64 at = std::max(range.address, base); at < end;) {
      const u64 chunk = at & ~u64{15};
      u16 bytes = 0;
      for (; at < std::min(end, chunk + 16); ++at)
        bytes |= earlier.bytes.has(at - base) ? 1 << (at - chunk) : 0;
      if (bytes != 0) judge.on_conflict(earlier.touch, range, chunk, bytes);
    }
  }
}

void Shadow::tell_unwritten(const Visit& visit, const Page& page, Judge& judge) {
  const u64 base = visit.page * kPageBytes;
  for (const Range& range : visit.ranges) {
    const u64 end = std::min(range.address + range.bytes, base + kPageBytes);
    u64 at = std::max(range.address, base);
    while (at < end && page.written.has(at - base)) ++at;
    if (at < end) judge.on_unwritten({at, end - at, range.lane});
  }
}

bool Shadow::is_put_off(const Range& range, const Touch& touch) {
  Reads& reads = reads_[range.address < kHostEnd ? 0 : nearest_allocation(range.address)];
  if (reads.written) return false;
  if (touch.kind == AccessKind::read) {
    if (reads.list.size() == kMostListedReads) reads.list.clear();
    reads.list.emplace_back(range, touch);
    return true;
  }
  reads.written = true;
  Lenient lenient;
  for (const auto& [earlier_range, earlier] : std::exchange(reads.list, {}))
    access({&earlier_range, 1}, earlier, lenient);
  return false;
}

}  // namespace tcsim::sim
