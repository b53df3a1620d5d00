#include "sim/isa/shared_operand.h"

namespace tcsim::sim {

namespace {

struct TileBytes {
  ref::SharedOperand operand;
  u64 base = 0;
  u32 least = 0;  ///< The lowest and the highest address of a 16-byte chunk.
  u32 most = 0;
  u64 number = 0;
  std::vector<Range> ranges{};  ///< In rising order.
};

TileBytes find_bytes(const ref::SharedOperand& operand, u64 base) {
  std::vector<u32> addresses;
  operand.for_each_chunk([&](u32 address, int, int) { addresses.push_back(address); });
  std::sort(addresses.begin(), addresses.end());
  static std::atomic<u64> count = 0;
  TileBytes tile{operand, base, addresses.front(), addresses.back(), ++count};
  for (const u32 address : addresses) add_range(tile.ranges, {base + address, 16});
  return tile;
}

/// The bytes that an operand covers. Kernels use the same few operands many times, so each host
/// thread caches them in a hash table with linear probing.
const TileBytes& footprint_of(const ref::SharedOperand& operand, u64 base) {
  constexpr int kBits = 12;
  constexpr std::size_t kSlots = 1 << kBits;
  thread_local std::array<u16, kSlots> slots{};  // Each is 0, or an index into `tiles` plus 1.
  thread_local std::vector<TileBytes> tiles;
  if (tiles.size() == kSlots / 2) {
    tiles.clear();
    slots = {};
  }
  const u64 key = base + operand.descriptor.start + (u64{1} << 18) * operand.first_line;
  for (u64 slot = key * 0x9e37'79b9'7f4a'7c15 >> (64 - kBits);; slot = (slot + 1) % kSlots) {
    if (slots[slot] == 0) {
      tiles.push_back(find_bytes(operand, base));
      slots[slot] = static_cast<u16>(tiles.size());
    }
    const TileBytes& known = tiles[slots[slot] - 1];
    if (known.base == base && known.operand == operand) return known;
  }
}

}  // namespace

void begin_operand_read(const Actor& actor, const Cta& cta, const ref::SharedOperand& operand,
                        std::string_view name, bool is_a) {
  const u32 first = ref::chip(actor.warp->program().arch).first_shared_address();
  const auto end = static_cast<u32>(cta.shared.size());
  const u64 base = window_of(Space::shared) + cta.shared_base();
  const TileBytes& footprint = footprint_of(operand, base);
  const bool inside = footprint.least >= first && footprint.most + 16 <= end;
  if (const auto outside = inside ? std::nullopt : operand.chunk_outside(first, end)) {
    const ref::MatrixDescriptor& fields = operand.descriptor;
    fault(actor, "out-of-bounds/descriptor",
          fmt::format("{}'s descriptor leads to {:#x}, but the CTA's shared memory is {:#x}..{:#x}",
                      name, *outside, first, end - 1),
          fmt::format("it has start {:#x}, LBO {} and SBO {} bytes, and is read {}-major; each "
                      "field is in units of 16 bytes",
                      fields.start, fields.leading, fields.stride, operand.mn_major ? "MN" : "K"));
  }
  Listener* listener = actor.warp->cluster().listener();
  if (listener == nullptr) return;

  listener->on_access({actor, AccessKind::read, Ordering::weak, Proxy::async, footprint.ranges, 0,
                       0, footprint.number, is_a});
}

}  // namespace tcsim::sim
