#pragma once

#ifdef __SSE2__
#include <emmintrin.h>
#endif

#include "sim/machine/program.h"

namespace tcsim::sim {

constexpr std::array<u32, kWarpSize> kLaneBits = [] {
  std::array<u32, kWarpSize> bits{};
  for (int lane = 0; lane < kWarpSize; ++lane) bits.at(lane) = lane_bit(lane);
  return bits;
}();

/// The lanes in which a predicate holds.
inline LaneMask lanes_where(const Lanes& predicate) {
  LaneMask lanes = 0;
#ifdef __SSE2__
  for (int half = 0; half < kWarpSize; half += 16) {
    const auto* words = reinterpret_cast<const __m128i*>(&predicate[half]);
    const __m128i bytes =
        _mm_packs_epi16(_mm_packs_epi32(words[0], words[1]), _mm_packs_epi32(words[2], words[3]));
    lanes |= static_cast<LaneMask>(_mm_movemask_epi8(_mm_slli_epi16(bytes, 7))) << half;
  }
#else
  for (int lane = 0; lane < kWarpSize; ++lane) lanes |= (0 - predicate[lane]) & kLaneBits[lane];
#endif
  return lanes;
}

/// Copies the given lanes.
[[gnu::always_inline]] inline void assign_lanes(Lanes& to, const Lanes& values, LaneMask lanes) {
  if (lanes == kAllLanes) {
    to = values;
    return;
  }
  for (int lane = 0; lane < kWarpSize; ++lane) {
    const u32 kept = (lanes & kLaneBits[lane]) == 0 ? ~0U : 0U;
    to[lane] = (values[lane] & ~kept) | (to[lane] & kept);
  }
}

inline void fill_lanes(Lanes& to, u32 value, LaneMask lanes) {
  for (int lane = 0; lane < kWarpSize; ++lane) {
    const u32 kept = (lanes & kLaneBits[lane]) == 0 ? ~0U : 0U;
    to[lane] = (value & ~kept) | (to[lane] & kept);
  }
}

/// A warp's registers. Slots that are never live together share their storage.
class RegisterFile {
 public:
  explicit RegisterFile(const Program& program)
      : words_(program.place_count), places_(program.places.data()) {
    for (const auto& [slot, value] : program.constants) (*this)[slot].fill(value);
    for (const Slot slot : program.unset_slots) (*this)[slot].fill(ir::kUnsetWord);
  }

  Lanes& operator[](Slot slot) { return words_[places_[slot]]; }
  const Lanes& operator[](Slot slot) const { return words_[places_[slot]]; }

  u64 read(Slot slot, int words, int lane) const {
    return (*this)[slot][lane] | (words > 1 ? u64{(*this)[slot + 1][lane]} << 32 : 0);
  }
  void write(Slot slot, int words, int lane, u64 value) {
    (*this)[slot][lane] = static_cast<u32>(value);
    if (words > 1) (*this)[slot + 1][lane] = static_cast<u32>(value >> 32);
  }
  void assign(Slot slot, const Lanes& values, LaneMask lanes) {
    assign_lanes((*this)[slot], values, lanes);
  }

  /// A slot's byte offset for Op::registers, which saves the hottest ops a look-up.
  static u32 offset_of(const Program& program, Slot slot) {
    return program.places[slot] * sizeof(Lanes);
  }
  Lanes* at_offset(u32 offset) {
    return reinterpret_cast<Lanes*>(reinterpret_cast<std::byte*>(words_.data()) + offset);
  }

 private:
  std::vector<Lanes> words_;
  const u32* places_;
};

}  // namespace tcsim::sim
