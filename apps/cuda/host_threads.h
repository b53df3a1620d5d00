// What the program's host threads know of its work, and whether any of them can still act.
//
// A thread knows of the work that it has waited for. It also knows what another thread has waited
// for, if the two synchronise. The hooks do not say who synchronises with whom, so once a thread
// that has waited releases anything, all threads are taken to know all.
#pragma once

#include <atomic>
#include <map>
#include <set>
#include <thread>

#include "sim/check/stream_clock.h"

namespace tcsim::cuda {

class HostThreads {
 public:
  /// The work that the calling thread knows to be complete.
  const sim::StreamClock& own();
  /// The work that any thread knows to be complete.
  const sim::StreamClock& any() const { return any_; }
  void learn(const sim::StreamClock& ended, bool in_all_threads);

  /// As in HostHooks. They take no lock.
  void on_release();
  static void on_join();

 private:
  sim::StreamClock any_;
  sim::StreamClock common_;
  std::map<std::thread::id, sim::StreamClock> own_;
  bool are_one_ = false;  ///< Whether the threads synchronise in ways that cannot be seen.
  std::atomic<bool> has_release_ = false;
};

/// Whether some thread of the process may yet write a flag or submit work. The threads in `idle`
/// cannot, and nor can one that sleeps with no timeout on a futex other than `cuda_lock`.
bool host_can_act(const std::set<pid_t>& idle, const void* cuda_lock);

}  // namespace tcsim::cuda
