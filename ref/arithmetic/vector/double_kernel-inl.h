// The general kernel, which handles every floating-point method and every input. A double holds any
// scaled product and any block's sum exactly, and it propagates infinities and NaNs as the chips
// do.
#if defined(TCSIM_DOUBLE_KERNEL_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef TCSIM_DOUBLE_KERNEL_INL
#undef TCSIM_DOUBLE_KERNEL_INL
#else
#define TCSIM_DOUBLE_KERNEL_INL
#endif

#include <cmath>
#include <vector>

#include "ref/arithmetic/vector/decode-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tcsim::ref::HWY_NAMESPACE {

using Doubles = hn::CappedTag<double, kStrip>;
using DoubleVector = hn::Vec<Doubles>;
constexpr int kDoubleLanes = static_cast<int>(hn::MaxLanes(Doubles{}));

constexpr double power_of_two(int exponent) {
  return std::bit_cast<double>(static_cast<u64>(exponent + 1023) << 52);
}

HWY_INLINE DoubleVector doubles(double value) { return hn::Set(Doubles{}, value); }

HWY_INLINE DoubleVector load_widened(const float* from) {
  return hn::PromoteTo(Doubles{}, hn::LoadU(hn::Rebind<float, Doubles>{}, from));
}

/// 2^e, where e is the exponent of `value`, clamped to the range from `least` to 2^128.
HWY_INLINE DoubleVector power_below(DoubleVector value, double least) {
  const DoubleVector power = hn::And(value, doubles(std::numeric_limits<double>::infinity()));
  return hn::Min(hn::Max(power, doubles(least)), doubles(power_of_two(128)));
}

HWY_INLINE DoubleVector inverse_of_power(DoubleVector power) {
  const hn::RebindToUnsigned<Doubles> words;
  return hn::BitCast(Doubles{},
                     hn::Sub(hn::Set(words, u64{2046} << 52), hn::BitCast(words, power)));
}

/// The power of two by which a factor or C counts toward E. It is 0 for a zero, which is ignored.
HWY_INLINE DoubleVector power_of(DoubleVector value, double least) {
  return hn::IfThenZeroElse(hn::Eq(value, doubles(0)), power_below(value, least));
}

/// One strip with its scales folded in. Exponents are kept as powers of two, so that they multiply.
struct DoubleStrip {
  AlignedVector<double> values;
  AlignedVector<double> powers;
  /// For fused groups, indexed [group][line]: a mask of the non-zero elements, the scale's power of
  /// two, and the scale itself.
  AlignedVector<u64> present;
  AlignedVector<double> group_powers;
  AlignedVector<double> group_scales;
  AlignedVector<float> unscaled;  ///< [k][line]

  void decode(const OperandSource& source, int strip) {
    const Arithmetic& arithmetic = *source.arithmetic;
    const int depth = source.bits->depth();
    values.resize(static_cast<std::size_t>(depth) * kStrip);
    powers.resize(values.size());
    const double least = power_of_two(arithmetic.min_exponent(source.format));
    const double least_scale = power_of_two(info(arithmetic.scaling.format).min_exponent());
    // A fused group is aligned by its scales alone, so its elements' powers are capped at 1.
    const double most = power_of_two(arithmetic.method == Method::fused_groups ? 0 : 128);

    unscaled.resize(values.size());
    group_scales.resize(values.size() / kGroupLength);
    std::array<float, kStrip> elements{};
    std::array<float, kStrip> scales{};
    scales.fill(1);
    for (int k = 0; k < depth; ++k) {
      widen(source.format, source.bits->strip(strip) + k * kStrip, elements);
      std::copy(elements.begin(), elements.end(), &unscaled[k * kStrip]);
      if (source.is_scaled() && k % kGroupLength == 0) {
        widen(arithmetic.scaling.format, source.scales_at(strip, k), scales);
        std::copy(scales.begin(), scales.end(), &group_scales[k]);
      }
      for (int line = 0; line < kStrip; line += kDoubleLanes) {
        const DoubleVector element = load_widened(&elements[line]);
        const DoubleVector scale = load_widened(&scales[line]);
        const DoubleVector power = hn::Min(power_of(element, least), doubles(most));
        hn::StoreU(hn::Mul(element, scale), Doubles{}, &values[k * kStrip + line]);
        hn::StoreU(hn::Mul(power, power_of(scale, least_scale)), Doubles{},
                   &powers[k * kStrip + line]);
      }
    }
    if (arithmetic.method == Method::fused_groups) summarize_groups();
  }

