#pragma once

#include "sim/machine/local_shadow.h"

namespace tcsim::sim {

/// A call that a thread has entered and not yet left.
struct Frame {
  const ir::Function* callee = nullptr;
  const std::vector<ir::ValueLocation>* results = nullptr;
  u32 return_pc = 0;
  u32 caller_stack = 0;
  std::vector<u32> saved;  ///< The callee's registers, if the call is recursive.
};

struct CallStack {
  std::vector<std::byte> bytes;  ///< The thread's local memory.
  std::vector<Frame> frames;
  u64 call_bytes = 0;  ///< The stack space that a chip would use for the open calls themselves.
};

/// The call stacks of a warp's lanes, allocated on first use.
class CallStacks {
 public:
  /// The start of each lane's local memory, and the smallest size among the lanes.
  struct LocalMemory {
    std::array<std::byte*, kWarpSize> bases{};
    u64 least_bytes = 0;
  };

  CallStack& operator[](int lane) {
    if (stacks_.empty()) stacks_.resize(kWarpSize);
    lanes_ = 0;
    return stacks_[lane];
  }

  std::span<std::byte> bytes_of(int lane) {
    return stacks_.empty() ? std::span<std::byte>() : stacks_[lane].bytes;
  }

  const LocalMemory& local_memory(LaneMask lanes) {
    if (lanes_ == lanes) return local_;
    local_.least_bytes = ir::kMostLocalBytes;
    for_lanes(lanes, [&](int lane) {
      std::vector<std::byte>& bytes = (*this)[lane].bytes;
      local_.bases[lane] = bytes.data();
      local_.least_bytes = std::min<u64>(local_.least_bytes, bytes.size());
    });
    lanes_ = lanes;
    return local_;
  }

  LocalShadow shadow;

 private:
  std::vector<CallStack> stacks_;
  LocalMemory local_;
  LaneMask lanes_ = 0;  ///< The lanes for which `local_` is up to date.
};

}  // namespace tcsim::sim
