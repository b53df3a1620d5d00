// Operations on whole warps that a vector unit has instructions for, and that compilers do not find
// in a loop. Each has a portable version, which gives the same results.
//
// GCC inlines them into a handler only if every function in between is TCSIM_INLINED.
#pragma once

#ifdef __x86_64__
#include <immintrin.h>
#endif

#include "sim/isa/handlers.h"
#include "sim/isa/host_float.h"

namespace tcsim::sim {

/// Widens exactly. A NaN keeps its sign and payload, but may become quiet.
template <std::size_t kCount>
std::array<float, kCount> from_f16(Portable /*unit*/, const std::array<u16, kCount>& halves) {
  std::array<float, kCount> values;  // NOLINT(*-member-init)
  for (std::size_t i = 0; i < kCount; ++i) values[i] = host::value(host::from_f16(halves[i]));
  return values;
}

/// Rounds to nearest. A NaN gives some NaN.
template <std::size_t kCount>
std::array<u16, kCount> to_f16(Portable /*unit*/, const std::array<float, kCount>& values) {
  std::array<u16, kCount> halves;  // NOLINT(*-member-init)
  for (std::size_t i = 0; i < kCount; ++i) halves[i] = host::to_f16(host::raw(values[i]));
  return halves;
}

/// The table's entry for each lane. An index wraps.
inline Lanes look_up(Portable /*unit*/, const std::array<u32, kWarpSize>& table,
                     const Lanes& indices) {
  Lanes entries;
  for (int lane = 0; lane < kWarpSize; ++lane) entries[lane] = table[indices[lane] % kWarpSize];
  return entries;
}

/// prmt's default mode.
inline Lanes permute_bytes(Portable /*unit*/, const Lanes& a, const Lanes& b,
                           const Lanes& selectors) {
  Lanes results{};
  for (int lane = 0; lane < kWarpSize; ++lane) {
    for (int i = 0; i < 4; ++i) {
      const u32 selector = selectors[lane] >> 4 * i;
      const u32 byte = ((selector & 4) != 0 ? b : a)[lane] >> 8 * (selector & 3) & 0xff;
      results[lane] |= ((selector & 8) != 0 ? (byte >> 7) * 0xff : byte) << 8 * i;
    }
  }
  return results;
}

/// The product of two polynomials over GF(2).
inline u128 carryless_product(Portable /*unit*/, u64 a, u64 b) {
  u128 product = 0;
  for (; b != 0; b &= b - 1) product ^= u128{a} << std::countr_zero(b);
  return product;
}

inline bool is_zero(Portable /*unit*/, const Lanes& words) {
  u32 any = 0;
  for (const u32 word : words) any |= word;
  return any == 0;
}

#ifdef __x86_64__
// NOLINTBEGIN(*-member-init, portability-simd-intrinsics)
template <std::size_t kCount>
[[gnu::target("avx2,f16c")]] std::array<float, kCount> from_f16(
    Avx2 /*unit*/, const std::array<u16, kCount>& halves) {
  std::array<float, kCount> values;
#pragma GCC unroll 4
  for (std::size_t i = 0; i < kCount; i += 16) {
    const __m256i both = _mm256_loadu_si256(reinterpret_cast<const __m256i*>(&halves[i]));
    _mm256_storeu_ps(&values[i], _mm256_cvtph_ps(_mm256_castsi256_si128(both)));
    _mm256_storeu_ps(&values[i + 8], _mm256_cvtph_ps(_mm256_extracti128_si256(both, 1)));
  }
  return values;
}

template <std::size_t kCount>
[[gnu::target("avx2,f16c")]] std::array<u16, kCount> to_f16(
    Avx2 /*unit*/, const std::array<float, kCount>& values) {
  std::array<u16, kCount> halves;
#pragma GCC unroll 4
  for (std::size_t i = 0; i < kCount; i += 16) {
    _mm256_storeu_si256(reinterpret_cast<__m256i*>(&halves[i]),
                        _mm256_set_m128i(_mm256_cvtps_ph(_mm256_loadu_ps(&values[i + 8]), 0),
                                         _mm256_cvtps_ph(_mm256_loadu_ps(&values[i]), 0)));
  }
  return halves;
}

[[gnu::target("avx2")]] inline Lanes look_up(Avx2 /*unit*/, const std::array<u32, kWarpSize>& table,
                                             const Lanes& indices) {
  const auto* parts = reinterpret_cast<const __m256_u*>(table.data());
  Lanes entries;
#pragma GCC unroll 4
  for (int lane = 0; lane < kWarpSize; lane += 8) {
    const __m256i index = _mm256_load_si256(reinterpret_cast<const __m256i*>(&indices[lane]));
    const __m256 is_odd = _mm256_castsi256_ps(_mm256_slli_epi32(index, 28));
    const __m256 low = _mm256_blendv_ps(_mm256_permutevar8x32_ps(parts[0], index),
                                        _mm256_permutevar8x32_ps(parts[1], index), is_odd);
    const __m256 high = _mm256_blendv_ps(_mm256_permutevar8x32_ps(parts[2], index),
                                         _mm256_permutevar8x32_ps(parts[3], index), is_odd);
    *reinterpret_cast<__m256*>(&entries[lane]) =
        _mm256_blendv_ps(low, high, _mm256_castsi256_ps(_mm256_slli_epi32(index, 27)));
  }
  return entries;
}

[[gnu::target("avx2")]] inline Lanes permute_bytes(Avx2 /*unit*/, const Lanes& a, const Lanes& b,
                                                   const Lanes& selectors) {
  // For each byte, the number of its lane's first byte within a 16-byte half of the vector.
  const __m256i firsts = _mm256_set_epi32(0x0c0c'0c0c, 0x0808'0808, 0x0404'0404, 0, 0x0c0c'0c0c,
                                          0x0808'0808, 0x0404'0404, 0);
  const auto* x = reinterpret_cast<const __m256i*>(a.data());
  const auto* y = reinterpret_cast<const __m256i*>(b.data());
  const auto* control = reinterpret_cast<const __m256i*>(selectors.data());
  Lanes results;
#pragma GCC unroll 4
  for (int i = 0; i < kWarpSize / 8; ++i) {
    // Each byte gets its selector in its upper four bits.
    const __m256i pairs = _mm256_shuffle_epi8(control[i], firsts | _mm256_set1_epi32(0x0101'0000));
    const __m256i selector =
        _mm256_blendv_epi8(_mm256_slli_epi16(pairs, 4), pairs, _mm256_set1_epi16(-0x100));
    const __m256i from = firsts | (_mm256_srli_epi16(selector, 4) & _mm256_set1_epi8(3));
    const __m256i bytes =
        _mm256_blendv_epi8(_mm256_shuffle_epi8(x[i], from), _mm256_shuffle_epi8(y[i], from),
                           _mm256_add_epi8(selector, selector));
    reinterpret_cast<__m256i*>(results.data())[i] =
        _mm256_blendv_epi8(bytes, _mm256_cmpgt_epi8(_mm256_setzero_si256(), bytes), selector);
  }
  return results;
}

[[gnu::target("pclmul")]] inline u128 carryless_product(Avx2 /*unit*/, u64 a, u64 b) {
  return std::bit_cast<u128>(_mm_clmulepi64_si128(_mm_cvtsi64_si128(static_cast<s64>(a)),
                                                  _mm_cvtsi64_si128(static_cast<s64>(b)), 0));
}

// The intrinsics with a full mask stand in for those with none, which GCC 12 warns of.
template <std::size_t kCount>
[[gnu::target("avx512f")]] std::array<float, kCount> from_f16(
    Avx512 /*unit*/, const std::array<u16, kCount>& halves) {
  std::array<float, kCount> values;
#pragma GCC unroll 2
  for (std::size_t i = 0; i < kCount; i += 32) {
    const __m512i both = _mm512_loadu_si512(&halves[i]);
    _mm512_storeu_ps(&values[i],
                     _mm512_maskz_cvtph_ps(0xffff, _mm512_maskz_extracti64x4_epi64(0xff, both, 0)));
    _mm512_storeu_ps(&values[i + 16],
                     _mm512_maskz_cvtph_ps(0xffff, _mm512_maskz_extracti64x4_epi64(0xff, both, 1)));
  }
  return values;
}

template <std::size_t kCount>
[[gnu::target("avx512f")]] std::array<u16, kCount> to_f16(Avx512 /*unit*/,
                                                          const std::array<float, kCount>& values) {
  std::array<u16, kCount> halves;
#pragma GCC unroll 2
  for (std::size_t i = 0; i < kCount; i += 32) {
    const __m256i low = _mm512_maskz_cvtps_ph(0xffff, _mm512_loadu_ps(&values[i]), 0);
    const __m256i high = _mm512_maskz_cvtps_ph(0xffff, _mm512_loadu_ps(&values[i + 16]), 0);
    _mm512_storeu_si512(&halves[i],
                        _mm512_maskz_inserti64x4(0xff, _mm512_castsi256_si512(low), high, 1));
  }
  return halves;
}

/// Permutes 32 entries at a time, which is several times as fast as a gather. The table's size is
/// any power of two from 32 on.
template <std::size_t kSize>
[[gnu::target("avx512f")]] Lanes look_up(Avx512 /*unit*/, const std::array<u32, kSize>& table,
                                         const Lanes& indices) {
  Lanes entries;
#pragma GCC unroll 2
  for (int lane = 0; lane < kWarpSize; lane += 16) {
    const __m512i index = _mm512_load_si512(&indices[lane]);
    const __m512i part = _mm512_and_si512(index, _mm512_set1_epi32(kSize - 32));
    __m512i found = index;
#pragma GCC unroll 4
    for (std::size_t first = 0; first < kSize; first += 32) {
      const __mmask16 is_here =
          kSize == 32 ? 0xffff
                      : _mm512_cmpeq_epi32_mask(part, _mm512_set1_epi32(static_cast<int>(first)));
      found = _mm512_mask2_permutex2var_epi32(_mm512_loadu_si512(&table[first]), found, is_here,
                                              _mm512_loadu_si512(&table[first + 16]));
    }
    _mm512_store_si512(&entries[lane], found);
  }
  return entries;
}

[[gnu::target("avx512f")]] inline bool is_zero(Avx512 /*unit*/, const Lanes& words) {
  const __m512i any =
      _mm512_or_si512(_mm512_load_si512(words.data()), _mm512_load_si512(&words[16]));
  return _mm512_test_epi32_mask(any, any) == 0;
}
// NOLINTEND(*-member-init, portability-simd-intrinsics)
#endif

}  // namespace tcsim::sim
