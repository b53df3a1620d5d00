#include "sim/check/checker.h"

#include "sim/check/barrier_checker.h"
#include "sim/check/global_checker.h"
#include "sim/check/on_chip_checker.h"
#include "sim/check/register_checker.h"
#include "sim/check/repeated_accesses.h"

namespace tcsim::sim {
namespace {

/// How many turns a run continues after one buffer has asked for finer tracking, so that a single
/// rerun can serve other buffers too.
constexpr int kGraceTurns = 256;

/// The shadow keeps the reads of an MMA's tile whole, and a replay must be able to hide a part.
AccessEvent without_tile(AccessEvent event) {
  event.tile = 0;
  return event;
}

class ClusterChecker final : public Listener {
 public:
  ClusterChecker(Cluster& cluster, LaunchState& launch) : cluster_(cluster), launch_(launch) {}

  void on_lane_access(const LaneAccessEvent& event) override {
    races_.settle();
    if (replacer_) [[unlikely]]
      return replace_lanes(event);
    if (repeated_.contains(event)) return;
    check_lanes(event);
    races_.awaits_values() ? repeated_.forget() : repeated_.add(event);
  }

  void on_access(const AccessEvent& event) override {
    end_window();
    if (event.ranges.empty()) return;
    const u64 address = event.ranges[0].address;
    if (is_global(address)) return global_.on_access(event);
    if (address >= kTensorWindow || space_of(address) == Space::cluster_shared)
      on_chip_.on_access(replacer_ ? without_tile(event) : event);
    if (replacer_) replacer_->end_replaced_access();
  }

  void on_sync(const SyncEvent& event) override {
    end_window();
    const Actor& actor = event.actor;
    switch (event.kind) {
      case SyncKind::barrier_arrive:
        return barriers_.arrive_in_cta(event);
      case SyncKind::barrier_pass:
        return barriers_.pass_in_cta(event);
      case SyncKind::cluster_arrive:
        return barriers_.arrive_in_cluster(event);
      case SyncKind::cluster_pass:
        return barriers_.pass_in_cluster(event);
      case SyncKind::commit_group:
      case SyncKind::wait_group:
      case SyncKind::will_signal:
        return async_.on_sync(event);
      case SyncKind::grid_dependency_wait:
        return streams_.on_dependency_wait(actor);
      case SyncKind::heap_allocation:
        return global_.on_heap_allocation(event.object, event.count);
      case SyncKind::heap_free:  // It races with the block's accesses, as a write would.
        return global_.on_access({.actor = actor,
                                  .kind = AccessKind::write,
                                  .ranges = std::array{Range{event.object, event.count}}});
      case SyncKind::register_fence:
        return registers_.on_fence(*actor.warp);
      case SyncKind::proxy_fence:
        return event.object != 0 ? races_.on_tensor_map_acquire(event) : order_.on_sync(event);
      case SyncKind::fence:
        order_.on_sync(event);
        return mbarriers_.on_sync(event);
      default:
        return is_mbarrier_event(event.kind) ? on_mbarrier(event) : order_.on_sync(event);
    }
  }

  void before_async(const Actor& actor) override {
    end_window();
    replacer_->begin_stage(actor.async_id);
  }
  void on_async(const AsyncEvent& event) override {
    if (replacer_) replacer_->end_stage(event);
    end_window();
    async_.on_async(event);
  }
  void on_registers(const RegisterEvent& event) override { registers_.on_registers(event); }

  void on_pause() override {
    end_window();
    if (races_.has_race_between_clusters()) launch_.has_race_between_clusters = true;
    if (launch_.needs_another_run() && launch_.stops_early && ++late_turns_ > kGraceTurns)
      throw TrackingTooCoarse{};
  }

  void on_finish() override {
    mbarriers_.on_finish();
    peers_.on_finish();
    global_.on_finish();
    if (races_.has_forgotten()) launch_.has_forgotten = true;
    streams_.flush();
    if (launch_.needs_another_run() && launch_.stops_early) throw TrackingTooCoarse{};
  }

 private:
  void end_window() {
    races_.settle();
    if (replacer_) replacer_->settle();
    repeated_.forget();
  }

  void check_lanes(const LaneAccessEvent& event) {
    event.shape == AddressShape::mixed ? split_by_memory(event) : on_memory(event);
  }

