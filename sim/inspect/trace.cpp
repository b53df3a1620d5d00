#include "sim/inspect/trace.h"

#include "sim/check/timeline.h"
#include "sim/machine/cluster.h"
#include "sim/rules/kernel_name.h"

namespace tcsim::sim {
namespace {

constexpr u32 kTracksPerWarp = 1 + kAsyncUnits;

u32 track_of_warp(int warp) { return 1 + warp * kTracksPerWarp; }

/// Moves the events of `more` to processes and arrows of their own, and `delay` steps later.
void add_events(Trace& trace, Trace more, u64 delay) {
  for (TraceEvent& event : more.events) {
    event.process += trace.processes;
    event.time += delay;
    if (one_of(event.phase, {'s', 'f'})) event.extent += trace.arrows;
    trace.events.push_back(std::move(event));
  }
  trace.processes += more.processes;
  trace.arrows += more.arrows;
  trace.end = std::max(trace.end, more.end + delay);
  trace.is_partial |= more.is_partial;
}

nlohmann::ordered_json as_chrome_event(const TraceEvent& event) {
  nlohmann::ordered_json json{{"ph", std::string{event.phase}},
                              {"name", event.name},
                              {"pid", event.process + 1},
                              {"tid", (event.process + 1) * 1024 + event.track},
                              {"ts", event.time}};
  if (event.phase == 'X') json["dur"] = event.extent;
  if (event.phase == 'i') json.update({{"cat", "finding"}, {"s", "t"}});
  if (one_of(event.phase, {'s', 'f'})) json.update({{"cat", "sync"}, {"id", event.extent}});
  if (event.phase == 'f') json["bp"] = "e";
  if (!event.detail.empty()) json["args"][event.phase == 'M' ? "name" : "detail"] = event.detail;
  return json;
}

}  // namespace

void Trace::append(Trace later) {
  is_partial |= is_full();
  if (!is_full()) add_events(*this, std::move(later), end);
}

void Trace::write(std::ostream& stream) const {
  stream << R"({"otherData": {"time": "logical steps of the simulator, shown as microseconds", )"
         << R"("complete": )" << (is_partial ? "false" : "true") << "},\n\"traceEvents\": [";
  for (const TraceEvent& event : events) {
    stream << (&event == events.data() ? "\n" : ",\n")
           << as_chrome_event(event).dump(-1, ' ', true, nlohmann::json::error_handler_t::replace);
  }
  stream << "\n]}\n";
}

struct TraceRecorder::ClusterTrace {
  /// The time of a warp's latest event at a PTX line, by the CTA's rank, the warp and the line.
  using Times = std::map<std::tuple<u32, int, int>, u64>;

  Trace trace;
  std::vector<Dim3> ctas;
  Times latest;
  Times at_findings;  ///< For the sites of findings, as `latest` was when each was found.
};

class TraceRecorder::Recorder final : public Listener {
 public:
  Recorder(Cluster& cluster, ClusterTrace& out)
      : cluster_(cluster),
        out_(out),
        kernel_(kernel_title(cluster.grid().program.kernel().source->name)),
        warps_(cluster.warps().size()) {
    out.trace.processes = static_cast<u32>(cluster.ctas().size());
    for (const Cta& cta : cluster.ctas()) {
      out.ctas.push_back(cta.id);
      add({'M', cta.rank, 0, 0, 0, "process_name",
           fmt::format("{}, CTA {} (time in logical steps)", kernel_, to_string(cta.id))});
    }
    for (const Warp& warp : cluster.warps()) {
      add({'M', warp.cta().rank, track_of_warp(warp.index()), 0, 0, "thread_name",
           fmt::format("warp {}", warp.index())});
      warps_[cluster.index_of(warp)].life = out.trace.events.size();
      add({'X', warp.cta().rank, track_of_warp(warp.index()), 0, 0, kernel_});
    }
  }
  Recorder(const Recorder&) = delete;
  Recorder& operator=(const Recorder&) = delete;
  /// After a fault or a deadlock, the slices that are still open reach to the end.
  ~Recorder() override {
    out_.trace.end = now_ + 2;
    for (const WarpState& warp : warps_) {
      TraceEvent& life = out_.trace.events[warp.life];
      if (life.extent == 0) life.extent = now_ + 1;
      if (!warp.wait) continue;
      TraceEvent& wait = out_.trace.events[*warp.wait];
      wait.extent = life.extent - wait.time;
    }
  }

  void on_lane_access(const LaneAccessEvent& event) override { tick(event.actor); }
  void on_access(const AccessEvent& event) override { tick(event.actor); }

