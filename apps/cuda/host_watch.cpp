#include "apps/cuda/host_watch.h"

#include <dlfcn.h>
#include <gnu/libc-version.h>
#include <sys/mman.h>

#include <thread>

#include "apps/cuda/context.h"
#include "apps/cuda/host_code.h"
#include "apps/cuda/x86_access.h"
#include "sim/rules/rule_id.h"

namespace tcsim::cuda {
namespace {

constexpr u64 kPage = 4096;
constexpr int kOpen = PROT_READ | PROT_WRITE;
/// The accesses that one allocation may have single-stepped between two waits of the host.
constexpr u64 kMostSteps = 4'000'000;

bool protect(u64 first, u64 end, int protection) {
  return mprotect(std::bit_cast<void*>(first), end - first, protection) == 0;
}

}  // namespace

/// A thread that holds the lock may come back for it from a signal handler or a system call.
class HostWatch::Lock {
 public:
  explicit Lock(HostWatch& watch)
      : is_nested(watch.owner_ == pthread_self()), owner_(watch.owner_) {
    for (pthread_t none{}; !is_nested && !owner_.compare_exchange_weak(none, pthread_self());
         none = {})
      sched_yield();
  }
  Lock(const Lock&) = delete;
  Lock& operator=(const Lock&) = delete;
  ~Lock() {
    if (!is_nested) owner_ = pthread_t{};
  }

  const bool is_nested;

