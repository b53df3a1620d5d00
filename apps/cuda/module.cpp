#include "apps/cuda/module.h"

#include <dlfcn.h>

#include "apps/cuda/device.h"
#include "apps/cuda/log.h"
#include "apps/cuda/status.h"
#include "sim/capture/names.h"

namespace tcsim::cuda {

namespace {

std::filesystem::path scratch_folder() {
  return settings().log.empty() ? std::filesystem::temp_directory_path()
                                : std::filesystem::path(settings().log).parent_path();
}

/// The file name of the shared library that an image is part of, or an empty string.
std::string library_holding(const void* image) {
  Dl_info found{};
  const std::string name =
      dladdr(image, &found) != 0 ? std::filesystem::path(found.dli_fname).filename() : "";
  return name.find(".so") != std::string::npos ? name : "";
}

}  // namespace

using enum KernelAttribute;

Kernel::Kernel(Module& owner, const ptx::Function& function) : module(owner), source(function) {
  sim::Program layout;
  layout.arch = chip().arch;
  const ir::Linker linker(module.loaded().statics.addresses(), source, layout);
  const auto shared = static_cast<int>(layout.static_shared_bytes());
  const Dim3 cluster = source.required_cluster.value_or(Dim3{});
  attributes_ = {{most_threads, sim::volume(source.required_block.value_or(
                                    source.largest_block.value_or(Dim3{1024, 1, 1})))},
                 {static_shared, shared},
                 {ptx_version, module.loaded().parsed.target.sm},
                 {binary_version, chip().target.sm},
                 {most_dynamic_shared, std::max(0, (48 << 10) - shared)},
                 {carveout, -1},
                 {needs_cluster, source.needs_cluster},
                 {cluster_x, cluster[0]},
                 {cluster_y, cluster[1]},
                 {cluster_z, cluster[2]}};
}

const sim::Program& Kernel::program() { return module.loaded().program(source, chip().arch); }

int Kernel::get(KernelAttribute attribute) const {
  require((attribute >= most_threads && attribute <= cluster_policy) || attribute == shared_mode);
  constexpr int kNominalRegisters = 32;
  if (attribute == registers) return register_count().value_or(kNominalRegisters);
  if (attribute == local_bytes) return static_cast<int>(resources().local_bytes);
  if (attribute == most_threads && !has_registers_for(attributes_.at(most_threads)))
    return warps_that_fit(resources().registers) * kWarpSize;
  return attributes_.contains(attribute) ? attributes_.at(attribute) : 0;
}

void Kernel::set(KernelAttribute attribute, int value) {
  require((attribute >= most_dynamic_shared && attribute <= cluster_policy &&
           attribute != needs_cluster) ||
          (attribute == shared_mode && value >= 0 && value <= 4));
  const s64 room = s64{chip().opt_in_shared_bytes()} - get(static_shared);
  if (attribute == most_dynamic_shared && (value < 0 || value > room)) {
    note(fmt::format("{} cannot have {} bytes of dynamic shared memory: {} has room for {}",
                     short_name(), value, chip().name, room));
    throw Status::invalid_value;
  }
  require(attribute != carveout || (value >= -1 && value <= 100));
  require(attribute != cluster_policy || (value >= 0 && value <= 2));
  require(!source.required_cluster || attribute < cluster_x || attribute > cluster_z ||
          value == get(attribute));
  attributes_[attribute] = value;
}

s64 Kernel::dynamic_shared_limit(int mode) const {
  if (mode == 0) mode = get(shared_mode);
  if (mode == 0) return get(most_dynamic_shared);
  const s64 most = mode == 1   ? 48 << 10
                   : mode == 2 ? chip().opt_in_shared_bytes()
                               : chip().shared_bytes;
  return most - get(static_shared);
}

const Resources& Kernel::resources() const {
  if (resources_) return *resources_;
  resources_ = resources_in_cubin(module.cubin(), source.name);
  if (!resources_) resources_ = module.assemble_kernel(source.name);
  if (resources_) return *resources_;
  Resources declared{static_cast<int>(source.register_limit().value_or(0))};
  for (const ptx::Variable& variable : source.variables)
    declared.local_bytes += variable.space == ptx::Space::local ? variable.bytes() : 0;
  if (declared.registers == 0) {
    log_note(
        fmt::format("the registers of {} are unknown, and taken to be no limit: the program has no "
                    "machine code for {}, and no ptxas on the PATH takes its PTX",
                    short_name(), chip().name));
  }
  return resources_.emplace(declared);
}

std::optional<int> Kernel::register_count() const {
  return resources().registers != 0 ? std::optional(resources().registers) : std::nullopt;
}

bool Kernel::has_registers_for(u64 threads) const {
  constexpr u64 kAlwaysFit = 256;
  if (threads <= kAlwaysFit || source.required_block || source.largest_block)
    return true;  // The compiler keeps to the block that a kernel declares.
  const std::optional<int> count = register_count();
  return !count || std::cmp_less_equal(threads, warps_that_fit(*count) * kWarpSize);
}

int Kernel::occupancy(int threads, u64 dynamic_shared, int mode) const {
  require(threads > 0);
  if (threads > get(most_threads) || std::cmp_greater(dynamic_shared, dynamic_shared_limit(mode)))
    return 0;
  const auto ctas = static_cast<int>(sim::resident_ctas(chip(), source, threads,
                                                        get(static_shared) + dynamic_shared,
                                                        get(carveout) < 0 ? 100 : get(carveout)));
  if (ctas <= 1) return ctas;
  const std::optional<int> count = register_count();
  return count ? std::min(ctas, warps_that_fit(*count) / ceil_div(threads, kWarpSize)) : ctas;
}

std::string Kernel::short_name() const { return sim::kernel_title(source.name); }

Module::~Module() {
  if (loaded_ != nullptr) session_.unload(*loaded_);
}

void Module::compile_if_text() {
  if (!is_ptx_text(image_)) return;
  Assembly assembly = assemble(static_cast<const char*>(image_), "", chip(), scratch_folder());
  if (!assembly.refusal.empty()) bad_input("ptxas refuses the module: {}", assembly.refusal);
  cubin_ = std::move(assembly.cubin);
}

std::optional<Resources> Module::assemble_kernel(std::string_view name) {
  constexpr std::size_t kLongestArgument = 100'000;
  if (assembled_.contains(name)) return assembled_.at(name);
  std::vector batch{name};
  std::string names(name);
  for (const auto& [other, function] : loaded().parsed.functions) {
    if (batch.size() >= 3 * assembled_.size() || names.size() > kLongestArgument) break;
    if (!function.is_kernel || !function.is_defined || other == name || assembled_.contains(other))
      continue;
    batch.push_back(other);
    (names += ',') += other;
  }
  const std::string cubin = assemble(loaded().text, names, chip(), scratch_folder()).cubin;
  for (const std::string_view each : batch) assembled_[each] = resources_in_cubin(cubin, each);
  return assembled_.at(name);
}

sim::Module& Module::loaded() {
  if (loaded_ == nullptr) {
    const std::string library = library_holding(image_);
    const auto find = [&] { return device_code(image_, chip()); };
    DeviceCode code =
        library.empty() ? find() : with_context([&] { return library.c_str(); }, find);
    if (code.ptx.find(".hidden\t.param") != std::string::npos) {
      unsupported(
          "the kernel has hidden parameters, which a driver fills by running machine code "
          "from the cubin; compile a Tile IR kernel with allow_tma=False");
    }
    if (!code.caveat.empty()) log_note(code.caveat);
    loaded_ = &session_.load(std::move(code.ptx), {.managed = sim::GlobalMemory::Reach::host_too});
    if (cubin_.empty()) cubin_ = std::move(code.cubin);
    loaded_->require_runs_on(chip().arch);
  }
  return *loaded_;
}

Kernel& Module::kernel(std::string_view name) {
  const ptx::Function* function = loaded().parsed.find_function(name);
  require(function != nullptr && function->is_kernel && function->is_defined, Status::not_found);
  return kernels_.try_emplace(function->name, *this, *function).first->second;
}

sim::Allocation Module::variable(std::string_view name) {
  const auto& variables = loaded().parsed.variables;
  require(variables.contains(name) && variables.at(name).space != ptx::Space::shared,
          Status::not_found);
  return loaded().statics.place_of(name);
}

}  // namespace tcsim::cuda
