// Names for buffers, elements and hops, and the findings that are made of them.
#pragma once

#include "sim/machine/grid.h"
#include "sim/products/diagnosis.h"
#include "sim/products/losses.h"

namespace tcsim::sim::products {

class Wording {
 public:
  Wording(const Dispatch& dispatch, AddressTables& tables,
          const std::vector<Contraction>& contractions);

  const Trace& trace() const { return tables_.trace(); }
  /// A buffer's name, or "t1" for the results of the first product that is not stored as it is.
  std::string name_of(Source source) const;
  /// The name of the buffer or the intermediate result that a contraction computes.
  std::string name_of_output(const Contraction& contraction) const;
  /// An element's row and column in a matrix, if it has them.
  static std::optional<std::string> coordinates(Source source, Contraction::Strides strides,
                                                Role role, Position at);
  /// The MMA and the hops of an element, the latest first.
  std::vector<Site> sites_of(const Spot& spot) const;
  /// `with_others` says that the fix needs those of other findings.
  Finding finding(const Contraction& contraction, const Diagnosis& diagnosis,
                  bool with_others) const;
  Finding finding(const Contraction& contraction, const Loss& loss) const;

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
