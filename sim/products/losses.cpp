#include "sim/products/losses.h"

#include <fmt/format.h>

namespace tcsim::sim::products {
namespace {

bool is_multiplied(AddressTables& tables, Position at) {
  return std::ranges::any_of(tables.trace().operands, [&](const MmaOperand& operand) {
    return contains(tables.of(operand).positions, at);
  });
}

Position position_of(Origin origin) {
  return origin.kind == Origin::Kind::input ? static_cast<Position>(origin.at) : kHole;
}

/// The line and the k of an element of a plain matrix, from its offset.
std::pair<Position, Position> line_and_k(Contraction::Strides strides, Position offset) {
  const auto [least, most] = std::minmax(strides.line, strides.column);
  const Position major = offset / most;
  const Position minor = offset % most / least;
  return strides.line == most ? std::pair(major, minor) : std::pair(minor, major);
}

/// The elements of a plain factor that were copied to shared memory, by their row and their k.
class FetchedFactor {
 public:
  struct Element {
    Position line, k, position;
    u32 move;
  };

  FetchedFactor(AddressTables& tables, const Contraction& all, Role role)
      : tables_(tables), source_(all.sources[role]), strides_(all.strides(role)) {
    const Spot first = first_spot(all.chains[0], role);
    if (strides_.line == 0 || strides_.column == 0 || strides_.line == strides_.column) return;
    first_line = coordinates(first.position()).line;
    for (const Chain& chain : all.chains) {
      const Spot own = first_spot(chain, role);
      for (int line = 0; line < own.table().lines; ++line)
        add(own.table().at(line, own.k()), &Element::line, lines);
    }
    const Follower follower(tables.trace());
    for (const Mma* step : tables.steps_of(first.chain->accumulator)) {
      const MmaOperand& operand = *step->operands[role];
      for (int k = 0; k < operand.depth && first.line < operand.lines; ++k)
        add(position_of(follower.from_operand(operand, operand.reading, first.line, k)),
            &Element::k, ks);
    }
    if (!ks.empty()) add_unused(follower);
  }

  Position first_line = 0;
  std::set<Position> lines, ks;  ///< Those that the product uses.
  /// One fetched element for each other line, and for each later k.
  std::map<Position, Element> other_lines, other_ks;

 private:
  Element coordinates(Position at, u32 move = 0) const {
    const auto [line, k] = line_and_k(strides_, at - source_.first);
    return {line, k, at, move};
  }

  void add(Position at, Position Element::*index, std::set<Position>& used) const {
    if (source_.holds(at)) used.insert(coordinates(at).*index);
  }

  /// Looks at the first element of each 16 bytes that were written to shared memory.
  void add_unused(const Follower& follower) {
    const std::vector<Move>& moves = tables_.trace().moves;
    for (u32 time = 1; time < moves.size(); ++time) {
      const Move& move = moves[time];
      if (move.kind == Move::Kind::load || move.pieces.empty() || !is_shared(move.pieces[0].to))
        continue;
      for (u32 piece = 0; piece < move.pieces.size(); ++piece) {
        for (u32 byte = 0; byte < move.pieces[piece].bytes; byte += 16) {
          const Position at = position_of(follower.from_write({time, piece}, byte));
          if (!source_.holds(at)) break;
          const Element element = coordinates(at, time);
          if (element.line == first_line && element.k > *ks.begin() && !ks.contains(element.k))
            other_ks.try_emplace(element.k - *ks.begin(), element);
          if (!lines.contains(element.line) && ks.contains(element.k))
            other_lines.try_emplace(element.line, element);
        }
      }
    }
  }

