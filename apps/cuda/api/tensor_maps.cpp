// Tensor maps, encoded in the same bytes as by the real driver.
#include <cstring>

#include "apps/cuda/api/entry.h"
#include "apps/cuda/device.h"
#include "ref/tma/tensor_map.h"

namespace tcsim::cuda {
namespace {

constexpr u64 kAddressEnd = u64{1} << 57;

/// The arguments that tiled and im2col maps share.
struct Common {
  unsigned type;
  u32 rank;
  const u64* dims;
  const u64* strides;
  const u32* element_strides;
  unsigned interleave;
  unsigned swizzle;
  unsigned fill;
};

template <class T>
std::vector<T> list(const T* first, s64 count) {
  require(first != nullptr || count <= 0);
  return count <= 0 ? std::vector<T>{} : std::vector<T>(first, first + count);
}

TensorMap map_of(const Common& given) {
  constexpr std::array<std::pair<u32, u32>, 7> kSwizzles{
      {{0, 16}, {32, 16}, {64, 16}, {128, 16}, {128, 32}, {128, 32}, {128, 64}}};
  constexpr unsigned kFlip = 5;
  require(given.type < ref::tensor_types().size() &&
          given.rank <= ref::TensorDescriptor::kMostRank && given.swizzle < kSwizzles.size() &&
          given.fill <= 1);
  const auto [swizzle, atom] = kSwizzles.at(given.swizzle);
  TensorMap map{{},
                std::string(ref::tensor_types()[given.type].name),
                list(given.dims, given.rank),
                list(given.strides, s64{given.rank} - 1),
                {},
                list(given.element_strides, given.rank),
                swizzle,
                given.fill == 1,
                16 * given.interleave,
                atom};
  map.swizzle_flip = given.swizzle == kFlip;
  return map;
}

/// The status of a refused tensor map does not say which rule it breaks, so the rule is printed.
void encode(ref::TensorDescriptor* out, const TensorMap& map, u64 address, unsigned promotion) try {
  require(out != nullptr && promotion <= 3 && address < kAddressEnd);
  // The manual asks for 64-byte alignment, but the driver encodes into any address.
  ref::TensorDescriptor encoded = ref::encode_tensor_map(map, address, chip().arch);
  encoded.set(ref::TensorDescriptor::kL2Promotion, promotion);
  std::memcpy(static_cast<void*>(out), &encoded, sizeof encoded);
} catch (const InputError& error) {
  note(fmt::format("a tensor map is refused: {}", error.what()));
  throw Status::invalid_value;
}

}  // namespace

extern "C" {

Status cuTensorMapEncodeTiled(ref::TensorDescriptor* out, unsigned type, u32 rank, u64 address,
                              const u64* dims, const u64* strides, const u32* box,
                              const u32* element_strides, unsigned interleave, unsigned swizzle,
                              unsigned promotion, unsigned fill) {
  return in_context([&](Context&) {
    TensorMap map = map_of({type, rank, dims, strides, element_strides, interleave, swizzle, fill});
    map.box = list(box, rank);
    encode(out, map, address, promotion);
  });
}

Status cuTensorMapEncodeIm2col(ref::TensorDescriptor* out, unsigned type, u32 rank, u64 address,
                               const u64* dims, const u64* strides, const s32* lower,
                               const s32* upper, u32 channels, u32 pixels,
                               const u32* element_strides, unsigned interleave, unsigned swizzle,
                               unsigned promotion, unsigned fill) {
  return in_context([&](Context&) {
    TensorMap map = map_of({type, rank, dims, strides, element_strides, interleave, swizzle, fill});
    map.im2col = {list(lower, s64{rank} - 2), list(upper, s64{rank} - 2), channels, pixels};
    encode(out, map, address, promotion);
  });
}

Status cuTensorMapEncodeIm2colWide(ref::TensorDescriptor* out, unsigned type, u32 rank, u64 address,
                                   const u64* dims, const u64* strides, s32 lower, s32 upper,
                                   u32 channels, u32 pixels, const u32* element_strides,
                                   unsigned interleave, unsigned mode, unsigned swizzle,
                                   unsigned promotion, unsigned fill) {
  return in_context([&](Context&) {
    using enum TensorMap::Im2col::Mode;
    require(mode <= 1);
    TensorMap map = map_of({type, rank, dims, strides, element_strides, interleave, swizzle, fill});
    map.im2col = {{lower}, {upper}, channels, pixels, mode == 0 ? wide : wide_128};
    encode(out, map, address, promotion);
  });
}

Status cuTensorMapReplaceAddress(ref::TensorDescriptor* map, u64 address) {
  if (map == nullptr || address == 0 || address % 16 != 0) return Status::invalid_value;
  map->set(ref::TensorDescriptor::kAddress, address);
  return Status::success;
}

}  // extern "C"
}  // namespace tcsim::cuda
