// cp.async: each lane copies a few bytes from global to shared memory, some time before its wait.
#include "sim/isa/lanewise.h"
#include "sim/isa/memory_modifiers.h"
#include "sim/machine/region.h"
#include "sim/machine/vectorize.h"

namespace tcsim::sim {
namespace {

void copy_few(std::byte* to, const std::byte* from, u32 bytes) {
  bytes == 16 ? std::memcpy(to, from, 16) : std::memcpy(to, from, bytes);
}

/// A cp.async in which every lane copies all of its bytes or none, and each side is within one
/// region.
class NearCopy final : public AsyncOperation {
 public:
  NearCopy(Warp& warp, LaneMask lanes, LaneMask reading, const NearAccess& to,
           const NearAccess& from, u32 bytes)
      : AsyncOperation(warp, lanes, AsyncUnit::copy),
        to_(to),
        from_(from),
        reading_(reading),
        bytes_(bytes) {
    Actor readers = actor();
    readers.lanes = reading;
    if (from.is_announced) announce_access(readers, from, {AccessKind::read, bytes});
    if (to.is_announced)
      announce_access(actor(), to, {AccessKind::write, bytes}, from.generic - to.generic);
    for (int lane = 0; lane < kWarpSize; lane += 4) __builtin_prefetch(from[lane], 0, 2);
  }

 private:
  void read_sources() override {
    for_lanes(reading_, [&](int lane) { copy_few(data_[lane].data(), from_[lane], bytes_); });
    for_lanes(actor().lanes & ~reading_, [&](int lane) { data_[lane] = {}; });
  }
  void complete() override {
    for_lanes(actor().lanes, [&](int lane) { copy_few(to_[lane], data_[lane].data(), bytes_); });
  }

  struct Side {
    explicit Side(const NearAccess& near) : offsets(near.offsets), host(near.host) {}
    std::byte* operator[](int lane) const { return host + static_cast<s32>(offsets[lane]); }

    std::array<u32, kWarpSize> offsets;  // Not a Lanes, whose alignment would slow operator new.
    std::byte* host;
  };

  Side to_;
  Side from_;
  LaneMask reading_;
  u32 bytes_;
  std::array<std::array<std::byte, 16>, kWarpSize> data_;
};

class AsyncCopy final : public AsyncOperation {
 public:
  /// Checks the addresses at the issue. A lane reads `sizes[lane]` bytes, and fills the rest with
  /// zeros.
  AsyncCopy(Warp& warp, LaneMask lanes, const Address& to, const Address& from, u32 bytes,
            const Lanes& sizes)
      : AsyncOperation(warp, lanes, AsyncUnit::copy), bytes_(bytes), sizes_(sizes) {
    const LocatedLanes targets =
        locate(warp, lanes, to.space, addresses_of(warp, to), {AccessKind::write, bytes});
    targets_ = targets.host;
    const LaneAddresses addresses = addresses_of(warp, from);
    LaneMask whole = 0;
    for (int lane = 0; lane < kWarpSize; ++lane)
      whole |= sizes[lane] == bytes ? kLaneBits[lane] : 0;
    if ((whole & lanes) != 0) sources_ = begin_read(whole & lanes, addresses, bytes).host;
    for_lanes(lanes & ~whole, [&](int lane) {
      if (sizes[lane] > bytes) {
        warp.report("protocol/source-size", lane_bit(lane),
                    fmt::format("a copy of {} bytes has a source size of {}", bytes, sizes[lane]));
        sizes_[lane] %= bytes;
      }
      if (sizes_[lane] != 0)
        sources_[lane] = begin_read(lane_bit(lane), addresses, sizes_[lane])[lane];
    });
    for (int lane = 0; lane < kWarpSize; lane += 4) __builtin_prefetch(sources_[lane], 0, 2);
    const int leader = std::countr_zero(lanes);
    announce_access(actor(), targets, {AccessKind::write, bytes},
                    addresses[leader] - targets.generic[leader]);
    if (Listener* inspector = warp.cluster().inspector()) {
      std::vector<CopyEvent::Piece> pieces;
      for_lanes(lanes, [&](int lane) {
        pieces.push_back(
            {targets.generic[lane], sizes[lane] == 0 ? 0 : addresses[lane], sizes[lane]});
      });
      inspector->on_copy({actor(), pieces});
    }
  }

 private:
  void read_sources() override {
    for_lanes(actor().lanes, [&](int lane) {
      if (sizes_[lane] != 0) copy_few(data_[lane].data(), sources_[lane], sizes_[lane]);
    });
  }

  void complete() override {
    for_lanes(actor().lanes,
              [&](int lane) { copy_few(targets_[lane], data_[lane].data(), bytes_); });
  }

