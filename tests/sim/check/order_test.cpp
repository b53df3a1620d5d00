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

TEST(ReleaseSequences, OrderPassesThroughAClusterInBetween) {
  ReleaseSequences sequences;
  ReleaseSequence& first = *sequences.start(0);
  ReleaseSequence& second = *sequences.start(4);
  const auto clock_at = [](Epoch epoch) {
    VectorClock clock;
    clock.raise(epoch);
    return clock;
  };
  sequences.release(first, 0, clock_at({0, 5}), {});
  sequences.acquire(first, {1, 1, {7, 1}, kAllLanes});
  sequences.release(second, 1, clock_at({7, 1}), {});
  const Acquisitions last{{&second, {{1, 2, {9, 1}, kAllLanes}}}};
  const auto covered = [&](Epoch now, Epoch event) {
    return sequences.lanes_covered(clock_at(now), last, 0, event, kAllLanes, View::global);
  };
  EXPECT_EQ(covered({9, 1}, {0, 5}), kAllLanes);
  EXPECT_EQ(covered({9, 1}, {0, 6}), 0U);  // The event follows the first release.
  EXPECT_EQ(covered({8, 1}, {0, 5}), 0U);  // The clock does not follow the last acquisition.
}

TEST_F(Causality, MoreAcquisitionsThanAreKeptGiveANote) {
  Journal journal(cluster().grid().memory);
  TrackingPlan plan;
  LaunchState launch(cluster().grid(), journal, plan);
  ReleaseSequence& sequence = *launch.sequences.start(0);
  for (u64 count = 1; count < ReleaseSequences::kMostEvents; ++count) {
    launch.sequences.acquire(sequence, {});
    sequence.acquisitions.clear();
  }
  EXPECT_TRUE(launch.unchecked().empty());
  launch.sequences.acquire(sequence, {});
  EXPECT_TRUE(launch.unchecked().at(0).ends_with("[history-limit]"));
}

}  // namespace
}  // namespace tcsim::sim
