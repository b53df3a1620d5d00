// The kernel for fused blocks that lose no bit, as with the small integers of most test suites.
// Ordinary multiply-adds then give the chip's result, at a fraction of the float kernel's cost.
//
// Let P be the smaller of F and the fraction bits that a result keeps. Suppose that for some q
//   1. every product and every C is a multiple of 2^q;
//   2. |C| and bounds on all the products, each at least 2^(its alignment exponent), add up to less
//      than 2^(q + P + 1);
//   3. q + F is not below the floor of E.
// Every partial sum is then a multiple of 2^q below 2^(q + P + 1), in whatever order it is taken.
// So it is exact as a float and as a block's result. No term's exponent is above q + P, so E - F <=
// q, and truncating a term to a multiple of 2^(E - F) leaves it as it is. Both ways of adding
// therefore give the exact sum. A block that sums to zero gives +0, and so does adding +0 at the
// end.
#if defined(TCSIM_EXACT_KERNEL_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef TCSIM_EXACT_KERNEL_INL
#undef TCSIM_EXACT_KERNEL_INL
#else
#define TCSIM_EXACT_KERNEL_INL
#endif

#include "ref/arithmetic/vector/float_kernel-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tcsim::ref::HWY_NAMESPACE {

/// Returns an exponent u such that every value of the strip is a multiple of 2^u. Gives up early if
/// the first values span so many bits that condition 2 is unlikely to hold.
inline std::optional<int> find_unit(const FloatStrip& strip, int lines) {
  constexpr int kMaxBits = 11;
  if (!strip.in_range || strip.has_specials) return std::nullopt;
  const auto none = ints(float_power(strip.largest_exponent));
  IntVector least = none;
  const auto unit = [&] { return exponent_of(hn::GetLane(hn::MinOfLanes(Ints{}, least))); };
  for (std::size_t at = 0; at < strip.values.size(); at += kStrip) {
    for (int line = 0; line < lines; line += kFloatLanes) {
      // Clearing the lowest set bit of the encoding lowers the value by that bit's weight. For a
      // power of two the bit is in the exponent field, and the value drops by at least half.
      const IntVector magnitude = as_ints(hn::Abs(hn::LoadU(Floats{}, &strip.values[at + line])));
      const IntVector cleared = hn::And(magnitude, hn::Sub(magnitude, ints(1)));
      const IntVector lowest_bit = as_ints(hn::Sub(as_floats(magnitude), as_floats(cleared)));
      least = hn::Min(least, hn::IfThenElse(hn::Eq(magnitude, ints(0)), none, lowest_bit));
    }
    if (at == 0 && strip.largest_exponent - unit() > kMaxBits) return std::nullopt;
  }
  return unit();
}

template <int kRows>
HWY_INLINE void add_products(const float* a, const float* b, int depth, u32* bits, int stride) {
  constexpr int kVectors = kStrip / kFloatLanes;
  std::array<FloatVector, std::size_t{kRows} * kVectors> sums;
  const auto place = [&](int i) {
    return bits + i / kVectors * stride + i % kVectors * kFloatLanes;
  };
  HWY_UNROLL(8)
  for (int i = 0; i < kRows * kVectors; ++i) sums[i] = as_floats(load_bits(place(i)));
  for (int k = 0; k < depth; ++k, a += kStrip, b += kStrip) {
    HWY_UNROLL(8)
    for (int i = 0; i < kRows * kVectors; ++i)
      sums[i] = hn::MulAdd(hn::Set(Floats{}, a[i / kVectors]),
                           hn::LoadU(Floats{}, b + i % kVectors * kFloatLanes), sums[i]);
  }
  HWY_UNROLL(8)
  for (int i = 0; i < kRows * kVectors; ++i)
    store_bits(as_ints(hn::Add(sums[i], hn::Zero(Floats{}))), place(i));
}

/// Adds a x b to `rows` rows of 16 f32 sums, given that every product is a multiple of 2^unit.
/// Returns false, leaving the sums unchanged, unless the conditions at the top of this file hold.
inline bool multiply_exactly(const Block& block, const FloatStrip& a, const FloatStrip& b, int unit,
                             int rows, u32* bits, int stride) {
  const int precision = std::min(block.width, block.result_bits);
  const int depth = static_cast<int>(a.values.size()) / kStrip;
  // A bound on the products' total, as an exponent. Each factor is below 2^(its exponent + 1).
  const int products =
      a.largest_exponent + b.largest_exponent + 2 + std::bit_width(static_cast<u32>(depth - 1));
  if (products - precision > unit) return false;
  const auto for_each_sum = [&](auto visit) {
    for (int row = 0; row < rows; ++row) {
      for (int col = 0; col < kStrip; col += kFloatLanes)
        visit(load_bits(bits + row * stride + col));
    }
  };
  IntVector largest = ints(0);
  for_each_sum([&](IntVector sum) { largest = hn::Max(largest, hn::AndNot(ints(kSignBit), sum)); });
  // Choose q so that |C| and the products' total are each below 2^(q + P).
  const int q =
      std::max(products, exponent_of(hn::GetLane(hn::MaxOfLanes(Ints{}, largest))) + 1) - precision;
  if (q > unit || q + block.width < block.floor) return false;
  // A sum below 2^(q + 23) is a multiple of 2^q if adding 2^(q + 23) to it rounds nothing off.
  const FloatVector offset = as_floats(ints(float_power(q + 23)));
  IntVector inexact = ints(0);
  for_each_sum([&](IntVector sum) {
    const FloatVector magnitude = hn::Abs(as_floats(sum));
    inexact =
        hn::Or(inexact, as_ints(hn::Xor(hn::Sub(hn::Add(magnitude, offset), offset), magnitude)));
  });
  if (!hn::AllTrue(Ints{}, hn::Eq(inexact, ints(0)))) return false;
  constexpr int kRows = std::max(1, kFloatLanes / 2);
  for (int row = 0; row < rows; row += kRows)
    add_products<kRows>(&a.values[row], b.values.data(), depth, bits + row * stride, stride);
  return true;
}

}  // namespace tcsim::ref::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
#endif
