#include "sim/products/diagnosis.h"

#include "sim/products/latitude.h"
#include "sim/products/losses.h"
#include "sim/products/regularity.h"
#include "sim/products/repairs.h"

namespace tcsim::sim::products {
namespace {

using enum Break::Kind;

/// Counts the `elements` that are not in `known` and that no MMA of the trace reads. Both lists
/// must be sorted.
std::size_t count_unread(AddressTables& tables, const Terms& elements, const Terms& known) {
  std::unordered_set<Position> unread;
  std::ranges::set_difference(elements, known, std::inserter(unread, unread.end()));
  for (const MmaOperand& operand : tables.trace().operands) {
    if (unread.empty()) break;
    for (const Position at : tables.of(operand).positions) unread.erase(at);
  }
  return unread.size();
}

/// What is known about one operand that a break names.
class Suspect {
 public:
  Suspect(AddressTables& tables, const Contraction& contraction, const Break& found, Role role)
      : tables_(tables),
        trace_(tables.trace()),
        all_(contraction),
        break_(found),
        role_(role),
        spot_(spot_of(contraction, found, role)),
        sample_(first_spot(*spot_.chain, role, spot_.step())),
        latitude_(latitude_of(trace_, contraction, found, role)) {}

  const Spot& spot() const { return spot_; }
  const Latitude& latitude() const { return latitude_; }

  /// An element of another instruction's step that may be at fault instead.
  std::optional<Spot> rival() const {
    if (!break_.rival || !is_factor()) return std::nullopt;
    const Spot other{spot_.chain, role_, spot_.line, *break_.rival};
    return other.operand()->instruction != spot_.operand()->instruction ? std::optional(other)
                                                                        : std::nullopt;
  }

  const Coverage& coverage() {
    if (coverage_) return *coverage_;
    coverage_ = coverage_of(tables_, spot_, all_.sources[role_]);
    // When an operand comes from two buffers, either may be the intended one.
    if (break_.kind == foreign && coverage_->unread.empty())
      coverage_ = coverage_of(tables_, spot_, tables_.source_of(spot_.position()));
    return *coverage_;
  }

  /// Whether anything can count against the operand.
  bool can_be_judged() {
    return !latitude_.is_total && (!latitude_.is_flat || wastes_data() || loses_fields());
  }

  std::vector<Change> candidates() {
    if (role_ == Role::metadata) return {};
    if (role_ == Role::scale_a || role_ == Role::scale_b) return other_scales(tables_, all_, spot_);
    std::vector<Change> changes = other_settings(tables_, all_, spot_);
    if (const std::optional<Spot> other = rival())
      std::ranges::move(other_settings(tables_, all_, *other), std::back_inserter(changes));
    if (latitude_.is_indexed) return changes;
    const bool is_sure = break_.kind <= permuted || break_.kind == undeclared ||
                         (role_ == Role::output && overwrites(trace_, all_));
    // New addresses can make anything regular, so a break must be more than an unusual layout.
    if (is_sure || (break_.kind == uneven ? wastes_data() : is_staged(trace_, sample_)))
      std::ranges::move(other_addresses(tables_, all_, role_, is_sure && !latitude_.is_packed),
                        std::back_inserter(changes));
    if (!is_sure && !latitude_.is_packed)
      std::ranges::move(other_register_orders(tables_, all_, role_), std::back_inserter(changes));
    return changes;
  }

  /// A fix may not use fewer elements, nor make a matrix of a small table. For a weak break, it may
  /// not leave much more of the tiles unread, as it would for weights that alternate with a gate's.
  bool keeps_elements(const Change& change, const Trial& mended) const {
    bool splits_word = false;
    if (latitude_.is_packed && change.move != 0) {
      for_each_element(sample_, [&](const Spot& each) {
        splits_word |= (position_in(mended, each) - each.position()) % kWordBits != 0;
      });
    }
    if (splits_word) return false;
    const Terms before = distinct_elements(all_, role_);
    const Terms after = distinct_elements(mended.contraction, role_);
    const bool must_gain = latitude_.is_flat || (role_ == Role::output && break_.kind == foreign);
    if (after.size() < before.size() + (must_gain ? 1 : 0)) return false;
    if (role_ == Role::output) return true;
    if (!is_staged(trace_, sample_)) return after.size() <= 4 * before.size();
    if (break_.kind <= permuted || break_.kind == undeclared) return true;
    return count_unread(*mended.tables, before, after) <=
           count_unread(tables_, after, before) + before.size() / 4;
  }