 private:
  void summarize_groups() {
    present.resize(values.size() / kGroupLength);
    group_powers.resize(present.size());
    const hn::RebindToUnsigned<Doubles> words;
    for (std::size_t at = 0; at < present.size(); at += kDoubleLanes) {
      auto bits = hn::Zero(words);
      DoubleVector largest = doubles(0);
      for (int k = 0; k < kGroupLength; ++k) {
        const DoubleVector power =
            hn::LoadU(Doubles{}, &powers[(at / kStrip * kGroupLength + k) * kStrip + at % kStrip]);
        largest = hn::Max(largest, power);
        bits = hn::Or(bits, hn::IfThenZeroElse(hn::RebindMask(words, hn::Eq(power, doubles(0))),
                                               hn::Set(words, u64{1} << k)));
      }
      hn::StoreU(bits, words, &present[at]);
      hn::StoreU(largest, Doubles{}, &group_powers[at]);
    }
  }

  static HWY_INLINE void widen(Format format, const u32* bits, std::array<float, kStrip>& out) {
    const Decoder decoder(format);
    for (int line = 0; line < kStrip; line += kFloatLanes) {
      hn::StoreU(decoder(load_bits(bits + line)), Floats{}, &out[line]);
    }
  }
};

/// Rounds to `fraction_bits` within a format's range of exponents.
class Rounder {
 public:
  Rounder(Format format, int fraction_bits, Rounding rounding)
      : least_(power_of_two(info(format).min_exponent())),
        limit_(power_of_two(info(format).bias() + 1)),
        step_(power_of_two(-fraction_bits)),
        nearest_(rounding == Rounding::nearest_even) {}
  explicit Rounder(Format format)
      : Rounder(format, info(format).fraction_bits, Rounding::nearest_even) {}

  HWY_INLINE DoubleVector operator()(DoubleVector value) const {
    const DoubleVector unit = hn::Mul(power_below(value, least_), doubles(step_));
    const DoubleVector units = hn::Mul(value, inverse_of_power(unit));
    DoubleVector rounded = hn::Mul(nearest_ ? hn::Round(units) : hn::Trunc(units), unit);
    rounded = hn::IfThenElse(hn::Ge(hn::Abs(rounded), doubles(limit_)),
                             doubles(std::numeric_limits<double>::infinity()), rounded);
    return hn::CopySign(rounded, value);
  }

  double least() const { return least_; }

 private:
  double least_;
  double limit_;
  double step_;
  bool nearest_;
};

/// Computes a patch, one row of A against one vector of B's columns at a time.
template <bool kSparse>
class DoubleKernel {
 public:
  // NOLINTNEXTLINE(cppcoreguidelines-pro-type-member-init): sum_groups() fills the sums.
  DoubleKernel(const Arithmetic& arithmetic, const DoubleStrip& a, const DoubleStrip& b,
               const u32* selected)
      : arithmetic_(arithmetic),
        a_(a),
        b_(b),
        selected_(selected),
        end_block_(arithmetic.accumulator(), arithmetic.block.result_bits,
                   arithmetic.block.rounding),
        to_accumulator_(arithmetic.accumulator()) {}

  HWY_INLINE void run(Patch& patch) {
    const int depth = static_cast<int>(a_.values.size()) / kStrip;
    const bool by_groups = !kSparse && arithmetic_.method == Method::fused_groups &&
                           arithmetic_.k == kGroups * kGroupLength;
    for (int first = 0; first < depth; first += arithmetic_.k) {
      if (by_groups) sum_groups(first, patch);
      by_groups ? step<true>(first, patch) : step<false>(first, patch);
    }
  }

 private:
  static constexpr int kGroups = 4;

