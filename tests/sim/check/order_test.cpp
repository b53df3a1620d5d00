#include <random>

#include "sim/check/happens_before.h"
#include "sim/check/launch_state.h"
#include "tests/sim/machine/one_cta.h"

namespace tcsim::sim {
namespace {

TEST(VectorClock, AMergeCarriesOnlyTheGivenViews) {
  VectorClock released;
  released.raise({3, 5});
  VectorClock clock;
  clock.merge(released, carried::kRelaxed);
  EXPECT_TRUE(clock.covers_any_lane({3, 5}, View::executed));
  EXPECT_FALSE(clock.covers_any_lane({3, 5}, View::shared));
  clock.merge(released);
  EXPECT_TRUE(clock.covers_any_lane({3, 5}, View::shared));
  EXPECT_FALSE(clock.covers_any_lane({3, 6}, View::shared));
  EXPECT_FALSE(clock.covers_any_lane({4, 1}, View::shared));
}

TEST(VectorClock, LanesThatTogetherMakeAWarpBecomeOneEntry) {
  VectorClock clock;
  clock.raise(0, carried::kUnfenced.at(2), 0xffff);
  EXPECT_EQ(clock.lanes_covered({0, 2}, View::shared), 0xffffU);
  EXPECT_EQ(clock[0][View::shared], 0U);
  clock.raise(0, carried::kUnfenced.at(2), 0xffff'0000);
  VectorClock whole;
  whole.raise({0, 2});
  EXPECT_EQ(clock, whole);
}

TEST(VectorClock, KeepsTheLatestTimeOfEachLaneThroughRaisesAndMerges) {
  constexpr u32 kComponents = 3;
  std::mt19937 random(1);
  std::array<VectorClock, 4> clocks;
  std::array<std::array<std::array<Times, kWarpSize>, kComponents>, 4> expected{};
  for (u32 step = 0; step < 2000; ++step) {
    const u32 to = random() % 4;
    const u32 from = (to + 1 + random() % 3) % 4;
    const u32 component = random() % kComponents;
    const Times views = random() % 2 == 0 ? carried::kAll : carried::kInPractice;
    const LaneMask lanes = random() % 2 == 0 ? random() : 1U << random() % 32;
    const Times times = views.at(1 + step / 8 + random() % 8);
    const bool merges = random() % 3 == 0;
    merges ? clocks[to].merge(clocks[from], views) : clocks[to].raise(component, times, lanes);
    for (u32 each = 0; each < kComponents; ++each) {
      for (int lane = 0; lane < kWarpSize; ++lane) {
        Times& known = expected[to][each][lane];
        if (merges) known.raise(expected[from][each][lane] & views);
        if (!merges && each == component && (lanes & lane_bit(lane)) != 0) known.raise(times);
        for (const View view : {View::executed, View::global}) {
          ASSERT_NE(clocks[to].lanes_covered({each, known[view]}, view) & lane_bit(lane), 0U);
          ASSERT_EQ(clocks[to].lanes_covered({each, known[view] + 1}, view) & lane_bit(lane), 0U);
        }
      }
    }
    ASSERT_LE(clocks[to].partial_entries(), kComponents * kWarpSize);
  }
}

TEST(VectorClock, AProxyFenceCoversOnlyWhatCameBeforeIt) {
  VectorClock clock;
  clock.raise({0, 1});
  clock.fence(Times::mask({View::async_shared}));
  clock.raise({0, 2});
  EXPECT_TRUE(clock.covers_any_lane({0, 1}, View::async_shared));
  EXPECT_FALSE(clock.covers_any_lane({0, 2}, View::async_shared));
  EXPECT_FALSE(clock.covers_any_lane({0, 1}, View::async_global));
}

using Causality = OneCta;

TEST_F(Causality, ABarrierOrdersOnlyTheWarpsThatTakePart) {
  for (int index = 0; index < 3; ++index)
    warp(index).run(1);  // A warp's clock starts at its first step.
  HappensBefore order(cluster());
  const Epoch event = order.epoch_of(warp(0));
  HappensBefore::BarrierClocks barrier;
  order.arrive(warp(0), barrier);
  order.arrive(warp(1), barrier);
  EXPECT_FALSE(order.knows(warp(1), event, View::shared));
  order.pass(warp(1), barrier);
  EXPECT_TRUE(order.knows(warp(1), event, View::shared));
  EXPECT_FALSE(order.knows(warp(2), event, View::shared));
}

TEST_F(Causality, MoreAcquisitionsThanAreKeptGiveANote) {
  Journal journal(cluster().grid().memory);
  TrackingPlan plan;
  LaunchState launch(cluster().grid(), journal, plan);
  ReleaseSequence& sequence = *launch.sequences.start(0);
  for (u64 count = 1; count < ReleaseSequences::kMostBytes / ReleaseSequences::kEventBytes; ++count)
    launch.sequences.acquire(sequence, 0, 0, kAllLanes);
  EXPECT_TRUE(launch.unchecked().empty());
  launch.sequences.acquire(sequence, 0, 0, kAllLanes);
  EXPECT_TRUE(launch.unchecked().at(0).ends_with("[history-limit]"));
}

}  // namespace
}  // namespace tcsim::sim
