// One output of a run, followed back through each MMA to the input elements.
#pragma once

#include "ref/layout/fragment.h"
#include "sim/inspect/element.h"

namespace tcsim::ir {
struct Instruction;
}

namespace tcsim::sim {

class ObservedLaunch;
struct Place;

/// One number that went into an MMA.
struct Factor {
  std::string name;  ///< The element's name within its MMA: "A[3,0]".
  double value = 0;
  std::string origin;  ///< "a[3,64]", or where else the trail ends.
  std::optional<Element> input;
  /// The instructions that moved the number, from the MMA back. Each note says where it was read.
  std::vector<Site> trail;
};

/// One MMA's part in the element: d = c + the sum of a * b, with scales.
struct Contribution {
  Site site;
  ref::Cell cell;
  /// One row of A. If A is sparse, only its stored elements and the elements of B that they meet.
  std::vector<Factor> a;
  std::vector<Factor> b;
  std::vector<Factor> scales;  ///< The scales of A, and then those of B.
  Factor c;
  double d = 0;
};

/// An output as a formula of inputs, of sums of MMAs (P1) and of shared parts (t1).
struct Expression {
  struct Part {
    std::string name;
    std::string value{};        ///< Empty if the part is never in a register by itself.
    std::string meaning{};      ///< Empty for an input.
    Site site{};                ///< Where the part is loaded or computed.
    std::optional<Site> use{};  ///< Where arithmetic reads an input.
  };
  std::string text{};
  std::vector<Part> parts{};
  std::size_t parts_left_out = 0;
};

struct Explanation {
  Element element;
  u64 bits = 0;
  Factor result;  ///< Its trail leads to the last MMA, if there is one.
  Expression expression;
  std::vector<Contribution> products;  ///< In the order in which they ran.
  std::vector<Finding> findings;       ///< The launch's layout findings.
  std::vector<Array> tmem;  ///< The TMEM of the last MMA's CTAs when the result was read.
};

/// Follows an element back. This replays the launch several times, on one thread.
Explanation explain(const Launch& launch, const RunOptions& options, Element element);

/// One execution of an instruction, named in a way that holds for any order of warps.
struct Visit {
  u64 cluster = 0;
  u32 warp = 0;  ///< The warp's number in the cluster.
  const ir::Instruction* instruction = nullptr;
  u64 count = 1;  ///< How many times the warp has reached the instruction, with this one.
};

/// Follows back the value that `write` left at a place. Fills in only the result's origin and
/// trail, and the products.
Explanation explain(ObservedLaunch& launch, const Visit& write, const Place& place);

}  // namespace tcsim::sim
