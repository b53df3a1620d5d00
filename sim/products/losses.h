// Ways in which a hop loses or duplicates data. No layout of the inputs explains them.
#pragma once

#include "sim/products/route.h"
#include "sim/rules/rule_id.h"

namespace tcsim::sim::products {

/// The positions of an operand's elements, each once, in rising order.
Terms distinct_elements(const Contraction& contraction, Role role);
/// Whether plain stores put two results in one place.
bool overwrites(const Trace& trace, const Contraction& contraction);
/// Whether some products of real rows and columns are neither stored nor reduced.
bool drops_results(AddressTables& tables, const Contraction& contraction);
/// Whether a sum takes the product that a break names twice, and others once, as it does when a
/// stale tile fills the ragged end of k.
bool repeats_some_products(const AddressTables& tables, const Contraction& contraction,
                           const Break& found);
/// Whether a step unpacks some fields twice, and others of the same word never.
bool drops_fields(AddressTables& tables, const Contraction& contraction, const Spot& spot);
/// Says so if the spot's MMA has the same data in two registers of the operand.
std::optional<std::string> repeated_register(const Spot& spot);

/// A loss that leaves every operand a regular matrix.
struct Loss {
  RuleId rule;
  std::string fact;
  std::string help;
  Spot spot;
  std::vector<std::pair<u32, std::string>> moves{};  ///< The moves that show it, each with a note.
  /// Whether only the last cluster can show it, since others may fetch ahead into the next part of
  /// k.
  bool is_at_end_of_k = false;
};

/// Finds sums that change cells, run into each other or are dropped, and data that is fetched and
/// never multiplied. `contraction` is one of `all`.
std::optional<Loss> find_loss(AddressTables& tables, const Contraction& contraction,
                              std::span<const Contraction> all, bool is_only_cluster);

}  // namespace tcsim::sim::products
