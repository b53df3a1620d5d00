#include <fmt/format.h>

#include "ref/mma/tmem.h"
#include "sim/products/repairs.h"

namespace tcsim::sim::products {
namespace {

/// The first position of a panel of scales that is read from another place in TMEM, if all of it is
/// from one buffer and its lines have the steps of `pattern`, which is filled in if it is empty.
std::optional<Position> first_scale(Sheets& sheets, const Panel& panel, u64 tmem, Terms& pattern) {
  const Follower follower(sheets.trace());
  const auto at = [&](int line, int k) {
    return sheets.position_of(follower.from_panel(panel, {{}, tmem}, line, k));
  };
  const Position first = at(0, 0);
  const Source source = sheets.source_of(first);
  if (!source || source.is_result()) return std::nullopt;
  Terms steps;
  for (int line = 0; line < panel.lines; ++line) {
    steps.push_back(at(line, 0) - first);
    if (!source.holds(at(line, panel.depth - 1)) ||
        (!pattern.empty() && pattern[line] != steps.back()) ||
        (std::has_single_bit(static_cast<u32>(line)) && steps.back() <= 0))
      return std::nullopt;
  }
  pattern = std::move(steps);
  return first;
}

std::vector<Change> other_columns(Sheets& sheets, const Contraction& contraction,
                                  const Spot& spot) {
  constexpr int kReach = 32;  // Columns.
  const Role other = spot.role == Role::scale_a ? Role::scale_b : Role::scale_a;
  std::map<const Panel*, u64> places;
  Change change{.role = spot.role, .products = products_of(contraction)};
  for (const Chain& chain : contraction.chains) {
    std::set<Position> taken;
    for (const Sheet* sheet : chain.sheets[other])
      taken.insert(sheet->positions.begin(), sheet->positions.end());
    Position last = 0;
    Terms pattern;
    for (const Step* step : chain.steps) {
      const Panel& panel = *step->panels[spot.role];
      const int id = static_cast<int>((*panel.places)[0] % 32 / 8);
      std::optional<std::tuple<Position, int, int>> best;  // The position, its distance, its byte.
      for (int byte = -4 * kReach; byte < 4 * kReach; byte += panel.depth) {
        Terms steps = pattern;
        const auto first = first_scale(sheets, panel, panel.reading.tmem + 8 * (byte - id), steps);
        if (!first || *first <= last || taken.contains(*first) ||
            (last != 0 && !sheets.source_of(last).holds(*first)))
          continue;
        const std::tuple candidate(*first, std::abs(byte - id), byte);
        best = std::min(best.value_or(candidate), candidate);
      }
      if (!best) return {};
      const int byte = std::get<2>(*best);
      places[&panel] = panel.reading.tmem + 8 * (byte - id);
      last =
          first_scale(sheets, panel, places[&panel], pattern).value_or(0) + 8 * (panel.depth - 1);
      if (byte == id || !change.text.empty()) continue;
      const auto column = static_cast<int>(panel.reading.tmem / 32 % ref::kTmemColumns);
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
  change.edit = [places](const Panel& panel, Reading& reading) {
    if (places.contains(&panel)) reading.tmem = places.at(&panel);
  };
  return {change};
}

/// Other strides for the tcgen05.cp, which copy 32 rows of scales.
std::vector<Change> other_copies(const Trace& trace, const Contraction& contraction,
                                 const Spot& spot) {
  std::set<u32> copies;
  for (const Chain& chain : contraction.chains) {
    for (Spot each{&chain, spot.role}; each.step() < std::ssize(chain.sheets[spot.role]);
         each.column += chain.sheets[spot.role][0]->depth) {
      for (each.line = 0; each.line < each.sheet().lines; each.line += 32) {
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

std::vector<Change> other_scales(Sheets& sheets, const Contraction& contraction, const Spot& spot) {
  if (!spot.panel()->words.empty()) return {};
  std::vector<Change> changes = other_columns(sheets, contraction, spot);
  std::ranges::move(other_copies(sheets.trace(), contraction, spot), std::back_inserter(changes));
  return changes;
}

}  // namespace tcsim::sim::products
