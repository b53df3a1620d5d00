// The card's memory, in the model and at the card's own addresses, so that no pointer needs to be
// found or changed.
//
// A program may hold far more memory than a launch uses. So the mirror starts out as pages that
// cannot be accessed, and each block is fetched from the card when the model first touches it.
// The SIGSEGV handler only passes the fault to a fetcher thread and waits, so it is
// async-signal-safe. Every block is kept twice: as the model has it, and as it was before the
// launch.
#pragma once

#include <atomic>
#include <csignal>
#include <thread>

#include "gpu/live/remote.h"
#include "sim/capture/pointer_tracker.h"

namespace tcsim::gpu::live {

/// Only one mirror may exist at a time, since the process has one SIGSEGV handler.
class Mirror {
 public:
  static constexpr u64 kBlockBytes = 256 << 10;

  /// Adds the regions to `memory` for as long as it lives.
  Mirror(const Remote& remote, std::vector<Region> regions, sim::GlobalMemory& memory);
  Mirror(const Mirror&) = delete;
  Mirror& operator=(const Mirror&) = delete;
  ~Mirror();

  /// An allocation's bytes from before the launch. Empty if the allocation is not the card's.
  std::span<const std::byte> initial(const sim::Allocation& allocation) const;
  /// Undoes what the model has written.
  void rewind();
  /// Where the card now differs from the model, in the blocks that the model has touched.
  std::vector<sim::Extent> differences() const;
  /// Why a block could not be fetched and was left as zeros, if one was.
  const std::string& failure() const { return failure_; }

 private:
  /// The bytes of a region that lie in one block.
  struct Block {
    u64 address;
    u64 bytes;
  };

  static void on_fault(int signal, siginfo_t* info, void* context);
  void serve_faults();
  void fetch(u64 offset);

  static inline std::atomic<Mirror*> active = nullptr;

  const Remote& remote_;
  sim::GlobalMemory& memory_;
  std::map<u64, Region> regions_;  ///< By their offsets in each half of a view.
  u64 half_ = 0;                   ///< Bytes in each half: the model's copy, then the initial copy.
  std::byte* guarded_ = nullptr;   ///< The model's view, which faults on unfetched blocks.
  std::byte* open_ = nullptr;      ///< A writable view of the same pages, for the fetcher.
  struct sigaction previous_ {};

  std::array<int, 2> sockets_{};  ///< The handler's end and the fetcher's.
  std::thread fetcher_;
  std::map<u64, Block> blocks_;  ///< The fetched blocks, by offset.
  std::string failure_;
};

/// Adds memory whose address is the card's, though its bytes are elsewhere.
void add_at_address(sim::GlobalMemory& memory, std::string description, u64 address,
                    std::span<std::byte> bytes);

}  // namespace tcsim::gpu::live