 private:
  std::atomic<pthread_t>& owner_;
};

void HostWatch::begin_work() {
  if (is_armed_) install_handlers();
  const Lock lock(*this);
  lower_guard();
  ++running_;
}

void HostWatch::end_work() {
  if (!touched_.empty()) install_handlers();
  const Lock lock(*this);
  --running_;
  for (const u64 address : std::exchange(touched_, {})) apply(regions_.at(address));
  raise_guard();
  if (!std::exchange(has_lifted_, false)) return;
  for (const u64 address : pending_) {
    if (Region& region = regions_.at(address); region.is_open) apply(region);
  }
}

void HostWatch::watch(const sim::Allocation& allocation, const sim::AllocationFootprint& touched) {
  if (!kCanStep) return log_note("the host's own accesses are not checked on this processor");
  // Registered memory shares its first and last pages with whatever the process has beside it.
  const u64 slack = allocation.owner ? kPage - 1 : 0;
  const u64 address = allocation.address;
  const Lock lock(*this);
  Region& region =
      regions_
          .try_emplace(address, Region{address, allocation.bytes.size(), round_up(address, kPage),
                                       (address + allocation.bytes.size() + slack) / kPage * kPage,
                                       allocation.description})
          .first->second;
  for (const sim::AccessClass use : sim::kAccessClasses) {
    u64 done = 0;
    touched[use].for_each_run([&](u64 first, u64 count) {
      for (const u64 byte : {address + first, address + first + count - 1}) {
        const u64 page = byte - byte % kPage;
        if (page > std::exchange(done, std::max(done, page)) && page >= region.first_page &&
            page < region.end_page)
          region.protections[page] = protection_of(region, page);
      }
    });
  }
  if (!allocation.owner) guard_edges(region, touched);
  pending_.insert(address);
  touched_.push_back(address);
  is_armed_ = true;
}

void HostWatch::guard_edges(const Region& region, const sim::AllocationFootprint& touched) {
  for (const sim::AccessClass use : sim::kAccessClasses) {
    if (use == sim::AccessClass::coherent_read) continue;
    touched[use].for_each_run([&](u64 offset, u64 count) {
      // A run lies within 64 bytes of the allocation, so it meets at most one edge of a page.
      u64 first = region.address + offset;
      u64 end = first + count;
      if (first < region.first_page && region.first_page < region.end_page) {
        end = std::min(end, region.first_page);
      } else if (region.first_page < region.end_page) {
        first = std::max(first, region.end_page);
      }
      if (first < end) guard_.add({first, end - first, sim::is_write(use)});
    });
  }
}

/// The host may read a flag on an edge unseen, so the guard stays down while any flag is unread.
void HostWatch::raise_guard() {
  if (running_ != 0 || guard_.is_empty() || !known_.covers(signalled_)) return;
  guard_.raise();
  was_guard_raised_ = true;
  if (!is_guard_timed_.exchange(true)) sem_post(&requested_);
}

void HostWatch::lower_guard() {
  const std::optional<u64> changed = guard_.lower();
  if (!changed) return;
  const HostAccess access{region_at(*changed), *changed, 1, true};
  if (const auto other = find_conflict(access)) report(access, *other, "");
}

/// A host that polls for a result must get it in the end.
void HostWatch::lower_guard_if_idle() {
  if (pthread_t none{}; !owner_.compare_exchange_strong(none, pthread_self())) return;
  is_guard_timed_ = std::exchange(was_guard_raised_, false);
  if (!is_guard_timed_) lower_guard();
  owner_ = pthread_t{};
}

void HostWatch::signal(const sim::StreamClock& released, bool holds_up_caller) {
  const Lock lock(*this);
  const bool is_only_signaller = signaller_ == pthread_self() || known_.covers(signalled_);
  signaller_ = holds_up_caller && is_only_signaller ? pthread_self() : pthread_t{};
  signalled_.merge(released);
}

void HostWatch::learn(const sim::StreamClock& ended) {
  const Lock lock(*this);
  learn_locked(ended);
}

void HostWatch::learn_locked(const sim::StreamClock& ended) {
  if (known_.covers(ended)) return;
  lower_guard();
  known_.merge(history_.closure(ended));
  guard_.remove_if([&](const EdgeGuard::Run& run) {
    return !find_conflict({region_at(run.address), run.address, run.bytes, !run.is_written});
  });
  raise_guard();
  std::erase_if(pending_, [&](u64 address) {
    update(regions_.at(address));
    return regions_.at(address).protections.empty();
  });
  is_armed_ = !pending_.empty();
}

sim::StreamClock HostWatch::take_polled() {
  const Lock lock(*this);
  return std::exchange(polled_, sim::StreamClock());
}

void HostWatch::open(u64 address) {
  const Lock lock(*this);
  if (Region* region = region_at(address)) lift(*region);
  lower_guard();
  has_lifted_ = true;
}

void HostWatch::forget(u64 address) {
  const Lock lock(*this);
  if (pending_.erase(address) != 0) lift(regions_.at(address));
  std::erase(touched_, address);
  lower_guard();
  guard_.remove_if(
      [&](const EdgeGuard::Run& run) { return region_at(run.address)->address == address; });
  raise_guard();
  regions_.erase(address);
  history_.forget(address);
}

void HostWatch::forget_flags() {
  const Lock lock(*this);
  history_.forget_flags();
}

void HostWatch::stop() {
  owner_ = pthread_t{};
  ++running_;
  guard_.lower();
  if (!is_armed_.exchange(false)) return;
  for (const u64 address : pending_) lift(regions_.at(address));
}

HostWatch::Region* HostWatch::region_at(u64 address) {
  const auto next = regions_.upper_bound(address);
  if (next == regions_.begin()) return nullptr;
  Region& region = std::prev(next)->second;
  return address < std::max(region.end_page, region.address + region.bytes) ? &region : nullptr;
}

/// A kernel's coherent read may poll the host's flag, so no store of the host conflicts with it.
std::optional<sim::PastAccess> HostWatch::find_conflict(const HostAccess& access) const {
  const auto conflicts = [&](sim::AccessClass use) {
    return sim::is_write(use) || (access.writes && use == sim::AccessClass::read);
  };
  std::optional<sim::PastAccess> found;
  if (const sim::AllocationHistory* past = history_.of(access.region->address)) {
    past->find(access.address - access.region->address, access.bytes, known_, conflicts,
               [&](const sim::PastAccess& other) {
                 if (!found || sim::is_coherent(other.use)) found = other;
               });
  }
  return found;
}

int HostWatch::protection_of(Region& region, u64 page) const {
  const auto conflicts = [&](bool writes) {
    return find_conflict({&region, page, kPage, writes}).has_value();
  };
  return conflicts(false) ? PROT_NONE : conflicts(true) ? PROT_READ : kOpen;
}

void HostWatch::update(Region& region) {
  const sim::AllocationHistory* past = history_.of(region.address);
  const bool has_ended = past == nullptr || past->is_covered_by(known_);
  bool has_changed = has_ended;
  for (auto& [page, protection] : region.protections) {
    const int needed = has_ended ? kOpen : protection_of(region, page);
    has_changed |= std::exchange(protection, needed) != needed;
  }
  if (!has_changed) return;
  std::erase_if(region.protections, [](const auto& entry) { return entry.second == kOpen; });
  region.steps = 0;
  lift(region);
  apply(region);
}

void HostWatch::apply(Region& region) {
  // Each run of pages is a mapping, and a process may have only 65,530. So past this count, the
  // gaps between runs are protected too, until the host touches them.
  constexpr int kMostRuns = 4096;
  if (region.system_calls != 0) return;
  region.is_open = false;
  int runs = 0;
  for (auto next = region.protections.begin(); next != region.protections.end(); ++runs) {
    const auto [first, protection] = *next;
    if (runs == kMostRuns)
      return void(protect(first, region.protections.rbegin()->first + kPage, PROT_NONE));
    u64 end = first;
    for (; next != region.protections.end() && *next == std::pair<const u64, int>(end, protection);
         ++next)
      end += kPage;
    protect(first, end, protection);
  }
}

void HostWatch::lift(Region& region) {
  if (!std::exchange(region.is_open, true) && region.first_page < region.end_page)
    protect(region.first_page, region.end_page, kOpen);
}

/// The handlers stay for good, since a fault may be on its way at any time. Without the hooks, the
/// program may replace them, so they are put back before any page is protected.
void HostWatch::install_handlers() {
  if (memmove_ == 0) {
    memmove_ = std::bit_cast<u64>(dlsym(RTLD_DEFAULT, "memmove"));
    sem_init(&requested_, 0, 0);
    std::thread([this] { serve(); }).detach();
  }
  signals_.install();
}

void HostWatch::on_signal(int signal, siginfo_t* info, void* context) {
  HostWatch& watch = Context::get().host_watch;
  auto& registers = *static_cast<ucontext_t*>(context);
  const int saved_errno = errno;
  const bool is_own = signal == SIGSEGV
                          ? info->si_code == SEGV_ACCERR &&
                                watch.on_fault(std::bit_cast<u64>(info->si_addr), registers)
                          : info->si_code == TRAP_TRACE && watch.on_step(registers);
  errno = saved_errno;
  if (!is_own) watch.signals_.pass_on(signal, info, context, Context::get().has_host_hooks);
}

bool HostWatch::on_fault(u64 address, ucontext_t& context) {
  const u64 page = address - address % kPage;
  const Lock lock(*this);
  if (lock.is_nested) return protect(page, page + kPage, kOpen);
  Region* region = region_at(address);
  if (region == nullptr) return false;
  if (running_ != 0) {
    lift(*region);
    has_lifted_ = true;
  }
  const auto found = region->protections.find(page);
  if (region->is_open || found == region->protections.end() || found->second == kOpen)
    return protect(page, page + kPage, kOpen);

  HostAccess access{region, address, 1, is_write(context), code_of(context), pthread_self()};
  // The C library's string functions read past the bytes that they use; memmove does not.
  constexpr u64 kMemmoveBytes = 4096;
  const bool may_overread =
      !access.writes && access.code - memmove_ > kMemmoveBytes &&
      &file_of(access.code) == &file_of(std::bit_cast<u64>(&gnu_get_libc_version));
  // A fault at the start of a page may come from an access that began on the page before.
  if (!may_overread && (address != page || address == region->address))
    access.bytes = x86_access_bytes(std::bit_cast<const u8*>(access.code));
  if (find_conflict(access) || ++region->steps > kMostSteps) {
    ask_helper(access);
    return true;
  }
  if (auto* slot = std::ranges::find(stepped_, 0); slot != stepped_.end()) *slot = page;
  exchange_stepping(context, true);
  return protect(page, page + kPage, kOpen);
}

bool HostWatch::on_step(ucontext_t& context) {
  if (!exchange_stepping(context, false)) return false;
  const Lock lock(*this);
  for (const u64 page : std::exchange(stepped_, {})) {
    const Region* region = page != 0 ? region_at(page) : nullptr;
    if (region == nullptr || region->is_open) continue;
    if (const auto found = region->protections.find(page); found != region->protections.end())
      protect(page, page + kPage, found->second);
  }
  return true;
}

long HostWatch::around(const SystemCall& call) {
  if (!is_armed_ || owner_ == pthread_self()) return call();
  const auto for_each_region = [&](auto visit) {
    for (const iovec& part : call.buffers) {
      const iovec buffer =
          part;  // The list itself may be in watched memory, so not under the lock.
      const Lock lock(*this);
      visit(region_at(std::bit_cast<u64>(buffer.iov_base)), buffer);
    }
  };
  bool is_watched = false;
  for_each_region([&](Region* region, const iovec&) {
    if (region == nullptr) return;
    is_watched = true;
    ++region->system_calls;
    lift(*region);
  });
  const long result = call();
  if (!is_watched) return result;
  const int saved_errno = errno;
  u64 left = std::max(result, 0L) * call.result_unit;
  for_each_region([&](Region* region, const iovec& buffer) {
    const u64 bytes = std::min(left, buffer.iov_len);
    left -= bytes;
    if (region == nullptr) return;
    const HostAccess access{
        region, std::bit_cast<u64>(buffer.iov_base), bytes, call.writes_buffers, 0, pthread_self()};
    while (running_ == 0 && bytes != 0 && !region->protections.empty() && find_conflict(access))
      ask_helper(access);
    region->system_calls = std::max(region->system_calls - 1, 0);
    apply(*region);
  });
  errno = saved_errno;
  return result;
}

void HostWatch::ask_helper(const HostAccess& access) {
  request_ = access;
  is_resolved_ = false;
  sem_post(&requested_);
  while (!is_resolved_) sched_yield();
}

void HostWatch::serve() {
  sigset_t all;
  sigfillset(&all);
  pthread_sigmask(SIG_BLOCK, &all, nullptr);
  for (;;) {
    timespec deadline{};
    clock_gettime(CLOCK_MONOTONIC, &deadline);
    ++deadline.tv_sec;
    if (!is_guard_timed_) {
      sem_wait(&requested_);
    } else if (sem_clockwait(&requested_, CLOCK_MONOTONIC, &deadline) != 0) {
      lower_guard_if_idle();
    }
    if (is_resolved_) continue;
    const pthread_t asker = owner_.exchange(pthread_self());
    try {
      resolve(request_);
    } catch (...) {
      status_of_exception();
    }
    owner_ = asker;
    is_resolved_ = true;
  }
}

void HostWatch::resolve(const HostAccess& access) {
  Region& region = *access.region;
  const std::optional<sim::PastAccess> other = find_conflict(access);
  const bool is_flag = other && sim::is_coherent(other->use) && other->work->signals_host;
  if (is_flag || (other && access.thread != signaller_ && !known_.covers(signalled_))) {
    const sim::StreamClock learned = is_flag ? history_.behind(*other) : signalled_;
    polled_.merge(learned);
    return learn_locked(learned);
  }
  // One finding is enough: the rest of the allocation is left open until more work touches it.
  region.protections.clear();
  lift(region);
  if (!other) {
    return log_unchecked(
        fmt::format("the host: its accesses to {} after the first {} that shared a page with "
                    "unfinished work [history-limit]",
                    region.description, kMostSteps));
  }
  report(access, *other,
         fmt::format(" (in {})", access.code == 0 ? "a system call" : describe_code(access.code)));
}

void HostWatch::report(const HostAccess& access, const sim::PastAccess& other,
                       const std::string& place) {
  if (!reported_.insert(place + other.work->description).second && !settings().embedded) return;
  log_finding(
      "the host",
      sim::make_finding("race/host-access",
                        fmt::format("the host {} byte {} of {}, which {} may still be {}{}",
                                    access.writes ? "writes" : "reads", other.offset,
                                    access.region->description, other.work->description,
                                    sim::is_write(other.use) ? "writing" : "reading", place)));
}

}  // namespace tcsim::cuda
