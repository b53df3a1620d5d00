#include "ref/tma/tensor_map.h"

#include <fmt/format.h>

#include "ref/catalogue/chip.h"

namespace tcsim::ref {
namespace {

using Field = TensorDescriptor::Field;
using D = TensorDescriptor;

constexpr Field kType{71, 4};
constexpr Field kTf32{80, 1};
constexpr Field kStrideLow{96, 32};
constexpr Field kStrideHigh{224, 4};
// The driver writes these two fields, but no copy depends on them.
constexpr Field kBoxBytes{512, 32};
constexpr Field kPatternBytes{576, 32};

constexpr std::array<TensorType, 16> kTypes{{
    {"uint8", "u8", 8, 0},
    {"uint16", "u16", 16, 1},
    {"uint32", "u32", 32, 2},
    {"int32", "s32", 32, 3},
    {"uint64", "u64", 64, 4},
    {"int64", "s64", 64, 5},
    {"float16", "f16", 16, 6},
    {"float32", "f32", 32, 7},
    {"float64", "f64", 64, 9},
    {"bfloat16", "bf16", 16, 10},
    {"float32_ftz", "f32", 32, 8},
    {"tfloat32", "f32", 32, 7, true},
    {"tfloat32_ftz", "f32", 32, 8, true},
    {"16u4_align8b", "u8", 4, 11},
    {"16u4_align16b", "u8", 4, 12, false, 16},
    {"16u6_align16b", "u8", 6, 13, false, 16},
}};

template <class Value>
void check_range(std::string_view what, const std::vector<Value>& values, std::size_t count,
                 s64 least, s64 most) {
  if (values.size() != count)
    bad_input("{} has {} entries, but must have {}", what, values.size(), count);
  for (std::size_t i = 0; i < count; ++i) {
    if (std::cmp_less(values[i], least) || std::cmp_greater(values[i], most)) {
      bad_input("{}[{}] is {}, but must be from {} to {}", what, i, values[i], least, most);
    }
  }
}

class Encoder {
 public:
  Encoder(const TensorMap& map, Arch arch)
      : map_(map), arch_(arch), type_(find_tensor_type(map.dtype)), rank_(map.dims.size()) {}

  TensorDescriptor encode(u64 address) && {
    modes();
    tensor(address);
    const u64 elements = map_.im2col ? im2col(*map_.im2col) : box();
    const u64 bytes = elements * type_.bits / 8;
    constexpr u64 kMaxBoxBytes = 228 << 10;
    if (bytes > kMaxBoxBytes)
      bad_input("the box has {} bytes, but at most {} fit in shared memory", bytes, kMaxBoxBytes);
    out_.set(kBoxBytes, bytes);
    out_.set(kPatternBytes, map_.swizzle == 0 ? 16 : 8 * map_.swizzle);
    return out_;
  }

 private:
  void modes() {
    if (arch_ < Arch::sm_90a) bad_input("tensor maps need sm_90a or later, not {}", name(arch_));
    if (!one_of(map_.interleave, {0, 16, 32}))
      bad_input("interleave is {}, but must be 0, 16 or 32", map_.interleave);
    if (!one_of(map_.swizzle, {0, 32, 64, 128}))
      bad_input("swizzle is {}, but must be 0, 32, 64 or 128", map_.swizzle);
    if (map_.swizzle_atom != 16 && (map_.swizzle != 128 || !one_of(map_.swizzle_atom, {32, 64}))) {
      bad_input("swizzle_atom is {}, but must be 16, or 32 or 64 with the 128-byte swizzle",
                map_.swizzle_atom);
    }
    if (map_.swizzle_flip && (map_.swizzle_atom != 32 || type_.is_padded()))
      bad_input("swizzle_flip needs a swizzle_atom of 32, and a type without padding");
    if (arch_ == Arch::sm_90a && (type_.bits < 8 || map_.swizzle_atom != 16))
      bad_input("packed types and swizzle atoms need sm_100a or later");
    const std::size_t least = map_.interleave != 0 || map_.im2col ? 3 : 1;
    if (rank_ < least || rank_ > D::kMostRank)
      bad_input("the rank is {}, but must be from {} to 5", rank_, least);
    if (map_.fill_with_nan && !type_.is_float())
      bad_input("only a float type can be filled with NaN, not {}", type_.name);
    if (type_.is_padded() &&
        (!one_of(map_.swizzle, {0, 128}) || (type_.bits == 6 && map_.interleave != 0))) {
      bad_input("{} takes no swizzle or the 128-byte one{}", type_.name,
                type_.bits == 6 ? ", and no interleave" : "");
    }
    out_.set(D::kRank, rank_);
    out_.set_type(type_);
    out_.set(D::kInterleave, map_.interleave / 16);
    out_.set(D::kSwizzle, std::bit_width(map_.swizzle / 32));
    out_.set(D::kSwizzleAtom, map_.swizzle_flip ? 2 : map_.swizzle_atom / 16 - 1);
    out_.set(D::kNanFill, map_.fill_with_nan ? 1 : 0);
  }

