// What a card's BLAS library gives for a matrix product, with no instruction to name.
#pragma once

#include "tcsim/instruction.h"

namespace tcsim {

/// How a library is asked to multiply. With the chip, this decides the instruction.
struct MatmulMode {
  /// The operands' formats. Format::tf32 takes f32 operands, and rounds them to nearest even.
  Format a = Format::f16;
  Format b = Format::f16;
  /// The accumulator's format. By default it is f64 for f64, s32 for integers, and otherwise f32.
  std::optional<Format> accumulator{};
  /// The scales' format: f32, or on Blackwell ue8m0 for blocks of 32 or ue4m3 for blocks of 16.
  Format scales = Format::f32;
  /// Sums fp8 in one chain. Otherwise Ada and Hopper add a chain for each 128 of K in f32.
  bool fast_accumulation = false;
  /// Splits K into this many parts, and adds their sums in order.
  int splits = 1;
};

/// Arrays hold raw bits or values, as for Instruction::gemm. Any dimensions of `a` and `b` before
/// the last two are batches, and broadcast as in NumPy. All batches share the scales and the bias.
struct MatmulOperands {
  Array a;  ///< [..., M, K]
  Array b;  ///< [..., K, N]
  /// An f32 scale is one number, or a matrix with 1, M or M / 128 rows and 1 or K / 128 columns.
  /// A block scale is [M, blocks].
  std::optional<Array> scale_a{};
  std::optional<Array> scale_b{};  ///< As `scale_a`, but transposed.
  std::optional<Array> bias{};     ///< [N]
};

struct MatmulResult {
  Array d;                  ///< [..., M, N]: the raw bits of each element, as an unsigned integer.
  std::string instruction;  ///< The PTX spelling of the instruction that was chained along K.
};

/// D = scaled A times scaled B, plus the bias, rounded once to the format `d`. These are the bits
/// of cuBLAS and of PyTorch whenever they do not split K. Throws InputError for shapes that do not
/// fit, and for formats that the chip cannot multiply.
MatmulResult matmul(Arch arch, const MatmulOperands& operands, const MatmulMode& mode, Format d,
                    const MatrixOptions& options = {});

}  // namespace tcsim
