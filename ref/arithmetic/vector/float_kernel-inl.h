// The fast kernel for fused blocks (see ref/arithmetic/arithmetic.h), in float and int32 lanes.
//
// A product of two inputs is exact in a float. So for each block it
//   1. finds E, the largest exponent, on 8-bit lanes, four products at a time;
//   2. multiplies each product by 2^(F - E), and truncates it to an int32;
//   3. adds the integers, and converts the total to the accumulator's format.
//
// That is exact only while every value fits a float and every total an int32. The range checks do
// not branch: each ORs a number that is negative on failure into a vector named `violations`. If
// one fails, the kernel returns false, and the caller recomputes the patch in double_kernel-inl.h.
#if defined(TCSIM_FLOAT_KERNEL_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef TCSIM_FLOAT_KERNEL_INL
#undef TCSIM_FLOAT_KERNEL_INL
#else
#define TCSIM_FLOAT_KERNEL_INL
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

/// Converts to int32, toward zero. Highway's conversion spends three more instructions on
/// saturating.
HWY_INLINE IntVector truncate(FloatVector value) {
#if HWY_TARGET == HWY_AVX2
  return IntVector{_mm256_cvttps_epi32(value.raw)};
#elif HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX3
  return IntVector{_mm512_maskz_cvttps_epi32(0xffff, value.raw)};
#else
  return hn::ConvertTo(Ints{}, value);
#endif
}

/// Converts to float, rounding toward zero.
HWY_INLINE FloatVector to_floats(IntVector value) {
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX3
  return FloatVector{
      _mm512_maskz_cvt_roundepi32_ps(0xffff, value.raw, _MM_FROUND_TO_ZERO | _MM_FROUND_NO_EXC)};
#else
  // With the first bit beyond a float's 24 cleared, the conversion cannot round up.
  const IntVector magnitude = hn::Abs(value);
  return hn::Or(hn::ConvertTo(Floats{}, hn::AndNot(hn::ShiftRight<24>(magnitude), magnitude)),
                as_floats(hn::And(value, ints(kSignBit))));
#endif
}

// Operations on each unsigned byte: byte_max() is the maximum, and byte_difference() is x - y,
// saturating at 0.
#if HWY_TARGET == HWY_SCALAR
HWY_INLINE IntVector byte_difference(IntVector x, IntVector y) {
  u32 word = 0;
  for (int shift = 0; shift < 32; shift += 8)
    word |= static_cast<u32>(
                std::max(0, (hn::GetLane(x) >> shift & 0xff) - (hn::GetLane(y) >> shift & 0xff)))
            << shift;
  return ints(static_cast<s32>(word));
}
HWY_INLINE IntVector byte_max(IntVector x, IntVector y) {
  return hn::Add(y, byte_difference(x, y));
}
#else
using Bytes = hn::Repartition<u8, Ints>;
HWY_INLINE IntVector byte_difference(IntVector x, IntVector y) {
  return hn::BitCast(Ints{}, hn::SaturatedSub(hn::BitCast(Bytes{}, x), hn::BitCast(Bytes{}, y)));
}
HWY_INLINE IntVector byte_max(IntVector x, IntVector y) {
  return hn::BitCast(Ints{}, hn::Max(hn::BitCast(Bytes{}, x), hn::BitCast(Bytes{}, y)));
}
#endif

template <int kBits>
HWY_INLINE IntVector shift_down(IntVector bits) {
  return hn::BitCast(Ints{},
                     hn::ShiftRight<kBits>(hn::BitCast(hn::RebindToUnsigned<Ints>{}, bits)));
}

HWY_INLINE bool any_negative(IntVector value) {
  return !hn::AllFalse(Ints{}, hn::Lt(value, ints(0)));
}

