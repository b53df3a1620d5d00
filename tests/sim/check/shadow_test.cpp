#include "sim/check/shadow.h"

#include <gtest/gtest.h>

namespace tcsim::sim {
namespace {

ShadowEntry access(u32 warp, AccessKind kind, u64 first, u64 count) {
  ShadowEntry entry{};
  entry.bytes.add(first, count);
  entry.record = {
      .epoch = {warp, 1}, .lanes = kAllLanes, .kind = kind, .use = access_class(kind, false)};
  return entry;
}

TEST(Shadow, AWriteReplacesTheAccessesToItsBytesAlone) {
  ShadowPage page;
  page.add(access(0, AccessKind::read, 0, 8));
  page.add(access(1, AccessKind::read, 4, 8));
  page.add(access(2, AccessKind::write, 0, 8));
  const auto& reads = page[AccessClass::read].entries;
  ASSERT_EQ(reads.size(), 1U);
  EXPECT_EQ(reads[0].bytes.first(), 8U);
  EXPECT_EQ(reads[0].bytes.count(), 4);
  EXPECT_EQ(page.written().count(), 8);
}

TEST(Shadow, RepeatedReadsDoNotPileUp) {
  ShadowPage page;
  for (u32 i = 0; i < 10'000; ++i) page.add(access(i % 4, AccessKind::read, 0, 64));
  EXPECT_LT(page[AccessClass::read].entries.size(), 100U);
}

TEST(Shadow, ARangeIsSplitAtPageBoundaries) {
  ShadowEntry entry{};
  std::vector<std::pair<u64, int>> parts;
  for_each_page(std::array{Range{2 * kPageBytes - 3, kPageBytes + 5}}, entry,
                [&](u64 page) { parts.emplace_back(page / kPageBytes, entry.bytes.count()); });
  EXPECT_EQ(parts, (std::vector<std::pair<u64, int>>{{1, 3}, {2, 512}, {3, 2}}));
}

}  // namespace
}  // namespace tcsim::sim
