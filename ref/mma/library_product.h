// The sums of a matrix product as cuBLAS forms them, before its epilogue. Black-box calls on an
// H200 established each step; traces/cublas has them.
#pragma once

#include "ref/catalogue/variant.h"
#include "tcsim/matmul.h"

namespace tcsim::ref {

/// One product's operands. `a` is [M, K] and `b` is [K, N], both as raw bits.
struct LibraryOperands {
  Array a;
  Array b;
  /// Both or neither: raw bits, with the shapes of MatmulOperands.
  std::optional<Array> scale_a{};
  std::optional<Array> scale_b{};
  /// Whether f32 scales belong to blocks of 128 along K, even if K has only one such block.
  bool scales_along_k = false;
};

class LibraryProduct {
 public:
  static constexpr std::size_t kScaleBlock = 128;

  /// Without `uses_tensor_cores`, 16-bit operands go through f32 multiply-adds. Throws InputError
  /// if the chip cannot multiply the formats.
  LibraryProduct(Arch arch, const MatmulMode& mode, bool uses_tensor_cores = true);

  std::string spelling() const;
  Format accumulator() const { return accumulator_; }
  /// The [M, N] sums, as raw bits of the accumulator's format.
  Array sums(LibraryOperands in, const MatrixOptions& options) const;

 private:
  /// One unbroken chain of the instruction over a range of K.
  Array chain(const LibraryOperands& in, std::size_t first, std::size_t depth,
              const MatrixOptions& options) const;
  /// The scaled sums over one split of K.
  Array split_sums(const LibraryOperands& in, std::size_t first, std::size_t end,
                   const MatrixOptions& options) const;

  MatmulMode mode_;
  Format accumulator_;
  Arch arch_;
  std::optional<Variant> variant_;  ///< Absent if the product is a chain of scalar multiply-adds.
  bool promotes_ = false;           ///< Whether each 128 of K is a chain of its own.
};

}  // namespace tcsim::ref
