// Running a launch again and again in the same order, each time with another observer.
#pragma once

#include "sim/inspect/step.h"
#include "sim/launch/executable.h"

namespace tcsim::sim {

class Replay {
 public:
  /// The launch must outlive it.
  Replay(const Launch& launch, const RunOptions& options)
      : launch_(launch),
        options_{1, false, options.seed, options.step_budget, options.on_progress},
        executable_(launch, {.observed = true}) {}

  const Executable& executable() const { return executable_; }

  /// Runs until an observer is done. `copy` gets the buffers, as far as the run came.
  void run(const ListenerFactory& make, Launch& copy) {
    copy = launch_;
    try {
      executable_.execute(copy, options_, make);
    } catch (const Observer::Done&) {
      return;
    }
  }

  /// The same, with an observer for one cluster.
  void observe(u64 index, const ListenerFactory& make) {
    Launch copy;
    run([&](Cluster& cluster) { return cluster.index() == index ? make(cluster) : nullptr; }, copy);
  }

 private:
  const Launch& launch_;
  RunOptions options_;
  Executable executable_;
};

}  // namespace tcsim::sim
