#include "sim/debug/breakpoints.h"

#include "sim/check/timeline.h"
#include "sim/debug/machine_state.h"
#include "sim/rules/kernel_name.h"

namespace tcsim::sim {
namespace {

bool stops_at(const Breakpoint& breakpoint, const Finding& finding) {
  if (std::holds_alternative<Breakpoint::Errors>(breakpoint.target))
    return finding.severity == Severity::error;
  const auto* rules = std::get_if<Breakpoint::Rules>(&breakpoint.target);
  return rules != nullptr && contains(rules->rules, &rule_of(finding));
}

/// Whether an access of a warp's cluster touches a watched element of memory.
bool touches(const Breakpoint::Watch& watch, const Warp& warp, u64 address, u64 bytes) {
  const Place& place = watch.place;
  if (place.in_register || watch.is_mbarrier) return false;
  if (!place.is_global() && watch.cluster != warp.cluster().index()) return false;
  const u64 first = place.is_in_tmem() ? tensor_address(place.rank(), place.tmem().cell.row / 16,
                                                        place.tmem().cell.col)
                                       : place.at;
  return address < first + ceil_div(watch.type.bits, 8) && first < address + bytes;
}

}  // namespace

HitFinder::HitFinder(Breakpoints breakpoints, const DebuggedLaunch& launch, std::size_t index)
    : breakpoints_(std::move(breakpoints)), launch_(launch) {
  for (const auto& [number, breakpoint] : breakpoints_) {
    if (!breakpoint.is_enabled) continue;
    if (const auto* line = std::get_if<LineSpec>(&breakpoint.target)) {
      for (const ir::Instruction* point : visit_points(launch.observed.program(), *line))
        lines_.emplace(point, number);
    } else if (const auto* kernel = std::get_if<Breakpoint::Kernel>(&breakpoint.target)) {
      if (matches_kernel(kernel->pattern, launch.kernel())) kernels_.push_back(number);
    } else if (const auto* watched = std::get_if<Breakpoint::Watch>(&breakpoint.target)) {
      if (watched->launch == index) watches_.push_back(number);
    }
    for (std::size_t i = 0; i < launch.findings.size(); ++i) {
      const auto& [finding, time] = launch.findings[i];
      if (time && stops_at(breakpoint, finding))
        findings_.emplace(*time, Hit{.number = number, .time = *time, .finding = i});
    }
  }
}

bool HitFinder::is_idle() const {
  return lines_.empty() && kernels_.empty() && watches_.empty() && findings_.empty();
}

bool HitFinder::admits(int number, const Warp& warp) {
  const Breakpoint& breakpoint = breakpoints_.at(number);
  if (breakpoint.cta && breakpoint.cta != warp.cta().id) return false;
  if (breakpoint.warp && breakpoint.warp != warp.index()) return false;
  return !breakpoint.visit || ++visits_[{number, WarpId::of(warp)}] == breakpoint.visit;
}

Hit HitFinder::hit_by(int number, const Actor& actor) const {
  const WarpId warp = WarpId::of(*actor.warp);
  const auto last = last_steps_.find(warp);
  return {number, last == last_steps_.end() ? time_ : last->second, warp, actor.op->instruction};
}

void HitFinder::on_step(const StepEvent& event) {
  if (!watches_.empty()) {
    const WarpId warp = WarpId::of(event.warp);
    end_writes([&](const Write& write) {
      return write.async_id == 0 &&
             (write.hit.warp == warp || !watch(write.hit.number).place.in_register);
    });
    last_steps_[warp] = time_;
    find_register_writes(event);
  }
  find_stops(event);
  ++time_;
}

void HitFinder::find_stops(const StepEvent& event) {
  for (auto [at, end] = lines_.equal_range(event.actor.op->instruction); at != end; ++at) {
    if (admits(at->second, event.warp)) hits_.push_back(hit_by(at->second, event.actor));
  }
  std::erase_if(kernels_, [&](int number) {
    if (!admits(number, event.warp)) return false;
    hits_.push_back(hit_by(number, event.actor));
    return true;
  });
  for (auto [at, end] = findings_.equal_range(time_); at != end; ++at) {
    if (admits(at->second.number, event.warp)) hits_.push_back(at->second);
  }
}

void HitFinder::find_register_writes(const StepEvent& event) {
  const WarpId warp = WarpId::of(event.warp);
  for (const int number : watches_) {
    const Place& place = watch(number).place;
    if (!place.in_register || warp != WarpId{watch(number).cluster, place.thread / kWarpSize} ||
        (event.actor.lanes >> place.thread % kWarpSize & 1) == 0)
      continue;
    event.actor.instruction().for_each_write([&](const ir::Operand& to) {
      if (std::cmp_less(place.at - to.slot, to.words())) begin_write(number, event.actor);
    });
  }
}

void HitFinder::begin_write(int number, const Actor& actor) {
  Hit hit = hit_by(number, actor);
  const auto is_known = [&](const Write& each) {
    return each.hit.number == number && each.hit.time == hit.time;
  };
  if (std::ranges::any_of(writes_, is_known) || !admits(number, *actor.warp)) return;
  Cluster& cluster = actor.warp->cluster();
  hit.site = site_of(actor);
  hit.old_bits = read_bits(cluster.grid(), &cluster, watch(number).place, watch(number).type.bits);
  writes_.push_back({std::move(hit), &cluster, actor.async_id});
}

void HitFinder::end_writes(const std::function<bool(const Write&)>& is_complete) {
  std::erase_if(writes_, [&](const Write& write) {
    if (!is_complete(write)) return false;
    const Breakpoint::Watch& watched = watch(write.hit.number);
    hits_.push_back(write.hit);
    hits_.back().new_bits =
        read_bits(write.cluster->grid(), write.cluster, watched.place, watched.type.bits);
    return true;
  });
}

std::vector<Hit> HitFinder::writes_in_flight() const {
  std::vector<Hit> hits(writes_.size());
  std::ranges::transform(writes_, hits.begin(), &Write::hit);
  return hits;
}

void HitFinder::on_lane_access(const LaneAccessEvent& event) {
  if (event.kind == AccessKind::read) return;
  for (const int number : watches_) {
    for_lanes(event.actor.lanes, [&](int lane) {
      const Warp& warp = *event.actor.warp;
      Actor writer = event.actor;
      writer.lanes = lane_bit(lane);
      if (touches(watch(number), warp, flow::thread_address(warp, lane, event.addresses[lane]),
                  event.bytes))
        begin_write(number, writer);
    });
  }
}

void HitFinder::on_access(const AccessEvent& event) {
  if (event.kind == AccessKind::read) return;
  for (const int number : watches_) {
    if (std::ranges::any_of(event.ranges, [&](const Range& range) {
          return touches(watch(number), *event.actor.warp, range.address, range.bytes);
        }))
      begin_write(number, event.actor);
  }
}

void HitFinder::on_sync(const SyncEvent& event) {
  const Warp& warp = *event.actor.warp;
  if (event.kind == SyncKind::exit) exited_.insert(WarpId::of(warp));
  if (!is_mbarrier_event(event.kind) ||
      one_of(event.kind, {SyncKind::mbarrier_fail, SyncKind::mbarrier_pass}))
    return;
  for (const int number : watches_) {
    const Breakpoint::Watch& watched = watch(number);
    if (!watched.is_mbarrier || watched.place.at != event.object ||
        watched.cluster != warp.cluster().index() || !admits(number, warp))
      continue;
    Hit& hit = hits_.emplace_back(hit_by(number, event.actor));
    if (event.actor.async_id != 0) hit.time = time_ - 1;
    hit.site = site_of(event.actor,
                       fmt::format("phase {}: {}", event.phase, describe_mbarrier_event(event)));
  }
}

/// A wgmma's registers are written when the operation that it is part of completes.
void HitFinder::on_registers(const RegisterEvent& event) {
  if (event.actor.async_id == 0 || writes_.empty()) return;
  const u64 time = hit_by(0, event.actor).time;
  for (Write& write : writes_) {
    if (write.hit.time == time) write.async_id = event.actor.async_id;
  }
}

void HitFinder::on_async(const AsyncEvent& event) {
  for (Write& write : writes_) {
    if (event.stage == AsyncStage::completed && write.async_id == event.actor.async_id &&
        write.cluster == &event.actor.warp->cluster())
      write.async_id = 0;
  }
}

void HitFinder::on_finish() {
  end_writes([](const Write& write) {
    return std::ranges::all_of(write.cluster->warps(), &Warp::is_finished);
  });
}

}  // namespace tcsim::sim
