#include "sim/products/regularity.h"

namespace tcsim::sim::products {
namespace {

using enum Break::Kind;

/// Extends a fit by one step.
std::optional<Break> extend(Fit& fit, const Chain& chain, Role role, int step, Source source) {
  const AddressTable& table = *chain.tables[role][step];
  const auto& live = chain.live.of(role);
  fit.lines.resize(table.lines, kUnknown);
  bool is_seeded = std::ranges::any_of(fit.lines, [](Position term) { return term != kUnknown; });
  for (int k = 0; k < table.depth; ++k) {
    const int index = step * table.depth + k;
    Position& column = fit.columns.emplace_back(kUnknown);
    if (!chain.is_live_column(role, index)) continue;
    for (int line = 0; line < table.lines && column == kUnknown; ++line) {
      if (!live[line] || table.at(line, k) < 0) continue;
      if (!std::exchange(is_seeded, true)) fit.lines[line] = 0;
      if (fit.lines[line] != kUnknown) column = table.at(line, k) - fit.lines[line];
    }
    for (int line = 0; line < table.lines; ++line) {
      const Position at = table.at(line, k);
      if (at == kHole || !live[line]) continue;
      if (!source.holds(at))
        return Break{at == kUnwritten ? unwritten : foreign, {role}, 0, line, index};
      if (column == kUnknown) continue;
      if (fit.lines[line] == kUnknown) fit.lines[line] = at - column;
      if (fit.lines[line] != at - column) return Break{scattered, {role}, 0, line, index};
    }
  }
  return std::nullopt;
}

std::optional<int> first_repeat(const Terms& terms) {
  std::vector<std::pair<Position, int>> sorted;
  for (int i = 0; i < std::ssize(terms); ++i) {
    if (terms[i] != kUnknown) sorted.emplace_back(terms[i], i);
  }
  std::ranges::sort(sorted);
  std::optional<int> first;
  for (std::size_t i = 1; i < sorted.size(); ++i) {
    if (sorted[i].first == sorted[i - 1].first)
      first = std::min(first.value_or(sorted[i].second), sorted[i].second);
  }
  return first;
}

int first_known(const Terms& terms) {
  const auto found = std::ranges::find_if(terms, [](Position term) { return term != kUnknown; });
  return found == terms.end() ? 0 : static_cast<int>(found - terms.begin());
}

/// A format may pack a few values of one index into a word, and lay the words out along the other
/// index. Returns the terms as they would be if the words were adjacent.
Terms close_gaps(const Terms& terms) {
  std::set<Position> sorted(terms.begin(), terms.end());
  sorted.erase(kUnknown);
  const Position field = stride_of(terms);
  if (field == 0) return terms;
  const Position least = *sorted.begin();
  Position word = field;
  while (word < kWordBits && sorted.contains(least + word)) word += field;
  const auto next = sorted.lower_bound(least + word);
  if (word > kWordBits || next == sorted.end()) return terms;
  return mapped(terms, [&, pitch = *next - least](Position term) {
    return least + (term - least) / pitch * word + (term - least) % pitch;
  });
}

/// Compares the terms that two matrices have for one index, such as k. Each side is rescaled to
/// start at 0 with a stride of 1, and terms that either side lacks are left out.
struct Pairing {
  /// `y` may have several terms for each of `x`, as data has for each scale.
  Pairing(const Terms& x, const Terms& y) {
    for (std::size_t i = 0; i < x.size(); ++i) {
      if (x[i] == kUnknown || y[i * (y.size() / x.size())] == kUnknown) continue;
      indices.push_back(static_cast<int>(i));
      sides[0].push_back(x[i]);
      sides[1].push_back(y[i * (y.size() / x.size())]);
    }
    for (Terms& side : sides) {
      const Position least = bounds_of(side).first;
      const Position stride = std::max<Position>(1, stride_of(side));
      for (Position& term : side) term = (term - least) / stride;
    }
  }

  int disorder(int side) const {
    int count = 0;
    for (std::size_t i = 1; i < indices.size(); ++i)
      count += sides.at(side)[i] != sides.at(side)[i - 1] + 1 ? 1 : 0;
    return count;
  }

