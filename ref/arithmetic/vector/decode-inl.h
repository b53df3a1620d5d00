// Conversions between raw bits and vectors of floats. Every format but f64 fits a float exactly.
#if defined(TCSIM_DECODE_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef TCSIM_DECODE_INL
#undef TCSIM_DECODE_INL
#else
#define TCSIM_DECODE_INL
#endif

#include <hwy/highway.h>

#include <array>
#include <limits>

#include "ref/arithmetic/tile.h"

HWY_BEFORE_NAMESPACE();
namespace tcsim::ref::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

using Floats = hn::CappedTag<float, kStrip>;
using Ints = hn::RebindToSigned<Floats>;
using FloatVector = hn::Vec<Floats>;
using IntVector = hn::Vec<Ints>;
constexpr int kFloatLanes = static_cast<int>(hn::MaxLanes(Floats{}));

constexpr s32 kSignBit = std::numeric_limits<s32>::min();
constexpr s32 kExponentField = 0x7f80'0000;
constexpr s32 kFloatNan = 0x7fff'ffff;

/// The bits of the float 2^exponent.
constexpr s32 float_power(int exponent) { return (exponent + 127) << 23; }

/// The unbiased exponent of a non-negative float, given its bits. The inverse of float_power().
constexpr int exponent_of(s32 bits) { return (bits >> 23) - 127; }

HWY_INLINE IntVector ints(s32 value) { return hn::Set(Ints{}, value); }
HWY_INLINE IntVector as_ints(FloatVector value) { return hn::BitCast(Ints{}, value); }
HWY_INLINE FloatVector as_floats(IntVector value) { return hn::BitCast(Floats{}, value); }
HWY_INLINE IntVector load_bits(const u32* from) {
  return hn::LoadU(Ints{}, reinterpret_cast<const s32*>(from));
}
HWY_INLINE void store_bits(IntVector bits, u32* to) {
  hn::StoreU(bits, Ints{}, reinterpret_cast<s32*>(to));
}

#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX2
/// Widens f16 to float.
struct HalfDecoder {
  HWY_INLINE FloatVector operator()(IntVector bits) const {
    return hn::PromoteTo(Floats{}, hn::BitCast(hn::Rebind<hwy::float16_t, Floats>{},
                                               hn::DemoteTo(hn::Rebind<u16, Ints>{}, bits)));
  }
};
#endif

/// Widens a format that consists of a float's leading bits: bf16, tf32 or f32 itself.
struct PrefixDecoder {
  int shift;
  s32 mask;

  HWY_INLINE FloatVector operator()(IntVector bits) const {
    return as_floats(hn::And(hn::ShiftLeftSame(bits, shift), ints(mask)));
  }
};

/// Widens any format.
class GeneralDecoder {
 public:
  explicit GeneralDecoder(const FormatInfo& format) : format_(format) {}

  HWY_INLINE FloatVector operator()(IntVector bits) const {
    const int shift = 23 - format_.fraction_bits;
    const IntVector magnitude = hn::And(bits, ints(static_cast<s32>(format_.magnitude_mask())));
    IntVector value =
        hn::Add(hn::ShiftLeftSame(magnitude, shift), ints((127 - format_.bias()) << 23));
    const IntVector smallest =
        format_.has_subnormals()
            ? as_ints(hn::Mul(
                  hn::ConvertTo(Floats{}, magnitude),
                  as_floats(ints(float_power(format_.min_exponent() - format_.fraction_bits)))))
            : ints(1 << 22);  // ue8m0's 2^-127
    value = hn::IfThenElse(hn::Lt(magnitude, ints(1 << format_.fraction_bits)), smallest, value);
    value = hn::IfThenElse(above(magnitude, format_.largest_finite()), ints(kExponentField), value);
    value = hn::IfThenElse(above(magnitude, format_.first_nan() - 1), ints(kFloatNan), value);
    const IntVector sign = hn::And(bits, ints(static_cast<s32>(format_.sign_bit())));
    return as_floats(hn::Or(value, hn::ShiftLeftSame(sign, 32 - format_.bits)));
  }

 private:
  static HWY_INLINE hn::Mask<Ints> above(IntVector magnitude, u64 limit) {
    return hn::Gt(magnitude, ints(static_cast<s32>(limit)));
  }

