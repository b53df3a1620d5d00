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
    note = fmt::format("committed at ptx {}, {}", race.commit->instruction->line,
                       race.is_awaited ? "awaited only by this warp" : "not yet awaited");
  return site_of(grid.program, *grid.program.ops[earlier.op].instruction,
                 grid.geometry.cta_id(earlier.cluster, earlier.warp / warps_per_cta(cluster)),
                 static_cast<int>(earlier.warp % warps_per_cta(cluster)), std::move(note));
}

/// Whether a plain load only fetches a first guess for a word that an atomic then updates, as
/// before a compare-and-swap loop.
bool is_load_before_atomic(const Program& program, const Op& load, const Op& update) {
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

/// The rule for an access that does not wait for an earlier asynchronous operation.
RuleId rule_of_missing_wait(const Race& race) {
  switch (race.earlier.unit) {
    case AsyncUnit::copy:
      return "race/cp-async-not-awaited";
    case AsyncUnit::bulk_group:
      return "race/bulk-store-not-awaited";
    case AsyncUnit::signalling:
      return "race/bulk-load-not-awaited";
    case AsyncUnit::product:
      return race.actor.async_id != 0 ? RuleId("race/async-write-after-wgmma-read")
                                      : RuleId("race/store-after-wgmma-read");
    case AsyncUnit::tensor_load:
      return "race/tmem-load-not-awaited";
    case AsyncUnit::tensor_store:
      return "race/tmem-store-not-awaited";
    default:
      return "race/tcgen05-not-awaited";
  }
}

/// The rule for two accesses with no synchronisation between them. For ordinary accesses it does
/// not depend on which of the two came first, so that both orders fold into one finding.
RuleId rule_of_unordered(const Race& race, const Op& other) {
  const Program& program = race.actor.warp->program();
  const Relation relation = relation_of(race);

  if (is_load_before_atomic(program, other, *race.actor.op) ||
      is_load_before_atomic(program, *race.actor.op, other))
    return "race/load-before-atomic";
  if (race.is_relaxed_path) return "race/relaxed-flag";
  if (race.earlier.proxy == Proxy::tensor_map) return "race/tensor-map-in-use";
  if (relation == Relation::other_cluster) {
    return race.kind == AccessKind::write && race.earlier.kind == AccessKind::write
               ? RuleId("race/overlapping-outputs")
               : RuleId("race/between-ctas");
  }
  if (race.earlier.is_async) return rule_of_missing_wait(race);
  return relation == Relation::same_warp  ? RuleId("race/between-lanes")
         : relation == Relation::same_cta ? RuleId("race/between-warps")
                                          : RuleId("race/within-cluster");
}

/// The wait for every group that follows a commit, if one comes before the warp signals any other.
const ir::Instruction* wait_after(const Program& program, const Op& commit) {
  const std::string_view unit =
      commit.instruction->mnemonic.substr(0, commit.instruction->mnemonic.rfind('.'));
  for (const Op& op : std::span(&commit, &program.ops.back())) {
    const ir::Instruction& each = *op.instruction;
    const auto* wait = std::get_if<ir::GroupWait>(&each.form);
    if (wait != nullptr && each.mnemonic.substr(0, each.mnemonic.rfind('.')) == unit)
      return wait->groups_left == 0 ? &each : nullptr;
    if (one_of(each.operation,
               {Operation::barrier, Operation::mbarrier, Operation::branch, Operation::exit}))
      break;
  }
  return nullptr;
}

/// Help for a missing wait where the rule's own would be untrue, and otherwise nothing.
std::string help_with_wait(const Race& race) {
  const AccessRecord& earlier = race.earlier;
  if (!earlier.is_async || race.is_relaxed_path || earlier.proxy == Proxy::tensor_map ||
      relation_of(race) == Relation::other_cluster)
    return "";
  if (earlier.unit == AsyncUnit::signalling && earlier.kind != AccessKind::read &&
      race.kind != AccessKind::read) {
    return "if these bytes were not free yet, the copy is issued too early: make its thread wait "
           "for them first; if the copy is meant to come first, wait on its mbarrier";
  }
  if (race.commit == nullptr) return "";
  const Warp& warp = *race.actor.warp;
  const u32 group = earlier.unit == AsyncUnit::product ? kWarpgroupWarps : 1;
  const bool is_issuer = earlier.warp / group == warp.cluster().index_of(warp) / group;
  const ir::Instruction* wait = is_issuer ? nullptr : wait_after(warp.program(), *race.commit);
  if (!race.is_awaited && wait == nullptr) return "";
  return fmt::format(
      "the threads that issued it do wait{}, but that orders only themselves: put {} between their "
      "wait and this access",
      wait != nullptr ? fmt::format(", at ptx {}", wait->line) : "",
      relation_of(race) == Relation::same_warp ? "__syncwarp or a barrier"
                                               : "a barrier or an mbarrier");
}

/// A race's rule, the end of its message, and help that is more exact than the rule's.
struct Diagnosis {
  RuleId rule;
  std::string_view remark;
  std::string help{};
};

Diagnosis diagnose(const Race& race, const Op& other) {
  if (race.actor.instruction().is_volatile_payload && other.instruction->is_volatile_payload)
    return {"race/volatile-payload", ", and volatile does not order them"};
  const bool is_far = relation_of(race) == Relation::other_cluster;
  switch (race.gap) {
    case OrderGap::no_tcgen05_fence:
      return {"race/no-tcgen05-fence", ", with no tcgen05.fence between them"};
    case OrderGap::only_in_practice:
      return {relation_of(race) == Relation::same_warp ? RuleId("race/no-syncwarp")
                                                       : RuleId("race/fence-in-another-thread"),
              ", in an order that chips keep but the ISA does not promise"};
    case OrderGap::narrow_scope:
      return {race.earlier.kind == AccessKind::read || race.actor.async_id != 0
                  ? RuleId("race/narrow-scope-reuse")
                  : RuleId("race/narrow-scope"),
              ", and the scope of the synchronisation between them is too narrow",
              is_far ? "the release, the acquire and the flag all need .gpu scope; "
                       "__threadfence_block has only .cta"
                     : "the release and the acquire both need .cluster scope; an mbarrier's "
                       "default is .cta"};
    case OrderGap::no_proxy_fence:
      return {
          race.kind != AccessKind::read ? RuleId("race/no-proxy-fence-before-write")
          : race.earlier.is_async       ? RuleId("race/no-proxy-fence-after-cp-async")
                                        : RuleId("race/no-proxy-fence"),
          ", with no proxy fence between them",
          fmt::format(
              "add fence.proxy.async after the first access: in the same thread, or after the "
              "barrier in the thread that issues the second; a fence for {} alone does not count",
              is_global(race.address) ? ".shared" : ".global")};
    case OrderGap::no_tensor_map_fence:
      return {"race/no-tensor-map-fence", ", without both tensor map fences between them"};
    case OrderGap::non_coherent_load:
      return {"race/non-coherent-load", " in this launch, through the non-coherent cache"};
    default:
      if (!race.is_strong || !race.earlier.is_strong)
        return {rule_of_unordered(race, other), "", help_with_wait(race)};
      return {"race/atomic-scope", ", and one access's scope does not include the other's thread",
              is_far ? "give both .gpu scope" : "give both .cluster scope"};
  }
}

}  // namespace

