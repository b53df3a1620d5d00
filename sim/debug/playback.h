// A replay that can pause before any instruction, with the whole machine open to inspection.
//
// The replay runs on a thread of its own, which takes turns with the caller's: only one of the two
// ever runs.
#pragma once

#include <semaphore.h>

#include <thread>

#include "sim/inspect/observed_launch.h"

namespace tcsim::sim {

/// A factory whose listeners pass the events of every cluster to one listener.
ListenerFactory forward_to(Listener& listener);

class Playback {
 public:
  /// Decides whether to pause before a step. The steps of a run are numbered from 0.
  using Condition = std::function<bool(const StepEvent&, u64 time)>;

  explicit Playback(ObservedLaunch& launch);
  Playback(const Playback&) = delete;
  Playback& operator=(const Playback&) = delete;
  ~Playback();

  /// Abandons the run, and gives memory its first contents again.
  void rewind();
  /// Starts or resumes the run. `listener` hears it up to the pause, and must be the same for the
  /// whole of a run. Returns false if the launch has ended.
  bool run_until(Listener& listener, const Condition& condition);
  /// Rewinds, and replays with other listeners until they throw Observer::Done.
  void scan(const ListenerFactory& listeners);

  /// The step that the run is paused before, or null.
  const StepEvent* step() const { return step_; }
  u64 time() const { return time_; }
  bool has_begun() const { return thread_.joinable(); }
  bool has_ended() const { return has_ended_; }

  /// Set to have the checks on. They stop some faulty kernels that otherwise run on.
  std::optional<TrackingPlan> tracking;

 private:
  class Pauser;

  void play(Listener& listener);
  /// Lets the other thread run, and waits until it hands the turn back.
  void hand_over(bool to_replay);

  ObservedLaunch& launch_;
  std::thread thread_;
  /// Each is posted when its thread may run. std::condition_variable would need a newer C++ library
  /// than a wheel may use.
  sem_t replays_turn_{};
  sem_t callers_turn_{};
  const Condition* condition_ = nullptr;  ///< Null tells the replay to give up.
  const StepEvent* step_ = nullptr;
  u64 time_ = 0;
  bool has_ended_ = false;
  std::exception_ptr failure_;
};

}  // namespace tcsim::sim
