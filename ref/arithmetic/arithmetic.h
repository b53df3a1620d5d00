// How a chip adds the products of one dot product.
//
// A tensor core does not round after each addition. It adds a fused block: L exact products and C.
// It finds the largest exponent E among them, truncates every term to a multiple of 2^(E - F), adds
// the terms exactly, and converts the sum once. That result is the C of the next block. With
// F = 25, for example, 1 + 2^-26 + ... + 2^-26 is 1 however many small terms the block has.
//
// arithmetic.cpp has L, F and the other parameters for each chip. accumulate.cpp is the definition,
// in integers. vector/ is the fast implementation. docs/arithmetic.md has the rules in full.
#pragma once

#include <span>

#include "ref/catalogue/chip.h"
#include "ref/catalogue/variant.h"

namespace tcsim::ref {

enum class Method {
  fused,         ///< Blocks of products and C, aligned, truncated and added.
  fused_groups,  ///< Like `fused`, but each term is an exact sum of kGroupLength scaled products.
  widened,       ///< fp8 as f16: two interleaved fused blocks from zero, then a rounded add of C.
  f32_chain,     ///< m8n8k4 as ordinary f32 instructions.
  f64_chain,     ///< Fused multiply-adds from C in rising k.
  integer,       ///< Exact, then one wrap or clamp.
};

constexpr int kGroupLength = 16;

/// The parameters of a fused block.
struct Block {
  int length = 0;       ///< L: the products in one block.
  int width = 0;        ///< F: the bits that each term keeps below the largest exponent, E.
  int floor = 0;        ///< The lower bound on E.
  int result_bits = 0;  ///< The fraction bits that the result keeps.
  Rounding rounding = Rounding::toward_zero;
};

struct Arithmetic {
  Method method = Method::fused;
  Format a = Format::f16;
  Format b = Format::f16;
  Format c = Format::f32;
  Format d = Format::f32;
  int k = 0;  ///< The products in one instruction: the stored ones, if A is sparse.
  Block block;
  Scaling scaling;
  Rounding rounding = Rounding::nearest_even;  ///< Used only by f64.
  bool satfinite = false;
  BitOperation bit_operation = BitOperation::none;

  /// The format between blocks and between chained instructions: the wider of C's and D's.
  Format accumulator() const { return info(c).bits > info(d).bits ? c : d; }
  /// The exponent by which a subnormal operand in `format` is aligned.
  int min_exponent(Format format) const {
    return info(method == Method::widened ? Format::f16 : format).min_exponent();
  }
  /// How many products share one scale factor.
  int scale_length() const { return k / scaling.count; }
};

Arithmetic arithmetic_of(const Variant& variant, Arch arch);
Evidence evidence_of(const Variant& variant, Arch arch);

/// The factors of one instruction's products for one element of D, as raw bits.
struct Factors {
  std::span<const u64> a;
  std::span<const u64> b;
  std::span<const u64> scale_a{};
  std::span<const u64> scale_b{};
};

/// The intermediate values of one fused block, for `tcsim dot --explain`.
struct FusedBlock {
  std::vector<std::pair<int, Real>> terms;  ///< Each term with its k; C has k = -1.
  int largest = 0;                          ///< E
  Real sum{};
  u64 result = 0;
};

/// The definition of the arithmetic, in integers alone. `c` and the result are in the
/// accumulator's format. The simulator runs multiply(), which is tested against this. If `trace` is
/// given, each fused block is appended to it.
u64 accumulate(const Arithmetic& arithmetic, const Factors& factors, u64 c,
               std::vector<FusedBlock>* trace = nullptr);

/// Convert from C's format to the accumulator's, and from the accumulator's format to D's.
u64 to_accumulator(const Arithmetic& arithmetic, u64 c);
u64 from_accumulator(const Arithmetic& arithmetic, u64 sum);

}  // namespace tcsim::ref
