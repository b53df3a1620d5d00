#include "gpu/sweep.h"

#include <charconv>

#include "base/files.h"
#include "base/json.h"

namespace tcsim::gpu {
namespace {

u64 read_hash(const io::JsonView& view) {
  const std::string text = view.string();
  u64 hash = 0;
  if (text.size() != 16 ||
      std::from_chars(text.data(), text.data() + 16, hash, 16).ptr != text.data() + 16) {
    view.fail("expected 16 hexadecimal digits");
  }
  return hash;
}

Sweeps parse_sweeps(std::string_view text) {
  const nlohmann::json document = io::parse_json(text);
  const io::JsonView root(document);
  root["version"].integer(1, 1);
  root.allow_keys({"version", "arch", "origin", "seed", "outputs", "probes"});
  Sweeps sweeps{parse_arch(root["arch"].string()),
                {},
                root["seed"].as<u64>(),
                static_cast<u64>(root["outputs"].integer(1, s64{1} << 40)),
                {}};
  for (const auto& [key, value] : root["origin"].members()) sweeps.origin[key] = value.string();
  for (const auto& [name, view] : root["probes"].members()) {
    const std::vector<io::JsonView> hashes = view.items();
    if (hashes.size() != 2) view.fail("expected the hashes of the inputs and of the outputs");
    sweeps.by_probe[name] = {read_hash(hashes[0]), read_hash(hashes[1])};
  }
  return sweeps;
}

}  // namespace

Sweeps load_sweeps(const std::filesystem::path& path) {
  const std::string text = io::read_file(path);
  return with_context([&] { return path.string(); }, [&] { return parse_sweeps(text); });
}

void save_sweeps(const Sweeps& sweeps, const std::filesystem::path& path) {
  std::map<std::string, std::array<std::string, 2>> probes;
  for (const auto& [name, hashes] : sweeps.by_probe)
    probes[name] = {fmt::format("{:016x}", hashes.inputs), fmt::format("{:016x}", hashes.outputs)};
  io::write_file(path, io::to_text({{"version", 1},
                                    {"arch", name(sweeps.arch)},
                                    {"origin", sweeps.origin},
                                    {"seed", sweeps.seed},
                                    {"outputs", sweeps.outputs},
                                    {"probes", probes}}));
}

Sweep sweep(const Probe& probe, const Sweeps& settings,
            const std::function<Array(const Probe::Kernel&, Launch)>& run) {
  const Probe::Kernel kernel = probe.build();
  const u64 batch = std::min(256U, kernel.max_cases);
  const u64 cases = cases_for(kernel, settings.outputs);
  Sweep hashes{digest({}), digest({})};
  for (u64 first = 0; first < cases; first += batch) {
    Launch launch = make_launch(probe, kernel, settings.arch, settings.seed, first,
                                static_cast<u32>(std::min(batch, cases - first)));
    for (const Buffer& buffer : launch.buffers)
      hashes.inputs = digest(buffer.data.bytes(), hashes.inputs);
    hashes.outputs = digest(run(kernel, std::move(launch)).bytes(), hashes.outputs);
  }
  return hashes;
}

}  // namespace tcsim::gpu
