#include "sim/products/declared.h"

#include <fmt/format.h>

#include <numeric>

#include "sim/products/losses.h"

namespace tcsim::sim::products {
namespace {

using Term = DeclaredProduct::Term;
using Indices = std::array<s64, DeclaredProduct::kMostVariables>;  ///< By variable.

/// A term of the declaration, laid over global memory.
struct DeclaredArray {
  const Term* term = nullptr;
  Source source{};
  Position first = 0;
  Terms strides{};  ///< For each axis, in bits.

  Position position_of(const Indices& indices) const {
    Position at = first;
    for (std::size_t i = 0; const auto& [variable, divisor, modulus] : term->axes) {
      const s64 digit = indices.at(variable) / divisor;
      at += (modulus == 0 ? digit : digit % modulus) * strides[i++];
    }
    return at;
  }
  bool is_at(Position at, const Indices& indices) const {
    return static_cast<u64>(at - position_of(indices)) < static_cast<u64>(strides.back());
  }
  Terms digits_of(Position at) const {
    Terms digits;
    for (at -= first; const Position stride : strides)
      digits.push_back(std::exchange(at, at % stride) / stride);
    return digits;
  }
  Indices indices_of(Position at) const {
    Indices indices{};
    for (std::size_t i = 0; const Position digit : digits_of(at)) {
      const DeclaredProduct::Axis& axis = term->axes[i++];
      indices.at(axis.variable) += digit * axis.divisor;
    }
    return indices;
  }
  std::string name(Position at) const {
    if (at < first || !source.holds(at)) return at == kHole ? "a constant" : "other data";
    return fmt::format("{}[{}]", term->array, fmt::join(digits_of(at), ","));
  }
};

const NamedArrays::Item* find_array(const NamedArrays& named, const std::string& name) {
  const auto found = std::ranges::find(named.arrays, name, &NamedArrays::Item::name);
  return found == named.arrays.end() ? nullptr : &*found;
}

class Comparison {
 public:
  Comparison(const AddressTables& tables, const Contraction& all, const DeclaredProduct& product,
             bool is_swapped)
      : tables_(tables), all_(all), product_(product) {
    arrays_[Role::a].term = &product.factors.at(is_swapped ? 1 : 0);
    arrays_[Role::b].term = &product.factors.at(is_swapped ? 0 : 1);
    arrays_[Role::output].term = &product.output;
    for (std::size_t i = 0; const auto& variable : product.variables)
      extents_.at(i++) = variable.extent;
  }

  bool has_array(Role role) const {
    const NamedArrays::Item* array = array_of(role);
    return array == nullptr || all_.sources[role].holds(static_cast<Position>(8 * array->address));
  }

  /// Returns false if the sizes of an array cannot be told.
  bool run() {
    constexpr std::array kArrays{Role::a, Role::b, Role::output};
    for (const Role role : kArrays) lay_out(role);  // This gathers the extents that shapes give.
    if (!std::ranges::all_of(kArrays, [&](Role role) { return lay_out(role); })) return false;
    for (std::size_t chain = 0; chain < all_.chains.size() && !found; ++chain) compare(chain);
    return true;
  }

  std::optional<Break> found;
  std::string departure;
  u64 agreeing = 0;  ///< How many elements were as declared before the first that was not.

 private:
  const NamedArrays::Item* array_of(Role role) const {
    return find_array(tables_.expected().named, arrays_[role].term->array);
  }

