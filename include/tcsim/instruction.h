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

/// A is M x K, B is K x N, C and D are M x N.
enum class Operand { a, b, c, d };

/// One 32-bit register in each of a warp's lanes. A 64-bit register is two, the low half first.
using WarpRegister = std::array<std::uint32_t, 32>;

/// Where one element of a matrix lives in a warp.
struct Placement {
  int lane = 0;
  int reg = 0;  ///< Its position in the operand's PTX vector.
  int bit = 0;  ///< Its lowest bit in that register.
  int row = 0;
  int col = 0;       ///< For a sparse A, counted in stored elements.
  int quadpair = 0;  ///< Which of the four independent products, where there are four.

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
  int threads = 0;  ///< 0 for every core.
  /// Told, once for each operand, of values that its format cannot hold exactly.
  std::function<void(const std::string& message)> on_warning{};
  /// Told the fraction that is done, from any thread but one call at a time.
  std::function<void(double fraction)> on_progress{};
};

/// Immutable, cheap to copy, and safe to share between threads.
class Instruction {
 public:
  /// `spelling` is PTX's. `.sync.aligned`, `.mma_async` and `.row.col` may be left out, and
  /// `tcgen05.mma` has its shape and types appended. Throws InputError if `arch` has no such form.
  Instruction(std::string_view spelling, Arch arch);

  /// The full spelling.
  std::string spelling() const;
  Arch arch() const;
  int m() const;
  int n() const;
  int k() const;
  Format format(Operand operand) const;
  Evidence evidence() const;

  /// Every owner of every element. For `mma` and `wmma.mma`.
  std::vector<Placement> layout(Operand operand) const;
  /// How many WarpRegisters the operand takes. For `mma` and `wmma.mma`.
  int registers(Operand operand) const;
  /// Runs the instruction once and returns D's registers. For `mma` and `wmma.mma`.
  std::vector<WarpRegister> execute(const WarpOperands& operands) const;

  /// d[i] = c[i] + a[i] . b[i], where a and b are [n, K] and scales are [n, blocks].
  /// d has D's width, and is raw bits when a is. K is padded with zeros to whole instructions.
  Array dot(const MatrixOperands& operands, const MatrixOptions& options = {}) const;
  /// D = A B + C, chaining the instruction along K in rising order. A is [M, K], B is [K, N], and
  /// their scales are [M, blocks] and [blocks, N]. Otherwise as dot().
  Array gemm(const MatrixOperands& operands, const MatrixOptions& options = {}) const;

 private:
  struct State;
  std::shared_ptr<const State> state_;
};

}  // namespace tcsim
