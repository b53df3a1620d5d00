#include "apps/cuda/work.h"

#include "apps/cuda/launch.h"
#include "apps/cuda/log.h"
#include "apps/cuda/work_timer.h"
#include "sim/rules/rule_id.h"

namespace tcsim::cuda {
namespace {

/// A library's kernel would fault where it was given a bad pointer or size.
void run_task(Context& context, const Task& task, Accesses& accesses) try {
  task.run(accesses);
} catch (const OutOfBounds& stray) {
  log_finding(task.name,
              sim::make_finding(
                  "out-of-bounds/library-argument",
                  fmt::format("{} {}", task.name, context.memory.describe_stray(stray.access))));
  if (!settings().embedded) context.fault = Status::illegal_address;
  context.is_fault_sticky = true;
}

void run_on_host(Context& context, const Work& work, Accesses& accesses) {
  if (const auto* copy = std::get_if<Copy>(&work)) accesses.run(*copy);
  if (const auto* fill = std::get_if<Fill>(&work)) accesses.run(*fill);
  if (const auto* task = std::get_if<Task>(&work)) run_task(context, *task, accesses);
  if (const auto* free = std::get_if<Free>(&work)) accesses.free(free->address);
  if (const auto* node = std::get_if<Allocate>(&work)) {
    node->allocation->begin_use();
    accesses.begin_use(node->allocation->address);
  }
}

/// While this exists, the accesses to watched pages are the device's.
class DeviceTurn {
 public:
  explicit DeviceTurn(HostWatch& watch) : watch_(watch) { watch_.begin_work(); }
  DeviceTurn(const DeviceTurn&) = delete;
  DeviceTurn& operator=(const DeviceTurn&) = delete;
  ~DeviceTurn() { watch_.end_work(); }

 private:
  HostWatch& watch_;
};

/// Adds accesses to the history, and watches for the host's own accesses to the same bytes.
void remember(Context& context, sim::RunningWork& work, sim::Footprint footprint,
              const Turn& turn) {
  // Blocks of the heap pass from kernel to kernel through malloc and free, which leave no
  // footprint. On a card, launches that overlap have separate slices of per-CTA memory.
  const sim::GlobalMemory& global = context.memory.global;
  for (const u64 address : {global.heap_address, global.grid_barrier_address,
                            global.overrun_address, global.cta_memory_address}) {
    footprint.allocations.erase(address);
    footprint.unreleased.erase(address);
  }
  work.add(footprint);
  for (const auto* part : {&footprint.allocations, &footprint.unreleased}) {
    for (const auto& [address, touched] : *part) {
      if (!one_of(context.memory.kind_of(address), {MemoryKind::pinned, MemoryKind::managed}))
        continue;
      context.host_watch.watch(*context.memory.allocation_at(address), touched);
      if (work.signals_host() && !touched[sim::AccessClass::coherent_write].is_empty())
        context.host_watch.signal(work.released(), turn.holds_up_caller && !turn.takes_turns);
    }
  }
}

void report(Context& context, const std::string& name, const std::string& description,
            const std::string& other, const Finding& finding) {
  if (settings().embedded || context.printed_races.emplace(description, other).second)
    log_finding(name, finding);
}

}  // namespace

std::string name_of(const Work& work) {
  if (const auto* call = std::get_if<KernelCall>(&work))
    return "the kernel " + Context::get().kernel(call->function).short_name();
  if (const auto* task = std::get_if<Task>(&work)) return task->name;
  if (std::holds_alternative<Copy>(work)) return "a copy";
  if (std::holds_alternative<Fill>(work)) return "a memset";
  if (std::holds_alternative<HostCall>(work)) return "a host function";
  return std::holds_alternative<Free>(work) ? "a free" : "an allocation";
}

bool launches_dependents(const Work& work) {
  const auto* call = std::get_if<KernelCall>(&work);
  return call != nullptr &&
         Context::get().kernel(call->function).program().has([](const ir::Instruction& each) {
           return each.operation == ir::Operation::launch_dependents;
         });
}

void perform(const Work& work, const Order& order, const Turn& turn) {
  Context& context = Context::get();
  const std::string name = name_of(work);
  const std::string description = fmt::format("{} in {}", name, order.stream);
  WorkTimer timer;
  std::optional<DeviceTurn> device(std::in_place, context.host_watch);
  sim::RunningWork running(context.history, order, description);
  sim::LaunchOrder place{&running, turn.takes_turns, turn.make_way};
  if (turn.takes_turns) {
    place.make_way = [&](bool has_progressed) {
      if (place.end_turn) remember(context, running, place.end_turn(), turn);
      device.reset();
      timer.log(name, false);
      const bool may_go_on = turn.make_way(has_progressed);
      timer.resume();
      device.emplace(context.host_watch);
      return may_go_on;
    };
  }
  if (const auto* call = std::get_if<KernelCall>(&work)) {
    run_kernel(context, *call, place);
  } else {
    Accesses accesses(context.memory, context.session.undefined_results, description,
                      settings().options.check ? &place : nullptr);
    accesses.may_signal = turn.may_signal;
    run_on_host(context, work, accesses);
    place.footprint.has_released = accesses.may_signal;
    for (const sim::HeldFinding& cause : accesses.confirmed) confirm_held(cause, name);
    if (!accesses.confirmed.empty()) accesses.findings.erase("");  // Held findings name the cause.
    for (const auto& [other, finding] : accesses.findings)
      report(context, name, description, other, finding);
  }
  remember(context, running, std::move(place.footprint), turn);
  timer.log(name, true);
  // After a fault every wait fails, and so could never end the watch.
  if (context.fault != Status::success) context.host_watch.learn(StreamClock(~u64{0}));
  if (const auto& conflict = running.thread_conflict) {
    report(context, name, name, "a host thread",
           sim::make_finding(
               "race/between-host-threads",
               fmt::format("{} and {} use the same bytes of {} from different host threads, and "
                           "nothing is seen to order those threads",
                           description, conflict->work,
                           context.memory.global.near(conflict->allocation)->description)));
  }
}

}  // namespace tcsim::cuda
