// One form of a matrix instruction, and its PTX spelling.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "ref/number/real.h"

namespace tcsim::ref {

enum class Unit { mma, wmma, wgmma, tcgen05 };
enum class Sparsity { dense, sparse, ordered };
enum class Major { row, col };
enum class Kind { none, f16, tf32, i8, ti16, f8f6f4, mxf8f6f4, mxf4, mxf4nvf4 };
enum class BitOperation { none, bit_and, bit_xor };

struct Shape {
  int m = 0;
  int n = 0;
  int k = 0;

  bool operator==(const Shape&) const = default;
};

/// Parses a shape such as "m16n8k16".
std::optional<Shape> parse_shape(std::string_view text);
std::string to_string(Shape shape);
std::string_view name(Major major);
std::optional<Major> parse_major(std::string_view text);

/// Parses a modifier such as "kind::f16". Any other text gives Kind::none.
Kind parse_kind(std::string_view text);

struct Scaling {
  Format format = Format::ue8m0;
  int count = 0;  ///< Scales along one instruction's K; 0 without block scaling.

  bool operator==(const Scaling&) const = default;
};

struct Variant {
  Unit unit = Unit::mma;
  Shape shape;
  Format d = Format::f32;
  Format a = Format::f16;
  Format b = Format::f16;
  Format c = Format::f32;
  Sparsity sparsity = Sparsity::dense;
  Major a_major = Major::row;
  Major b_major = Major::col;
  Kind kind = Kind::none;
  Scaling scaling;
  bool satfinite = false;
  BitOperation bit_operation = BitOperation::none;
  std::optional<Rounding> rounding;
  int cta_group = 1;
  bool weight_stationary = false;
  /// .decompress::lut::b: B is stored as 3-bit indices into tables of eight values.
  bool looks_up_b = false;
  /// Whether a sparse fp4 A keeps two of each four elements, as on Rubin, and not two of each four
  /// pairs. The target decides this, so the spelling does not show it.
  bool unpaired_fp4 = false;

  bool is_sparse() const { return sparsity != Sparsity::dense; }
  /// Whether the kind is mxf4 or mxf4nvf4.
  bool is_fp4_kind() const { return kind == Kind::mxf4 || kind == Kind::mxf4nvf4; }
  bool is_warp_level() const { return unit == Unit::mma || unit == Unit::wmma; }
  /// Whether this is Volta's f16 m8n8k4, in which a warp computes four independent products.
  bool is_quadpair() const { return unit == Unit::mma && shape.m == 8 && a == Format::f16; }
  /// The number of elements stored for each row of A: half of K if A is sparse.
  int stored_k() const { return is_sparse() ? shape.k / 2 : shape.k; }

  bool operator==(const Variant&) const = default;
};

/// Parses a PTX spelling, without checking that any target has the form (see catalogue.h).
Variant parse_variant(std::string_view text);
std::string spelling(const Variant& variant);

}  // namespace tcsim::ref
