#include "sim/check/racing_reads.h"

namespace tcsim::sim {

void RacingRead::Part::contest(const PageMask& where, const std::byte* values) {
  competing.resize(kPageBytes);
  (where & ~contested).for_each_run([&](u64 first, u64 count) {
    std::copy_n(values + first, count, &competing[first]);
  });
  contested |= where;
}

void merge(RacingReads& into, const RacingReads& more) {
  for (const auto& [key, read] : more) {
    RacingRead& merged = into[key];
    merged.lanes |= read.lanes;
    for (const auto& [page, part] : read.pages) {
      merged.pages[page].bytes |= part.bytes;
      if (!part.competing.empty())
        merged.pages[page].contest(part.contested, part.competing.data());
    }
  }
}

bool has_replaceable_read(const Race& race, const AccessRecord& later) {
  const AccessRecord& read = later.kind == AccessKind::read ? later : race.earlier;
  if (read.kind != AccessKind::read || read.is_strong) return false;
  return is_global(race.address) ? !read.is_async : race.address < kTensorWindow;
}

}  // namespace tcsim::sim
