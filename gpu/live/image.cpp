#include "gpu/live/image.h"

#include "base/files.h"
#include "gpu/live/mirror.h"
#include "sim/capture/names.h"

namespace tcsim::gpu::live {
namespace {

namespace fs = std::filesystem;

fs::path triton_cache() {
  if (const char* folder = std::getenv("TRITON_CACHE_DIR")) return folder;
  for (const char* variable : {"TRITON_HOME", "HOME"}) {
    if (const char* home = std::getenv(variable)) return fs::path(home) / ".triton/cache";
  }
  return {};
}

/// The file in Triton's cache with this machine code. Its PTX and its IR lie beside it.
std::optional<fs::path> cached_by_triton(std::string_view cubin, std::string_view kernel) {
  std::error_code absent;
  for (const fs::directory_entry& folder : fs::directory_iterator(triton_cache(), absent)) {
    const fs::path file = folder.path() / fmt::format("{:.150}.cubin", kernel);
    if (file_size(file, absent) == cubin.size() && io::read_file(file) == cubin) return file;
  }
  return std::nullopt;
}

}  // namespace

Image::Source Image::fetch(const Remote& remote, Arch arch, std::string_view kernel) {
  Remote::Code code = remote.code(arch);
  if (!code.caveat.empty()) throw Skipped("machine code that is newer than its PTX");
  if (auto file = code.cubin.empty() ? std::nullopt : cached_by_triton(code.cubin, kernel);
      file && exists(file->replace_extension(".ptx"))) {
    Source source{io::read_file(*file)};
    if (exists(file->replace_extension(".ttir")))
      source.parameter_names = sim::parameter_names_in_triton_ir(io::read_file(*file));
    return source;
  }
  if (code.ptx.empty()) throw Skipped("no PTX");
  return {std::move(code.ptx)};
}

Image::Image(sim::Session& owner, const Remote& remote, Arch arch, std::string_view kernel)
    : Image(owner, fetch(remote, arch, kernel), arch) {}

Image::Image(sim::Session& owner, Source source, Arch arch)
    : session(owner),
      module(owner.load(std::move(source.ptx))),
      parameter_names(std::move(source.parameter_names)),
      arch_(arch) {}

const sim::Program& Image::program(std::string_view kernel) {
  const ptx::Function* function = module.parsed.find_function(kernel);
  if (function == nullptr || !function->is_defined) throw Skipped("no PTX");
  return module.program(*function, arch_);
}

Variables::Variables(const Remote& remote, Image& image) : remote_(remote), image_(image) {
  for (const auto& [name, variable] : image.module.parsed.variables) {
    if (!image.module.statics.addresses().of.contains(&variable)) continue;
    const std::span<std::byte> bytes = image.module.statics.place_of(name).bytes;
    std::optional<Region> region = remote.variable(name);
    if (region && region->bytes < bytes.size()) region.reset();
    Known& known = known_[name] = {&variable, bytes, region, {bytes.begin(), bytes.end()}};
    known.initial = on_card(name);
  }
  rewind();
  for (const auto& [name, known] : known_) {
    if (known.region)
      add_at_address(image.session.memory, fmt::format("variable '{}'", name),
                     known.region->address, known.bytes);
  }
}

Variables::~Variables() {
  rewind();
  for (const auto& [name, known] : known_) {
    if (known.region) image_.session.memory.remove(known.region->address);
  }
}

void Variables::rewind() const {
  for (const auto& [name, known] : known_) std::ranges::copy(known.initial, known.bytes.begin());
}

std::vector<std::byte> Variables::on_card(std::string_view name) const {
  const Known& known = known_.at(name);
  std::vector<std::byte> bytes(known.bytes.begin(), known.bytes.end());
  if (!known.region) return bytes;
  remote_.read(known.region->address, bytes);
  const auto size = static_cast<std::size_t>(known.declaration->type.bytes());
  for (const auto& [element, value] : known.declaration->initializers) {
    // The card may not say where another variable is, but the model's address reaches it too.
    const auto other = image_.module.parsed.variables.find(value.name);
    const bool is_unknown =
        other != image_.module.parsed.variables.end() && !remote_.variable(value.name);
    if (is_unknown ||
        (!value.is_literal() && image_.module.parsed.find_function(value.name) != nullptr))
      std::copy_n(&known.initial[element * size], size, &bytes[element * size]);
  }
  return bytes;
}

bool Variables::differ() const {
  return std::ranges::any_of(known_, [&](const auto& entry) {
    return !std::ranges::equal(on_card(entry.first), entry.second.bytes);
  });
}

}  // namespace tcsim::gpu::live
