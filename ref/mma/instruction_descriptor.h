// The instruction descriptor: the 32-bit operand that gives a tcgen05.mma its shape and types.
#pragma once

#include "ref/catalogue/chip.h"
#include "ref/catalogue/variant.h"
#include "ref/mma/shared_operand.h"

namespace tcsim::ref {

struct InstructionDescriptor {
  Variant variant;
  bool negate_a = false;
  bool negate_b = false;
  bool transpose_a = false;
  bool transpose_b = false;
  int selector = 0;
  int scale_a_id = 0;
  int scale_b_id = 0;
  int most_shift = 0;  ///< For .ws: the largest column shift that the zero-column mask may use.
  bool scales_a_by_lane = false;  ///< Whether A's scales have Rubin's 128-lane layout.

  /// `form` holds what the opcode specifies: the kind, cta_group, sparsity, .ws, the lookup
  /// of B, and the size of a scale's block, as a count of scales and a K. Throws an InputError that
  /// names the field if one is illegal.
  static InstructionDescriptor decode(u32 bits, const Variant& form, Target target);
  u32 encode() const;
};

/// Throws an InputError if tcgen05 instructions on `arch` cannot read a shared-memory operand with
/// this descriptor, major mode and element width.
void check_tcgen05_operand(const MatrixDescriptor& fields, bool mn_major, int bits, Arch arch);

/// The opcode of a tcgen05.mma as it appears in PTX, without the shape and types that tcsim
/// appends.
std::string opcode_of(const Variant& variant);

}  // namespace tcsim::ref
