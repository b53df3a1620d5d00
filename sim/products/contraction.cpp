#include "sim/products/contraction.h"

#include <numeric>

#include "sim/products/declared.h"
#include "sim/products/uses.h"

namespace tcsim::sim::products {
namespace {

/// Identifies a contraction by the sources of A, B and the output.
using Key = std::array<Source, 3>;

/// How many reduced chains of the greatest length are examined.
constexpr std::size_t kChainsPerWarp = 32;

class Grouping {
 public:
  explicit Grouping(AddressTables& tables) : tables_(tables), most_steps_(tables.most_steps()) {}

  std::vector<Contraction> run() && {
    for (const auto& [accumulator, table] : tables_.outputs()) add_used(accumulator);
    for (const u32 accumulator : absorbed_accumulators()) add_used(accumulator);
    for (const auto& [accumulator, steps] : used_) {
      // Products that have no output in common need not be alike.
      std::set<Key> own;
      for (const Mma* step : steps) own.insert(key_of(accumulator, *step));
      const std::set<Key>& peers = tables_.outputs().contains(accumulator) ? keys_ : own;
      std::vector<Key> keys;
      keys.reserve(steps.size());
      for (const Mma* step : steps) keys.push_back(meant_key(key_of(accumulator, *step), peers));
      fill_in_zeros(keys);
      std::map<Key, Chain> chains;
      for (std::size_t i = 0; i < steps.size(); ++i) chains[keys[i]].steps.push_back(steps[i]);
      for (auto& [key, chain] : chains) add(key, accumulator, std::move(chain));
    }
    std::ranges::stable_sort(contractions_, {},
                             [](const Contraction& each) { return each.chains[0].accumulator; });
    for (Contraction& each : contractions_)
      std::ranges::stable_sort(each.chains, {},
                               [](const Chain& chain) { return chain.steps[0]->warp; });
    return std::move(contractions_);
  }

 private:
  /// Marks an accumulator as used, with all the accumulators that feed it or gate it.
  void add_used(u32 accumulator) {
    for (std::vector<u32> pending{accumulator}; !pending.empty();) {
      const auto [entry, added] = used_.try_emplace(pending.back());
      pending.pop_back();
      if (!added) continue;
      std::vector<const Mma*>& steps = entry->second = tables_.steps_of(entry->first);
      // Of a long sum, the last MMAs are kept too, since they have the ragged end of k.
      if (steps.size() > most_steps_) {
        const auto kept = static_cast<std::ptrdiff_t>(most_steps_ / 4);
        steps.erase(steps.begin() + 3 * kept, steps.end() - kept);
      }
      std::ranges::copy(tables_.trace().accumulators[entry->first].gates,
                        std::back_inserter(pending));
      for (const Mma* step : steps) {
        keys_.insert(key_of(entry->first, *step));
        for (const Role role : {Role::a, Role::b})
          std::ranges::copy(tables_.of(*step->operands[role]).producers,
                            std::back_inserter(pending));
      }
    }
  }

  /// Each warp's first accumulators that are reduced, unless their product has another use too.
  std::vector<u32> absorbed_accumulators() {
    std::vector<u32> all;
    std::map<u32, std::size_t> steps_by_warp;
    for (u32 index = 0; index < tables_.trace().accumulators.size(); ++index) {
      const Accumulator& each = tables_.trace().accumulators[index];
      if (each.absorbed.rows.none() || each.steps.empty()) continue;
      std::size_t& steps = steps_by_warp[each.steps[0].warp];
      if (steps / kChainsPerWarp >= most_steps_) continue;
      steps += std::min(each.steps.size(), most_steps_);
      const Key key = key_of(index, each.steps[0]);
      if (std::ranges::none_of(
              keys_, [&](const Key& used) { return used[0] == key[0] && used[1] == key[1]; }))
        all.push_back(index);
    }
    return all;
  }

