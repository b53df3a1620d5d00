// special::interpolate() for a whole warp, with the table look-up that suits each vector unit.
#pragma once

#include "ref/number/special_function.h"
#include "sim/isa/lanewise.h"
#include "sim/isa/vector_unit.h"

namespace tcsim::sim {

/// The inputs of each lane's quadratic.
struct Quadratics {
  explicit Quadratics(const Lanes& arguments)
      : segments(lanes_of([&](int i) { return arguments[i] >> ref::special::kOffsetBits; })),
        offsets(lanes_of([&](int i) { return ref::special::offset_of(arguments[i]); })),
        squares(squares_of(array_of<u16>([&](int i) { return arguments[i] >> 1; }))) {}

  Lanes segments;
  Lanes offsets;
  std::array<u16, kWarpSize> squares;

 private:
  static std::array<u16, kWarpSize> squares_of(const std::array<u16, kWarpSize>& halves) {
    return array_of<u16>([&](int i) { return ref::special::square(halves[i]); });
  }
};

using InterpolatedSums = std::array<s64, kWarpSize>;

template <const auto& kTable>
InterpolatedSums interpolate(Portable /*unit*/, const Quadratics& in) {
  return array_of<s64>([&](int i) {
    return ref::special::interpolate(kTable[in.segments[i]], in.offsets[i], in.squares[i]);
  });
}

#ifdef __x86_64__
// NOLINTBEGIN(*-member-init, portability-simd-intrinsics)
/// One 16-byte load fetches all of a lane's coefficients.
template <const auto& kTable>
[[gnu::target("avx2")]] InterpolatedSums interpolate(Avx2 /*unit*/, const Quadratics& in) {
  static_assert(sizeof(ref::special::Segment) == sizeof(__m128i));
  const auto* table = reinterpret_cast<const __m128i*>(kTable.data());
  // Loading the indices is faster than extracting them from the host's registers.
  const volatile u32* segments = in.segments.data();
  InterpolatedSums sums;
#pragma GCC unroll 8
  for (int i = 0; i < kWarpSize; i += 4) {
    const __m256i even = _mm256_loadu2_m128i(table + segments[i + 2], table + segments[i]);
    const __m256i odd = _mm256_loadu2_m128i(table + segments[i + 3], table + segments[i + 1]);
    const __m256i c1_and_c2 = _mm256_unpackhi_epi64(even, odd);
    const __m256i linear = _mm256_mul_epi32(
        c1_and_c2,
        _mm256_cvtepu32_epi64(_mm_loadu_si128(reinterpret_cast<const __m128i*>(&in.offsets[i]))));
    const __m256i quadratic = _mm256_mul_epi32(
        _mm256_srli_epi64(c1_and_c2, 32), _mm256_cvtepu16_epi64(_mm_loadu_si64(&in.squares[i])));
    _mm256_storeu_si256(
        reinterpret_cast<__m256i*>(&sums[i]),
        _mm256_add_epi64(_mm256_unpacklo_epi64(even, odd), _mm256_add_epi64(linear, quadratic)));
  }
  return sums;
}
// NOLINTEND(*-member-init, portability-simd-intrinsics)

/// A table of coefficients as three tables of words, for look_up(). The low bits of c0 are below
/// c2.
template <const auto& kTable>
struct CoefficientWords {
  static constexpr int kLowBits = 11;
  using Words = std::array<u32, std::bit_ceil(kTable.size())>;

  alignas(Lanes) static constexpr std::array<Words, 3> kWords = [] {
    std::array<Words, 3> words{};
    for (std::size_t i = 0; const auto& [c0, c1, c2] : kTable) {
      words[0].at(i) = c0 >> kLowBits;
      words[1].at(i) = c1;
      words[2].at(i++) = c2 << kLowBits | (c0 & low_bits(kLowBits));
    }
    return words;
  }();

  static ref::special::Segment segment(u32 first, u32 second, u32 third) {
    return {s64{first} << kLowBits | (third & ~(~0U << kLowBits)), static_cast<s32>(second),
            static_cast<s32>(third) >> kLowBits};
  }
};

template <const auto& kTable>
TCSIM_INLINED inline InterpolatedSums interpolate(Avx512 unit, const Quadratics& in) {
  using Table = CoefficientWords<kTable>;
  const Lanes first = look_up(unit, Table::kWords[0], in.segments);
  const Lanes second = look_up(unit, Table::kWords[1], in.segments);
  const Lanes third = look_up(unit, Table::kWords[2], in.segments);
  const auto squares = array_of<s32>([&](int i) { return in.squares[i]; });
  return array_of<s64>([&](int i) {
    return ref::special::interpolate(Table::segment(first[i], second[i], third[i]), in.offsets[i],
                                     squares[i]);
  });
}
#endif

}  // namespace tcsim::sim
