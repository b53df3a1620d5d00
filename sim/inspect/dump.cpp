#include "sim/inspect/dump.h"

#include "sim/inspect/operands.h"
#include "sim/inspect/source_map.h"
#include "sim/launch/loaded_launch.h"
#include "sim/session/replay.h"

namespace tcsim::sim {

std::string DumpPoint::describe_miss() const {
  return fmt::format("{} of CTA {} does not reach {} {} time{}",
                     warp ? fmt::format("warp {}", *warp) : "a warp", to_string(cta),
                     LineSpec::parse(line).text(), visit, visit == 1 ? "" : "s");
}

Operands dump(Session& session, Dispatch dispatch, const RunOptions& options,
              const DumpPoint& point) {
  const LineSpec line = LineSpec::parse(point.line);
  Operands found;
  if (visit_points(dispatch.program, line).empty()) return found;
  dispatch.order = nullptr;
  const Dispatch observed = session.observed(dispatch);
  const std::vector<const ir::Instruction*> points = visit_points(observed.program, line);
  std::optional<int> warp = point.warp;
  int visits = 0;
  const auto is_chosen = [&](const StepEvent& event) {
    if (event.warp.cta().id != point.cta || !contains(points, event.actor.op->instruction))
      return false;
    if (!warp) warp = event.warp.index();
    return warp == event.warp.index() && ++visits == point.visit;
  };
  try {
    Replay(observed, {1, false, options.seed, options.step_budget, options.on_progress})
        .run({}, read_operands(is_chosen, found));
  } catch (const Observer::Done&) {
    // The operands have been read.
  }
  found.site.note += fmt::format("{}visit {}", found.site.note.empty() ? "" : ", ", visits);
  return found;
}

Operands dump(Launch launch, const RunOptions& options, const DumpPoint& point) {
  LoadedLaunch loaded(launch);
  if (visit_points(loaded.dispatch().program, LineSpec::parse(point.line)).empty())
    bad_input("the kernel has no instruction at '{}'", point.line);
  Operands found = dump(loaded.session(), loaded.dispatch(), options, point);
  if (found.instruction == nullptr) bad_input("{}", point.describe_miss());
  found.instruction = nullptr;  // The program ends with the session.
  return found;
}

void save_dump(const Operands& operands, const std::filesystem::path& folder) {
  for (const auto* views : {&operands.registers, &operands.matrices}) {
    for (const ArrayView& view : *views) save_npy(view.to_array(), folder / (view.name + ".npy"));
  }
  for (const Buffer& memory : operands.memories)
    save_npy(memory.data, folder / (memory.name + ".npy"));
}

}  // namespace tcsim::sim