  bool lay_out(Role role) {
    DeclaredArray& array = arrays_[role];
    const NamedArrays::Item* named = array_of(role);
    const Terms elements = distinct_elements(all_, role);
    const auto& axes = array.term->axes;
    if (elements.empty()) return false;
    array.first = (array.source = all_.sources[role]).first;
    for (const NamedArrays::Item& each : tables_.expected().named.arrays) {
      const auto first = static_cast<Position>(8 * each.address);
      if (named != nullptr ? named == &each : first <= elements[0])
        array.first = std::max(array.first, first);
    }
    const bool has_shape = named != nullptr && named->shape.size() == axes.size();
    Position unit = std::gcd(stride_of(elements),
                             has_shape && named->element_bits > 8 ? named->element_bits : 0);
    const MmaOperand* operand = all_.chains[0].steps[0]->operands[role];
    if (operand != nullptr && operand->bits >= 8 && !all_.has_flag(role, kConverted | kUnpacked))
      unit = std::gcd(unit, operand->bits);
    array.strides.assign(axes.size(), unit);
    s128 by_shape = has_shape ? named->element_bits : 0;
    for (std::size_t i = axes.size(); i-- > 0 && unit != 0;) {
      const auto& [variable, divisor, modulus] = axes[i];
      s64& extent = extents_.at(variable);
      by_shape *= has_shape ? named->shape[i] : 0;
      const auto own = static_cast<s64>(by_shape / array.strides[i]);
      const bool is_shaped = has_shape && modulus == 0 && product_.variables[variable].extent == 0;
      if (is_shaped) extent = extent == 0 ? own * divisor : std::min(extent, own * divisor);
      if (i == 0) return true;
      s128 stride = s128{array.strides[i]} * (modulus != 0 ? modulus
                                              : is_shaped  ? own
                                                           : ceil_div(extent, divisor));
      const auto [down, right] = all_.strides(role);
      if (axes.size() == 2 && modulus == 0 && !is_shaped &&
          product_.variables[variable].extent == 0)
        stride = down == 0 || right == 0 ? stride : std::max(down, right);
      if (stride == 0 || stride > kFirstResult >> 16) break;
      array.strides[i - 1] = static_cast<Position>(stride);
    }
    return false;
  }

  /// `indices` with the values that an element of a factor has for the variables of the sum.
  Indices with_k(Indices indices, const Indices& of_factor) const {
    for (std::size_t i = 0; i < product_.variables.size(); ++i)
      indices.at(i) = product_.output.has(i) ? indices.at(i) : of_factor.at(i);
    return indices;
  }

  /// The size of the sum along each variable, or 0 for an index of the output or an unknown size.
  s64 summed(std::size_t variable) const {
    const s64 given = product_.variables[variable].summed;
    return product_.output.has(variable) ? 0 : given != 0 ? given : extents_.at(variable);
  }

  void compare(std::size_t index) {
    const Chain& chain = all_.chains[index];
    const AddressTable& output = *chain.tables[Role::output][0];
    const Role guide =
        !all_.breaks.empty() && all_.breaks[0].roles[0] == Role::b ? Role::a : Role::b;
    const Spot corner = first_spot(chain, Role::output);
    std::set<Indices> ks;
    const auto fail = [&](Role role, int row, int col, int column, std::string_view fact) {
      found = {Break::Kind::undeclared,
               {role, role == Role::a ? Role::b : Role::a, Role::output},
               index,
               role == Role::a ? row : col,
               column};
      departure = fmt::format("{} {}", arrays_[Role::output].name(output.at(row, col)), fact);
    };
    const auto product_at = [&](const Indices& indices) {
      return fmt::format("{} * {}", arrays_[Role::a].name(arrays_[Role::a].position_of(indices)),
                         arrays_[Role::b].name(arrays_[Role::b].position_of(indices)));
    };
    const auto indices_at = [&](int row, int col, const Indices& k) {
      return with_k(arrays_[Role::output].indices_of(output.at(row, col)), k);
    };
    for (int column = 0; column < std::ssize(chain.live_ks) && !found; ++column) {
      const auto at = [&](Role role, int line) {
        return Spot{&chain, role, line, column}.position();
      };
      const Position sample = at(guide, guide == Role::a ? corner.line : corner.column);
      if (!chain.live_ks[column]) continue;
      const Indices k =
          with_k({}, arrays_[guide].indices_of(std::max(sample, arrays_[guide].first)));
      // The first k is compared in every cell. Then one row and one column of cells stand for all.
      for (int cell = 0; cell < output.lines * output.depth && !found; ++cell) {
        const int row = cell / output.depth;
        const int col = cell % output.depth;
        if (output.positions[cell] < 0 ||
            (!ks.empty() && row != corner.line && col != corner.column))
          continue;
        const Indices meant = indices_at(row, col, k);
        const bool has_a = arrays_[Role::a].is_at(at(Role::a, row), meant);
        if (has_a && arrays_[Role::b].is_at(at(Role::b, col), meant)) {
          ++agreeing;
          continue;
        }
        fail(has_a ? Role::b : Role::a, row, col, column,
             fmt::format("gets {} * {} in place of {}", arrays_[Role::a].name(at(Role::a, row)),
                         arrays_[Role::b].name(at(Role::b, col)), product_at(meant)));
      }
      bool is_within = true;
      for (std::size_t i = 0; i < product_.variables.size(); ++i)
        is_within &= summed(i) == 0 || k.at(i) < summed(i);
      // A converted element may be split over several MMAs for precision.
      const bool is_new = ks.insert(k).second || all_.has_flag(Role::a, kConverted) ||
                          all_.has_flag(Role::b, kConverted);
      if (!found && !(is_new && is_within)) {
        fail(Role::a, corner.line, corner.column, column,
             fmt::format("gets {}{}", product_at(indices_at(corner.line, corner.column, k)),
                         is_new ? ", which is beyond the sum" : " twice"));
      }
    }
    if (found || product_.adds || adds_to_memory(tables_.trace(), chain)) return;
    // This counts through the indices of the sum, the last variable fastest.
    for (Indices k{};;) {
      if (!ks.contains(k))
        return fail(Role::a, corner.line, corner.column, 0,
                    "lacks " + product_at(indices_at(corner.line, corner.column, k)));
      std::size_t i = product_.variables.size();
      while (i > 0 && ++k.at(i - 1) >= summed(i - 1)) k.at(--i) = 0;
      if (i == 0) return;
    }
  }

