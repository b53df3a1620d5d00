// Works out which matrix products a kernel computes, and where a layout breaks them. No value is
// looked at, so no reference output is needed.
#pragma once

#include "ref/catalogue/variant.h"
#include "sim/machine/scheduler.h"
#include "sim/rules/declared_product.h"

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
  /// For each hop, its map in CuTe's notation. The text is empty where the instruction fixes it.
  std::vector<std::optional<std::string>> maps{};
  Excerpt excerpt{};
};

struct ProductSummary {
  ProductVerdict verdict{};
  std::string formula;    ///< "d[m,n] = sum over k < 256 of a[m,k] * b[n,k]"
  bool is_plain = false;  ///< Whether the matrices are strided and every element pairs up.
  ref::Shape extent{};    ///< The part of the product that one cluster computes.
  std::string instruction{};
  std::size_t accumulators = 0;
  std::size_t warps = 0;  ///< How many warps issue the product's MMAs.
  std::vector<OperandSummary> operands{};
  std::vector<std::string> notes{};
};

struct Inference {
  std::vector<ProductSummary> products;
  std::vector<Finding> findings;
  std::vector<std::string> notes;      ///< What was examined.
  std::vector<std::string> unchecked;  ///< The declared products that could not be compared.
};

/// The arrays of a launch, for a declared product to refer to.
struct NamedArrays {
  struct Item {
    std::string name;  ///< May be empty.
    u64 address = 0;
    std::vector<std::size_t> shape{};  ///< Empty if it is not known.
    int element_bits = 0;
  };
  std::vector<Item> arrays{};
  /// Whether every array has a name. If not, a name that is not listed stands for any array.
  bool is_complete = false;
};

struct Expectations {
  std::vector<DeclaredProduct> products{};
  NamedArrays named{};
};

/// Runs one cluster of a launch by itself under some listeners, with no effect on the program.
using ClusterRun = std::function<Outcome(u64 cluster, const ListenerFactory&)>;

/// The launch's program must have been built as observed, and the launch must not have run yet.
/// Throws InputError if a declared product names an array that the launch lacks.
Inference infer_products(const Dispatch& dispatch, const ClusterRun& run,
                         const Expectations& expected);
/// A quicker infer_products, which fills in a report's findings, products and unchecked.
Report judge_products(const Dispatch& dispatch, const ClusterRun& run,
                      const Expectations& expected);

}  // namespace tcsim::sim