  void on_sync(const SyncEvent& event) override {
    tick(event.actor);
    if (is_full()) return;
    using enum SyncKind;
    if (is_mbarrier_event(event.kind)) return on_mbarrier(event);
    if (one_of(event.kind, {barrier_arrive, barrier_pass, cluster_arrive, cluster_pass}))
      return on_barrier(event);
    if (event.kind == exit) {
      out_.trace.events[state_of(event.actor).life].extent = now_ + 1;
    } else if (event.actor.async_id == 0 && event.kind != convergence) {
      mark(event.actor, std::string(event.actor.instruction().mnemonic));
    }
  }

  void on_async(const AsyncEvent& event) override {
    const Actor& actor = event.actor;
    tick(actor);
    if (is_full()) return;
    if (event.stage == AsyncStage::issued) {
      issued_[actor.async_id] = now_;
      return mark(actor, fmt::format("issue {}", actor.instruction().mnemonic));
    }
    if (event.stage != AsyncStage::completed) return;
    // A unit's slices may not overlap, so an operation's slice starts when the one before has
    // ended.
    u64& free_at = state_of(actor).units.at(static_cast<std::size_t>(actor.unit));
    if (free_at == 0)
      add({'M', actor.warp->cta().rank, track_of(actor), 0, 0, "thread_name",
           fmt::format("warp {}: {}", actor.warp->index(), name(actor.unit))});
    const u64 issued = issued_.extract(actor.async_id).mapped();
    const u64 start = std::max(issued, std::exchange(free_at, now_));
    add({'X', actor.warp->cta().rank, track_of(actor), start, now_ - start,
         std::string(actor.instruction().text),
         fmt::format("{}, issued at step {}", place_of(actor), issued)});
  }

  void on_pause() override {
    for (const Warp& warp : cluster_.warps()) catch_up(warp);
    for (const Finding& finding : FindingSet(cluster_.findings).take()) {
      for (const Site& site : finding.sites) {
        const auto rank =
            static_cast<u32>(std::ranges::find(out_.ctas, site.cta) - out_.ctas.begin());
        const auto time = out_.latest.find({rank, site.warp, site.ptx_line});
        if (time != out_.latest.end()) out_.at_findings.insert(*time);
      }
    }
  }

 private:
  static constexpr std::size_t kMostClusterEvents = 200'000;

  struct WarpState {
    u64 steps = 0;                    ///< Those that the clock has counted.
    std::size_t life = 0;             ///< The index of the slice that lasts as long as the warp.
    std::optional<std::size_t> wait;  ///< The index of the slice of a wait that has not passed.
    std::array<u64, kAsyncUnits> units{};  ///< When each unit's latest operation completed.
  };
  /// The start of an arrow.
  struct Signal {
    u32 process;
    u32 track;
    u64 time;
  };
  /// The signals to a barrier, of which only the latest of each track is kept.
  struct Signals {
    std::vector<Signal> open;       ///< In the current phase.
    std::vector<Signal> completed;  ///< In the phase before.
  };

  WarpState& state_of(const Actor& actor) { return warps_[cluster_.index_of(*actor.warp)]; }
  void add(TraceEvent event) { out_.trace.events.push_back(std::move(event)); }
  bool is_full() { return out_.trace.is_partial |= out_.trace.events.size() >= kMostClusterEvents; }

  static u32 track_of(const Actor& actor) {
    return track_of_warp(actor.warp->index()) +
           (actor.async_id == 0 ? 0 : 1 + static_cast<u32>(actor.unit));
  }

  static std::string place_of(const Actor& actor) {
    const ir::Instruction& instruction = actor.instruction();
    const std::string source = actor.warp->program().module->source_of(instruction.location);
    return fmt::format("{}{}ptx {}", source, source.empty() ? "" : ", ", instruction.line);
  }

  void catch_up(const Warp& warp) {
    u64& counted = warps_[cluster_.index_of(warp)].steps;
    if (warp.steps() > counted) now_ += warp.steps() - std::exchange(counted, warp.steps());
  }

  /// Gives an event a time of its own.
  void tick(const Actor& actor) {
    catch_up(*actor.warp);
    now_ += 2;
    const std::tuple key(actor.warp->cta().rank, actor.warp->index(), actor.instruction().line);
    if (actor.async_id == 0 || !issued_.contains(actor.async_id)) out_.latest[key] = now_;
  }

  /// Adds a short slice to the warp's own track.
  void mark(const Actor& actor, std::string name) {
    add({'X', actor.warp->cta().rank, track_of_warp(actor.warp->index()), now_, 1, std::move(name),
         place_of(actor)});
  }

  void signal(const Actor& actor, Signals& signals) {
    const Signal latest{actor.warp->cta().rank, track_of(actor), now_};
    std::erase_if(signals.open, [&](const Signal& each) {
      return each.process == latest.process && each.track == latest.track;
    });
    signals.open.push_back(latest);
  }

  void begin_wait(const Actor& actor, std::string name) {
    if (state_of(actor).wait) return;
    state_of(actor).wait = out_.trace.events.size();
    mark(actor, std::move(name));
  }

