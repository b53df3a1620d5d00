// A tensor map as the chip reads it: 128 bytes, with the fields where NVIDIA's driver puts them.
#pragma once

#include "ref/layout/swizzle.h"
#include "tcsim/launch.h"

namespace tcsim::ref {

struct TensorType {
  std::string_view name;  ///< The name used in launch files.
  std::string_view ptx;   ///< The type that a reduction works in.
  int bits;
  u32 code;                    ///< The value of the map's type field.
  bool tf32 = false;           ///< Whether a load rounds each element to tf32.
  int per_chunk = 128 / bits;  ///< The elements in 16 bytes of shared memory.

  bool is_float() const { return ptx.find('f') != std::string_view::npos; }
  bool is_padded() const { return per_chunk * bits != 128; }
  bool flushes() const { return name.ends_with("ftz"); }
};

/// Every element type, in the order of the driver's CUtensorMapDataType.
std::span<const TensorType> tensor_types();
const TensorType& find_tensor_type(std::string_view name);

/// A bit field of the map. An indexed field repeats for each dimension.
struct MapField {
  int first;
  int bits;
  u64 bias = 0;  ///< The field stores its value minus the bias.
  constexpr MapField operator[](int index) const { return {first + index * bits, bits, bias}; }
};

class TensorDescriptor {
 public:
  static constexpr int kMostRank = 5;

  using Field = MapField;
  static constexpr Field kAddress{0, 64};
  static constexpr Field kIm2col{64, 1};
  /// A TensorMap::Im2col::Mode. The position is tcsim's choice, as a Blackwell driver's is unknown.
  static constexpr Field kWideMode{65, 2};
  static constexpr Field kRank{68, 3, 1};
  static constexpr Field kInterleave{75, 2};  ///< In units of 16 bytes.
  static constexpr Field kSwizzle{77, 2};
  static constexpr Field kNanFill{79, 1};
  static constexpr Field kL2Promotion{81, 2};
  static constexpr Field kSwizzleAtom{83, 2};  ///< 16 bytes, 32, 32 with a flip, or 64.
  /// Whether the tensor has 128 KiB or more, so that the chip may read that far past its address.
  static constexpr Field kLargeAllocation{85, 1};
  static constexpr Field kSwizzle96{86, 1};
  static constexpr Field kDim{256, 32, 1};
  static constexpr Field kElementStride{416, 3, 1};
  static constexpr Field kBox{440, 8, 1};  ///< im2col uses only kBox[0], for the channels.
  static constexpr Field kPixels{480, 10, 1};

  u64 get(Field field) const;
  void set(Field field, u64 value);

  int rank() const { return static_cast<int>(get(kRank)); }
  /// Null if the type field is invalid.
  const TensorType* type() const;
  /// Sets the type as tensormap.replace does: the flag that rounds f32 to tf32 is never cleared.
  void set_type(const TensorType& type);
  /// The map's swizzle. The 96-byte mode is the 32-byte swizzle applied to rows 96 bytes apart.
  Swizzle swizzle() const;
  /// The bytes from one row of a swizzled tile to the next.
  u32 swizzled_row_bytes() const { return get(kSwizzle96) != 0 ? 96 : swizzle().span; }
  /// Whether the two halves of each 16 bytes are exchanged in every other 128-byte line.
  bool flips() const { return swizzle().span == 128 && get(kSwizzleAtom) == 2; }
  bool is_wide() const { return get(kWideMode) != 0; }
  /// The stride of dimension `index` + 1, in bytes.
  u64 stride(int index) const;
  void set_stride(int index, u64 bytes_apart);
  /// A corner of im2col's bounding box, along W, H or D.
  s64 corner(bool upper, int index) const;
  Field corner_field(bool upper, int index) const;

  std::array<std::byte, 128> bytes{};
};

/// Does the work of cuTensorMapEncodeTiled, cuTensorMapEncodeIm2col and
/// cuTensorMapEncodeIm2colWide. Throws an InputError that names the broken rule if the driver would
/// refuse the map.
TensorDescriptor encode_tensor_map(const TensorMap& map, u64 address, Arch arch);

}  // namespace tcsim::ref
