#include <gtest/gtest.h>

#include <random>

#include "sim/machine/footprint.h"
#include "sim/machine/global_memory.h"
#include "sim/machine/vectorize.h"

namespace tcsim::sim {
namespace {

TEST(ByteSet, AgreesWithAVectorOfBools) {
  constexpr u64 kSize = 70'000;  // More than two chunks.
  std::mt19937_64 random(1);     // NOLINT(cert-msc*): a test must repeat
  ByteSet set(kSize);
  std::vector<bool> model(kSize);
  for (int round = 0; round < 2000; ++round) {
    const u64 first = random() % kSize;
    const u64 count = 1 + random() % std::min<u64>(200, kSize - first);
    const auto begin = model.begin() + static_cast<s64>(first);
    const auto end = begin + static_cast<s64>(count);
    for (const bool present : {false, true}) {
      const auto found = std::find(begin, end, present);
      ASSERT_EQ(set.find(first, count, present).value_or(first + count), found - model.begin());
    }
    ASSERT_EQ(set.contains(first, count), std::find(begin, end, false) == end);
    const bool adds = random() % 2 == 0;
    if (adds) {
      ASSERT_EQ(set.add(first, count), std::find(begin, end, true) != end);
    } else {
      set.remove(first, count);
    }
    std::fill(begin, end, adds);
  }
  std::vector<bool> visited(kSize);
  set.for_each_run([&](u64 first, u64 count) {
    std::fill_n(visited.begin() + static_cast<s64>(first), count, true);
  });
  EXPECT_EQ(visited, model);
}

TEST(ByteSet, IsFullOnlyWithEveryByte) {
  ByteSet set(100);
  set.add(0, 99);
  EXPECT_FALSE(set.is_full());
  set.add(99, 1);
  EXPECT_TRUE(set.is_full());
  set.remove(3, 1);
  EXPECT_FALSE(set.is_full());
}

TEST(Footprint, OnlyAccessesThatCanRaceConflict) {
  using enum AccessClass;
  AllocationFootprint footprint(64);
  footprint[read].add(0, 4);
  footprint[coherent_write].add(8, 4);
  EXPECT_FALSE(footprint.find_conflict(read, 0, 8));
  EXPECT_TRUE(footprint.find_conflict(coherent_write, 0, 8));
  EXPECT_FALSE(footprint.find_conflict(coherent_read, 0, 64));
  EXPECT_TRUE(footprint.find_conflict(read, 11, 1));
}

TEST(Heap, HoldsItsCapacityAndNoMore) {
  Heap heap;
  const auto first = heap.allocate(Heap::kBytes / 2);
  const auto second = heap.allocate(Heap::kBytes / 2);
  ASSERT_TRUE(first && second);
  EXPECT_FALSE(heap.allocate(1));
  EXPECT_FALSE(heap.free(first.value_or(0) + 16));
  EXPECT_TRUE(heap.free(first.value_or(0)));
  EXPECT_FALSE(heap.free(first.value_or(0)));
  EXPECT_FALSE(heap.allocate(Heap::kBytes));
  EXPECT_TRUE(heap.free(second.value_or(0)));
  EXPECT_TRUE(heap.allocate(Heap::kBytes));
}

TEST(Heap, KeepsBlocksApartAndFreedBlocksUnused) {
  Heap heap;
  const u64 first = heap.allocate(10).value_or(1);
  const u64 second = heap.allocate(10).value_or(1);
  EXPECT_EQ(heap.block_near(first + 16).value_or(ByteRange{1, 0}).at, first);
  EXPECT_EQ(heap.block_near(second - 4).value_or(ByteRange{}).at, second);
  EXPECT_EQ(heap.free(first), 10U);
  EXPECT_NE(heap.allocate(10), first);
  EXPECT_FALSE(heap.block_near(first));
  for (int round = 0; round < 200; ++round)  // Several times round the circle.
    ASSERT_TRUE(heap.free(heap.allocate(1 << 20).value_or(1)));
  EXPECT_EQ(heap.free(second), 10U);
}

TEST(Allocation, KnowsItsReadOnlyRanges) {
  const Allocation allocation{
      .description = "", .address = 1000, .bytes = {}, .read_only = {{16, 8}}};
  EXPECT_FALSE(allocation.is_read_only(1012, 4));
  EXPECT_TRUE(allocation.is_read_only(1012, 8));
  EXPECT_TRUE(allocation.is_read_only(1023, 1));
  EXPECT_FALSE(allocation.is_read_only(1024, 4));
}

TEST(GlobalMemory, AStrayAddressIsBlamedOnTheNearestAllocation) {
  GlobalMemory memory;
  const u64 a = memory.allocate("a", 16).address;
  const u64 b = memory.allocate("b", 16).address;
  EXPECT_EQ(memory.near(a + (u64{1} << 32))->description, "a");
  EXPECT_EQ(memory.near(b - (u64{1} << 32))->description, "b");
  memory.remove(a);
  EXPECT_TRUE(memory.was_freed(a));
  EXPECT_NE(memory.allocate("c", 16).address, a);
}

TEST(Vectorized, LetsAnExceptionThrough) {
  const auto run = [](std::size_t count) {
    return vectorized([count]() TCSIM_INLINED { return std::vector<u32>(4).at(count); });
  };
  EXPECT_EQ(run(3), 0U);
  EXPECT_THROW(run(4), std::out_of_range);
}

}  // namespace
}  // namespace tcsim::sim