  Key key_of(u32 accumulator, const Mma& step) {
    const auto output = tables_.outputs().find(accumulator);
    return {tables_.of(*step.operands[Role::a]).source, tables_.of(*step.operands[Role::b]).source,
            output == tables_.outputs().end() ? Source{} : output->second.source};
  }

  /// A step that takes both factors from one buffer, while other steps take only one from there,
  /// has strayed into the neighbouring tile. Returns the key of those other steps.
  static Key meant_key(const Key& key, const std::set<Key>& peers) {
    if (key[0] != key[1] || !key[0]) return key;
    const auto meant = std::ranges::find_if(peers, [&](const Key& other) {
      return other[2] == key[2] && other[0] && other[1] &&
             (other[0] == key[0]) != (other[1] == key[1]);
    });
    return meant == peers.end() ? key : *meant;
  }

  /// A step that has only the zeros beyond an edge belongs with its neighbours.
  static void fill_in_zeros(std::vector<Key>& keys) {
    const auto count = [](const Key& key) { return (key[0] ? 1 : 0) + (key[1] ? 1 : 0); };
    if (keys.empty()) return;
    Key last = std::ranges::max(keys, {}, count);
    for (Key& key : keys) last = key = count(key) < count(last) ? last : key;
  }

  void add(const Key& key, u32 accumulator, Chain chain) {
    const auto [entry, added] = numbers_.try_emplace(key, contractions_.size());
    Contraction& all = added ? contractions_.emplace_back() : contractions_[entry->second];
    all.sources[Role::a] = key[0];
    all.sources[Role::b] = key[1];
    all.sources[Role::output] = key[2];
    chain.accumulator = accumulator;
    chain.is_stored = static_cast<bool>(key[2]);
    std::erase_if(chain.steps, [first = chain.steps[0]](const Mma* step) {
      return !std::ranges::equal(
          step->operands, first->operands, [](const MmaOperand* x, const MmaOperand* y) {
            return x == nullptr || y == nullptr ? x == y
                                                : x->lines == y->lines && x->depth == y->depth;
          });
    });
    for (const Mma* step : chain.steps) {
      for (const MmaOperand* operand : step->operands) {
        if (operand == nullptr) continue;
        const AddressTable& table = tables_.of(*operand);
        chain.tables[operand->role].push_back(&table);
        all.flags[operand->role] |= table.flags;
        if (!all.sources[operand->role]) all.sources[operand->role] = table.source;
      }
    }
    if (chain.is_stored) {
      chain.tables[Role::output] = {&tables_.outputs().at(accumulator)};
      all.flags[Role::output] |= chain.tables[Role::output][0]->flags;
    }
    find_live_ks(all, chain);
    all.chains.push_back(std::move(chain));
  }

  static void find_live_ks(const Contraction& all, Chain& chain) {
    for (std::size_t step = 0; step < chain.steps.size(); ++step) {
      const AddressTable& a = *chain.tables[Role::a][step];
      const AddressTable& b = *chain.tables[Role::b][step];
      for (int k = 0; k < b.depth; ++k) {
        chain.live_ks.push_back((!all.sources[Role::a] || a.has_column(k * a.depth / b.depth)) &&
                                (!all.sources[Role::b] || b.has_column(k)));
      }
    }
  }