  /// Whether a hop loses data, or takes a plain matrix out of order.
  bool is_guilty_with_no_fix() {
    if (latitude_.is_indexed || break_.kind > permuted) return false;
    if (role_ == Role::output && break_.kind == repeated)
      return overwrites(trace_, all_) && !all_.is_broken(Role::a) && !all_.is_broken(Role::b);
    if (role_ == Role::output && break_.kind == foreign) return drops_results(tables_, all_);
    if (is_factor() && break_.kind != permuted &&
        (repeats_some_products(tables_, all_, break_) ||
         (repeated_register(spot_) && all_.breaks.size() == 1)))
      return true;
    if (loses_fields()) return true;
    const bool is_one_to_one = spot_.table().is_one_to_one();
    if (latitude_.is_packed && break_.kind != unwritten && is_one_to_one) return false;
    if (break_.kind == permuted) return true;
    if (!is_staged(trace_, sample_) || (is_factor() && latitude_.is_flat)) return false;
    if (break_.kind == scattered && is_one_to_one && !latitude_.is_flat &&
        !is_separable(*spot_.chain, role_, spot_.step()))
      return true;
    // One element may be split over several MMAs for precision, and one scale may serve several.
    const bool may_repeat =
        all_.has_flag(role_, kConverted) || (one_of(role_, {Role::scale_a, Role::scale_b}) &&
                                             spot_.operand()->words.empty() && break_.along_k);
    return !(break_.kind == repeated && may_repeat) && wastes_data();
  }

 private:
  bool is_factor() const { return role_ == Role::a || role_ == Role::b; }
  bool loses_fields() {
    return is_factor() && all_.has_flag(role_, kUnpacked) && drops_fields(tables_, all_, spot_);
  }
  bool wastes_data() { return !coverage().unread.empty(); }

