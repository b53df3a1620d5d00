#include "sim/isa/float_steps.h"

#include "sim/isa/host_rounding.h"
#include "sim/isa/narrowing.h"
#include "sim/isa/vector_unit.h"

namespace tcsim::sim {
namespace {

/// Moves the fields of a float with at most five exponent bits into those of an f16, which then has
/// 1 / `scale` of its value.
struct AsF16 {
  explicit AsF16(const ref::FormatInfo& from)
      : to_sign(16 - from.bits),
        to_fraction(10 - from.fraction_bits),
        magnitude(from.magnitude_mask()),
        nan(from.specials == ref::Specials::nan_only ? magnitude : ~0U),
        scale(std::ldexp(1.0F, 15 - from.bias())) {}

  u32 operator()(u32 bits) const {
    return (bits << to_sign & 0x8000) |
           choose((bits & magnitude) == nan, 0x7e00U, (bits & magnitude) << to_fraction);
  }

  u32 to_sign, to_fraction, magnitude, nan;
  float scale;
};

/// Calls `use` with the function that rounds an f32 to a narrower format.
template <class Use>
void with_narrowing(const Narrowing& how, Use use) {
  const FloatRules& rules = how.rules;
  if (rules.format == Format::ue8m0)
    return use(NarrowToPower{rules.rounding == Rounding::up ? 0x7f'ffffU : 0,
                             how.is_finite ? 0xfeU : 0xff});
  if (rules.info().exponent_bits == 8) return use(Narrow(how, DropFraction(rules)));
  if (rules.rounding == Rounding::nearest_even)
    return use(Narrow(how, RoundToNearest(rules.info())));
  use(Narrow(how, RoundDirected(rules)));
}

// Before AVX-512, vector units convert only words. These two functions convert each word of 64 bits
// by putting it in the low bits of an f64.

/// Converts an integer with one rounding. A zero may become -0.
template <class Integer>
double to_f64(Integer x) {
  constexpr u64 kOffset = std::is_signed_v<Integer> ? u64{1} << 63 : 0;
  const u64 bits = static_cast<u64>(x) ^ kOffset;
  const double high = std::bit_cast<double>(bits >> 32 | std::bit_cast<u64>(0x1p84));
  const double low = std::bit_cast<double>((bits & low_bits(32)) | std::bit_cast<u64>(0x1p52));
  return high - (0x1p84 + 0x1p52 + static_cast<double>(kOffset)) + low;
}

/// The low 64 bits of a whole number whose magnitude is at most 2^64.
u64 bits_of_whole(double x) {
  const double high = x + 0x1.8p84;
  const double low = x - (high - 0x1.8p84) + 0x1.8p52;
  return (std::bit_cast<u64>(high) << 32) + std::bit_cast<u64>(low) - std::bit_cast<u64>(0x1.8p52);
}

/// Converts exactly, or else rounds to odd at a place far below an f32's last.
template <class Source>
double to_odd_f64(Source x) {
  if constexpr (std::is_integral_v<Source> && sizeof x == 8) {
    constexpr u64 kLost = 0x7ff;
    const auto bits = static_cast<u64>(x);
    const bool fits = (bits + (std::is_signed_v<Source> ? u64{1} << 52 : 0)) >> 53 == 0;
    return to_f64(
        static_cast<Source>(choose(fits, bits, (bits | ((bits & kLost) + kLost)) & ~kLost)));
  } else if constexpr (std::is_same_v<Source, u32>) {
    return static_cast<s32>(x ^ host::kSign) + 0x1p31;
  } else {
    return x;
  }
}

/// Converts to an f32 that is rounded to odd, from which one more rounding gives the right result.
template <class Source>
Slot emit_to_odd(Body& d, Slot source) {
  const Slot single = d.temporary(1);
  map_rounded<u32, Source>(d, Rounding::toward_zero, single, {source}, [](Source x) {
    const double wide = to_odd_f64(x);
    const auto cut = static_cast<float>(wide);
    return host::raw(cut) | static_cast<u32>(cut < wide) | static_cast<u32>(cut > wide);
  });
  return single;
}

void emit_f64_as_f32(Body& d, Rounding rounding, bool ftz, Slot result, Slot source) {
  if (!ftz) return map_rounded<float, double>(d, rounding, result, {source}, std::identity{});
  map_rounded<float, double>(d, rounding, result, {source}, [](double x) {
    return host::flush(static_cast<float>(x), static_cast<float>(2 * x));
  });
}

void emit_rounded_to_f64(Body& d, bool sat, Slot result, Wide value) {
  if (!value.is_f64) {
    map_slots<double, float>(d, result, {value.slot}, std::identity{});
    value.slot = result;
  } else if (!sat) {
    emit_copy(d, result, value.slot, 2);
  }
  if (!sat) return;
  map_slots<u64, double>(d, result, {value.slot}, [](double x) {
    return choose(x > 0, std::min(std::bit_cast<u64>(x), std::bit_cast<u64>(1.0)), u64{0});
  });
}

template <class Float>
void emit_integer_as(Body& d, Rounding rounding, Slot result, Type type, Slot source) {
  if (type.bits <= 16) {
    const u32 mask = low_bits(type.bits);
    return map_slots<Float, u32>(d, result, {source},
                                 [mask, sign = type.is_signed() ? mask - (mask >> 1) : 0](u32 x) {
                                   return static_cast<s32>(((x & mask) ^ sign) - sign);
                                 });
  }
  with_integer(type, [&]<class T>(T) {
    if constexpr (sizeof(T) >= 4) {
      using Bits = std::conditional_t<sizeof(Float) == 4, u32, u64>;
      map_rounded<Bits, T>(d, rounding, result, {source}, [](T x) {
        const Float value =
            sizeof(T) == 4 ? static_cast<Float>(x)
                           : static_cast<Float>(sizeof(Float) == 8 ? to_f64(x) : to_odd_f64(x));
        // A 0 that is converted by a subtraction gives -0 when rounding down.
        return choose(value == 0, Bits{0}, std::bit_cast<Bits>(value));
      });
    }
  });
}

/// Converts to the range of an integer type that `Integer` holds, rounding toward zero. For 64
/// bits, the number must be whole.
template <class Integer, class Float>
class Saturate {
  using Word = std::make_unsigned_t<Integer>;
  using Bits = std::conditional_t<sizeof(Float) == 4, u32, u64>;