  void tensor(u64 address) {
    const u64 alignment = map_.interleave == 32 || type_.is_padded() ? 32 : 16;
    if (address % alignment != 0)
      bad_input("the address must be a multiple of {}, but is {} past one", alignment,
                address % alignment);
    check_range("dims", map_.dims, rank_, 1, s64{1} << 32);
    check_range("strides", map_.strides, rank_ - 1, 0, (s64{1} << 40) - 1);
    if (!map_.element_strides.empty())
      check_range("element_strides", map_.element_strides, rank_, 1, 8);
    const u64 multiple = type_.is_padded() ? 128 : type_.bits == 4 ? 2 : 1;
    if (map_.dims[0] % multiple != 0)
      bad_input("dims[0] is {}, but {} needs a multiple of {}", map_.dims[0], type_.name, multiple);
    out_.set(D::kAddress, address);
    for (int i = 0; std::cmp_less(i, rank_); ++i) {
      out_.set(D::kDim[i], map_.dims[i]);
      out_.set(D::kElementStride[i], map_.element_strides.empty() ? 1 : map_.element_strides[i]);
      if (i == 0) continue;
      const u64 stride = map_.strides[i - 1];
      if (stride % alignment != 0)
        bad_input("strides[{}] is {} bytes, but must be a multiple of {}", i - 1, stride,
                  alignment);
      out_.set_stride(i - 1, stride);
    }
  }

  void check_row(std::string_view what, u32 elements) const {
    if (type_.is_padded() && elements != 128)
      bad_input("{} is {}, but {} needs 128", what, elements, type_.name);
    if (elements % type_.per_chunk != 0) {
      bad_input("{} is {} elements of {} bits, but must be a multiple of 16 bytes", what, elements,
                type_.bits);
    }
    const u32 bytes = elements / type_.per_chunk * 16;
    if (map_.interleave == 0 && map_.swizzle != 0 && bytes > map_.swizzle) {
      bad_input("{} is {} bytes, but the inner dimension must fit in the {}-byte swizzle", what,
                bytes, map_.swizzle);
    }
  }

  u64 box() {
    check_range("box", map_.box, rank_, 1, 256);
    check_row("box[0]", map_.box[0]);
    u64 elements = 1;
    for (int i = 0; std::cmp_less(i, rank_); ++i) {
      out_.set(D::kBox[i], map_.box[i]);
      elements *= map_.box[i] / out_.get(D::kElementStride[i]);
    }
    return elements;
  }

  void check_wide() const {
    if (arch_ < Arch::sm_100a) bad_input("a wide im2col map needs sm_100a or later");
    if (map_.swizzle < 64 || map_.swizzle_atom == 64 || map_.swizzle_flip)
      bad_input(
          "a wide im2col map needs the 64-byte swizzle, or the 128-byte one with atoms of 16 or 32 "
          "bytes");
  }

