// Races between clusters. Here a whole cluster counts as one thread.
#include "sim/check/memory_checker.h"
#include "sim/check/wording.h"

namespace tcsim::sim {
namespace {

struct Shared {
  Shadow shadow;
  std::unordered_map<u64, Clock> flags;
};

class GridChecker final : public Listener, public Judge {
 public:
  GridChecker(Cluster& cluster, std::shared_ptr<Shared> shared)
      : cluster_(cluster), shared_(std::move(shared)), now_{static_cast<u32>(cluster.index()), 1} {}

  void on_access(const AccessEvent& event) override {
    doubtful_.settle();
    const Warp& warp = *event.actor.warp;
    event_ = &event;
    const Touch now = Touch::of(event, now_, warp.cta().rank * kMostWarps + warp.index());
    for (const Range& range : event.ranges) {
      if (!is_global(range.address)) continue;
      shared_->shadow.access({&range, 1}, now, *this);
      if (now.strong) pass_flag(event, range.address);
    }
  }

  bool accepts(const Touch& earlier) override {
    return earlier.stamp.component == now_.component || others_.covers(earlier.stamp);
  }

  void on_conflict(const Touch& earlier, const Range& range, u64 chunk, u16 bytes) override {
    const auto tell = [=, this, actor = event_->actor, kind = event_->kind] {
      report(earlier, actor, kind, chunk + std::countr_zero(bytes));
    };
    const bool plain_stores = range.host != nullptr && earlier.kind == AccessKind::write &&
                              event_->kind == AccessKind::write;
    plain_stores ? doubtful_.add(range.host - static_cast<s64>(range.address - chunk), bytes, tell)
                 : tell();
  }

  void on_sync(const SyncEvent& event) override {
    doubtful_.settle();
    if (event.kind == SyncKind::fence) fenced_ = now_.time++;
  }

  void on_async(const AsyncEvent& /*event*/) override {}

 private:
  static constexpr u32 kMostWarps = 32;

  void pass_flag(const AccessEvent& event, u64 address) {
    const auto flag = shared_->flags.find(address);
    if (flag != shared_->flags.end() && event.kind != AccessKind::write)
      others_.merge(flag->second);
    if (event.kind == AccessKind::read) return;
    if (one_of(event.ordering, {Ordering::release, Ordering::acquire_release}))
      fenced_ = now_.time++;
    if (fenced_ == 0) return;
    Clock& published = shared_->flags[address];
    published.merge(others_);
    published.raise({now_.component, fenced_});
  }

  void report(const Touch& earlier, const Actor& actor, AccessKind kind, u64 address) {
    if (!reported_.insert({earlier.op, actor.op}).second) return;
    const Op& op = actor.warp->program().ops[earlier.op];
    Site other = site_of({actor.warp, &op, kAllLanes});
    other.warp = static_cast<int>(earlier.warp % kMostWarps);
    other.cta = cluster_.grid().geometry.cta_id(earlier.stamp.component, earlier.warp / kMostWarps);
    cluster_.add_finding(
        {FindingKind::race,
         Severity::error,
         fmt::format("{} {} global memory that {} of another cluster may still be {}",
                     describe_op(*actor.op), describe_access(kind, false), describe_op(op),
                     describe_access(earlier.kind, true)),
         "hand the data over through a flag: a fence or a release before it is set, and an atomic "
         "or volatile read of it",
         {site_of(actor, describe_bytes(*actor.warp, address, 1)), std::move(other)}});
  }

  Cluster& cluster_;
  std::shared_ptr<Shared> shared_;
  const AccessEvent* event_ = nullptr;
  Stamp now_;
  u32 fenced_ = 0;
  Clock others_;
  DoubtfulStores doubtful_;
  std::set<std::pair<u32, const Op*>> reported_;
};

}  // namespace

ListenerFactory make_grid_checker() {
  return [shared = std::make_shared<Shared>()](Cluster& cluster) {
    return std::make_unique<GridChecker>(cluster, shared);
  };
}

}  // namespace tcsim::sim
