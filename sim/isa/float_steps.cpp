#include "sim/isa/float_steps.h"

#include "sim/isa/host_float.h"
#include "sim/isa/lanewise.h"

namespace tcsim::sim {
namespace {

/// The bits of the host's float or double.
template <class Word>
struct Host {
  using Float = std::conditional_t<sizeof(Word) == 4, float, double>;
  using Signed = std::make_signed_t<Word>;
  static constexpr ref::FormatInfo kInfo = ref::info(sizeof(Word) == 4 ? Format::f32 : Format::f64);
  static constexpr Word kSign = kInfo.sign_bit();
  static constexpr Word kInfinity = kInfo.largest_finite() + 1;
  static constexpr Word kQuiet = Word{1} << (kInfo.fraction_bits - 1);

  static Float value(Word bits) { return std::bit_cast<Float>(bits); }
  static Word bits(Float x) { return std::bit_cast<Word>(x); }
  /// Compares two words with no top bit. AVX2 has only the signed comparison.
  static bool below(Word a, Word b) { return static_cast<Signed>(a) < static_cast<Signed>(b); }
  static Word all_if(bool condition) { return 0 - static_cast<Word>(condition); }
};

/// Whether a rounding takes a number away from zero, as a mask for each sign.
template <class Word>
struct Direction {
  explicit Direction(Rounding rounding)
      : nearest(Host<Word>::all_if(rounding == Rounding::nearest_even)),
        if_positive(Host<Word>::all_if(rounding == Rounding::up)),
        if_negative(Host<Word>::all_if(rounding == Rounding::down)) {}

  Word away(bool is_negative) const { return choose(is_negative, if_negative, if_positive); }

  Word nearest;
  Word if_positive;
  Word if_negative;
};

class Widen {
 public:
  Widen(const FloatRules& rules, int shift)
      : shift_(shift),
        magnitude_(rules.info().magnitude_mask()),
        sign_(rules.info().sign_bit()),
        to_sign_(32 - rules.info().bits),
        to_fraction_(23 - rules.info().fraction_bits),
        rebias_((127 - rules.info().bias()) << 23),
        first_special_(static_cast<s32>(rules.info().largest_finite() + 1)),
        special_(rules.info().specials == ref::Specials::ieee ? 0x7f80'0000 : 0x7fc0'0000),
        flushed_nan_(rules.ftz ? host::kNan : 0) {
    const ref::FormatInfo& info = rules.info();
    // A subnormal with the exponent of f32 needs no scaling.
    if (rules.ftz || rebias_ != 0 || !info.has_subnormals())
      first_normal_ = 1 << info.fraction_bits;
    if (!rules.ftz && rebias_ != 0)
      unit_ = std::ldexp(1.0F, info.min_exponent() - info.fraction_bits);
    if (!info.has_subnormals()) least_ = 0x0040'0000;
  }

  u32 operator()(u32 word) const {
    const auto magnitude = static_cast<s32>(word >> shift_ & magnitude_);
    const u32 moved = static_cast<u32>(magnitude) << to_fraction_;
    const u32 subnormal = host::raw(static_cast<float>(magnitude) * unit_) | least_;
    const u32 bits = (word >> shift_ & sign_) << to_sign_ |
                     choose(magnitude >= first_special_, moved | special_,
                            choose(magnitude < first_normal_, subnormal, moved + rebias_));
    return choose(host::is_nan(bits & flushed_nan_), flushed_nan_, bits);
  }

 private:
  u32 shift_, magnitude_, sign_, to_sign_, to_fraction_, rebias_;
  s32 first_special_;
  u32 special_, flushed_nan_;
  s32 first_normal_ = 0;
  float unit_ = 0;
  u32 least_ = 0;
};

/// Rounds an f32 to a format of at most 32 bits, under any rules.
class Narrow {
  using From = Host<u32>;

 public:
  explicit Narrow(const Narrowing& how) : direction_(how.rules.rounding) {
    const FloatRules& rules = how.rules;
    const ref::FormatInfo& to = rules.info();
    dropped_ = 23 - to.fraction_bits;
    least_exponent_ = 127 + to.min_exponent();
    tiny_below_ = rules.ftz ? least_exponent_ << 23 : 0;
    largest_ = rules.sat ? to.one() : to.largest_finite();
    may_overflow_ = !rules.sat && !how.is_finite && to.specials != ref::Specials::none ? 1 : 0;
    padding_ = to.padding;
    sign_ = to.sign_bit();
    zeroes_negatives_ = From::all_if(rules.sat || rules.relu);
    payload_ = how.keeps_payload ? to.sign_bit() | low_bits(to.fraction_bits) : 0;
    nan_ = rules.sat           ? 0
           : how.keeps_payload ? (largest_ + 1) | 1U << (to.fraction_bits - 1)
                               : to.canonical_nan();
  }

