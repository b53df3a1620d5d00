// One output of a run, followed back through each MMA to the input elements.
#pragma once

#include "ref/layout/fragment.h"
#include "tcsim/launch.h"

namespace tcsim::sim {

/// An element of a buffer, by its place in C order.
struct Element {
  std::size_t buffer = 0;
  std::size_t index = 0;

  /// Reads "d[3,5]", or "d[77]" for the 77th of any shape.
  static Element parse(std::string_view text, const Launch& launch);
  std::string name(const Launch& launch) const;
};

/// One number that went into an MMA.
struct Factor {
  std::string name;  ///< As the instruction counts: "A[3,0]".
  double value = 0;
  std::string origin;  ///< "a[3,64]", or where else the trail ends.
  std::optional<Element> input;
  std::vector<Site> trail;  ///< From the MMA back. Each note says where that instruction read it.
};

struct Contribution {
  Site site;
  ref::Cell cell;
  std::vector<Factor> a;  ///< The stored ones, if A is sparse; and those of B that they meet.
  std::vector<Factor> b;
  std::vector<Factor> scales;  ///< A's, and then B's.
  Factor c;
  double d = 0;
};

struct Explanation {
  Element element;
  u64 bits = 0;
  Factor result;                       ///< Its trail leads to the last MMA, if there is one.
  std::vector<Contribution> products;  ///< In the order in which they ran.
  std::vector<Finding> findings;       ///< About layouts.
  std::vector<Array> tmem;             ///< Of the MMA's CTAs, as the result was read from it.
};

/// Runs the launch three more times, on one thread.
Explanation explain(const Launch& launch, const RunOptions& options, Element element);

}  // namespace tcsim::sim
