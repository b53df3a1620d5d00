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

/// A contraction, and the sheets that it points into.
struct Replay {
  std::shared_ptr<Sheets> sheets;
  Contraction contraction;
};

struct Diagnosis {
  Break::Kind kind = Break::Kind::scattered;
  bool along_k = false;
  /// The first element that the fix changes, or else the one that shows the break.
  Spot spot;
  std::vector<Spot> others{};  ///< Of other operands or steps that may be at fault.
  Coverage coverage{};
  std::optional<Change> fix{};
  /// With this fix, and those of the other diagnoses of the contraction.
  std::shared_ptr<const Replay> mended{};
};

/// One for each operand that is at fault. Their spots point into `contraction`.
std::vector<Diagnosis> diagnose(Sheets& sheets, const Contraction& contraction);

/// What an element is in a replay.
Position position_in(const Replay& replay, const Spot& spot);

}  // namespace tcsim::sim::products
