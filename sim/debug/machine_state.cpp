#include "sim/debug/machine_state.h"

#include "sim/machine/deadlock.h"
#include "sim/rules/kernel_name.h"

namespace tcsim::sim {
namespace {

/// The bytes from a place to the end of its memory, outside shared memory and TMEM.
std::span<const std::byte> bytes_from(const Dispatch& dispatch, Cluster* cluster, u64 address) {
  const auto rest = [](std::span<const std::byte> bytes, u64 offset) {
    return bytes.subspan(std::min<u64>(offset, bytes.size()));
  };
  if (is_global(address)) {
    const Allocation* allocation = dispatch.memory.near(address);
    if (allocation == nullptr) return {};
    return rest(allocation->bytes, address - allocation->address);
  }
  if (!flow::is_local(address)) return rest(dispatch.parameters, address - window_of(Space::param));
  const u64 offset = address - window_of(Space::local);
  const u64 thread = offset / ir::kMostLocalBytes;
  return rest(cluster->mutable_warps().at(thread / kWarpSize).stacks.bytes_of(thread % kWarpSize),
              offset % ir::kMostLocalBytes);
}

/// " (full+8)", if a shared address is in a variable of known size.
std::string variable_at(const Program& program, u32 address) {
  for (const auto& [variable, start] : program.addresses) {
    if (variable->space == Space::shared && address - start < variable->bytes())
      return fmt::format(" ({}+{})", source_name(*variable), address - start);
  }
  return "";
}

}  // namespace

u64 read_bits(const Dispatch& dispatch, Cluster* cluster, const Place& place, int bits) {
  if (place.in_register || place.is_in_tmem() || space_of(place.at) == Space::cluster_shared)
    return read_place(*cluster, place, bits);
  const std::span<const std::byte> bytes = bytes_from(dispatch, cluster, place.at);
  u64 word = 0;
  std::copy_n(bytes.begin(), std::min(bytes.size(), sizeof word),
              reinterpret_cast<std::byte*>(&word));
  return bit_field(word, place.bit, bits);
}

std::optional<Actor> position_of(const Warp& warp, const StepEvent& paused) {
  if (&warp == &paused.warp) return paused.actor;
  if (warp.is_finished()) return std::nullopt;
  if (!warp.stalls().empty()) return warp.stalls().front().actor;
  const Path& path = *std::ranges::min_element(
      warp.paths, {}, [](const Path& each) { return std::pair(each.state, each.pc); });
  const bool has_moved_on = path.state == Path::State::waiting && !path.retries;
  return Actor{&warp, &warp.program().ops[has_moved_on ? path.pc - 1 : path.pc], path.lanes};
}

std::vector<const ir::Instruction*> call_path(Warp& warp, int lane, const ir::Instruction& at) {
  std::vector<const ir::Instruction*> path;
  if (warp.program().functions.size() > 1) {
    for (const Frame& frame : warp.stacks[lane].frames)
      path.push_back(warp.program().ops[frame.return_pc - 1].instruction);
  }
  path.push_back(&at);
  return path;
}

std::vector<Site> describe_warps(const StepEvent& paused) {
  const Cluster& cluster = paused.warp.cluster();
  // A deadlock's report begins with a site for each path.
  std::vector<Site> sites = deadlock(cluster, "step-limit").sites;
  std::size_t paths = 0;
  for (const Warp& warp : cluster.warps()) paths += warp.paths.end() - warp.paths.begin();
  sites.resize(std::min(paths, sites.size()));
  // The interpreter's loop keeps the running lanes' program counter to itself.
  const Site running = site_of(paused.actor, "runs next");
  std::erase_if(sites, [&](const Site& site) {
    return site.cta == running.cta && site.warp == running.warp && site.note.ends_with("running");
  });
  sites.push_back(running);
  std::ranges::stable_sort(sites, {}, [](const Site& site) {
    return std::tuple(site.cta[2], site.cta[1], site.cta[0], site.warp);
  });
  return sites;
}

std::vector<Site> describe_async_work(Cluster& cluster) {
  std::vector<Site> sites;
  for (Warp& warp : cluster.mutable_warps()) {
    for (std::size_t index = 0; index < kAsyncUnits; ++index) {
      const auto unit = static_cast<AsyncUnit>(index);
      const AsyncQueue& queue = warp.async.queue(unit);
      for (const AsyncQueue::Entry& entry : queue.entries()) {
        const AsyncOperation& operation = *entry.operation;
        if (operation.stage() == AsyncStage::completed) continue;
        const u32 group = entry.group[std::countr_zero(operation.actor().lanes)];
        sites.push_back(site_of(
            operation.actor(),
            fmt::format("{}{}",
                        operation.stage() == AsyncStage::issued ? "issued" : "has read its sources",
                        !has_commit_groups(unit)    ? ""
                        : queue.is_committed(entry) ? fmt::format(", in group {}", group)
                                                    : ", not committed")));
      }
    }
  }
  return sites;
}

std::vector<MbarrierState> describe_mbarriers(const Cluster& cluster) {
  std::map<u64, MbarrierState> states;
  for (const auto& [address, barrier] : cluster.mbarriers) {
    if (!barrier.is_valid()) continue;
    states[address] = {barrier.name() + variable_at(cluster.grid().program, in_cta(address, 0)),
                       barrier.describe_phase(),
                       {}};
  }
  for (const Warp& warp : cluster.warps()) {
    for (const Stall& stall : warp.stalls()) {
      if (!warp.is_finished() && stall.barrier->is_valid())
        states[stall.barrier->address()].waiters.push_back(site_of(stall.actor, "waits"));
    }
  }
  std::vector<MbarrierState> sorted;
  sorted.reserve(states.size());
  for (auto& [address, state] : states) sorted.push_back(std::move(state));
  return sorted;
}

std::string source_name(const ptx::Variable& variable) {
  // A function's static variable is mangled as _ZZ <function> E <length> <name>.
  const std::string_view symbol = variable.name;
  for (std::size_t length = 1; symbol.starts_with("_ZZ") && length < symbol.size(); ++length) {
    if (symbol.substr(0, symbol.size() - length).ends_with(fmt::format("E{}", length)))
      return std::string(symbol.substr(symbol.size() - length));
  }
  return short_name(symbol);
}

}  // namespace tcsim::sim
