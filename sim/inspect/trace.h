// A picture of a run in Chrome's trace format, which Perfetto opens.
//
// A CTA is a process. Each warp has a track of its waits and signals, and each asynchronous unit
// that the warp uses has a track of its operations. Arrows lead from the arrivals that complete a
// phase to the waits that pass on it.
//
// Time is logical: a cluster's clock counts the steps of its warps and its events, in the order in
// which the simulator ran them. It says nothing about a card's speed.
#pragma once

#include <map>
#include <mutex>
#include <nlohmann/json.hpp>

#include "sim/machine/events.h"

namespace tcsim::sim {

struct TraceEvent {
  char phase = 'X';  ///< As in Chrome's format.
  u32 process = 0;
  u32 track = 0;
  u64 time = 0;
  u64 extent = 0;  ///< A slice's duration, or an arrow's number.
  std::string name;
  std::string detail{};
};

struct Trace {
  /// Past this many events, later launches are left out.
  static constexpr std::size_t kMostEvents = 1'000'000;

  /// Adds a later trace, after this one in time.
  void append(Trace later);
  bool is_full() const { return events.size() >= kMostEvents; }
  void write(std::ostream& stream) const;

  std::vector<TraceEvent> events;
  u32 processes = 0;
  u64 arrows = 0;
  u64 end = 0;
  bool is_partial = false;  ///< Whether a limit left anything out.
};

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(TraceEvent, phase, process, track, time, extent, name, detail)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Trace, events, processes, arrows, end, is_partial)

/// Records one launch.
class TraceRecorder {
 public:
  static constexpr u64 kMostClusters = 16;

  TraceRecorder();
  ~TraceRecorder();

  ListenerFactory factory();
  /// The launch's trace, with its findings marked.
  Trace take(const std::vector<Finding>& findings);

 private:
  class Recorder;
  struct ClusterTrace;

  std::mutex mutex_;
  std::map<u64, std::unique_ptr<ClusterTrace>> clusters_;
  bool is_partial_ = false;
};

}  // namespace tcsim::sim
