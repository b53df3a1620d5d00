#include "apps/cuda/module.h"

#include <charconv>

#include "apps/cuda/device.h"
#include "apps/cuda/fatbin.h"
#include "apps/cuda/log.h"
#include "apps/cuda/status.h"
#include "sim/machine/grid.h"
#include "sim/program/linker.h"

namespace tcsim::cuda {

using enum KernelAttribute;

Kernel::Kernel(Module& owner, const ptx::Function& function) : module(owner), source(function) {
  sim::Program layout;
  layout.arch = chip().arch;
  const sim::Linker linker(module.loaded().statics, source, layout);
  const auto shared = static_cast<int>(layout.static_shared_bytes());
  const Dim3 cluster = source.required_cluster.value_or(Dim3{});
  constexpr int kNominalRegisters = 32;
  attributes_ = {{most_threads, sim::volume(source.required_block.value_or(
                                    source.largest_block.value_or(Dim3{1024, 1, 1})))},
                 {static_shared, shared},
                 {registers, kNominalRegisters},
                 {ptx_version, module.loaded().parsed.target.sm},
                 {binary_version, chip().target.sm},
                 {most_dynamic_shared, std::max(0, (48 << 10) - shared)},
                 {carveout, -1},
                 {needs_cluster, source.needs_cluster},
                 {cluster_x, cluster[0]},
                 {cluster_y, cluster[1]},
                 {cluster_z, cluster[2]}};
}

const sim::Program& Kernel::program() {
  if (!program_) program_ = sim::build_program(module.loaded().statics, source, chip().arch);
  return *program_;
}

int Kernel::get(KernelAttribute attribute) const {
  require(attribute >= most_threads && attribute <= cluster_policy);
  return attributes_.contains(attribute) ? attributes_.at(attribute) : 0;
}

void Kernel::set(KernelAttribute attribute, int value) {
  require(attribute >= most_dynamic_shared && attribute <= cluster_policy &&
          attribute != needs_cluster);
  const s64 room = s64{chip().shared_bytes} - get(static_shared);
  if (attribute == most_dynamic_shared && (value < 0 || value > room)) {
    note(fmt::format("{} cannot have {} bytes of dynamic shared memory: {} has room for {}",
                     short_name(), value, chip().name, room));
    throw Status::invalid_value;
  }
  attributes_[attribute] = value;
}

int Kernel::occupancy(int threads, u64 dynamic_shared) const {
  require(threads > 0);
  if (threads > get(most_threads) || std::cmp_greater(dynamic_shared, get(most_dynamic_shared)))
    return 0;
  return static_cast<int>(sim::resident_ctas(chip(), threads, get(static_shared) + dynamic_shared));
}

std::string Kernel::short_name() const {
  const std::string mangled(source.name);
  // The demangler refuses names as long as CUTLASS's, so this reads the leading identifiers itself.
  std::string last = mangled;
  std::size_t at = mangled.starts_with("_Z") ? mangled.find_first_not_of("NL", 2) : mangled.size();
  while (at < mangled.size() && std::isdigit(mangled[at]) != 0) {
    std::size_t length = 0;
    at =
        std::from_chars(&mangled[at], mangled.data() + mangled.size(), length).ptr - mangled.data();
    last = mangled.substr(at, length);
    at = mangled.starts_with("_ZN") ? at + last.size() : mangled.size();
  }
  return last;
}

Module::Loaded::Loaded(std::string code, sim::GlobalMemory& memory)
    : text(std::move(code)),
      parsed(ptx::parse(text, "PTX")),
      statics(parsed, memory, sim::GlobalMemory::Reach::host_too) {
  if (!chip().runs(parsed.target))
    bad_input("code for .target {} does not run on {}", ref::to_string(parsed.target), chip().name);
}

Module::Loaded& Module::loaded() {
  if (!loaded_) loaded_ = std::make_unique<Loaded>(ptx_for(image_, chip()), memory_);
  return *loaded_;
}

Kernel& Module::kernel(std::string_view name) {
  const ptx::Function* function = loaded().parsed.find_function(name);
  require(function != nullptr && function->is_kernel && function->is_defined, Status::not_found);
  return loaded().kernels.try_emplace(function->name, *this, *function).first->second;
}

sim::Allocation Module::variable(std::string_view name) {
  const auto& variables = loaded().parsed.variables;
  require(variables.contains(name) && variables.at(name).space != ptx::Space::shared,
          Status::not_found);
  return loaded().statics.place_of(name);
}

}  // namespace tcsim::cuda
