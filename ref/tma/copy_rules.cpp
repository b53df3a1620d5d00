#include "ref/tma/copy_rules.h"

namespace tcsim::ref {
namespace {

using D = TensorDescriptor;

class CopyRules {
 public:
  CopyRules(const D& map, const TensorType& type, const TensorAccess& access, Arch arch)
      : map_(map),
        type_(type),
        access_(access),
        arch_(arch),
        interleaved_(map.get(D::kInterleave) != 0) {}

  void check() const {
    check_mode();
    check_swizzle();
    if (type_.bits < 8) check_sub_byte_type();
    if (map_.get(D::kAddress) % 16 != 0)
      bad_input("the tensor map's address is not a multiple of 16");
    const int multiple = type_.is_padded() ? padded_row() : type_.per_chunk;
    if (!interleaved_ && access_.coordinates[0] % multiple != 0) {
      throw Misaligned(fmt::format(
          "the inner coordinate is {}, but must be a multiple of {}, so that the box is aligned",
          access_.coordinates[0], multiple));
    }
    const bool may_be_negative = arch_ == Arch::sm_107a && access_.mode == Mode::four_rows;
    if (access_.stores && !may_be_negative && std::ranges::min(access_.coordinates) < 0)
      bad_input("a store's coordinates cannot be negative");
    if (!access_.is_im2col()) return;
    check_bounding_box();
    check_offsets();
  }

 private:
  using Mode = TensorAccess::Mode;

  /// sm_103a can store 6-bit elements in rows of half the length, and sm_107a can also load them.
  bool allows_half_rows() const {
    return type_.bits == 6 &&
           (arch_ == Arch::sm_107a || (arch_ == Arch::sm_103a && access_.stores));
  }
  int padded_row() const { return allows_half_rows() ? 64 : 128; }

  void check_mode() const {
    if (map_.rank() != access_.rank)
      bad_input("a {}d copy is given a tensor map of rank {}", access_.rank, map_.rank());
    if ((map_.get(D::kIm2col) != 0) != access_.is_im2col())
      bad_input("only one of the copy and its tensor map is im2col");
    if (access_.is_im2col() &&
        map_.get(D::kWideMode) != static_cast<u64>(access_.mode) - static_cast<u64>(Mode::im2col))
      bad_input(
          "the copy and its tensor map differ in their mode: .im2col, .im2col::w or "
          ".im2col::w::128");
    if (map_.get(D::kInterleave) > 2 || (access_.rank < 3 && interleaved_))
      bad_input("the tensor map's rank and interleave do not go together");
    if (access_.is_wide() && interleaved_)
      bad_input(".im2col::w and .im2col::w::128 take no interleave");
    if (access_.mode == Mode::four_rows && map_.get(D::kBox[1]) != 1)
      bad_input("gather4 and scatter4 need a box of one row");
  }

  void check_swizzle() const {
    const u64 inner = map_.get(D::kBox);
    const bool swizzles = !map_.swizzle().is_none();
    if (!interleaved_ && (inner % type_.per_chunk != 0 ||
                          (swizzles && inner / type_.per_chunk * 16 > map_.swizzled_row_bytes())))
      bad_input(
          "the tensor map's inner box must be a multiple of 16 bytes, and fit in its swizzle");
    const bool has_atoms = swizzles && map_.get(D::kSwizzleAtom) != 0;
    if (has_atoms && map_.swizzle().span != 128)
      bad_input("only the 128-byte swizzle can have atoms of more than 16 bytes");
    if (map_.get(D::kSwizzle96) != 0 &&
        (interleaved_ || type_.is_padded() || access_.mode == Mode::im2col_w_128))
      bad_input("the 96-byte swizzle takes no interleave, no padded type and no .im2col::w::128");
    if (arch_ >= Arch::sm_120a && access_.to_cluster && (has_atoms || type_.bits < 8))
      bad_input(
          "on {}, a copy to .shared::cluster takes no 4- or 6-bit type and no swizzle atoms; use "
          ".shared::cta",
          name(arch_));
  }

  void check_sub_byte_type() const {
    if (map_.get(D::kNanFill) != 0) bad_input("{} cannot be filled with NaN", type_.name);
    if (!type_.is_padded()) return;
    if (access_.stores && type_.bits == 4)
      bad_input("{} can only be loaded; store with 16u4_align8b", type_.name);
    const u64 inner = map_.get(D::kBox);
    if (inner > 128 || inner % padded_row() != 0 || map_.get(D::kDim) % padded_row() != 0)
      bad_input(
          "{} needs an inner box of {}128 elements, and an inner dimension that is a multiple of "
          "{}",
          type_.name, allows_half_rows() ? "64 or " : "", padded_row());
    u64 bits = map_.get(D::kAddress);
    for (int i = 0; i + 1 < access_.rank; ++i) bits |= map_.stride(i);
    if (!allows_half_rows() && bits % 32 != 0)
      throw Misaligned(fmt::format("{} needs an address and strides that are multiples of 32 bytes",
                                   type_.name));
    const u32 span = map_.swizzle().span;
    if (map_.flips() || span == 32 || (span == 64 && !allows_half_rows()))
      bad_input("{} takes no swizzle, or the 128-byte one without the flip", type_.name);
  }

  void check_bounding_box() const {
    for (int i = 0; i < (access_.is_wide() ? 1 : access_.rank - 2); ++i) {
      const int axis = interleaved_ ? i : i + 1;
      const s64 lower = map_.corner(false, i);
      const s64 upper = map_.corner(true, i);
      if (access_.stores && lower < 0)
        bad_input("a store's bounding box must stay within the tensor, but its lower corner is {}",
                  lower);
      if (access_.stores && upper > 0)
        bad_input("a store's bounding box must stay within the tensor, but its upper corner is {}",
                  upper);
      // An .im2col::w copy may start to the left of the bounding box.
      const s64 start = access_.coordinates.at(axis);
      if ((start < lower && !access_.is_wide()) ||
          start >= static_cast<s64>(map_.get(D::kDim[axis])) + upper)
        bad_input("coordinate {} is {}, which is outside the map's bounding box", axis, start);
    }
  }

  void check_offsets() const {
    const auto limit = [&](std::string_view what, int index, u64 most) {
      if (access_.offsets.at(index) > most)
        bad_input("{} is {}, but must be from 0 to {}", what, access_.offsets.at(index), most);
    };
    if (access_.is_wide()) {
      limit("wHalo", 0, access_.mode == Mode::im2col_w ? 511 : 31);
      return limit("wOffset", 1, 31);
    }
    for (int i = 0; i < access_.rank - 2; ++i)
      limit("an im2col offset", i, low_bits(map_.corner_field(false, i).bits));
  }

  const D& map_;
  const TensorType& type_;
  const TensorAccess& access_;
  Arch arch_;
  bool interleaved_;
};

}  // namespace

void check_copy(const TensorDescriptor& map, const TensorAccess& access, Arch arch) {
  const TensorType* type = map.type();
  if (map.get(D::kAddress) == 0) bad_input("these bytes are not a tensor map");
  if (type == nullptr)
    bad_input(
        "these bytes are not a tensor map, or are a tfloat32 one whose type has been replaced by "
        "other than f32");
  CopyRules(map, *type, access, arch).check();
}

}  // namespace tcsim::ref