  bool blames_first() const { return disorder(0) >= disorder(1); }
  bool agrees() const { return sides[0] == sides[1]; }
  int first_difference() const {
    return indices[std::ranges::mismatch(sides[0], sides[1]).in1 - sides[0].begin()];
  }
  /// Whether the two sides have the same terms in different orders.
  bool is_permutation() const {
    if (agrees()) return false;
    std::array<Terms, 2> sorted = sides;
    for (Terms& side : sorted) std::ranges::sort(side);
    return sorted[0] == sorted[1];
  }

  std::vector<int> indices;
  std::array<Terms, 2> sides;
};

bool have_same_steps(const Terms& x, const Terms& y) {
  std::optional<Position> distance;
  for (std::size_t i = 0; i < x.size() && x.size() == y.size(); ++i) {
    if (x[i] == kUnknown || y[i] == kUnknown) continue;
    if (distance.value_or(x[i] - y[i]) != x[i] - y[i]) return false;
    distance = x[i] - y[i];
  }
  return true;
}

/// The position of a line's element with the least k.
Position anchor(const Fit& fit, int line) { return fit.lines[line] + bounds_of(fit.columns).first; }

class Examiner {
 public:
  explicit Examiner(Contraction& contraction) : all_(contraction) {}

  void run() {
    for (std::size_t index = 0; index < kRoles; ++index) {
      add([&](Chain& chain) { return fit(chain, static_cast<Role>(index)); });
    }
    if (is_split_for_precision())
      std::erase_if(all_.breaks,
                    [](const Break& each) { return each.kind == repeated && each.along_k; });
    const std::size_t own = all_.breaks.size();
    add_between(Role::a, Role::b,
                [](const Fit& a, const Fit& b) { return Pairing(a.columns, b.columns); });
    add_between(Role::a, Role::output,
                [](const Fit& a, const Fit& d) { return Pairing(a.lines, d.lines); });
    add_between(Role::b, Role::output,
                [](const Fit& b, const Fit& d) { return Pairing(b.lines, d.columns); });
    add_scales(Role::scale_a, Role::a);
    add_scales(Role::scale_b, Role::b);
    if (own == 0 && all_.breaks.empty()) add([&](Chain& chain) { return check_place(chain); });
    for (const Role role : {Role::a, Role::b}) add_against_use(role);
    for (const Role role : {Role::a, Role::b, Role::output}) {
      if (std::ranges::none_of(all_.breaks,
                               [&](const Break& each) { return contains(each.roles, role); }))
        add([&](Chain& chain) { return check_evenness(chain, role); });
    }
    std::ranges::stable_sort(all_.breaks, {}, &Break::kind);
  }

 private:
  /// Adds the first break that a test finds.
  template <class Test>
  void add(Test test) {
    std::optional<Break> first;
    for (std::size_t index = 0; index < all_.chains.size(); ++index) {
      std::optional<Break> found = test(all_.chains[index]);
      if (found && !first) first.emplace(*std::move(found)).chain = index;
    }
    if (first) all_.breaks.push_back(*std::move(first));
  }

  std::optional<Break> fit(Chain& chain, Role role) const {
    if (chain.tables[role].empty()) return std::nullopt;
    Fit fit;
    for (int step = 0; step < std::ssize(chain.tables[role]); ++step) {
      std::optional<Break> found = extend(fit, chain, role, step, all_.sources[role]);
      if (found && found->kind == scattered && step != 0) found->rival = first_known(fit.columns);
      if (found) return found;
    }
    if (const AddressTable& first = *chain.tables[role].at(0); first.stray)
      return Break{foreign, {role}, 0, *first.stray / first.depth, *first.stray % first.depth};
    if (!all_.sources[role] || fit.lines.empty()) return std::nullopt;
    chain.fits[role] = fit;
    if (const auto k = first_repeat(fit.columns)) {
      const auto earlier =
          static_cast<int>(std::ranges::find(fit.columns, fit.columns[*k]) - fit.columns.begin());
      return Break{repeated, {role}, 0, first_known(fit.lines), *k, true, earlier};
    }
    if (const auto line = first_repeat(fit.lines))
      return Break{repeated, {role}, 0, *line, first_known(fit.columns)};
    return std::nullopt;
  }

