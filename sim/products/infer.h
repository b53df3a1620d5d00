// Works out which matrix products a kernel computes, and where a layout breaks them. No value is
// looked at, so no reference output is needed.
#pragma once

#include "ref/catalogue/variant.h"
#include "sim/machine/scheduler.h"

namespace tcsim::sim {

/// One operand of a product, or its output.
struct OperandSummary {
  /// A corner of one MMA's operand, with each element's coordinates in the whole matrix.
  struct Excerpt {
    struct Cell {
      std::string read;   ///< The element that the MMA gets: "1,8". Empty for a constant.
      std::string meant;  ///< The element that it gets once the fix is made.
      bool is_wrong = false;
    };
    int first_line = 0;
    int first_k = 0;
    std::vector<std::vector<Cell>> lines{};
  };

  std::string role;  ///< "A", "B", "D", "SFA", "SFB" or "metadata".
  /// A buffer's name, or that of the product that computes the operand. Empty for constants.
  std::string buffer;
  std::string layout;  ///< "K-major, with 512 bytes from row to row"
  int stages = 0;      ///< Pipeline stages in shared memory, or 0.
  int stage_depth = 0;
  std::vector<Site> way{};  ///< The hops of one element, in the order in which they happen.
  Excerpt excerpt{};
};

struct ProductSummary {
  std::string formula;    ///< "d[m,n] = sum over k < 256 of a[m,k] * b[n,k]"
  bool is_plain = false;  ///< Whether the matrices are strided and every element pairs up.
  ref::Shape extent{};    ///< The part of the product that the first cluster computes.
  std::string instruction{};
  std::size_t accumulators = 0;
  std::size_t warps = 0;  ///< How many warps issue the product's MMAs.
  std::vector<OperandSummary> operands{};
  std::vector<std::string> notes{};
};

struct Inference {
  std::vector<ProductSummary> products;
  std::vector<Finding> findings;
  std::vector<std::string> notes;  ///< What was examined, and what could not be determined.
};

/// Runs a launch's first cluster by itself under some listeners, with no effect on the program.
using FirstClusterRun = std::function<Outcome(const ListenerFactory&)>;

/// The launch's program must have been built as observed, and the launch must not have run yet.
Inference infer_products(const Dispatch& dispatch, const FirstClusterRun& run);
/// Gives the findings of infer_products, without the cost of its summaries.
std::vector<Finding> find_wrong_layouts(const Dispatch& dispatch, const FirstClusterRun& run);

}  // namespace tcsim::sim
