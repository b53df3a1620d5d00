// The shadow of a cluster's shared memory and TMEM.
#pragma once

#include "sim/check/mbarrier_checker.h"
#include "sim/check/peer_checker.h"
#include "sim/check/race_detector.h"

namespace tcsim::sim {

/// The bytes that an MMA reads through a descriptor. A tile spans many pages and is read many
/// times, so its reads are recorded here and not in each page.
struct ShadowTile {
  struct Part {
    u64 address;
    PageMask bytes;
  };

  std::vector<Part> parts;
  std::vector<AccessRecord> reads;   ///< The latest read of each component.
  std::vector<AccessRecord> writes;  ///< The writes that the tile's bytes come from.
  bool is_stale = true;              ///< Whether `writes` is out of date.
  bool is_fully_written = false;
  /// The serial number of the last write that was found ordered after all reads.
  u64 passed_write = 0;
};

class OnChipChecker {
 public:
  OnChipChecker(Cluster& cluster, RaceDetector& races, MbarrierChecker& mbarriers,
                PeerChecker& peers)
      : cluster_(cluster), races_(races), mbarriers_(mbarriers), peers_(peers) {}

  void on_lane_access(const LaneAccessEvent& event);
  void on_access(const AccessEvent& event);
  void set_mbarrier(u64 address, bool is_valid);

 private:
  std::vector<PagePointer>& pages_of(u64 address);
  ShadowPage& page_at(u64 address);
  void check_bounds(const Actor& actor, AccessKind kind, u64 address, u64 bytes) const;
  bool access_rows(const LaneAccessEvent& event, ShadowEntry& now);
  void access_page(ShadowEntry& now, u64 address);
  void check_written(const ShadowEntry& now, const ShadowPage& page, u64 address);
  void check_tiles(const ShadowEntry& now, ShadowPage& page, u64 address);
  void read_tile(const AccessEvent& event, ShadowEntry& now);
  void find_writes(ShadowTile& tile);

  Cluster& cluster_;
  RaceDetector& races_;
  MbarrierChecker& mbarriers_;
  PeerChecker& peers_;
  /// For each CTA, its shared memory and then its TMEM.
  std::vector<std::vector<PagePointer>> pages_;
  std::unordered_map<u64, ShadowTile> tiles_;
  u64 accesses_ = 0;
};

}  // namespace tcsim::sim
