// The fast kernel, for fused blocks of ordinary numbers. A product is exact in a float, so a term
// is multiply, scale by a power of two, truncate to int32, add. The largest exponent is found on
// 16-bit lanes, two products at a time. It declines what could leave a float's or an int32's range.
#if defined(TCSIM_FLOAT_KERNEL_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef TCSIM_FLOAT_KERNEL_INL
#undef TCSIM_FLOAT_KERNEL_INL
#else
#define TCSIM_FLOAT_KERNEL_INL
#endif

#include <vector>

#include "ref/vector/decode-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tcsim::ref::HWY_NAMESPACE {

// With factors and C in these ranges of exponents, every value below is a normal float or is cut
// to zero anyway, and a floor under kLeastFloor cannot matter.
constexpr int kLeastFactor = -36;
constexpr int kMostFactor = 44;
constexpr int kLeastSum = -97;
constexpr int kMostSum = 100;
constexpr int kLeastFloor = -100;

/// Toward zero. Highway's own conversion spends three more instructions on saturating.
HWY_INLINE IntVector truncate(FloatVector value) {
#if HWY_TARGET == HWY_AVX2
  return IntVector{_mm256_cvttps_epi32(value.raw)};
#elif HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX3
  return IntVector{_mm512_maskz_cvttps_epi32(0xffff, value.raw)};
#else
  return hn::ConvertTo(Ints{}, value);
#endif
}

/// The maximum of x and y + z in each 16-bit half.
HWY_INLINE IntVector max_of_sum_in_halves(IntVector x, IntVector y, IntVector z) {
#if HWY_TARGET == HWY_SCALAR
  const auto half = [&](int shift) {
    const auto of = [shift](IntVector v) { return static_cast<s16>(hn::GetLane(v) >> shift); };
    return u32{static_cast<u16>(std::max<int>(of(x), of(y) + of(z)))} << shift;
  };
  return ints(static_cast<s32>(half(0) | half(16)));
#else
  const hn::Repartition<s16, Ints> halves;
  return hn::BitCast(Ints{}, hn::Max(hn::BitCast(halves, x),
                                     hn::Add(hn::BitCast(halves, y), hn::BitCast(halves, z))));
#endif
}

HWY_INLINE bool any_negative(IntVector value) {
  return !hn::AllFalse(Ints{}, hn::Lt(value, ints(0)));
}

/// Negative where a power of two, as float bits, is outside the range of exponents.
HWY_INLINE IntVector outside(IntVector power, int least, int most) {
  return hn::Or(hn::Sub(power, ints(float_power(least))), hn::Sub(ints(float_power(most)), power));
}

HWY_INLINE hn::Mask<Ints> is_zero(FloatVector value) {
  return hn::Eq(hn::ShiftLeft<1>(as_ints(value)), ints(0));
}

/// One strip with its scales folded in.
struct FloatStrip {
  std::vector<float> values;  ///< [k][line]
  /// [k / 2][line]: two 16-bit exponents, each with half of a float's bias, placed so that the
  /// sum of A's and B's is the top half of the float 2^(ea + eb). Negative for a zero.
  std::vector<s32> exponents;
  bool ordinary = false;

