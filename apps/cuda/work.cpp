#include "apps/cuda/work.h"

#include "apps/cuda/launch.h"
#include "apps/cuda/log.h"
#include "sim/rules/rule_id.h"

namespace tcsim::cuda {
namespace {

/// A library's kernel would fault where it was given a bad pointer or size.
void run_task(Context& context, const Task& task, Accesses& accesses) try {
  task.run(accesses);
} catch (const OutOfBounds& stray) {
  log_error(task.name, sim::make_finding("out-of-bounds/library-argument",
                                         fmt::format("{} {}", task.name,
                                                     context.memory.describe_stray(stray.access))));
  if (!settings().embedded) context.fault = Status::illegal_address;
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

void perform(const Work& work, const Order& order, Turn turn) {
  Context& context = Context::get();
  const std::string name = name_of(work);
  const std::string description = fmt::format("{} in {}", name, order.stream);
  sim::LaunchOrder place{context.history.concurrent_with(order)};
  if (const auto* call = std::get_if<KernelCall>(&work)) {
    place.make_way = std::move(turn.make_way);
    place.runs_once = turn.takes_turns;
    place.records_reads = !context.streams.has_only_default() || launches_dependents(work);
    run_kernel(context, *call, place);
  } else {
    Accesses accesses(context.memory, description, settings().options.check ? &place : nullptr);
    accesses.may_signal = turn.may_signal;
    run_on_host(context, work, accesses);
    place.footprint.has_released = accesses.may_signal;
    for (const auto& [other, finding] : accesses.findings) {
      if (settings().embedded || context.printed_races.emplace(description, other).second)
        log_error(name, finding);
    }
  }
  // Blocks of the heap pass from kernel to kernel through malloc and free, which leave no
  // footprint.
  for (const u64 address :
       {context.memory.global.heap_address, context.memory.global.grid_barrier_address})
    place.footprint.allocations.erase(address);
  context.history.add(order, description, std::move(place));
}

}  // namespace tcsim::cuda
