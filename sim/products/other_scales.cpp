#include <fmt/format.h>

#include "ref/mma/tmem.h"
#include "sim/products/repairs.h"

namespace tcsim::sim::products {
namespace {

/// The position of the first scale if the operand were read from `tmem`. Empty unless all the
/// scales then come from one buffer, with their lines at the distances in `pattern`. An empty
/// `pattern` is filled in.
std::optional<Position> first_scale(AddressTables& tables, const MmaOperand& operand, u64 tmem,
                                    Terms& pattern) {
  const Follower follower(tables.trace());
  const auto at = [&](int line, int k) {
    return tables.position_of(follower.from_operand(operand, {{}, tmem}, line, k));
  };
  const Position first = at(0, 0);
  const Source source = tables.source_of(first);
  if (!source || source.is_result()) return std::nullopt;
  Terms steps;
  for (int line = 0; line < operand.lines; ++line) {
    steps.push_back(at(line, 0) - first);
    if (!source.holds(at(line, operand.depth - 1)) ||
        (!pattern.empty() && pattern[line] != steps.back()) ||
        (std::has_single_bit(static_cast<u32>(line)) && steps.back() <= 0))
      return std::nullopt;
  }
  pattern = std::move(steps);
  return first;
}

std::vector<Change> other_columns(AddressTables& tables, const Contraction& contraction,
                                  const Spot& spot) {
  constexpr int kReach = 32;  // How many TMEM columns to search on either side.
  const Role other = spot.role == Role::scale_a ? Role::scale_b : Role::scale_a;
  std::map<const MmaOperand*, u64> places;
  Change change{.role = spot.role, .products = products_of(contraction)};
  for (const Chain& chain : contraction.chains) {
    std::set<Position> taken;
    for (const AddressTable* table : chain.tables[other])
      taken.insert(table->positions.begin(), table->positions.end());
    Position last = 0;
    Terms pattern;
    for (const Mma* step : chain.steps) {
      const MmaOperand& operand = *step->operands[spot.role];
      const int id = static_cast<int>((*operand.places)[0] % 32 / 8);
      std::optional<std::tuple<Position, int, int>> best;  // The position, its distance, its byte.
      for (int byte = -4 * kReach; byte < 4 * kReach; byte += operand.depth) {
        Terms steps = pattern;
        const auto first =
            first_scale(tables, operand, operand.reading.tmem + 8 * (byte - id), steps);
        if (!first || *first <= last || taken.contains(*first) ||
            (last != 0 && !tables.source_of(last).holds(*first)))
          continue;
        const std::tuple candidate(*first, std::abs(byte - id), byte);
        best = std::min(best.value_or(candidate), candidate);
      }
      if (!best) return {};
      const int byte = std::get<2>(*best);
      places[&operand] = operand.reading.tmem + 8 * (byte - id);
      last = first_scale(tables, operand, places[&operand], pattern).value_or(0) +
             8 * (operand.depth - 1);
      if (byte == id || !change.text.empty()) continue;
      const auto column = static_cast<int>(operand.reading.tmem / 32 % ref::kTmemColumns);
      std::vector<std::string> parts;
      if ((byte & 3) != id)
        parts.push_back(fmt::format("scale id {} in place of {}", byte & 3, id));
      if (byte >> 2 != 0)
        parts.push_back(fmt::format("the scales at TMEM column {} in place of {}",
                                    column + (byte >> 2), column));
      change.text = fmt::format("{}", fmt::join(parts, " and "));
      change.detail = fmt::format(
          "that is for MMA {} of the sum; each MMA takes the scales that follow the last one's",
          std::ranges::find(chain.steps, step) - chain.steps.begin() + 1);
    }
  }
  if (change.text.empty()) return {};
  change.edit = [places](const MmaOperand& operand, Reading& reading) {
    if (places.contains(&operand)) reading.tmem = places.at(&operand);
  };
  return {change};
}

/// Other strides for the tcgen05.cp, which copy 32 rows of scales.
std::vector<Change> other_copies(const Trace& trace, const Contraction& contraction,
                                 const Spot& spot) {
  std::set<u32> copies;
  for (const Chain& chain : contraction.chains) {
    for (Spot each{&chain, spot.role}; each.step() < std::ssize(chain.tables[spot.role]);
         each.column += chain.tables[spot.role][0]->depth) {
      for (each.line = 0; each.line < each.table().lines; each.line += 32) {
        const std::vector<Hop> hops = hops_to(trace, each);
        if (!hops.empty() && trace.moves[hops[0].move].descriptor != 0) copies.insert(hops[0].move);
      }
    }
  }
  std::vector<Change> changes;
  for (u32 stride = 128; stride <= 1024 && !copies.empty(); stride *= 2) {
    Change change{.role = spot.role, .products = products_of(contraction)};
    for (const u32 time : copies) {
      const Move& move = trace.moves[time];
      const u32 given = ref::MatrixDescriptor::from_wgmma(move.descriptor).stride;
      for (u32 lane = 0; lane < move.pieces.size() && given != stride; ++lane)
        change.sources[{time, lane}] =
            move.pieces[lane].from + lane % 32 / 8 * (u64{stride} - given);
      if (given != stride)
        change.text = fmt::format("SBO = {} in place of {} at the {}", stride, given,
                                  move.instruction->mnemonic);
    }
    if (!change.text.empty()) changes.push_back(std::move(change));
  }
  return changes;
}

}  // namespace

std::vector<Change> other_scales(AddressTables& tables, const Contraction& contraction,
                                 const Spot& spot) {
  if (!spot.operand()->words.empty()) return {};
  std::vector<Change> changes = other_columns(tables, contraction, spot);
  std::ranges::move(other_copies(tables.trace(), contraction, spot), std::back_inserter(changes));
  return changes;
}

}  // namespace tcsim::sim::products
