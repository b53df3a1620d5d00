// Which bytes a tensor copy (cp.async.bulk.tensor) moves. A copy is resolved once into rows. Each
// row is contiguous in global memory, and may start before the tensor or end after it. A load fills
// those out-of-bounds bytes, and a store skips them.
#pragma once

#include "ref/tma/copy_rules.h"

namespace tcsim::ref {

/// A tile in shared memory, as rows that are each contiguous in global memory.
struct CopyPlan {
  struct Row {
    u32 offset = 0;   ///< The row's offset in the tile, before the swizzle.
    u32 skipped = 0;  ///< Out-of-bounds bytes at the start of the row.
    u32 inside = 0;   ///< The in-bounds bytes that follow.
    u64 address = 0;  ///< The global address of the first in-bounds byte.
  };

  std::vector<Row> rows;
  u32 row_chunks = 0;    ///< The number of 16-byte chunks of shared memory in a row.
  u32 chunk_bytes = 16;  ///< A chunk's size in global memory: less for padded types.
  Swizzle swizzle{};
  bool flips = false;  ///< The two halves of each chunk in an odd 128-byte line are exchanged.
  u16 fill = 0;
  bool rounds_to_tf32 = false;

  u32 row_bytes() const { return row_chunks * chunk_bytes; }
  /// The transaction count that the copy signals to its mbarrier.
  u32 bytes() const { return static_cast<u32>(rows.size()) * row_bytes(); }

  /// The offset, 0 or 8, at which the chunk at shared address `address` stores its first byte.
  u32 first_byte_of_chunk(u32 address) const { return flips ? address >> 4 & 8 : 0; }

  /// Calls `visit(shared address)` for each chunk of a tile at `tile`, row by row.
  template <class Visit>
  void for_each_chunk(u32 tile, Visit visit) const {
    // Local copies, so that the compiler need not reload them after each of the visitor's stores.
    const Swizzle pattern = swizzle;
    const u32 bytes = 16 * row_chunks;
    for (const Row& row : rows) {
      for (u32 at = tile + row.offset, end = at + bytes; at != end; at += 16) visit(pattern(at));
    }
  }
};

/// Resolves a copy into rows. If the ISA forbids the copy, throws Misaligned for a broken alignment
/// rule, and InputError for any other.
CopyPlan plan_copy(const TensorDescriptor& map, const TensorAccess& access, Arch arch);

/// Packs a chunk of sixteen 6-bit elements, one in each byte, into 12 bytes, as a store does.
void pack_6_bit_chunk(const std::byte* chunk, std::byte* packed);

/// The rounding that a tfloat32 tensor map applies to each f32 that it loads.
u32 round_to_tf32(u32 bits);

}  // namespace tcsim::ref