  AddressTables& tables_;
  Source source_;
  Contraction::Strides strides_;
};

/// The last move that stored to a position of global memory, and the origin of what it stored.
std::optional<std::pair<u32, Origin>> last_store(const Trace& trace, Position at) {
  for (auto time = trace.outputs.rbegin(); time != trace.outputs.rend(); ++time) {
    for (u32 index = 0; const Move::Piece& piece : trace.moves[*time].pieces) {
      const Writer writer{*time, index++};
      if (const u64 byte = at / 8 - piece.to; byte < piece.bytes)
        return std::pair(*time, Follower(trace).from_write(writer, static_cast<u32>(byte)));
    }
  }
  return std::nullopt;
}

/// How far the tiles of an MMA lie from those of a chain's first step.
struct Shift {
  Position m = 0, n = 0, k = 0;

  bool operator==(const Shift&) const = default;
};

/// Measures shifts from a chain whose first step has plain matrices.
class ShiftGauge {
 public:
  ShiftGauge(const Trace& trace, const Chain& chain)
      : follower_(trace), spots_{first_spot(chain, Role::a), first_spot(chain, Role::b)} {
    for (std::size_t i = 0; i < spots_.size(); ++i) {
      const Spot& spot = spots_.at(i);
      const AddressTable& table = spot.table();
      Terms column, line;
      for (int each = 0; each < table.lines; ++each) column.push_back(table.at(each, spot.k()));
      for (int each = 0; each < table.depth; ++each) line.push_back(table.at(spot.line, each));
      for (Terms* terms : {&column, &line}) std::erase(*terms, kHole);
      strides_.at(i) = {stride_of(column), stride_of(line)};
    }
  }

  /// Nothing if the MMA has other matrices, or if its A and B move differently along k.
  std::optional<Shift> of(const Mma& step) const {
    const auto a = moved(0, *step.operands[Role::a]);
    const auto b = moved(1, *step.operands[Role::b]);
    if (!a || !b || a->second != b->second) return std::nullopt;
    return Shift{a->first, b->first, a->second};
  }

 private:
  std::optional<std::pair<Position, Position>> moved(int index, const MmaOperand& operand) const {
    const Spot& spot = spots_.at(index);
    const Contraction::Strides strides = strides_.at(index);
    const Source source = spot.table().source;
    if (strides.line == 0 || strides.column == 0 || strides.line == strides.column ||
        operand.lines != spot.table().lines || operand.depth != spot.table().depth)
      return std::nullopt;
    const Position at =
        position_of(follower_.from_operand(operand, operand.reading, spot.line, spot.k()));
    if (!source.holds(at)) return std::nullopt;
    const auto from = line_and_k(strides, spot.position() - source.first);
    const auto to = line_and_k(strides, at - source.first);
    return std::pair(to.first - from.first, to.second - from.second);
  }

