#include "gpu/sampling.h"

#include <set>

#include "gpu/probes/random.h"
#include "sim/session/replay.h"

namespace tcsim::gpu {
namespace {

using sim::AccessKind;

/// Whether an instruction can get a value from another cluster without a race.
bool may_receive(const ir::Instruction& instruction) {
  const ir::MemoryEffect& memory = instruction.memory;
  return memory.order != ir::Ordering::weak && instruction.result_is_used &&
         one_of(instruction.operation, {ir::Operation::load, ir::Operation::atomic}) &&
         one_of(memory.space, {ptx::Space::global, ptx::Space::generic});
}

bool may_cooperate(const ir::Instruction& instruction) {
  using enum ir::Operation;
  return may_receive(instruction) ||
         (one_of(instruction.operation, {atomic, reduction, bulk_reduction}) &&
          instruction.memory.space != ptx::Space::shared);
}

/// What the clusters of a trial run have done in global memory.
struct Trial {
  struct Stopped {};
  /// A launch that moves more bytes than this is too long to be simulated in place of a sample.
  static constexpr u64 kMostTraffic = 1 << 28;

  bool is_whole = false;
  std::atomic<bool> receives = false;
  std::atomic<bool> updates = false;
  std::atomic<bool> stores = false;
  std::atomic<u64> traffic = 0;
};

class TrialListener final : public sim::Listener {
 public:
  explicit TrialListener(Trial& trial) : trial_(trial) {}

  void on_access(const sim::AccessEvent& event) override {
    constexpr u64 kLeastCost = 256;
    u64 bytes = 0;
    for (const sim::Range& range : event.ranges) bytes += range.bytes;
    trial_.traffic += std::max(bytes, kLeastCost);
    if (trial_.is_whole) {
      if (trial_.traffic > Trial::kMostTraffic) throw Trial::Stopped{};
    } else if (bytes != 0 && sim::is_global(event.ranges[0].address)) {
      if (event.kind == AccessKind::write) trial_.stores = true;
      if (event.kind == AccessKind::atomic) trial_.updates = true;
      if (!may_receive(event.actor.instruction())) return;
      trial_.receives = true;
      throw Trial::Stopped{};
    }
  }

 private:
  Trial& trial_;
};

/// Returns whether the run came to its end.
bool run_trial(const sim::Dispatch& dispatch, const RunOptions& options, Trial& trial) try {
  trial.is_whole = dispatch.sample.empty();
  sim::Replay(dispatch, {.threads = options.threads, .step_budget = options.step_budget})
      .run({}, [&](sim::Cluster&) { return std::make_unique<TrialListener>(trial); });
  return true;
} catch (const Trial::Stopped&) {
  return false;
}

}  // namespace

bool LaunchSampler::takes(const std::string& kind) {
  if (count_ == 0) return true;
  auto& [taken, gap] = kinds_[kind];
  if (taken == count_ || (gap != 0 && gap-- != 0)) return false;
  // Gaps double, so that the sample spreads over a short run and a long one alike.
  const u64 key = digest(std::as_bytes(std::span(kind))) + ++taken;
  if (seed_ != 0) gap = Random(seed_, key).below(1 << std::min<u64>(taken, 10));
  return true;
}

std::vector<u64> pick_clusters(const Dim3& clusters, u64 count, u64 seed) {
  const u64 total = sim::volume(clusters);
  std::set<u64> picked;
  for (u32 corner = 0; corner < 8; ++corner) {
    const auto at = [&](int axis) { return u64{corner >> axis & 1} * (clusters.at(axis) - 1); };
    picked.insert(at(0) + clusters[0] * (at(1) + clusters[1] * at(2)));
  }
  for (Random random(seed); picked.size() < std::min(count, total);)
    picked.insert(random.bits() % total);
  return {picked.begin(), picked.end()};
}

std::vector<u64> sample_clusters(const sim::Dispatch& dispatch, const RunOptions& options,
                                 u64 count) {
  const Dim3 clusters = dispatch.geometry.clusters();
  if (count == 0 || count >= sim::volume(clusters)) return {};
  std::vector<u64> sample = pick_clusters(clusters, count, options.seed);
  if (sample.size() == sim::volume(clusters)) return {};
  if (!dispatch.program.has(may_cooperate)) return sample;

  Trial trial;
  sim::Dispatch part = dispatch;
  part.sample = sample;
  if (run_trial(part, options, trial) && !trial.updates) return sample;
  const bool may_be_small = trial.receives || trial.traffic / sample.size() <=
                                                  Trial::kMostTraffic / sim::volume(clusters);
  trial.traffic = 0;
  if (may_be_small && run_trial(dispatch, options, trial)) return {};
  if (trial.receives || !trial.stores)
    throw Skipped("too large for --ctas, since its clusters depend on each other");
  return sample;
}

class Writes::Listener final : public sim::Listener {
 public:
  explicit Listener(Writes& writes) : writes_(writes) {}

  void on_lane_access(const sim::LaneAccessEvent& event) override {
    if (event.kind != AccessKind::read) sim::Listener::on_lane_access(event);
  }

  void on_access(const sim::AccessEvent& event) override {
    if (event.kind == AccessKind::read) return;
    for (const sim::Range& range : event.ranges) {
      if (!sim::is_global(range.address)) continue;
      if (allocation_ == nullptr || !allocation_->holds(range.address, range.bytes)) {
        allocation_ = writes_.memory_.near(range.address);
        if (allocation_ == nullptr) continue;
        const std::lock_guard lock(writes_.mutex_);
        sets_ = &writes_.sets_.try_emplace(allocation_, allocation_->bytes.size()).first->second;
      }
      if (!allocation_->holds(range.address, range.bytes)) continue;
      (writes_.is_sample_ && event.kind == AccessKind::atomic ? sets_->updated : sets_->written)
          .add(range.address - allocation_->address, range.bytes);
    }
  }

 private:
  Writes& writes_;
  const sim::Allocation* allocation_ = nullptr;
  Sets* sets_ = nullptr;
};

sim::ListenerFactory Writes::listeners() {
  return [this](sim::Cluster&) { return std::make_unique<Listener>(*this); };
}

u64 Writes::bytes() const {
  u64 total = 0;
  for (const auto& [allocation, sets] : sets_) {
    sets.written.for_each_run([&, &updated = sets.updated](u64 first, u64 count) {
      if (!updated.find(first, count)) total += count;
    });
  }
  return total;
}

bool Writes::has_any(u64 address, u64 bytes) const {
  const auto found = sets_.find(memory_.near(address));
  return found != sets_.end() && found->second.written.find(address - found->first->address, bytes);
}

void Writes::mask(u64 address, std::span<const std::byte> model, std::span<std::byte> card) const {
  if (!is_sample_) return;
  u64 kept_end = 0;
  const auto replace_up_to = [&](u64 end) {
    std::copy_n(model.data() + kept_end, end - kept_end, card.data() + kept_end);
  };
  if (const auto found = sets_.find(memory_.near(address)); found != sets_.end()) {
    const u64 start = address - found->first->address;
    found->second.written.for_each_run([&](u64 first, u64 count) {
      const auto within = [&](u64 at) {
        return std::clamp(at, start, start + card.size()) - start;
      };
      if (found->second.updated.find(first, count)) return;
      replace_up_to(within(first));
      kept_end = within(first + count);
    });
  }
  replace_up_to(card.size());
}

}  // namespace tcsim::gpu
