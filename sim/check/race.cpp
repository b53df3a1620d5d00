#include "sim/check/race.h"

#include "sim/check/wording.h"
#include "sim/machine/cluster.h"

namespace tcsim::sim {
namespace {

enum class Relation { same_warp, same_cta, same_cluster, other_cluster };

u32 warps_per_cta(const Cluster& cluster) { return cluster.warps().size() / cluster.ctas().size(); }

Relation relation_of(const Race& race) {
  const Warp& warp = *race.actor.warp;
  const Cluster& cluster = warp.cluster();
  if (race.earlier.cluster != cluster.index()) return Relation::other_cluster;
  if (race.earlier.warp == cluster.index_of(warp)) return Relation::same_warp;
  return race.earlier.warp / warps_per_cta(cluster) == warp.cta().rank ? Relation::same_cta
                                                                       : Relation::same_cluster;
}

Site site_of_earlier(const Race& race) {
  const Cluster& cluster = race.actor.warp->cluster();
  const Grid& grid = cluster.grid();
  const AccessRecord& earlier = race.earlier;
  std::string note = earlier.lanes == kAllLanes ? "" : describe_lanes(earlier.lanes);
  if (race.commit != nullptr)
    note = fmt::format("committed at ptx {}, not yet awaited", race.commit->instruction->line);
  return site_of(grid.program, *grid.program.ops[earlier.op].instruction,
                 grid.geometry.cta_id(earlier.cluster, earlier.warp / warps_per_cta(cluster)),
                 static_cast<int>(earlier.warp % warps_per_cta(cluster)), std::move(note));
}

std::string_view advice_for_unordered(const Race& race, const Op& earlier) {
  constexpr std::array<std::string_view, kAsyncUnits> kWaits{
      "wait for that copy's group with cp.async.wait_group, and then synchronise the threads",
      "wait for that store's group with cp.async.bulk.wait_group, and then synchronise the threads",
      "wait on that copy's mbarrier, with the right parity, in every thread that needs it or "
      "before a barrier",
      "wait for that group with wgmma.wait_group before releasing the stage",
      "commit it to an mbarrier with tcgen05.commit, and wait on that",
      "wait with tcgen05.wait::ld, and then synchronise the warps",
      "wait with tcgen05.wait::st, and then synchronise the warps"};
  const Relation relation = relation_of(race);
  if (race.is_relaxed_path) {
    return "the threads communicate only by relaxed or volatile operations; the first needs a "
           "release "
           "or a fence before it signals, and the second an acquire or a fence after it has seen "
           "that";
  }
  if (race.earlier.proxy == Proxy::tensor_map)
    return "wait until the copy has read its tensor map, on its mbarrier or with "
           "cp.async.bulk.wait_group.read";
  if (relation == Relation::other_cluster) {
    return race.kind == AccessKind::write && earlier.instruction->memory.access == AccessKind::write
               ? "give each CTA its own output, or combine their results with atomics"
               : "hand the data over through a flag, with a release or a fence before it is set "
                 "and an acquire or a fence after it is read";
  }
  if (race.earlier.is_async) return kWaits.at(static_cast<std::size_t>(race.earlier.unit));
  return relation == Relation::same_warp
             ? "the lanes of a warp are separate threads: put __syncwarp between them"
         : relation == Relation::same_cta
             ? "put a barrier between them, or wait on an mbarrier that the other warp arrives at"
             : "put a cluster barrier between them, or release and acquire with .cluster scope";
}

/// Whether a plain load only takes a first look at a word that an atomic then updates, as before a
/// compare-and-swap loop.
bool is_first_look(const Program& program, const Op& load, const Op& update) {
  const ir::Instruction& look = *load.instruction;
  const auto is_atomic = [](const ir::Instruction& each) {
    return one_of(each.operation, {Operation::atomic, Operation::reduction});
  };
  if (look.operation != Operation::load || !is_atomic(*update.instruction)) return false;
  const auto address_of = [](const ir::Instruction& each) {
    const ir::Operand& address =
        *std::ranges::find(each.operands, ir::Operand::Role::address, &ir::Operand::role);
    return std::tuple(address.slot, address.variable, address.value);
  };
  return update.instruction->memory.compares ||
         std::any_of(&load, &program.ops.back(), [&](const Op& later) {
           return is_atomic(*later.instruction) &&
                  address_of(*later.instruction) == address_of(look);
         });
}

}  // namespace

Finding describe_race(const Race& race) {
  const AccessRecord& earlier = race.earlier;
  const Op& other = race.actor.warp->program().ops[earlier.op];
  const Relation relation = relation_of(race);
  constexpr std::array<std::string_view, 4> kOwners{" of another lane", "", " of another CTA",
                                                    " of another CTA"};
  const bool is_map =
      earlier.proxy == Proxy::tensor_map || race.verdict == Verdict::no_tensor_map_fence;
  const bool names_owner =
      race.verdict != Verdict::non_coherent_load &&
      (relation != Relation::same_warp ||
       (!earlier.is_async && race.verdict != Verdict::no_proxy_fence && !is_map));
  const std::string subject = fmt::format(
      "{} {} {} that {}{}", describe_op(*race.actor.op), describe_access(race.kind, false),
      is_map ? "a tensor map" : describe_memory(race.address), describe_op(other),
      names_owner ? kOwners.at(static_cast<std::size_t>(relation)) : "");
  const std::string done =
      subject + (earlier.kind == AccessKind::read ? " has read" : " has written");
  const auto finding = [&](bool is_error, std::string message, std::string_view help) {
    return Finding{FindingKind::race,
                   is_error ? Severity::error : Severity::warning,
                   std::move(message),
                   std::string(help),
                   {site_of(race.actor, describe_bytes(*race.actor.warp, race.address, race.bytes)),
                    site_of_earlier(race)}};
  };
  const bool is_async = race.actor.async_id != 0;
  switch (race.verdict) {
    case Verdict::no_tcgen05_fence:
      return finding(false, done + ", with no tcgen05.fence between them",
                     "put tcgen05.fence::before_thread_sync before the barrier, and "
                     "::after_thread_sync after it");
    case Verdict::only_in_practice:
      return finding(false, done + ", in an order that chips keep but the ISA does not promise",
                     relation == Relation::same_warp
                         ? "add __syncwarp: a vote, a shuffle or an elect brings lanes together, "
                           "but orders no memory"
                         : "a lane that signals for its warp needs __syncwarp first, and a relaxed "
                           "flag needs its fence in the thread that writes or reads it");
    case Verdict::narrow_scope:
      return finding(earlier.kind != AccessKind::read && !is_async,
                     done + ", and the scope of the synchronisation between them is too narrow",
                     relation == Relation::other_cluster
                         ? "the release, the acquire and the flag all need .gpu scope; "
                           "__threadfence_block has only .cta"
                         : "the release and the acquire both need .cluster scope; an mbarrier's "
                           "default is .cta");
    case Verdict::no_proxy_fence:
      return finding(
          race.kind == AccessKind::read && !earlier.is_async,
          done + ", with no proxy fence between them",
          fmt::format(
              "add fence.proxy.async after the first access: in the same thread, or after the "
              "barrier in the thread that issues the second; a fence for {} alone does not count",
              is_global(race.address) ? ".shared" : ".global"));
    case Verdict::no_tensor_map_fence:
      return finding(true, done + ", without both tensor map fences between them",
                     "put fence.proxy.tensormap::generic.release after the write, and .acquire "
                     "before the copy");
    case Verdict::non_coherent_load:
      return finding(true, done + " in this launch, through the non-coherent cache",
                     "ld.global.nc is for data that the kernel never writes: take __ldg, or const "
                     "__restrict__, off this pointer");
    default:
      break;
  }
  const std::string message =
      fmt::format("{} may still be {}", subject, describe_access(earlier.kind, true));
  if (race.is_strong && earlier.is_strong) {
    return finding(
        true, message + ", and one access's scope does not include the other's thread",
        relation == Relation::other_cluster ? "give both .gpu scope" : "give both .cluster scope");
  }
  const Program& program = race.actor.warp->program();
  if (is_first_look(program, other, *race.actor.op) ||
      is_first_look(program, *race.actor.op, other))
    return finding(false, message,
                   "the load may see either value; if that is meant, make it relaxed or volatile");
  return finding(true, message, advice_for_unordered(race, other));
}

}  // namespace tcsim::sim
