// Who has lately touched each byte of memory.
#pragma once

#include <memory>
#include <unordered_map>

#include "sim/check/clock.h"
#include "sim/machine/address_map.h"
#include "sim/machine/events.h"

namespace tcsim::sim {

/// One access to some bytes of a chunk.
struct Touch {
  Stamp stamp;
  u32 op = 0;
  u16 warp = 0;   ///< In the cluster.
  u16 bytes = 0;  ///< A bit for each.
  AccessKind kind = AccessKind::read;
  Proxy proxy = Proxy::generic;
  bool strong = false;
  bool async = false;
  AsyncUnit unit = AsyncUnit::copy;

  static Touch of(const AccessEvent& event, Stamp stamp, u32 warp);
  bool conflicts_with(const Touch& other) const {
    return (kind != AccessKind::read || other.kind != AccessKind::read) &&
           !(strong && other.strong);
  }
};

class Shadow {
 public:
  static constexpr u64 kChunkBytes = 16;

  /// Records an access. Calls `judge(earlier, address, bytes)` for each touch of a chunk that
  /// conflicts with it, and returns the first address that it reads and nothing has written, or 0.
  template <class Judge>
  u64 access(const Range& range, Touch touch, Judge judge) {
    if (is_global(range.address) && is_put_off(range, touch)) return 0;
    u64 unwritten = 0;
    const u64 end = range.address + range.bytes;
    for (u64 base = range.address & ~(kChunkBytes - 1); base < end; base += kChunkBytes) {
      touch.bytes =
          static_cast<u16>(low_bits(static_cast<int>(std::min(end - base, kChunkBytes))) &
                           ~low_bits(static_cast<int>(std::max(range.address, base) - base)));
      Chunk& chunk = chunk_at(base);
      if (const u16 fresh = touch.bytes & ~chunk.written;
          fresh != 0 && touch.kind != AccessKind::write && unwritten == 0)
        unwritten = base + std::countr_zero(fresh);
      if (touch.kind != AccessKind::read) chunk.written |= touch.bytes;
      update(chunk.touches, touch, [&](const Touch& earlier) {
        judge(earlier, base, static_cast<u16>(earlier.bytes & touch.bytes));
      });
    }
    return unwritten;
  }

  bool is_written(u64 address) {
    return (chunk_at(address).written >> address % kChunkBytes & 1) != 0;
  }

 private:
  static constexpr u64 kPageChunks = 64;

  struct Chunk {
    std::vector<Touch> touches;
    u16 written = 0;
  };
  using Page = std::array<Chunk, kPageChunks>;

  /// A weak write takes the place of all before it, and any access that of its own kind from its
  /// own component.
  template <class Judge>
  static void update(std::vector<Touch>& touches, Touch touch, Judge judge) {
    const bool replaces_all = touch.kind == AccessKind::write && !touch.strong;
    const u16 bytes = touch.bytes;
    std::size_t kept = 0;
    for (Touch& earlier : touches) {
      if ((earlier.bytes & bytes) != 0 && earlier.conflicts_with(touch)) judge(earlier);
      const bool alike = earlier.stamp.component == touch.stamp.component &&
                         earlier.kind == touch.kind && earlier.strong == touch.strong;
      if (alike && earlier.stamp == touch.stamp && earlier.op == touch.op) {
        touch.bytes |= earlier.bytes;
      } else if (!(alike || replaces_all) || (earlier.bytes &= ~bytes) != 0) {
        touches[kept++] = earlier;
      }
    }
    touches.resize(kept);
    constexpr std::size_t kMostTouches = 128;
    if (kept == kMostTouches) touches.pop_back();
    touches.push_back(touch);
  }

  Chunk& chunk_at(u64 address) {
    const u64 number = address / (kChunkBytes * kPageChunks);
    if (number != last_number_) find_page(number);
    return (*last_page_)[address / kChunkBytes % kPageChunks];
  }

  void find_page(u64 number);
  /// Reads of an allocation are only listed until something writes to it, which most never are.
  bool is_put_off(const Range& range, const Touch& touch);

  struct Reads {
    bool written = false;
    std::vector<std::pair<Range, Touch>> list;
  };

  std::unordered_map<u64, std::unique_ptr<Page>> pages_;
  std::unordered_map<u64, Reads> reads_;
  u64 last_number_ = ~u64{0};
  Page* last_page_ = nullptr;
};

}  // namespace tcsim::sim