  /// Whether a converted factor is split into parts, so that most products come several times.
  bool is_split_for_precision() const {
    const std::optional<Fit>& a = all_.chains[0].fits[Role::a];
    const std::optional<Fit>& b = all_.chains[0].fits[Role::b];
    if (all_.breaks.empty() || !a || !b || !Pairing(a->columns, b->columns).agrees() ||
        !(all_.has_flag(Role::a, kConverted) || all_.has_flag(Role::b, kConverted)))
      return false;
    Terms ks = a->columns;
    std::erase(ks, kUnknown);
    return 2 * std::set(ks.begin(), ks.end()).size() <= ks.size();
  }

  Fit unpacked(const Fit& fit, Role role) const {
    return all_.has_flag(role, kUnpacked) ? Fit{close_gaps(fit.lines), close_gaps(fit.columns)}
                                          : fit;
  }

  template <class Pair>
  void add_between(Role x, Role y, Pair pair) {
    if (all_.is_broken(x) || all_.is_broken(y)) return;
    add([&](const Chain& chain) -> std::optional<Break> {
      const std::optional<Fit>& first = chain.fits[x];
      const std::optional<Fit>& second = chain.fits[y];
      if (!first || !second) return std::nullopt;
      Pairing pairing = pair(*first, *second);
      if (!pairing.agrees()) pairing = pair(unpacked(*first, x), unpacked(*second, y));
      if (pairing.agrees()) return std::nullopt;
      const int index = pairing.first_difference();
      const bool blames_first = pairing.blames_first();
      const bool is_permuted = pairing.is_permutation() && !overlaps(*first) && !overlaps(*second);
      const Fit& blamed = blames_first ? *first : *second;
      Break found{is_permuted ? permuted : mismatched,
                  blames_first ? std::vector{x, y} : std::vector{y, x},
                  0,
                  first_known(blamed.lines),
                  first_known(blamed.columns),
                  y == Role::b};
      if (found.along_k) {
        found.column = index * static_cast<int>(blamed.columns.size() / first->columns.size());
      } else {
        (x == Role::b && !blames_first ? found.column : found.line) = index;
      }
      return found;
    });
  }

  /// For results that are not stored: whether a factor has the lines that their use calls for. If
  /// the use has the less regular order, the break belongs to the product that uses the results.
  void add_against_use(Role role) {
    if (all_.is_broken(role)) return;
    Terms lines;
    Terms numbers;
    std::vector<Break> places;
    for (std::size_t index = 0; index < all_.chains.size(); ++index) {
      const Chain& chain = all_.chains[index];
      const std::optional<Fit>& fit = chain.fits[role];
      const Terms& given = chain.numbers_of(role);
      if (!fit || given.empty() || overlaps(*fit)) continue;
      const auto at = [&](Break::Kind kind, int line) {
        return Break{kind, {role}, index, line, first_known(fit->columns)};
      };
      if (const Pairing own(fit->lines, given); !own.agrees() && own.blames_first())
        return all_.breaks.push_back(
            at(own.is_permutation() ? permuted : mismatched, own.first_difference()));
      for (int line = 0; line < std::ssize(given); ++line) {
        lines.push_back(fit->lines[line] == kUnknown ? kUnknown : anchor(*fit, line));
        numbers.push_back(given[line]);
        places.push_back(at(misplaced, line));
      }
    }
    const Pairing whole(lines, numbers);
    if (all_.breaks.empty() && whole.is_permutation() && whole.blames_first())
      all_.breaks.push_back(places[whole.first_difference()]);
  }

  /// Scales are stored in many layouts. In all of them, a later block's lies further on, and so
  /// does that of a line whose number has one more bit set.
  static std::optional<Break> check_order(const Fit& scales, const Fit& data, Role role) {
    const auto disagree = [](const Terms& x, const Terms& y, std::size_t i, std::size_t j) {
      const std::size_t ratio = y.size() / x.size();
      return !one_of(kUnknown, {x[i], x[j], y[i * ratio], y[j * ratio]}) &&
             (x[i] < x[j]) != (y[i * ratio] < y[j * ratio]);
    };
    for (std::size_t k = 1; k < scales.columns.size(); ++k) {
      if (disagree(scales.columns, data.columns, k - 1, k))
        return Break{permuted, {role}, 0, first_known(scales.lines), static_cast<int>(k), true};
    }
    for (std::size_t line = 1; line < scales.lines.size(); line *= 2) {
      if (disagree(scales.lines, data.lines, 0, line))
        return Break{mismatched, {role}, 0, static_cast<int>(line), first_known(scales.columns)};
    }
    return std::nullopt;
  }

