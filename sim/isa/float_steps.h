// The steps of a conversion, each over a whole warp: widen the source exactly, and round once.
// FloatRules and ref/number/real.h are their definition.
#pragma once

#include "sim/isa/body.h"
#include "sim/machine/float_rules.h"

namespace tcsim::sim {

/// An f32 or an f64 in slots.
struct Wide {
  Slot slot;
  bool is_f64 = false;
};

/// The float that starts at bit `shift` of a register. A NaN keeps its payload, unless `rules`
/// flush, which they may only for an f32.
Wide emit_widened(Body& d, const FloatRules& rules, Slot source, int shift = 0);
/// Converts a pair of floats of `room` bits each to f16x2, which is exact.
void emit_widened_to_f16x2(Body& d, Format format, int room, bool relu, Slot result, Slot source);
Wide emit_integral(Body& d, Wide value, Rounding rounding);

struct Narrowing {
  FloatRules rules;            ///< They may flush only an f32.
  bool is_finite = false;      ///< .satfinite
  bool keeps_payload = false;  ///< Otherwise every NaN becomes the canonical one.
};

void emit_rounded(Body& d, const Narrowing& how, Slot result, Wide value);
/// Rounds two f32, and packs them into `room` bits each.
void emit_rounded_pair(Body& d, const Narrowing& how, Slot result, std::array<Slot, 2> low_and_high,
                       int room);

/// A random fraction in [0, 1), as the `bits` bits of a register that start at bit `shift`.
struct Dither {
  Slot slot;
  int shift;
  int bits;
};

/// Adds that fraction of the format's last place to an f32's magnitude, and rounds toward zero. The
/// result has `room` bits, and above them the word in `upper`.
void emit_dithered(Body& d, const Narrowing& how, Slot result, Slot value, Dither dither,
                   Slot upper, int room);

void emit_from_integer(Body& d, const FloatRules& rules, Slot result, ptx::Type type, Slot source);
/// Rounds to an integer, and saturates.
void emit_to_integer(Body& d, ptx::Type type, Slot result, Wide value, Rounding rounding,
                     u64 for_nan);

}  // namespace tcsim::sim
