// The rules of PyTorch's and CuPy's caching allocators, without their reuse of memory.
//
// Freeing a tensor waits for nothing. Its block goes back to the stream that allocated it, and that
// stream's next tensor may get it at once, while another stream still uses the old tensor.
// `record_stream` delays the reuse until that other stream has caught up. Here each tensor is a new
// allocation, so that its bounds are exact, but it inherits the unfinished work on the block that
// it could have got. Using the new tensor too early then races with that work.
#pragma once

#include <map>
#include <set>

#include "sim/check/work_history.h"

namespace tcsim::cuda {

struct Context;

class CachingAllocator {
 public:
  explicit CachingAllocator(Context& context) : context_(context) {}

  u64 allocate(u64 bytes, const void* stream);
  /// Ignores memory that is not from `allocate`, as PyTorch does.
  void record_stream(u64 address, const void* stream);
  void free(u64 address);
  /// Returns large freed blocks to CUDA, which waits for the device.
  void empty_cache();

  /// The bytes of the tensors, each rounded up as PyTorch rounds it.
  struct Statistics {
    u64 current, peak, allocated, freed;
  } statistics{};

 private:
  struct Block {
    const void* stream;
    u64 bytes;
    std::set<const void*> recorded{};
    std::string inherited{};  ///< The description of the work that it inherited, if any.
  };
  /// Work on a freed block that the block's own stream has not waited for.
  struct Pending {
    std::string description;
    sim::StreamMoment moment;
    sim::AccessClass use;
  };

  void release(u64 address, const Block& block);
  /// The work that is ordered before a stream's next work. All work, if the stream is destroyed.
  sim::StreamClock known_to(const void* stream) const;

  Context& context_;
  std::map<u64, Block> live_;
  std::vector<std::pair<u64, Block>> unreleased_;  ///< Freed while queued work had yet to run.
  std::map<const void*, std::multimap<u64, Pending>> pending_;  ///< By stream, and then by size.
};

}  // namespace tcsim::cuda
