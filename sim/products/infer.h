// Works out which matrix products a kernel computes, and where a layout breaks them. No value is
// looked at, so no reference output is needed.
//
//   record.h       runs the first cluster, for a trace of what it moves and multiplies (trace.h)
//   sheets.h       follows each element of each MMA back to global memory, and each result forward
//   contraction.h  groups the MMAs into products, and finds the breaks in their patterns
//   uses.h         says which of a product's results count, and in which order they are meant
//   diagnosis.h    replays the trace with small changes (repairs.h), and decides what is a fault
//   wording.h      makes the findings, and summary.h the account that `tcsim explain` prints
#pragma once

#include "ref/catalogue/variant.h"
#include "sim/machine/scheduler.h"

namespace tcsim::sim {

/// One operand of a product, or its output.
struct OperandSummary {
  /// Part of one MMA's operand, as the elements of the whole matrix that it has.
  struct Excerpt {
    struct Cell {
      std::string read;   ///< "1,8". Empty for a constant.
      std::string meant;  ///< The same, unless a fix changes it.
      bool is_wrong = false;
    };
    int first_line = 0;
    int first_k = 0;
    std::vector<std::vector<Cell>> lines{};
  };

  std::string role;    ///< "A", "B", "D", "SFA", "SFB" or "metadata".
  std::string buffer;  ///< Or the name of the product that computes it. Empty for constants.
  std::string layout;  ///< "K-major, with 512 bytes from row to row"
  int stages = 0;      ///< In shared memory, or 0.
  int stage_depth = 0;
  std::vector<Site> way{};  ///< In the order in which it happens.
  Excerpt excerpt{};
};

struct ProductSummary {
  std::string formula;    ///< "d[m,n] = sum over k < 256 of a[m,k] * b[n,k]"
  bool is_plain = false;  ///< Whether it is a product of strided matrices, and all of it pairs up.
  ref::Shape extent{};    ///< Of what the cluster computes.
  std::string instruction{};
  std::size_t accumulators = 0;
  std::size_t warps = 0;  ///< That issue its MMAs.
  std::vector<OperandSummary> operands{};
  std::vector<std::string> notes{};
};

struct Inference {
  std::vector<ProductSummary> products;
  std::vector<Finding> findings;
  std::vector<std::string> notes;  ///< What was looked at, and what could not be told.
};

/// Runs a launch's first cluster by itself under some listeners, with no effect on the program.
using FirstClusterRun = std::function<Outcome(const ListenerFactory&)>;

/// The launch's program must have been built as observed, and the launch must not have run yet.
Inference infer_products(const Dispatch& dispatch, const FirstClusterRun& run);
/// Gives the findings of infer_products, without the cost of its summaries.
std::vector<Finding> find_wrong_layouts(const Dispatch& dispatch, const FirstClusterRun& run);

}  // namespace tcsim::sim
