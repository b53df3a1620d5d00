// The kernel for integers and single bits.
#if defined(TCSIM_INTEGER_KERNEL_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef TCSIM_INTEGER_KERNEL_INL
#undef TCSIM_INTEGER_KERNEL_INL
#else
#define TCSIM_INTEGER_KERNEL_INL
#endif

#include "ref/arithmetic/vector/decode-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tcsim::ref::HWY_NAMESPACE {

HWY_INLINE IntVector saturating_add(IntVector x, IntVector y) {
  const IntVector sum = hn::Add(x, y);
  const IntVector overflowed = hn::And(hn::Xor(sum, x), hn::Xor(sum, y));
  const IntVector limit = hn::Xor(hn::ShiftRight<31>(x), ints(~kSignBit));
  return hn::IfThenElse(hn::Lt(overflowed, ints(0)), limit, sum);
}

/// The values of integers in two's complement or, for s1z4m11, with a sign and a magnitude.
class IntegerDecoder {
 public:
  explicit IntegerDecoder(const FormatInfo& format)
      : sign_(static_cast<s32>(format.sign_bit())),
        magnitude_(static_cast<s32>(format.magnitude_mask())) {}

  HWY_INLINE IntVector operator()(IntVector bits) const {
    // (bits ^ sign) - sign is sign extension. For an unsigned format, sign is 0.
    const IntVector extended = hn::Sub(hn::Xor(bits, ints(sign_)), ints(sign_));
    if (magnitude_ == 0) return extended;
    const IntVector negative = hn::ShiftRight<31>(extended);
    return hn::Sub(hn::Xor(hn::And(bits, ints(magnitude_)), negative), negative);
  }

 private:
  s32 sign_;
  s32 magnitude_;  ///< The mask of the magnitude, or 0 for two's complement.
};

inline void multiply_integers(const Arithmetic& arithmetic, Tile<u32>& tile) {
  const bool exclusive = arithmetic.bit_operation == BitOperation::bit_xor;
  const IntegerDecoder decode_a(info(arithmetic.a));
  const IntegerDecoder decode_b(info(arithmetic.b));
  for (int col = 0; col < tile.cols; col += kFloatLanes) {
    const u32* columns = &tile.b(col, 0);
    for (int row = 0; row < tile.rows; ++row) {
      const u32* elements = &tile.a(row, 0);
      const u32* selected = tile.sparse ? &tile.selected(row, 0) : nullptr;
      IntVector sum = load_bits(&tile.sums(col, row));
      for (int first = 0; first < tile.a.depth(); first += arithmetic.k) {
        IntVector products = ints(0);  // One instruction's products cannot overflow an int32.
        for (int k = first; k < first + arithmetic.k; ++k) {
          const int b_k = selected != nullptr ? static_cast<int>(selected[k * kStrip]) : k;
          const IntVector a = decode_a(ints(static_cast<s32>(elements[k * kStrip])));
          const IntVector b = decode_b(load_bits(columns + b_k * kStrip));
          products = hn::Add(products, exclusive ? hn::Xor(a, b) : hn::Mul(a, b));
        }
        sum = arithmetic.satfinite ? saturating_add(sum, products) : hn::Add(sum, products);
      }
      store_bits(sum, &tile.sums(col, row));
    }
  }
}

}  // namespace tcsim::ref::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
#endif
