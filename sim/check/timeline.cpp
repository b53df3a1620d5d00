#include "sim/check/timeline.h"

#include <set>

#include "sim/check/checker.h"
#include "sim/machine/cluster.h"

namespace tcsim::sim {
namespace {

class Timeline final : public Listener {
 public:
  Timeline(Cluster& cluster, u32 address)
      : cluster_(cluster), address_(window_of(Space::shared) + address) {}

  void on_sync(const SyncEvent& event) override {
    if (!is_mbarrier_event(event.kind) || event.object != address_) return;
    const Actor& actor = event.actor;
    if (event.kind == SyncKind::mbarrier_fail && !waiting_.insert(actor.warp).second) return;
    if (event.kind == SyncKind::mbarrier_pass) waiting_.erase(actor.warp);
    const Site site = site_of(actor);
    cluster_.printed +=
        fmt::format("phase {:<4} {:<28} CTA {}, warp {}, ptx {}{}{}\n", event.phase,
                    describe_mbarrier_event(event), actor.warp->cta().rank, site.warp,
                    site.ptx_line, site.source.empty() ? "" : ", ", site.source);
  }

 private:
  Cluster& cluster_;
  u64 address_;
  std::set<const Warp*> waiting_;
};

}  // namespace

std::string describe_mbarrier_event(const SyncEvent& event) {
  using enum SyncKind;
  constexpr std::array<std::pair<SyncKind, std::string_view>, 8> kEvents{
      {{mbarrier_init, "initialised for {} arrivals"},
       {mbarrier_inval, "invalidated"},
       {mbarrier_arrive, "{} arrived"},
       {mbarrier_expect, "{} bytes expected"},
       {mbarrier_deliver, "{} bytes delivered"},
       {mbarrier_complete, "completes"},
       {mbarrier_pass, "a wait passes"},
       {mbarrier_fail, "a wait blocks"}}};
  const std::string_view action =
      std::ranges::find(kEvents, event.kind, [](const auto& each) { return each.first; })->second;
  return fmt::format(fmt::runtime(action), event.count);
}

std::string_view name(AsyncUnit unit) {
  constexpr std::array<std::string_view, kAsyncUnits> kNames{
      "cp.async", "bulk stores", "bulk loads", "wgmma", "tensor core", "TMEM loads", "TMEM stores"};
  return kNames.at(static_cast<std::size_t>(unit));
}

std::unique_ptr<Listener> make_timeline(Cluster& cluster, u32 address) {
  return std::make_unique<Timeline>(cluster, address);
}

}  // namespace tcsim::sim