  template <bool kByGroups>
  HWY_INLINE void step(int first, Patch& patch) {
    // Rows are innermost because they are independent, which hides latency.
    for (col_ = 0; col_ < patch.cols; col_ += kDoubleLanes) {
      for (row_ = 0; row_ < patch.rows; ++row_) {
        float* sum = patch.at(row_, col_);
        const DoubleVector c = load_widened(sum);
        hn::StoreU(demote(kByGroups ? dense_groups(first, c) : instruction(first, c)),
                   hn::Rebind<float, Doubles>{}, sum);
      }
    }
  }

  static HWY_INLINE hn::Vec<hn::Rebind<float, Doubles>> demote(DoubleVector value) {
    const hn::Rebind<float, Doubles> narrow;
#if HWY_TARGET == HWY_SCALAR || HWY_TARGET == HWY_EMU128
    // On this target, Highway's conversion turns infinities into the largest numbers.
    std::array<double, kDoubleLanes> wide{};
    std::array<float, kDoubleLanes> floats{};
    hn::StoreU(value, Doubles{}, wide.data());
    std::copy(wide.begin(), wide.end(), floats.begin());
    return hn::LoadU(narrow, floats.data());
#else
    return hn::DemoteTo(narrow, value);
#endif
  }

  HWY_INLINE DoubleVector instruction(int first, DoubleVector sum) const {
    if (arithmetic_.method == Method::f32_chain) return f32_chain(first, sum);
    if (arithmetic_.method == Method::fused_groups)
      return block<kGroupLength>(first, kGroupLength, sum);
    if (arithmetic_.method == Method::widened) {
      const DoubleVector products = block<2>(first + 2, 4, block<2>(first, 4, doubles(0)));
      return to_accumulator_(hn::Add(products, sum));
    }
    for (int k = first; k < first + arithmetic_.k; k += arithmetic_.block.length)
      sum = block<2>(k, 2, sum);
    return sum;
  }

  HWY_INLINE DoubleVector times(const AlignedVector<double>& a, const AlignedVector<double>& b,
                                int k) const {
    const int at = k * kStrip + row_;
    const int b_k = kSparse ? static_cast<int>(selected_[at]) : k;
    return hn::Mul(doubles(a[at]), hn::LoadU(Doubles{}, &b[b_k * kStrip + col_]));
  }
  HWY_INLINE DoubleVector product(int k) const { return times(a_.values, b_.values, k); }
  HWY_INLINE DoubleVector power(int k) const { return times(a_.powers, b_.powers, k); }

  HWY_INLINE DoubleVector group_power(int k) const {
    const hn::RebindToUnsigned<Doubles> words;
    const int at = k / kGroupLength * kStrip;
    const auto common =
        hn::And(hn::Set(words, a_.present[at + row_]), hn::LoadU(words, &b_.present[at + col_]));
    return hn::IfThenZeroElse(hn::RebindMask(Doubles{}, hn::Eq(common, hn::Zero(words))),
                              times(a_.group_powers, b_.group_powers, k / kGroupLength));
  }
  /// Sums each group of one instruction for the whole patch. Before scaling, these sums are exact
  /// in floats.
  void sum_groups(int first, const Patch& patch) {
    for (int k = first; k < first + arithmetic_.k; k += kGroupLength) {
      for (int row = 0; row < patch.rows; row += kRowGroup) {
        for (int col = 0; col < patch.cols; col += kFloatLanes) {
          std::array<FloatVector, kRowGroup> sums;
          sums.fill(hn::Zero(Floats{}));
          const float* a = &a_.unscaled[k * kStrip + row];
          const float* b = &b_.unscaled[k * kStrip + col];
          HWY_UNROLL(16)
          for (int at = 0; at < kGroupLength * kStrip; at += kStrip) {
            for (int i = 0; i < kRowGroup; ++i)
              sums[i] =
                  hn::MulAdd(hn::Set(Floats{}, a[at + i]), hn::Load(Floats{}, b + at), sums[i]);
          }
          for (int i = 0; i < kRowGroup; ++i)
            hn::Store(sums[i], Floats{},
                      &group_sums_[(k - first) / kGroupLength][(row + i) * kStrip + col]);
        }
      }
    }
  }

