#include "sim/machine/register_pool.h"

#include <fmt/format.h>

#include "sim/machine/cluster.h"

namespace tcsim::sim {
namespace {

std::string spelling(const RegisterPool::Request& request) {
  return fmt::format("setmaxnreg.{} {}", request.increases ? "inc" : "dec", request.count);
}

/// ptxas gives a kernel that trades registers as many as its directives allow, but no more than its
/// largest setmaxnreg. If the directives set no limit, ptxas drops every setmaxnreg.
std::optional<u32> registers_at_launch(const Warp& warp) {
  if (const auto given = warp.grid().geometry.registers) return given;
  const std::optional<u32> limit = warp.program().kernel().source->register_limit();
  if (!limit) return std::nullopt;
  u64 largest = 0;
  for (const ir::Function& function : warp.program().functions) {
    for (const ir::Instruction& each : function.instructions) {
      if (each.operation == Operation::set_registers)
        largest = std::max(largest, each.operands[0].value);
    }
  }
  return std::min(*limit, static_cast<u32>(largest));
}

}  // namespace

/// Sets up the pool at the first setmaxnreg. Returns whether the kernel's register count is known.
bool RegisterPool::start(const Actor& actor) {
  if (!warps_.empty()) return initial_ != 0;
  const u64 warps = ceil_div<u64>(volume(actor.warp->grid().geometry.block), kWarpSize);
  initial_ = round_up(registers_at_launch(*actor.warp).value_or(0), 8U);
  warps_.assign(warps, {initial_});
  if (initial_ == 0) {
    report(actor, "protocol/unknown-register-count");
  }
  return initial_ != 0;
}

/// The free registers that `warp` can take. Each quarter of the register file serves one warp of
/// every warpgroup.
u32 RegisterPool::spare(std::size_t warp) const {
  u32 count = 0;
  for (std::size_t i = warp % kWarpgroupWarps; i < warps_.size(); i += kWarpgroupWarps)
    count += initial_ - warps_[i].registers;
  return count;
}

void RegisterPool::check_warpgroup(const Request& request) {
  if (log_.is_ahead(*request.actor.warp)) {
    report(request.actor, "protocol/setmaxnreg-unsynchronized");
  }
  const WarpgroupLog::Entry own{request.actor, {request.count}};
  const WarpgroupLog::Entry first = log_.add(own);
  if (!first.has_opcode_of(own) || first.operands != own.operands) {
    own.actor.warp->cluster().report(
        "divergence/warpgroup",
        "the warps of a warpgroup execute different setmaxnreg instructions",
        {site_of(own.actor), site_of(first.actor)});
  }
}

bool RegisterPool::resize(const Request& request) {
  const bool is_known = start(request.actor);
  const std::size_t index = request.actor.warp->index();
  Holder& holder = warps_[index];
  if (request.actor.lanes != request.actor.warp->live()) {
    report(request.actor, "divergence/partial-setmaxnreg");
  } else if (!holder.waiting) {
    check_warpgroup(request);
  }
  if (!is_known) return true;
  if (request.increases ? request.count < holder.registers : request.count > holder.registers) {
    fault(request.actor, "protocol/setmaxnreg-direction",
          fmt::format("{} is executed by a warp that has {} registers for each thread",
                      spelling(request), holder.registers),
          fmt::format(
              ".inc cannot lower the count and .dec cannot raise it; the kernel starts with {}",
              initial_));
  }
  holder.waiting = request;
  if (request.count > holder.registers + spare(index)) return false;
  holder.waiting.reset();
  holder.registers = request.count;
  if (!request.increases) ++phase;
  return true;
}

void RegisterPool::retire(const Warp& warp) {
  if (warp.cta().live_warps == 0) log_.finish();
}

std::string RegisterPool::describe_shortage(const Warp& warp) const {
  const std::size_t index = warp.index();
  std::vector<u32> held;
  for (std::size_t i = index % kWarpgroupWarps; i < warps_.size(); i += kWarpgroupWarps)
    held.push_back(warps_[i].registers);
  const Request request = warps_[index].waiting.value_or(Request{});
  return fmt::format(
      "{} waits for ever for registers: the CTA's pool has {} x {} = {} for each thread of a "
      "warpgroup, its warpgroups hold {}, and this one needs {} more",
      spelling(request), held.size(), initial_, held.size() * initial_, fmt::join(held, " + "),
      request.count - warps_[index].registers);
}

std::string RegisterPool::describe() const { return "registers from the CTA's pool"; }

}  // namespace tcsim::sim
