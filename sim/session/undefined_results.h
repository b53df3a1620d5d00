// Bytes of device memory that a kernel computed from undefined values.
//
// Storing such a value is not yet a fault: a kernel may spill a whole tile, padding included, for
// the next kernel to mask. So the bytes are marked as never written, and the finding is held back.
// It stands if a later kernel's result depends on them, if any other work reads them, or if no
// kernel ever reads their allocation, which is then one of the program's own results.
#pragma once

#include <map>

#include "sim/machine/global_memory.h"
#include "tcsim/launch.h"

namespace tcsim::sim {

/// Some bytes of each of several allocations, by the allocation's address.
using AllocatedBytes = std::map<u64, std::shared_ptr<ByteSet>>;

/// A finding that is held back, and the kernel that it is about.
struct HeldFinding {
  std::string kernel;
  Finding finding;
};

class UndefinedResults {
 public:
  explicit UndefinedResults(const GlobalMemory& memory) : memory_(memory) {}

  /// Whether all of the bytes can be followed: the host reads managed memory unseen.
  bool can_follow(const AllocatedBytes& bytes) const;
  /// Call once the launch's writes count as written.
  void add(const HeldFinding& cause, const AllocatedBytes& bytes);
  /// The findings behind the undefined results that a range of an allocation still holds.
  std::vector<HeldFinding> causes_in(const Allocation& allocation, u64 offset, u64 count) const;

 private:
  struct Entry {
    HeldFinding cause;
    std::shared_ptr<ByteSet> bytes;
    /// The allocation's set of written bytes. It expires when the allocation is freed.
    std::weak_ptr<ByteSet> written;
  };

  const GlobalMemory& memory_;
  std::map<u64, std::map<std::string, Entry>> entries_;  ///< By address, then by finding.
};

}  // namespace tcsim::sim
