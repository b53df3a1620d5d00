// Races in shared memory, TMEM and global memory, and reads of what was never written.
#pragma once

#include <set>

#include "sim/check/checker.h"
#include "sim/check/phase_checker.h"
#include "sim/check/shadow.h"

namespace tcsim::sim {

/// A race between two plain stores, which is none if the second leaves the bytes as they are.
class DoubtfulStores {
 public:
  /// `host` is where the chunk's first byte is, or would be.
  void add(const std::byte* host, u16 bytes, std::function<void()> report);
  /// Call once the stores have been made.
  void settle() {
    if (!stores_.empty()) judge();
  }

 private:
  struct Store {
    const std::byte* at;
    std::byte before;
    std::function<void()> report;
  };

  void judge();
  std::vector<Store> stores_;
};

class MemoryChecker {
 public:
  MemoryChecker(Cluster& cluster, Order& order, const PhaseChecker& phases, const Poison& poison)
      : cluster_(cluster), order_(order), phases_(phases), poison_(poison) {}

  void on_access(const AccessEvent& event);
  /// Notes that an actor reaches into a CTA, which must not have exited if it is another's.
  void on_visit(const Actor& actor, u64 address, Stamp stamp);
  void before_event() { doubtful_.settle(); }
  void on_finish();

 private:
  class Hearing;
  enum class Verdict { ordered, race, needs_proxy_fence, needs_tensor_fence };

  Verdict judge(const Touch& earlier, const Touch& now, const Warp& warp) const;
  void report(Verdict verdict, const Touch& earlier, const Actor& actor, AccessKind kind,
              const Range& bytes);
  Site site_of_touch(const Touch& touch, std::string note) const;
  void on_unwritten(const Actor& actor, const Range& range);

  Cluster& cluster_;
  Order& order_;
  const PhaseChecker& phases_;
  const Poison& poison_;
  Shadow shadow_;
  DoubtfulStores doubtful_;
  std::set<std::tuple<u32, const Op*, Verdict>> reported_;
  std::set<const Op*> suspected_;
  std::map<std::pair<u32, u32>, std::pair<Stamp, Actor>>
      visits_;  ///< The latest, by CTA and component.
};

}  // namespace tcsim::sim
