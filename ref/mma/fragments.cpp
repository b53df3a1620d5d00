#include "ref/mma/fragments.h"

namespace tcsim::ref {
namespace {

/// Appends right(first), right(2 * first) and so on, while they are less than `end`.
void add_columns(std::vector<Cell>& steps, int first, int end) {
  for (int cols = first; cols < end; cols *= 2) steps.push_back(right(cols));
}

/// The A fragment on Turing and later chips. Four lanes cover 16 bytes of a row, and the eight
/// groups of four lanes cover eight rows. Further registers go down, then along K, then down again.
Fragment a_fragment(int rows, int k, int bits) {
  const int packed = std::max(1, 32 / bits);
  Fragment a{bits, {right(packed), right(2 * packed), down(1), down(2), down(4)}, {}};
  add_columns(a.value_steps, 1, packed);
  if (rows >= 16) a.value_steps.push_back(down(8));
  add_columns(a.value_steps, 4 * packed, k);
  if (rows == 32) a.value_steps.push_back(down(16));
  return a;
}

Fragment b_fragment(int cols, int k, int bits) {
  Fragment b = a_fragment(8, k, bits).transposed();
  add_columns(b.value_steps, 8, cols);
  return b;
}

Fragment accumulator_fragment(int rows, int cols, int bits) {
  Fragment c{bits, {right(2), right(4), down(1), down(2), down(4)}, {right(1)}};
  for (int step = 8; step < rows; step *= 2) c.value_steps.push_back(down(step));
  add_columns(c.value_steps, 8, cols);
  return c;
}

/// Volta's A fragment within one quadpair. The caller fills in lane bits 2 and 3, which number the
/// quadpair.
Fragment quadpair_a(Major major, int k) {
  Fragment a = major == Major::row ? Fragment{16, {down(1), down(2)}, {right(1), right(2)}}
                                   : Fragment{16, {right(1), right(2)}, {down(1), down(2)}};
  a.lane_steps[4] = down(4);
  add_columns(a.value_steps, 4, k);
  return a;
}

Fragment quadpair_fragment(const Variant& v, Operand operand, int bits) {
  Fragment f;
  if (operand == Operand::a) {
    f = quadpair_a(v.a_major, v.shape.k);
  } else if (operand == Operand::b) {
    f = quadpair_a(v.b_major == Major::col ? Major::row : Major::col, v.shape.k).transposed();
  } else if (bits == 16) {
    f = {16, {down(1), down(2), {}, {}, down(4)}, {right(1), right(2), right(4)}};
  } else {
    f = {32, {down(1), right(2), {}, {}, down(4)}, {right(1), down(2), right(4)}};
  }
  // In wmma, the four quadpairs tile D, rows first. Each has its own copy of the A and B it needs.
  int bit = 2;
  for (int rows = 8; rows < v.shape.m; rows *= 2) {
    f.lane_steps.at(bit++) = down(operand == Operand::b ? 0 : rows);
  }
  for (int cols = 8; cols < v.shape.n; cols *= 2) {
    f.lane_steps.at(bit++) = right(operand == Operand::a ? 0 : cols);
  }
  return f;
}

/// Extends a warp's fragment to a warpgroup, in which warp w has rows 16 w to 16 w + 15.
Fragment over_warpgroup(Fragment warp) {
  warp.warp_steps = {down(16), down(32)};
  return warp;
}

Fragment warpgroup_fragment(const Variant& v, Operand operand, int bits) {
  if (operand == Operand::a) return over_warpgroup(a_fragment(16, v.stored_k(), bits));
  if (operand == Operand::b) return {};  // wgmma's B is always in shared memory.
  Fragment d = over_warpgroup(accumulator_fragment(16, v.shape.n, bits));
  d.count = v.shape.n / 2;
  return d;
}

/// The width of an element's slot in a register. The f8f6f4 kinds give each element a whole byte.
int container_bits(const Variant& v, Operand operand) {
  if (operand == Operand::c) return info(v.c).bits;
  if (operand == Operand::d) return info(v.d).bits;
  return one_of(v.kind, {Kind::f8f6f4, Kind::mxf8f6f4}) ? 8 : info(v.a).bits;
}

}  // namespace

bool runs_on_quadpairs(const Variant& variant, Arch arch) {
  return variant.is_quadpair() || (variant.unit == Unit::wmma && arch == Arch::sm_70);
}

Format register_format(const Variant& variant, Format format) {
  return format == Format::e2m1 && container_bits(variant, Operand::a) == 8 ? Format::e2m3 : format;
}

Fragment fragment(const Variant& v, Arch arch, Operand operand) {
  const int bits = container_bits(v, operand);
  if (runs_on_quadpairs(v, arch)) return quadpair_fragment(v, operand, bits);
  if (v.unit == Unit::wgmma) return warpgroup_fragment(v, operand, bits);

  // m8n32k16 runs as the transpose of m32n8k16, except for Turing's integers.
  const bool transposed = v.shape.n == 32 && (arch != Arch::sm_75 || v.c != Format::s32);
  if (operand == Operand::c || operand == Operand::d) {
    return transposed ? accumulator_fragment(32, 8, bits).transposed()
                      : accumulator_fragment(v.shape.m, v.shape.n, bits);
  }
  Fragment f = operand == Operand::a ? a_fragment(v.shape.m, v.stored_k(), bits)
               : transposed          ? a_fragment(32, v.shape.k, bits).transposed()
                                     : b_fragment(v.shape.n, v.shape.k, bits);
  // An f16 wmma operand has eight registers on every chip, as on Volta. The extra ones are copies.
  if (v.unit == Unit::wmma && v.a == Format::f16) f.value_steps.resize(4);
  const Format format = operand == Operand::a ? v.a : v.b;
  if (register_format(v, format) != format) f.padding = 2;
  return f;
}

std::vector<Placement> placements(const Variant& variant, Arch arch, Operand operand) {
  const Fragment f = fragment(variant, arch, operand);
  std::vector<Placement> all;
  for (int lane = 0; lane < kWarpSize; ++lane) {
    for (int value = 0; value < f.values(); ++value) {
      all.push_back(f.placement(lane, value));
      if (runs_on_quadpairs(variant, arch)) all.back().quadpair = quadpair_of(lane);
    }
  }
  return all;
}

SparsePattern::SparsePattern(const Variant& variant)
    : chunk(variant.a == Format::tf32                                           ? 2
            : container_bits(variant, Operand::a) == 4 && !variant.unpaired_fp4 ? 8
                                                                                : 4),
      run(chunk == 8 ? 2 : 1) {}

int SparsePattern::column(unsigned metadata, int stored) const {
  // A tf32 element is selected as its two 16-bit halves.
  if (chunk == 2) return static_cast<int>(bit_field(metadata, 1, 1));
  return static_cast<int>(bit_field(metadata, stored / run * 2, 2)) * run + stored % run;
}

bool SparsePattern::is_valid(unsigned metadata, Sparsity sparsity) const {
  if (chunk == 2) return metadata == 0b0100 || metadata == 0b1110;
  const unsigned first = metadata & 3;
  const unsigned second = metadata >> 2;
  return sparsity == Sparsity::ordered ? first < second : first != second;
}

Fragment metadata_fragment(const Variant& variant) {
  const int chunks = variant.shape.k / SparsePattern(variant).chunk;
  Fragment e{4, {Cell{}, Cell{}, down(1), down(2), down(4)}, {right(1), right(2)}};
  if (info(variant.a).bits >= 16) {
    e.value_steps.push_back(down(8));
    if (chunks == 8) e.lane_steps[0] = right(4);
  } else {
    e.value_steps.push_back(right(4));
    e.lane_steps[0] = down(8);
    if (chunks == 16) e.lane_steps[1] = right(8);
  }
  return variant.unit == Unit::wgmma ? over_warpgroup(e) : e;
}

int selector_count(const Variant& variant) {
  return 16 * SparsePattern(variant).chunk / variant.shape.k;
}

bool is_selected(const Variant& variant, int selector, int lane) {
  return lane % 4 * selector_count(variant) / 4 == selector;
}

}  // namespace tcsim::ref
