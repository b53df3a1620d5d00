#include "sim/session/write_recorder.h"

#include "sim/check/flags.h"
#include "sim/check/shadow.h"
#include "sim/machine/cluster.h"

namespace tcsim::sim {

bool can_use_flags(const Program& program) {
  return program.can_release || program.has([](const ir::Instruction& each) {
    const ir::MemoryEffect& effect = each.memory;
    if (!one_of(each.operation,
                {Operation::load, Operation::store, Operation::atomic, Operation::reduction}) ||
        !one_of(effect.space, {Space::generic, Space::global}))
      return false;
    return effect.bypasses_l1
               ? each.operation == Operation::load
               : effect.order != Ordering::weak && (can_acquire(each) || effect.scope > Scope::gpu);
  });
}

class WriteRecorder::OfCluster final : public Listener {
 public:
  OfCluster(WriteRecorder& recorder, Cluster& cluster) : recorder_(recorder), cluster_(cluster) {}

  void on_lane_access(const LaneAccessEvent& event) override {
    if (event.shape == AddressShape::mixed || is_global(event.addresses[0]))
      Listener::on_lane_access(event);
  }

  void on_access(const AccessEvent& event) override {
    for (const Range& range : event.ranges) {
      const Allocation* allocation =
          is_global(range.address) ? recorder_.memory_.near(range.address) : nullptr;
      if (allocation == nullptr) continue;
      AllocationFootprint*& own = seen_[{allocation, event.kind}];
      if (own == nullptr) own = &add(*allocation, event.kind);
      if (event.kind == AccessKind::read) {
        cluster_.mute_reads(*this, allocation->address);
      } else {
        (*own)[access_class(event.kind, event.ordering != Ordering::weak)].add(
            range.address - allocation->address, range.bytes);
      }
    }
  }

 private:
  AllocationFootprint& add(const Allocation& allocation, AccessKind kind) {
    const std::lock_guard lock(recorder_.mutex_);
    if (kind != AccessKind::write) recorder_.allocations_read.insert(&allocation);
    return recorder_.footprint.allocations.try_emplace(allocation.address, allocation.bytes.size())
        .first->second;
  }

  WriteRecorder& recorder_;
  Cluster& cluster_;
  std::map<std::pair<const Allocation*, AccessKind>, AllocationFootprint*> seen_;
};

ListenerFactory WriteRecorder::listeners() {
  return [this](Cluster& cluster) { return std::make_unique<OfCluster>(*this, cluster); };
}

}  // namespace tcsim::sim
