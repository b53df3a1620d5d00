#include "sim/products/label_rules.h"

namespace tcsim::sim::products {
namespace {

using flow::Dependence;

/// The label of bits that keep their values. Part of a byte counts as unpacked from a bit field.
Label moved(const flow::ResultByte<Label>& result, const Dependence& from) {
  const Label label = result.source(from);
  return from.bits == 8 && from.bit % 8 == 0 ? label
                                             : label.plus_bits(from.bit % 8).with(kCombined);
}

/// The first label in an element. An element that is only partly data counts as combined.
Label element(const flow::ResultByte<Label>& result, const Dependence& from) {
  if (from.bits <= 32 && !result.registers[from.slot + (from.bit >> 5)]) return {};
  const int last = (from.bit % 8 + from.bits - 1) / 8;
  for (int byte = 0; byte <= last; ++byte) {
    if (const Label label = result.source(from, byte))
      return label.plus_bits(from.bit % 8)
          .with(byte == 0 && result.source(from, last) ? 0 : kCombined);
  }
  return {};
}

}  // namespace

Label LabelRules::derive(const flow::ResultByte<Label>& result) {
  const Operation operation = result.instruction.operation;
  Label merged;
  for (const Dependence& from : result.dependences) {
    if (from.is_sign()) continue;
    if (from.kind == Dependence::Kind::rejected) {
      // A result that is masked by a constant keeps its place in the matrix.
      const Label other = result.source(from);
      if (!merged && (other.flags & kResult) != 0) return other.with(kMasked);
    } else if (from.is_copy() || flow::is_logic(operation)) {
      const Label label = moved(result, from).with(from.lane < 0 ? 0 : kShuffled);
      merged = merged ? combine(Operation::bitwise, merged, label) : label;
    } else if (operation == Operation::convert) {
      // Narrow weights are often stored in the order that the widening conversion wants them in.
      const bool widens = from.bits < result.instruction.types.front().element_bits();
      return from.kind == Dependence::Kind::converted
                 ? element(result, from).with(widens ? kCombined : kConverted)
                 : Label{};
    } else {
      const Operation part = operation != Operation::multiply_add ? operation
                             : from.position == 3                 ? Operation::add
                                                                  : Operation::multiply;
      const Label label = element(result, from);
      if (label) merged = (merged ? combine(part, merged, label) : label).with(kConverted);
    }
  }
  return merged;
}

/// A result outweighs an input, such as a bias; and an input outweighs a scalar.
Label LabelRules::combine(Operation operation, Label x, Label y) {
  if (!x || !y || x.is_same_element(y)) return x ? x : y;
  if (x.is_summary() || y.is_summary()) {
    if (y.is_summary() && (!x.is_summary() || y.move == Label::kSum)) std::swap(x, y);
    const bool goes_on =
        operation == Operation::extremum || (operation == Operation::add && x.move == Label::kSum);
    if (goes_on) absorb(follower_.from_label(y));
    return goes_on || y.is_summary() || (y.flags & kScalar) != 0 ? x : y;
  }
  const Origin first = follower_.from_label(x);
  const Origin second = follower_.from_label(y);
  if (first.kind == Origin::Kind::result && second.kind == first.kind)
    return merge_results(operation, first, second);
  if (first.kind != second.kind) return first.kind > second.kind ? x : y;
  if ((x.flags & kScalar) != (y.flags & kScalar)) return (x.flags & kScalar) != 0 ? y : x;
  return x.with(kCombined);
}

/// The same cell of two accumulators makes a sum of the two, or else one gates the other. Different
/// cells make a summary, as in a reduction along a row.
Label LabelRules::merge_results(Operation operation, Origin x, Origin y) {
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

void LabelRules::absorb(Origin origin) {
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

u32 LabelRules::sum_of(u32 first, u32 second) {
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