 public:
  Saturate(Type type, u64 for_nan)
      : beyond_(std::ldexp(Float{1}, type.bits - (type.is_signed() ? 1 : 0))),
        least_(type.is_signed() ? -beyond_ : 0),
        most_(low_bits(type.bits - (type.is_signed() ? 1 : 0))),
        nan_(extend(for_nan, type.bits, type.is_signed())) {}

  Word operator()(Float x) const {
    const Bits above = choose(x > least_, std::bit_cast<Bits>(x), std::bit_cast<Bits>(least_));
    const auto within = std::bit_cast<Float>(choose(x < beyond_, above, Bits{0}));
    const auto whole =
        static_cast<Word>(sizeof(Word) == 8 ? bits_of_whole(within) : static_cast<Integer>(within));
    return whole | choose(x >= beyond_, most_, Word{0}) | choose(std::isnan(x), nan_, Word{0});
  }

 private:
  Float beyond_, least_;
  Word most_, nan_;
};

template <class Use>
void with_float(Wide value, Use use) {
  return value.is_f64 ? use(double{}) : use(float{});
}

}  // namespace

Wide emit_widened(Body& d, const FloatRules& rules, Slot source, int shift) {
  if (rules.format == Format::f64) return {source, true};
  if (rules.format == Format::f32 && !rules.ftz) return {source};
  const Slot wide = d.temporary(1);
  if (rules.format == Format::f32) {
    map_slots<u32, float>(d, wide, {source}, [](float x) { return host::bits(host::flush(x)); });
  } else if (rules.format == Format::bf16) {
    map_slots<u32, u32>(d, wide, {source}, [shift](u32 x) { return x >> shift << 16; });
  } else if (rules.format == Format::ue8m0) {
    map_slots<u32, u32>(d, wide, {source}, [shift](u32 x) { return host::from_ue8m0(x >> shift); });
  } else if (rules.format == Format::ue5m3) {
    map_slots<u32, u32>(d, wide, {source}, [shift](u32 x) {
      const u32 byte = x >> shift & 0xff;
      const u32 subnormal = host::raw(static_cast<float>(static_cast<s32>(byte)) * 0x1p-17F);
      return choose(byte == 0xff, host::kNan, choose(byte < 8, subnormal, (byte + 8 * 112) << 20));
    });
  } else if (rules.format == Format::f16) {
    map_warps(d, wide, std::array{source}, [shift](auto unit, const Lanes& x) TCSIM_INLINED {
      const auto values = from_f16(unit, array_of<u16>([&](int i) { return x[i] >> shift; }));
      return lanes_of([&](int lane) { return host::raw(values[lane]); });
    });
  } else {
    map_warps(d, wide, std::array{source},
              [shift, as_f16 = AsF16(rules.info())](auto unit, const Lanes& x) TCSIM_INLINED {
                const auto values =
                    from_f16(unit, array_of<u16>([&](int i) { return as_f16(x[i] >> shift); }));
                return lanes_of([&](int lane) { return host::raw(values[lane] * as_f16.scale); });
              });
  }
  return {wide};
}

void emit_widened_to_f16x2(Body& d, Format format, int room, bool relu, Slot result, Slot source) {
  const host::Limits<u16> limits(ref::info(Format::f16), false, relu);
  map_warps(
      d, result, std::array{source},
      [room, limits, as_f16 = AsF16(ref::info(format))](auto unit, const Lanes& x) TCSIM_INLINED {
        const auto values = from_f16(
            unit,
            halves_of(lanes_of([&](int i) { return as_f16(x[i] >> room) << 16 | as_f16(x[i]); })));
        const Halves halves =
            to_f16(unit, array_of<float, kHalves>([&](int i) { return values[i] * as_f16.scale; }));
        return from_halves([&](int i) { return limits(halves[i]); });
      });
}

Wide emit_integral(Body& d, Wide value, Rounding rounding) {
  const Slot whole = d.temporary(2);
  with_float(value, [&]<class T>(T) {
    map_rounded<T, T>(d, rounding, whole, {value.slot}, [](T x) { return std::nearbyint(x); });
  });
  return {whole, value.is_f64};
}

void emit_rounded(Body& d, const Narrowing& how, Slot result, Wide value) {
  const FloatRules& rules = how.rules;
  if (rules.format == Format::f64) return emit_rounded_to_f64(d, rules.sat, result, value);
  if (rules.format == Format::f32 && how.keeps_payload)
    return emit_f64_as_f32(d, rules.rounding, rules.ftz, result, value.slot);
  Slot single = value.slot;
  if (value.is_f64 && rules.format != Format::f32) {
    single = emit_to_odd<double>(d, value.slot);
  } else if (value.is_f64) {
    single = d.temporary(1);
    emit_f64_as_f32(d, rules.rounding, rules.ftz, single, value.slot);
  }
  if (rules.format == Format::f32) {
    return map_slots<u32, u32>(d, result, {single},
                               [fields = host::Fields<u32>(rules.info(), rules.ftz),
                                limits = host::Limits<u32>(rules.info(), rules.sat)](u32 x) {
                                 return limits(fields.flush(x));
                               });
  }
  with_narrowing(how, [&](auto narrow) { map_slots<u32, u32>(d, result, {single}, narrow); });
  if (!how.keeps_payload) return;
  map_slots<u32, u32, u32>(
      d, result, {single, result}, [dropped = 23 - rules.info().fraction_bits](u32 x, u32 rounded) {
        // The f32 is a quiet NaN, and the low 15 bits of what is left of it are one too.
        return choose(host::is_nan(x), (x >> 16 & 0x8000) | (x >> dropped & 0x7fff), rounded);
      });
}

void emit_rounded_pair(Body& d, const Narrowing& how, Slot result, std::array<Slot, 2> low_and_high,
                       int room) {
  with_narrowing(how, [&](auto narrow) {
    map_slots<u32, u32, u32>(d, result, low_and_high,
                             [=](u32 low, u32 high) { return narrow(high) << room | narrow(low); });
  });
}

void emit_dithered(Body& d, const Narrowing& how, Slot result, Slot value, Dither dither,
                   Slot upper, int room) {
  const Narrow narrow(how,
                      RoundWithDither{Rebias(how.rules.info()), static_cast<u32>(dither.bits)});
  map_slots<u32, u32, u32, u32>(
      d, result, {value, dither.slot, upper},
      [narrow, room, shift = dither.shift, mask = static_cast<u32>(low_bits(dither.bits))](
          u32 x, u32 random, u32 above) {
        return above << room | narrow(x, random >> shift & mask);
      });
}

void emit_from_integer(Body& d, const FloatRules& rules, Slot result, Type type, Slot source) {
  if (rules.format == Format::f64) {
    emit_integer_as<double>(d, rules.rounding, result, type, source);
    if (rules.sat) emit_rounded_to_f64(d, true, result, {result, true});
    return;
  }
  if (rules.format == Format::f32 && !rules.sat)
    return emit_integer_as<float>(d, rules.rounding, result, type, source);
  // A directed rounding may be done twice, and every integer that f32 rounds is too large for f16.
  if (rules.format != Format::bf16 || rules.rounding != Rounding::nearest_even || type.bits <= 16) {
    const Slot single = d.temporary(1);
    emit_integer_as<float>(d, rules.rounding, single, type, source);
    return emit_rounded(d, {rules}, result, {single});
  }
  with_integer(type, [&]<class T>(T) {
    if constexpr (sizeof(T) >= 4) emit_rounded(d, {rules}, result, {emit_to_odd<T>(d, source)});
  });
}

void emit_to_integer(Body& d, Type type, Slot result, Wide value, Rounding rounding, u64 for_nan) {
  const Type held = type.bits < 32 ? kS32 : type;
  if (held == kS32 && !value.is_f64 && rounding == Rounding::toward_zero)
    return map_slots<u32, float>(d, result, {value.slot}, Saturate<s32, float>(type, for_nan));
  with_float(value, [&]<class Float>(Float) {
    with_integer(held, [&]<class T>(T) {
      if constexpr (sizeof(T) >= 4) {
        map_rounded<T, Float>(
            d, rounding, result, {value.slot},
            [saturate = Saturate<T, std::conditional_t<sizeof(T) == 8, double, Float>>(
                 type, for_nan)](Float x) { return saturate(std::nearbyint(x)); });
      }
    });
  });
}

}  // namespace tcsim::sim
