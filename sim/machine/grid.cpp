#include "sim/machine/grid.h"

namespace tcsim::sim {
namespace {

/// The count of named barriers that a CTA takes. If it computes a barrier's number, it takes all.
u64 barriers_of(const ptx::Function& kernel) {
  constexpr u64 kAll = 16;
  u64 count = 1;
  for (const ptx::Statement& statement : kernel.statements) {
    const std::string& opcode = statement.opcode;
    if (!opcode.starts_with("bar") || opcode.starts_with("bar.warp") ||
        opcode.starts_with("barrier.cluster"))
      continue;
    const std::size_t at = opcode.find(".red") != std::string::npos ? 1 : 0;
    if (at >= statement.operands.size()) continue;
    const ptx::Operand& number = statement.operands[at];
    count = std::max(count, number.is_literal() ? std::min(number.value, kAll - 1) + 1 : kAll);
  }
  return count;
}

/// The smallest of the chip's sizes of shared memory that meets a preference, and holds one CTA.
u64 carved_out(const ref::Chip& chip, u64 cta_bytes, int carveout) {
  const u64 most = chip.shared_per_multiprocessor();
  const u64 wanted = std::max(most * carveout / 100, cta_bytes);
  for (const u64 kibibytes : {8, 16, 32, 64, 100, 132, 164, 196, 228}) {
    if (kibibytes << 10 >= wanted) return std::min(kibibytes << 10, most);
  }
  return most;
}

}  // namespace

std::string to_string(const Dim3& dims) {
  return fmt::format("({},{},{})", dims[0], dims[1], dims[2]);
}

u64 resident_ctas(const ref::Chip& chip, const ptx::Function& kernel, u64 threads, u64 shared_bytes,
                  int carveout) {
  const u64 shared = round_up<u64>(shared_bytes + chip.reserved_shared_bytes(), 128);
  const auto slots = static_cast<u64>(chip.ctas_per_multiprocessor);
  const u64 barriers = slots * (slots == 32 ? 2 : 1);
  return std::min({slots, chip.threads_per_multiprocessor / round_up<u64>(threads, kWarpSize),
                   carved_out(chip, shared, carveout) / std::max<u64>(shared, 1),
                   chip.target.sm >= 90 ? barriers / barriers_of(kernel) : slots});
}

u64 resident_clusters(const ref::Chip& chip, const Geometry& geometry, u64 ctas) {
  constexpr u64 kMostClusteredCtas = 8;
  // A cluster stays within one GPC. These are the multiprocessors in each GPC of one H200, whose
  // other eight take only clusters of one or two. Boards differ.
  constexpr std::array<u64, 8> kHopperGroups{18, 18, 16, 16, 16, 16, 16, 8};
  const u64 size = volume(geometry.cluster);
  if (geometry.explicit_cluster) ctas = std::min(ctas, kMostClusteredCtas);
  if (size <= 2 || chip.arch != Arch::sm_90a || geometry.multiprocessors != 132)
    return ctas * geometry.multiprocessors / size;
  u64 clusters = 0;
  for (const u64 group : kHopperGroups) clusters += group >= size ? group * ctas / size : 0;
  return clusters;
}

}  // namespace tcsim::sim
