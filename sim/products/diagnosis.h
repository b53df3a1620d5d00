// Finds the hop that stands in the way of a broken product.
//
// A hop is in the way if the product is whole once that hop alone is changed, which a replay of the
// trace shows; or if it loses data (losses.h); or if it puts a plain matrix out of order. The first
// and the last presume a plain matrix in global memory, and count only as far as latitude.h allows.
#pragma once

#include "sim/products/meant_matrix.h"

namespace tcsim::sim::products {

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
  Position meant = kHole;          ///< The position that the element should have, if that is known.
  Contraction::Strides strides{};  ///< Of the matrix that is meant.
  std::vector<Spot> others{};      ///< Elements of other operands or steps that may be at fault.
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
