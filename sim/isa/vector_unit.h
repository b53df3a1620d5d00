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

/// The table's entry for each lane. Its size is a power of two of at least 32, and an index wraps.
template <std::size_t kSize>
Lanes look_up(Portable /*unit*/, const std::array<u32, kSize>& table, const Lanes& indices) {
  Lanes entries;
  for (int lane = 0; lane < kWarpSize; ++lane) entries[lane] = table[indices[lane] % kSize];
  return entries;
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

/// Permutes 32 entries at a time, which is several times as fast as a gather.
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
