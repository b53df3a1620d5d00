#include "sim/machine/byte_set.h"

#include <memory>

namespace tcsim::sim {
namespace {

/// Calls `visit(index, bits)` for each 64-bit word of a range of bits, until `visit` returns true.
template <class Visit>
void for_words_of(u64 first, u64 count, Visit visit) {
  for (u64 index = first / 64, shift = first % 64; count != 0; ++index, shift = 0) {
    const u64 here = std::min(count, 64 - shift);
    if (visit(index, ~u64{0} >> (64 - here) << shift)) return;
    count -= here;
  }
}

}  // namespace

ByteSet::~ByteSet() {
  if (is_empty()) return;
  for (const std::atomic<Chunk*>& chunk : chunks_) delete chunk.load();
}

bool ByteSet::is_full() const {
  const u64 known = full_up_to_;
  const u64 end = find(known, size_ - known, false).value_or(size_);
  if (end != known) full_up_to_ = end;
  return end == size_;
}

std::atomic<u64>& ByteSet::writable_word(u64 index) {
  std::atomic<Chunk*>& slot = chunks_[index / kChunkWords];
  Chunk* chunk = slot.load();
  if (chunk == nullptr) {
    has_any_ = true;
    auto fresh = std::make_unique<Chunk>();
    if (slot.compare_exchange_strong(chunk, fresh.get())) chunk = fresh.release();
  }
  return (*chunk)[index % kChunkWords];
}

std::optional<u64> ByteSet::find(u64 first, u64 count, bool present) const {
  std::optional<u64> found;
  if (present && is_empty()) return found;
  for_words_of(first, count, [&](u64 index, u64 bits) {
    bits &= present ? word(index) : ~word(index);
    if (bits != 0) found = 64 * index + std::countr_zero(bits);
    return bits != 0;
  });
  return found;
}

bool ByteSet::add(u64 first, u64 count) {
  u64 had = 0;
  for_words_of(first, count, [&](u64 index, u64 bits) {
    std::atomic<u64>& target = writable_word(index);
    had |= (target.load() & bits) == bits ? bits : target.fetch_or(bits) & bits;
    return false;
  });
  return had != 0;
}

void ByteSet::add(const ByteSet& other) {
  other.for_each_word([&](u64 index, u64 bits) { writable_word(index) |= bits; });
}

void ByteSet::remove(u64 first, u64 count) {
  full_up_to_ = std::min(full_up_to_.load(), first);
  for_words_of(first, count, [&](u64 index, u64 bits) {
    if ((word(index) & bits) != 0) writable_word(index) &= ~bits;
    return false;
  });
}

}  // namespace tcsim::sim
