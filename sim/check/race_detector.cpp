#include "sim/check/race_detector.h"

#include "sim/check/launch_state.h"
#include "sim/check/mbarrier_checker.h"
#include "sim/machine/vectorize.h"

namespace tcsim::sim {
namespace {

u32 fold(u64 source) { return static_cast<u32>(source ^ source >> 32); }

}  // namespace

ShadowEntry& RaceDetector::begin(const Actor& actor, AccessKind kind, bool is_strong, Proxy proxy,
                                 u64 address) {
  actor_ = actor;
  host_offset_.reset();
  const Scope scope = actor.instruction().memory.scope;
  const Scope reach = is_global(address)           ? Scope::gpu
                      : cluster_.ctas().size() > 1 ? Scope::cluster
                                                   : Scope::cta;
  now_.record = {.op = static_cast<u32>(actor.op - actor.warp->program().ops.data()),
                 .lanes = actor.op->is_aligned() ? kAllLanes : actor.lanes,
                 .cluster = static_cast<u32>(cluster_.index()),
                 .warp = static_cast<u16>(order_.index_of(*actor.warp)),
                 .kind = kind,
                 .use = access_class(kind, is_strong && scope >= reach),
                 .proxy = proxy,
                 .scope = scope,
                 .unit = actor.unit,
                 .is_strong = is_strong,
                 .is_async = actor.async_id != 0};
  return now_;
}

ShadowEntry& RaceDetector::begin(const LaneAccessEvent& event) {
  const Actor& actor = event.actor;
  const u64 address = event.addresses[0];
  AccessRecord& record = begin(actor, event.kind, is_strong(event), Proxy::generic, address).record;
  record.epoch = record.is_async ? async_.begin_access(actor, event.kind, Proxy::generic)
                                 : order_.epoch_of(*actor.warp);
  record.source = fold(event.source);
  if (!actor.op->is_aligned() && has_aligned_lanes(event)) record.lane_bytes = event.bytes;
  if (event.kind == AccessKind::write && !record.is_async) {
    const int leader = std::countr_zero(actor.lanes);
    host_offset_ = std::bit_cast<u64>(event.host[leader]) - event.addresses[leader];
  }
  accesses_.begin(actor, record, address);
  return now_;
}

ShadowEntry& RaceDetector::begin(const AccessEvent& event) {
  const Actor& actor = event.actor;
  const u64 address = event.ranges[0].address;
  AccessRecord& record =
      begin(actor, event.kind, event.ordering != Ordering::weak, event.proxy, address).record;
  record.epoch = event.reads_a ? async_.begin_read_of_a(actor)
                 : record.is_async
                     ? async_.begin_access(actor, event.kind, event.proxy, event.mbarrier)
                     : order_.epoch_of(*actor.warp);
  record.source = fold(event.source);
  if (replacer_ != nullptr) replacer_->replace_async(actor, record);
  accesses_.begin(actor, record, address);
  return now_;
}

void RaceDetector::check(ShadowPage& page, u64 address) {
  if (replacer_ != nullptr) replacer_->before_check(now_, address);
  vectorized([&, address]() TCSIM_INLINED {
    now_.record.is_duplicate = false;
    // Writes come first, since a duplicate store does not race with reads either.
    for (const AccessClass use : {AccessClass::write, AccessClass::coherent_write,
                                  AccessClass::read, AccessClass::coherent_read}) {
      ShadowPage::List& list = page[use];
      if (!page.has(use) || !can_race(now_.record.use, use) || !list.touched.meets(now_.bytes))
        continue;
      for (ShadowEntry& earlier : list.entries) {
        if (!accesses_.is_plainly_ordered(earlier.record) && earlier.bytes.meets(now_.bytes) &&
            !overlaps_only_own_lanes(earlier))
          check_against(earlier, page, address);
      }
    }
    if (now_.record.is_strong && actor_.instruction().is_volatile_payload)
      check_payload(page, address);
  });
}

/// Whether the current access and an earlier one are both to volatile data.
bool RaceDetector::are_payloads(const AccessRecord& earlier) const {
  return actor_.instruction().is_volatile_payload &&
         cluster_.grid().program.ops[earlier.op].instruction->is_volatile_payload;
}

/// Volatile accesses cannot race, but they can hand over data with no order. The current access is
/// compared with the latest access to each of its bytes, which is the other end of the hand-over.
void RaceDetector::check_payload(ShadowPage& page, u64 address) {
  for (const AccessClass use : {AccessClass::coherent_write, AccessClass::coherent_read}) {
    if (!is_write(use) && !is_write(now_.record.use)) continue;
    std::vector<ShadowEntry>& entries = page[use].entries;
    PageMask rest = now_.bytes & page[use].touched;
    for (auto earlier = entries.rbegin(); earlier != entries.rend() && !rest.is_empty();
         ++earlier) {
      if (!earlier->bytes.meets(rest)) continue;
      rest &= ~earlier->bytes;
      if (are_payloads(earlier->record) && !overlaps_only_own_lanes(*earlier))
        check_against(*earlier, page, address);
    }
  }
}

/// Whether each lane overlaps only its own part of `earlier`, which program order then covers.
bool RaceDetector::overlaps_only_own_lanes(const ShadowEntry& earlier) const {
  return vectorized([&]() TCSIM_INLINED {
    const AccessRecord& a = earlier.record;
    const AccessRecord& b = now_.record;
    return a.epoch.component == b.warp && a.cluster == b.cluster && a.lane_bytes == b.lane_bytes &&
           a.lane_bytes != 0 && earlier.offsets == now_.offsets &&
           !actor_.instruction().memory.non_coherent &&
           (a.kind != AccessKind::read ||
            now_.bytes.count() ==
                b.lane_bytes *
                    (kWarpSize - std::ranges::count(now_.offsets, ShadowEntry::kElsewhere)));
  });
}

/// Whether the current access is ordered after another that stands in for the earlier write: a
/// store of the same value, or a strong read that observed the write.
bool RaceDetector::follows_stand_in(const ShadowEntry& earlier, const ShadowPage& page) {
  const AccessRecord& write = earlier.record;
  if (write.kind == AccessKind::read || (!write.is_strong && !write.is_duplicate)) return false;
  const PageMask common = earlier.bytes & now_.bytes;
  const std::vector<Op>& ops = cluster_.grid().program.ops;
  const auto stands_in = [&](const ShadowEntry& other) {
    const AccessRecord& record = other.record;
    const bool duplicates =
        write.is_duplicate && record.is_duplicate && now_.record.kind == AccessKind::read;
    const bool observes = record.kind != AccessKind::write && record.serial > write.serial &&
                          accesses_.are_morally_strong(write, record) &&
                          can_acquire(*ops[record.op].instruction);
    return (duplicates || observes) && other.bytes.covers(common) &&
           accesses_.compare(other, now_).gap <= OrderGap::only_in_practice;
  };
  return std::ranges::any_of(page.lists, [&](const ShadowPage::List& list) {
    return std::any_of(list.entries.rbegin(), list.entries.rend(), stands_in);
  });
}

/// Whether two copies write the same contents. A bulk store reads its CTA's shared memory, so this
/// holds only within a CTA, and not for two stores of one thread, which may have refilled the
/// source.
bool RaceDetector::repeats_copy(const AccessRecord& earlier, u64 address) const {
  const AccessRecord& now = now_.record;
  if (!earlier.is_async || !now.is_async || now.source == 0 || earlier.source != now.source)
    return false;
  const u32 warps = order_.warps_per_cta();
  return !is_global(address) ||
         (earlier.cluster == now.cluster && earlier.warp / warps == now.warp / warps &&
          (earlier.warp != now.warp || earlier.lanes != now.lanes));
}

PageMask RaceDetector::bytes_of(const ShadowEntry& earlier, LaneMask lanes) const {
  if (now_.record.lane_bytes == 0) return now_.bytes & earlier.bytes;
  PageMask bytes;
  for_lanes(lanes, [&](int lane) { bytes.add(now_.offsets[lane], now_.record.lane_bytes); });
  return bytes & earlier.bytes;
}

void RaceDetector::check_against(ShadowEntry& earlier, const ShadowPage& page, u64 address) {
  AccessRecord& before = earlier.record;
  AccessRecord& now = now_.record;
  const bool is_payload = are_payloads(before);
  if ((accesses_.are_morally_strong(before, now) && !is_payload) || is_settled(before)) return;
  const AccessOrder::Conflict conflict = accesses_.compare(earlier, now_);
  if (conflict.gap == OrderGap::none ||
      (is_payload && conflict.gap == OrderGap::only_in_practice) ||
      reported_.contains({before.op, now.op, conflict.gap}) || follows_stand_in(earlier, page))
    return;

  // tcgen05.alloc leaves its result where a tile may lie. The cause is then the unwritten tile.
  if (conflict.gap == OrderGap::no_proxy_fence &&
      cluster_.grid().program.ops[before.op].instruction->operation == Operation::tmem_allocation)
    return;
  const bool both_write = before.kind == AccessKind::write && now.kind == AccessKind::write;
  const bool same_copy = both_write && repeats_copy(before, address);
  const bool may_be_same = host_offset_ && !before.is_async &&
                           (both_write || (now.is_duplicate && before.kind == AccessKind::read));
  if ((same_copy || may_be_same) && !is_payload) {
    before.is_duplicate |= both_write;
    before.survives_write = !now.is_strong;
    now.is_duplicate = true;
  }
  if (same_copy) return;

  const PageMask bytes = bytes_of(earlier, conflict.lanes);
  Race race{conflict.gap,
            before,
            actor_,
            now.kind,
            now.is_strong,
            address + bytes.first(),
            0,
            conflict.is_relaxed_path};
  race.overlap = bytes;
  race.earlier.lanes = conflict.earlier_lanes;
  race.actor.lanes = conflict.lanes;
  bytes.for_each_run([&](u64 first, u64 count) {
    race.bytes += address + first == race.address + race.bytes ? count : 0;
  });
  if (!may_be_same) return report(race, now);
  PendingStore& store = stores_.emplace_back(PendingStore{race, now, {}});
  const auto* host = std::bit_cast<const std::byte*>(address + *host_offset_);
  bytes.for_each_run([&](u64 first, u64 count) {
    for (u64 at = first; at < first + count; ++at) store.before.emplace_back(host + at, host[at]);
  });
}

void RaceDetector::settle_stores() {
  for (const PendingStore& store : std::exchange(stores_, {})) {
    if (std::ranges::any_of(store.before,
                            [](const auto& byte) { return *byte.first != byte.second; }))
      report(store.race, store.store);
  }
}

Finding RaceDetector::describe(Race race) const {
  const AccessRecord& earlier = race.earlier;
  const bool is_unordered = earlier.cluster == cluster_.index() && race.gap == OrderGap::unordered;
  if (is_unordered && earlier.is_async && has_commit_groups(earlier.unit) &&
      earlier.proxy != Proxy::tensor_map && !race.is_relaxed_path)
    race.commit = async_.commit_of(earlier.warp, earlier.unit, earlier.epoch.time);
  race.is_awaited = race.commit != nullptr && order_.has_awaited(earlier.warp, earlier.epoch);
  Finding finding = describe_race(race);
  if (is_unordered && earlier.is_async && earlier.unit == AsyncUnit::signalling &&
      race.kind == AccessKind::read)
    mbarriers_.explain_wait(*race.actor.warp, async_.mbarrier_of(earlier.warp, earlier.epoch),
                            finding);
  for (const Warp* warp : {race.actor.warp, &cluster_.warps()[earlier.warp]}) {
    if (const auto stale = mbarriers_.stale_wait_of(*warp);
        stale && is_unordered && finding.sites.size() == 2)
      finding.sites.push_back(*stale);
  }
  return finding;
}

void RaceDetector::report(const Race& race, const AccessRecord& later) {
  has_race_between_clusters_ |= race.earlier.cluster != cluster_.index();
  const std::tuple key(race.earlier.op, later.op, race.gap);
  if (reported_.contains(key)) return;
  if (!logged_.contains(key)) {
    Finding finding = describe(race);
    // Of the warnings, only this one is commonly caused by loads that spare lanes repeat.
    const bool is_worth_testing =
        finding.severity == Severity::error || breaks(finding, "race/no-syncwarp");
    if (is_worth_testing && has_replaceable_read(race, later)) {
      launch_.note_racing_read(finding);
      if (replacer_ != nullptr) logged_[key] = identity_of(finding);
    }
    cluster_.findings.add(std::move(finding));
  }
  const auto logged = logged_.find(key);
  if (logged == logged_.end() || !replacer_->log(logged->second, race, later))
    reported_.insert(key);
}

}  // namespace tcsim::sim
