// The operands of the float kernel and the exact kernel, and the ranges that those kernels take.
#if defined(TCSIM_FLOAT_STRIP_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef TCSIM_FLOAT_STRIP_INL
#undef TCSIM_FLOAT_STRIP_INL
#else
#define TCSIM_FLOAT_STRIP_INL
#endif

#include <vector>

#include "ref/arithmetic/vector/decode-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tcsim::ref::HWY_NAMESPACE {

// If the exponents of the factors and of C are in these ranges, every intermediate value is a
// normal float or truncates to zero anyway, and a floor of E below kMinFloor cannot matter.
constexpr int kMinFactor = -36;
constexpr int kMaxFactor = 44;
constexpr int kMinSum = -97;
constexpr int kMaxSum = 100;
constexpr int kMinFloor = -100;

/// Stores the lanes at `to[first]` and on, with the 4 x 4 bytes of each four words transposed.
HWY_INLINE void store_transposed(IntVector words, s32* to, int first) {
#if HWY_TARGET == HWY_SCALAR
  for (int i = 0; i < 4; ++i)
    reinterpret_cast<u8*>(to + first / 4 * 4 + i)[first % 4] = hn::GetLane(words) >> 8 * i;
#else
  alignas(16) static constexpr std::array<s32, 4> kSources{0x0c08'0400, 0x0d09'0501, 0x0e0a'0602,
                                                           0x0f0b'0703};
  hn::Store(hn::TableLookupBytes(words, hn::LoadDup128(Ints{}, kSources.data())), Ints{},
            to + first);
#endif
}

HWY_INLINE bool any_negative(IntVector value) {
  return !hn::AllFalse(Ints{}, hn::Lt(value, ints(0)));
}

/// Negative in each lane where the float whose bits are `power` is outside [2^least, 2^most].
HWY_INLINE IntVector outside(IntVector power, int least, int most) {
  return hn::Or(hn::Sub(power, ints(float_power(least))), hn::Sub(ints(float_power(most)), power));
}

/// The lesser of two non-negative numbers, or `least` where `ignored` is set. It needs no blend.
HWY_INLINE IntVector min_unless(hn::Mask<Ints> ignored, IntVector least, IntVector value) {
  const hn::RebindToUnsigned<Ints> words;
  const IntVector other = hn::Or(value, hn::VecFromMask(Ints{}, ignored));
  return hn::BitCast(Ints{}, hn::Min(hn::BitCast(words, least), hn::BitCast(words, other)));
}

HWY_INLINE hn::Mask<Ints> is_zero(FloatVector value) {
  return hn::Eq(hn::ShiftLeft<1>(as_ints(value)), ints(0));
}

HWY_INLINE hn::Mask<Ints> is_special(FloatVector value) {
  return hn::Eq(hn::And(as_ints(value), ints(kExponentField)), ints(kExponentField));
}

/// One strip of A or B, decoded to floats and multiplied by its scale factors.
struct FloatStrip {
  AlignedVector<float> values;    ///< [k][line], with zeros for infinities and NaNs.
  AlignedVector<float> original;  ///< With the infinities and NaNs, if there are any.
  /// Each element's exponent. A has a word for each k and group of four rows, as [k / 4][group]
  /// [k % 4], with a byte for each row. B has a word of four equal bytes for each [k][line]. B's
  /// byte minus A's (saturating) is the biased exponent of their product, or 0 if either factor is
  /// zero.
  AlignedVector<s32> exponents;
  int largest_exponent = 0;  ///< The largest alignment exponent of any value.
  bool in_range = false;
  bool has_specials = false;

  const AlignedVector<float>& with_specials() const { return has_specials ? original : values; }

  template <bool kIsA>
  void decode(const OperandSource& source, int strip) {
    values.resize(static_cast<std::size_t>(source.bits->depth()) * kStrip);
    exponents.resize(kIsA ? values.size() / 4 : values.size());
    has_specials = false;
    const Decoder any(source.format);
    in_range = source.is_scaled()
                   ? fill<kIsA, true, false>(any, source, strip)
                   : with_decoder(info(source.format), [&](const auto& decoder) HWY_ATTR {
                       return fill<kIsA, false, false>(decoder, source, strip);
                     });
    if (in_range) return;
    has_specials = true;
    original = values;
    in_range = source.is_scaled() ? fill<kIsA, true, true>(any, source, strip)
                                  : fill<kIsA, false, true>(any, source, strip);
  }

 private:
  template <bool kIsA, bool kScaled, bool kFiniteOnly, class Decode>
  bool fill(Decode decoder, const OperandSource& source, int strip) {
    const IntVector least = ints(float_power(source.arithmetic->min_exponent(source.format)));
    const IntVector offset = ints(kIsA ? 128 - kMaxFactor : kMaxFactor);
    const u32* bits = source.bits->strip(strip);
    const int depth = source.bits->depth();
    const int lines = source.lines_in(strip);
    float* value_out = values.data();
    s32* exponent_out = exponents.data();
    IntVector violations = ints(0);
    IntVector lowest = ints(float_power(0));
    IntVector highest = ints(float_power(kMinFactor));
    for (int line = 0; line < lines; line += kFloatLanes) {
      const auto inside = hn::FirstN(Ints{}, lines - line);
      FloatVector scale = hn::Set(Floats{}, 1);
      for (int k = 0; k < depth; k += 4) {
        if (kScaled && k % kGroupLength == 0) {
          scale = Decoder(Format::ue8m0)(
              hn::IfThenElse(inside, load_bits(source.scales_at(strip, k) + line), ints(127)));
          violations = hn::Or(violations, outside(as_ints(scale), -64, 64));
        }
        IntVector four = ints(0);
        HWY_UNROLL(4)
        for (int i = 3; i >= 0; --i) {
          const int at = (k + i) * kStrip + line;
          FloatVector value = decoder(hn::IfThenElseZero(inside, load_bits(bits + at)));
          if (kFiniteOnly) value = as_floats(hn::IfThenZeroElse(is_special(value), as_ints(value)));
          const auto zero = is_zero(value);
          IntVector power = hn::Max(hn::And(as_ints(value), ints(kExponentField)), least);
          if (kScaled) {
            value = hn::Mul(value, scale);
            power = as_ints(hn::Mul(as_floats(power), scale));
          }
          hn::StoreU(value, Floats{}, value_out + at);
          highest = hn::Max(highest, power);
          lowest = min_unless(zero, lowest, power);
          const IntVector byte =
              hn::IfThenZeroElse(zero, hn::Add(hn::ShiftRight<23>(power), offset));
          if constexpr (kIsA) {
            four = hn::Or(hn::ShiftLeft<8>(four), byte);
          } else {
            hn::Store(hn::Mul(byte, ints(0x0101'0101)), Ints{}, exponent_out + at);
          }
        }
        if constexpr (kIsA) store_transposed(hn::Not(four), exponent_out + k / 4 * kStrip, line);
      }
    }
    largest_exponent = exponent_of(hn::GetLane(hn::MaxOfLanes(Ints{}, highest)));
    return !any_negative(hn::Or(violations, hn::Or(outside(lowest, kMinFactor, kMaxFactor),
                                                   outside(highest, kMinFactor, kMaxFactor))));
  }
};

}  // namespace tcsim::ref::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
#endif
