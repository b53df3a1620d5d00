#include "apps/cuda/launch.h"

#include <cstring>

#include "apps/cuda/capture.h"
#include "apps/cuda/device.h"
#include "apps/cuda/inspection.h"
#include "apps/cuda/log.h"
#include "apps/render/progress.h"
#include "sim/capture/names.h"
#include "sim/launch/validate.h"
#include "sim/rules/kernel_name.h"
#include "sim/rules/rule_id.h"
#include "sim/session/write_recorder.h"

namespace tcsim::cuda {
namespace {

using enum KernelAttribute;

std::optional<Dim3> cluster_of(const Kernel& kernel, const LaunchRequest& request) {
  if (request.cluster || kernel.get(cluster_x) == 0) return request.cluster;
  const auto extent = [&](KernelAttribute axis) {
    return static_cast<u32>(std::max(1, kernel.get(axis)));
  };
  return Dim3{extent(cluster_x), extent(cluster_y), extent(cluster_z)};
}

/// A block of one thread stands for the one that .reqntid names. cuTile launches in this way.
Dim3 block_of(const Kernel& kernel, const LaunchRequest& request) {
  return request.block == Dim3{1, 1, 1} ? kernel.source.required_block.value_or(request.block)
                                        : request.block;
}

struct OutOfRegisters : InputError {
  using InputError::InputError;
};

void check_registers(const Kernel& kernel, const sim::Geometry& geometry, int shared_mode) {
  const auto threads = static_cast<int>(sim::volume(geometry.block));
  if (!kernel.has_registers_for(threads)) {
    throw OutOfRegisters(
        fmt::format("with {} registers for each thread, a CTA can have {} threads, not {}; declare "
                    "the block with __launch_bounds__",
                    kernel.get(registers), kernel.get(most_threads), threads));
  }
  if (!geometry.cooperative) return;
  const u64 each = kernel.occupancy(threads, geometry.dynamic_shared_bytes, shared_mode);
  const u64 most = sim::resident_clusters(chip(), geometry, each) * sim::volume(geometry.cluster);
  if (sim::volume(geometry.grid) > most) {
    throw sim::TooLargeToCooperate(
        fmt::format("a cooperative grid of {} CTAs is more than the {} that the chip holds at once",
                    sim::volume(geometry.grid), most));
  }
}

/// From Blackwell on, a card forms clusters of the preferred size while it has room for them, and
/// of the regular size otherwise. Here an even seed gives the first, and an odd one the second.
bool takes_preferred_cluster(const Kernel& kernel, const LaunchRequest& request,
                             const Dim3& regular) {
  if (!request.preferred_cluster) return false;
  const Dim3& preferred = *request.preferred_cluster;
  for (std::size_t axis = 0; axis < 3; ++axis) {
    if (preferred[axis] == 0 || preferred[axis] % regular[axis] != 0) {
      throw sim::BadCluster(
          fmt::format("the preferred cluster {} is not a whole number of clusters of {}",
                      sim::to_string(preferred), sim::to_string(regular)));
    }
  }
  return chip().target.sm >= 100 && !kernel.source.required_cluster &&
         settings().options.seed % 2 == 0;
}

/// Few programs check a launch's result, so a refusal is also a finding.
sim::Geometry accept(const Kernel& kernel, const LaunchRequest& request) {
  const auto refuse = [&](const Error& error, Status status) {
    log_refusal(kernel.source.name,
                fmt::format("the launch of {} is refused: {}", kernel.short_name(), error.what()),
                request.returns_status);
    return status;
  };
  Launch shape{.ptx = "",
               .grid = request.grid,
               .block = block_of(kernel, request),
               .cluster = cluster_of(kernel, request),
               .shared_bytes = static_cast<u32>(std::min<u64>(request.shared_bytes, ~u32{0})),
               .cooperative = request.cooperative};
  try {
    ref::Chip card = chip();
    card.multiprocessors = static_cast<int>(multiprocessors());
    const auto validated = [&] {
      return sim::validated_geometry(shape, kernel.source, card, kernel.get(static_shared));
    };
    sim::Geometry geometry = validated();
    if (takes_preferred_cluster(kernel, request, geometry.cluster)) {
      shape.cluster = request.preferred_cluster;
      geometry = validated();
    }
    if (const s64 limit = kernel.dynamic_shared_limit(request.shared_mode);
        shape.shared_bytes > limit) {
      bad_input(
          "{} bytes of dynamic shared memory are more than its limit of {}; raise that with {}",
          shape.shared_bytes, limit,
          shape.shared_bytes > card.opt_in_shared_bytes() ? "the oversized shared memory mode"
                                                          : "cudaFuncSetAttribute");
    }
    if (sim::volume(geometry.cluster) > largest_cluster(kernel))
      throw sim::BadCluster(
          "a cluster of more than 8 CTAs needs the attribute NonPortableClusterSizeAllowed");
    check_registers(kernel, geometry, request.shared_mode);
    geometry.recursion_bytes = static_cast<u32>(Context::get().limits[0]);
    // Without a limit, ptxas drops setmaxnreg, and its count says nothing about the pool.
    if (kernel.source.register_limit() && !kernel.module.cubin().empty())
      geometry.registers = kernel.register_count();
    return geometry;
  } catch (const OutOfRegisters& error) {
    throw refuse(error, Status::out_of_resources);
  } catch (const sim::BadCluster& error) {
    throw refuse(error, Status::invalid_cluster);
  } catch (const sim::TooLargeToCooperate& error) {
    throw refuse(error, Status::too_large_to_cooperate);
  } catch (const InputError& error) {
    throw refuse(error, Status::invalid_value);
  }
}

std::vector<std::byte> parameter_block(const sim::Program& program, const Arguments& arguments) {
  std::vector<std::byte> block(program.parameter_bytes);
  if (arguments.each == nullptr) {
    require(arguments.packed.size() >= block.size());
    std::copy_n(arguments.packed.begin(), block.size(), block.begin());
    return block;
  }
  for (void* const* next = arguments.each; const sim::Parameter& parameter : program.parameters) {
    require(*next != nullptr);
    std::memcpy(block.data() + parameter.offset, *next++, parameter.bytes);
  }
  return block;
}

/// The addresses among a launch's arguments. One that starts a parameter has that one's name.
sim::NamedArrays arrays_among_arguments(const sim::Dispatch& dispatch) {
  const sim::Program& program = dispatch.program;
  const std::vector<std::string> names =
      sim::parameter_names(*program.module, *program.kernel().source);
  sim::NamedArrays named;
  for (std::size_t index = 0; const sim::Parameter& parameter : program.parameters) {
    const std::string& name = names.at(index++);
    for (std::size_t at = 0; at + sizeof(u64) <= parameter.bytes; at += sizeof(u64)) {
      u64 word = 0;
      std::memcpy(&word, &dispatch.parameters[parameter.offset + at], sizeof word);
      const sim::Allocation* allocation = dispatch.memory.near(word);
      if (allocation != nullptr && allocation->holds(word, 1))
        named.arrays.push_back({at == 0 ? name : "", word});
    }
  }
  return named;
}

sim::LaunchResult simulate(sim::Session& session, Kernel& kernel, const sim::Dispatch& dispatch) {
  render::Progress progress(kernel.short_name());
  session.name_arrays = arrays_among_arguments;
  RunOptions options = settings().options;
  options.on_progress = [&](double fraction) { progress.show(fraction); };
  if (dispatch.order->runs_once) {
    dispatch.order->make_way = [&progress,
                                make_way = dispatch.order->make_way](bool has_progressed) {
      progress.clear();
      return make_way(has_progressed);
    };
  }
  return inspect_launch(
      session, dispatch, options,
      [&](const sim::Dispatch& chosen, const sim::ListenerFactory& listeners) {
        auto captured = chosen.order->runs_once
                            ? std::nullopt
                            : run_and_save(session, kernel, chosen, options, listeners);
        if (captured) return *std::move(captured);
        const auto matches = [&](const std::string& pattern) {
          return sim::matches_kernel(pattern, kernel.source.name);
        };
        if (std::ranges::none_of(settings().skip_checks, matches))
          return session.launch(chosen, options, {listeners});
        if (options.check && sim::can_use_flags(chosen.program))
          log_note(fmt::format(
              "{} was checked despite --skip-checks, since it may order other work through flags",
              kernel.short_name()));
        return session.launch_unchecked(chosen, options, {listeners});
      });
}

/// Lets launches finish after a small overrun, so that a test gets the card's result as well as the
/// finding. `simulate` raises the finding anyway, and a capture must reproduce the fault.
void allow_for_overruns(sim::GlobalMemory& memory) {
  const bool goes_on =
      settings().options.check && !settings().embedded && settings().capture.empty();
  if (goes_on == (memory.overrun_address != 0)) return;
  if (!goes_on) return memory.remove(std::exchange(memory.overrun_address, 0));
  memory.overrun_address =
      memory.allocate("the bytes beside a buffer", sim::GlobalMemory::kOverrunBytes).address;
}

}  // namespace

KernelCall accept_launch(Context& context, const void* function, const LaunchRequest& request,
                         const Arguments& arguments) {
  if (!context.kernels.contains(function)) {
    log_refusal("", "a launch is refused: its function is not a kernel that is loaded",
                request.returns_status);
  }
  Kernel& kernel = context.kernel(function);
  const sim::Geometry geometry = accept(kernel, request);
  const sim::Program& program =
      with_context([&] { return kernel.short_name(); },
                   [&]() -> const sim::Program& { return kernel.program(); });
  return {function, request, geometry, parameter_block(program, arguments)};
}

void launch(Context& context, const void* function, const LaunchRequest& request,
            const Arguments& arguments) try {
  if (this_thread.dry_run) {
    ++this_thread.dry_run->kernels;
    return;
  }
  context.streams[request.stream];  // A missing context is no fault of the launch's own.
  context.streams.submit(request.stream, accept_launch(context, function, request, arguments));
  if (request.event != nullptr) context.streams.record_programmatic(request.event, request.stream);
} catch (Status) {
  context.streams.invalidate_capture(request.stream);
  throw;
}

void run_kernel(Context& context, const KernelCall& call, sim::LaunchOrder& order) {
  if (settings().log.empty()) unsupported("a kernel is launched outside tcsim.simulate");
  Kernel& kernel = context.kernel(call.function);
  std::vector<std::byte> parameters = call.parameters;
  context.is_heap_fixed |= kernel.program().module->find_function("malloc") != nullptr;
  if (context.profile) *context.profile += std::string(kernel.source.name) + '\n';
  allow_for_overruns(context.memory.global);
  auto [report, printed, held, settled, confirmed] =
      simulate(context.session, kernel,
               {kernel.program(), call.geometry, parameters, context.memory.global, &order});
  std::fwrite(printed.data(), 1, printed.size(), stdout);
  std::fflush(stdout);
  const Finding* fault = report.finished ? nullptr : sim::fault_among(report.findings);
  if (fault != nullptr && !settings().embedded) {
    context.fault = static_cast<Status>(sim::rule_of(*fault).status);
    // A card most often survives a small overrun, so the program's later tests must still run.
    context.is_fault_sticky = !sim::breaks(*fault, "out-of-bounds/buffer");
  }
  // A launch that a limit stopped has left no results that the program could go on with.
  const bool is_cut_short = !report.finished && fault == nullptr;
  const std::string limit = is_cut_short ? report.unchecked.front() : "";

  if (order.runs_once && !settings().capture.empty())
    log_note(fmt::format("{} took turns with other work, so it was not captured [took-turns]",
                         kernel.short_name()));
  if (report.finished && settings().options.check)
    std::ranges::for_each(context.session.new_remarks(kernel.program(), kernel.short_name()),
                          log_note);
  std::ranges::for_each(settled, settle_held);
  for (const sim::HeldFinding& cause : confirmed)
    confirm_held(cause, "the kernel " + kernel.short_name());
  if (held) log_held(*held);
  log_launch(kernel.source.name, kernel.short_name(), std::move(report));
  if (is_cut_short) unsupported("{} did not finish. Not checked: {}", kernel.short_name(), limit);
}

u32 largest_cluster(const Kernel& kernel) { return kernel.get(large_clusters) != 0 ? 16 : 8; }

int resident_clusters(const Kernel& kernel, const LaunchRequest& request) {
  const Dim3 cluster = cluster_of(kernel, request).value_or(Dim3{1, 1, 1});
  require(sim::volume(cluster) != 0 && sim::volume(cluster) <= largest_cluster(kernel),
          Status::invalid_cluster);
  // CuTe DSL's HardwareInfo relies on an answer for more threads than its kernel declares.
  const int threads =
      std::min(static_cast<int>(sim::volume(request.block)), kernel.get(most_threads));
  return static_cast<int>(sim::resident_clusters(
      chip(), {.cluster = cluster, .explicit_cluster = true, .multiprocessors = multiprocessors()},
      kernel.occupancy(threads, request.shared_bytes, request.shared_mode)));
}

}  // namespace tcsim::cuda
