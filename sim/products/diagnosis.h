// Decides which breaks are faults.
//
// Any kernel is right for some layout of its inputs, so an irregular product proves nothing. A
// break counts if a small change makes the whole product a plain one when the trace is replayed
// with it, or if it wastes data in a way that no layout explains: it reads some elements twice, or
// the wrong memory, while others that were fetched for it are never read.
#pragma once

#include "sim/products/route.h"

namespace tcsim::sim::products {

/// The MMAs of each chain that are examined for faults. Later ones repeat the same code.
constexpr std::size_t kExaminedSteps = 64;

/// A contraction as it would be with some changes, and the tables that it points into.
struct Trial {
  std::shared_ptr<AddressTables> tables;
  Contraction contraction;
};

struct Diagnosis {
  Break::Kind kind = Break::Kind::scattered;
  bool along_k = false;
  /// The first element that the fix changes, or else the element that shows the break.
  Spot spot;
  std::vector<Spot> others{};  ///< Elements of other operands or steps that may be at fault.
  Coverage coverage{};
  std::optional<Change> fix{};
  /// The contraction with this fix and the fixes of its other diagnoses.
  std::shared_ptr<const Trial> mended{};
};

/// Returns a diagnosis for each operand that is at fault. Their spots point into `contraction`.
std::vector<Diagnosis> diagnose(AddressTables& tables, const Contraction& contraction);

/// The position that an element has in a trial.
Position position_in(const Trial& trial, const Spot& spot);

}  // namespace tcsim::sim::products
