#include "sim/launch/validate.h"

#include <fmt/format.h>

#include <set>

namespace tcsim::sim {
namespace {

void check_extents(std::string_view what, const Dim3& dims, const Dim3& most) {
  for (std::size_t axis = 0; axis < 3; ++axis) {
    if (dims[axis] == 0 || dims[axis] > most[axis]) {
      bad_input("{} {}: its {} must be from 1 to {}", what, to_string(dims), "xyz"[axis],
                most[axis]);
    }
  }
}

void check_block(const Dim3& block, const ptx::Function& kernel) {
  constexpr u32 kMostThreads = 1024;
  check_extents("block", block, {kMostThreads, kMostThreads, 64});
  if (volume(block) > kMostThreads)
    bad_input("block {} has {} threads, but at most {} fit", to_string(block), volume(block),
              kMostThreads);
  if (kernel.required_block && *kernel.required_block != block) {
    bad_input("block {} is not the {} that the kernel's .reqntid asks for", to_string(block),
              to_string(*kernel.required_block));
  }
  if (kernel.largest_block && volume(block) > volume(*kernel.largest_block)) {
    bad_input("block {} has more than the {} threads of the kernel's .maxntid", to_string(block),
              volume(*kernel.largest_block));
  }
}

void check_cluster(const Geometry& geometry, bool is_given, const ptx::Function& kernel,
                   const ref::Chip& chip) {
  constexpr u32 kMostCtas = 16;
  const Dim3& cluster = geometry.cluster;
  check_extents("cluster", cluster, {kMostCtas, kMostCtas, kMostCtas});
  const u32 most =
      chip.target.sm < 90 ? 1 : std::min(kMostCtas, kernel.largest_cluster.value_or(kMostCtas));
  if (volume(cluster) > most) {
    bad_input("cluster {} has {} CTAs, but this kernel on {} can have {}", to_string(cluster),
              volume(cluster), chip.name, most);
  }
  if (kernel.required_cluster && *kernel.required_cluster != cluster) {
    bad_input("cluster {} is not the {} that the kernel's .reqnctapercluster asks for",
              to_string(cluster), to_string(*kernel.required_cluster));
  }
  if (kernel.needs_cluster && !kernel.required_cluster && !is_given) {
    bad_input("the kernel is .explicitcluster, so the launch must give a cluster");
  }
  for (std::size_t axis = 0; axis < 3; ++axis) {
    if (geometry.grid[axis] % cluster[axis] != 0) {
      bad_input("grid {} is not a whole number of clusters of {}", to_string(geometry.grid),
                to_string(cluster));
    }
  }
}

}  // namespace

std::size_t bytes_of(const Field& field) {
  return std::holds_alternative<Pointer>(field.value) ? 8 : 128;
}

void validate_buffers(const Launch& launch) {
  std::set<std::string_view> names;
  for (const Buffer& buffer : launch.buffers) {
    const std::string& name = buffer.name;
    if (name.empty() || std::any_of(name.begin(), name.end(),
                                    [](u8 c) { return c < ' ' || c == '/' || c == '\\'; })) {
      bad_input(
          "buffer '{}': the name is used for a file, so it cannot be empty, or have a slash or a "
          "control character",
          name);
    }
    if (!names.insert(name).second) bad_input("there are two buffers named '{}'", name);
    for (const auto& [at, bytes] : buffer.unwritten) {
      if (at > buffer.data.bytes().size() || bytes > buffer.data.bytes().size() - at)
        bad_input("buffer '{}' has no {} unwritten bytes at {}", name, bytes, at);
    }
    if (buffer.expect && buffer.scratch)
      bad_input("buffer '{}' is scratch, so nothing can be expected of it", name);
    if (buffer.expect && buffer.expect->bytes().size() != buffer.data.bytes().size()) {
      bad_input("buffer '{}' has {} bytes, but its expected contents have {}", name,
                buffer.data.bytes().size(), buffer.expect->bytes().size());
    }
  }
  const auto check_fields = [&](const std::string& owner, std::size_t size,
                                std::span<const Field> fields) {
    for (const Field& field : fields) {
      const auto* map = std::get_if<TensorMap>(&field.value);
      const std::string& buffer =
          (map != nullptr ? map->address : std::get<Pointer>(field.value)).buffer;
      if (!names.contains(buffer))
        bad_input("{}: there is no buffer '{}'; there are: {}", owner, buffer,
                  fmt::join(names, ", "));
      if (field.at > size || bytes_of(field) > size - field.at) {
        bad_input("{}: a field of {} bytes at {} does not fit in {} bytes", owner, bytes_of(field),
                  field.at, size);
      }
    }
  };
  for (std::size_t i = 0; i < launch.args.size(); ++i)
    check_fields(fmt::format("args[{}]", i), launch.args[i].bytes.size(), launch.args[i].fields);
  for (const Buffer& buffer : launch.buffers)
    check_fields(fmt::format("buffer '{}'", buffer.name), buffer.data.bytes().size(),
                 buffer.fields);
}

void validate_variables(const Launch& launch, const ptx::Module& module) {
  for (const Buffer& buffer : launch.buffers) {
    if (buffer.variable.empty()) continue;
    const auto found = module.variables.find(buffer.variable);
    if (found == module.variables.end() || found->second.space == Space::shared)
      bad_input("buffer '{}': the module has no .global or .const variable '{}'", buffer.name,
                buffer.variable);
    if (found->second.bytes() != buffer.data.bytes().size())
      bad_input("buffer '{}' has {} bytes, but variable '{}' has {}", buffer.name,
                buffer.data.bytes().size(), buffer.variable, found->second.bytes());
  }
}

void validate_arguments(const Launch& launch, const ptx::Function& kernel) {
  if (launch.args.size() != kernel.parameter_count) {
    bad_input("kernel '{}' has {} parameters, but args has {} entries", kernel.name,
              kernel.parameter_count, launch.args.size());
  }
  for (std::size_t i = 0; i < launch.args.size(); ++i) {
    const ptx::Variable& parameter = kernel.variables[i];
    if (launch.args[i].bytes.size() != parameter.bytes()) {
      bad_input("args[{}] has {} bytes, but parameter '{}' has {}", i, launch.args[i].bytes.size(),
                parameter.name, parameter.bytes());
    }
  }
}

Geometry validated_geometry(const Launch& launch, const ptx::Function& kernel,
                            const ref::Chip& chip, u32 static_shared) {
  const Dim3 cluster = launch.cluster.value_or(kernel.required_cluster.value_or(Dim3{1, 1, 1}));
  Geometry geometry{launch.grid,
                    launch.block,
                    cluster,
                    volume(cluster) > 1 || kernel.required_cluster || kernel.needs_cluster,
                    launch.shared_bytes,
                    static_cast<u32>(chip.multiprocessors),
                    launch.cooperative,
                    launch.registers};
  for (std::size_t axis = 0; kernel.grid_counts_clusters && axis < 3; ++axis)
    geometry.grid[axis] =
        static_cast<u32>(std::min<u64>(u64{launch.grid[axis]} * cluster[axis], ~u32{0}));
  check_extents("grid", geometry.grid, {0x7fff'ffff, 0xffff, 0xffff});
  check_block(launch.block, kernel);
  try {
    check_cluster(geometry, launch.cluster.has_value(), kernel, chip);
  } catch (const InputError& error) {
    throw BadCluster(error.what());
  }
  if (u64{static_shared} + launch.shared_bytes > chip.shared_bytes) {
    bad_input(
        "{} static and {} dynamic bytes of shared memory are more than the {} that a CTA can have "
        "on {}",
        static_shared, launch.shared_bytes, chip.shared_bytes, chip.name);
  }
  if (!launch.cooperative) return geometry;
  const u64 each =
      resident_ctas(chip, kernel, volume(launch.block), static_shared + launch.shared_bytes);
  if (const u64 most = resident_clusters(chip, geometry, each) * volume(cluster);
      volume(geometry.grid) > most)
    throw TooLargeToCooperate(
        fmt::format("a cooperative grid of {} CTAs is more than the {} that the chip holds at once",
                    volume(geometry.grid), most));
  return geometry;
}

}  // namespace tcsim::sim
