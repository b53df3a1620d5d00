#include "sim/machine/deadlock.h"

#include <fmt/format.h>

#include <cstring>
#include <set>

namespace tcsim::sim {
namespace {

constexpr std::size_t kMostSites = 256;

Site site_of_path(const Warp& warp, const Path& path, std::string note) {
  const bool moved_on = path.state == Path::State::waiting && !path.retries;
  return site_of({&warp, &warp.program().ops[moved_on ? path.pc - 1 : path.pc], path.lanes},
                 std::move(note));
}

const Stall* stall_of(const Warp& warp, const Path& path) {
  for (const Stall& stall : warp.stalls()) {
    if (path.state == Path::State::ready && (stall.actor.lanes & path.lanes) != 0) return &stall;
  }
  return nullptr;
}

Site where(const Warp& warp, const Path& path) {
  if (const Stall* stall = stall_of(warp, path)) {
    const Mbarrier& barrier = *stall->barrier;
    return site_of(stall->actor,
                   fmt::format("waiting for parity {} of {}, which is in {}", barrier.phase() % 2,
                               barrier.name(), barrier.describe_phase()));
  }
  if (path.state == Path::State::waiting)
    return site_of_path(warp, path, "waiting for " + path.awaited->describe());
  return site_of_path(
      warp, path,
      path.state == Path::State::ready ? "running" : "waiting for the rest of the warp");
}

/// The value that a polling loop compares its read with, if a literal or a register that the code
/// between the two does not write.
std::optional<s64> awaited_value(const Warp& warp, int lane, const Op& read) {
  constexpr std::ptrdiff_t kNearOps = 12;
  std::vector<Slot> copies;
  std::vector<Slot> others;
  for (const Op& op : std::span(&read, std::min(kNearOps, &warp.program().ops.back() - &read))) {
    const ir::Instruction& each = *op.instruction;
    const auto is_copy = [&](std::size_t i) {
      return i < each.operands.size() && contains(copies, each.operands[i].slot);
    };
    if (each.operation == Operation::compare && each.operands.size() == 3 &&
        is_copy(1) != is_copy(2)) {
      const ir::Operand& other = each.operands[is_copy(1) ? 2 : 1];
      if (other.is_literal) return static_cast<s64>(other.value);
      if (!other.is_register() || contains(others, other.slot)) break;
      return extend(warp.read(other.slot, other.words(), lane), other.bits, true);
    }
    const bool is_copied =
        &op == &read ||
        (one_of(each.operation, {Operation::move, Operation::convert}) && is_copy(1));
    each.for_each_write(
        [&](const ir::Operand& to) { (is_copied ? copies : others).push_back(to.slot); });
  }
  return std::nullopt;
}

/// Puts a loop that polls global memory first in a finding, with the value that it keeps reading.
void add_polled_value(const Cluster& cluster, Finding& finding) {
  for (const Warp& warp : cluster.warps()) {
    for (const Path& path : warp.paths) {
      const int lane = std::countr_zero(path.lanes);
      const auto [op, address] = warp.spin.last_reads[lane];
      const Allocation* buffer = cluster.grid().memory.near(address);
      if (path.state != Path::State::ready || stall_of(warp, path) != nullptr || buffer == nullptr)
        continue;
      u64 bits = 0;
      const u32 bytes =
          std::min<u32>(op->instruction->memory.bytes, op->instruction->types.back().bytes());
      std::memcpy(&bits, &buffer->bytes[address - buffer->address],
                  std::min<u64>(bytes, sizeof bits));
      finding.message +=
          fmt::format(": byte {} of {} holds {}", address - buffer->address, buffer->description,
                      extend(bits, std::min(8 * static_cast<int>(bytes), 64), true));
      if (const auto awaited = awaited_value(warp, lane, *op))
        finding.message += fmt::format(", and the loop compares that with {}", *awaited);
      const Site poll = site_of({&warp, op, path.lanes}, "polls here");

      finding.sites.insert(finding.sites.begin(), poll);
      return;
    }
  }
}

void add_contributions(const Mbarrier& barrier, std::vector<Site>& sites) {
  for (const auto& [actor, arrivals, expected, delivered] : barrier.contributions()) {
    std::vector<std::string> parts;
    if (arrivals != 0)
      parts.push_back(fmt::format("gave {} arrival{}", arrivals, arrivals == 1 ? "" : "s"));
    if (expected != 0) parts.push_back(fmt::format("expected {} bytes", expected));
    if (delivered != 0) parts.push_back(fmt::format("delivered {} bytes", delivered));
    sites.push_back(
        site_of(actor, fmt::format("{} at {}", fmt::join(parts, " and "), barrier.name())));
  }
}

/// Adds a site for each arrival at a CTA barrier, except for warps that still wait there and so
/// have a site already.
void add_barrier_arrivals(const Cluster& cluster, std::vector<Site>& sites) {
  for (const Cta& cta : cluster.ctas()) {
    for (const auto& [number, barrier] : cta.barriers) {
      if (barrier.arrivals().empty()) continue;
      for (const Actor& actor : barrier.arrivals()) {
        const auto waits_here = [&, at = &barrier](const Path& path) {
          return path.state == Path::State::waiting && path.awaited == at;
        };
        if (std::ranges::none_of(actor.warp->paths, waits_here))
          sites.push_back(site_of(actor, "has arrived at " + barrier.name()));
      }
      for (const Actor& actor : barrier.last_arrivals())
        sites.push_back(
            site_of(actor, fmt::format("arrived at {} when it last completed", barrier.name())));
    }
  }
}

/// How likely a wait is to be the cause of a hang, and not a victim of another wait.
enum class Suspicion { none, some_arrivals, skipped_phase, bytes };

Suspicion suspicion_of(const Mbarrier& barrier) {
  if (barrier.missing_bytes() != 0 && !barrier.contributions().empty()) return Suspicion::bytes;
  if (barrier.has_unawaited_phase()) return Suspicion::skipped_phase;
  return barrier.contributions().empty() ? Suspicion::none : Suspicion::some_arrivals;
}

Finding explain_stall(const Cluster& cluster, const Stall& stall) {
  const Mbarrier& barrier = *stall.barrier;
  const Suspicion suspicion = suspicion_of(barrier);
  const bool has_skipped = suspicion == Suspicion::skipped_phase;
  const RuleId rule = has_skipped                     ? RuleId("deadlock/wrong-parity")
                      : barrier.has_surplus_bytes()   ? RuleId("protocol/surplus-bytes-hang")
                      : suspicion == Suspicion::bytes ? RuleId("deadlock/mbarrier-bytes")
                                                      : RuleId("deadlock/mbarrier-arrivals");
  Finding finding = deadlock(
      cluster, rule,
      has_skipped
          ? fmt::format("a wait seems to have the wrong parity: phase {} of {} is "
                        "complete, and nobody has waited for it",
                        barrier.phase() - 1, barrier.name())
          : fmt::format("{} can never complete {}", barrier.name(), barrier.describe_phase()));
  const Site culprit = site_of(stall.actor);
  std::stable_partition(finding.sites.begin(), finding.sites.end(), [&](const Site& site) {
    return site.ptx_line == culprit.ptx_line && site.cta == culprit.cta;
  });
  if (suspicion == Suspicion::some_arrivals)
    finding.sites.push_back(site_of(barrier.initializer(), "sets the count of " + barrier.name()));
  return finding;
}

/// Lanes that wait for an mbarrier hold up the rest of their warp, but that is no divergence.
std::optional<Finding> find_divergence(const Warp& warp) {
  const Paths& paths = warp.paths;
  const auto stuck = std::find_if(paths.begin(), paths.end(), [](const Path& path) {
    return path.state == Path::State::converging;
  });
  if (stuck == paths.end() || std::any_of(paths.begin(), paths.end(), [](const Path& path) {
        return path.state == Path::State::ready;
      }))
    return std::nullopt;
  const Op& op = warp.program().ops[stuck->pc];
  const LaneMask wanted =
      op.is_aligned() ? warp.live()
                      : warp[op.collective->members][std::countr_zero(stuck->lanes)] & warp.live();
  const LaneMask missing = wanted & ~stuck->lanes;
  Finding finding =
      make_finding("divergence/missing-lanes",
                   fmt::format("{} can never reach an instruction that {} must run together",
                               describe_lanes(missing),
                               wanted == warp.live() ? "the whole warp" : describe_lanes(wanted)),
                   {site_of_path(warp, *stuck, "waiting here")});

  for (const Path& path : paths) {
    if ((path.lanes & missing) != 0)
      finding.sites.push_back(site_of_path(warp, path, "waiting here instead"));
  }
  return finding;
}

/// Finds a warp that waits for registers. Any other waiting warp is most likely waiting for that
/// one.
std::optional<Finding> find_register_shortage(const Cluster& cluster) {
  for (const Warp& warp : cluster.warps()) {
    for (const Path& path : warp.paths) {
      if (path.state != Path::State::waiting || path.awaited != &warp.cta().registers) continue;
      Finding finding =
          deadlock(cluster, "deadlock/register-pool", warp.cta().registers.describe_shortage(warp));
      const int line = warp.program().ops[path.pc].instruction->line;
      std::stable_partition(finding.sites.begin(), finding.sites.end(),
                            [&](const Site& site) { return site.ptx_line == line; });
      return finding;
    }
  }
  return std::nullopt;
}

}  // namespace

Finding deadlock(const Cluster& cluster, RuleId rule, std::string message, std::string help) {
  Finding finding = make_finding(rule, std::move(message), {}, std::move(help));
  std::vector<const Mbarrier*> awaited;
  // Running lanes come first, because the others are usually waiting for them.
  for (const bool running : {true, false}) {
    for (const Warp& warp : cluster.warps()) {
      for (const Path& path : warp.paths) {
        if ((path.state == Path::State::ready) != running) continue;
        finding.sites.push_back(where(warp, path));
        const Stall* stall = stall_of(warp, path);
        if (stall != nullptr && !contains(awaited, stall->barrier))
          awaited.push_back(stall->barrier);
      }
    }
  }
  for (const Mbarrier* barrier : awaited) add_contributions(*barrier, finding.sites);
  add_barrier_arrivals(cluster, finding.sites);
  if (breaks(finding, "deadlock/global-flag")) add_polled_value(cluster, finding);
  if (finding.sites.size() > kMostSites) finding.sites.resize(kMostSites);
  return finding;
}

Finding explain_standstill(const Cluster& cluster) {
  if (auto finding = find_register_shortage(cluster)) return *std::move(finding);
  std::set<u32> ranks;
  const Stall* culprit = nullptr;
  Suspicion strongest = Suspicion::none;
  for (const Warp& warp : cluster.warps()) {
    if (auto finding = find_divergence(warp)) return *std::move(finding);
    for (const Stall& stall : warp.stalls()) {
      if (warp.is_finished()) continue;
      ranks.insert(warp.cta().rank);
      if (suspicion_of(*stall.barrier) <= strongest) continue;
      strongest = suspicion_of(*stall.barrier);
      culprit = &stall;
    }
  }
  if (culprit != nullptr) return explain_stall(cluster, *culprit);
  const auto spins = [](const Warp& warp) {
    return std::ranges::any_of(warp.paths, [&](const Path& path) {
      return path.state == Path::State::ready && stall_of(warp, path) == nullptr;
    });
  };
  if (ranks.empty() && std::ranges::any_of(cluster.warps(), spins))
    return deadlock(cluster, "deadlock/shared-flag");
  const bool some = !ranks.empty() && volume(cluster.grid().geometry.cluster) > 1;
  return deadlock(
      cluster, "deadlock/no-arrival",
      some ? fmt::format(
                 "nothing can arrive at the mbarriers that CTA{} {} of the cluster wait{} for",
                 ranks.size() > 1 ? "s" : "", fmt::join(ranks, ", "), ranks.size() > 1 ? "" : "s")
           : "");
}

}  // namespace tcsim::sim
