// A or B in shared memory, where wgmma and tcgen05.mma find it through a 64-bit matrix descriptor.
//
// The matrix is a grid of atoms. An atom is 8 rows that are each as wide as the swizzle (16 bytes
// without one), stored one after another. The descriptor has the address of the first atom and two
// strides: the leading-dimension byte offset (LBO) to the next atom along the rows, and the
// stride-dimension byte offset (SBO) to the next 8 rows. The swizzle is applied to the final
// address. In a K-major operand the rows run along K, and in an MN-major one along M or N.
//
// For example, a K-major 64 x 64 f16 tile with the 128-byte swizzle has one atom for each 8 rows,
// so SBO is 1024 and LBO is unused.
//
// With K = 96, a row of 48 bytes may run past the end of its 128-byte atom. From sm_103a on, the
// leading dimension can then be absolute: it is the address of the atom in which the rows go on.
#pragma once

#include <optional>

#include "ref/arithmetic/tile.h"
#include "ref/layout/swizzle.h"

namespace tcsim::ref {

/// The fields of a matrix descriptor, with the address and both offsets in bytes.
struct MatrixDescriptor {
  u32 start = 0;
  u32 leading = 0;  ///< LBO
  u32 stride = 0;   ///< SBO
  u32 base_offset = 0;
  Swizzle swizzle;
  bool leading_is_absolute = false;
  /// For .decompress::lut::b: whether the MMA uses the second 24 of each row's 48 bytes.
  bool second_segment = false;

  /// Never fails: the chip ignores the bits that belong to no field.
  static MatrixDescriptor from_wgmma(u64 bits);
  u64 to_wgmma() const;
  /// Throws an InputError that names the field if one is illegal.
  static MatrixDescriptor from_tcgen05(u64 bits, Arch arch);
  /// The bits of a tcgen05 descriptor that belong to no field. Rubin's start and LBO have a 15th
  /// bit, to reach its larger shared memory.
  static u64 unused_bits(Arch arch) { return arch == Arch::sm_107a ? 0x8000'8000 : 0xc000'c000; }
  u64 to_tcgen05() const;
  bool operator==(const MatrixDescriptor&) const = default;
};

/// A range of an operand's lines (rows of A, or columns of B) in shared memory. The hardware reads
/// 16-byte chunks, which run along K or, if the operand is MN-major, across lines.
struct SharedOperand {
  MatrixDescriptor descriptor;
  bool mn_major = false;
  int bits = 16;  ///< The width of an element.
  int first_line = 0;
  int lines = 0;
  int depth = 0;
  int per_chunk = 128 / bits;  ///< Elements in a chunk; fewer than fit if it ends in padding.

  /// Whether elements may lie across two chunks, as Rubin's unpadded 6-bit elements and 3-bit
  /// indices do. Such an operand is K-major.
  bool straddles() const { return per_chunk % 2 != 0 || bits == 3; }
  /// Where an element begins in the row of chunks that holds it, in bits.
  int bit_in_row(int line, int k) const {
    if (straddles()) [[unlikely]]
      return (descriptor.second_segment ? depth + k : k) * bits;
    const int index = mn_major ? line : k;
    return index / per_chunk * 128 + index % per_chunk * bits;
  }

  /// The address of the chunk that holds the first bit of an element.
  u32 chunk_address(int line, int k) const {
    const int chunk = straddles() ? bit_in_row(line, k) / 128 : (mn_major ? line : k) / per_chunk;
    return address_in_row(mn_major ? k : line, 16 * chunk);
  }

  /// The address of the chunk that is `along` bytes into row `across`.
  u32 address_in_row(u32 across, u32 along) const {
    const auto& [start, leading, stride, base_offset, swizzle, absolute, segment] = descriptor;
    if (absolute && start % swizzle.span + along >= swizzle.span)
      return swizzle(leading + (start + along) % swizzle.span + across % 8 * swizzle.span +
                     across / 8 * stride);
    // An atom has `rows` rows, each one swizzle span wide. For an MN-major operand without a
    // swizzle, LBO and SBO swap roles.
    const u32 rows = swizzle.atom == 16 ? 8 : 4;
    const bool exchanged = mn_major && swizzle.is_none();
    const u32 atoms_along = along >> std::countr_zero(swizzle.span);
    return swizzle(start + (along & (swizzle.span - 1)) + (across & (rows - 1)) * swizzle.span +
                       atoms_along * (exchanged ? stride : leading) +
                       (across >> std::countr_zero(rows)) * (exchanged ? leading : stride),
                   base_offset);
  }

  /// An element's address in bits.
  u32 bit_address(int line, int k) const {
    return 8 * chunk_address(line, k) + bit_in_row(line, k) % 128;
  }

  /// For an element that lies across two chunks, the address of the second. Otherwise 0.
  u32 second_chunk(int line, int k) const {
    const int first = bit_in_row(line, k);
    return first % 128 + bits > 128 ? address_in_row(line, first / 128 * 16 + 16) : 0;
  }

  /// Calls `visit(address, line, k)` with each chunk and the first element that begins in it.
  template <class Visit>
  void for_each_chunk(Visit visit) const {
    if (straddles()) [[unlikely]] {
      for (int k = 0; k < depth; k += ceil_div(128 - bit_in_row(0, k) % 128, bits)) {
        for (int line = first_line; line < first_line + lines; ++line)
          visit(chunk_address(line, k), line, k);
      }
      return;
    }
    for (int k = 0; k < depth; k += mn_major ? 1 : per_chunk) {
      for (int line = first_line; line < first_line + lines; line += mn_major ? per_chunk : 1) {
        visit(chunk_address(line, k), line, k);
      }
    }
  }

  /// The address of the first chunk that lies outside [first, end), if there is one.
  std::optional<u32> chunk_outside(u32 first, u32 end) const;

  /// Copies the elements into `panel`, starting at (`to_line`, `to_k`), and XORs each with `flip`
  /// (the sign bit, to negate). `shared` points to shared address 0.
  void gather(const std::byte* shared, Panel<u32>& panel, int to_line, int to_k, u32 flip) const;

  bool operator==(const SharedOperand&) const = default;
};

}  // namespace tcsim::ref
