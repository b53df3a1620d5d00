// Names for buffers, elements and hops, and the findings that are made of them.
#pragma once

#include "sim/machine/grid.h"
#include "sim/products/diagnosis.h"

namespace tcsim::sim::products {

/// "A", "SFB"
std::string_view name(Role role);

class Wording {
 public:
  Wording(const Dispatch& dispatch, AddressTables& tables,
          const std::vector<Contraction>& contractions);

  const Trace& trace() const { return tables_.trace(); }
  /// A buffer's name, or "t1" for the results of the first product that is not stored as it is.
  std::string name_of(Source source) const;
  /// The name of the buffer or the intermediate result that a contraction computes.
  std::string name_of_output(const Contraction& contraction) const;
  /// An element's row and column in a matrix of a contraction, if it has them.
  static std::optional<std::string> coordinates(const Contraction& contraction, Role role,
                                                Position at);
  /// The MMA and the hops of an element, the latest first.
  std::vector<Site> sites_of(const Spot& spot) const;
  /// `with_others` says that the fix needs those of other findings.
  Finding finding(const Diagnosis& diagnosis, bool with_others) const;

 private:
  Site site_of(const ir::Instruction& instruction, u32 warp, std::string note) const;
  std::string describe(const Hop& hop) const;
  std::string describe(Position at) const;
  std::string symptom(const Diagnosis& diagnosis) const;

  const Dispatch& dispatch_;
  AddressTables& tables_;
  std::vector<Source> intermediates_;
};

}  // namespace tcsim::sim::products
