#include "gpu/probes/tensor_maps.h"

namespace tcsim::gpu {
namespace {

using Mode = ref::TensorAccess::Mode;

/// Draws the tensor's dimensions, strides and offset. Returns its size in bytes.
u64 draw_tensor(TensorMap& map, const ref::TensorType& type, int rank, Random& random) {
  const int most = std::array{200, 24, 9, 5, 4}.at(rank - 1);
  const int inner = type.is_padded()
                        ? 128 * random.between(1, 2)
                        : random.between(1, map.interleave != 0 ? most : 9 * type.per_chunk);
  map.dims = {round_up<u64>(inner, type.bits == 4 ? 2 : 1)};
  const u64 alignment = map.interleave == 32 || type.is_padded() ? 32 : 16;
  u64 bytes = map.interleave != 0 ? map.dims[0] * map.interleave : map.dims[0] * type.bits / 8;
  for (int i = 1; i < rank; ++i) {
    map.strides.push_back(round_up(bytes, alignment) + alignment * random.below(2));
    map.dims.push_back(random.between(1, most));
    bytes = map.strides.back() * map.dims.back();
  }
  for (int i = 0; i < rank; ++i) map.element_strides.push_back(random.pick({1, 1, 1, 1, 2, 3, 8}));
  map.address.offset = static_cast<s64>(alignment) * random.below(4);
  return map.address.offset + round_up(bytes, alignment);
}

void draw_box(RandomCopy& copy, const ref::TensorType& type, Random& random) {
  TensorMap& map = copy.map;
  ref::TensorAccess& access = copy.access;
  const int chunks =
      map.swizzle != 0 && map.interleave == 0 ? static_cast<int>(map.swizzle) / 16 : 8;
  const u32 inner =
      type.is_padded() ? 128 : type.per_chunk * random.between(1, map.interleave != 0 ? 2 : chunks);
  const int before = access.stores ? 0 : -2;
  const auto start = [&](int axis) {
    return random.between(before, static_cast<int>(map.dims[std::min(axis, access.rank - 1)]));
  };
  for (int i = 0; i < (access.mode == Mode::four_rows ? 5 : access.rank); ++i)
    access.coordinates.at(i) = random.percent(50) ? 0 : start(i);
  const int multiple = type.is_padded() ? 128 : type.per_chunk;
  if (map.interleave == 0)
    access.coordinates[0] =
        random.between(before, static_cast<int>(map.dims[0]) / multiple) * multiple;
  if (!access.is_im2col()) {
    map.box = {inner};
    for (int i = 1; i < access.rank; ++i)
      map.box.push_back(access.mode == Mode::four_rows
                            ? 1
                            : random.between(1, 40 / access.rank / access.rank + 2));
    // A store that scatters to one row twice would race.
    for (int i = 2; access.mode == Mode::four_rows && access.stores && i < 5; ++i)
      access.coordinates.at(i) = access.coordinates.at(i - 1) + random.between(1, 3);
    return;
  }
  map.im2col = {{}, {}, inner, static_cast<u32>(random.between(1, 48))};
  for (int i = 0; i < (access.is_wide() ? 1 : access.rank - 2); ++i) {
    const int axis = map.interleave != 0 ? i : i + 1;
    const int size = static_cast<int>(map.dims[axis]);
    const int lower = access.stores ? random.below(size) / 2 : random.between(-3, size / 2);
    const int end = random.between(lower + 1, size + (access.stores ? 0 : 2));
    map.im2col->lower.push_back(lower);
    map.im2col->upper.push_back(end - size);
    access.coordinates.at(axis) = random.between(lower, end - 1);
    access.offsets.at(i) = static_cast<u16>(access.stores ? 0 : random.below(4));
  }
  if (!access.is_wide()) return;
  map.im2col->mode = access.mode == Mode::im2col_w ? TensorMap::Im2col::Mode::wide
                                                   : TensorMap::Im2col::Mode::wide_128;
  access.offsets[1] = static_cast<u16>(random.below(4));
}

}  // namespace

RandomCopy random_copy(const ref::TensorType& type, ref::TensorAccess access,
                       BlackwellFeature feature, u32 room, Arch arch, Random& random) {
  for (;;) {
    RandomCopy copy{{}, access};
    TensorMap& map = copy.map;
    map.dtype = type.name;
    map.interleave = access.rank >= 3 && type.bits >= 8 ? random.pick({0, 0, 0, 16, 32}) : 0;
    map.swizzle = map.interleave == 32 ? 32
                  : type.is_padded()   ? random.pick({0, 128})
                                       : random.pick({0, 0, 32, 64, 128});
    if (access.is_wide() || feature == BlackwellFeature::swizzle_atoms) {
      map.interleave = 0;
      map.swizzle = access.is_wide() && !type.is_padded() ? random.pick({64, 128}) : 128;
    }
    if (feature == BlackwellFeature::swizzle_atoms) {
      map.swizzle_atom = random.pick({32, 64});
      map.swizzle_flip = map.swizzle_atom == 32 && !access.stores && random.percent(50);
    }
    map.fill_with_nan = type.is_float() && random.percent(40);
    if (draw_tensor(map, type, access.rank, random) > room) continue;
    draw_box(copy, type, random);
    // The driver cannot encode this swizzle, so the kernel sets it. A row must fit in 96 bytes.
    if (feature == BlackwellFeature::swizzle_96 && map.box[0] > 6U * type.per_chunk) continue;
    const ref::CopyPlan plan =
        ref::plan_copy(ref::encode_tensor_map(map, 256, arch), copy.access, arch);
    copy.bytes = plan.bytes();
    if (plan.rows.back().offset + std::max(128U, 16 * plan.row_chunks) <= room) return copy;
  }
}

TensorMap borderline_map(Random& random) {
  const auto choose = [&](std::initializer_list<s64> good, std::initializer_list<s64> bad) {
    return random.pick(random.percent(3) ? bad : good);
  };
  constexpr s64 kMaxDim = s64{1} << 32;
  constexpr s64 kMaxStride = s64{1} << 40;
  TensorMap map;
  map.dtype = ref::tensor_types()[random.below(13)].name;
  map.address.offset = choose({0, 32, 16}, {4, 8});
  map.interleave = random.pick({0, 0, 0, 16, 32});
  map.swizzle = random.pick({0, 0, 32, 64, 128});
  map.fill_with_nan = random.percent(20);
  const s64 rank = choose({1, 2, 3, 3, 4, 5}, {6});
  const auto inner = static_cast<u32>(choose({8, 16, 16, 32, 64, 128, 256, 4}, {0, 3, 272}));
  if (rank >= 2 && random.percent(30))
    map.im2col = {{}, {}, inner, static_cast<u32>(choose({1, 7, 64, 228, 229, 1024}, {0, 1025}))};
  for (s64 i = 0; i < rank; ++i) {
    map.dims.push_back(choose({1, 3, 64, 1000, 1 << 20, kMaxDim}, {0, kMaxDim + 1}));
    map.element_strides.push_back(choose({1, 1, 2, 8}, {0, 9}));
    if (i > 0)
      map.strides.push_back(
          choose({0, 32, 48, 4096, 1 << 20, kMaxStride - 32}, {8, 20, kMaxStride}));
    if (!map.im2col)
      map.box.push_back(i == 0 ? inner : choose({1, 1, 2, 7, 16, 228, 229, 256}, {0, 257}));
    if (!map.im2col || i < 2) continue;
    for (auto* corner : {&map.im2col->lower, &map.im2col->upper}) {
      corner->push_back(static_cast<s32>(
          choose({0, 0, -1, 1, -16, 15}, {-17, 16, 127, 128, -128, -129, 32767, 32768, -32769})));
    }
  }
  return map;
}

}  // namespace tcsim::gpu
