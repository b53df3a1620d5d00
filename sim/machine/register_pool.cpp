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

/// Returns whether the count is known.
bool RegisterPool::start(const Actor& actor) {
  if (!warps_.empty()) return initial_ != 0;
  const u64 warps = ceil_div<u64>(volume(actor.warp->grid().geometry.block), kWarpSize);
  initial_ = round_up(registers_at_launch(*actor.warp).value_or(0), 8U);
  warps_.assign(warps, {initial_});
  if (initial_ == 0) {
    warn(actor, FindingKind::protocol,
         "the kernel's register count is unknown, so setmaxnreg is not checked against the CTA's "
         "pool",
         "ptxas ignores setmaxnreg unless the kernel has __launch_bounds__(threads, ctas) or "
         "__maxnreg__, or is built with -maxrregcount");
  }
  return initial_ != 0;
}

/// Each quarter of the register file serves one warp of every warpgroup.
u32 RegisterPool::spare(std::size_t warp) const {
  u32 count = 0;
  for (std::size_t i = warp % kWarpgroupWarps; i < warps_.size(); i += kWarpgroupWarps)
    count += initial_ - warps_[i].registers;
  return count;
}

void RegisterPool::check_warpgroup(const Request& request) {
  if (log_.is_ahead(*request.actor.warp)) {
    warn(request.actor, FindingKind::protocol,
         "a warp reaches a setmaxnreg before the rest of its warpgroup has executed the previous "
         "one",
         "synchronise the warpgroup between the two");
  }
  const WarpgroupLog::Step own{request.actor, {request.count}};
  const WarpgroupLog::Step first = log_.add(own);
  if (own.actor.warp->checks() && (!first.has_opcode_of(own) || first.operands != own.operands)) {
    own.actor.warp->cluster().add_finding(
        disagreement(own.actor, first.actor,
                     "the warps of a warpgroup execute different setmaxnreg instructions"));
  }
}

bool RegisterPool::resize(const Request& request) {
  const bool is_known = start(request.actor);
  const std::size_t index = request.actor.warp->index();
  Holder& holder = warps_[index];
  if (!holder.waiting) check_warpgroup(request);
  if (!is_known) return true;
  if (request.increases ? request.count < holder.registers : request.count > holder.registers) {
    fault(request.actor, FindingKind::protocol,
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

Finding RegisterPool::explain_shortage(const Warp& warp) const {
  const std::size_t index = warp.index();
  std::vector<u32> held;
  for (std::size_t i = index % kWarpgroupWarps; i < warps_.size(); i += kWarpgroupWarps)
    held.push_back(warps_[i].registers);
  const Request request = warps_[index].waiting.value_or(Request{});
  return {
      FindingKind::deadlock,
      Severity::error,
      fmt::format(
          "{} waits for ever for registers: the CTA's pool has {} x {} = {} for each thread of a "
          "warpgroup, its warpgroups hold {}, and this one needs {} more",
          spelling(request), held.size(), initial_, held.size() * initial_, fmt::join(held, " + "),
          request.count - warps_[index].registers),
      "a CTA owns only the registers that it was launched with; make its warpgroups' counts add up "
      "to no more",
      {}};
}

std::string RegisterPool::describe() const { return "registers from the CTA's pool"; }

}  // namespace tcsim::sim
