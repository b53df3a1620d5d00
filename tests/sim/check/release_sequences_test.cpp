#include "sim/check/release_sequences.h"

#include <gtest/gtest.h>

#include <random>

namespace tcsim::sim {
namespace {

constexpr u32 kClusters = 5;
constexpr u32 kLanes = 3;
constexpr u32 kThreads = kClusters * kLanes;
constexpr u32 kProgram = 0;  ///< The component of a warp's own steps.
constexpr u32 kReads = 1;    ///< The component of its acquisitions.

/// A vector clock with a time for every thread of the grid, and one more for each that counts only
/// what a proxy fence has followed.
struct FullClock {
  void merge(const FullClock& other) {
    for (u32 i = 0; i < kThreads; ++i) {
      times[i] = std::max(times[i], other.times[i]);
      fenced[i] = std::max(fenced[i], other.fenced[i]);
    }
  }

  std::array<u32, kThreads> times{};
  std::array<u32, kThreads> fenced{};
};

/// One warp in each cluster, whose lanes synchronise only through flags.
class RandomGrid {
 public:
  RandomGrid(u32 seed, u32 flags) : random_(seed), released_(flags) {}

  /// Has a random thread release, acquire or fence, and returns the thread.
  u32 step(u32 time) {
    const u32 thread = random_() % kThreads;
    const u32 cluster = thread / kLanes;
    const LaneMask lane = lane_bit(static_cast<int>(thread % kLanes));
    clocks_[thread].raise(kProgram, carried::kUnfenced.at(time), lane);
    full_[thread].times[thread] = time;
    const u32 flag = random_() % released_.size();
    ReleaseSequence* sequence = sequences_.find(flag);
    const u32 choice = random_() % 8;
    if (choice == 0) {
      clocks_[thread].fence(Times::mask({View::async_global}));
      full_[thread].fenced = full_[thread].times;
    } else if (choice < 4 || sequence == nullptr) {
      if (choice == 1 || sequence == nullptr) {
        sequence = sequences_.start(flag);
        released_[flag] = {};
      }
      exported_[cluster].merge(clocks_[thread]);
      sequences_.release(*sequence, cluster, clocks_[thread], exported_[cluster], {});
      released_[flag].merge(full_[thread]);
    } else {
      const Epoch epoch{kReads, ++reads_[cluster]};
      acquired_[cluster][sequence].push_back({sequence->length(), epoch, lane});
      sequences_.acquire(*sequence, cluster, kReads, lane);
      clocks_[thread].raise(kReads, carried::kUnfenced.at(epoch.time), lane);
      full_[thread].merge(released_[flag]);
    }
    return thread;
  }

  void expect_same_order(u32 thread, u32 other_cluster, u32 time) const {
    const ClusterClock observer{thread / kLanes, clocks_[thread], acquired_[thread / kLanes]};
    for (const View view : {View::global, View::async_global}) {
      const auto& known = view == View::global ? full_[thread].times : full_[thread].fenced;
      LaneMask expected = 0;
      for (u32 lane = 0; lane < kLanes; ++lane)
        expected |= known[other_cluster * kLanes + lane] >= time ? 1U << lane : 0;
      ASSERT_EQ(sequences_.lanes_covered(observer, other_cluster, {kProgram, time},
                                         (1U << kLanes) - 1, view),
                expected);
    }
  }

 private:
  std::mt19937 random_;
  ReleaseSequences sequences_;
  std::array<VectorClock, kThreads> clocks_;
  std::array<VectorClock, kClusters> exported_;
  std::array<Acquisitions, kClusters> acquired_;
  std::array<u32, kClusters> reads_{};
  std::array<FullClock, kThreads> full_;
  std::vector<FullClock> released_;  ///< By flag.
};

TEST(ReleaseSequences, GiveTheOrderOfVectorClocksOverTheWholeGrid) {
  for (u32 seed = 0; seed < 8; ++seed) {
    RandomGrid grid(seed, 2 + 3 * seed);
    for (u32 now = 1; now < 1000 && !HasFailure(); ++now) {
      const u32 thread = grid.step(now);
      const u32 other = (thread / kLanes + 1 + now % (kClusters - 1)) % kClusters;
      for (u32 age = 1; age < now; age *= 3) grid.expect_same_order(thread, other, now - age);
    }
  }
}

}  // namespace
}  // namespace tcsim::sim
