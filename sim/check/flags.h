// Synchronisation through memory: what strong writes release, and strong reads acquire.
#pragma once

#include <map>

#include "sim/check/happens_before.h"
#include "sim/check/release_sequences.h"

namespace tcsim::sim {

/// Whether a strong access can be part of an acquire pattern. A reduction cannot.
bool can_acquire(const ir::Instruction& instruction);

/// The flags that one cluster uses. A flag is any word that a strong access touches.
class Flags {
 public:
  Flags(const Cluster& cluster, HappensBefore& order, ReleaseSequences& sequences)
      : cluster_(cluster), order_(order), sequences_(sequences) {}

  void on_strong_access(const LaneAccessEvent& event);
  /// The `lanes` whose event at `epoch` in `cluster` happens before `clock` by way of flags in
  /// global memory.
  LaneMask lanes_covered(const VectorClock& clock, u32 cluster, Epoch epoch, LaneMask lanes,
                         View view) const;
  /// The count of the cluster's releases of .gpu scope or wider.
  u64 device_releases() const { return device_releases_; }
  /// Whether the cluster has released the event of any of `lanes` at `epoch` to other clusters.
  bool has_released(Epoch epoch, LaneMask lanes) const {
    return ((exported_.lanes_covered(epoch, View::unscoped) |
             exported_.lanes_covered(epoch, View::in_practice)) &
            lanes) != 0;
  }

 private:
  /// This cluster's part of a release sequence.
  struct Flag {
    const ReleaseSequence* sequence = nullptr;
    const Warp* last_writer = nullptr;
    std::vector<VectorClock> for_cta;
    VectorClock for_cluster;
    std::optional<std::size_t> last_release{};  ///< In the cluster's FlagLog.
  };

  bool reads_flags();
  bool has_release(const Actor& actor);
  void write(const Actor& actor, u64 address, bool is_atomic);
  void read(const Actor& actor, u64 address);
  std::optional<Epoch> new_acquisition(const Actor& actor, ReleaseSequence& sequence);
  ReleaseSequence* sequence_for_write(const Actor& actor, u64 address, bool is_atomic);

  const Cluster& cluster_;
  HappensBefore& order_;
  ReleaseSequences& sequences_;
  std::unordered_map<u64, Flag> flags_;
  Acquisitions acquired_;
  /// For each warp and kind of read, a component and the time of its latest acquisition. Reads of
  /// one kind all acquire alike, so a lane's later one can stand for its earlier ones.
  std::map<std::tuple<const Warp*, bool, Scope, bool>, Epoch> readers_;
  /// Whether global flags order the cluster's own threads as they do other clusters', through the
  /// log alone. Lanes that each take locks would otherwise copy a time for every thread at every
  /// lock.
  bool uses_log_alone_ = false;
  VectorClock exported_;
  u64 device_releases_ = 0;
  std::optional<bool> reads_flags_;  ///< Whether the kernel can, once that has been asked.
};

}  // namespace tcsim::sim