/// Negative in each lane where the float whose bits are `power` is outside [2^least, 2^most].
HWY_INLINE IntVector outside(IntVector power, int least, int most) {
  return hn::Or(hn::Sub(power, ints(float_power(least))), hn::Sub(ints(float_power(most)), power));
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
  /// [k / 4][line]: one byte for each element's exponent, encoded so that B's byte minus A's
  /// (saturating) is the biased exponent of their product, or 0 if either factor is zero.
  AlignedVector<s32> exponents;
  int largest_exponent = 0;  ///< The largest alignment exponent of any value.
  bool in_range = false;
  bool has_specials = false;

  const AlignedVector<float>& with_specials() const { return has_specials ? original : values; }

  void decode(const OperandSource& source, int strip, bool is_a) {
    values.resize(static_cast<std::size_t>(source.bits->depth()) * kStrip);
    exponents.resize(values.size() / 4);
    has_specials = false;
    const Decoder any(source.format);
    in_range = source.is_scaled()
                   ? fill<true, false>(any, source, strip, is_a)
                   : with_decoder(info(source.format), [&](const auto& decoder) HWY_ATTR {
                       return fill<false, false>(decoder, source, strip, is_a);
                     });
    if (in_range) return;
    has_specials = true;
    original = values;
    in_range = source.is_scaled() ? fill<true, true>(any, source, strip, is_a)
                                  : fill<false, true>(any, source, strip, is_a);
  }

 private:
  template <bool kScaled, bool kFiniteOnly, class Decode>
  bool fill(Decode decoder, const OperandSource& source, int strip, bool is_a) {
    const IntVector least = ints(float_power(source.arithmetic->min_exponent(source.format)));
    const IntVector flip = ints(is_a ? -1 : 0);
    const IntVector offset = ints(is_a ? 128 - kMaxFactor : kMaxFactor);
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
          const auto nonzero = hn::Gt(hn::AndNot(ints(kSignBit), as_ints(value)), ints(0));
          IntVector power = hn::Max(hn::And(as_ints(value), ints(kExponentField)), least);
          if (kScaled) {
            value = hn::Mul(value, scale);
            power = as_ints(hn::Mul(as_floats(power), scale));
          }
          hn::StoreU(value, Floats{}, value_out + at);
          highest = hn::Max(highest, power);
          lowest = hn::IfThenElse(nonzero, hn::Min(lowest, power), lowest);
          four = hn::Or(hn::ShiftLeft<8>(four),
                        hn::IfThenElseZero(nonzero, hn::Add(hn::ShiftRight<23>(power), offset)));
        }
        hn::StoreU(hn::Xor(four, flip), Ints{}, exponent_out + k / 4 * kStrip + line);
      }
    }
    largest_exponent = exponent_of(hn::GetLane(hn::MaxOfLanes(Ints{}, highest)));
    return !any_negative(hn::Or(violations, hn::Or(outside(lowest, kMinFactor, kMaxFactor),
                                                   outside(highest, kMinFactor, kMaxFactor))));
  }
};

/// Computes a patch, kRows rows of A against one vector of B's columns at a time.
template <int kLength, bool kHalfResult>
class FloatKernel {
 public:
  static constexpr int kRows = kRowGroup;

  FloatKernel(const Arithmetic& arithmetic, const FloatStrip& a, const FloatStrip& b)
      : block_(arithmetic.block),
        widened_(arithmetic.method == Method::widened),
        depth_(static_cast<int>(a.values.size()) / kStrip),
        a_(a),
        b_(b) {}

  bool run(Patch& patch) const {
    IntVector violations = ints(0);
    for (int col = 0; col < patch.cols; col += kFloatLanes) {
      // Rows are innermost because they are independent, which hides latency.
      for (int k = 0; k < depth_; k += widened_ ? 2 * kLength : kLength) {
        for (int row = 0; row < patch.rows; row += kRows) {
          Sums sums;
          for (int i = 0; i < kRows; ++i) sums[i] = hn::LoadU(Floats{}, patch.at(row + i, col));
          if (widened_) {
            two_blocks_then_add(row, col, k, sums, violations);
          } else {
            block<1>(row, col, k, sums, violations);
          }
          for (int i = 0; i < kRows; ++i) hn::StoreU(sums[i], Floats{}, patch.at(row + i, col));
        }
      }
    }
    return !any_negative(violations);
  }

