// Branches, and the ways that a thread ends or pauses.
#include "sim/isa/lanewise.h"

namespace tcsim::sim {
namespace {

void branch(Decoder& d) {
  d.take("uni");  // A promise that lets a compiler go faster.
  d.add_target(d.operand(0));
  d.emit_branch();
}

void indexed_branch(Decoder& d) {
  d.take("uni");
  const Slot index = d.source(0, kU32);
  const ptx::TargetList* list = d.lookup(d.operand(1)).targets;
  if (list == nullptr) bad_input("its second operand must name a .branchtargets list");

  for (const std::string_view name : list->names) d.add_target({ptx::Operand::Kind::name, 0, name});
  d.emit(
      [index, &targets = d.record().targets, function = d.function_index()](Warp& warp,
                                                                            LaneMask lanes) {
        for_lanes(lanes, [&](int lane) {
          const u32 chosen = warp[index][lane];
          if (chosen >= targets.size()) {
            warp.fault("out-of-bounds/branch-target", lane_bit(lane),
                       fmt::format("a branch takes entry {} of a list of {} labels", chosen,
                                   targets.size()));
          }
          warp.jump(lane_bit(lane), warp.program().first_ops[function][targets[chosen]]);
        });
      },
      Flow::control);
}

void exit_thread(Decoder& d) {
  d.emit([](Warp& warp, LaneMask lanes) { warp.exit(lanes); }, Flow::control);
}

void trap(Decoder& d) {
  d.record().aborts = true;
  d.emit([](Warp& warp, LaneMask lanes) {
    warp.fault("trap/abort", lanes,
               fmt::format("thread {} aborts the kernel",
                           to_string(warp.thread(std::countr_zero(lanes)))));
  });
}

void nanosleep(Decoder& d) {
  d.emit([time = d.source(0, d.type("u32"))](Warp& warp, LaneMask lanes) {
    warp.sleep(warp[time][std::countr_zero(lanes)]);
  });
}

void set_most_registers(Decoder& d) {
  d.require({90, 121, "af"});
  const bool increases = d.take_one("inc dec") == "inc";
  for (const std::string_view choices : {"sync", "aligned", "u32"}) d.take_one(choices);
  const auto count = static_cast<u32>(d.immediate(0, 24, 256));
  if (count % 8 != 0) bad_input("{} is not a multiple of 8", count);
  d.emit(
      [=](Warp& warp, LaneMask lanes) {
        RegisterPool& pool = warp.cta().registers;
        if (!pool.resize({warp.actor(lanes), increases, count})) warp.retry(lanes, pool);
      },
      Flow::control);
}

/// pmevent and trace.mark do nothing, since there is no profiler.
void profiler_event(Decoder& d) { d.immediate(0, 0, d.take("mask") ? 0xffff : 15); }

void trace_mark(Decoder& d) {
  d.require(ref::kRubin);
  d.immediate(0, 0, 4095);
}

/// griddepcontrol. tcsim runs a prerequisite grid to its end first, so the wait only tells the
/// checker of the order.
void grid_dependency(Decoder& d) {
  d.require({90});
  if (d.take_one("launch_dependents wait") == "wait") {
    d.emit(
        [](Warp& warp, LaneMask lanes) { warp.announce(SyncKind::grid_dependency_wait, lanes); });
  } else {
    d.record().operation = Operation::launch_dependents;
  }
}

}  // namespace

void add_control_instructions(InstructionSet& set) {
  set.add("bra", branch, Operation::branch);
  set.add("brx.idx", indexed_branch, Operation::branch);
  set.add("exit", exit_thread, Operation::exit);
  set.add("trap", trap, Operation::control);
  set.add("brkpt", trap, Operation::control);
  set.add("nanosleep", nanosleep, Operation::control);
  set.add("setmaxnreg", set_most_registers, Operation::set_registers);
  set.add("trace.mark", trace_mark, Operation::hint);
  set.add("pmevent", profiler_event, Operation::hint);
  set.add("griddepcontrol", grid_dependency, Operation::async_control);
}

}  // namespace tcsim::sim
