#include "apps/cuda/queue.h"

#include <unistd.h>

#include "apps/cuda/context.h"

namespace tcsim::cuda {
namespace {

using namespace std::chrono_literals;

/// How long a host function may hold up its caller, and a silent host may hold up a kernel.
constexpr auto kLongestHoldUp = 500ms;
/// How long a silent host may hold up a host function.
constexpr auto kHostFunctionDelay = 10ms;

/// Keeps the calling thread in a set for as long as this exists.
class IdleThread {
 public:
  explicit IdleThread(std::set<pid_t>& idle) : idle_(idle) { idle_.insert(gettid()); }
  IdleThread(const IdleThread&) = delete;
  IdleThread& operator=(const IdleThread&) = delete;
  ~IdleThread() { idle_.erase(gettid()); }

 private:
  std::set<pid_t>& idle_;
};

bool can_poll(const KernelCall& call) {
  return Context::get().kernel(call.function).program().has([](const ir::Instruction& each) {
    return one_of(each.operation, {ir::Operation::load, ir::Operation::atomic}) &&
           (each.memory.order != ir::Ordering::weak || each.memory.bypasses_l1);
  });
}

}  // namespace

void Queue::push(Work work, Order order) {
  const u64 chain = order.moment.chain;
  if (auto& ledger = Context::get().ledger; ledger && !mark_) mark_ = ledger->begin(name_of(work));
  times_.insert(order.moment.time);
  chains_[chain].push_back({std::move(work), std::move(order)});
  if (chains_[chain].size() == 1) run_chain(chain, true);
  if (is_empty()) return;
  if (chains_.contains(chain)) chains_[chain].back().is_in_submit = false;
  if (mark_) sim::Ledger::set_waiting(mark_);
  ++changes_;  // The host may set a flag before it calls again.
  last_progress_ = last_call_ = Clock::now();
  watch();
}

bool Queue::has_ended(const StreamClock& work) const {
  if (is_empty()) return true;
  return *times_.begin() > work.floor() &&
         std::ranges::none_of(work.moments(), [&](sim::StreamMoment last) {
           const auto jobs = chains_.find(last.chain);
           return jobs != chains_.end() && jobs->second.front().order.moment.time <= last.time;
         });
}

bool Queue::poll(const StreamClock& awaited) {
  if (has_ended(awaited)) return true;
  run_round(true);
  last_call_ = Clock::now();
  return has_ended(awaited);
}

void Queue::wait(const StreamClock& awaited) {
  if (has_ended(awaited)) return;
  const IdleThread idle(idle_threads_);
  while (!poll(awaited)) {
    const auto pause = std::exchange(waits_for_host_, false) ? 1000us : 10us;
    Context::get().mutex.unlock();
    std::this_thread::sleep_for(pause);
    Context::get().mutex.lock();
  }
}

void Queue::run_round(bool may_undo) {
  for (auto next = chains_.begin(); next != chains_.end();) {
    const u64 chain = next->first;
    run_chain(chain, may_undo);
    next = chains_.upper_bound(chain);
  }
}

void Queue::run_chain(u64 chain, bool may_undo) {
  while (chains_.contains(chain) && has_ended(chains_[chain].front().order.after.complete)) {
    std::deque<Job>& jobs = chains_[chain];
    Status status = Status::success;
    try {
      if (!run(jobs.front(), may_undo)) return;
    } catch (...) {
      status = status_of_exception();  // If tcsim gives up, it logs so while the mark is held.
    }
    times_.erase(jobs.front().order.moment.time);
    last_progress_ = Clock::now();
    ++changes_;
    if (jobs.front().kernel) Context::get().memory.set_in_use(--suspended_ != 0);
    jobs.pop_front();
    if (jobs.empty()) chains_.erase(chain);
    if (is_empty()) mark_ = nullptr;
    require(status == Status::success, status);
  }
}

bool Queue::run(Job& job, bool may_undo) {
  if (job.kernel) return job.kernel->resume();
  if (Context::get().fault != Status::success && !job.host_call.valid()) return true;
  if (std::holds_alternative<KernelCall>(job.work)) return run_kernel_job(job, may_undo);
  if (const auto* call = std::get_if<HostCall>(&job.work)) {
    if (job.is_in_submit) return false;
    const bool is_new = !job.host_call.valid();
    if (is_new) {
      Context::get().streams.tell_host(job.order.after.complete);
      job.host_call = std::async(std::launch::async, [host = *call] {
        this_thread.runs_host_function = true;
        host.function(host.data);
      });
    }
    return job.host_call.wait_for(is_new ? kLongestHoldUp : 1ms) == std::future_status::ready;
  }
  perform(job.work, job.order,
          {.may_signal = has_waiting_kernel(), .holds_up_caller = job.is_in_submit});
  return true;
}

bool Queue::run_kernel_job(Job& job, bool may_undo) {
  const Settings& given = settings();
  // Without checks a launch cannot be undone, so one that might wait takes turns from its start. A
  // capture cannot do that.
  if (!given.options.check &&
      (!given.capture.empty() || !can_poll(std::get<KernelCall>(job.work)))) {
    perform(job.work, job.order, {});
    return true;
  }
  if (!given.options.check || !may_undo || suspended_ != 0 || job.tried_at == changes_)
    return take_turn(job);
  try {
    perform(job.work, job.order,
            {.make_way = [](bool) -> bool { throw sim::LaunchUndone{}; },
             .holds_up_caller = job.is_in_submit});
    return true;
  } catch (const sim::LaunchUndone&) {
    job.tried_at = changes_;
    return false;
  }
}

bool Queue::take_turn(Job& job) {
  const auto make_way = [this, &job](bool has_progressed) {
    const u64 seen = changes_ += has_progressed ? 1 : 0;
    if (has_progressed) last_progress_ = Clock::now();
    job.kernel->yield();
    if (Context::get().fault != Status::success) throw Context::get().fault;
    if (has_progressed || changes_ != seen) job.quiet_turns = 0;
    return changes_ != seen || may_wait_for_host(job);
  };
  job.kernel = std::make_unique<Coroutine>([this, &job, make_way] {
    const IdleThread idle(idle_threads_);
    perform(job.work, job.order, {.make_way = make_way, .takes_turns = true});
  });
  Context::get().memory.set_in_use(++suspended_ != 0);
  return job.kernel->resume();
}

bool Queue::may_wait_for_host(Job& job) {
  // A thread may set the flag just before it sleeps, or wake one that was looked at already.
  constexpr int kQuietTurns = 3;
  if (job.quiet_turns >= kQuietTurns) return false;
  const std::chrono::duration<double> waited = Clock::now() - last_progress_;
  if (waited.count() > settings().patience) {
    unsupported(
        "{} has waited for {:g} seconds, and the host may still end its wait; to wait longer, "
        "raise --patience",
        name_of(job.work), settings().patience);
  }
  job.quiet_turns = host_can_act(idle_threads_, &Context::get().mutex) ? 0 : job.quiet_turns + 1;
  waits_for_host_ = waited > 20ms;
  return true;
}

bool Queue::has_waiting_kernel() const {
  return std::ranges::any_of(chains_, [](const auto& chain) {
    return chain.second.front().tried_at || chain.second.front().kernel;
  });
}

void Queue::run_overdue() {
  const Clock::time_point now = Clock::now();
  if (has_waiting_kernel()) {
    if (now - last_call_ >= kLongestHoldUp) run_round(false);
  } else if (now - last_call_ >= kHostFunctionDelay ||
             std::ranges::any_of(chains_, [&](const auto& chain) {
               return now - chain.second.front().submitted >= kLongestHoldUp;
             })) {
    run_round(true);
  }
}

void Queue::watch() {
  if (std::exchange(is_watched_, true)) return;
  if (!std::exchange(waits_at_exit_, true))
    std::atexit([] { query([](Context& context) { context.streams.await_all(); }); });
  std::thread([this] {
    for (bool goes_on = true; goes_on; std::this_thread::sleep_for(1ms)) {
      query([&](Context&) {
        idle_threads_.insert(gettid());
        goes_on = is_watched_ = !is_empty();
        if (!goes_on) idle_threads_.erase(gettid());
        run_overdue();
      });
    }
  }).detach();
}

}  // namespace tcsim::cuda
