#include "sim/run.h"

#include "ref/arithmetic.h"
#include "sim/check/unwritten.h"
#include "sim/compare.h"
#include "sim/machine/cluster.h"
#include "sim/machine/scheduler.h"
#include "sim/validate.h"

namespace tcsim {
namespace sim {
namespace {

const ref::Chip& choose_chip(const Launch& launch, const ptx::Module& module) {
  const ref::Chip& chip = ref::chip(launch.arch ? *launch.arch : ref::default_arch(module.target));
  if (!chip.runs(module.target)) {
    bad_input("{}: code for .target {} does not run on {}", module.file,
              ref::to_string(module.target), chip.name);
  }
  return chip;
}

void load(Launch& launch, Grid& grid) {
  std::map<std::string_view, u64> addresses;
  for (Buffer& buffer : launch.buffers) {
    addresses[buffer.name] =
        grid.add_allocation(fmt::format("buffer '{}'", buffer.name), buffer.data.bytes());
  }
  const Resolver resolver{[&](const std::string& buffer) { return addresses.at(buffer); },
                          [&](const TensorMap& map, u64 address) {
                            return ref::encode_tensor_map(map, address, grid.program.arch);
                          }};
  grid.parameters.resize(grid.program.parameter_bytes);
  for (std::size_t i = 0; i < launch.args.size(); ++i) {
    const std::vector<std::byte> bytes = resolver.argument(launch, i);
    std::copy(bytes.begin(), bytes.end(),
              grid.parameters.begin() + grid.program.parameters[i].offset);
  }
}

Outcome execute(const Program& program, const Geometry& geometry, Launch& launch,
                RunOptions options, const Poison& poison, const ListenerFactory& extra) {
  const ListenerFactory between_clusters =
      options.check && options.check_grid ? make_grid_checker() : nullptr;
  if (between_clusters) options.threads = 1;
  Grid grid(program, geometry, options);
  grid.make_listener = [&](Cluster& cluster) {
    std::vector<std::unique_ptr<Listener>> listeners;
    if (options.check) listeners.push_back(make_cluster_checker(cluster, poison));
    if (options.timeline && cluster.index() == 0)
      listeners.push_back(make_timeline(cluster, *options.timeline));
    for (const ListenerFactory* make : {&between_clusters, &extra}) {
      if (*make) listeners.push_back((*make)(cluster));
    }
    return join(std::move(listeners));
  };
  load(launch, grid);
  return run_grid(grid);
}

void compare_buffers(const std::vector<Buffer>& buffers, Report& report) {
  for (const Buffer& buffer : buffers) {
    if (!buffer.expect) continue;
    report.bytes_compared += buffer.data.bytes().size();
    if (auto mismatch = compare(buffer.name, *buffer.expect, buffer.data))
      report.mismatches.push_back(*std::move(mismatch));
  }
}

}  // namespace

std::vector<std::byte> Resolver::argument(const Launch& launch, std::size_t index) const {
  std::vector<std::byte> bytes = launch.args[index].bytes;
  const auto address = [&](const Pointer& pointer) {
    return address_of(pointer.buffer) + pointer.offset;
  };
  for (const Argument::Field& field : launch.args[index].fields) {
    const auto lay_over = [&](const auto& value) {
      std::memcpy(&bytes[field.at], &value, sizeof value);
    };
    if (const auto* map = std::get_if<TensorMap>(&field.value)) {
      with_context(
          [&] { return fmt::format("args[{}]: the driver refuses this tensor map", index); },
          [&] { lay_over(encode(*map, address(map->address)).bytes); });
    } else {
      lay_over(address(std::get<Pointer>(field.value)));
    }
  }
  return bytes;
}

RunResult run(Launch launch, const RunOptions& options, const Hooks& hooks) {
  const ptx::Module module = ptx::parse(launch.ptx, launch.ptx_name);
  const ptx::Function& kernel = module.kernel(launch.kernel);
  const ref::Chip& chip = choose_chip(launch, module);
  validate_buffers(launch);
  validate_arguments(launch, kernel);
  const auto program = build_program(module, kernel, chip.arch, hooks.edit_model);
  const u32 static_shared = program->dynamic_shared_address - chip.first_shared_address();
  const Geometry geometry = validated_geometry(launch, kernel, chip, static_shared);

  const bool may_rerun = options.check && static_shared + geometry.dynamic_shared_bytes != 0;
  const Launch original = may_rerun ? launch : Launch{};
  Outcome outcome = execute(*program, geometry, launch, options, {}, hooks.make_listener);
  const bool clean =
      std::none_of(outcome.findings.begin(), outcome.findings.end(),
                   [](const Finding& finding) { return finding.severity == Severity::error; });
  if (may_rerun && clean) {
    const auto changes_result = [&](const Poison& poison) {
      Launch again = original;
      const Outcome other =
          execute(*program, geometry, again,
                  {options.threads, true, options.seed, options.step_budget}, poison, {});
      const auto same = [](const Buffer& a, const Buffer& b) {
        return a.scratch || a.data == b.data;
      };
      return !other.finished ||
             !std::equal(again.buffers.begin(), again.buffers.end(), launch.buffers.begin(), same);
    };
    if (auto finding = confirm_suspicion(outcome.suspicions, changes_result))
      outcome.findings.insert(outcome.findings.begin(), *std::move(finding));
  }

  RunResult result{{}, std::move(launch.buffers), std::move(outcome.printed)};
  Report& report = result.report;
  report.arch = chip.arch;
  report.findings = std::move(outcome.findings);
  report.steps = outcome.steps;
  report.finished = outcome.finished;
  for (const Reliance& reliance : program->reliances) {
    if (reliance.used) report.evidence.push_back(reliance.evidence);
  }
  for (const ref::Variant& variant : outcome.variants)
    report.evidence.push_back(ref::evidence_of(variant, chip.arch));
  if (report.finished) compare_buffers(result.buffers, report);
  return result;
}

}  // namespace sim

RunResult run(Launch launch, const RunOptions& options) {
  return sim::run(std::move(launch), options, {});
}

const Array& RunResult::buffer(std::string_view name) const {
  for (const Buffer& candidate : buffers) {
    if (candidate.name == name) return candidate.data;
  }
  bad_input("the launch has no buffer '{}'", name);
}

}  // namespace tcsim