  void end_wait(const Actor& actor, std::span<const Signal> signals) {
    TraceEvent& wait = out_.trace.events[std::exchange(state_of(actor).wait, {}).value_or(0)];
    wait.extent = now_ + 1 - wait.time;
    for (const Signal& from : signals) {
      add({'s', from.process, from.track, from.time, ++out_.trace.arrows, "arrival"});
      add({'f', actor.warp->cta().rank, track_of(actor), now_, out_.trace.arrows, "arrival"});
    }
  }

  void on_mbarrier(const SyncEvent& event) {
    using enum SyncKind;
    const Actor& actor = event.actor;
    Signals& signals = mbarriers_[event.object];
    const std::string name = fmt::format("mbarrier {:#x}", in_cta(event.object, 0));
    if (event.kind == mbarrier_init) signals = {};
    if (event.kind == mbarrier_complete) {
      signals.completed = std::exchange(signals.open, {});
    } else if (one_of(event.kind, {mbarrier_fail, mbarrier_pass})) {
      begin_wait(actor, "wait for " + name);
      if (event.kind == mbarrier_pass) end_wait(actor, signals.completed);
    } else {
      if (actor.async_id == 0) mark(actor, name + ": " + describe_mbarrier_event(event));
      if (one_of(event.kind, {mbarrier_arrive, mbarrier_deliver})) signal(actor, signals);
    }
  }

  /// An arrow leads from the last arrival at a barrier, since that is the one that was waited for.
  void on_barrier(const SyncEvent& event) {
    const Actor& actor = event.actor;
    const bool is_in_cta = one_of(event.kind, {SyncKind::barrier_arrive, SyncKind::barrier_pass});
    const std::string name =
        is_in_cta ? fmt::format("barrier {}", event.object) : "cluster barrier";
    const std::tuple key(is_in_cta ? actor.warp->cta().rank : ~0U, event.object, event.phase);
    if (one_of(event.kind, {SyncKind::barrier_pass, SyncKind::cluster_pass})) {
      begin_wait(actor, "wait for " + name);
      const auto last = last_arrivals_.find(key);
      return end_wait(
          actor, last == last_arrivals_.end() ? std::span<Signal>() : std::span(&last->second, 1));
    }
    last_arrivals_[key] = {actor.warp->cta().rank, track_of(actor), now_};
    // An arrival that waits has a second op, which announces the pass.
    const bool waits = is_in_cta && actor.op[1].instruction == actor.op->instruction;
    waits ? begin_wait(actor, "wait for " + name) : mark(actor, "arrive at " + name);
  }

  Cluster& cluster_;
  ClusterTrace& out_;
  std::string kernel_;
  u64 now_ = 0;
  std::vector<WarpState> warps_;
  std::map<u64, u64> issued_;  ///< When each operation in flight was issued.
  std::map<u64, Signals> mbarriers_;
  std::map<std::tuple<u32, u64, u64>, Signal> last_arrivals_;  ///< By CTA, barrier and phase.
};

TraceRecorder::TraceRecorder() = default;
TraceRecorder::~TraceRecorder() = default;

ListenerFactory TraceRecorder::factory() {
  return [this](Cluster& cluster) -> std::unique_ptr<Listener> {
    const std::lock_guard lock(mutex_);
    is_partial_ |= cluster.index() >= kMostClusters;
    if (cluster.index() >= kMostClusters) return nullptr;
    return std::make_unique<Recorder>(
        cluster, *(clusters_[cluster.index()] = std::make_unique<ClusterTrace>()));
  };
}

Trace TraceRecorder::take(const std::vector<Finding>& findings) {
  const auto mark = [&](const Finding& finding, const Site& site) {
    for (auto& [index, cluster] : clusters_) {
      const auto cta = std::ranges::find(cluster->ctas, site.cta);
      if (cta == cluster->ctas.end()) continue;
      const auto rank = static_cast<u32>(cta - cluster->ctas.begin());
      const std::tuple key(rank, site.warp, site.ptx_line);
      const u64 time = cluster->at_findings.contains(key) ? cluster->at_findings.at(key)
                       : cluster->latest.contains(key) && finding.kind != FindingKind::out_of_bounds
                           ? cluster->latest.at(key)
                           : cluster->trace.end - 2;
      cluster->trace.events.push_back(
          {'i', rank, track_of_warp(site.warp), time, 0, finding.rule,
           fmt::format("{}; {} at ptx {}", finding.message, site.instruction, site.ptx_line)});
    }
  };
  for (const Finding& finding : findings) {
    for (const Site& site : finding.sites) mark(finding, site);
  }
  Trace trace;
  trace.is_partial = is_partial_;
  for (auto& [index, cluster] : clusters_) add_events(trace, std::move(cluster->trace), 0);
  return trace;
}

}  // namespace tcsim::sim