  u32 operator()(u32 bits) const {
    const u32 magnitude = bits & ~From::kSign;
    const u32 is_negative = From::all_if(bits != magnitude);
    const u32 away = direction_.away(bits != magnitude);
    const auto increment = [&](u32 value, u32 shift) {
      const u32 lost = (1U << shift) - 1;
      return (direction_.nearest & (lost + (value >> shift & 1)) >> 1) | (away & lost);
    };
    // Below the format's normal range, the significand loses one more bit for each binade.
    const u32 base = std::min(std::max(magnitude >> 23, 1U), least_exponent_);
    const u32 value = magnitude - ((base - 1) << 23);
    const u32 shift = std::min(dropped_ + least_exponent_ - base, 25U);
    const u32 is_tiny = From::all_if(magnitude + increment(magnitude, dropped_) < tiny_below_);
    const u32 rounded = (value + increment(value, shift)) >> shift & ~is_tiny;

    const u32 is_infinite = From::all_if(magnitude == From::kInfinity);
    const u32 beyond = (direction_.nearest | away | is_infinite) & may_overflow_;
    const u32 number = std::min(rounded | is_infinite, largest_ + beyond) << padding_;
    const u32 sign = is_negative & sign_;
    const u32 nan = nan_ | ((sign | (magnitude - From::kInfinity) >> dropped_) & payload_);
    return choose(host::is_nan(bits), nan, (sign | number) & ~(zeroes_negatives_ & is_negative));
  }

 private:
  Direction<u32> direction_;
  u32 dropped_, least_exponent_, tiny_below_, largest_, may_overflow_, padding_;
  u32 sign_, zeroes_negatives_, payload_, nan_;
};

/// Narrow for the commonest rules, in a third of the operations: to nearest, with no modifier but
/// .satfinite, and to a format with a smaller range than f32.
class NarrowToNearest {
 public:
  static bool takes(const Narrowing& how) {
    const FloatRules& rules = how.rules;
    return rules.rounding == Rounding::nearest_even && !rules.ftz && !rules.sat && !rules.relu &&
           !how.keeps_payload && rules.info().exponent_bits < 8;
  }

  explicit NarrowToNearest(const Narrowing& how) {
    const ref::FormatInfo& to = how.rules.info();
    dropped_ = 23 - to.fraction_bits;
    least_normal_ = (127 + to.min_exponent()) << 23;
    offset_ = (1U << (dropped_ - 1)) - 1 - ((127 - to.bias()) << 23);
    aligner_ = least_normal_ + (dropped_ << 23);
    most_ = to.largest_finite() + (how.is_finite || to.specials == ref::Specials::none ? 0 : 1);
    to_sign_ = 32 - to.bits;
    nan_ = to.canonical_nan();
  }

  u32 operator()(u32 bits) const {
    const u32 magnitude = bits & ~host::kSign;
    // The addition rounds a subnormal to the format's last place.
    const u32 subnormal = host::raw(host::value(magnitude) + host::value(aligner_)) - aligner_;
    const u32 normal = (magnitude + offset_ + (magnitude >> dropped_ & 1)) >> dropped_;
    const u32 rounded =
        choose(Host<u32>::below(magnitude, least_normal_), subnormal, std::min(normal, most_));
    return choose(host::is_nan(bits), nan_, rounded | (bits ^ magnitude) >> to_sign_);
  }

