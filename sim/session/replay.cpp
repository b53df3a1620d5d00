#include "sim/session/replay.h"

#include "sim/check/checker.h"
#include "sim/machine/cluster.h"

namespace tcsim::sim {
namespace {

/// Feeds the journal in an unchecked run. In a checked run, the checker of global memory does.
class JournalWriter final : public Listener {
 public:
  JournalWriter(const GlobalMemory& memory, Journal& journal)
      : memory_(memory), journal_(journal) {}

  void on_lane_access(const LaneAccessEvent& event) override {
    if (event.kind != AccessKind::read) Listener::on_lane_access(event);
  }

  void on_access(const AccessEvent& event) override {
    if (event.kind == AccessKind::read) return;
    for (const Range& range : event.ranges) {
      const Allocation* allocation =
          is_global(range.address) ? memory_.near(range.address) : nullptr;
      if (allocation == nullptr) continue;
      recorders_.try_emplace(allocation, journal_, *allocation)
          .first->second.keep(range.address - allocation->address, range.bytes);
    }
  }

 private:
  const GlobalMemory& memory_;
  Journal& journal_;
  std::map<const Allocation*, Journal::Recorder> recorders_;
};

Outcome run_alone(Grid& grid, u64 index) try {
  constexpr int kMostIdleTurns = 16;
  grid.cancel_cluster = [] { return std::nullopt; };
  Cluster cluster(grid, index);
  Outcome outcome;
  for (int idle = 0; idle < kMostIdleTurns;) {
    const Cluster::Turn turn = cluster.take_turn();
    if (turn == Cluster::Turn::finished) return outcome;
    if (grid.options.on_progress) grid.options.on_progress(0);
    idle = turn == Cluster::Turn::idle    ? idle + 1
           : turn == Cluster::Turn::stuck ? kMostIdleTurns
                                          : 0;
  }
  outcome.finished = false;
  return outcome;
} catch (Fault& fault) {
  Outcome outcome;
  outcome.findings.push_back(std::move(fault.finding));
  outcome.finished = false;
  return outcome;
}

}  // namespace

Replay::Replay(const Dispatch& dispatch, RunOptions options)
    : dispatch_(dispatch), options_(std::move(options)), journal_(dispatch.memory) {
  const std::optional<u64> slice = dispatch.program.kernel().source->cta_memory_bytes;
  if (!slice) return;
  if (!can_repeat())
    unsupported("a kernel with per-CTA global memory cannot take turns with other work");
  dispatch.memory.reset_cta_memory(std::min(volume(dispatch.geometry.grid), u64{1} << 32) * *slice);
}

Replay::~Replay() {
  if (!is_kept_) journal_.rewind();
}

void Replay::stand_alone() {
  if (dispatch_.order != nullptr) dispatch_.order->make_way = nullptr;
  if (options_.on_progress)
    options_.on_progress = [tell = options_.on_progress](double) { tell(1); };
}

Outcome Replay::run(const Variation& variation, const ListenerFactory& listeners) {
  journal_.rewind();
  RunOptions options = options_;
  options.check = variation.tracking != nullptr;
  if (variation.on_one_thread) options.threads = 1;
  options.step_budget = std::min(options.step_budget, variation.step_budget.value_or(~u64{0}));
  checks_ = options.check ? std::make_shared<LaunchState>(dispatch_, journal_, *variation.tracking)
                          : nullptr;
  if (checks_) {
    checks_->stops_early = variation.may_stop_early;
    checks_->poisons = !variation.poison.lines.empty();
    checks_->replacement = variation.replacement;
  }

  const auto check_or_journal = [&](Cluster& cluster) -> std::unique_ptr<Listener> {
    if (checks_) return make_cluster_checker(cluster, *checks_);
    return is_kept_ ? nullptr : std::make_unique<JournalWriter>(dispatch_.memory, journal_);
  };
  const auto timeline = [&](Cluster& cluster) {
    return options.timeline && cluster.index() == 0 ? make_timeline(cluster, *options.timeline)
                                                    : nullptr;
  };
  Grid grid(dispatch_, options, combine_listeners({check_or_journal, listeners, timeline}));
  grid.poison = variation.poison;
  grid.replaces_reads = variation.replacement.reads != nullptr;
  grid.has_fast_accesses &= !grid.replaces_reads;
  grid.reverses_order = variation.reverses_order;
  grid.in_lockstep = variation.in_lockstep;
  grid.interleaved_steps = variation.interleaved_steps;
  return variation.lone_cluster ? run_alone(grid, *variation.lone_cluster) : run_grid(grid);
}

}  // namespace tcsim::sim
