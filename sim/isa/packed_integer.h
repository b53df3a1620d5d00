// The integer forms that treat a word as four bytes, or that saturate or compare its halves.
#pragma once

#include "sim/isa/lanewise.h"

namespace tcsim::sim {

constexpr ref::Availability kPackedBytes{107, 121, "af", {110}};

/// Applies a function of two s64 to each element of a 32-bit type. With `saturates` its result is
/// limited to the element's range, and otherwise wraps.
template <class Function>
void map_packed(Decoder& d, Type t, int sources, bool saturates, Function function) {
  const std::array in{d.source(1, t), sources == 2 ? d.source(2, t) : d.constant(0)};
  const Clamp clamp(saturates ? t.element_bits() : 63, t.is_signed() || !saturates);
  const auto emit = [&]<int kBits>() {
    map_slots<u32, u32, u32>(
        d, d.destination(0, t), in, [=, extended = Extension({t.kind, kBits})](u32 a, u32 b) {
          u32 word = 0;
          for (int at = 0; at < 32; at += kBits) {
            const s64 value =
                function(static_cast<s64>(extended(a >> at)), static_cast<s64>(extended(b >> at)));
            word |= (clamp(value) & low_bits(kBits)) << at;
          }
          return word;
        });
  };
  if (t.count == 4) return emit.template operator()<8>();
  if (t.count == 2) return emit.template operator()<16>();
  emit.template operator()<32>();
}

}  // namespace tcsim::sim