Finding describe_race(const Race& race) {
  const AccessRecord& earlier = race.earlier;
  const Op& other = race.actor.warp->program().ops[earlier.op];
  const Relation relation = relation_of(race);
  const bool is_map =
      earlier.proxy == Proxy::tensor_map || race.gap == OrderGap::no_tensor_map_fence;
  const bool is_between_lanes = relation == Relation::same_warp && !earlier.is_async &&
                                race.gap != OrderGap::no_proxy_fence && !is_map;
  const std::string_view owner =
      race.gap == OrderGap::non_coherent_load                               ? ""
      : is_between_lanes                                                    ? " of another lane"
      : one_of(relation, {Relation::same_cluster, Relation::other_cluster}) ? " of another CTA"
                                                                            : "";
  const std::string action =
      race.gap == OrderGap::unordered
          ? fmt::format("may still be {}", describe_access(earlier.kind, true))
      : earlier.kind == AccessKind::read ? "has read"
                                         : "has written";
  Diagnosis diagnosis = diagnose(race, other);
  return make_finding(
      diagnosis.rule,
      fmt::format("{} {} {} that {}{} {}{}", describe_op(*race.actor.op),
                  describe_access(race.kind, false),
                  is_map ? "a tensor map" : describe_memory(race.address), describe_op(other),
                  owner, action, diagnosis.remark),
      {site_of(race.actor, describe_bytes(*race.actor.warp, race.address, race.bytes)),
       site_of_earlier(race)},
      std::move(diagnosis.help));
}

}  // namespace tcsim::sim
