#include "sim/machine/grid.h"

namespace tcsim::sim {

std::string to_string(const Dim3& dims) {
  return fmt::format("({},{},{})", dims[0], dims[1], dims[2]);
}

u64 resident_ctas(const ref::Chip& chip, u64 threads, u64 shared_bytes) {
  const u64 shared = round_up<u64>(shared_bytes + chip.reserved_shared_bytes(), 128);
  return std::min({static_cast<u64>(chip.ctas_per_multiprocessor),
                   chip.threads_per_multiprocessor / round_up<u64>(threads, kWarpSize),
                   chip.shared_per_multiprocessor() / std::max<u64>(shared, 1)});
}

}  // namespace tcsim::sim
