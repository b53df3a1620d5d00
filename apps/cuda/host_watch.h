// Finds the host's own loads and stores of managed and pinned memory that race with device work.
//
// A page is protected while it has bytes of work that the host has not waited for. When the host
// faults on it, the handler looks the exact bytes up in the history. If nothing conflicts, it opens
// the page for that one instruction, by single-stepping. If the bytes are a flag that a kernel
// wrote for the host, the host learns what the flag released. Anything else is a race.
//
// The handlers are async-signal-safe: they only read the history, under a spin lock, and leave what
// needs memory to a helper thread. A system call would fail on a protected page, so shell/libc.cpp
// routes such calls through `around`.
#pragma once

#include <semaphore.h>

#include <atomic>
#include <set>

#include "apps/cuda/edge_guard.h"
#include "apps/cuda/host_hooks.h"
#include "apps/cuda/signal_chain.h"
#include "sim/check/work_history.h"
#include "sim/machine/global_memory.h"

namespace tcsim::cuda {

class HostWatch {
 public:
  explicit HostWatch(sim::WorkHistory& history) : history_(history) {}

  /// While device work runs, and changes the history, any access just opens its allocation.
  void begin_work();
  void end_work();
  /// Within device work: watches the pages that the work has touched in an allocation of the host.
  void watch(const sim::Allocation& allocation, const sim::AllocationFootprint& touched);
  /// Within device work: notes what the work's flags for the host have released. A thread that was
  /// not held up by the work may have read the flag unseen, and gets the benefit of the doubt.
  void signal(const sim::StreamClock& released, bool holds_up_caller);

  /// Stops watching for the work that the host has waited for.
  void learn(const sim::StreamClock& ended);
  /// The work that the host has learned of by reading flags, since the last call.
  sim::StreamClock take_polled();
  /// Lets the host use an allocation on the device's behalf, until the next work ends.
  void open(u64 address);
  /// Drops an allocation, here and in the history.
  void forget(u64 address);
  /// WorkHistory::forget_flags, under the lock.
  void forget_flags();
  /// For a forked child, which has no helper thread.
  void stop();

  long around(const SystemCall& call);
  /// As HostHooks::on_sigaction.
  bool exchange_handler(int signal, const struct sigaction* action, struct sigaction* old) {
    return signals_.exchange(signal, action, old);
  }

 private:
  class Lock;

  /// The pages of one allocation.
  struct Region {
    u64 address = 0;
    u64 bytes = 0;
    u64 first_page = 0;
    u64 end_page = 0;
    std::string description;
    std::map<u64, int> protections{};  ///< Of each page that has, or recently had, pending work.
    bool is_open = false;              ///< Whether the protections are lifted for now.
    int system_calls = 0;              ///< The calls in progress, which keep it open.
    u64 steps = 0;
  };
  struct HostAccess {
    Region* region = nullptr;
    u64 address = 0;
    u64 bytes = 0;
    bool writes = false;
    u64 code = 0;  ///< The instruction's address, or 0 for a system call.
    pthread_t thread{};
  };

  static void on_signal(int signal, siginfo_t* info, void* context);
  bool on_fault(u64 address, ucontext_t& context);
  bool on_step(ucontext_t& context);
  void install_handlers();

  Region* region_at(u64 address);
  std::optional<sim::PastAccess> find_conflict(const HostAccess& access) const;
  int protection_of(Region& region, u64 page) const;
  void update(Region& region);
  static void apply(Region& region);
  static void lift(Region& region);
  void guard_edges(const Region& region, const sim::AllocationFootprint& touched);
  void raise_guard();
  void lower_guard();
  void lower_guard_if_idle();

  /// Has the helper thread call `resolve`, and waits for it. The caller holds the lock.
  void ask_helper(const HostAccess& access);
  [[noreturn]] void serve();
  void resolve(const HostAccess& access);
  void report(const HostAccess& access, const sim::PastAccess& other, const std::string& place);
  void learn_locked(const sim::StreamClock& ended);

  sim::WorkHistory& history_;
  std::atomic<pthread_t> owner_{};      ///< The spin lock, which guards all of the members below.
  std::atomic<bool> is_armed_ = false;  ///< Whether any page may be protected.
  int running_ = 0;
  std::map<u64, Region> regions_;  ///< By address.
  std::set<u64> pending_;          ///< The regions that have protections.
  std::array<u64, 16> stepped_{};  ///< The pages that are open for one instruction.
  std::vector<u64> touched_;       ///< The regions that the running work has touched.
  bool has_lifted_ = false;
  EdgeGuard guard_;
  bool was_guard_raised_ = false;  ///< Since the helper thread last looked.
  /// Whether the helper thread wakes each second. If it always did, no deadlock could be proved.
  std::atomic<bool> is_guard_timed_ = false;

  sim::StreamClock known_;
  sim::StreamClock polled_;
  sim::StreamClock signalled_;  ///< What flags for the host have released,
  pthread_t signaller_{};       ///< and the one thread that cannot have read them unseen, if any.
  std::set<std::string> reported_;

  SignalChain signals_{on_signal};
  u64 memmove_ = 0;
  HostAccess request_;
  sem_t requested_{};
  std::atomic<bool> is_resolved_ = true;
};

}  // namespace tcsim::cuda