  FormatInfo format_;
};

/// Calls `use` with the fastest decoder for `format`, so that the choice is made outside its loops.
template <class Use>
HWY_INLINE auto with_decoder(const FormatInfo& format, Use use) {
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX2
  if (format.bits == 16 && format.exponent_bits == 5) return use(HalfDecoder{});
#endif
  if (format.exponent_bits == 8 && format.is_signed)
    return use(PrefixDecoder{32 - format.bits, -(1 << (23 - format.fraction_bits))});
  return use(GeneralDecoder(format));
}

/// Widens one format to float, choosing the decoder anew for each vector. For code that is not hot.
class Decoder {
 public:
  explicit Decoder(Format format) : format_(info(format)) {}

  HWY_INLINE FloatVector operator()(IntVector bits) const {
    return with_decoder(format_, [bits](const auto& decode) HWY_ATTR { return decode(bits); });
  }

 private:
  FormatInfo format_;
};

/// A or B, as a tile holds it.
struct OperandSource {
  const Arithmetic* arithmetic;
  Format format;
  const Panel<u32>* bits;
  const Panel<u32>* scales;
  int lines;

  /// How many lines of a strip are inside the tile.
  int lines_in(int strip) const { return std::min(kStrip, lines - strip * kStrip); }
  bool is_scaled() const { return scales->depth() != 0; }
  const u32* scales_at(int strip, int k) const {
    return scales->strip(strip) + k / (bits->depth() / scales->depth()) * kStrip;
  }
};

/// The number of rows that the float kernel processes at once.
constexpr int kRowGroup = 4;

/// Up to kStrip by kStrip accumulators, as floats.
struct Patch {
  // NOLINTNEXTLINE(cppcoreguidelines-pro-type-member-init): load() fills the values.
  Patch(int row_count, int col_count) : rows(row_count), cols(col_count) {}

  /// Decodes the accumulators. Values outside the tile become zero.
  void load(Format format, const u32* bits, int stride) {
    const Decoder decode(format);
    for (int col = 0; col < cols; col += kFloatLanes) {
      for (int row = 0; row < round_up(rows, kRowGroup); ++row) {
        const auto inside = hn::FirstN(Floats{}, row < rows ? cols - col : 0);
        const FloatVector value = decode(load_bits(bits + row * stride + col));
        hn::StoreU(hn::IfThenElseZero(inside, value), Floats{}, at(row, col));
      }
    }
  }

  /// Encodes the accumulators. The values must already be exact in `format`, which is f32 or f16.
  void store(Format format, u32* bits, int stride) {
    for (int col = 0; col < cols; col += kFloatLanes) {
      for (int row = 0; row < rows; ++row) {
        IntVector word = as_ints(hn::LoadU(Floats{}, at(row, col)));
        const IntVector magnitude = hn::AndNot(ints(kSignBit), word);
        if (format == Format::f16) word = to_f16(word, magnitude);
        const IntVector nan = ints(static_cast<s32>(info(format).canonical_nan()));
        store_bits(hn::IfThenElse(hn::Gt(magnitude, ints(kExponentField)), nan, word),
                   bits + row * stride + col);
      }
    }
  }

  float* at(int row, int col) { return &values[row * kStrip + col]; }

  int rows;
  int cols;
  alignas(64) std::array<float, kPatch> values;

 private:
  static HWY_INLINE IntVector to_f16(IntVector word, IntVector magnitude) {
    const IntVector normal = hn::ShiftRight<13>(hn::Sub(magnitude, ints(float_power(-15))));
    // Adding 0.5 aligns a value in f16's subnormal range with the lowest bits of the float.
    const IntVector half = ints(float_power(-1));
    const IntVector subnormal =
        hn::Sub(as_ints(hn::Add(as_floats(magnitude), as_floats(half))), half);
    const IntVector result = hn::IfThenElse(hn::Lt(magnitude, ints(float_power(-14))), subnormal,
                                            hn::Min(normal, ints(0x7c00)));
    return hn::Or(result, hn::And(hn::ShiftRight<16>(word), ints(0x8000)));
  }
};

}  // namespace tcsim::ref::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
#endif
