// When submitted work runs. Nearly all of it runs at once, within the call that submits it.
//
// A host function is put off until the host waits for it or falls silent, so that work and loads
// which wrongly count on it come first.
//
// A kernel may wait for the host, or for work that has yet to be submitted. When all of its
// clusters spin, it is undone and put off, together with whatever is ordered after it. It is tried
// again when the host waits for it, with all checks. Only if it still cannot end by itself does it
// take turns with the other work, as a coroutine. Its wait is a deadlock only once no other work
// and no host thread can end it.
#pragma once

#include <chrono>
#include <deque>
#include <set>

#include "apps/cuda/coroutine.h"
#include "apps/cuda/work.h"
#include "sim/session/ledger.h"

namespace tcsim::cuda {

class Queue {
 public:
  void push(Work work, Order order);
  /// Gives the work a turn. Returns whether all that the clock covers has ended.
  bool poll(const StreamClock& awaited);
  /// Lets other threads call CUDA meanwhile. Work that can never end is found to be a deadlock.
  void wait(const StreamClock& awaited);

  bool is_empty() const { return chains_.empty(); }

 private:
  using Clock = std::chrono::steady_clock;

  struct Job {
    Work work;
    Order order;
    std::optional<u64> tried_at{};  ///< For a kernel: `changes_` when it was last undone.
    std::unique_ptr<Coroutine> kernel{};
    std::future<void> host_call{};
    bool is_in_submit = true;  ///< Whether the call that submitted it has yet to return.
    Clock::time_point submitted = Clock::now();
    int quiet_turns = 0;  ///< A kernel's latest turns in which no host thread could act.
  };

  /// One turn for the first job of each chain.
  void run_round(bool may_undo);
  void run_chain(u64 chain, bool may_undo);
  bool has_ended(const StreamClock& work) const;
  bool has_waiting_kernel() const;
  /// Runs the work that has been put off for long enough.
  void run_overdue();
  /// Each returns whether the job has ended.
  bool run(Job& job, bool may_undo);
  bool run_kernel_job(Job& job, bool may_undo);
  bool take_turn(Job& job);
  /// Whether a kernel that waits should go on waiting, because the host may yet end the wait.
  bool may_wait_for_host(Job& job);
  /// Starts a thread that runs the work. The host may be waiting for a kernel's flag without
  /// calling CUDA, or may exit.
  void watch();

  std::map<u64, std::deque<Job>> chains_;
  std::set<u64> times_;  ///< Of the moments of all the jobs.
  u64 changes_ = 0;      ///< Counts whatever may have changed memory.
  int suspended_ = 0;
  Clock::time_point last_call_;
  Clock::time_point last_progress_;
  std::set<pid_t> idle_threads_;  ///< Threads that only wait for the work, or run it.
  bool waits_for_host_ = false;
  sim::Ledger::Mark mark_;  ///< Held while there is any work.
  bool waits_at_exit_ = false;
  bool is_watched_ = false;
};

}  // namespace tcsim::cuda