  void decode(const OperandSource& source, int strip) {
    const int depth = source.bits->depth();
    values.resize(static_cast<std::size_t>(depth) * kStrip);
    exponents.resize(values.size() / 2);
    const Decoder decoder(source.format);
    const Decoder scale_decoder(Format::ue8m0);
    const IntVector least = ints(float_power(source.arithmetic->min_exponent(source.format)));
    const u32* bits = source.bits->strip(strip);
    const int lines = source.lines_in(strip);
    const bool scaled = source.is_scaled();
    float* value_out = values.data();
    s32* exponent_out = exponents.data();

    IntVector doubt = ints(0);
    for (int line = 0; line < lines; line += kFloatLanes) {
      const auto inside = hn::FirstN(Ints{}, lines - line);
      FloatVector scale = hn::Set(Floats{}, 1);
      for (int k = 0; k < depth; k += 2) {
        if (scaled && k % kGroupLength == 0) {
          const IntVector raw = load_bits(source.scales_at(strip, k) + line);
          scale = scale_decoder(hn::IfThenElse(inside, raw, ints(127)));
          doubt = hn::Or(doubt, outside(as_ints(scale), -64, 64));
        }
        IntVector pair = ints(0);
        for (const int half : {0, 1}) {
          const int at = (k + half) * kStrip + line;
          FloatVector value = decoder(hn::IfThenElseZero(inside, load_bits(bits + at)));
          const auto zero = is_zero(value);
          FloatVector power =
              as_floats(hn::Max(hn::And(as_ints(value), ints(kExponentField)), least));
          if (scaled) {
            value = hn::Mul(value, scale);
            power = hn::Mul(power, scale);
          }
          hn::StoreU(value, Floats{}, value_out + at);
          doubt = hn::Or(
              doubt, hn::IfThenZeroElse(zero, outside(as_ints(power), kLeastFactor, kMostFactor)));
          const IntVector exponent = hn::Sub(hn::ShiftRight<16>(as_ints(power)), ints(127 * 64));
          pair = hn::Or(hn::ShiftLeft<16>(pair), hn::IfThenElse(zero, ints(0xc000), exponent));
        }
        hn::StoreU(pair, Ints{}, exponent_out + k / 2 * kStrip + line);
      }
    }
    ordinary = !any_negative(doubt);
  }
};

/// kRows rows of A against a vector of B's columns.
template <int kLength, bool kHalfResult>
class FloatKernel {
 public:
  static constexpr int kRows = 4;

  FloatKernel(const Arithmetic& arithmetic, const FloatStrip& a, const FloatStrip& b)
      : rule_(arithmetic.block),
        widened_(arithmetic.method == Method::widened),
        depth_(static_cast<int>(a.values.size()) / kStrip),
        a_(a),
        b_(b) {}

  bool run(Patch& patch) const {
    IntVector doubt = ints(0);
    for (int col = 0; col < patch.cols; col += kFloatLanes) {
      // Rows are innermost because they do not wait for each other.
      for (int k = 0; k < depth_; k += widened_ ? 2 * kLength : kLength) {
        for (int row = 0; row < patch.rows; row += kRows) {
          Sums sums;
          for (int i = 0; i < kRows; ++i) sums[i] = hn::LoadU(Floats{}, patch.at(row + i, col));
          if (widened_) {
            two_blocks_then_add(row, col, k, sums, doubt);
          } else {
            block<1>(row, col, k, sums, doubt);
          }
          for (int i = 0; i < kRows; ++i) hn::StoreU(sums[i], Floats{}, patch.at(row + i, col));
        }
      }
    }
    return !any_negative(doubt);
  }

 private:
  using Sums = std::array<FloatVector, kRows>;
  using Counts = std::array<IntVector, kRows>;

  void two_blocks_then_add(int row, int col, int k, Sums& sums, IntVector& doubt) const {
    Sums products;
    products.fill(hn::Zero(Floats{}));
    for (const int first : {k, k + 2}) block<2>(row, col, first, products, doubt);
    for (int i = 0; i < kRows; ++i) {
      sums[i] = hn::Add(sums[i], products[i]);
      if constexpr (kHalfResult)
        sums[i] = hn::CopySign(round_to_f16(hn::Abs(sums[i]), doubt), sums[i]);
    }
  }

  /// A fused block over every kStride-th pair of products from `first` on.
  template <int kStride>
  HWY_INLINE void block(int row, int col, int first, Sums& sums, IntVector& doubt) const {
    const Counts largest = largest_powers<kStride>(row, col, first, sums);
    Sums per_unit;
    Counts total;
    Counts bound;  // On the total's magnitude; 16 products always fit an int32.
    for (int i = 0; i < kRows; ++i) {
      per_unit[i] = as_floats(
          hn::Sub(ints(static_cast<s32>(static_cast<u32>(254 + rule_.width) << 23)), largest[i]));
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
      if constexpr (kLength >= 16) doubt = hn::Or(doubt, bound[i]);
      sums[i] = convert(total[i], as_floats(hn::Sub(largest[i], ints(rule_.width << 23))), doubt);
    }
  }

