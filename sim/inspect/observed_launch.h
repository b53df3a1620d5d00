// A launch that is replayed in one fixed order, each time with another observer.
#pragma once

#include "sim/inspect/step.h"
#include "sim/inspect/why.h"
#include "sim/launch/loaded_launch.h"
#include "sim/session/replay.h"

namespace tcsim::sim {

class ObservedLaunch {
 public:
  ObservedLaunch(Launch launch, const RunOptions& options)
      : launch_(std::move(launch)),
        loaded_(launch_),
        replay_(loaded_.session().observed(loaded_.dispatch()),
                {1, false, options.seed, options.step_budget, options.on_progress}) {}

  const Launch& launch() const { return launch_; }
  Replay& replay() { return replay_; }
  const Module& module() { return loaded_.session().module_of(program()); }
  const Program& program() const { return replay_.dispatch().program; }
  const Geometry& geometry() const { return replay_.dispatch().geometry; }
  u64 address_of_buffer(std::size_t index) const { return loaded_.address_of_buffer(index); }

  /// The element of a buffer that contains a place.
  std::optional<Element> element_at(const Place& place) const;
  /// "%r5 of lane 3, bit 16", "shared 0x400" or "a[3,5]".
  std::string describe(const Place& place, std::string_view register_name) const;

  /// Runs until an observer is done. Returns the buffers as they are then, until the next run.
  const std::vector<Buffer>& run(const ListenerFactory& make) {
    try {
      replay_.run({}, make);
    } catch (const Observer::Done&) {
      // The observer has seen all that it needs.
    }
    loaded_.read_variables();
    return launch_.buffers;
  }

  /// Runs with an observer for one cluster only.
  void observe(u64 index, const ListenerFactory& make) {
    run([&](Cluster& cluster) { return cluster.index() == index ? make(cluster) : nullptr; });
  }

 private:
  Launch launch_;
  LoadedLaunch loaded_;
  Replay replay_;
};

}  // namespace tcsim::sim
