#include "sim/products/label_rules.h"

namespace tcsim::sim::products {
namespace {

using flow::Dependence;

/// The label of at most eight bits that keep their values, but may move within their byte.
Label field(const flow::ResultByte<Label>& result, const Dependence& from) {
  const int skipped = from.bit % 8;
  const Label low = result.source(from);
  if (from.bits == 8 && skipped == 0) return low;
  const Label high = skipped + from.bits > 8 ? result.source(from, 1) : Label();
  const auto data_of = [](Label byte) { return byte ? ~u32{byte.gaps} & 0xff : 0; };
  const u32 kept = (data_of(low) | data_of(high) << 8) & ((1U << from.bits) - 1) << skipped;
  if (kept == 0) return {};
  const int lowest = std::countr_zero(kept);
  Label label = lowest < 8 ? low : high;
  label = label.plus_bits(lowest % 8 - std::countr_zero(data_of(label)));
  label.gaps = ~(kept >> skipped << from.shift) & 0xff;
  if (label.has(kResult | kConverted)) return label;
  return label.with(label.gaps == 0 ? kUnpacked : kUnpacked | kMasked);
}

/// The first label in an element that arithmetic reads.
Label element(const flow::ResultByte<Label>& result, const Dependence& from) {
  if (from.bits <= 32 && !result.registers[from.slot + (from.bit >> 5)]) return {};
  Label first = from.bits < 8 ? field(result, from) : result.source(from);
  const int last = (from.bits - 1) / 8;
  if (last != 0 && (!first || first.gaps != 0 || !result.source(from, last))) {
    int fields = 0;
    for (int byte = last; byte >= 0; --byte) {
      const Label label = result.source(from, byte);
      if (!label) continue;
      first = label;
      fields += byte == 0 || label.gaps != 0 || !result.source(from, byte - 1) ? 1 : 0;
    }
    // Integer arithmetic can work on several fields of a word at once.
    first = first.with(fields > 1 ? kMerged : first.has(kConverted) ? 0 : kUnpacked);
  }
  first.gaps = 0;
  return first;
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
      const Origin origin = follower_.from_label(other);
      if (origin.kind != Origin::Kind::result) continue;
      trace_.accumulators[origin.accumulator()].is_let_go = true;
      if (!merged) return other.with(kMasked);
    } else if (operation == Operation::bit_and && from.bit == 13 && from.bits == 3) {
      // Clearing the low 13 bits converts an f32 to tf32.
      return element(result, {.slot = from.slot, .bits = 32}).with(kConverted);
    } else if (from.is_copy() || flow::is_logic(operation)) {
      // A prmt whose selector is data looks a value up in a table.
      const bool looks_up = operation == Operation::permute_bytes &&
                            result.registers.has_labels(result.instruction.operands.back());
      const Label label = field(result, from).with(looks_up ? kIndexed : 0);
      merged = merged ? combine(Operation::bitwise, merged, label) : label;
    } else if (operation == Operation::convert) {
      const bool widens =
          from.bits <= 8 && from.bits < result.instruction.types.front().element_bits();
      return from.kind == Dependence::Kind::converted
                 ? element(result, from).with(widens ? kUnpacked | kConverted : kConverted)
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
    return goes_on || y.is_summary() || y.has(kScalar) ? x : y;
  }
  // Logic that joins nearby fields of one load reassembles a number, such as an fp4 as a bf16.
  if (operation == Operation::bitwise && x.move == y.move && x.piece == y.piece &&
      (x.gaps | y.gaps) == 0xff && x.has(kUnpacked) && std::abs(x.bit - y.bit) < 4)
    return x.bit < y.bit ? x : y;
  const Origin first = follower_.from_label(x);
  const Origin second = follower_.from_label(y);
  if (first.kind == Origin::Kind::result && second.kind == first.kind)
    return merge_results(operation, first, second);
  if (first.kind != second.kind) return first.kind > second.kind ? x : y;
  if (x.has(kScalar) != y.has(kScalar)) return x.has(kScalar) ? y : x;
  return merge_inputs(x, first, y, second);
}

/// Of two inputs, the one that is combined far less often is the element, and the other its scale
/// or its zero point.
Label LabelRules::merge_inputs(Label x, Origin of_x, Label y, Origin of_y) {
  constexpr u32 kFarLess = 3;
  const auto count = [&](Origin origin) {
    if ((origin.flags & kMerged) != 0) return u32{0};
    if (reuse_.empty() && trace_.reuse[origin.at]++ == 0) trace_.bytes += 4 * sizeof(u64);
    const auto known = reuse_.find(origin.at);
    return known == reuse_.end() ? 0 : known->second;
  };
  const u32 first = count(of_x);
  const u32 second = count(of_y);
  if (first != 0 && kFarLess * first <= second) return x;
  if (second != 0 && kFarLess * second <= first) return y;
  return (first == 0 && second != 0 ? y : x).with(kMerged);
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
    return Label(operation == Operation::extremum ? Label::kMaximum : Label::kSum);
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
  return Label(trace_.accumulators[merged].move, x.col(), x.row(), x.flags | kResult);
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
