#include "ref/tma/tensor_copy.h"

#include "ref/number/real.h"

namespace tcsim::ref {
namespace {

using D = TensorDescriptor;
using Mode = TensorAccess::Mode;
using Point = std::array<s64, D::kMostRank>;

/// Walks the box of a copy and emits its rows in shared-memory order.
///
/// Without an interleave, a row is a run of elements along dimension 0, whose element stride is
/// ignored. With an interleave, dimension 0 counts groups of 16 or 32 bytes, each of which is a
/// row; the second-to-last dimension counts slices of the channels, and a copy takes one slice.
class Planner {
 public:
  Planner(const TensorDescriptor& map, const TensorType& type, const TensorAccess& access)
      : map_(map),
        type_(type),
        access_(access),
        rank_(map.rank()),
        group_(16 * static_cast<u32>(map.get(D::kInterleave))) {
    std::copy(access.coordinates.begin(), access.coordinates.end(), start_.begin());
    for (int i = 0; i < rank_; ++i) {
      dims_.at(i) = static_cast<s64>(map.get(D::kDim[i]));
      steps_.at(i) = static_cast<s64>(map.get(D::kElementStride[i]));
      strides_.at(i) = i == 0 ? group_ : map.stride(i - 1);
    }
    plan_.swizzle = map.swizzle();
    plan_.flips = map.flips();
    plan_.chunk_bytes = type.per_chunk * type.bits / 8;
    plan_.row_chunks =
        group_ != 0 ? group_ / 16 : static_cast<u32>(map.get(D::kBox) / type.per_chunk);
    plan_.fill = map.get(D::kNanFill) != 0 ? 0x7ff7 : 0;
    plan_.rounds_to_tf32 = type.tf32;
    pitch_ = 16 * plan_.row_chunks;
    if (group_ == 0 && !plan_.swizzle.is_none()) pitch_ = map.swizzled_row_bytes();
  }

  CopyPlan run() && {
    constexpr std::size_t kUsualRows = 256;
    plan_.rows.reserve(kUsualRows);
    if (access_.is_wide()) {
      walk_along_w();
    } else if (access_.mode == Mode::im2col) {
      walk_pixels();
    } else if (access_.mode == Mode::four_rows) {
      for (int i = 1; i <= 4; ++i) add_row({start_[0], start_.at(i)});
    } else {
      walk_box(start_, rank_ - 1);
    }
    return std::move(plan_);
  }

 private:
  int first_spatial() const { return group_ != 0 ? 0 : 1; }

  void walk_box(Point point, int axis) {
    if (axis < first_spatial()) return add_row(point);
    const s64 end =
        point.at(axis) +
        (group_ != 0 && axis == rank_ - 2 ? 1 : static_cast<s64>(map_.get(D::kBox[axis])));
    for (; point.at(axis) < end; point.at(axis) += steps_.at(axis))
      axis == first_spatial() ? add_row(point) : walk_box(point, axis - 1);
  }

  /// im2col: steps through the bounding box like an odometer, W fastest, and then to the next
  /// image.
  void walk_pixels() {
    Point base = start_;
    for (u64 pixel = 0; pixel < map_.get(D::kPixels); ++pixel) {
      Point point = base;
      bool carry = true;
      for (int i = 0; i < rank_ - 2; ++i) {
        const int axis = first_spatial() + i;
        point.at(axis) += access_.offsets.at(i);
        if (!carry) continue;
        base.at(axis) += steps_.at(axis);
        carry = base.at(axis) >= dims_.at(axis) + map_.corner(true, i);
        if (carry) base.at(axis) = map_.corner(false, i);
      }
      if (carry) base.at(rank_ - 1) += steps_.at(rank_ - 1);
      add_row(point);
    }
  }

  /// The wide im2col modes hold H and D fixed, and move to the next image at the end of a row. The
  /// halo repeats the pixels that come next: once at the end, or after every 32 pixels with ::128.
  void walk_along_w() {
    const u64 halo = access_.offsets[0];
    const u64 pixels = map_.get(D::kPixels);
    const u64 run = access_.mode == Mode::im2col_w ? pixels : 32;
    const auto take = [&](Point& base, u64 count) {
      for (; count != 0; --count) {
        Point point = base;
        point[1] += access_.offsets[1];
        add_row(point);
        base[1] += steps_[1];
        if (base[1] < dims_[1] + map_.corner(true, 0)) continue;
        base[1] = map_.corner(false, 0);
        ++base.at(rank_ - 1);
      }
    };
    Point base = start_;
    for (u64 first = 0; first < pixels; first += run) {
      take(base, run);
      Point beyond = base;
      take(beyond, halo);
    }
  }

  void add_row(const Point& point) {
    constexpr u64 kMaxTileBytes = 256 << 10;
    if (plan_.rows.size() * pitch_ >= kMaxTileBytes)
      bad_input("the box is larger than shared memory");
    const auto offset = static_cast<u32>(plan_.rows.size()) * pitch_;
    CopyPlan::Row& row = plan_.rows.emplace_back(CopyPlan::Row{.offset = offset});
    u64 address = address_;
    for (int i = first_spatial(); i < rank_; ++i) {
      if (point.at(i) < 0 || point.at(i) >= dims_.at(i)) return;
      address += point.at(i) * strides_.at(i);
    }
    row.address = address;
    row.inside = plan_.row_bytes();
    if (group_ != 0) return;
    const s64 first = point[0] * type_.bits / 8;
    s64 end = dims_[0] * type_.bits / 8;
    // A store writes all of the 16-byte chunk in which the tensor's row ends.
    if (access_.stores) end = round_up<s64>(end, plan_.chunk_bytes);
    row.skipped = static_cast<u32>(std::clamp<s64>(-first, 0, row.inside));
    row.inside =
        static_cast<u32>(std::clamp<s64>(end - first, row.skipped, row.inside)) - row.skipped;
    row.address += first + row.skipped;
  }

  const TensorDescriptor& map_;
  const TensorType& type_;
  const TensorAccess& access_;
  int rank_;
  u32 group_;
  u64 address_ = map_.get(D::kAddress);
  u32 pitch_ = 0;
  Point start_{};
  Point dims_{};
  Point steps_{};
  std::array<u64, D::kMostRank> strides_{};
  CopyPlan plan_;
};

}  // namespace

CopyPlan plan_copy(const TensorDescriptor& map, const TensorAccess& access, Arch arch) {
  check_copy(map, access, arch);
  return Planner(map, *map.type(), access).run();
}

void pack_6_bit_chunk(const std::byte* chunk, std::byte* packed) {
  u128 bits = 0;
  for (int i = 0; i < 16; ++i) bits |= u128{std::to_integer<u8>(chunk[i]) & 0x3fU} << 6 * i;
  std::memcpy(packed, &bits, 12);
}

u32 round_to_tf32(u32 bits) { return static_cast<u32>(convert(Format::f32, Format::tf32, bits)); }

}  // namespace tcsim::ref
