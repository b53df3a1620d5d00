#include "sim/products/result_merger.h"

namespace tcsim::sim::products {

Label ResultMerger::merge(Operation operation, Origin x, Origin y) {
  if (y.at < x.at) std::swap(x, y);
  const bool same_cell = x.row() == y.row() && x.col() == y.col();
  // A sum under a mask picks a row or a column out of several tiles.
  const bool reduces = operation == Operation::extremum ||
                       (operation == Operation::add && ((x.flags | y.flags) & kMasked) != 0);
  if (x.at != y.at && (!same_cell || reduces)) {
    absorb(x);
    absorb(y);
    return {operation == Operation::extremum ? Label::kMaximum : Label::kSum};
  }
  u32 merged = x.accumulator();
  Accumulator& first = trace_.accumulators[merged];
  const Accumulator& second = trace_.accumulators[y.accumulator()];
  if (x.at != y.at && (first.rows != second.rows || first.cols != second.cols)) {
    absorb(y);
  } else if (x.at != y.at && operation == Operation::add) {
    merged = sum_of(merged, y.accumulator());
  } else if (x.at != y.at) {
    first.gates.insert(y.accumulator());
  }
  return {trace_.accumulators[merged].move, static_cast<u16>(x.col()), static_cast<u8>(x.row()),
          static_cast<u8>(x.flags | kResult)};
}

void ResultMerger::absorb(Origin origin) {
  if (origin.kind != Origin::Kind::result || (origin.flags & kMasked) != 0) return;
  for (pending_ = {origin.accumulator()}; !pending_.empty();) {
    Accumulator& each = trace_.accumulators[pending_.back()];
    pending_.pop_back();
    if (each.absorbed.rows[origin.row()] && each.absorbed.cols[origin.col()]) continue;
    each.absorbed.rows.set(origin.row());
    each.absorbed.cols.set(origin.col());
    pending_.insert(pending_.end(), each.parts.begin(), each.parts.end());
  }
}

u32 ResultMerger::sum_of(u32 first, u32 second) {
  const auto [entry, added] = sums_.try_emplace({first, second});
  if (added) {
    const Accumulator& model = trace_.accumulators[first];
    const Move& move = trace_.moves[model.move];
    entry->second = trace_.add_accumulator(model.variant, model.rows, model.cols,
                                           {move.instruction, move.warp});
    trace_.accumulators.back().parts = {first, second};
  }
  return entry->second;
}

}  // namespace tcsim::sim::products
