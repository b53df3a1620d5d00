// The bodies of the transposes in shuffle.h, in a header so that tile.cpp can inline them.
#if defined(TCSIM_SHUFFLE_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef TCSIM_SHUFFLE_INL
#undef TCSIM_SHUFFLE_INL
#else
#define TCSIM_SHUFFLE_INL
#endif

#include <hwy/highway.h>

#include <array>

#include "ref/arithmetic/vector/shuffle.h"

HWY_BEFORE_NAMESPACE();
namespace tcsim::ref::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

constexpr int kLines = 8;
using Words = hn::CappedTag<u32, kLines>;
using Quad = std::array<hn::Vec<Words>, 4>;
constexpr int kWordLanes = static_cast<int>(hn::MaxLanes(Words{}));

HWY_INLINE Quad load_quad(const u32* lines) {
  Quad quad;
  hn::LoadInterleaved4(Words{}, lines, quad[0], quad[1], quad[2], quad[3]);
  return quad;
}

HWY_INLINE void gather_words(const QuadRoute& route, const u32* const* words, u32* tile) {
  const int stride = route.stride;
  for (const RouteValue value : route.values) {
    for (int line = 0; line < kLines; line += kWordLanes) {
      const Quad quad = load_quad(words[value.word] + 4 * line);
      for (int t = 0; t < 4; ++t)
        hn::StoreU(quad[t], Words{}, tile + value.offset + t * stride + line);
    }
  }
}

HWY_INLINE void gather(const QuadRoute& route, const u32* const* words, u32* tile) {
  if (route.mask == ~0U) return gather_words(route, words, tile);
  const auto mask = hn::Set(Words{}, route.mask);
  const int stride = route.stride;
  for (int line = 0; line < kLines; line += kWordLanes) {
    Quad quad;
    quad.fill(mask);
    for (int loaded = -1; const RouteValue value : route.values) {
      if (std::exchange(loaded, value.word) != value.word)
        quad = load_quad(words[value.word] + 4 * line);
      for (int t = 0; t < 4; ++t)
        hn::StoreU(hn::And(hn::ShiftRightSame(quad[t], value.shift), mask), Words{},
                   tile + value.offset + t * stride + line);
    }
  }
}

HWY_INLINE void scatter(const QuadRoute& route, const u32* tile, u32* const* words) {
  const int stride = route.stride;
  const bool in_halves = route.mask != ~0U;
  const RouteValue* const end = route.values.data() + route.values.size();
  for (const RouteValue* value = route.values.data(); value != end; value += in_halves ? 2 : 1) {
    for (int line = 0; line < kLines; line += kWordLanes) {
      const auto load = [&](int half, int t) HWY_ATTR {
        return hn::LoadU(Words{}, tile + value[half].offset + t * stride + line);
      };
      Quad quad;
      for (int t = 0; t < 4; ++t) quad[t] = load(0, t);
      for (int t = 0; in_halves && t < 4; ++t)
        quad[t] = hn::Or(hn::And(quad[t], hn::Set(Words{}, 0xffff)), hn::ShiftLeft<16>(load(1, t)));
      hn::StoreInterleaved4(quad[0], quad[1], quad[2], quad[3], Words{},
                            words[value->word] + 4 * line);
    }
  }
}

}  // namespace tcsim::ref::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
#endif
