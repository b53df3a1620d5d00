// Who has lately touched each byte of memory.
#pragma once

#include <memory>
#include <unordered_map>

#include "sim/check/clock.h"
#include "sim/machine/address_map.h"
#include "sim/machine/events.h"

namespace tcsim::sim {

/// One access.
struct Touch {
  Stamp stamp;
  u32 op = 0;
  u16 warp = 0;  ///< In the cluster.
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

/// In shared memory or TMEM.
constexpr bool is_on_chip(u64 address) {
  return address - window_of(Space::shared) < kWindowBytes ||
         address - kTensorWindow < kWindowBytes;
}

/// Told of the touches that conflict with an access.
class Judge {
 public:
  virtual ~Judge() = default;
  /// Whether there is nothing to say about the two.
  virtual bool accepts(const Touch& earlier) = 0;
  /// Otherwise, for each 16 bytes of a range that both touch, with a bit for each byte.
  virtual void on_conflict(const Touch& earlier, const Range& range, u64 chunk, u16 bytes) = 0;
  /// On the chip, a read begins with bytes that nothing has written.
  virtual void on_unwritten(const Range& /*range*/) {}
};

class Shadow {
 public:
  /// Judges an access, and records it.
  void access(std::span<const Range> ranges, const Touch& touch, Judge& judge);
  bool is_written(u64 address) {
    return page_at(address / kPageBytes).written.has(address % kPageBytes);
  }

 private:
  static constexpr u64 kPageBytes = 512;

  /// A bit for each byte of a page.
  struct Mask {
    std::array<u64, kPageBytes / 64> words{};

    void add(u64 first, u64 count);
    bool has(u64 byte) const { return (words[byte / 64] >> byte % 64 & 1) != 0; }
    bool meets(const Mask& other) const;
    bool covers(const Mask& other) const;
    void operator|=(const Mask& other);
    /// Returns whether any bytes are left.
    bool remove(const Mask& other);
  };
  struct Entry {
    Mask bytes;
    Touch touch;
  };
  struct Page {
    Mask written;
    std::vector<Entry> writes;
    std::vector<Entry>
        reads;  ///< In order. Those that later ones replace are dropped now and then.
    std::size_t most_reads = 64;
  };
  /// The part of an access that is in one page.
  struct Visit {
    u64 page = 0;
    Mask bytes;
    std::span<const Range> ranges;
  };
  struct Reads {
    bool written = false;
    std::vector<std::pair<Range, Touch>> list;
  };

  Page& page_at(u64 number);
  void visit(const Visit& visit, const Touch& touch, Judge& judge);
  void drop_replaced_reads(Page& page);
  static void tell_conflicts(const Visit& visit, const Entry& earlier, Judge& judge);
  static void tell_unwritten(const Visit& visit, const Page& page, Judge& judge);
  /// Reads of an allocation are only listed until something writes to it, which most never are.
  bool is_put_off(const Range& range, const Touch& touch);

  std::unordered_map<u64, Page> pages_;
  std::array<std::pair<u64, Page*>, 1024> recent_{};
  std::unordered_map<u64, Reads> reads_;
  std::vector<Entry> newer_;
};

}  // namespace tcsim::sim