  Follower follower_;
  std::array<Spot, 2> spots_;
  std::array<Contraction::Strides, 2> strides_{};
};

/// A sum that starts again at its first k with other rows or columns, whose outputs then get both
/// sums, or no result at all.
std::optional<Loss> joined_sums(const Trace& trace, const Contraction& all) {
  const Chain& chain = all.chains[all.breaks[0].chain];
  const ShiftGauge gauge(trace, chain);
  const Spot output = first_spot(chain, Role::output);
  const Contraction::Strides strides = all.strides(Role::output);
  for (const Mma& step : trace.accumulators[chain.accumulator].steps) {
    const Shift shift = gauge.of(step).value_or(Shift{});
    if (shift.k != 0 || shift == Shift{}) continue;
    const Position place = output.position() + shift.m * strides.line + shift.n * strides.column;
    const auto store = place != output.position() ? last_store(trace, place) : std::nullopt;
    if (!store) break;
    const Origin stored = store->second;
    const bool is_result = stored.kind == Origin::Kind::result;
    if (is_result ? stored.accumulator() != chain.accumulator || stored.row() != output.line ||
                        stored.col() != output.column
                  : stored.kind != Origin::Kind::constant)
      break;
    return Loss{"layout/joined-sums",
                fmt::format("it also takes the tile that lies {} rows and {} columns further on",
                            shift.m, shift.n),
                is_result ? "clear the accumulator before each output tile"
                          : "two MMAs name the same accumulator, and another is left out",
                output,
                {{store->first, is_result ? "stores the same sum for that tile"
                                          : "stores no MMA's result for that tile"}}};
  }
  return std::nullopt;
}

/// Whether the trace has additions in shared memory, whose terms are not followed.
bool adds_on_chip(const Trace& trace) {
  return std::ranges::any_of(trace.moves, [](const Move& move) {
    return !move.pieces.empty() && move.instruction->memory.access == AccessKind::atomic &&
           std::ranges::any_of(move.pieces, [](const auto& piece) { return is_shared(piece.to); });
  });
}

/// A sum that nothing uses, of the same rows and columns as a stored one, but of other values of k.
std::optional<Loss> dropped_sum(AddressTables& tables, const Contraction& contraction,
                                std::span<const Contraction> all) {
  constexpr int kMostSums = 64;
  const Trace& trace = tables.trace();
  std::unordered_set<const Mma*> used;
  for (const Contraction& each : all) {
    for (const Chain& chain : each.chains) {
      for (const Mma* step : tables.steps_of(chain.accumulator)) used.insert(step);
    }
  }
  for (u32 index = 0; index < trace.accumulators.size(); ++index) {
    const Accumulator& each = trace.accumulators[index];
    if (!each.is_let_go && each.absorbed.rows.none() && each.variant.c == each.variant.d) continue;
    for (const Mma* step : tables.steps_of(index)) used.insert(step);
  }
  for (int count = 0; const Accumulator& each : trace.accumulators) {
    if (each.steps.empty() || used.contains(each.steps.data())) continue;
    if (++count > kMostSums) break;
    for (const Chain& chain : contraction.chains) {
      // A trace that was cut does not show what becomes of its latest sums.
      if (!trace.is_whole && each.move > trace.accumulators[chain.accumulator].move) continue;
      const ShiftGauge gauge(trace, chain);
      const Shift shift = gauge.of(each.steps[0]).value_or(Shift{});
      const auto is_twin = [&](const Mma* step) { return gauge.of(*step) == shift; };
      if (shift.m != 0 || shift.n != 0 || shift.k == 0 || std::ranges::any_of(used, is_twin) ||
          adds_on_chip(trace))
        continue;
      // A recurrence may take one more step after it has stored its last state.
      const Spot output = first_spot(chain, Role::output);
      if (each.steps.back().time > hops_to(trace, output).at(0).move) continue;
      return Loss{
          "layout/dropped-sum",
          fmt::format("no output gets the products that start {} values of k {} the stored ones",
                      std::abs(shift.k), shift.k < 0 ? "before" : "after"),
          each.steps[0].warp == chain.steps[0]->warp
              ? "the accumulator is cleared within the loop over k; only the first MMA of a tile "
                "may start from zero"
              : "that warp's partial sum is not added to the others",
          output,
          {{each.move, "starts the sum that is dropped"}}};
    }
  }
  return std::nullopt;
}

/// A fetched row whose output is stored without it, or is left out by the launch's only cluster.
std::optional<Loss> lost_line(AddressTables& tables, const Contraction& all, Role role,
                              const FetchedFactor& factor, bool is_only_cluster) {
  const Spot spot = first_spot(all.chains[0], role);
  const Spot output = first_spot(all.chains[0], Role::output);
  const Contraction::Strides strides = all.strides(Role::output);
  if (factor.other_lines.empty() || spot.line != (role == Role::a ? output.line : output.column))
    return std::nullopt;
  const auto& [line, element] = *factor.other_lines.begin();
  const Position place = output.position() + (line - factor.first_line) *
                                                 (role == Role::a ? strides.line : strides.column);
  const auto store = last_store(tables.trace(), place);
  const bool is_row_end =
      strides.line != 0 && strides.column != 0 &&
      (role == Role::a) == (strides.line < strides.column) &&
      std::abs(place - output.position()) >= std::max(strides.line, strides.column);
  if (is_row_end || !all.sources[Role::output].holds(place) ||
      (store ? store->second.kind == Origin::Kind::result : !is_only_cluster) ||
      is_multiplied(tables, element.position))
    return std::nullopt;
  const std::string_view noun = role == Role::a ? "row" : "column";
  Loss loss{"layout/unused",
            fmt::format("no MMA reads {0} {1} of {2}, and that {0} of D is {3}", noun, line,
                        name(role), store ? "stored without a result" : "never stored"),
            fmt::format("the MMAs take {} {}s of the tile; check the bounds of their loops",
                        factor.lines.size(), noun),
            spot,
            {{element.move, fmt::format("fetches {} {}", noun, line)}}};
  if (store) loss.moves.emplace_back(store->first, "stores no MMA's result for it");
  return loss;
}

}  // namespace

Terms distinct_elements(const Contraction& contraction, Role role) {
  std::set<const AddressTable*> tables;
  Terms all;
  for (const Chain& chain : contraction.chains) {
    for (const AddressTable* table : chain.tables[role]) {
      if (tables.insert(table).second)
        std::ranges::copy_if(table->positions, std::back_inserter(all),
                             [&](Position at) { return contraction.sources[role].holds(at); });
    }
  }
  std::ranges::sort(all);
  all.erase(std::unique(all.begin(), all.end()), all.end());
  return all;
}

bool overwrites(const Trace& trace, const Contraction& contraction) {
  std::size_t stored = 0;
  for (const Chain& chain : contraction.chains)
    stored += std::ranges::count_if(chain.tables[Role::output][0]->positions,
                                    [](Position at) { return at >= 0; });
  return !adds_to_memory(trace, contraction.chains[0]) &&
         distinct_elements(contraction, Role::output).size() < stored;
}

bool drops_results(AddressTables& tables, const Contraction& contraction) {
  const Trace& trace = tables.trace();
  std::set<const Mma*> stored;
  for (const Chain& chain : contraction.chains) {
    stored.insert(chain.steps[0]);
    const AddressTable& output = *chain.tables[Role::output][0];
    if (trace.accumulators[chain.accumulator].absorbed.rows.any()) return false;
    for (int cell = 0; cell < output.lines * output.depth; ++cell) {
      if (output.positions[cell] == kHole &&
          chain.tables[Role::a][0]->at(cell / output.depth, 0) >= 0 &&
          chain.tables[Role::b][0]->at(cell % output.depth, 0) >= 0)
        return true;
    }
  }
  const Spot first = first_spot(contraction.chains[0], Role::output);
  const u32 first_store = hops_to(trace, first).at(0).move;
  return std::ranges::any_of(trace.accumulators, [&](const Accumulator& each) {
    const auto is_real = [&](Role role) {
      return tables.of(*each.steps[0].operands[role]).source == contraction.sources[role];
    };
    return each.steps.size() >= first.chain->steps.size() && each.move < first_store &&
           !stored.contains(each.steps.data()) && each.absorbed.rows.none() && is_real(Role::a) &&
           is_real(Role::b);
  });
}

bool repeats_some_products(const AddressTables& tables, const Contraction& contraction,
                           const Break& found) {
  const Chain& chain = contraction.chains[found.chain];
  const std::optional<Fit>& a = chain.fits[Role::a];
  const std::optional<Fit>& b = chain.fits[Role::b];
  if (found.roles[0] != Role::a || !found.along_k || !a || !b ||
      a->columns.size() != b->columns.size() || chain.steps.size() >= tables.most_steps() ||
      contraction.has_flag(Role::a, kConverted) || contraction.has_flag(Role::b, kConverted))
    return false;
  std::map<std::pair<Position, Position>, int> uses;
  for (std::size_t k = 0; k < a->columns.size(); ++k) {
    if (a->columns[k] != kUnknown) ++uses[{a->columns[k], b->columns[k]}];
  }
  return uses[{a->columns[found.column], b->columns[found.column]}] > 1 &&
         std::ranges::any_of(uses, [](const auto& use) { return use.second == 1; });
}

bool drops_fields(AddressTables& tables, const Contraction& contraction, const Spot& spot) {
  std::map<Position, int> uses;
  for_each_element(spot, [&](const Spot& each) { ++uses[each.position()]; });
  const auto most = std::ranges::max_element(uses, {}, [](const auto& use) { return use.second; });
  // What comes more often than twice is a scale.
  if (most == uses.end() || most->second != 2) return false;
  const Position field = stride_of(distinct_elements(contraction, spot.role));
  if (field % 8 == 0 && (field == 0 || contraction.has_flag(spot.role, kMasked))) return field != 0;
  const Position word = most->first / kWordBits * kWordBits;
  for (Position at = word + (most->first - word) % field; at < word + kWordBits; at += field) {
    if (!is_multiplied(tables, at)) return true;
  }
  return false;
}

std::optional<std::string> repeated_register(const Spot& spot) {
  if (!one_of(spot.role, {Role::a, Role::b})) return std::nullopt;
  const flow::ValueLabels<Label>& words = spot.operand()->words;
  const std::size_t each = ceil_div(spot.operand()->bits, 32);
  for (std::size_t second = each; second < words.size(); second += each) {
    for (std::size_t first = 0; first < second && words[second]; first += each) {
      bool is_same = true;
      for (int lane = 0; lane < kWarpSize; ++lane)
        is_same &= words[first][lane] == words[second][lane];
      if (is_same)
        return fmt::format(
            "registers {} and {} of {}'s operand list, counted from 0, hold the same data",
            first / each, second / each, name(spot.role));
    }
  }
  return std::nullopt;
}

std::optional<Loss> find_loss(AddressTables& tables, const Contraction& contraction,
                              std::span<const Contraction> all, bool is_only_cluster) {
  const Trace& trace = tables.trace();
  for (const Role role : {Role::a, Role::b}) {
    if (!contraction.sources[role]) return std::nullopt;
  }
  for (const Chain& chain : contraction.chains) {
    if (const auto& crossing = trace.accumulators[chain.accumulator].crossing) {
      return Loss{"layout/operand",
                  fmt::format("C[{},{}] is D[{},{}] of the MMA before", crossing->place.row,
                              crossing->place.col, crossing->given.row, crossing->given.col),
                  "the operand list of C or of D names one register twice, and leaves one out",
                  first_spot(chain, Role::output)};
    }
  }
  const Chain& chain = contraction.chains[0];
  if (!chain.is_stored || contraction.sources[Role::a].is_result() ||
      contraction.sources[Role::b].is_result())
    return std::nullopt;
  if (!contraction.breaks.empty()) return joined_sums(trace, contraction);
  if (auto loss = dropped_sum(tables, contraction, all); loss || !trace.is_whole) return loss;
  const FetchedFactor a(tables, contraction, Role::a);
  const FetchedFactor b(tables, contraction, Role::b);
  for (const auto& [role, factor] : {std::pair(Role::a, &a), {Role::b, &b}}) {
    if (auto loss = lost_line(tables, contraction, role, *factor, is_only_cluster)) return loss;
  }
  for (const auto& [k, element] : a.other_ks) {
    const auto partner = b.other_ks.find(k);
    if (partner == b.other_ks.end()) continue;
    const bool is_at_end = element.k > *a.ks.rbegin();
    if (is_multiplied(tables, element.position) || is_multiplied(tables, partner->second.position))
      break;
    return Loss{"layout/unused",
                fmt::format("k = {} is fetched for both A and B, and no MMA reads it", element.k),
                is_at_end
                    ? "the sum ends early; check the bound of the loop over k, and that the "
                      "pipeline's last stages are multiplied"
                    : "the sum skips a part of each tile; check the loop over k within a tile",
                first_spot(chain, Role::a, static_cast<int>(chain.steps.size()) - 1),
                {{element.move, "fetches it for A"}, {partner->second.move, "fetches it for B"}},
                is_at_end};
  }
  return std::nullopt;
}

}  // namespace tcsim::sim::products
