// Vector transposes between a tile and registers or shared memory. Those store each line (a row of
// A or a column of B) as four consecutive words. A tile stores word k of all its lines together.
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
/// For values of 16 or 32 bits.
void scatter_quads(const QuadRoute& route, const u32* tile, u32* const* words);

/// Spreads one chunk of 16 bytes from each of 16 lines over a strip, with the bits of `flip`
/// inverted. The elements have 4, 8, 16 or 32 bits.
void spread_chunks(const std::byte* base, const u32* offsets, int bits, u32 flip, u32* strip);

}  // namespace tcsim::ref
