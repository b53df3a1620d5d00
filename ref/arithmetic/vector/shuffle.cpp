#include "ref/arithmetic/vector/shuffle.h"

#include <cstring>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ref/arithmetic/vector/shuffle.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "ref/arithmetic/vector/shuffle-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tcsim::ref::HWY_NAMESPACE {

void gather_registers(const QuadRoute& route, const u32* const* words, u32* tile) {
  gather(route, words, tile);
}

void scatter_registers(const QuadRoute& route, const u32* tile, u32* const* words) {
  scatter(route, tile, words);
}

/// Loads and transposes one chunk from each of kWordLanes lines.
HWY_INLINE Quad load_chunks(const std::byte* base, const u32* offsets) {
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX2
  const hn::Half<Words> half;
  Quad lines;
  for (int i = 0; i < 4; ++i) {
    lines[i] =
        hn::Combine(Words{}, hn::LoadU(half, reinterpret_cast<const u32*>(base + offsets[i + 4])),
                    hn::LoadU(half, reinterpret_cast<const u32*>(base + offsets[i])));
  }
  const Quad pairs{hn::InterleaveLower(Words{}, lines[0], lines[2]),
                   hn::InterleaveLower(Words{}, lines[1], lines[3]),
                   hn::InterleaveUpper(Words{}, lines[0], lines[2]),
                   hn::InterleaveUpper(Words{}, lines[1], lines[3])};
  return {hn::InterleaveLower(Words{}, pairs[0], pairs[1]),
          hn::InterleaveUpper(Words{}, pairs[0], pairs[1]),
          hn::InterleaveLower(Words{}, pairs[2], pairs[3]),
          hn::InterleaveUpper(Words{}, pairs[2], pairs[3])};
#else
  std::array<u32, std::size_t{4} * kWordLanes> lines;
  for (int i = 0; i < kWordLanes; ++i) std::memcpy(&lines[4 * i], base + offsets[i], 16);
  return load_quad(lines.data());
#endif
}

template <int kBits>
HWY_INLINE void spread_as(const std::byte* base, const u32* offsets, u32 flip, u32* strip) {
  constexpr int kPerWord = 32 / kBits;
  const auto mask = hn::Set(Words{}, static_cast<u32>(low_bits(kBits)));
  for (int line = 0; line < 2 * kLines; line += kWordLanes) {
    const Quad quad = load_chunks(base, offsets + line);
    HWY_UNROLL(32)
    for (int k = 0; k < 4 * kPerWord; ++k) {
      const auto elements =
          hn::And(hn::ShiftRightSame(quad[k / kPerWord], k % kPerWord * kBits), mask);
      hn::StoreU(hn::Xor(elements, hn::Set(Words{}, flip)), Words{}, strip + 2 * kLines * k + line);
    }
  }
}

void spread(const std::byte* base, const u32* offsets, int bits, u32 flip, u32* strip) {
  if (bits == 16) return spread_as<16>(base, offsets, flip, strip);
  if (bits == 8) return spread_as<8>(base, offsets, flip, strip);
  if (bits == 4) return spread_as<4>(base, offsets, flip, strip);
  spread_as<32>(base, offsets, flip, strip);
}

}  // namespace tcsim::ref::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
#include "ref/arithmetic/vector/dispatch.h"

namespace tcsim::ref {

void gather_quads(const QuadRoute& route, const u32* const* words, u32* tile) {
  TCSIM_DISPATCH(gather_registers)(route, words, tile);
}

void scatter_quads(const QuadRoute& route, const u32* tile, u32* const* words) {
  TCSIM_DISPATCH(scatter_registers)(route, tile, words);
}

void spread_chunks(const std::byte* base, const u32* offsets, int bits, u32 flip, u32* strip) {
  TCSIM_DISPATCH(spread)(base, offsets, bits, flip, strip);
}

}  // namespace tcsim::ref
#endif
