#include "sim/products/trace.h"

namespace tcsim::sim::products {

u32 Trace::add_load(Move move) {
  bytes += sizeof move + std::span(move.pieces).size_bytes();
  moves.push_back(std::move(move));
  return now() - 1;
}

void Trace::add_write(Move move, u32 least_bytes) {
  const u32 time = now();
  bool leaves_chip = false;
  for (u32 index = 0; index < move.pieces.size(); ++index) {
    const Move::Piece& piece = move.pieces[index];
    if (is_on_chip(piece.to)) {
      writes_.add(piece.to, std::max(piece.bytes, least_bytes), {time, index});
    } else {
      leaves_chip |= piece.to != 0;
    }
  }
  if (leaves_chip) outputs.push_back(time);
  bytes += sizeof move + std::span(move.pieces).size_bytes() + std::span(move.stored).size_bytes();
  moves.push_back(std::move(move));
}

u32 Trace::add_accumulator(const ref::Variant& variant, int rows, int cols, const Mma& first) {
  const auto index = static_cast<u32>(accumulators.size());
  accumulators.push_back({variant, rows, cols, now()});
  moves.push_back({.kind = Move::Kind::product,
                   .instruction = first.instruction,
                   .warp = first.warp,
                   .accumulator = index});
  bytes += sizeof(Accumulator) + sizeof(Move);
  return index;
}

}  // namespace tcsim::sim::products