  AddressTables& tables_;
  std::size_t most_steps_;
  std::map<u32, std::vector<const Mma*>> used_;
  std::set<Key> keys_;
  std::map<Key, std::size_t> numbers_;
  std::vector<Contraction> contractions_;
};

/// The tiles of A and of B that meet in a sum, each known by its first element.
using Pairs = std::set<std::pair<Position, Position>>;

Pairs pairs_of(const Chain& chain) {
  const auto first_of = [](const AddressTable* table) {
    const auto found = std::ranges::find_if(table->positions, [](Position at) { return at >= 0; });
    return found == table->positions.end() ? kHole : *found;
  };
  Pairs pairs;
  for (std::size_t step = 0; step < chain.steps.size(); ++step) {
    const Position a = first_of(chain.tables[Role::a][step]);
    const Position b = first_of(chain.tables[Role::b][step]);
    if (a != kHole && b != kHole) pairs.emplace(a, b);
  }
  return pairs;
}

/// An epilogue that mixes the two parts leaves their sums in different contractions.
void mark_complex(std::vector<Contraction>& all) {
  if (std::ranges::all_of(all, [](const Contraction& each) { return each.breaks.empty(); })) return;
  using Tiles = std::array<std::set<Position>, 2>;
  std::map<Tiles, std::pair<Contraction*, Pairs>> first_sums;
  for (Contraction& each : all) {
    for (const Chain& chain : each.chains) {
      const Pairs pairs = pairs_of(chain);
      if (pairs.empty()) continue;
      Tiles tiles;
      for (const auto& [a, b] : pairs) {
        tiles[0].insert(a);
        tiles[1].insert(b);
      }
      const auto& first = first_sums.try_emplace(std::move(tiles), &each, pairs).first->second;
      if (std::ranges::none_of(pairs,
                               [&](const auto& pair) { return first.second.contains(pair); }))
        each.is_complex = first.first->is_complex = true;
    }
  }
}

}  // namespace

Position stride_of(std::span<const Position> terms) {
  Position stride = 0;
  Position last = kUnknown;
  for (const Position term : terms) {
    if (term == kUnknown) continue;
    // Most distances are multiples of the stride so far, and a remainder costs less than a gcd.
    if (last != kUnknown && term - last != stride && (stride == 0 || (term - last) % stride != 0))
      stride = std::gcd(stride, term - last);
    last = term;
  }
  return stride;
}

Terms mapped(const Terms& terms, const std::function<Position(Position)>& function) {
  Terms all = terms;
  for (Position& term : all) term = term == kUnknown ? kUnknown : function(term);
  return all;
}

std::pair<Position, Position> bounds_of(std::span<const Position> terms) {
  std::optional<std::pair<Position, Position>> bounds;
  for (const Position term : terms) {
    if (term == kUnknown) continue;
    bounds = bounds ? std::pair(std::min(bounds->first, term), std::max(bounds->second, term))
                    : std::pair(term, term);
  }
  return bounds.value_or(std::pair(0, 0));
}

bool overlaps(const Fit& fit) {
  const auto span = [](const Terms& terms) {
    return bounds_of(terms).second - bounds_of(terms).first;
  };
  return span(fit.lines) >= stride_of(fit.columns) && span(fit.columns) >= stride_of(fit.lines) &&
         span(fit.lines) != 0 && span(fit.columns) != 0;
}

bool Chain::is_live_column(Role role, int column) const {
  return role == Role::output ||
         live_ks[column * tables[Role::b][0]->depth / tables[role][0]->depth];
}

bool Chain::is_live(Role role, int line, int column) const {
  return role == Role::output || (live.of(role)[line] && is_live_column(role, column));
}

Contraction::Strides Contraction::strides(Role role) const {
  Strides all;
  for (const Chain& chain : chains) {
    if (const std::optional<Fit>& fit = chain.fits[role])
      all = {std::gcd(all.line, stride_of(fit->lines)),
             std::gcd(all.column, stride_of(fit->columns))};
  }
  return all;
}

Position Contraction::least(Role role) const {
  Position found = std::numeric_limits<Position>::max();
  for (const Chain& chain : chains) {
    if (const std::optional<Fit>& fit = chain.fits[role])
      found = std::min(found, bounds_of(fit->lines).first + bounds_of(fit->columns).first);
  }
  return found;
}

bool Contraction::is_broken(Role role) const {
  return std::ranges::any_of(breaks,
                             [&](const Break& each) { return each.roles == std::vector{role}; });
}

std::vector<Contraction> find_contractions(AddressTables& tables) {
  std::vector<Contraction> all = Grouping(tables).run();
  examine_by_use(tables.trace(), all);
  mark_complex(all);
  for (Contraction& each : all) compare_with_declared(tables, each);
  return all;
}

}  // namespace tcsim::sim::products
