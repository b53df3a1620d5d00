#include "sim/check/race_detector.h"

#include "sim/check/mbarrier_checker.h"
#include "sim/machine/vector_clones.h"

namespace tcsim::sim {
namespace {

u32 fold(u64 source) { return static_cast<u32>(source ^ source >> 32); }

/// Compilers keep one, since it is a volatile asm. CUTLASS's sm_120 kernels have some that read
/// beyond their stage.
bool is_dead_matrix_load(const Op& op) {
  return op.instruction->operation == Operation::matrix_load && !op.instruction->result_is_used;
}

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
  record.epoch = record.is_async
                     ? async_.begin_access(actor, event.kind, event.proxy, event.mbarrier)
                     : order_.epoch_of(*actor.warp);
  record.source = fold(event.source);
  accesses_.begin(actor, record, address);
  return now_;
}

TCSIM_VECTOR_CLONES void RaceDetector::check(ShadowPage& page, u64 address) {
  now_.record.is_duplicate = false;
  // Writes come first, since a duplicate store does not race with reads either.
  for (const AccessClass use : {AccessClass::write, AccessClass::coherent_write, AccessClass::read,
                                AccessClass::coherent_read}) {
    ShadowPage::List& list = page[use];
    if (!page.has(use) || !can_race(now_.record.use, use) || !list.touched.meets(now_.bytes))
      continue;
    for (ShadowEntry& earlier : list.entries) {
      if (!accesses_.is_plainly_ordered(earlier.record) && earlier.bytes.meets(now_.bytes) &&
          !is_own_again(earlier))
        check_against(earlier, page, address);
    }
  }
}

/// Whether each lane only comes back to bytes that are its own.
TCSIM_VECTOR_CLONES bool RaceDetector::is_own_again(const ShadowEntry& earlier) const {
  const AccessRecord& a = earlier.record;
  const AccessRecord& b = now_.record;
  return a.epoch.component == b.warp && a.cluster == b.cluster && a.lane_bytes == b.lane_bytes &&
         a.lane_bytes != 0 && earlier.offsets == now_.offsets &&
         !actor_.instruction().memory.non_coherent &&
         (a.kind != AccessKind::read ||
          now_.bytes.count() ==
              b.lane_bytes *
                  (kWarpSize - std::ranges::count(now_.offsets, ShadowEntry::kElsewhere)));
}

/// Whether the access comes after another that stands for the earlier write: a store of the same
/// value, or a strong read that observed it.
bool RaceDetector::is_excused(const ShadowEntry& earlier, const ShadowPage& page) {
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
           accesses_.compare(other, now_).verdict <= Verdict::only_in_practice;
  };
  return std::ranges::any_of(page.lists, [&](const ShadowPage::List& list) {
    return std::any_of(list.entries.rbegin(), list.entries.rend(), stands_in);
  });
}

/// A store's source is its CTA's shared memory, which a thread may have refilled since its own.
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
  if (accesses_.are_morally_strong(before, now) || is_settled(before)) return;
  const AccessOrder::Conflict conflict = accesses_.compare(earlier, now_);
  if (conflict.verdict == Verdict::ordered ||
      reported_.contains({before.op, now.op, conflict.verdict}) || is_excused(earlier, page))
    return;

  const bool both_write = before.kind == AccessKind::write && now.kind == AccessKind::write;
  const bool same_copy = both_write && repeats_copy(before, address);
  const bool may_be_same = host_offset_ && !before.is_async &&
                           (both_write || (now.is_duplicate && before.kind == AccessKind::read));
  if (same_copy || may_be_same) {
    before.is_duplicate |= both_write;
    before.is_spared = !now.is_strong;
    now.is_duplicate = true;
  }
  if (same_copy) return;

  const PageMask bytes = bytes_of(earlier, conflict.lanes);
  Race race{
      conflict.verdict,        before, actor_, now.kind, now.is_strong, address + bytes.first(), 0,
      conflict.is_relaxed_path};
  race.earlier.lanes = conflict.earlier_lanes;
  race.actor.lanes = conflict.lanes;
  bytes.for_each_run([&](u64 first, u64 count) {
    race.bytes += address + first == race.address + race.bytes ? count : 0;
  });
  if (!may_be_same) return report(race);
  PendingStore& store = stores_.emplace_back(PendingStore{race, {}});
  const auto* host = std::bit_cast<const std::byte*>(address + *host_offset_);
  bytes.for_each_run([&](u64 first, u64 count) {
    for (u64 at = first; at < first + count; ++at) store.before.emplace_back(host + at, host[at]);
  });
}

void RaceDetector::settle_stores() {
  for (const PendingStore& store : std::exchange(stores_, {})) {
    if (std::ranges::any_of(store.before,
                            [](const auto& byte) { return *byte.first != byte.second; }))
      report(store.race);
  }
}

void RaceDetector::report(Race race) {
  const AccessRecord& earlier = race.earlier;
  const std::vector<Op>& ops = cluster_.grid().program.ops;
  const bool is_local = earlier.cluster == cluster_.index();
  const auto describe = [&] {
    const bool is_unordered = is_local && race.verdict == Verdict::unordered;
    if (is_unordered && earlier.is_async && earlier.unit < AsyncUnit::tensor_core &&
        earlier.proxy != Proxy::tensor_map && !race.is_relaxed_path)
      race.commit = async_.commit_of(earlier.warp, earlier.unit, earlier.epoch.time);
    Finding finding = describe_race(race);
    if (is_dead_matrix_load(ops[earlier.op]) || is_dead_matrix_load(*race.actor.op)) {
      finding.severity = Severity::warning;
      finding.help = "nothing uses the matrix that is loaded, so this cannot change a result";
    }
    for (const Warp* warp : {race.actor.warp, &cluster_.warps()[earlier.warp]}) {
      if (const auto stale = mbarriers_.stale_wait_of(*warp);
          stale && is_unordered && finding.sites.size() == 2)
        finding.sites.push_back(*stale);
    }
    return finding;
  };
  has_race_between_clusters_ |= !is_local;
  const Actor other{&cluster_.warps()[earlier.warp], &ops[earlier.op], earlier.lanes};
  if (unused_.hold_back(race.actor, other.op, describe) ||
      (is_local && unused_.hold_back(other, race.actor.op, describe)))
    return;
  if (reported_.insert({earlier.op, race.actor.op - ops.data(), race.verdict}).second)
    cluster_.add_finding(describe());
}

}  // namespace tcsim::sim
