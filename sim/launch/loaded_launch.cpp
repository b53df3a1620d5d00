#include "sim/launch/loaded_launch.h"

#include "sim/launch/run.h"
#include "sim/launch/validate.h"

namespace tcsim::sim {
namespace {

/// Every byte of a buffer but the ranges that nothing had written.
std::shared_ptr<ByteSet> written_bytes(u64 size, std::span<const ByteRange> unwritten) {
  if (unwritten.empty()) return nullptr;
  auto written = std::make_shared<ByteSet>(size);
  written->add(0, size);
  for (const auto& [at, bytes] : unwritten) written->remove(at, bytes);
  return written;
}

}  // namespace

LoadedLaunch::LoadedLaunch(Launch& launch, const ModelEditor& edit_model, const LentBytes& lent)
    : launch_(launch) {
  Module& module = session_.load(
      launch.ptx,
      {.name = launch.ptx_name, .edit_model = edit_model, .sources = launch.source_folders});
  const ptx::Function& kernel = module.parsed.kernel(launch.kernel);
  const Arch arch = launch.arch ? *launch.arch : ref::default_arch(module.parsed.target);
  validate_buffers(launch);
  validate_arguments(launch, kernel);
  validate_variables(launch, module.parsed);
  const Program& program = module.program(kernel, arch);
  const Geometry geometry =
      validated_geometry(launch, kernel, ref::chip(arch), program.static_shared_bytes());
  for (Buffer& buffer : launch.buffers) {
    places_.push_back(place(buffer,
                            lent.contains(buffer.name) ? lent.at(buffer.name) : buffer.data.bytes(),
                            module.statics));
  }
  resolve_addresses(program);
  dispatch_.emplace(Dispatch{program, geometry, parameters_, session_.memory});
  NamedArrays named{{}, true};
  for (std::size_t i = 0; const Buffer& buffer : launch.buffers) {
    named.arrays.push_back({buffer.name, places_[i++].address, buffer.data.shape(),
                            8 * static_cast<int>(buffer.data.dtype().size)});
  }
  session_.name_arrays = [named](const Dispatch&) { return named; };
}

/// A module variable has a place of its own, which its buffer is copied to.
Allocation LoadedLaunch::place(Buffer& buffer, std::span<std::byte> bytes, const Statics& statics) {
  if (buffer.variable.empty()) {
    Allocation& allocation = session_.memory.add(fmt::format("buffer '{}'", buffer.name), bytes);
    allocation.scratch = buffer.scratch;
    allocation.initialized = written_bytes(bytes.size(), buffer.unwritten);
    return allocation;
  }
  Allocation variable = statics.place_of(buffer.variable);
  std::ranges::copy(bytes, variable.bytes.begin());
  return variable;
}

void LoadedLaunch::resolve_addresses(const Program& program) {
  std::map<std::string_view, u64> addresses;
  for (std::size_t i = 0; i < places_.size(); ++i)
    addresses[launch_.buffers[i].name] = places_[i].address;
  const Resolver resolver{[&](const std::string& buffer) { return addresses.at(buffer); },
                          [&](const TensorMap& map, u64 address) {
                            return ref::encode_tensor_map(map, address, program.arch);
                          }};
  for (std::size_t i = 0; const Buffer& buffer : launch_.buffers)
    resolver.lay_over(places_[i++].bytes, buffer.fields, fmt::format("buffer '{}'", buffer.name));
  parameters_.resize(program.parameter_bytes);
  for (std::size_t i = 0; const Parameter& parameter : program.parameters)
    std::ranges::copy(resolver.argument(launch_, i++), parameters_.begin() + parameter.offset);
}

void LoadedLaunch::read_variables() {
  for (std::size_t i = 0; i < places_.size(); ++i) {
    if (Buffer& buffer = launch_.buffers[i]; !buffer.variable.empty())
      std::ranges::copy(places_[i].bytes, buffer.data.bytes().begin());
  }
}

Inference infer_products(Launch launch, const RunOptions& options) {
  LoadedLaunch loaded(launch);
  return loaded.session().infer_products(loaded.dispatch(), options);
}

}  // namespace tcsim::sim
