#include "sim/products/meant_matrix.h"

#include <numeric>

#include "sim/products/uses.h"

namespace tcsim::sim::products {
namespace {

/// The strides and first position of a matrix that is used to number another matrix's elements.
struct Reference {
  Reference(const Contraction& all, Role which)
      : role(which), strides(all.strides(which)), least(all.least(which)) {}

  Role role;
  Contraction::Strides strides;
  Position least;
};

/// The output's rows or columns, stored or not, as A or B numbers them.
Terms lines_by_factor(const Chain& chain, const Reference& factor, Source source) {
  const std::optional<Fit>& fit = chain.fits[factor.role];
  if (!fit) return {};
  const auto column = static_cast<int>(
      std::ranges::find(fit->columns, bounds_of(fit->columns).first) - fit->columns.begin());
  Terms lines;
  for (int line = 0; line < std::ssize(fit->lines) && column < std::ssize(fit->columns); ++line) {
    const Position at = Spot{&chain, factor.role, line, column}.position();
    lines.push_back(source.holds(at) ? at : kUnknown);
  }
  const Position stride = std::gcd(factor.strides.line, stride_of(lines));
  if (stride == 0 || (bounds_of(lines).first - factor.least) % stride != 0) return {};
  return mapped(lines, [&](Position at) { return (at - factor.least) / stride; });
}

/// Numbers the lines of a factor in each chain by the least position in each line.
std::vector<Terms> lines_by_start(const Contraction& all, Role role) {
  std::vector<Terms> starts;
  Terms every;
  for (const Chain& chain : all.chains) {
    Terms& own = starts.emplace_back(chain.tables[role][0]->lines, kUnknown);
    for (const AddressTable* table : chain.tables[role]) {
      for (int cell = 0; const Position at : table->positions) {
        const int line = cell++ / table->depth;
        if (chain.live.of(role)[line] && all.sources[role].holds(at))
          own[line] = own[line] == kUnknown ? at : std::min(own[line], at);
      }
    }
    every.insert(every.end(), own.begin(), own.end());
  }
  const Position least = bounds_of(every).first;
  const Position stride = std::max<Position>(1, stride_of(every));
  for (Terms& own : starts) own = mapped(own, [&](Position at) { return (at - least) / stride; });
  return starts;
}

/// The k of each column of a factor: from the other factor, or else in the order of the steps.
Terms ks_of(const Contraction& all, const Chain& chain, Role role) {
  if (Terms ks = ks_by_other_factor(all, chain, role); !ks.empty()) return ks;
  Terms ks(chain.tables[role].size() * chain.tables[role][0]->depth);
  std::iota(ks.begin(), ks.end(), 0);
  return ks;
}

/// The global addresses of the pieces of each move that has any in a buffer.
std::vector<std::set<u64>> global_pieces(const Trace& trace, Source source, bool is_output) {
  std::vector<std::set<u64>> all;
  for (const Move& move : trace.moves) {
    constexpr std::size_t kMostMoves = 256;
    std::set<u64> some;
    if (all.size() == kMostMoves || move.kind == Move::Kind::product ||
        move.kind == (is_output ? Move::Kind::load : Move::Kind::store))
      continue;
    for (const Move::Piece& piece : move.pieces) {
      if (const u64 at = is_output ? piece.to : piece.from;
          source.holds(static_cast<Position>(8 * at)))
        some.insert(at);
    }
    if (!some.empty()) all.push_back(std::move(some));
  }
  return all;
}

/// The commonest distances between the rows of one access, and between neighbours in a table.
Terms likely_pitches(const AddressTable& table, Source source,
                     const std::vector<std::set<u64>>& accesses, Position unit) {
  constexpr int kMostPitches = 4;
  std::map<Position, int> votes;
  for (int cell = 0; cell < table.lines * table.depth; ++cell) {
    const int line = cell / table.depth;
    const int k = cell % table.depth;
    for (const int far : {1, 8}) {  // A swizzle repeats after eight rows.
      for (const auto& [i, j] : {std::pair(line + far, k), std::pair(line, k + far)}) {
        if (i < table.lines && j < table.depth && source.holds(table.at(i, j)) &&
            source.holds(table.at(line, k)))
          ++votes[std::abs(table.at(i, j) - table.at(line, k)) / far];
      }
    }
  }
  for (u64 start = *accesses[0].begin(), last = start; const u64 piece : accesses[0]) {
    if (piece - std::exchange(last, piece) > 16)
      votes[static_cast<Position>(8 * (piece - std::exchange(start, piece)))] +=
          table.lines * table.depth;
  }
  std::erase_if(votes,
                [&](const auto& vote) { return vote.first <= 8 * unit || vote.first % unit != 0; });
  Terms pitches;
  while (pitches.size() < kMostPitches && !votes.empty()) {
    const auto best =
        std::ranges::max_element(votes, {}, [](const auto& vote) { return vote.second; });
    pitches.push_back(best->first);
    votes.erase(best);
  }
  return pitches;
}

/// Scores a matrix on the first elements: one point for each that is in its place, and one for each
/// at the right distance from the previous element.
int agreement(const Matrix& matrix, std::span<const Numbered> elements) {
  constexpr std::size_t kSample = 4096;
  int count = 0;
  Position last_error = 0;
  for (const auto& [spot, line, column] : elements.first(std::min(kSample, elements.size()))) {
    const Position error = spot.position() - matrix.at(line, column);
    count += (error == 0 ? 1 : 0) + (error == last_error ? 1 : 0);
    last_error = error;
  }
  return count;
}

}  // namespace

std::vector<Numbered> number_elements(const Contraction& all, Role role) {
  const bool is_output = role == Role::output;
  const Reference a(all, Role::a);
  const Reference b(all, Role::b);
  const bool is_reduced = !all.chains[0].is_stored && all.chains[0].numbers_of(role).empty();
  const std::vector<Terms> own_lines =
      is_reduced ? lines_by_start(all, role) : std::vector<Terms>();
  std::vector<Numbered> elements;
  std::set<const AddressTable*> seen;
  for (const Chain& chain : all.chains) {
    const Terms lines = is_output           ? lines_by_factor(chain, a, all.sources[Role::a])
                        : own_lines.empty() ? chain.numbers_of(role)
                                            : own_lines[&chain - all.chains.data()];
    const Terms columns =
        is_output ? lines_by_factor(chain, b, all.sources[Role::b]) : ks_of(all, chain, role);
    if (lines.empty() || columns.empty()) return {};
    for (int first = 0; const AddressTable* table : chain.tables[role]) {
      const int cells = seen.insert(table).second ? table->lines * table->depth : 0;
      for (int cell = 0; cell < cells; ++cell) {
        const Spot spot{&chain, role, cell / table->depth, first + cell % table->depth};
        if (lines[spot.line] != kUnknown && columns[spot.column] != kUnknown &&
            (is_output || table->positions[cell] != kHole))
          elements.push_back({spot, lines[spot.line], columns[spot.column]});
      }
      first += table->depth;
    }
  }
  return elements;
}

std::vector<Matrix> likely_matrices(const Trace& trace, const Contraction& all,
                                    std::span<const Numbered> elements) {
  const Role role = elements[0].spot.role;
  const Source source = all.sources[role];
  const AddressTable& table = elements[0].spot.table();
  Terms sample = table.positions;
  std::erase_if(sample, [&](Position at) { return !source.holds(at); });
  const Position unit = stride_of(sample);
  const std::vector<std::set<u64>> accesses = global_pieces(trace, source, role == Role::output);
  if (unit == 0 || accesses.empty()) return {};
  Position lowest = source.end;
  for (const std::set<u64>& access : accesses)
    lowest = std::min(lowest, static_cast<Position>(8 * *access.begin()));
  // A buffer may hold several matrices, such as the weights of a gate and of what it gates.
  Position own_lowest = source.end;
  Position lines = 0;
  Position columns = 0;
  for (const Numbered& element : elements) {
    if (element.spot.position() == kHole) continue;
    if (source.holds(element.spot.position()))
      own_lowest = std::min(own_lowest, element.spot.position());
    lines = std::max(lines, element.line + 1);
    columns = std::max(columns, element.column + 1);
  }

  Terms pitches = likely_pitches(table, source, accesses, unit);
  for (const Position dense : {unit * lines, unit * columns}) {
    if (!contains(pitches, dense)) pitches.push_back(dense);
  }
  std::multimap<int, Matrix, std::greater<>> ranked;
  for (const Position pitch : pitches) {
    for (const Position first : std::set{lowest, own_lowest}) {
      for (const Matrix matrix : {Matrix{first, pitch, unit}, Matrix{first, unit, pitch}}) {
        if (pitch < unit * (matrix.down == unit ? lines : columns) ||
            (source.end - first) / pitch + 1 < (matrix.down == unit ? columns : lines))
          continue;
        ranked.emplace(agreement(matrix, elements), matrix);
      }
    }
  }
  std::vector<Matrix> matrices;
  for (const auto& [agreeing, matrix] : ranked) matrices.push_back(matrix);
  return matrices;
}

}  // namespace tcsim::sim::products