  /// Checks the lanes whose reads are replaced apart from the others.
  void replace_lanes(const LaneAccessEvent& event) {
    replacer_->settle();
    const LaneMask replaced = replacer_->replace_lanes(event, order_.epoch_of(*event.actor.warp));
    if (replaced != 0) with_lanes(event, replaced, &ClusterChecker::split_by_memory);
    replacer_->end_replaced_access();
    if (replaced == 0) return check_lanes(event);
    if (replaced != event.actor.lanes)
      with_lanes(event, event.actor.lanes & ~replaced, &ClusterChecker::split_by_memory);
  }

  /// Passes the access of some of an event's lanes to `check`.
  void with_lanes(const LaneAccessEvent& event, LaneMask lanes,
                  void (ClusterChecker::*check)(const LaneAccessEvent&)) {
    Actor actor = event.actor;
    actor.lanes = lanes;
    LaneAddresses addresses;
    addresses.fill(event.addresses[std::countr_zero(lanes)]);
    for_lanes(lanes, [&](int lane) { addresses[lane] = event.addresses[lane]; });
    (this->*check)({actor, event.kind, event.bytes, AddressShape::scattered, addresses, event.host,
                    event.source});
  }

  void on_memory(const LaneAccessEvent& event) {
    if (is_global(event.addresses[0])) {
      global_.on_lane_access(event);
    } else if (event.addresses[0] - window_of(Space::shared) < kWindowBytes) {
      on_chip_.on_lane_access(event);
    } else {
      return;
    }
    if (!is_strong(event) || !cluster_.grid().program.can_release) return;
    flags_.on_strong_access(event);
    if (const ir::Instruction& instruction = event.actor.instruction();
        instruction.operation == Operation::atomic && can_acquire(instruction) &&
        !launch_.has_taken_turns)
      launch_.has_taken_turns = true;
  }

  void split_by_memory(const LaneAccessEvent& event) {
    const auto memory_of = [&](int lane) {
      const u64 address = event.addresses[lane];
      return is_global(address) ? cluster_.grid().memory.near(address)->address
                                : address >> kRankShift;
    };
    for (LaneMask rest = event.actor.lanes; rest != 0;) {
      const u64 memory = memory_of(std::countr_zero(rest));
      LaneMask lanes = 0;
      for_lanes(rest, [&](int lane) { lanes |= memory_of(lane) == memory ? lane_bit(lane) : 0; });
      rest &= ~lanes;
      with_lanes(event, lanes, &ClusterChecker::on_memory);
    }
  }

  void on_mbarrier(const SyncEvent& event) {
    const Actor& actor = event.actor;
    if (one_of(event.kind, {SyncKind::mbarrier_init, SyncKind::mbarrier_inval}))
      on_chip_.set_mbarrier(event.object, event.kind == SyncKind::mbarrier_init);
    if (event.kind == SyncKind::mbarrier_arrive)
      peers_.on_arrival(
          actor, event.object,
          actor.async_id == 0 ? order_.epoch_of(*actor.warp) : async_.signal_of(actor).epoch);
    mbarriers_.on_sync(event);
  }

  Cluster& cluster_;
  LaunchState& launch_;
  HappensBefore order_{cluster_};
  AsyncOrder async_{order_};
  Flags flags_{cluster_, order_, launch_.sequences};
  BarrierChecker barriers_{cluster_, order_};
  MbarrierChecker mbarriers_{cluster_, order_, async_};
  PeerChecker peers_{cluster_, order_};
  RegisterChecker registers_{cluster_, order_, async_};
  std::unique_ptr<ReadReplacer> replacer_ =
      launch_.replacement.log == nullptr
          ? nullptr
          : std::make_unique<ReadReplacer>(cluster_, launch_.replacement);
  RaceDetector races_{cluster_, order_, async_, flags_, mbarriers_, launch_, replacer_.get()};
  OnChipChecker on_chip_{cluster_, races_, mbarriers_, peers_};
  StreamChecker streams_{cluster_, launch_, order_, flags_};
  GlobalChecker global_{*this, cluster_, launch_, streams_, races_};
  RepeatedAccesses repeated_;
  int late_turns_ = 0;
};

}  // namespace

std::unique_ptr<Listener> make_cluster_checker(Cluster& cluster, LaunchState& launch) {
  return std::make_unique<ClusterChecker>(cluster, launch);
}

}  // namespace tcsim::sim
