// The fast kernel for fused blocks (see ref/arithmetic/arithmetic.h), in float and int32 lanes.
//
// A product of two inputs is exact in a float. So for each block it
//   1. finds E, the largest exponent, on 8-bit lanes, for four rows at a time;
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

#include "ref/arithmetic/vector/float_strip-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tcsim::ref::HWY_NAMESPACE {

/// The bits of 2^x and of 2^-x add up to this.
constexpr s32 kTwiceTheBias = 2 * float_power(0);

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

/// Keeps GCC from putting off the additions of an unrolled loop to its end, which spills every
/// term.
HWY_INLINE IntVector computed_here(IntVector value) {
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_SSE4
  auto raw = value.raw;
  asm("" : "+v"(raw));
  return IntVector{raw};
#else
  return value;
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
  const IntVector cleared = hn::AndNot(hn::ShiftRight<24>(magnitude), magnitude);
#if HWY_TARGET == HWY_AVX2
  return hn::ConvertTo(Floats{}, IntVector{_mm256_sign_epi32(cleared.raw, value.raw)});
#else
  return hn::Or(hn::ConvertTo(Floats{}, cleared), as_floats(hn::And(value, ints(kSignBit))));
#endif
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

/// Computes a patch, kRows rows of A against one vector of B's columns at a time.
template <int kLength, bool kHalfResult>
class FloatKernel {
 public:
  static constexpr int kRows = kRowGroup;

  FloatKernel(const Arithmetic& arithmetic, const FloatStrip& a, const FloatStrip& b)
      : floor_(ints(0x0101'0101 * (127 + std::max(arithmetic.block.floor, kMinFloor)))),
        bias_(hn::Add(ints(arithmetic.block.width << 23), ints(kTwiceTheBias))),
        result_mask_(as_floats(ints(-(1 << (23 - arithmetic.block.result_bits))))),
        widened_(arithmetic.method == Method::widened),
        depth_(static_cast<int>(a.values.size()) / kStrip),
        a_(a.values.data()),
        b_(b.values.data()),
        a_exponents_(a.exponents.data()),
        b_exponents_(b.exponents.data()) {}

  HWY_INLINE bool run(Patch& patch) const {
    IntVector violations = ints(0);
    const int rows = patch.rows;
    // Rows are innermost because they are independent, which hides latency.
    for (int col = 0; col < patch.cols; col += kFloatLanes) {
      for (int k = 0; widened_ && k < depth_; k += 2 * kLength) {
        const std::array largest{largest_products<2>(col, k, rows),
                                 largest_products<2>(col, k + 2, rows)};
        update(patch, col, [&](int row, Sums& sums) HWY_ATTR {
          Sums products;
          products.fill(hn::Zero(Floats{}));
          for (int i = 0; i < 2; ++i)
            block<2>(row, col, k + 2 * i, largest[i][row / kRows], products, violations);
          add_rounded(products, sums, violations);
        });
      }
      for (int k = 0; !widened_ && k < depth_; k += kLength) {
        const Exponents largest = largest_products<1>(col, k, rows);
        update(patch, col, [&](int row, Sums& sums) HWY_ATTR {
          block<1>(row, col, k, largest[row / kRows], sums, violations);
        });
      }
    }
    return !any_negative(violations);
  }

 private:
  using Sums = std::array<FloatVector, kRows>;
  using Counts = std::array<IntVector, kRows>;
  /// For each group of rows, a word for each column, with a biased exponent for each row.
  using Exponents = std::array<IntVector, kStrip / kRows>;

  /// How far in k a block's product is from its first. The block has every kStride-th pair.
  template <int kStride>
  static constexpr int place(int product) {
    return product / 2 * 2 * kStride + product % 2;
  }

  template <class Step>
  static HWY_INLINE void update(Patch& patch, int col, Step step) {
    for (int row = 0, rows = patch.rows; row < rows; row += kRows) {
      Sums sums;
      for (int i = 0; i < kRows; ++i) sums[i] = hn::Load(Floats{}, patch.at(row + i, col));
      step(row, sums);
      for (int i = 0; i < kRows; ++i) hn::Store(sums[i], Floats{}, patch.at(row + i, col));
    }
  }

  /// The largest exponents among the products of the block that begins at `first`, or the floor.
  template <int kStride>
  HWY_INLINE Exponents largest_products(int col, int first, int rows) const {
    Exponents largest;
    largest.fill(floor_);
    const s32* a = a_exponents_ + first / 4 * kStrip + first % 4;
    const s32* b = b_exponents_ + first * kStrip + col;
    // The count of groups is a constant, so that they stay in the host's registers.
    const auto find = [&](auto groups) HWY_ATTR {
      HWY_UNROLL(32)
      for (int k = 0; k < kLength; ++k) {
        const int at = place<kStride>(k);
        const IntVector columns = hn::Load(Ints{}, b + at * kStrip);
        for (int i = 0; i < groups; ++i)
          largest[i] = byte_max(
              largest[i], byte_difference(columns, ints(a[at / 4 * kStrip + 4 * i + at % 4])));
      }
    };
    rows <= 2 * kRows ? find(std::integral_constant<int, 2>{})
                      : find(std::integral_constant<int, 4>{});
    return largest;
  }

  /// Adds a fused block to the sums. `products` is from largest_products().
  template <int kStride>
  HWY_INLINE void block(int row, int col, int first, IntVector products, Sums& sums,
                        IntVector& violations) const {
    const Counts powers{hn::ShiftLeft<23>(products), hn::ShiftLeft<15>(products),
                        hn::ShiftLeft<7>(products), hn::ShiftRight<1>(products)};
    Sums per_unit;
    Counts total;
    for (int i = 0; i < kRows; ++i) {
      IntVector c = hn::And(as_ints(sums[i]), ints(kExponentField));
      if constexpr (kHalfResult)
        c = hn::IfThenZeroElse(is_zero(sums[i]), hn::Max(c, ints(float_power(-14))));
      per_unit[i] = as_floats(hn::Sub(bias_, hn::Max(hn::And(powers[i], ints(kExponentField)), c)));
      total[i] = truncate(hn::Mul(sums[i], per_unit[i]));
    }
    constexpr int kPart = std::min(kLength, 16);
    for (int done = 0; done < kLength; done += kPart) {
      const float* a = a_ + (first + done * kStride) * kStrip + row;
      const float* b = b_ + (first + done * kStride) * kStrip + col;
      const Counts before = total;
      HWY_UNROLL(16)
      for (int k = 0; k < kPart; ++k) {
        const int at = place<kStride>(k) * kStrip;
        const FloatVector columns = hn::Load(Floats{}, b + at);
        for (int i = 0; i < kRows; ++i) {
          const FloatVector product = hn::Mul(hn::Set(Floats{}, a[at + i]), columns);
          total[i] = computed_here(hn::Add(total[i], truncate(hn::Mul(product, per_unit[i]))));
        }
      }
      // 16 products alone always fit an int32, and C is below 2^26. So a total of those that wraps
      // ends within 2^26 of the limit.
      for (int i = 0; kLength >= 16 && i < kRows; ++i) {
        const IntVector bound =
            done == 0 ? hn::Add(hn::Abs(total[i]), ints(1 << 26))
                      : hn::Add(hn::Abs(before[i]), hn::Abs(hn::Sub(total[i], before[i])));
        violations = hn::Or(violations, bound);
      }
    }
    for (int i = 0; i < kRows; ++i) {
      sums[i] = convert(total[i], as_floats(hn::Sub(ints(kTwiceTheBias), as_ints(per_unit[i]))),
                        violations);
    }
  }

  static HWY_INLINE void add_rounded(const Sums& products, Sums& sums, IntVector& violations) {
    for (int i = 0; i < kRows; ++i) {
      sums[i] = hn::Add(sums[i], products[i]);
      if constexpr (kHalfResult)
        sums[i] = hn::CopySign(round_to_f16(hn::Abs(sums[i]), violations), sums[i]);
    }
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
      return hn::Mul(hn::And(truncated, result_mask_), unit);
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

  IntVector floor_;
  IntVector bias_;  ///< The bits of 2^E and of 2^(F - E) add up to this.
  FloatVector result_mask_;
  bool widened_;
  int depth_;
  const float* a_;
  const float* b_;
  const s32* a_exponents_;
  const s32* b_exponents_;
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
      lowest = min_unless(hn::Eq(magnitude, ints(0)), lowest, magnitude);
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
