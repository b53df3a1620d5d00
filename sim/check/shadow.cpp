#include "sim/check/shadow.h"

#include "sim/machine/warp.h"

namespace tcsim::sim {
namespace {

// Beyond these, older accesses to global memory are forgotten.
constexpr std::size_t kMostPages = 32 << 10;
constexpr std::size_t kMostListedReads = 256 << 10;

}  // namespace

Touch Touch::of(const AccessEvent& event, Stamp stamp, u32 warp) {
  const Actor& actor = event.actor;
  return {stamp,
          static_cast<u32>(actor.op - actor.warp->program().ops.data()),
          static_cast<u16>(warp),
          0,
          event.kind,
          event.proxy,
          event.kind == AccessKind::atomic || event.ordering != Ordering::weak,
          actor.async_id != 0,
          actor.unit};
}

void Shadow::find_page(u64 number) {
  if (pages_.size() >= kMostPages) {
    std::erase_if(pages_, [](const auto& entry) {
      return is_global(entry.first * kChunkBytes * kPageChunks);
    });
  }
  std::unique_ptr<Page>& page = pages_[number];
  if (!page) page = std::make_unique<Page>();
  last_number_ = number;
  last_page_ = page.get();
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
  for (const auto& [earlier_range, earlier] : std::exchange(reads.list, {}))
    access(earlier_range, earlier, [](const Touch&, u64, u16) {});
  return false;
}

}  // namespace tcsim::sim