  u64 im2col(const TensorMap::Im2col& window) {
    if (!map_.box.empty()) bad_input("an im2col map has no box");
    if (window.channels < 1 || window.channels > 256)
      bad_input("channels is {}, but must be from 1 to 256", window.channels);
    const u32 pixels = window.mode == TensorMap::Im2col::Mode::wide_128 ? 128 : window.pixels;
    if (pixels < 1 || pixels > 1024) bad_input("pixels is {}, but must be from 1 to 1024", pixels);
    out_.set(D::kWideMode, static_cast<u64>(window.mode));
    if (out_.is_wide()) check_wide();
    const std::size_t corners = out_.is_wide() ? 1 : rank_ - 2;
    check_row("channels", window.channels);
    const s64 limit = s64{1} << (out_.corner_field(false, 0).bits - 1);
    check_range("lower", window.lower, corners, -limit, limit - 1);
    check_range("upper", window.upper, corners, -limit, limit - 1);
    for (int i = 0; std::cmp_less(i, corners); ++i) {
      // The driver does this addition in 32 bits, so it can wrap.
      const auto end =
          static_cast<s32>(map_.dims[map_.interleave == 0 ? i + 1 : i] + window.upper[i]);
      if (end <= window.lower[i])
        bad_input("lower[{0}] and upper[{0}] leave the bounding box empty", i);
      out_.set(out_.corner_field(false, i), window.lower[i]);
      out_.set(out_.corner_field(true, i), window.upper[i]);
    }
    out_.set(D::kIm2col, 1);
    out_.set(D::kBox, window.channels);
    out_.set(D::kPixels, pixels);
    return u64{window.channels} * pixels;
  }

  const TensorMap& map_;
  Arch arch_;
  const TensorType& type_;
  std::size_t rank_;
  TensorDescriptor out_;
};

}  // namespace

std::span<const TensorType> tensor_types() { return kTypes; }

const TensorType& find_tensor_type(std::string_view name) {
  std::vector<std::string_view> names;
  for (const TensorType& type : kTypes) {
    if (type.name == name) return type;
    names.push_back(type.name);
  }
  bad_input("unknown dtype '{}': it must be one of {}", name, fmt::join(names, ", "));
}

u64 TensorDescriptor::get(Field field) const {
  u64 word = 0;
  std::memcpy(&word, &bytes[field.first / 8], sizeof word);
  return bit_field(word, field.first % 8, field.bits) + field.bias;
}

void TensorDescriptor::set(Field field, u64 value) {
  u64 word = 0;
  std::memcpy(&word, &bytes[field.first / 8], sizeof word);
  const u64 mask = low_bits(field.bits) << field.first % 8;
  word = (word & ~mask) | ((value - field.bias) << field.first % 8 & mask);
  std::memcpy(&bytes[field.first / 8], &word, sizeof word);
}

const TensorType* TensorDescriptor::type() const {
  const auto* found = std::find_if(kTypes.begin(), kTypes.end(), [&](const TensorType& type) {
    return type.code == get(kType) && type.tf32 == (get(kTf32) != 0);
  });
  return found == kTypes.end() ? nullptr : found;
}

void TensorDescriptor::set_type(const TensorType& type) {
  set(kType, type.code);
  if (type.tf32) set(kTf32, 1);
}

Swizzle TensorDescriptor::swizzle() const {
  const u32 span = get(kSwizzle96) != 0 ? 32 : 16U << get(kSwizzle);
  return {span, span == 128 ? std::bit_floor(16 * static_cast<u32>(get(kSwizzleAtom) + 1)) : 16};
}

u64 TensorDescriptor::stride(int index) const {
  return (get(kStrideHigh[index]) << 32 | get(kStrideLow[index])) << 4;
}

void TensorDescriptor::set_stride(int index, u64 bytes_apart) {
  set(kStrideLow[index], bytes_apart >> 4);
  set(kStrideHigh[index], bytes_apart >> 36);
}

TensorDescriptor::Field TensorDescriptor::corner_field(bool upper, int index) const {
  return Field{upper ? 464 : 448, is_wide() ? 16 : 16 / std::max(1, rank() - 2)}[index];
}

s64 TensorDescriptor::corner(bool upper, int index) const {
  const Field field = corner_field(upper, index);
  return extend(get(field), field.bits, true);
}

TensorDescriptor encode_tensor_map(const TensorMap& map, u64 address, Arch arch) {
  return Encoder(map, arch).encode(address);
}

}  // namespace tcsim::ref