  /// 2^E, as float bits.
  template <int kStride>
  HWY_INLINE Counts largest_powers(int row, int col, int first, const Sums& sums) const {
    Counts largest;
    largest.fill(ints(float_power(std::max(rule_.floor, kLeastFloor))));
    const s32* a = &a_.exponents[first / 2 * kStrip + row];
    const s32* b = &b_.exponents[first / 2 * kStrip + col];
    HWY_UNROLL(8)
    for (int at = 0; at < kLength / 2 * kStride * kStrip; at += kStride * kStrip) {
      const IntVector columns = hn::LoadU(Ints{}, b + at);
      for (int i = 0; i < kRows; ++i)
        largest[i] = max_of_sum_in_halves(largest[i], ints(a[at + i]), columns);
    }
    for (int i = 0; i < kRows; ++i) {
      IntVector c = as_ints(hn::Abs(sums[i]));
      if constexpr (kHalfResult)
        c = hn::IfThenZeroElse(is_zero(sums[i]), hn::Max(c, ints(float_power(-14))));
      const IntVector products = hn::Max(largest[i], hn::ShiftLeft<16>(largest[i]));
      largest[i] = hn::And(hn::Max(products, c), ints(kExponentField));
    }
    return largest;
  }

  /// `total` units, in the accumulator's precision.
  HWY_INLINE FloatVector convert(IntVector total, FloatVector unit, IntVector& doubt) const {
    const IntVector magnitude = hn::Abs(total);
    // With the first bit beyond a float's 24 cleared, the conversion rounds toward zero.
    const FloatVector cut =
        hn::ConvertTo(Floats{}, hn::AndNot(hn::ShiftRight<24>(magnitude), magnitude));
    const FloatVector sign = as_floats(hn::And(total, ints(kSignBit)));
    if constexpr (kHalfResult) {
      const IntVector sticky = hn::IfThenZeroElse(hn::Eq(truncate(cut), magnitude), ints(1));
      const FloatVector rounded =
          round_to_f16(hn::Mul(hn::Or(cut, as_floats(sticky)), unit), doubt);
      return hn::Add(hn::Or(rounded, sign), hn::Zero(Floats{}));  // The add makes -0 into +0.
    } else {
      const FloatVector kept = hn::And(cut, as_floats(ints(-(1 << (23 - rule_.result_bits)))));
      return hn::Or(hn::Mul(kept, unit), sign);
    }
  }

  /// Adding a number whose last place is the f16's makes the host round there.
  static HWY_INLINE FloatVector round_to_f16(FloatVector magnitude, IntVector& doubt) {
    const IntVector power =
        hn::Max(hn::And(as_ints(magnitude), ints(kExponentField)), ints(float_power(-14)));
    const FloatVector offset = as_floats(hn::Add(power, ints(13 << 23)));
    const FloatVector rounded = hn::Sub(hn::Add(magnitude, offset), offset);
    doubt = hn::Or(doubt, hn::Sub(ints(float_power(16) - 1), as_ints(rounded)));
    return rounded;
  }

  const Block rule_;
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

inline bool holds_ordinary_sums(Patch& patch) {
  IntVector doubt = ints(0);
  for (int col = 0; col < patch.cols; col += kFloatLanes) {
    for (int row = 0; row < patch.rows; ++row) {
      const FloatVector sum = hn::Abs(hn::LoadU(Floats{}, patch.at(row, col)));
      doubt = hn::Or(doubt,
                     hn::IfThenZeroElse(is_zero(sum), outside(as_ints(sum), kLeastSum, kMostSum)));
    }
  }
  return !any_negative(doubt);
}

template <int kLength>
bool run_float_kernel(const Arithmetic& arithmetic, const FloatStrip& a, const FloatStrip& b,
                      Patch& patch) {
  return arithmetic.accumulator() == Format::f16
             ? FloatKernel<kLength, true>(arithmetic, a, b).run(patch)
             : FloatKernel<kLength, false>(arithmetic, a, b).run(patch);
}

/// Returns false, and leaves the patch spoilt, if the numbers are not ordinary.
inline bool multiply_in_floats(const Arithmetic& arithmetic, const FloatStrip& a,
                               const FloatStrip& b, Patch& patch) {
  if (!a.ordinary || !b.ordinary || !holds_ordinary_sums(patch)) return false;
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

}  // namespace tcsim::ref::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
#endif
