// The modifiers that float instructions share.
#pragma once

#include "sim/isa/decoder.h"
#include "sim/machine/float_rules.h"

namespace tcsim::sim {

/// Takes .ftz, if the type allows it.
inline FloatRules take_flush(Decoder& d, Type type) {
  if (type.is(Format::bf16)) d.require({80});
  if (type.is(Format::f32) && type.count == 2) d.require({100});
  return {.format = type.format,
          .ftz = one_of(type.format, {Format::f16, Format::f32}) && d.take("ftz")};
}

/// Takes .ftz, the rounding and .sat.
inline FloatRules take_rules(Decoder& d, Type type, bool must_round, bool may_saturate) {
  FloatRules rules = take_flush(d, type);
  const std::string_view choices = type.element_bits() == 16 ? "rn" : "rn rz rm rp";
  if (const auto rounding = d.rounding(choices)) {
    rules.rounding = *rounding;
  } else if (must_round) {
    d.take_one(choices);
  }
  rules.sat = may_saturate && type.bits <= 32 && !type.is(Format::bf16) && d.take("sat");
  return rules;
}

}  // namespace tcsim::sim
