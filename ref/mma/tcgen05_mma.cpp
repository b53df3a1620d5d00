#include "ref/mma/tcgen05_mma.h"

namespace tcsim::ref {
namespace {

u32 bits_at(const u32* tmem, Cell base, TmemBits place, int count) {
  return static_cast<u32>(bit_field(tmem[tmem_index(base + place.cell)], place.bit, count));
}

}  // namespace

Tcgen05Mma::Tcgen05Mma(const Operands& operands, Arch arch)
    : in_(operands), arithmetic_(arithmetic_of(variant(), arch)), path_(variant()) {
  const Variant& v = variant();
  if (!in_.a_in_tmem) {
    a_ =
        shared_operand('A', in_.a_descriptor, in_.form.transpose_a, path_.rows, v.stored_k(), arch);
  } else if (in_.form.transpose_a) {
    bad_input("the instruction descriptor transposes A (bit 15), but A is in TMEM");
  }
  if (v.shape.m == 32 && column_shift() > 16)
    bad_input("the zero-column mask shifts by {}, but with M = 32 the shift is at most 16",
              column_shift());
  if (column_shift() > in_.form.most_shift) {
    bad_input(
        "the zero-column mask shifts by {}, but the instruction descriptor's maximum shift (bits "
        "30-31) is {}",
        column_shift(), in_.form.most_shift);
  }
  b_ = shared_operand('B', in_.b_descriptor, in_.form.transpose_b,
                      v.shape.n / v.cta_group + column_shift(), v.shape.k, arch);
  for (const Footprint& footprint : footprints()) {
    const bool aligned =
        footprint.first.row == in_.d.row && (in_.d.row == 0 || (path_.half && in_.d.row == 16));
    if (aligned) continue;
    bad_input("{}'s address has lane {}, but layout {} needs {}", footprint.name,
              footprint.first.row, path_.letter(v.cta_group),
              path_.half ? "0 or 16, the same for every operand" : "0");
  }
}

SharedOperand Tcgen05Mma::shared_operand(char which, u64 descriptor, bool transposed, int lines,
                                         int depth, Arch arch) const {
  return with_context([&] { return fmt::format("{}'s descriptor {:#018x}", which, descriptor); },
                      [&] {
                        const MatrixDescriptor fields = MatrixDescriptor::from_tcgen05(descriptor);
                        const int bits = info(which == 'A' ? variant().a : variant().b).bits;
                        check_tcgen05_operand(fields, transposed, path_.a_bits, arch);
                        return SharedOperand{fields, transposed,        bits, 0, lines,
                                             depth,  128 / path_.a_bits};
                      });
}

std::vector<Tcgen05Mma::Footprint> Tcgen05Mma::footprints() const {
  std::vector<Footprint> all{{"D", in_.d, path_.columns}};
  if (in_.a_in_tmem) all.push_back({"A", *in_.a_in_tmem, variant().stored_k() * path_.a_bits / 32});
  if (variant().is_sparse())
    all.push_back({"the metadata",
                   in_.metadata + Cell::right(path_.metadata(0, 0, in_.form.selector).cell.col),
                   path_.wide_metadata ? 2 : 1});
  for (const Operand operand : {Operand::a, Operand::b}) add_scale_footprints(operand, all);
  return all;
}

void Tcgen05Mma::add_scale_footprints(Operand operand, std::vector<Footprint>& all) const {
  const bool of_a = operand == Operand::a;
  for (int block = 0; block < variant().scaling.count; ++block) {
    const TmemBits first = scale(operand, 0, 0, block);
    if (block == 0 || first.bit == 0)
      all.push_back({of_a ? "A's scales" : "B's scales", first.cell,
                     ceil_div(of_a ? path_.rows : path_.columns, 32)});
  }
}

TmemBits Tcgen05Mma::scale(Operand operand, int lane, int line, int block) const {
  const bool of_a = operand == Operand::a;
  const int index = (of_a ? in_.form.scale_a_id : in_.form.scale_b_id) + block;
  const TmemBits place = DataPath::scale(lane, line, index, of_a ? path_.rows : variant().shape.n);
  return {(of_a ? in_.scale_a : in_.scale_b) + place.cell, place.bit};
}

std::optional<std::pair<TmemBits, TmemBits>> Tcgen05Mma::differing_scales(Operand operand,
                                                                          const u32* tmem) const {
  const bool of_a = operand == Operand::a;
  // How many consecutive lanes must hold the same scales.
  const int lanes = of_a ? kTmemLanes : kTmemLanes / path_.parts;
  for (int block = 0; block < variant().scaling.count; ++block) {
    for (int lane = 0; lane < kTmemLanes; lane += 32) {
      for (int line = 0; lane % lanes != 0 && line < (of_a ? path_.rows : path_.columns); ++line) {
        const TmemBits first = scale(operand, lane / lanes * lanes, line, block);
        const TmemBits copy{first.cell + Cell::down(lane % lanes), first.bit};
        if (bits_at(tmem, {}, first, 8) != bits_at(tmem, {}, copy, 8))
          return std::pair(first, copy);
      }
    }
  }
  return std::nullopt;
}

u32 Tcgen05Mma::written_groups(int cta) const {
  u32 groups = path_.half ? 0x55 << in_.d.row / 16 : 0xff;
  for (int group = 0; group < 8; ++group) {
    if (bit_field(in_.disabled_lanes.at(4 * cta + group / 2), group % 2 * 16, 16) == 0xffff)
      groups &= ~(1U << group);
  }
  return groups;
}

std::optional<TmemBits> Tcgen05Mma::run(std::span<const Memories> ctas, Tile<u32>& tile) const {
  // Each quarter of the lanes has its own copy of B's scales, and the copies may differ.
  const int rows = variant().scaling.count != 0 ? 32 : path_.rows;
  tile.resize(arithmetic_, rows, path_.columns, 1, variant().is_sparse());
  std::optional<TmemBits> invalid;
  for (int part = 0; part < path_.parts; ++part) {
    gather_b(ctas, part, tile);
    for (int cta = 0; cta < variant().cta_group; ++cta) {
      for (int row = 0; row < path_.rows; row += rows) {
        const Slab slab{ctas[cta], cta, part, row};
        gather_a(slab, tile);
        gather_scales(slab, tile);
        if (const auto bad = gather_metadata(slab, tile); bad && !invalid) invalid = bad;
        accumulate(slab, tile);
      }
    }
  }
  return invalid;
}

/// The zero-column mask alternates runs of used and zeroed columns. Each part of N starts at its
/// own offset in that pattern.
bool Tcgen05Mma::is_zeroed(int part, int column) const {
  const auto field = [&](int first, int count) {
    return static_cast<int>(bit_field(in_.column_mask, first, count));
  };
  const int zeroed = field(40, 8) + 1;
  const int used = field(48, 8) + 1;
  return field(39, 1) != 0 &&
         (column + field(8 * part, 8) + field(32 + part, 1) * used) % (used + zeroed) >= used;
}

void Tcgen05Mma::gather_b(std::span<const Memories> ctas, int part, Tile<u32>& tile) const {
  const bool whole = path_.parts == 1 && in_.column_mask == 0;
  Panel<u32> all;
  if (!whole) all.resize(b_.lines * variant().cta_group, b_.depth);
  const u32 flip = in_.form.negate_a != in_.form.negate_b ? info(variant().b).sign_bit() : 0;
  for (int cta = 0; cta < variant().cta_group; ++cta)
    b_.gather(ctas[cta].shared, whole ? tile.b : all, cta * b_.lines, 0, flip);
  for (int col = 0; !whole && col < tile.cols; ++col) {
    const bool zeroed = is_zeroed(part, col);
    for (int k = 0; k < b_.depth; ++k)
      tile.b(col, k) = zeroed ? 0 : all(part * tile.cols + col + column_shift(), k);
  }
}

void Tcgen05Mma::gather_a(const Slab& slab, Tile<u32>& tile) const {
  if (a_) {
    SharedOperand rows = *a_;
    rows.first_line = slab.first_row;
    rows.lines = tile.rows;
    return rows.gather(slab.memories.shared, tile.a, 0, 0, 0);
  }
  const Cell base = in_.a_in_tmem.value_or(Cell{});
  const int bits = info(variant().a).bits;
  for (int row = 0; row < tile.rows; ++row) {
    for (int k = 0; k < tile.a.depth(); ++k) {
      TmemBits place = path_.a(path_.lane(slab.first_row + row, slab.part), k);
      if (bits == 4 && path_.a_bits == 8) place.bit += 2;
      tile.a(row, k) = bits_at(slab.memories.tmem, base, place, bits);
    }
  }
}

void Tcgen05Mma::gather_scales(const Slab& slab, Tile<u32>& tile) const {
  const int lane = path_.lane(slab.first_row, slab.part);
  for (int block = 0; block < variant().scaling.count; ++block) {
    const auto read = [&](Operand operand, int line) {
      return bits_at(slab.memories.tmem, {}, scale(operand, lane, line, block), 8);
    };
    for (int row = 0; row < tile.rows; ++row)
      tile.scale_a(row, block) = read(Operand::a, slab.first_row + row);
    for (int col = 0; col < tile.cols; ++col) tile.scale_b(col, block) = read(Operand::b, col);
  }
}

std::optional<TmemBits> Tcgen05Mma::gather_metadata(const Slab& slab, Tile<u32>& tile) const {
  if (!tile.sparse) return std::nullopt;
  const SparsePattern pattern(variant());
  const int stored = pattern.chunk / 2;
  std::optional<TmemBits> invalid;

  for (int row = 0; row < tile.rows; ++row) {
    for (int k = 0; k < tile.selected.depth(); ++k) {
      const TmemBits place = path_.metadata(path_.lane(slab.first_row + row, slab.part), k / stored,
                                            in_.form.selector);
      const u32 bits = bits_at(slab.memories.tmem, in_.metadata, place, 4);
      // The only pair of descending indices that the ISA defines is 0b0110. CUTLASS's compressor
      // writes 0b0000 for a chunk of zeros, where the indices do not matter.
      if (!invalid && (bits != 0 || tile.a(row, k) != 0) &&
          !pattern.is_valid(bits, bits == 0b0110 ? Sparsity::sparse : Sparsity::ordered))
        invalid = {in_.metadata + place.cell, place.bit};

      tile.selected(row, k) = k / stored * pattern.chunk + pattern.column(bits, k % stored);
    }
  }
  return invalid;
}

void Tcgen05Mma::accumulate(const Slab& slab, Tile<u32>& tile) const {
  const auto lane_of = [&](int row) {
    return in_.d.row + path_.lane(slab.first_row + row, slab.part);
  };
  const auto cells_of = [&](int row) {
    return slab.memories.tmem + tmem_index({lane_of(row), in_.d.col});
  };
  const Format format = variant().d;
  const bool is_plain = format == Format::f32 && in_.accumulates && in_.input_shift == 0 &&
                        in_.disabled_lanes == decltype(in_.disabled_lanes){};
  const bool in_place =
      is_plain && tile.cols % kStrip == 0 && lane_of(tile.rows - 1) == lane_of(0) + tile.rows - 1;
  tile.external_sums = in_place ? cells_of(0) : nullptr;
  tile.stride = kTmemColumns;
  if (in_place) return multiply(arithmetic_, tile);
  const auto mask = static_cast<u32>(in_.accumulates ? low_bits(info(format).bits) : 0);
  for (int row = 0; row < tile.rows; ++row) {
    for (int col = 0; col < tile.cols; col += 8) {
      std::array<u32, 8> sums{};
      std::memcpy(sums.data(), cells_of(row) + col, sizeof sums);
      for (u32& sum : sums) sum &= mask;
      for (std::size_t i = 0; in_.input_shift != 0 && i < sums.size(); ++i) {
        sums.at(i) = static_cast<u32>(pack(
            format, ref::multiply(unpack(format, sums.at(i)), from_integer(1, -in_.input_shift)),
            Rounding::toward_zero));
      }
      std::memcpy(&tile.sums(col, row), sums.data(), sizeof sums);
    }
  }
  multiply(arithmetic_, tile);
  for (int row = 0; row < tile.rows; ++row) {
    if ((in_.disabled_lanes.at(4 * slab.cta + lane_of(row) / 32) >> lane_of(row) % 32 & 1) != 0)
      continue;
    for (int col = 0; col < tile.cols; col += 8)
      std::memcpy(cells_of(row) + col, &tile.sums(col, row), 8 * sizeof(u32));
  }
}

}  // namespace tcsim::ref
