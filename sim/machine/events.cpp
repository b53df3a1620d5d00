#include "sim/machine/events.h"

namespace tcsim::sim {
namespace {

class ListenerGroup final : public Listener {
 public:
  explicit ListenerGroup(std::vector<std::unique_ptr<Listener>> all) : all_(std::move(all)) {}

  void on_lane_access(const LaneAccessEvent& event) override {
    tell(&Listener::on_lane_access, event);
  }
  void on_access(const AccessEvent& event) override { tell(&Listener::on_access, event); }
  void on_term(const TermEvent& event) override { tell(&Listener::on_term, event); }
  void on_sync(const SyncEvent& event) override { tell(&Listener::on_sync, event); }
  void before_async(const Actor& actor) override { tell(&Listener::before_async, actor); }
  void on_async(const AsyncEvent& event) override { tell(&Listener::on_async, event); }
  void on_registers(const RegisterEvent& event) override { tell(&Listener::on_registers, event); }
  void on_pause() override { tell(&Listener::on_pause); }
  void on_finish() override { tell(&Listener::on_finish); }
  bool wants_details() const override {
    return std::ranges::any_of(all_, &Listener::wants_details);
  }
  void on_step(const StepEvent& event) override { tell(&Listener::on_step, event); }
  void on_copy(const CopyEvent& event) override { tell(&Listener::on_copy, event); }
  void on_product(const ProductEvent& event) override { tell(&Listener::on_product, event); }
  void on_tmem(const TmemEvent& event) override { tell(&Listener::on_tmem, event); }

 private:
  template <class Method, class... Event>
  void tell(Method method, const Event&... event) {
    for (const auto& listener : all_) std::invoke(method, listener, event...);
  }

  std::vector<std::unique_ptr<Listener>> all_;
};

}  // namespace

void Listener::on_lane_access(const LaneAccessEvent& event) {
  const bool is_async = event.actor.async_id != 0;
  const Ordering order = is_async ? Ordering::weak : event.actor.instruction().memory.order;
  std::array<Range, kWarpSize> ranges;
  std::size_t count = 0;
  for_lanes(event.actor.lanes, [&](int lane) {
    const u64 address = event.addresses[lane];
    if (order == Ordering::weak && count != 0 &&
        ranges[count - 1].address + ranges[count - 1].bytes == address) {
      ranges[count - 1].bytes += event.bytes;
    } else {
      ranges[count++] = {address, event.bytes, lane, is_async ? nullptr : event.host[lane]};
    }
  });
  on_access({event.actor, event.kind, order, Proxy::generic, std::span(ranges).first(count)});
}

ListenerFactory combine_listeners(std::vector<ListenerFactory> factories) {
  return [factories = std::move(factories)](Cluster& cluster) -> std::unique_ptr<Listener> {
    std::vector<std::unique_ptr<Listener>> all;
    for (const ListenerFactory& make : factories) {
      if (auto listener = make ? make(cluster) : nullptr) all.push_back(std::move(listener));
    }
    if (all.size() > 1) return std::make_unique<ListenerGroup>(std::move(all));
    return all.empty() ? nullptr : std::move(all[0]);
  };
}

}  // namespace tcsim::sim
