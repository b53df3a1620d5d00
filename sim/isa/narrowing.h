// Rounding an f32 to a narrower format in integer operations, with no branches. Each class rounds a
// magnitude for one kind of format, and Narrow adds the sign, the limits and NaNs.
#pragma once

#include "sim/isa/float_steps.h"
#include "sim/isa/host_float.h"

namespace tcsim::sim {

/// Whether a rounding takes a number away from zero, as a mask for each sign.
struct Direction {
  explicit Direction(Rounding rounding)
      : if_positive(rounding == Rounding::up ? ~0U : 0),
        if_negative(rounding == Rounding::down ? ~0U : 0) {}

  u32 away(u32 bits) const { return choose(bits >= host::kSign, if_negative, if_positive); }

  u32 if_positive;
  u32 if_negative;
};

/// For bf16 and tf32, which have the exponents of f32, under any rounding.
class DropFraction {
 public:
  explicit DropFraction(const FloatRules& rules)
      : dropped_(23 - rules.info().fraction_bits),
        padding_(rules.info().padding),
        to_even_(rules.rounding == Rounding::nearest_even ? 1 : 0),
        increments_(rules.rounding) {
    const auto lost = static_cast<u32>(low_bits(static_cast<int>(dropped_)));
    for (u32* increment : {&increments_.if_positive, &increments_.if_negative})
      *increment = to_even_ != 0 ? lost / 2 : *increment & lost;
  }

  u32 operator()(u32 magnitude, u32 bits) const {
    return (magnitude + increments_.away(bits) + (magnitude >> dropped_ & to_even_)) >>
           dropped_ << padding_;
  }

 private:
  u32 dropped_, padding_, to_even_;
  Direction increments_;
};

/// For a format with a smaller range than f32, to nearest.
class RoundToNearest {
 public:
  explicit RoundToNearest(const ref::FormatInfo& to)
      : dropped_(23 - to.fraction_bits),
        least_normal_((127 + to.min_exponent()) << 23),
        offset_((1U << (dropped_ - 1)) - 1 - ((127 - to.bias()) << 23)),
        aligner_(least_normal_ + (dropped_ << 23)) {}

  u32 operator()(u32 magnitude, u32 /*bits*/) const {
    // The addition rounds a subnormal to the format's last place.
    const u32 subnormal = host::raw(host::value(magnitude) + host::value(aligner_)) - aligner_;
    const u32 normal = (magnitude + offset_ + (magnitude >> dropped_ & 1)) >> dropped_;
    return choose(static_cast<s32>(magnitude) < static_cast<s32>(least_normal_), subnormal, normal);
  }

 private:
  u32 dropped_, least_normal_, offset_, aligner_;
};

/// Rewrites a magnitude as a number of any narrower format, with more fraction bits than that has.
class Rebias {
 public:
  struct Extended {
    u32 value;
    u32 extra_bits;  ///< Below the format's normal range, one more for each binade.
  };

  explicit Rebias(const ref::FormatInfo& to)
      : dropped_(23 - to.fraction_bits), least_exponent_(127 + to.min_exponent()) {}

  Extended operator()(u32 magnitude) const {
    const u32 base = std::min(std::max(magnitude >> 23, 1U), u32{least_exponent_});
    return {magnitude - ((base - 1) << 23), dropped_ + least_exponent_ - base};
  }

 private:
  u32 dropped_, least_exponent_;
};

/// For a format with a smaller range than f32, under a directed rounding.
class RoundDirected {
 public:
  explicit RoundDirected(const FloatRules& rules)
      : rebias_(rules.info()),
        direction_(rules.rounding),
        below_overflow_(((rules.info().largest_finite() + 1) << (23 - rules.info().fraction_bits)) +
                        ((127 - rules.info().bias()) << 23) - 1) {}

  u32 operator()(u32 magnitude, u32 bits) const {
    const auto [value, extra_bits] = rebias_(
        choose(magnitude == host::kInfinity, magnitude, std::min(magnitude, +below_overflow_)));
    const u32 shift = std::min(extra_bits, 25U);
    return (value + (direction_.away(bits) & ((1U << shift) - 1))) >> shift;
  }

 private:
  Rebias rebias_;
  Direction direction_;
  u32 below_overflow_;  ///< The largest f32 that is finite after rounding toward zero.
};

/// For any format, stochastically. `dither` is a fraction of the last place, in `dither_bits` bits.
struct RoundWithDither {
  u32 operator()(u32 magnitude, u32 /*bits*/, u32 dither) const {
    const auto [value, extra_bits] = rebias(magnitude);
    return ((value >> std::min(extra_bits - dither_bits, 31U)) + dither) >> dither_bits;
  }

  Rebias rebias;
  u32 dither_bits;
};

template <class RoundMagnitude>
class Narrow {
 public:
  Narrow(const Narrowing& how, RoundMagnitude round) : round_(round) {
    const ref::FormatInfo& to = how.rules.info();
    const bool overflows = !how.is_finite && to.specials != ref::Specials::none;
    least_ = how.rules.sat || how.rules.relu ? 0 : std::numeric_limits<s32>::min();
    most_ = how.rules.sat ? to.one() : (to.largest_finite() + (overflows ? 1 : 0)) << to.padding;
    to_sign_ = 32 - to.bits;
    nan_ = how.rules.sat ? 0 : to.canonical_nan();
  }

  u32 operator()(u32 bits, auto... more) const {
    const auto kept = static_cast<u32>(std::max(static_cast<s32>(bits), +least_));
    const u32 magnitude = std::min(round_(kept & ~host::kSign, kept, more...), +most_);
    return choose(host::is_nan(bits), nan_, magnitude | (kept & host::kSign) >> to_sign_);
  }

 private:
  RoundMagnitude round_;
  s32 least_;
  u32 most_, to_sign_, nan_;
};

/// ue8m0 has the exponents of f32, and 2^-127 in place of zero.
struct NarrowToPower {
  u32 operator()(u32 bits) const {
    const u32 magnitude = bits & ~host::kSign;
    const u32 power =
        choose(static_cast<s32>(magnitude) > 0x0040'0000, (magnitude + increment) >> 23, 0U);
    return choose(host::is_nan(bits), 0xffU, std::min(power, most));
  }

  u32 increment;
  u32 most;
};

}  // namespace tcsim::sim