  LocatedLanes begin_read(LaneMask lanes, const LaneAddresses& addresses, u32 bytes) const {
    const Access access{AccessKind::read, bytes, bytes_};
    LocatedLanes located = locate(warp(), lanes, Space::global, addresses, access);
    Actor readers = actor();
    readers.lanes = lanes;
    announce_access(readers, located, access);
    return located;
  }

  u32 bytes_;
  Lanes sizes_;
  LanePointers sources_{};
  LanePointers targets_{};

  std::array<std::array<std::byte, 16>, kWarpSize> data_{};
};

/// Fast path for a cp.async in which every lane copies all of its bytes or none. Returns null if
/// the general path is needed.
std::unique_ptr<AsyncOperation> start_near_copy(Warp& warp, LaneMask lanes, const Address& to,
                                                const Address& from, u32 bytes,
                                                const Lanes& sizes) {
  return vectorized([&, lanes, bytes]() TCSIM_INLINED -> std::unique_ptr<AsyncOperation> {
    LaneMask whole = 0;
    LaneMask reading = 0;
    for (int lane = 0; lane < kWarpSize; ++lane) {
      whole |= sizes[lane] == bytes ? kLaneBits[lane] & lanes : 0;
      reading |= sizes[lane] != 0 ? kLaneBits[lane] & lanes : 0;
    }
    NearAccess targets;
    NearAccess sources;
    if (whole == reading && whole != 0 && warp.cluster().inspector() == nullptr &&
        locate_near(warp, lanes, to, {AccessKind::write, bytes}, targets) &&
        locate_near(warp, whole, from, {AccessKind::read, bytes}, sources))
      return std::make_unique<NearCopy>(warp, lanes, whole, targets, sources, bytes);
    return nullptr;
  });
}

void async_copy(Decoder& d) {
  d.require({80});
  const bool only_16 = d.take_one("ca cg") == "cg";
  d.take_one("shared shared::cta");
  d.take_one("global");
  d.take_any(kPrefetchSizes);
  const Address to = d.address(0, Space::shared);
  const Address from = d.address(1, Space::global);
  const auto bytes = static_cast<u32>(d.immediate(2, only_16 ? 16 : 4, 16));
  if (!std::has_single_bit(bytes)) bad_input("it copies 4, 8 or 16 bytes");

  d.accesses(AccessKind::write, Space::shared, bytes);
  Slot sizes = d.constant(bytes);
  if (d.operand_count() > (take_cache_policy(d, 3) ? 4 : 3)) {
    if (d.register_bits(d.operand(3), 32) == 1) {
      sizes = d.temporary(1);
      map_slots<u32, u32>(d, sizes, {d.source(3, kPredicate)},
                          [bytes](u32 ignore) { return ignore != 0 ? 0 : bytes; });
    } else {
      sizes = d.source(3, kU32);
    }
  }
  d.emit([=](Warp& warp, LaneMask lanes) {
    auto copy = start_near_copy(warp, lanes, to, from, bytes, warp[sizes]);
    if (!copy) copy = std::make_unique<AsyncCopy>(warp, lanes, to, from, bytes, warp[sizes]);
    warp.async.issue(std::move(copy));
  });
}

void commit_copies(Decoder& d) {
  d.require({80});
  d.emit([](Warp& warp, LaneMask lanes) { warp.async.commit_group(AsyncUnit::copy, lanes); });
}

/// In lockstep, a wait does not hasten its copies: the lanes run it again until those are complete.
/// A `newest` of -1 takes in the copies that are not committed.
bool stalls(Warp& warp, LaneMask lanes, s64 newest) {
  if (!warp.grid().in_lockstep) return false;
  const AsyncQueue& queue = warp.async.queue(AsyncUnit::copy);
  if (queue.entries().empty() || s64{queue.commits() - queue.entries().front().group[0]} <= newest)
    return false;
  warp.jump(lanes, warp.pc());
  return true;
}

void wait_for_copies(Decoder& d) {
  d.require({80});
  d.emit(
      [newest = take_group_count(d)](Warp& warp, LaneMask lanes) {
        if (!stalls(warp, lanes, newest))
          warp.async.wait_for_groups(AsyncUnit::copy, lanes, newest);
      },
      Flow::control);
}

void wait_for_all_copies(Decoder& d) {
  d.record().form = ir::GroupWait{};
  d.require({80});
  d.emit(
      [](Warp& warp, LaneMask lanes) {
        if (!stalls(warp, lanes, -1)) warp.async.wait_for_all(AsyncUnit::copy, lanes);
      },
      Flow::control);
}

}  // namespace

void add_async_copy_instructions(InstructionSet& set) {
  set.add("cp.async", async_copy, Operation::async_copy);
  set.add("cp.async.commit_group", commit_copies, Operation::async_control);
  set.add("cp.async.wait_group", wait_for_copies, Operation::async_control);
  set.add("cp.async.wait_all", wait_for_all_copies, Operation::async_control);
}

}  // namespace tcsim::sim
