// Probes of ldmatrix, stmatrix, movmatrix, wmma.load and wmma.store, on random bytes.
#include <numeric>

#include "gpu/probes/fragments.h"
#include "ref/mma/matrix_move.h"

namespace tcsim::gpu {
namespace {

using Kind = ref::MatrixMove::Kind;

/// Draws each lane's address. For ldmatrix and stmatrix, each lane gives a different row. For wmma,
/// all lanes give the same matrix and stride.
void fill_places(const ref::MatrixMove& move, std::size_t image_bytes, Random& random,
                 std::span<std::byte> bytes) {
  std::vector<u64> rows(image_bytes / 16);
  std::iota(rows.begin(), rows.end(), 0);
  random.shuffle(rows);
  const u64 line_bits = round_up(move.extent().col * move.memory_bits, 128) + 128 * random.below(3);
  const u64 matrix = 32 * static_cast<u64>(random.below(8)) | line_bits / move.memory_bits << 32;
  for (std::size_t lane = 0; lane < kWarpSize; ++lane)
    write_bits(bytes, 64 * lane, 64, move.is_wmma() ? matrix : 16 * rows[lane]);
}

Probe::Kernel build(const ref::MatrixMove& move, Arch arch, const std::string& space) {
  const bool store = move.is_store();
  const std::size_t image_bytes = move.is_wmma() ? 2560 : 1024;
  const FragmentBuffer registers(store ? "a" : "d", move.fragment, Format::s32);
  const bool transposes = move.kind == Kind::movmatrix;
  const Probe::Part image{store ? "d" : "a",
                          {'u', 4},
                          transposes ? registers.part().shape : std::vector{image_bytes / 4}};
  ProbeWriter ptx(arch, {image, registers.part(), {"place", {'u', 4}, {kWarpSize, 2}}});

  if (move.extends_sign()) ptx.require_version("9.4");
  if (transposes) {
    ptx.load("a");
    ptx.declare("d");
    ptx.line("{} %d0, %a0;", move.spelling());
  } else {
    ptx.load("place");
    const bool global = space == ".global";
    if (!global) ptx.copy_to_shared(image.buffer);
    const std::string vector = store ? ptx.load("a") : ptx.declare("d");
    if (global) {
      ptx.line("mad.wide.u32 %at, %place0, 1, %{}_at;", image.buffer);
    } else {
      ptx.line("add.u32 %x, %smem, %place0; cvt.u64.u32 %at, %x;{}",
               space.empty() ? " cvta.shared.u64 %at, %at;" : "");
    }
    ptx.line("{} {}, {}{};", move.spelling(space), store ? "[%at]" : vector,
             store ? vector : "[%at]", move.is_wmma() ? ", %place1" : "");
    if (store && !global) ptx.copy_from_shared("d");
  }
  if (!store) ptx.store("d");

  Probe::Kernel kernel =
      ptx.finish([&move, store, image_bytes](Random& random, const CaseBytes& bytes) {
        random.fill(bytes[store ? 1 : 0]);
        fill_places(move, image_bytes, random, bytes[2]);
      });
  kernel.shared_bytes = static_cast<u32>(image_bytes);
  registers.add_terms(store ? kernel.inputs : kernel.outputs);
  for (Term& term : store ? kernel.inputs : kernel.outputs) term.format.reset();
  add_word_terms(image, store ? kernel.outputs : kernel.inputs);
  return kernel;
}

}  // namespace

std::vector<Probe> move_probes(Arch arch) {
  std::vector<Probe> probes;
  for (const ref::MatrixMove& move : ref::matrix_moves(arch)) {
    if (!move.targets.includes(ref::chip(arch).target)) continue;
    // Hopper's sweeps are recorded with a driver that cannot compile PTX 9.4.
    if (arch == Arch::sm_90a && move.extends_sign()) continue;
    std::vector<std::string> spaces{""};
    if (move.kind != Kind::movmatrix) spaces.emplace_back(".shared");
    if (move.is_wmma()) spaces.emplace_back(".global");
    for (const std::string& space : spaces) {
      probes.push_back({move.spelling(space), move.spelling(),
                        [&move, arch, space] { return build(move, arch, space); }});
    }
  }
  return probes;
}

}  // namespace tcsim::gpu
