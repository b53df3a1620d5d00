#include "sim/products/trace.h"

namespace tcsim::sim::products {

void Trace::add_write(Move move, u32 least_bytes) {
  const u32 time = now();
  bool leaves_chip = false;
  for (u32 index = 0; index < move.pieces.size(); ++index) {
    const Move::Piece& piece = move.pieces[index];
    if (!is_on_chip(piece.to)) {
      leaves_chip |= piece.to != 0;
      continue;
    }
    const u64 end = piece.to + std::max(piece.bytes, least_bytes);
    for (u64 at = piece.to; at < end; at += 16 - at % 16) {
      const u64 mask = low_bits(static_cast<int>(std::min<u64>(end - at, 16))) << at % 16;
      writes_[at / 16].push_back({{time, index}, static_cast<u16>(mask)});
      bytes += 2 * sizeof(Write);
    }
  }
  if (leaves_chip) outputs.push_back(time);
  bytes += sizeof move + std::span(move.pieces).size_bytes() + std::span(move.stored).size_bytes();
  moves.push_back(std::move(move));
}

u32 Trace::add_accumulator(const ref::Variant& variant, int rows, int cols, const Step& first) {
  const auto index = static_cast<u32>(accumulators.size());
  accumulators.push_back({variant, rows, cols, now()});
  moves.push_back({.kind = Move::Kind::product,
                   .instruction = first.instruction,
                   .warp = first.warp,
                   .accumulator = index});
  bytes += sizeof(Accumulator) + sizeof(Move);
  return index;
}

std::optional<Writer> Trace::writer_of(u64 address, u32 time) const {
  if (address / 16 != last_chunk_) {
    const auto found = writes_.find(address / 16);
    if (found == writes_.end()) return std::nullopt;
    last_chunk_ = found->first;
    last_writes_ = &found->second;
  }
  auto write = std::ranges::partition_point(
      *last_writes_, [&](const Write& each) { return each.writer.move < time; });
  while (write != last_writes_->begin()) {
    if (((--write)->bytes >> address % 16 & 1) != 0) return write->writer;
  }
  return std::nullopt;
}

}  // namespace tcsim::sim::products
