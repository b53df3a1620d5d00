#pragma once

#include <atomic>
#include <optional>
#include <vector>

#include "base/base.h"

namespace tcsim::sim {

/// Calls `visit(first, count)` for each run of set bits, with bit 0 numbered `base`.
template <class Visit>
void for_each_run_of(u64 bits, u64 base, Visit& visit) {
  while (bits != 0) {
    const int first = std::countr_zero(bits);
    const int count = std::countr_one(bits >> first);
    visit(base + first, static_cast<u64>(count));
    bits &= ~low_bits(first + count);
  }
}

/// A set of an allocation's bytes: a bitmap whose chunks are allocated on first use. Several
/// threads may add and test at once. If two threads each add to one set and then test the other
/// set, at least one of them sees the other's bytes.
class ByteSet {
 public:
  explicit ByteSet(u64 size) : size_(size), chunks_(ceil_div(size + 1, kChunkBytes)) {}
  ByteSet(const ByteSet&) = delete;
  ByteSet& operator=(const ByteSet&) = delete;
  ~ByteSet();

  u64 size() const { return size_; }
  bool is_empty() const { return !has_any_.load(); }
  /// Whether the set has every byte. Repeated calls together take linear time.
  bool is_full() const;

  /// Whether the set has every byte of the range.
  bool contains(u64 first, u64 count) const {
    return first % 64 + count > 64 ? !find(first, count, false) : word_contains(first, count);
  }
  /// contains() for a range that crosses no multiple of 64.
  bool word_contains(u64 first, u64 count) const {
    const u64 bits = low_bits(static_cast<int>(count)) << first % 64;
    return (word(first / 64) & bits) == bits;
  }
  /// The first byte of the range that is in the set or, with `present` false, that is not.
  std::optional<u64> find(u64 first, u64 count, bool present = true) const;

  /// Adds a range. Returns whether any of its bytes was in the set already.
  bool add(u64 first, u64 count);
  void add(const ByteSet& other);
  void remove(u64 first, u64 count);

  /// Calls `visit(first, count)` for runs of the set's bytes, in rising order. Runs may adjoin.
  template <class Visit>
  void for_each_run(Visit visit) const {
    for_each_word([&](u64 index, u64 bits) { for_each_run_of(bits, 64 * index, visit); });
  }
  /// Calls `visit(index, bits)` for each 64-byte word that has any of its bytes, in rising order.
  template <class Visit>
  void for_each_word(Visit visit) const {
    for (u64 number = 0; !is_empty() && number < chunks_.size(); ++number) {
      const Chunk* chunk = chunks_[number].load();
      for (u64 i = 0; chunk != nullptr && i < kChunkWords; ++i) {
        if (const u64 bits = (*chunk)[i].load(); bits != 0) visit(number * kChunkWords + i, bits);
      }
    }
  }

 private:
  static constexpr u64 kChunkWords = 512;
  static constexpr u64 kChunkBytes = 64 * kChunkWords;
  using Chunk = std::array<std::atomic<u64>, kChunkWords>;

  u64 word(u64 index) const {
    const Chunk* chunk = chunks_[index / kChunkWords].load();
    return chunk == nullptr ? 0 : (*chunk)[index % kChunkWords].load();
  }
  std::atomic<u64>& writable_word(u64 index);

  u64 size_;
  std::vector<std::atomic<Chunk*>> chunks_;
  std::atomic<bool> has_any_ = false;
  mutable std::atomic<u64> full_up_to_ = 0;
};

}  // namespace tcsim::sim