  void add_scales(Role role, Role data_role) {
    if (all_.is_broken(role) || all_.is_broken(data_role)) return;
    add([&](const Chain& chain) -> std::optional<Break> {
      const std::optional<Fit>& scales = chain.fits[role];
      const std::optional<Fit>& data = chain.fits[data_role];
      if (!scales || !data) return std::nullopt;
      const int line = first_known(scales->lines);
      const Break here{foreign, {role}, 0, line, first_known(scales->columns)};
      if (all_.sources[role].is_result() && !all_.sources[data_role].is_result()) return here;
      if (auto found = check_order(*scales, *data, role)) {
        // Data that is stored fragment by fragment has no order of k that its scales must share.
        for (const Role factor : {Role::a, Role::b}) {
          if (chain.fits[factor] && overlaps(*chain.fits[factor])) found->kind = mismatched;
        }
        return found;
      }
      if (data->lines[line] == kUnknown) return std::nullopt;
      const auto [owner, added] =
          owners_.try_emplace(anchor(*scales, line), role, anchor(*data, line));
      if (owner->second.second == anchor(*data, line)) return std::nullopt;
      if (owner->second.first == role) return Break{repeated, {role}, 0, here.line, here.column};
      return Break{foreign, {role, owner->second.first}, 0, here.line, here.column};
    });
  }

  /// Whether a chain's output is as far from an earlier chain's as its lines of A and B are. Chains
  /// that are linked by no line of either factor may belong to different batches.
  std::optional<Break> check_place(const Chain& chain) {
    const std::optional<Fit>& a = chain.fits[Role::a];
    const std::optional<Fit>& b = chain.fits[Role::b];
    const std::optional<Fit>& d = chain.fits[Role::output];
    if (!a || !b || !d) return std::nullopt;
    const Pairing rows(a->lines, d->lines);
    const Pairing cols(b->lines, d->columns);
    if (rows.indices.size() < 2 || cols.indices.size() < 2) return std::nullopt;
    const auto position = [&](std::size_t i) {
      const int row = rows.indices[i];
      const int col = cols.indices[i];
      return std::array<s128, 4>{anchor(*a, row), anchor(*b, col), d->lines[row], d->columns[col]};
    };
    const auto here = position(0);
    const auto next = position(1);
    const auto step = [&](std::size_t i) { return next.at(i) - here.at(i); };
    const auto is_in_step = [&](Role role, Position line) {
      const auto& first = first_places_[role].try_emplace(line, here).first->second;
      return (here[2] + here[3] - first[2] - first[3]) * step(0) * step(1) ==
             (here[0] - first[0]) * step(2) * step(1) + (here[1] - first[1]) * step(3) * step(0);
    };
    const bool follows_a = is_in_step(Role::a, anchor(*a, rows.indices[0]));
    if (is_in_step(Role::b, anchor(*b, cols.indices[0])) && follows_a) return std::nullopt;
    return Break{
        misplaced, {Role::a, Role::b, Role::output}, 0, rows.indices[0], first_known(a->columns)};
  }

  std::optional<Break> check_evenness(const Chain& chain, Role role) const {
    const std::optional<Fit>& fit = chain.fits[role];
    const std::optional<Fit>& first = all_.chains[0].fits[role];
    if (!fit || !first) return std::nullopt;
    const bool is_packed = all_.has_flag(role, kUnpacked) && chain.tables[role][0]->is_one_to_one();
    if ((is_packed || !overlaps(*fit)) && have_same_steps(fit->lines, first->lines))
      return std::nullopt;
    return Break{uneven, {role}, 0, first_known(fit->lines), first_known(fit->columns)};
  }

  Contraction& all_;
  /// For each line of scales, the role and the line of data that it was first used with.
  std::map<Position, std::pair<Role, Position>> owners_;
  /// For each line of a factor, an element of the first chain that starts with it: where the
  /// element's lines of A and B are, and its output's terms.
  ByRole<std::map<Position, std::array<s128, 4>>> first_places_;
};

}  // namespace

void find_breaks(Contraction& contraction) { Examiner(contraction).run(); }

bool is_separable(const Chain& chain, Role role, int step) {
  Fit fit;
  return !extend(fit, chain, role, step, chain.tables[role][step]->source);
}

}  // namespace tcsim::sim::products
