// Finds out which words of a launch's parameters and memory are pointers, by watching it run.
//
// A word whose value could be an address gets a tag when it is loaded, and the tag follows it
// through registers, memory and calls. The value decides nothing more: the word is a pointer only
// if its tag reaches an address, a tensor map or a call, or meets the tag of a pointer in a
// comparison or a difference. The two halves of a word are tagged apart, and only the high one
// counts as reaching an address, so an int whose padding happens to complete an address is still
// an int.
#pragma once

#include <cstring>
#include <mutex>

#include "sim/capture/program_index.h"
#include "sim/capture/tag.h"

namespace tcsim::sim {

template <class Word>
Word read_unaligned(const std::byte* from) {
  Word word = 0;
  std::memcpy(&word, from, sizeof word);
  return word;
}

/// Generic addresses, from `first` up to `end`.
struct Extent {
  u64 first = ~u64{0};
  u64 end = 0;

  bool is_empty() const { return first >= end; }
  void include(const Extent& other) {
    first = std::min(first, other.first);
    end = std::max(end, other.end);
  }
};

/// The accesses to one allocation through one pointer.
struct PointerUse {
  Extent extent;
  bool written = false;
  std::set<u32> instructions;
  std::optional<std::array<std::byte, 128>> tensor_map;  ///< The first map that held the pointer.

  void merge(const PointerUse& other);
};

/// What a run did with its addresses. A word's origin is its own generic address.
struct PointerFacts {
  /// By the origin, and then the allocation's address. An origin of 0 is an unknown one.
  std::map<std::pair<u64, u64>, PointerUse> uses;
  RelatedOrigins related;
  std::set<u64> called;               ///< Origins of function pointers.
  std::set<u64> tensor_maps;          ///< Origins that are the start of a tensor map in use.
  std::set<u64> written_tensor_maps;  ///< Addresses in global memory.
  bool frees_older_block = false;     ///< It frees a block from an earlier launch's malloc.

  void merge(const PointerFacts& other);
};

/// An allocation's bytes as they were before the launch, if the caller has kept them.
using InitialBytes = std::function<std::span<const std::byte>(const Allocation&)>;

class PointerTracker {
 public:
  /// An allocation that the run has touched.
  struct Touched {
    const Allocation* allocation = nullptr;
    std::span<const std::byte> initial;
    std::vector<std::byte> copy;
    std::atomic<bool> has_tags = false;
    std::mutex mutex;
    flow::MemoryLabels<Tag> tags;
  };

  /// The program must have been built as observed, and must not have run yet.
  PointerTracker(const ProgramIndex& index, const Dispatch& dispatch, InitialBytes initial);

  std::unique_ptr<Listener> make_listener(Cluster& cluster);

  /// The facts are complete only once the listeners are destroyed.
  const PointerFacts& facts() const { return facts_; }
  /// The record of an allocation. The first call saves the allocation's initial bytes.
  Touched& touch(const Allocation& allocation);
  /// The value that the word at an origin had before the launch.
  u64 value_at(u64 origin);

 private:
  class ClusterListener;

  /// Whether a word's value makes it worth a tag.
  bool could_be_pointer(u64 word) const;
  bool is_parameter_candidate(u64 address) const;

  const ProgramIndex& index_;
  const Dispatch& dispatch_;
  InitialBytes initial_;
  std::vector<bool> parameter_candidates_;  ///< could_be_pointer(), for each eight bytes.
  bool calls_pointers_ = false;

  std::mutex mutex_;
  std::map<u64, Touched> touched_;
  PointerFacts facts_;
};

}  // namespace tcsim::sim
