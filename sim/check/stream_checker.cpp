#include "sim/check/stream_checker.h"

#include "sim/check/wording.h"

namespace tcsim::sim {

StreamChecker::StreamChecker(Cluster& cluster, LaunchState& launch, HappensBefore& order,
                             const Flags& flags)
    : cluster_(cluster),
      launch_(launch),
      order_(order),
      flags_(flags),
      place_(cluster.grid().order),
      logs_accesses_(place_ != nullptr &&
                     (place_->runs_once || cluster.grid().program.can_release)) {
  if (place_ == nullptr || !place_->runs_once) return;
  const std::lock_guard lock(launch_.turn_mutex);
  launch_.flushes[this] = [this] { flush(); };
}

StreamChecker::~StreamChecker() {
  if (place_ == nullptr || !place_->runs_once) return;
  const std::lock_guard lock(launch_.turn_mutex);
  launch_.flushes.erase(this);
}

void StreamChecker::on_dependency_wait(const Actor& actor) {
  if (!prerequisites_) prerequisites_ = Epoch{order_.new_components(), 1};
  order_.learn(*actor.warp, actor.lanes, *prerequisites_);
}

/// Each piece of other work is one component, whose time counts the ticks of its flags.
Epoch StreamChecker::epoch_of_flag(const PastAccess& flag) {
  std::map<u64, Acquired>& flags = acquired_[flag.moment.tick(0).time];
  if (const auto known = flags.find(flag.moment.time); known != flags.end())
    return known->second.epoch;
  const Epoch epoch{flags.empty() ? order_.new_components() : flags.begin()->second.epoch.component,
                    static_cast<u32>(flag.moment.time % StreamMoment::kTicks + 1)};
  flags.try_emplace(flag.moment.time, Acquired{epoch, place_->work->acquire(flag)});
  return epoch;
}

void StreamChecker::on_strong_access(const LaneAccessEvent& event,
                                     const TrackedAllocation& tracked) {
  const ir::Instruction& instruction = event.actor.instruction();
  has_system_write_ |= event.kind != AccessKind::read && instruction.memory.scope > Scope::gpu;
  if (tracked.concurrent == nullptr || !can_acquire(instruction)) return;
  const auto is_flag = [](AccessClass use) { return use == AccessClass::coherent_write; };
  for (LaneMask rest = event.actor.lanes; rest != 0;) {
    const u64 address = event.addresses[std::countr_zero(rest)];
    Actor readers = event.actor;
    readers.lanes = 0;
    for_lanes(rest, [&](int lane) {
      readers.lanes |= event.addresses[lane] == address ? lane_bit(lane) : 0;
    });
    rest &= ~readers.lanes;
    VectorClock released;
    place_->work->find(*tracked.concurrent, address - tracked.allocation.address, event.bytes,
                       is_flag,
                       [&](const PastAccess& flag) { released.raise(epoch_of_flag(flag)); });
    if (!released.is_empty())
      order_.acquire(readers, instruction.memory.order, Scope::gpu, released);
  }
}

bool StreamChecker::is_ordered(const Actor& actor, const PastAccess& other) {
  const auto knows = [&](Epoch epoch) {
    return actor.op->is_aligned() ? order_.knows(*actor.warp, epoch, View::unscoped)
                                  : order_.each_knows(actor, epoch, kAllLanes, View::unscoped);
  };
  if (prerequisites_ && place_->work->is_prerequisite(other) && knows(*prerequisites_)) return true;
  // A later flag of the same work orders more, and the newest is the most likely to be known.
  for (const auto& [work, flags] : acquired_) {
    for (auto flag = flags.rbegin();
         flag != flags.rend() && flag->second.ordered.covers(other.moment); ++flag) {
      if (knows(flag->second.epoch)) return true;
    }
  }
  return false;
}

void StreamChecker::check(const Actor& actor, AccessKind kind, AccessClass use,
                          const TrackedAllocation& tracked, u64 offset, u64 count) {
  const auto conflicts = [&](AccessClass other) { return can_race(use, other); };
  place_->work->find(*tracked.concurrent, offset, count, conflicts, [&](const PastAccess& other) {
    if (reported_.contains(actor.op) || is_ordered(actor, other)) return;
    reported_.insert(actor.op);
    const bool is_prerequisite = place_->work->is_prerequisite(other);
    const PastAccess first_flag{other.work, other.moment.tick(0), other.use, 0};
    const bool has_read_flag = acquired_.contains(first_flag.moment.time) ||
                               (!is_prerequisite && place_->work->is_prerequisite(first_flag));
    cluster_.report(
        is_prerequisite ? RuleId("race/before-dependency-wait") : RuleId("race/between-streams"),
        fmt::format("{} {} global memory that {} may still be {}", describe_op(*actor.op),
                    describe_access(kind, false), other.work->description,
                    is_write(other.use) ? "writing" : "reading"),
        {site_of(actor, describe_bytes(*actor.warp, tracked.allocation.address + other.offset, 1))},
        has_read_flag
            ? "a flag orders only what comes before its release and after its acquire: put the "
              "other kernel's access before its release, and this access after an acquire"
            : "");
  });
}

void StreamChecker::log(const Actor& actor, AccessClass use, const Allocation& allocation,
                        u64 offset, u64 count) {
  constexpr std::size_t kMostLogged = 1 << 14;
  if (is_coherent(use) && !place_->runs_once) return;
  const Epoch epoch = order_.epoch_of(*actor.warp);
  const LaneMask lanes = actor.op->is_aligned() ? kAllLanes : actor.lanes;
  if (Logged* last = log_.empty() ? nullptr : &log_.back();
      last != nullptr && last->allocation == &allocation && last->use == use &&
      last->epoch == epoch && last->lanes == lanes && offset - last->offset <= last->count) {
    last->count = std::max(last->count, offset + count - last->offset);
    return;
  }
  log_.push_back({&allocation, offset, count, epoch, lanes, use});
  // The older half goes, as if the cluster's next release covered it. What comes too late for a
  // release is at the end of the log.
  if (log_.size() == kMostLogged) flush(kMostLogged / 2, false);
}

void StreamChecker::flush() {
  if (place_ == nullptr) return;
  const bool has_released =
      std::exchange(releases_flushed_, flags_.device_releases()) != flags_.device_releases();
  flush(log_.size(), true);
  const std::lock_guard lock(launch_.turn_mutex);
  launch_.turn.has_released |= has_released;
  launch_.turn.has_system_write |= has_system_write_;
}

void StreamChecker::flush(std::size_t count, bool checks_release) {
  std::pair<const Allocation*, bool> last{};
  AllocationFootprint* target = nullptr;
  for (const Logged& access :
       std::span(log_).first(checks_release || place_->runs_once ? count : 0)) {
    const bool is_late = checks_release && !is_coherent(access.use) &&
                         !flags_.has_released(access.epoch, access.lanes);
    // Any other launch has a footprint of all its accesses already.
    if (!is_late && !place_->runs_once) continue;
    if (const std::pair key(access.allocation, is_late); std::exchange(last, key) != key) {
      const std::lock_guard adding(launch_.turn_mutex);
      target = &(is_late ? launch_.turn.unreleased : launch_.turn.allocations)
                    .try_emplace(access.allocation->address, access.allocation->bytes.size())
                    .first->second;
    }
    (*target)[access.use].add(access.offset, access.count);
  }
  log_.erase(log_.begin(), log_.begin() + static_cast<std::ptrdiff_t>(count));
}

}  // namespace tcsim::sim
