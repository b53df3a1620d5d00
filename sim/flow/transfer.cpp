#include "sim/flow/transfer.h"

#include "ref/mma/matrix_move.h"
#include "sim/machine/cluster.h"

namespace tcsim::sim::flow {

u64 thread_address(const Warp& warp, int lane, u64 address) {
  if (address - window_of(Space::local) >= kWindowBytes) return address;
  return address + (warp.cluster().index_of(warp) * kWarpSize + lane) * ir::kMostLocalBytes;
}

const ir::Function& current_function(Warp& warp, int lane) {
  const std::vector<Frame>& frames = warp.stacks[lane].frames;
  return frames.empty() ? warp.program().kernel() : *frames.back().callee;
}

u64 frame_address(Warp& warp, int lane, const ir::ValueLocation& location) {
  return window_of(Space::local) + warp[current_function(warp, lane).frame][lane] + location.offset;
}

Transfer::Transfer(const AccessEvent& event)
    : actor(event.actor), addresses(std::bit_width(event.actor.lanes)) {
  // The event has joined the ranges of adjacent lanes.
  u64 total = 0;
  for (const Range& range : event.ranges) total += range.bytes;
  bytes = static_cast<u32>(total / std::popcount(actor.lanes));
  LaneMask rest = actor.lanes;
  for (const Range& range : event.ranges) {
    for (u64 at = 0; at < range.bytes && rest != 0; at += bytes, rest &= rest - 1) {
      const int lane = std::countr_zero(rest);
      addresses[lane] = thread_address(*actor.warp, lane, range.address + at);
    }
  }

  // st.bulk and try_cancel store no register, and an st with `_` comes element by element.
  const ir::Instruction& in = actor.instruction();
  if (!is_load_or_store(in.operation) || bytes != in.memory.bytes || in.operands.empty()) return;
  const bool is_atom = in.operation == Operation::atomic;
  if (is_atom || event.kind == AccessKind::read) loaded = in.operand(0);
  if (event.kind != AccessKind::read) stored = in.operand(in.memory.compares ? 3 : is_atom ? 2 : 1);
  if (!stored.empty() && stored[0].role == ir::Operand::Role::address) stored = {};
  if (const auto* move = std::get_if<const ref::MatrixMove*>(&in.form)) {
    actor.lanes = kAllLanes;
    lay_out_by_row((*move)->fragment, (*move)->memory_bits);
  } else if (!in.types.empty()) {
    const bool has_result = std::ranges::any_of(loaded, &ir::Operand::is_register);
    lay_out_by_lane(in.types.back().bytes(), has_result ? loaded : stored);
  }
}

Transfer::Transfer(const TmemEvent& event) : actor(event.actor) {
  const ir::Instruction& in = actor.instruction();
  const ref::Fragment& fragment = event.fragment;
  const auto add_piece = [&](ref::Cell cell) {
    addresses.push_back(cell_address(actor.warp->cta().rank, ref::tmem_index(event.first + cell)));
  };
  actor.lanes = kAllLanes;
  if (!event.kept_columns.empty()) {
    // Each value of a .spcompress is a piece, since each lane keeps other columns.
    loaded = in.operand(1);
    const int words = static_cast<int>(event.kept_columns.size()) / kWarpSize;
    for (int i = 0; i < kWarpSize * words; ++i) add_piece({i / words, event.kept_columns[i]});
    for (int lane = 0; lane < kWarpSize; ++lane) lane_offsets_[lane].piece = lane * words;
    for (int bit = 0; bit < 32 * words; bit += 8) byte_offsets_.push_back({bit / 32, bit % 32});
    return;
  }
  if (in.operation == Operation::tmem_load) {
    loaded = in.operand(0);
    for (int row = 0; row < kWarpSize; ++row) add_piece(ref::down(row));
    lay_out_by_row(fragment, 32);
    return;
  }
  // A store leaves the gaps in its rows alone, so its pieces are each lane's runs of adjacent
  // cells.
  stored = in.operand(in.operand_count - 1);
  int run = 1;
  while (fragment.element_bits == 32 && run < fragment.values() &&
         fragment.cell(0, run) == ref::right(run))
    run *= 2;
  const int run_bits = run * fragment.element_bits;
  bytes = run_bits / 8;
  for (int lane = 0; lane < kWarpSize; ++lane) {
    lane_offsets_[lane].piece = static_cast<int>(addresses.size());
    for (int value = 0; value < fragment.values(); value += run)
      add_piece(fragment.cell(lane, value));
  }
  for (int bit = 0; bit < 32 * fragment.words(); bit += 8)
    byte_offsets_.push_back({bit / run_bits, bit % run_bits});
}

Transfer::Transfer(Warp& warp, const Actor& call, const ir::ValueLocation& location)
    : actor(call), addresses(std::bit_width(call.lanes)), bytes(location.bytes) {
  for_lanes(call.lanes, [&](int lane) {
    addresses[lane] = thread_address(warp, lane, frame_address(warp, lane, location));
  });
  const auto size = static_cast<int>(bytes);
  lay_out_by_lane(size, std::array{ir::Operand{.bits = 8 * size}});
}

/// Each lane has one piece, in which the elements of `items` lie side by side.
void Transfer::lay_out_by_lane(int element_bytes, std::span<const ir::Operand> items) {
  for (int lane = 0; lane < kWarpSize; ++lane) lane_offsets_[lane].piece = lane;
  byte_offsets_.reserve(4 * items.size());
  for (int first = 0; const ir::Operand& item : items) {
    for (int byte = 0; byte < 4 * item.words(); ++byte)
      byte_offsets_.push_back({byte < element_bytes ? 0 : -1, 8 * (first + byte)});
    first += element_bytes;
  }
}

/// Each row of the fragment is one piece, in which an element takes `memory_bits`.
void Transfer::lay_out_by_row(const ref::Fragment& fragment, int memory_bits) {
  const auto offset = [&](int lane, int bit) {
    const ref::Cell cell = fragment.cell(lane, bit / fragment.element_bits);
    return Offset{cell.row, cell.col * memory_bits + bit % fragment.element_bits};
  };
  // The offset of a lane or a byte is the sum of the offsets of the bits in its number.
  for (int lane = 1; lane < kWarpSize; ++lane) {
    const int low = lane & -lane;
    lane_offsets_[lane] =
        low == lane ? offset(lane, 0) : lane_offsets_[low] + lane_offsets_[lane - low];
  }
  byte_offsets_.resize(4 * fragment.words());
  for (int byte = 1; byte < register_bytes(); ++byte) {
    const int low = byte & -byte;
    byte_offsets_[byte] =
        low == byte ? offset(0, 8 * byte) : byte_offsets_[low] + byte_offsets_[byte - low];
  }
}

}  // namespace tcsim::sim::flow
