#include "sim/inspect/bank_counter.h"

#include "sim/flow/transfer.h"
#include "sim/machine/fault.h"

namespace tcsim::sim {

class BankCounter::Counter final : public Listener {
 public:
  explicit Counter(BankCounter& total) : total_(total) {}

  void on_access(const AccessEvent& event) override {
    if (event.proxy != Proxy::generic || event.ranges.empty() ||
        space_of(event.ranges[0].address) != Space::cluster_shared)
      return;
    const flow::Transfer access(event);
    std::vector<ref::LaneAccess> accesses;
    for_lanes(event.actor.lanes, [&](int lane) {
      accesses.push_back({lane, static_cast<u32>(access.addresses[lane])});
    });
    const ref::BankUse use = ref::use_of_banks(accesses, access.bytes);
    const std::lock_guard lock(total_.mutex_);
    Line& line = total_.lines_[event.actor.op->instruction->line];
    if (line.runs++ == 0) line.site = site_of(event.actor);
    line.use += use;
  }

 private:
  BankCounter& total_;
};

ListenerFactory BankCounter::factory() {
  return [this](Cluster&) { return std::make_unique<Counter>(*this); };
}

}  // namespace tcsim::sim
