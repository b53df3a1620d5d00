#include "sim/machine/collective.h"

namespace tcsim::sim {
namespace {

LaneMask lanes_with_mask(const Warp& warp, const Op& op, LaneMask members) {
  const Lanes& masks = warp[op.collective->members];
  Lanes is_same;
  for (int lane = 0; lane < kWarpSize; ++lane) is_same[lane] = masks[lane] == members ? 1 : 0;
  return lanes_where(is_same);
}

void run_if_complete(Warp& warp, const Op& op, LaneMask here, LaneMask members) {
  struct Group {
    u32 pc;
    LaneMask lanes;
  };
  const std::vector<Op>& ops = warp.program().ops;
  std::array<Group, kWarpSize> groups;  // NOLINT(*-member-init): filled up to `count`
  std::size_t count = 0;
  groups[count++] = {warp.pc(), here};
  LaneMask present = here;
  const bool any_copy = !op.collective->aligned || !warp.checks();
  for (const Path& path : warp.paths) {
    const Op& other = ops[path.pc];
    if (path.state != Path::State::converging || other.flow != Flow::collective) continue;
    if (&other != &op && !(any_copy && other.instruction->opcode_id == op.instruction->opcode_id))
      continue;
    const LaneMask agreeing = path.lanes & lanes_with_mask(warp, other, members);
    if (agreeing != 0) groups.at(count++) = {path.pc, agreeing};
    present |= agreeing;
  }
  if ((members & warp.live() & ~present) != 0) return warp.paths.converge(here, warp.pc());

  Collective::Words in;   // NOLINT(*-member-init): the body reads only its inputs
  Collective::Words out;  // NOLINT(*-member-init)
  for (std::size_t i = 0; i < op.collective->inputs.size(); ++i)
    in.at(i) = warp[op.collective->inputs[i]];
  for (const Group& group : std::span(groups).subspan(1, count - 1)) {
    const std::vector<Slot>& inputs = ops[group.pc].collective->inputs;
    for (std::size_t i = 0; i < inputs.size(); ++i) {
      for_lanes(group.lanes, [&](int lane) { in.at(i)[lane] = warp[inputs[i]][lane]; });
    }
    warp.jump(group.lanes, group.pc + 1);
  }
  warp.note_convergence(present);
  op.collective->body(warp, present, in, out);
  for (const Group& group : std::span(groups).first(count)) {
    const std::vector<Slot>& outputs = ops[group.pc].collective->outputs;
    for (std::size_t i = 0; i < outputs.size(); ++i)
      warp.assign(outputs[i], out.at(i), group.lanes);
  }
}

}  // namespace

bool is_for_whole_warp(const Warp& warp, const Op& op, LaneMask lanes) {
  if (op.handler == nullptr) return false;
  for (const LaneMask members : warp[op.collective->members]) lanes &= members;
  return lanes == kAllLanes;
}

void arrive_at_collective(Warp& warp, const Op& op, LaneMask lanes) {
  while (lanes != 0) {
    const LaneMask members = warp[op.collective->members][std::countr_zero(lanes)];
    const LaneMask here = lanes & lanes_with_mask(warp, op, members);
    lanes &= ~here;
    if ((here & ~members) != 0) {
      warp.report("divergence/member-mask", here & ~members,
                  fmt::format("{} run an instruction whose member mask, {:#010x}, leaves them out",
                              describe_lanes(here & ~members), members));
    }
    run_if_complete(warp, op, here, members);
  }
}

}  // namespace tcsim::sim