 private:
  using Sums = std::array<FloatVector, kRows>;
  using Counts = std::array<IntVector, kRows>;

  void two_blocks_then_add(int row, int col, int k, Sums& sums, IntVector& violations) const {
    Sums products;
    products.fill(hn::Zero(Floats{}));
    for (const int first : {k, k + 2}) block<2>(row, col, first, products, violations);
    for (int i = 0; i < kRows; ++i) {
      sums[i] = hn::Add(sums[i], products[i]);
      if constexpr (kHalfResult)
        sums[i] = hn::CopySign(round_to_f16(hn::Abs(sums[i]), violations), sums[i]);
    }
  }

  /// A fused block over every kStride-th pair of products from `first` on.
  template <int kStride>
  HWY_INLINE void block(int row, int col, int first, Sums& sums, IntVector& violations) const {
    const Counts largest = largest_powers<kStride>(row, col, first, sums);
    Sums per_unit;
    Counts total;
    Counts bound;  // Bounds |total|, to detect overflow. 16 products alone always fit an int32.
    for (int i = 0; i < kRows; ++i) {
      per_unit[i] = as_floats(
          hn::Sub(ints(static_cast<s32>(static_cast<u32>(254 + block_.width) << 23)), largest[i]));
      total[i] = truncate(hn::Mul(sums[i], per_unit[i]));
      bound[i] = ints((1 << 26) + 256);
    }
    const float* a = &a_.values[first * kStrip + row];
    const float* b = &b_.values[first * kStrip + col];
    for (int done = 0; done < kLength; done += 16) {
      Counts part;
      part.fill(ints(0));
      for (int pair = 0; pair < std::min(kLength, 16) / 2; ++pair) {
        for (const int at : {0, kStrip}) {
          const FloatVector columns = hn::LoadU(Floats{}, b + at);
          for (int i = 0; i < kRows; ++i) {
            const FloatVector product = hn::Mul(hn::Set(Floats{}, a[at + i]), columns);
            part[i] = hn::Add(part[i], truncate(hn::Mul(product, per_unit[i])));
          }
        }
        a += 2 * kStride * kStrip;
        b += 2 * kStride * kStrip;
      }
      for (int i = 0; i < kRows; ++i) {
        total[i] = hn::Add(total[i], part[i]);
        bound[i] = hn::Add(bound[i], hn::Abs(part[i]));
      }
    }
    for (int i = 0; i < kRows; ++i) {
      if constexpr (kLength >= 16) violations = hn::Or(violations, bound[i]);
      sums[i] =
          convert(total[i], as_floats(hn::Sub(largest[i], ints(block_.width << 23))), violations);
    }
  }

