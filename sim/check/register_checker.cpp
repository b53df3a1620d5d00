#include "sim/check/register_checker.h"

namespace tcsim::sim {

void RegisterChecker::on_registers(const RegisterEvent& event) {
  const Actor& actor = event.actor;
  const u32 warp = order_.index_of(*actor.warp);
  owners_.resize(cluster_.warps().size());
  newest_.resize(owners_.size());
  const VectorClock& clock = order_.clocks_of(*actor.warp).groups[0].clock.others;
  const auto is_pending = [&](Epoch epoch) {
    return clock[epoch.component][View::executed] < epoch.time;
  };
  if (actor.async_id == 0 && !is_pending(newest_[warp])) return;
  std::vector<Owner>& owners = owners_[warp];
  owners.resize(actor.warp->program().slot_count);
  const auto in_flight = [&](Slot slot) { return is_pending(owners[slot].epoch); };
  // A mov between two PTX names of one accumulator is not an instruction on the chip: ptxas gives
  // both the same register.
  const bool renames = !event.read.empty() && actor.instruction().operation == Operation::move;
  for (const Slot slot : event.read) {
    if (owners[slot].accumulates == 0 || !in_flight(slot)) continue;
    if (!renames) return report(actor, slot, owners[slot], AccessKind::read);
    for (const Slot copy : event.written) owners[copy] = owners[slot];
    return;
  }
  if (actor.async_id == 0) {
    const auto slot = std::find_if(event.written.begin(), event.written.end(), in_flight);
    if (slot != event.written.end() && !(renames && owners[*slot].accumulates != 0))
      report(actor, *slot, owners[*slot], AccessKind::write);
    return;
  }
  if (!fenced_.contains(actor.warp)) {
    sim::report(actor, "protocol/no-wgmma-fence");
  }
  const Epoch epoch = newest_[warp] = async_.begin_access(actor, AccessKind::write, Proxy::generic);
  const auto op = static_cast<u32>(actor.op - actor.warp->program().ops.data());
  for (const Slot slot : event.read) owners[slot] = {epoch, op, 0};
  // A chain of instructions on the same accumulators is one operation.
  const auto is_owned = [&](Slot slot) { return owners[slot].epoch == epoch; };
  if (is_owned(event.written.front()) && is_owned(event.written.back())) return;
  const Owner owner{epoch, op, 1};
  for (const Slot slot : event.written) owners[slot] = owner;
}

void RegisterChecker::report(const Actor& actor, Slot slot, const Owner& owner, AccessKind kind) {
  const Op* commit =
      async_.commit_of(order_.index_of(*actor.warp), AsyncUnit::product, owner.epoch.time);
  cluster_.report("race/wgmma-registers",
                  fmt::format("an instruction {} a register that a wgmma may still be {}",
                              kind == AccessKind::read ? "reads" : "writes",
                              owner.accumulates != 0 ? "accumulating in" : "reading"),

                  {site_of(actor, fmt::format("register {}",
                                              actor.warp->program().async_registers.at(slot).name)),
                   site_of({actor.warp, &actor.warp->program().ops[owner.op], kAllLanes},
                           commit != nullptr ? fmt::format("committed at ptx {}, not yet awaited",
                                                           commit->instruction->line)
                                             : "not yet committed")});
}

}  // namespace tcsim::sim
