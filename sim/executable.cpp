#include "sim/executable.h"

#include "sim/machine/cluster.h"
#include "sim/run.h"
#include "sim/validate.h"

namespace tcsim::sim {
namespace {

const ref::Chip& choose_chip(const Launch& launch, const ptx::Module& module) {
  const ref::Chip& chip = ref::chip(launch.arch ? *launch.arch : ref::default_arch(module.target));
  if (!chip.runs(module.target)) {
    bad_input("{}: code for .target {} does not run on {}", module.file, ref::to_string(module.target), chip.name);
  }
  return chip;
}

}  // namespace

Executable::Executable(const Launch& launch, const BuildOptions& options) : module_(ptx::parse(launch.ptx, launch.ptx_name)) {
  const ptx::Function& kernel = module_.kernel(launch.kernel);
  const ref::Chip& chip = choose_chip(launch, module_);
  validate_buffers(launch);
  validate_arguments(launch, kernel);
  program_ = build_program(module_, kernel, chip.arch, options);
  static_shared_ = program_->dynamic_shared_address - chip.first_shared_address();
  geometry_ = validated_geometry(launch, kernel, chip, static_shared_);
}

void Executable::load(Launch& launch, Grid& grid) {
  std::map<std::string_view, u64> by_name;
  addresses_.clear();
  for (Buffer& buffer : launch.buffers) {
    by_name[buffer.name] = addresses_.emplace_back(grid.add_allocation(fmt::format("buffer '{}'", buffer.name), buffer.data.bytes()));
  }
  const Resolver resolver{[&](const std::string& buffer) { return by_name.at(buffer); },
                          [&](const TensorMap& map, u64 address) { return ref::encode_tensor_map(map, address, program_->arch); }};
  grid.parameters.resize(program_->parameter_bytes);
  for (std::size_t i = 0; i < launch.args.size(); ++i) {
    const std::vector<std::byte> bytes = resolver.argument(launch, i);
    std::copy(bytes.begin(), bytes.end(), grid.parameters.begin() + program_->parameters[i].offset);
  }
}

Outcome Executable::execute(Launch& launch, RunOptions options, const ListenerFactory& extra, const Poison& poison) {
  if (options.check && options.check_grid) options.threads = 1;
  Grid grid(*program_, geometry_, options);
  grid.make_listener = listeners_for(options, poison, extra);
  load(launch, grid);
  return run_grid(grid);
}

}  // namespace tcsim::sim
