// One tensor-core instruction on one chip: on a warp's registers, or chained over whole matrices.
#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "tcsim/types.h"

namespace tcsim {

/// An operand of D = A B + C. A is M x K, B is K x N, C and D are M x N.
enum class Operand { a, b, c, d };

/// One 32-bit register in each of a warp's lanes. A 64-bit register is two, the low half first.
using WarpRegister = std::array<std::uint32_t, 32>;

/// Where one element of a matrix lives in a warp.
struct Placement {
  int lane = 0;
  int reg = 0;  ///< The register's index in the operand's PTX vector.
  int bit = 0;  ///< The element's lowest bit in the register.
  int row = 0;
  int col = 0;       ///< For a sparse A, counted in stored elements.
  int quadpair = 0;  ///< The quadpair, 0 to 3, where a warp computes four separate products.

  bool operator==(const Placement&) const = default;
};

/// The scale operands of a block-scaled `mma.sync`.
struct WarpScales {
  WarpRegister data{};
  int byte_id = 0;
  int thread_id = 0;
};

/// The source operands of a warp-level instruction.
struct WarpOperands {
  std::vector<WarpRegister> a;
  std::vector<WarpRegister> b;
  std::vector<WarpRegister> c;
  WarpRegister metadata{};  ///< For `mma.sp`.
  int selector = 0;         ///< For `mma.sp`.
  WarpScales scale_a{};
  WarpScales scale_b{};
};

/// The operands of dot() and gemm(). An unsigned array holds raw bits; any other holds values,
/// which are rounded to the instruction's formats. A sparse A is given whole, with its zeros.
struct MatrixOperands {
  Array a;
  Array b;
  std::optional<Array> c{};  ///< Zeros if absent.
  std::optional<Array> scale_a{};
  std::optional<Array> scale_b{};
};

struct MatrixOptions {
  int threads = 0;  ///< Host threads to use; 0 means one for each core.
  /// Called once for each operand that has values which its format cannot hold exactly.
  std::function<void(const std::string& message)> on_warning{};
  /// Called with the fraction of the work done. Calls come from any thread, but never overlap.
  std::function<void(double fraction)> on_progress{};
};

/// A matrix instruction on one chip. Immutable, cheap to copy, and safe to share between threads.
class Instruction {
 public:
  /// `spelling` is the PTX opcode. `.sync.aligned`, `.mma_async` and `.row.col` may be left out,
  /// and `tcgen05.mma` has its shape and types appended. Throws InputError if `arch` has no such
  /// form.
  Instruction(std::string_view spelling, Arch arch);

  /// The canonical PTX spelling, with no modifier left out.
  std::string spelling() const;
  Arch arch() const;
  int m() const;
  int n() const;
  int k() const;
  Format format(Operand operand) const;
  Evidence evidence() const;

  /// The lane, register and bit of every element of the operand. For `mma` and `wmma.mma`.
  std::vector<Placement> layout(Operand operand) const;
  /// How many WarpRegisters the operand takes. For `mma` and `wmma.mma`.
  int registers(Operand operand) const;
  /// Runs the instruction once and returns D's registers. For `mma` and `wmma.mma`.
  std::vector<WarpRegister> execute(const WarpOperands& operands) const;

  /// Row-by-row dot products: d[i] = c[i] + a[i] . b[i], where a and b are [n, K] and scales are
  /// [n, blocks]. The elements of d are as wide as D's format, and are raw bits if a holds raw
  /// bits. K is padded with zeros to a whole number of instructions.
  Array dot(const MatrixOperands& operands, const MatrixOptions& options = {}) const;
  /// D = A B + C, chaining the instruction along K in increasing order. A is [M, K], B is [K, N],
  /// and their scales are [M, blocks] and [blocks, N]. Result type and padding are as for dot().
  Array gemm(const MatrixOperands& operands, const MatrixOptions& options = {}) const;

 private:
  struct State;
  std::shared_ptr<const State> state_;
};

}  // namespace tcsim
