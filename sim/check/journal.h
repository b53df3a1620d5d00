// Keeps what each page of global memory held before a launch first wrote to it, so that the launch
// can be run again from its start.
#pragma once

#include <functional>
#include <map>
#include <mutex>

#include "sim/machine/global_memory.h"

namespace tcsim::sim {

class Journal {
 public:
  struct Page {
    std::span<std::byte> place;
    bool scratch = false;
    /// Repeated to fill the page. Fresh memory, of zeros or poison, so needs only one word.
    std::vector<std::byte> contents;
  };
  struct State {
    std::map<u64, Page> pages;
    Heap heap;
  };

  /// The journal of one allocation, for any thread.
  class Recorder {
   public:
    Recorder(Journal& journal, const Allocation& allocation)
        : journal_(journal),
          allocation_(allocation),
          is_kept_(allocation.bytes.size() / kBytes + 1) {}

    /// Call before the bytes are written.
    void keep(u64 offset, u64 count) {
      for (u64 page = offset / kBytes; page * kBytes < offset + count; ++page) {
        if (!is_kept_[page]) keep_page(page);
      }
    }

   private:
    static constexpr u64 kBytes = 16 << 10;

    void keep_page(u64 page);

    Journal& journal_;
    const Allocation& allocation_;
    std::vector<std::atomic<bool>> is_kept_;
  };

  explicit Journal(GlobalMemory& memory) : memory_(memory), first_{{}, memory.heap} {}

  /// What the runs so far have left.
  State current() const;
  void restore(const State& state);
  void rewind() { restore(first_); }
  /// What a byte of a saved page held before the launch.
  std::byte first_byte(u64 address) const;
  /// Calls `visit(address, count)` for runs of the bytes, outside scratch memory, that are not as
  /// they were in `state`.
  void for_each_change(const State& state, const std::function<void(u64, u64)>& visit) const;
  /// Whether all but scratch memory is as it was in `state`.
  bool equals(const State& state) const;

 private:
  const Page& page_in(const State& state, u64 address) const;

  GlobalMemory& memory_;
  std::mutex mutex_;
  State first_;
};

}  // namespace tcsim::sim