  const AddressTables& tables_;
  const Contraction& all_;
  const DeclaredProduct& product_;
  ByRole<DeclaredArray> arrays_{};
  Indices extents_{};
};

}  // namespace

void require_named_arrays(const Expectations& expected) {
  for (const DeclaredProduct& product : expected.products) {
    for (const Term* term : {&product.output, &product.factors[0], &product.factors[1]}) {
      if (expected.named.is_complete && find_array(expected.named, term->array) == nullptr)
        bad_input("the product '{}': the launch has no buffer '{}'", product.text, term->array);
    }
  }
}

void compare_with_declared(const AddressTables& tables, Contraction& contraction) {
  const Chain& chain = contraction.chains[0];
  const ByRole<Source>& sources = contraction.sources;
  if (!chain.is_stored || !sources[Role::a] || !sources[Role::b] || sources[Role::a].is_result() ||
      sources[Role::b].is_result() ||
      chain.tables[Role::a][0]->depth != chain.tables[Role::b][0]->depth)
    return;
  std::optional<Break> closest;
  s64 most = -2;
  for (const DeclaredProduct& product : tables.expected().products) {
    for (const bool is_swapped : {false, true}) {
      Comparison comparison(tables, contraction, product, is_swapped);
      if (!comparison.has_array(Role::output)) continue;
      const bool has_factors = comparison.has_array(Role::a) && comparison.has_array(Role::b);
      const bool is_compared = has_factors && comparison.run();
      if (is_compared && !comparison.found) {
        contraction.declared = &product;
        contraction.departure.clear();
        return contraction.breaks.clear();
      }
      const s64 agreeing = has_factors ? static_cast<s64>(comparison.agreeing) : -1;
      if (agreeing <= most) continue;
      most = agreeing;
      // With unknown sizes, only a factor that is no matrix at all is surely not the declared one.
      const bool is_wrong =
          is_compared || !has_factors ||
          (product.factors[0].axes.size() == 2 && product.factors[1].axes.size() == 2 &&
           !(chain.fits[Role::a] && chain.fits[Role::b]));
      contraction.declared = is_wrong ? &product : nullptr;
      contraction.departure = has_factors
                                  ? comparison.departure
                                  : product.output.array + " gets a product of other arrays";
      closest = comparison.found.value_or(Break{Break::Kind::undeclared, {Role::a, Role::b}});
    }
  }
  if (closest && contraction.declared != nullptr) contraction.breaks.push_back(*closest);
}

}  // namespace tcsim::sim::products
