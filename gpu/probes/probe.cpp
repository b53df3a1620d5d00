#include "gpu/probes/probe.h"

#include <fmt/format.h>

#include <numeric>

namespace tcsim::gpu {
namespace {

constexpr std::size_t kMapBytes = 128;

const Probe::Part& find_part(const std::vector<Probe::Part>& parts, const std::string& name) {
  return *std::ranges::find(parts, name, &Probe::Part::buffer);
}

std::size_t bytes_of(const Probe::Part& part) {
  return std::accumulate(part.shape.begin(), part.shape.end(), part.dtype.size, std::multiplies{});
}

/// The oldest PTX version that has all of the chip's instructions, so that older drivers accept it.
std::string_view ptx_version(Arch arch) {
  if (arch == Arch::sm_107a) return "9.4";
  if (arch == Arch::sm_110a) return "9.0";
  return arch >= Arch::sm_100a ? "8.8" : arch >= Arch::sm_89 ? "8.7" : "8.5";
}

}  // namespace

std::vector<Probe> all_probes(Arch arch) {
  std::vector<Probe> all;
  for (const auto list : {mma_probes, move_probes, scalar_probes, wgmma_probes, tensor_probes,
                          bulk_probes, cluster_probes, tcgen05_probes, rubin_probes}) {
    for (Probe& probe : list(arch)) all.push_back(std::move(probe));
  }
  return all;
}

Launch make_launch(const Probe& probe, const Probe::Kernel& kernel, Arch arch, u64 seed, u64 first,
                   u32 count) {
  Launch launch{.ptx = kernel.ptx,
                .arch = arch,
                .grid = {count * kernel.cluster, 1, 1},
                .block = {kernel.threads, 1, 1},
                .shared_bytes = kernel.shared_bytes};
  if (kernel.cluster > 1) launch.cluster = {kernel.cluster, 1, 1};
  for (const Probe::Part& part : kernel.parts) {
    std::vector<std::size_t> shape = part.shape;
    shape.insert(shape.begin(), count);
    launch.buffers.push_back({part.buffer, Array(part.dtype, shape), {}, part.scratch});
    launch.args.push_back(Argument::pointer(part.buffer));
  }
  if (kernel.fill_with_map)
    launch.args.push_back({std::vector<std::byte>(kMapBytes * kernel.max_cases)});
  const u64 own_seed = digest(std::as_bytes(std::span(probe.name)), seed);
  CaseBytes slices(kernel.parts.size());
  for (u32 number = 0; number < count; ++number) {
    for (std::size_t i = 0; i < slices.size(); ++i) {
      const std::size_t size = bytes_of(kernel.parts[i]);
      slices[i] = launch.buffers[i].data.bytes().subspan(number * size, size);
    }
    Random random(own_seed, first + number);
    if (!kernel.fill_with_map) {
      kernel.fill(random, slices);
      continue;
    }
    TensorMap map = kernel.fill_with_map(random, slices);
    map.address.offset +=
        static_cast<s64>(number * bytes_of(find_part(kernel.parts, map.address.buffer)));
    launch.args.back().fields.push_back({kMapBytes * number, std::move(map)});
  }
  return launch;
}

void fill_with_edges(std::optional<Format> format, int bits, Random& random,
                     std::span<std::byte> bytes) {
  const bool floats = format && ref::info(*format).is_float();
  for (std::size_t bit = 0; bit < 8 * bytes.size(); bit += bits)
    write_bits(bytes, bit, bits,
               floats ? draw_edge_float(*format, random) : draw_edge_integer(bits, random));
}

void add_word_terms(const Probe::Part& part, std::vector<Term>& terms) {
  for (std::size_t byte = 0; byte < bytes_of(part); byte += 4)
    terms.push_back(
        {part.buffer, 8 * byte, 32, {}, fmt::format("{} at byte {}", part.buffer, byte)});
}

u64 read_bits(std::span<const std::byte> bytes, std::size_t bit, int count) {
  u64 word = 0;
  std::memcpy(&word, &bytes[bit / 8], ceil_div<std::size_t>(bit % 8 + count, 8));
  return bit_field(word, static_cast<int>(bit % 8), count);
}

void write_bits(std::span<std::byte> bytes, std::size_t bit, int count, u64 value) {
  u64 change = (read_bits(bytes, bit, count) ^ (value & low_bits(count))) << bit % 8;
  for (std::size_t at = bit / 8; change != 0; ++at, change >>= 8)
    bytes[at] ^= static_cast<std::byte>(change);
}

std::string numbered(std::string_view prefix, int first, int count) {
  std::vector<std::string> names(count);
  for (int i = 0; i < count; ++i) names[i] = fmt::format("%{}{}", prefix, first + i);
  return fmt::format("{{{}}}", fmt::join(names, ", "));
}

ProbeWriter::ProbeWriter(Arch arch, std::vector<Probe::Part> parts, u32 maps)
    : parts_(std::move(parts)), maps_(maps) {
  std::vector<std::string> parameters;
  for (const Probe::Part& part : parts_) parameters.push_back(".param .u64 p_" + part.buffer);
  if (maps != 0)
    parameters.push_back(fmt::format(".param .align 64 .b8 maps[{}]", kMapBytes * maps));
  text_ = fmt::format(
      ".version {}\n.target {}\n.address_size 64\n.extern .shared .align 1024 .b8 "
      "smem[];\n.visible .entry probe({})\n{{\n",
      ptx_version(arch), name(arch), fmt::join(parameters, ", "));
  line(".reg .b32 %t, %cta, %threads, %smem, %x, %y;");
  line(".reg .b64 %at;");
  line(".reg .pred %more;");
  line(
      "mov.u32 %t, %tid.x; mov.u32 %cta, %ctaid.x; mov.u32 %threads, %ntid.x; mov.u32 %smem, "
      "smem;");
  if (arch >= Arch::sm_90a) line("mov.u32 %cta, %clusterid.x;");
  if (maps != 0)
    line(
        ".reg .b64 %map; mov.u64 %map, maps; cvta.param.u64 %map, %map; mad.wide.u32 %map, %cta, "
        "{}, %map;",
        kMapBytes);
  for (const Probe::Part& part : parts_) {
    line(
        ".reg .b64 %{0}_at; ld.param.u64 %{0}_at, [p_{0}]; mad.wide.u32 %{0}_at, %cta, {1}, "
        "%{0}_at;",
        part.buffer, bytes_of(part));
  }
}

void ProbeWriter::require_version(std::string_view version) {
  const std::string line = fmt::format(".version {}", version);
  if (const std::size_t end = text_.find('\n'); line > text_.substr(0, end))
    text_.replace(0, end, line);
}

std::string ProbeWriter::declare(const std::string& part) {
  const std::size_t count = find_part(parts_, part).shape.at(1);
  line(".reg .b{} %{}<{}>;", 8 * find_part(parts_, part).dtype.size, part, count);
  return numbered(part, 0, static_cast<int>(count));
}

void ProbeWriter::transfer(const std::string& part, bool loading) {
  const std::size_t count = find_part(parts_, part).shape.at(1);
  const std::size_t size = find_part(parts_, part).dtype.size;
  line("mad.wide.u32 %at, %t, {}, %{}_at;", count * size, part);
  for (std::size_t i = 0; i < count; ++i) {
    if (loading) {
      line("ld.global.b{} %{}{}, [%at+{}];", 8 * size, part, i, i * size);
    } else {
      line("st.global.b{} [%at+{}], %{}{};", 8 * size, i * size, part, i);
    }
  }
}

std::string ProbeWriter::load(const std::string& part) {
  std::string registers = declare(part);
  transfer(part, true);
  return registers;
}

void ProbeWriter::store(const std::string& part) { transfer(part, false); }

void ProbeWriter::copy(const std::string& part, std::size_t bytes, std::string_view from,
                       std::string_view to) {
  line("{{ .reg .b32 %w<4>; shl.b32 %x, %t, 4;");
  line("next: setp.lt.u32 %more, %x, {}; mad.wide.u32 %at, %x, 1, %{}_at; add.u32 %y, %smem, %x;",
       bytes, part);
  const auto address = [](std::string_view space) { return space == "global" ? "%at" : "%y"; };
  line("@%more ld.{}.v4.b32 {{%w0, %w1, %w2, %w3}}, [{}];", from, address(from));
  line("@%more st.{}.v4.b32 [{}], {{%w0, %w1, %w2, %w3}};", to, address(to));
  line("mad.lo.u32 %x, %threads, 16, %x; @%more bra next; }}");
}

void ProbeWriter::make_barrier(std::size_t offset) {
  line(".reg .b32 %bar; .reg .pred %first; add.u32 %bar, %smem, {}; setp.eq.u32 %first, %t, 0;",
       offset);
  line(
      "@%first mbarrier.init.shared.b64 [%bar], 1; fence.mbarrier_init.release.cluster; "
      "fence.proxy.async; bar.sync 0;");
}

void ProbeWriter::await_barrier() {
  line(
      "{{ again: mbarrier.try_wait.parity.acquire.cluster.shared.b64 %more, [%bar], 0; @!%more bra "
      "again; }}");
}

void ProbeWriter::copy_to_shared(const std::string& part, std::optional<std::size_t> bytes) {
  copy(part, bytes.value_or(bytes_of(find_part(parts_, part))), "global", "shared");
  line("bar.sync 0;");
}

void ProbeWriter::copy_from_shared(const std::string& part) {
  line("bar.sync 0;");
  copy(part, bytes_of(find_part(parts_, part)), "shared", "global");
}

Probe::Kernel ProbeWriter::finish(std::function<void(Random&, const CaseBytes&)> fill) const {
  Probe::Kernel kernel{text_ + "  ret;\n}\n", parts_, std::move(fill)};
  if (maps_ != 0) kernel.max_cases = maps_;
  return kernel;
}

}  // namespace tcsim::gpu