  HWY_INLINE DoubleVector dense_groups(int first, DoubleVector c) const {
    DoubleVector largest =
        hn::Max(doubles(power_of_two(arithmetic_.block.floor)), power_of(c, end_block_.least()));
    for (int group = 0; group < kGroups; ++group)
      largest = hn::Max(largest, group_power(first + group * kGroupLength));
    const DoubleVector unit = hn::Mul(largest, doubles(power_of_two(-arithmetic_.block.width)));
    const DoubleVector per_unit = inverse_of_power(unit);
    DoubleVector units = hn::Trunc(hn::Mul(c, per_unit));
    for (int group = 0; group < kGroups; ++group) {
      const DoubleVector scale =
          hn::Mul(times(a_.group_scales, b_.group_scales, first / kGroupLength + group), per_unit);
      units = hn::Add(units, hn::Trunc(hn::Mul(
                                 load_widened(&group_sums_[group][row_ * kStrip + col_]), scale)));
    }
    return hn::Add(end_block_(hn::Mul(units, unit)), doubles(0));
  }

  /// A fused block over runs of kRun products, `stride` apart. A run is either a whole group, which
  /// is summed before truncation, or a pair, whose products are truncated separately.
  template <int kRun>
  HWY_INLINE DoubleVector block(int first, int stride, DoubleVector c) const {
    const Block& rule = arithmetic_.block;
    const int end = first + rule.length / kRun * stride;
    DoubleVector largest =
        hn::Max(doubles(power_of_two(rule.floor)), power_of(c, end_block_.least()));
    for (int run = first; run < end; run += stride) {
      for (int k = run; k < run + kRun; k += 2)
        largest = hn::Max(largest, hn::Max(power(k), power(k + 1)));
    }
    const DoubleVector unit = hn::Mul(largest, doubles(power_of_two(-rule.width)));
    const DoubleVector per_unit = inverse_of_power(unit);

    DoubleVector units = hn::Trunc(hn::Mul(c, per_unit));
    for (int run = first; run < end; run += stride) {
      DoubleVector even = product(run);
      DoubleVector odd = product(run + 1);
      if constexpr (kRun == kGroupLength) {
        for (int k = run + 2; k < run + kRun; k += 2) {
          even = hn::Add(even, product(k));
          odd = hn::Add(odd, product(k + 1));
        }
        units = hn::Add(units, hn::Trunc(hn::Mul(hn::Add(even, odd), per_unit)));
      } else {
        units = hn::Add(
            units, hn::Add(hn::Trunc(hn::Mul(even, per_unit)), hn::Trunc(hn::Mul(odd, per_unit))));
      }
    }
    return hn::Add(end_block_(hn::Mul(units, unit)), doubles(0));  // The add makes -0 into +0.
  }

  /// An f32 addition: adding two floats in double and rounding to float gives the same result.
  static HWY_INLINE DoubleVector add_f32(DoubleVector x, DoubleVector y) {
    return hn::PromoteTo(Doubles{}, demote(hn::Add(x, y)));
  }

  HWY_INLINE DoubleVector f32_chain(int k, DoubleVector c) const {
    if (arithmetic_.accumulator() == Format::f16) {
      return to_accumulator_(add_f32(add_f32(c, add_f32(product(k), product(k + 1))),
                                     add_f32(product(k + 2), product(k + 3))));
    }
    DoubleVector sum = doubles(0);
    for (int i = k; i < k + 4; ++i) sum = add_f32(sum, product(i));
    return add_f32(sum, c);
  }

  const Arithmetic arithmetic_;
  const DoubleStrip& a_;
  const DoubleStrip& b_;
  const u32* selected_;
  Rounder end_block_;
  Rounder to_accumulator_;
  alignas(64) std::array<std::array<float, kPatch>, kGroups> group_sums_;
  int row_ = 0;
  int col_ = 0;
};

/// `selected` is null if A is dense.
inline void multiply_in_doubles(const Arithmetic& arithmetic, const DoubleStrip& a,
                                const DoubleStrip& b, const u32* selected, Patch& patch) {
  if (selected != nullptr) {
    DoubleKernel<true>(arithmetic, a, b, selected).run(patch);
  } else {
    DoubleKernel<false>(arithmetic, a, b, selected).run(patch);
  }
}

}  // namespace tcsim::ref::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
#endif
