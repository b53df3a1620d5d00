// tcgen05.mma, on one CTA or a pair. In a pair, each CTA has its own rows of A and D, its own
// metadata and all the scales that it needs; B's columns are read half from each.
#pragma once

#include "ref/mma/instruction_descriptor.h"
#include "ref/mma/shared_operand.h"
#include "ref/mma/tmem.h"

namespace tcsim::ref {

/// The `lines` rows of A or columns of B that a tcgen05.mma reads from one CTA's shared memory.
SharedOperand tcgen05_operand(const Variant& variant, Operand operand,
                              const MatrixDescriptor& descriptor, bool mn_major, int lines);

class Tcgen05Mma {
 public:
  struct Operands {
    InstructionDescriptor form;
    Cell d{};
    std::optional<Cell> a_in_tmem{};
    u64 a_descriptor = 0;
    u64 b_descriptor = 0;
    Cell metadata{};  ///< The sparse metadata, or the lookup tables of B.
    Cell scale_a{};
    Cell scale_b{};
    std::array<u32, 8> disabled_lanes{};
    bool accumulates = false;
    int input_shift = 0;  ///< scale-input-d: D is divided by 2^input_shift first.
    u64 column_mask = 0;  ///< .ws's zero-column mask descriptor.
  };

  struct Memories {
    const std::byte* shared;
    u32* tmem;
  };

  /// The TMEM columns that one operand occupies, in every lane that the data path uses.
  struct Footprint {
    std::string_view name;
    Cell first;
    int columns;
    int alignment = 1;  ///< The number that the first column must be a multiple of.
  };

  /// Throws an InputError that names the field if a descriptor or an address is illegal.
  Tcgen05Mma(const Operands& operands, Arch arch);

  const Operands& operands() const { return in_; }
  const DataPath& path() const { return path_; }
  const Variant& variant() const { return in_.form.variant; }
  /// The operands that are read from each CTA's shared memory. A is absent if it is in TMEM.
  const std::optional<SharedOperand>& shared_a() const { return a_; }
  const SharedOperand& shared_b() const { return b_; }
  /// The TMEM that each operand occupies in each CTA, with D first.
  std::vector<Footprint> footprints() const;

  /// Locates the scale factor of K block `block` for `line` (a row of A, or a column within one
  /// part of B), in the copy of the scales that `lane` reads.
  TmemBits scale(Operand operand, int lane, int line, int block) const;
  /// The scales must be duplicated in each 32-lane quarter of TMEM that computes with the operand.
  /// Returns the places of two copies of one scale that differ, if there are any.
  std::optional<std::pair<TmemBits, TmemBits>> differing_scales(Operand operand,
                                                                const u32* tmem) const;
  /// A mask with one bit for each group of 16 TMEM lanes, set if the MMA writes D in that group.
  u32 written_groups(int cta) const;

  /// Runs the MMA, with `tile` as scratch. Returns the place of the first invalid group of sparsity
  /// metadata, if there is one.
  std::optional<TmemBits> run(std::span<const Memories> ctas, Tile<u32>& tile) const;

 private:
  /// The rows of one CTA's D, within one part of N, that are computed as one tile.
  struct Slab {
    Memories memories;
    int cta;
    int part;
    int first_row;
  };

  SharedOperand shared_operand(Operand operand, int lines, Arch arch) const;
  void add_scale_footprints(Operand operand, std::vector<Footprint>& all) const;
  int column_shift() const { return static_cast<int>(bit_field(in_.column_mask, 56, 6)); }
  bool is_zeroed(int part, int column) const;
  u32 b_flip() const;
  void gather_b(std::span<const Memories> ctas, int part, Tile<u32>& tile) const;
  void look_up_b(const Slab& slab, const Panel<u32>& indices, Tile<u32>& tile) const;
  void gather_a(const Slab& slab, Tile<u32>& tile) const;
  void gather_scales(const Slab& slab, Tile<u32>& tile) const;
  std::optional<TmemBits> gather_metadata(const Slab& slab, Tile<u32>& tile) const;
  void accumulate(const Slab& slab, Tile<u32>& tile) const;

  Operands in_;
  Arithmetic arithmetic_;
  DataPath path_;
  std::optional<SharedOperand> a_;
  SharedOperand b_;
};

}  // namespace tcsim::ref