  /// Finds 2^E for each sum, as float bits.
  template <int kStride>
  HWY_INLINE Counts largest_powers(int row, int col, int first, const Sums& sums) const {
    Counts largest;
    largest.fill(ints(0x0101'0101 * (127 + std::max(block_.floor, kMinFloor))));
    const s32* a = &a_.exponents[first / 4 * kStrip + row];
    const s32* b = &b_.exponents[first / 4 * kStrip + col];
    HWY_UNROLL(8)
    for (int at = 0; at < kLength / 4 * kStride * kStrip; at += kStrip) {
      const IntVector columns = hn::LoadU(Ints{}, b + at);
      for (int i = 0; i < kRows; ++i)
        largest[i] = byte_max(largest[i], byte_difference(columns, ints(a[at + i])));
    }
    for (int i = 0; i < kRows; ++i) {
      IntVector c = as_ints(hn::Abs(sums[i]));
      if constexpr (kHalfResult)
        c = hn::IfThenZeroElse(is_zero(sums[i]), hn::Max(c, ints(float_power(-14))));
      const IntVector low_pair = hn::ShiftLeft<16>(largest[i]);
      const IntVector pair = kStride == 1     ? byte_max(largest[i], low_pair)
                             : first % 4 == 0 ? low_pair
                                              : largest[i];
      largest[i] = hn::And(hn::Max(shift_down<1>(byte_max(pair, hn::ShiftLeft<8>(pair))), c),
                           ints(kExponentField));
    }
    return largest;
  }

  /// Converts `total` x `unit` to the accumulator's precision.
  HWY_INLINE FloatVector convert(IntVector total, FloatVector unit, IntVector& violations) const {
    const FloatVector truncated = to_floats(total);
    if constexpr (kHalfResult) {
      const IntVector sticky = hn::IfThenZeroElse(hn::Eq(truncate(truncated), total), ints(1));
      const FloatVector rounded =
          round_to_f16(hn::Mul(hn::Or(hn::Abs(truncated), as_floats(sticky)), unit), violations);
      return hn::Add(hn::CopySign(rounded, truncated),
                     hn::Zero(Floats{}));  // The add makes -0 into +0.
    } else {
      return hn::Mul(hn::And(truncated, as_floats(ints(-(1 << (23 - block_.result_bits))))), unit);
    }
  }

  /// Rounds to f16 by adding and subtracting a number whose float ulp equals the value's f16 ulp.
  static HWY_INLINE FloatVector round_to_f16(FloatVector magnitude, IntVector& violations) {
    const IntVector power =
        hn::Max(hn::And(as_ints(magnitude), ints(kExponentField)), ints(float_power(-14)));
    const FloatVector offset = as_floats(hn::Add(power, ints(13 << 23)));
    const FloatVector rounded = hn::Sub(hn::Add(magnitude, offset), offset);
    violations = hn::Or(violations, hn::Sub(ints(float_power(16) - 1), as_ints(rounded)));
    return rounded;
  }

  const Block block_;
  bool widened_;
  int depth_;
  const FloatStrip& a_;
  const FloatStrip& b_;
};

inline bool suits_float_kernel(const Arithmetic& arithmetic) {
  const Block& block = arithmetic.block;
  const bool half = arithmetic.accumulator() == Format::f16;
  return one_of(arithmetic.method, {Method::fused, Method::widened}) &&
         one_of(block.length, {4, 8, 16, 32}) && block.width <= 25 &&
         block.rounding == (half ? Rounding::nearest_even : Rounding::toward_zero);
}

inline bool sums_in_range(Patch& patch) {
  IntVector violations = ints(0);
  for (int col = 0; col < patch.cols; col += kFloatLanes) {
    for (int row = 0; row < patch.rows; ++row) {
      const FloatVector sum = hn::Abs(hn::LoadU(Floats{}, patch.at(row, col)));
      violations = hn::Or(
          violations, hn::IfThenZeroElse(is_zero(sum), outside(as_ints(sum), kMinSum, kMaxSum)));
    }
  }
  return !any_negative(violations);
}

template <int kLength>
bool run_float_kernel(const Arithmetic& arithmetic, const FloatStrip& a, const FloatStrip& b,
                      Patch& patch) {
  return arithmetic.accumulator() == Format::f16
             ? FloatKernel<kLength, true>(arithmetic, a, b).run(patch)
             : FloatKernel<kLength, false>(arithmetic, a, b).run(patch);
}

inline bool multiply_finite(const Arithmetic& arithmetic, const FloatStrip& a, const FloatStrip& b,
                            Patch& patch) {
  switch (arithmetic.block.length) {
    case 4:
      return run_float_kernel<4>(arithmetic, a, b, patch);
    case 8:
      return run_float_kernel<8>(arithmetic, a, b, patch);
    case 16:
      return run_float_kernel<16>(arithmetic, a, b, patch);
    default:
      return run_float_kernel<32>(arithmetic, a, b, patch);
  }
}

/// Fast path for the common case: 16 columns of f32 sums in range, with no infinity or NaN. In any
/// other case it returns false and leaves `bits` unchanged.
inline bool multiply_common_case(const Arithmetic& arithmetic, const FloatStrip& a,
                                 const FloatStrip& b, Patch& patch, u32* bits, int stride) {
  const int rows = patch.rows;
  if (!a.in_range || !b.in_range || a.has_specials || b.has_specials || patch.cols != kStrip ||
      rows % kRowGroup != 0)
    return false;
  IntVector lowest = ints(float_power(0));
  IntVector highest = lowest;
  float* values = patch.at(0, 0);
  for (int row = 0; row < rows; ++row) {
    __builtin_prefetch(bits + row * stride + (stride == kStrip ? kPatch : kStrip));
    for (int col = 0; col < kStrip; col += kFloatLanes) {
      const IntVector sum = load_bits(bits + row * stride + col);
      const IntVector magnitude = hn::AndNot(ints(kSignBit), sum);
      highest = hn::Max(highest, magnitude);
      lowest = hn::IfThenElse(hn::Gt(magnitude, ints(0)), hn::Min(lowest, magnitude), lowest);
      hn::Store(as_floats(sum), Floats{}, values + row * kStrip + col);
    }
  }
  if (any_negative(hn::Or(outside(lowest, kMinSum, kMaxSum), outside(highest, kMinSum, kMaxSum))) ||
      !multiply_finite(arithmetic, a, b, patch))
    return false;
  for (int row = 0; row < rows; ++row) {
    for (int col = 0; col < kStrip; col += kFloatLanes)
      store_bits(as_ints(hn::Load(Floats{}, values + row * kStrip + col)),
                 bits + row * stride + col);
  }
  return true;
}

/// Multiplies with the host's ordinary floats, only to find which results are infinite or NaN.
/// Finite inputs in range cannot overflow, so the chip's results are special in the same places.
inline void multiply_on_host(const FloatStrip& a, const FloatStrip& b, Patch& patch) {
  const AlignedVector<float>& rows = a.with_specials();
  const AlignedVector<float>& columns = b.with_specials();
  for (int col = 0; col < patch.cols; col += kFloatLanes) {
    for (int row = 0; row < patch.rows; row += kRowGroup) {
      std::array<FloatVector, kRowGroup> sums;
      for (int i = 0; i < kRowGroup; ++i) sums[i] = hn::LoadU(Floats{}, patch.at(row + i, col));
      for (std::size_t at = 0; at < rows.size(); at += kStrip) {
        for (int i = 0; i < kRowGroup; ++i)
          sums[i] = hn::MulAdd(hn::Set(Floats{}, rows[at + row + i]),
                               hn::LoadU(Floats{}, &columns[at + col]), sums[i]);
      }
      for (int i = 0; i < kRowGroup; ++i) hn::StoreU(sums[i], Floats{}, patch.at(row + i, col));
    }
  }
}

/// Where `marks` is infinite or NaN, sets `patch` to that value, or to zero if `with_zeros`.
inline void replace_specials(Patch& marks, Patch& patch, bool with_zeros) {
  for (int col = 0; col < patch.cols; col += kFloatLanes) {
    for (int row = 0; row < patch.rows; ++row) {
      const FloatVector mark = hn::LoadU(Floats{}, marks.at(row, col));
      const IntVector kept = hn::IfThenElse(is_special(mark), with_zeros ? ints(0) : as_ints(mark),
                                            as_ints(hn::LoadU(Floats{}, patch.at(row, col))));
      hn::StoreU(as_floats(kept), Floats{}, patch.at(row, col));
    }
  }
}

/// The float kernel's entry point for any patch. Returns false, leaving the patch undefined, if a
/// finite number is out of range.
inline bool multiply_in_floats(const Arithmetic& arithmetic, const FloatStrip& a,
                               const FloatStrip& b, Patch& patch) {
  if (!a.in_range || !b.in_range) return false;
  if (!a.has_specials && !b.has_specials && sums_in_range(patch))
    return multiply_finite(arithmetic, a, b, patch);
  Patch host_sums = patch;
  replace_specials(host_sums, patch, true);
  if (!sums_in_range(patch) || !multiply_finite(arithmetic, a, b, patch)) return false;
  multiply_on_host(a, b, host_sums);
  replace_specials(host_sums, patch, false);
  return true;
}

}  // namespace tcsim::ref::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
#endif
