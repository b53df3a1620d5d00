#include "sim/check/unused_loads.h"

#include <unordered_set>

namespace tcsim::sim {
namespace {

/// The guarded stores whose values can depend on `load`. Returns nothing if any other effect can,
/// or if no store can: compilers delete a load that leads nowhere, so one that is left was meant to
/// be made.
std::optional<std::vector<const ir::Instruction*>> find_stores(const ir::Function& kernel,
                                                               const ir::Instruction& load) {
  const std::span instructions = kernel.instructions;
  if (&load < instructions.data() || &load > &instructions.back()) return std::nullopt;
  std::unordered_set<Slot> dependent;
  const auto mark = [&](const ir::Operand& operand) { dependent.insert(operand.slot); };
  load.for_each_write(mark);
  std::vector<const ir::Instruction*> stores;
  for (std::size_t known = 0; known != dependent.size();) {
    known = dependent.size();
    stores.clear();
    for (const ir::Instruction& each : instructions) {
      bool as_value = false;
      bool otherwise = false;
      each.for_each_read([&](const ir::Operand& operand) {
        const bool is_value = &operand != &each.guard && operand.role == ir::Operand::Role::source;
        (is_value ? as_value : otherwise) |= dependent.contains(operand.slot);
      });
      if (!as_value && !otherwise) continue;
      if (ir::is_lanewise(each.operation)) {
        each.for_each_write(mark);
      } else if (each.operation == Operation::store && each.is_guarded() && !otherwise &&
                 one_of(each.memory.space, {Space::global, Space::shared})) {
        stores.push_back(&each);
      } else {
        return std::nullopt;
      }
    }
  }
  return stores.empty() ? std::nullopt : std::optional(stores);
}

}  // namespace

void UnusedLoads::on_guarded_store(const Actor& actor) {
  std::vector<LaneMask>& lanes = stored_[&actor.instruction()];
  lanes.resize(cluster_.warps().size());
  lanes[cluster_.index_of(*actor.warp)] |= actor.lanes;
}

bool UnusedLoads::hold_back(const Actor& load, const Op* other,
                            const std::function<Finding()>& describe) {
  if (load.instruction().operation != Operation::load) return false;
  const auto [uses, is_new] = uses_.try_emplace(load.op);
  if (is_new) uses->second = find_stores(cluster_.grid().program.kernel(), load.instruction());
  if (!uses->second) return false;
  HeldRace& race = held_[{load.op, other, cluster_.index_of(*load.warp)}];
  if (race.lanes == 0) race.finding = describe();
  race.lanes |= load.lanes;
  return true;
}

void UnusedLoads::on_finish() {
  for (const auto& [key, race] : held_) {
    const auto is_made = [&, warp = std::get<2>(key),
                          lanes = race.lanes](const ir::Instruction* store) {
      const auto stored = stored_.find(store);
      return stored != stored_.end() && (stored->second[warp] & lanes) != 0;
    };
    if (std::ranges::any_of(*uses_.at(std::get<0>(key)), is_made))
      cluster_.findings.add(race.finding);
  }
}

}  // namespace tcsim::sim
