#include "ref/mma/tcgen05_mma.h"

namespace tcsim::ref {
namespace {

u32 bits_at(const u32* tmem, Cell base, TmemBits place, int count) {
  const u32* cell = tmem + tmem_index(base + place.cell);
  const u64 next = place.bit + count > 32 ? cell[1] : 0;  // Unpadded 6-bit elements straddle cells.
  return static_cast<u32>(bit_field(next << 32 | cell[0], place.bit, count));
}

}  // namespace

SharedOperand tcgen05_operand(const Variant& variant, Operand operand,
                              const MatrixDescriptor& descriptor, bool mn_major, int lines) {
  const bool is_a = operand == Operand::a;
  const int slot = slot_bits(variant, operand);
  const int depth = is_a ? variant.stored_k() : variant.shape.k;
  SharedOperand result{
      descriptor, mn_major,  std::min(slot, info(is_a ? variant.a : variant.b).bits), 0, lines,
      depth,      128 / slot};
  // A row of 48 or 96 bytes that runs past the end of its atom goes on in the atom LBO bytes later.
  MatrixDescriptor& fields = result.descriptor;
  const u32 row_bytes = ceil_div(result.bit_in_row(0, depth), 128) * 16;
  if (const u32 span = fields.swizzle.span; !mn_major && !fields.leading_is_absolute &&
                                            depth * slot % 3 == 0 && row_bytes <= span &&
                                            fields.start % span + row_bytes > span) {
    fields.leading += fields.start / span * span;
    fields.leading_is_absolute = true;
  }
  return result;
}

Tcgen05Mma::Tcgen05Mma(const Operands& operands, Arch arch)
    : in_(operands), arithmetic_(arithmetic_of(variant(), arch)), path_(variant()) {
  const Variant& v = variant();
  if (!in_.a_in_tmem) {
    a_ = shared_operand(Operand::a, path_.rows, arch);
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
  b_ = shared_operand(Operand::b, v.shape.n / v.cta_group + column_shift(), arch);
  for (const Footprint& footprint : footprints()) {
    const bool aligned =
        footprint.first.row == in_.d.row && (in_.d.row == 0 || (path_.half && in_.d.row == 16));
    if (aligned) continue;
    bad_input("{}'s address has lane {}, but layout {} needs {}", footprint.name,
              footprint.first.row, path_.letter(v.cta_group),
              path_.half ? "0 or 16, the same for every operand" : "0");
  }
}

SharedOperand Tcgen05Mma::shared_operand(Operand operand, int lines, Arch arch) const {
  const bool is_a = operand == Operand::a;
  const u64 descriptor = is_a ? in_.a_descriptor : in_.b_descriptor;
  const bool transposed = is_a ? in_.form.transpose_a : in_.form.transpose_b;
  return with_context(
      [&] { return fmt::format("{}'s descriptor {:#018x}", is_a ? 'A' : 'B', descriptor); },
      [&] {
        const MatrixDescriptor fields = MatrixDescriptor::from_tcgen05(descriptor, arch);
        check_tcgen05_operand(fields, transposed, slot_bits(variant(), operand), arch);
        if (fields.second_segment && (is_a || !variant().looks_up_b))
          bad_input("its K segment (bit 53) is 1, but only the B of .decompress::lut::b has two");
        return tcgen05_operand(variant(), operand, fields, transposed, lines);
      });
}

std::vector<Tcgen05Mma::Footprint> Tcgen05Mma::footprints() const {
  const Variant& v = variant();
  std::vector<Footprint> all{{"D", in_.d, path_.columns, kMatrixAlignment}};
  if (in_.a_in_tmem)
    all.push_back({"A", *in_.a_in_tmem, v.stored_k() * path_.a_bits / 32, kMatrixAlignment});
  if (v.is_sparse() && path_.wide_metadata) {
    all.push_back(
        {"the metadata", in_.metadata, v.shape.k / SparsePattern(v).chunk / 8, kTableAlignment});
  } else if (v.is_sparse()) {
    all.push_back({"the metadata", in_.metadata + Cell::right(in_.form.selector), 1});
  }
  if (v.looks_up_b)
    all.push_back({"B's lookup tables", in_.metadata, kTableEntries / 4, kTableAlignment});
  for (const Operand operand : {Operand::a, Operand::b}) add_scale_footprints(operand, all);
  return all;
}

void Tcgen05Mma::add_scale_footprints(Operand operand, std::vector<Footprint>& all) const {
  const bool of_a = operand == Operand::a;
  for (int block = 0; block < variant().scaling.count; ++block) {
    const TmemBits first = scale(operand, 0, 0, block);
    if (block != 0 && first.bit != 0) continue;
    if (of_a && in_.form.scales_a_by_lane) {
      all.push_back({"A's scales", first.cell, 1});
    } else {
      all.push_back({of_a ? "A's scales" : "B's scales", first.cell,
                     ceil_div(of_a ? path_.rows : path_.columns, 32), kTableAlignment});
    }
  }
}

TmemBits Tcgen05Mma::scale(Operand operand, int lane, int line, int block) const {
  const bool of_a = operand == Operand::a;
  const int index = (of_a ? in_.form.scale_a_id : in_.form.scale_b_id) + block;
  const TmemBits place =
      of_a && in_.form.scales_a_by_lane
          ? DataPath::own_scale(lane / 32 * 32 + line % 32, index)
          : DataPath::scale(lane, line, index, of_a ? path_.rows : variant().shape.n);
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
  // Each quarter of the lanes has its own copy of B's scales and tables, and the copies may differ.
  const int rows = variant().scaling.count != 0 || variant().looks_up_b ? 32 : path_.rows;
  tile.resize(arithmetic_, rows, path_.columns, 1, variant().is_sparse());
  std::optional<TmemBits> invalid;
  for (int part = 0; part < path_.parts; ++part) {
    gather_b(ctas, part, tile);
    const Panel<u32> indices = variant().looks_up_b ? tile.b : Panel<u32>{};
    for (int cta = 0; cta < variant().cta_group; ++cta) {
      for (int row = 0; row < path_.rows; row += rows) {
        const Slab slab{ctas[cta], cta, part, row};
        gather_a(slab, tile);
        if (variant().looks_up_b) look_up_b(slab, indices, tile);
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

/// What to XOR each element of B with, to negate the product if the descriptor asks for that.
u32 Tcgen05Mma::b_flip() const {
  return in_.form.negate_a != in_.form.negate_b ? info(variant().b).sign_bit() : 0;
}

void Tcgen05Mma::look_up_b(const Slab& slab, const Panel<u32>& indices, Tile<u32>& tile) const {
  const int lane = path_.lane(slab.first_row, slab.part);
  for (int col = 0; col < tile.cols; ++col) {
    std::array<u32, kTableEntries> table{};
    for (int entry = 0; entry < kTableEntries; ++entry) {
      const TmemBits place = DataPath::table_entry(lane, col, entry);
      table.at(entry) = bits_at(slab.memories.tmem, in_.metadata, place, 8) ^ b_flip();
    }
    for (int k = 0; k < b_.depth; ++k) tile.b(col, k) = table[indices(col, k)];
  }
}

void Tcgen05Mma::gather_b(std::span<const Memories> ctas, int part, Tile<u32>& tile) const {
  const bool whole = path_.parts == 1 && in_.column_mask == 0;
  Panel<u32> all;
  if (!whole) all.resize(b_.lines * variant().cta_group, b_.depth);
  const u32 flip = variant().looks_up_b ? 0 : b_flip();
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
      place.bit += path_.a_padding;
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