 private:
  u32 dropped_, least_normal_, offset_, aligner_, most_, to_sign_, nan_;
};

/// ue8m0 has the exponents of f32, and 2^-127 in place of zero.
struct NarrowToPower {
  u32 operator()(u32 bits) const {
    const u32 magnitude = bits & ~host::kSign;
    const u32 power =
        choose(Host<u32>::below(0x0040'0000, magnitude), (magnitude + increment) >> 23, 0U);
    return choose(host::is_nan(bits), 0xffU, std::min(power, most));
  }

  u32 increment;
  u32 most;
};

/// Calls `use` with the function that rounds an f32.
template <class Use>
void with_narrowing(const Narrowing& how, Use use) {
  if (how.rules.format == Format::ue8m0)
    return use(NarrowToPower{how.rules.rounding == Rounding::up ? 0x7f'ffffU : 0,
                             how.is_finite ? 0xfeU : 0xff});
  NarrowToNearest::takes(how) ? use(NarrowToNearest(how)) : use(Narrow(how));
}

/// Rounds an f64 to an f32 as the rules say or, if those are for a narrower format, to odd.
Slot emit_as_f32(Body& d, Wide value, const FloatRules& rules) {
  if (!value.is_f64) return value.slot;
  const bool is_last = rules.format == Format::f32;
  const auto round = [direction = Direction<u32>(is_last ? rules.rounding : Rounding::toward_zero),
                      odd = is_last ? 0U : 1U](double x) {
    const auto nearest = static_cast<float>(x);
    const u32 cut = host::raw(nearest) - static_cast<u32>(std::abs(double{nearest}) > std::abs(x));
    const auto lost = static_cast<u32>(std::abs(nearest - x) > 0);
    const u32 directed = (cut + (lost & direction.away(cut >= host::kSign))) | (lost & odd);
    return host::value((host::raw(nearest) & direction.nearest) | (directed & ~direction.nearest));
  };
  const Slot narrow = d.temporary(1);
  if (is_last && rules.ftz) {
    map_slots<float, double>(d, narrow, {value.slot},
                             [round](double x) { return host::flush(round(x), round(2 * x)); });
  } else {
    map_slots<float, double>(d, narrow, {value.slot}, round);
  }
  return narrow;
}

template <class Word>
struct Integral {
  using From = Host<Word>;

  Word operator()(Word bits) const {
    constexpr auto kLeastWhole = static_cast<typename From::Float>(From::kQuiet << 1);
    const Word magnitude = bits & ~From::kSign;
    const auto x = From::value(magnitude);
    const auto nearest = (x + kLeastWhole) - kLeastWhole;
    const Word away = direction.away(bits != magnitude);
    const auto one_if = [](Word mask) { return From::value(From::bits(1) & mask); };
    const auto whole = nearest + one_if(away & From::all_if(nearest < x)) -
                       one_if(~(away | direction.nearest) & From::all_if(nearest > x));
    const Word quiet = From::kQuiet & From::all_if(From::below(From::kInfinity, magnitude));
    return choose(x < kLeastWhole, From::bits(whole) | (bits & From::kSign), bits | quiet);
  }

  Direction<Word> direction;
};

/// The low word of a whole number below 2^51 in magnitude.
u32 low_word_of(double whole) { return static_cast<u32>(std::bit_cast<u64>(whole + 0x1.8p52)); }

/// A word as a number. `flip` is its top bit if it is unsigned, and otherwise 0.
double number_of(u32 word, u32 flip, double offset) {
  return static_cast<s32>(word ^ flip) + offset;
}

double clamped(double x, double least, double most) {
  return std::bit_cast<double>(
      choose(x > least, choose(x < most, std::bit_cast<u64>(x), std::bit_cast<u64>(most)),
             std::bit_cast<u64>(least)));
}

}  // namespace

Wide emit_widened(Body& d, const FloatRules& rules, Slot source, int shift) {
  if (rules.format == Format::f64) return {source, true};
  if (rules.format == Format::f32 && !rules.ftz) return {source};
  const Slot wide = d.temporary(1);
  map_slots<u32, u32>(d, wide, {source}, Widen(rules, shift));
  return {wide};
}

Wide emit_as_f64(Body& d, Wide value) {
  if (value.is_f64) return value;
  const Slot wide = d.temporary(2);
  map_slots<double, float>(d, wide, {value.slot}, [](float x) { return x; });
  return {wide, true};
}

Wide emit_from_integer(Body& d, Type type, Slot source, bool to_odd) {
  const u32 flip = type.is_signed() ? 0 : host::kSign;
  const double offset = flip;
  const u32 unused = 32 - std::min(type.bits, 32);
  if (type.bits <= 16) {
    const Slot wide = d.temporary(1);
    const u32 mask = type.is_signed() ? ~0U : ~0U >> unused;
    map_slots<float, u32>(d, wide, {source}, [=](u32 x) {
      return static_cast<float>(static_cast<s32>((static_cast<s32>(x << unused) >> unused) & mask));
    });
    return {wide};
  }
  const Slot wide = d.temporary(2);
  if (type.bits == 32) {
    map_slots<double, u32>(d, wide, {source}, [=](u32 x) { return number_of(x, flip, offset); });
    return {wide, true};
  }
  map_slots<u64, WordPair>(d, wide, {source}, [=, odd = Host<u64>::all_if(to_odd)](WordPair x) {
    const double high = number_of(x.high, flip, offset) * 0x1p32;
    const double low = number_of(x.low, host::kSign, 0x1p31);
    return (host::sum_to_odd(high, low) & odd) | (std::bit_cast<u64>(high + low) & ~odd);
  });
  return {wide, true};
}

Wide emit_integral(Body& d, Wide value, Rounding rounding) {
  const Slot whole = d.temporary(2);
  with_word(value.is_f64 ? kB64 : kB32, [&]<class T>(T) {
    map_slots<T, T>(d, whole, {value.slot}, Integral<T>{Direction<T>(rounding)});
  });
  return {whole, value.is_f64};
}

void emit_rounded(Body& d, const Narrowing& how, Slot result, Wide value) {
  if (how.rules.format != Format::f64) {
    const Slot single = emit_as_f32(d, value, how.rules);
    if (how.rules.format == Format::f32 && !how.rules.sat && !how.keeps_payload &&
        (value.is_f64 || !how.rules.ftz))
      return map_slots<u32, float>(d, result, {single}, [](float x) { return host::bits(x); });
    return with_narrowing(how,
                          [&](auto narrow) { map_slots<u32, u32>(d, result, {single}, narrow); });
  }
  value = emit_as_f64(d, value);
  if (!how.rules.sat) return emit_copy(d, result, value.slot, 2);
  map_slots<double, double>(d, result, {value.slot}, [](double x) { return clamped(x, 0, 1); });
}

void emit_rounded_pair(Body& d, const Narrowing& how, Slot result, std::array<Wide, 2> low_and_high,
                       int room) {
  const std::array parts{emit_as_f32(d, low_and_high[0], how.rules),
                         emit_as_f32(d, low_and_high[1], how.rules)};
  with_narrowing(how, [&](auto narrow) {
    map_slots<u32, u32, u32>(d, result, parts,
                             [=](u32 low, u32 high) { return narrow(high) << room | narrow(low); });
  });
}

void emit_to_integer(Body& d, Type type, Slot result, Wide value, Rounding rounding, u64 for_nan) {
  const double beyond = std::ldexp(1.0, type.bits - (type.is_signed() ? 1 : 0));
  const double least = type.is_signed() ? -beyond : 0;
  const auto nan = static_cast<u64>(extend(for_nan, type.bits, type.is_signed()));
  if (!value.is_f64 && type.bits <= 32 && (type.bits < 32 || type.is_signed())) {
    // The host's conversion rounds toward zero.
    if (rounding != Rounding::toward_zero) value = emit_integral(d, value, rounding);
    return map_slots<u32, float>(
        d, result, {value.slot},
        [low = static_cast<float>(least), high = static_cast<float>(beyond),
         most = static_cast<u32>(beyond - 1)](float x) {
          const float within =
              host::value(choose(x < high, choose(x > low, host::raw(x), host::raw(low)), 0U));
          return choose(x >= high, most, static_cast<u32>(static_cast<s32>(within)));
        });
  }
  const Slot whole = emit_as_f64(d, emit_integral(d, value, rounding)).slot;
  if (type.bits <= 32) {
    return map_slots<u32, double>(d, result, {whole}, [=](double x) {
      return choose(std::isnan(x), static_cast<u32>(nan),
                    low_word_of(clamped(x, least, beyond - 1)));
    });
  }
  const u64 most = low_bits(type.is_signed() ? 63 : 64);
  map_slots<u64, double>(d, result, {whole}, [=](double x) {
    const double within = clamped(x, least, beyond);
    const double high = (within * 0x1p-32 + 0x1.8p52) - 0x1.8p52;
    const u64 low =
        std::bit_cast<u64>(within - high * 0x1p32 + 0x1.8p52) - std::bit_cast<u64>(0x1.8p52);
    return choose(std::isnan(x), nan,
                  choose(x >= beyond, most, (u64{low_word_of(high)} << 32) + low));
  });
}

}  // namespace tcsim::sim
