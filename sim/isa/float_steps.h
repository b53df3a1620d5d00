// The steps of a float instruction, each over a whole warp: widen the sources exactly, compute in a
// wider format, and round once. FloatRules and ref/number/real.h are their definition.
#pragma once

#include "sim/isa/body.h"
#include "sim/machine/float_rules.h"

namespace tcsim::sim {

/// An f32 or an f64 in slots. It is exact, or else rounded to odd: its last bit is set if any bit
/// was lost, so that rounding it to fewer bits gives the same as one rounding (Boldo and
/// Melquiond).
struct Wide {
  Slot slot;
  bool is_f64 = false;
};

/// The float that starts at bit `shift` of a register. A NaN keeps its payload, unless `rules`
/// flush.
Wide emit_widened(Body& d, const FloatRules& rules, Slot source, int shift = 0);
Wide emit_as_f64(Body& d, Wide value);
/// With `to_odd` false, an integer of 64 bits is rounded to the nearest f64.
Wide emit_from_integer(Body& d, ptx::Type type, Slot source, bool to_odd);
Wide emit_integral(Body& d, Wide value, Rounding rounding);

struct Narrowing {
  FloatRules rules;
  bool is_finite = false;      ///< .satfinite
  bool keeps_payload = false;  ///< Otherwise every NaN becomes the canonical one.
};

void emit_rounded(Body& d, const Narrowing& how, Slot result, Wide value);
/// Rounds two values, and packs them into `room` bits each.
void emit_rounded_pair(Body& d, const Narrowing& how, Slot result, std::array<Wide, 2> low_and_high,
                       int room);
/// Rounds to an integer, and saturates.
void emit_to_integer(Body& d, ptx::Type type, Slot result, Wide value, Rounding rounding,
                     u64 for_nan);

}  // namespace tcsim::sim
