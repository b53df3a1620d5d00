// Vector transposes between a tile and registers or shared memory. Registers and shared memory
// store each line (a row of A or a column of B) as four consecutive words, whereas a tile stores
// word k of all its lines together.
#pragma once

#include <span>

#include "base/base.h"

namespace tcsim::ref {

/// One value of a fragment: its offset in the tile for lane 0, and its register word and bit.
struct RouteValue {
  int offset;
  int word;
  int shift;

  bool operator==(const RouteValue&) const = default;
};

/// A fragment in which lane 4 g + t has its values at `offset + g + t * stride`.
struct QuadRoute {
  std::span<const RouteValue> values;
  int stride;
  u32 mask;
};

void gather_quads(const QuadRoute& route, const u32* const* words, u32* tile);
/// Supports only values of 16 or 32 bits.
void scatter_quads(const QuadRoute& route, const u32* tile, u32* const* words);

/// Unpacks one 16-byte chunk from each of 16 lines, at `base + offsets[line]`, into a strip, and
/// XORs each element with `flip`. `bits` is the element width: 4, 8, 16 or 32.
void spread_chunks(const std::byte* base, const u32* offsets, int bits, u32 flip, u32* strip);

}  // namespace tcsim::ref