  AddressTables& tables_;
  const Trace& trace_;
  const Contraction& all_;
  const Break& break_;
  Role role_;
  Spot spot_;
  Spot sample_;  ///< An element of `spot_`'s step that is not a constant.
  Latitude latitude_;
  std::optional<Coverage> coverage_;
};

/// The contraction that has the chain's first step in the same accumulator, after one more change.
std::optional<Trial> try_change(const Trial& trial, const Change& change, const Chain& chain) {
  auto tables = std::make_shared<AddressTables>(trial.tables->with(change));
  for (Contraction& each : find_contractions(*tables)) {
    if (std::ranges::any_of(each.chains, [&](const Chain& other) {
          return other.accumulator == chain.accumulator && contains(other.steps, chain.steps[0]);
        }))
      return Trial{std::move(tables), std::move(each)};
  }
  return std::nullopt;
}

/// Lower is better: the operands that are blamed, the breaks, and whether A is M-major, since a
/// square A can also be mended into its transpose.
using Rank = std::tuple<std::size_t, std::size_t, bool>;

Rank rank_of(const Contraction& contraction) {
  std::set<Role> blamed;
  for (const Break& each : contraction.breaks) blamed.insert(each.roles[0]);
  const Contraction::Strides strides = contraction.strides(Role::a);
  return {blamed.size(), contraction.breaks.size(), strides.line < strides.column};
}

/// Tries changes to the operands that are not yet changed. Returns the change that leaves the
/// fewest breaks, if that is an improvement.
std::optional<std::pair<Change, Trial>> best_change(const Trial& trial,
                                                    const std::vector<Change>& made) {
  const Contraction& all = trial.contraction;
  const Break& first = all.breaks[0];
  std::optional<std::pair<Change, Trial>> best;
  Rank to_beat = rank_of(all);
  std::get<bool>(to_beat) = false;
  for (const Role role : first.roles) {
    Suspect suspect(*trial.tables, all, first, role);
    if (std::ranges::find(made, role, &Change::role) != made.end() || !suspect.can_be_judged())
      continue;
    for (Change& change : suspect.candidates()) {
      std::optional<Trial> next = try_change(trial, change, all.chains[first.chain]);
      if (!next || next->contraction.is_broken(role)) continue;
      const Contraction& mended = next->contraction;
      if (rank_of(mended) >= to_beat || !suspect.keeps_elements(change, *next)) continue;
      to_beat = rank_of(mended);
      best.emplace(std::move(change), *std::move(next));
      if (to_beat == Rank{}) return best;
    }
  }
  return best;
}

std::optional<Spot> first_difference(const Contraction& contraction, const Trial& mended,
                                     Role role) {
  for (const Chain& chain : contraction.chains) {
    for (int step = 0; step < std::ssize(chain.tables[role]); ++step) {
      const AddressTable& table = *chain.tables[role][step];
      for (int cell = 0; cell < table.lines * table.depth; ++cell) {
        const Spot spot{&chain, role, cell / table.depth, step * table.depth + cell % table.depth};
        const Position meant = position_in(mended, spot);
        if (meant >= 0 && meant != spot.position() && chain.is_live(role, spot.line, spot.column))
          return spot;
      }
    }
  }
  return std::nullopt;
}

std::vector<Diagnosis> find_fixes(AddressTables& tables, const Contraction& contraction) {
  Trial trial{std::make_shared<AddressTables>(tables), contraction};
  std::vector<Change> changes;
  while (!trial.contraction.breaks.empty()) {
    auto best = best_change(trial, changes);
    if (!best) return {};
    changes.push_back(std::move(best->first));
    trial = std::move(best->second);
  }
  const auto mended = std::make_shared<const Trial>(std::move(trial));
  std::vector<Diagnosis> all;
  for (Change& change : changes) {
    const Role changed = change.role;
    if (const std::optional<Spot> spot = first_difference(contraction, *mended, changed)) {
      all.push_back({.spot = *spot,
                     .meant = position_in(*mended, *spot),
                     .strides = mended->contraction.strides(changed),
                     .coverage = coverage_of(tables, *spot, mended->contraction.sources[changed]),
                     .fix = std::move(change),
                     .mended = mended});
      // Two matrices that disagree can often be mended at either.
      const Break& first = contraction.breaks[0];
      for (const Role role : first.roles) {
        if (changes.size() == 1 && role != changed &&
            (first.roles.size() == 2 || role == Role::output))
          all.back().others.push_back(spot_of(contraction, first, role));
      }
    }
  }
  return all;
}

/// Looks for a setting that mends one operand of a contraction that stays irregular elsewhere.
void find_partial_fix(AddressTables& tables, const Contraction& contraction, const Suspect& suspect,
                      Diagnosis& diagnosis) {
  const Role role = diagnosis.spot.role;
  const Trial given{std::make_shared<AddressTables>(tables), contraction};
  for (Change& change : other_settings(tables, contraction, diagnosis.spot)) {
    if (change.transposes) continue;
    std::optional<Trial> next = try_change(given, change, *diagnosis.spot.chain);
    if (!next || next->contraction.is_broken(role) || !suspect.keeps_elements(change, *next))
      continue;
    diagnosis.spot = first_difference(contraction, *next, role).value_or(diagnosis.spot);
    diagnosis.meant = position_in(*next, diagnosis.spot);
    diagnosis.strides = next->contraction.strides(role);
    diagnosis.fix = std::move(change);
    diagnosis.mended = std::make_shared<const Trial>(*std::move(next));
    return;
  }
}

/// With no fix, the first wrong element is the first that departs from the matrix that most of the
/// operand's elements agree on.
void find_outlier(const Trace& trace, const Contraction& contraction, Diagnosis& diagnosis) {
  std::vector<Numbered> elements = number_elements(contraction, diagnosis.spot.role);
  const std::size_t count = elements.size();
  const std::vector<Matrix> likely =
      count == 0 ? std::vector<Matrix>() : likely_matrices(trace, contraction, elements);
  if (likely.empty()) return;
  std::erase_if(elements, [&](const Numbered& each) {
    return each.spot.position() == likely[0].at(each.line, each.column);
  });
  if (elements.empty() || 2 * elements.size() > count) return;
  if (elements[0].spot.operand()->instruction != diagnosis.spot.operand()->instruction)
    diagnosis.others.push_back(diagnosis.spot);
  diagnosis.spot = elements[0].spot;
  diagnosis.meant = likely[0].at(elements[0].line, elements[0].column);
  diagnosis.strides = {likely[0].down, likely[0].right};
}

}  // namespace

Position position_in(const Trial& trial, const Spot& spot) {
  if (spot.operand() != nullptr) return trial.tables->of(*spot.operand()).at(spot.line, spot.k());
  const auto output = trial.tables->outputs().find(spot.chain->accumulator);
  return output == trial.tables->outputs().end() ? kHole
                                                 : output->second.at(spot.line, spot.column);
}

std::vector<Diagnosis> diagnose(AddressTables& tables, const Contraction& contraction) {
  if (contraction.breaks.empty()) return {};
  std::vector<Diagnosis> all = find_fixes(tables, contraction);
  if (!all.empty()) return all;
  for (const Break& found : contraction.breaks) {
    Suspect suspect(tables, contraction, found, found.roles[0]);
    if (found.kind > mismatched || !suspect.can_be_judged()) continue;
    Diagnosis diagnosis{found.kind, found.along_k, suspect.spot()};
    const bool is_guilty = suspect.is_guilty_with_no_fix();
    const bool is_factor = one_of(found.roles[0], {Role::a, Role::b});
    if (is_factor && (is_guilty || !suspect.latitude().is_packed) &&
        (found.kind == mismatched ? all.empty() : is_guilty && found.kind != permuted))
      find_partial_fix(tables, contraction, suspect, diagnosis);
    // A setting that gives the operand constant strides is no accident, even if other breaks
    // remain.
    if (!is_guilty && !(diagnosis.mended &&
                        diagnosis.mended->contraction.breaks.size() < contraction.breaks.size()))
      continue;
    if (is_factor && !diagnosis.fix && found.kind != permuted)
      find_outlier(tables.trace(), contraction, diagnosis);
    diagnosis.coverage = suspect.coverage();
    for (const Role role : std::span(found.roles).subspan(1))
      diagnosis.others.push_back(spot_of(contraction, found, role));
    if (const std::optional<Spot> rival = suspect.rival(); rival && !diagnosis.fix)
      diagnosis.others.push_back(*rival);
    all.push_back(std::move(diagnosis));
  }
  if (const Break& last = contraction.breaks.back(); all.empty() && last.kind == undeclared)
    all.push_back({undeclared, false, spot_of(contraction, last, last.roles[0])});
  return all;
}

}  // namespace tcsim::sim::products
