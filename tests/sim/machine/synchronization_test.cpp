#include "tests/sim/machine/one_cta.h"

namespace tcsim::sim {
namespace {

using Synchronization = OneCta;

TEST_F(Synchronization, AnMbarrierPhaseNeedsItsArrivalsAndItsBytes) {
  Mbarrier barrier(0, false);
  barrier.initialize(actor(0), 2, false);
  EXPECT_TRUE(barrier.has_completed(1));  // A fresh mbarrier passes a wait for parity 1.
  barrier.expect_bytes(actor(0), 32);
  barrier.arrive(actor(0), 2);
  barrier.deliver_bytes(actor(1), 16);
  EXPECT_FALSE(barrier.has_completed(0));
  EXPECT_EQ(barrier.describe_phase(),
            "phase 0, with 2 of 2 arrivals and 16 of 32 bytes (16 short)");
  barrier.deliver_bytes(actor(1), 16);
  EXPECT_TRUE(barrier.has_completed(0));
  EXPECT_EQ(barrier.pending_arrivals(), 2U);
}

TEST_F(Synchronization, ArriveDropLowersWhatLaterPhasesExpect) {
  Mbarrier barrier(0, false);
  barrier.initialize(actor(0), 3, false);
  barrier.arrive(actor(0), 1, true);
  barrier.arrive(actor(1), 2);
  EXPECT_EQ(barrier.pending_arrivals(), 2U);
  EXPECT_EQ(fault_of([&] { barrier.arrive(actor(0), 3); }), "protocol/too-many-arrivals");
}

TEST_F(Synchronization, ABarrierCountsWarpsAndReducesVotes) {
  Barrier& barrier = cta().barrier(1);
  barrier.arrive(warp(0), {2, Barrier::Reduction::count, kAllLanes, 0b111});
  EXPECT_EQ(barrier.phase, 0U);
  barrier.arrive(warp(5), {2, Barrier::Reduction::count, kAllLanes, 0b1});
  EXPECT_EQ(barrier.phase, 1U);
  EXPECT_EQ(warp(0).barrier.result, 4U);
}

TEST_F(Synchronization, ABarrierWithNoCountDoesNotWaitForAWarpThatExits) {
  Barrier& barrier = cta().barrier(0);
  for (int index = 0; index < 7; ++index) barrier.arrive(warp(index), {.lanes = kAllLanes});
  EXPECT_EQ(barrier.phase, 0U);
  warp(7).exit(kAllLanes);
  EXPECT_EQ(barrier.phase, 1U);
}

TEST_F(Synchronization, AWarpGetsOnlyTheRegistersOfItsOwnQuarter) {
  RegisterPool& pool = cta().registers;
  EXPECT_FALSE(pool.resize({actor(4), true, 216}));
  EXPECT_TRUE(pool.resize({actor(1), false, 40}));
  EXPECT_FALSE(pool.resize({actor(4), true, 216}));
  EXPECT_TRUE(pool.resize({actor(0), false, 40}));
  EXPECT_TRUE(pool.resize({actor(4), true, 216}));
  EXPECT_EQ(fault_of([&] { pool.resize({actor(0), false, 48}); }), "protocol/setmaxnreg-direction");
}

TEST_F(Synchronization, TmemIsAllocatedUntilItIsFull) {
  TensorMemory& tmem = cta().tmem;
  EXPECT_EQ(tmem.allocate(actor(0), 256, false), 0);
  EXPECT_EQ(tmem.allocate(actor(0), 256, false), 256);
  EXPECT_FALSE(tmem.allocate(actor(0), 32, false));
  EXPECT_EQ(fault_of([&] { tmem.free(actor(0), 0, 128); }), "protocol/tmem-free");
  tmem.free(actor(0), 0, 256);
  EXPECT_EQ(tmem.allocate(actor(0), 32, false), 0);
}

Paths diverged() {
  Paths paths;
  paths.add({10, kAllLanes});
  paths.add({4, 0xffff});
  return paths;
}

TEST(Paths, TheLowestAddressRunsFirstAndPathsRejoin) {
  Paths paths = diverged();
  Path* behind = paths.choose(0);
  EXPECT_EQ(behind->lanes, 0xffffU);
  EXPECT_EQ(paths.next_after(behind->pc), 10U);
  behind->pc = 10;
  EXPECT_EQ(paths.choose(0)->lanes, kAllLanes);
}

TEST(Paths, LanesThatYieldLetTheOthersRun) {
  Paths paths = diverged();
  paths.yield(0xffff);
  EXPECT_EQ(paths.choose(0)->pc, 10U);
}

TEST(Paths, AWaitingPathResumesWhenThePhaseChanges) {
  Paths paths = diverged();
  WarpgroupCommits commits;
  paths.wait(kAllLanes, commits, 0);
  EXPECT_EQ(paths.choose(0), nullptr);
  ++commits.phase;
  EXPECT_EQ(paths.choose(0)->pc, 4U);
}

}  // namespace
}  // namespace tcsim::sim
