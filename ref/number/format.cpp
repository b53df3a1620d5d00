#include "ref/number/format.h"

#include <cmath>

#include "ref/number/real.h"

namespace tcsim {

std::optional<Format> ref::find_format(std::string_view name) {
  for (std::size_t i = 0; i < kFormats.size(); ++i) {
    if (kFormats[i].name == name) return static_cast<Format>(i);
  }
  return std::nullopt;
}

std::string_view name(Format format) { return ref::info(format).name; }

int bit_width(Format format) { return ref::info(format).bits; }

double decode(Format format, std::uint64_t bits) {
  if (!ref::info(format).is_float()) return static_cast<double>(ref::integer_value(format, bits));
  return std::bit_cast<double>(ref::convert(format, Format::f64, bits));
}

std::uint64_t encode(Format format, double value) {
  const ref::FormatInfo& to = ref::info(format);
  if ((std::isnan(value) && to.specials == ref::Specials::none) || (value < 0 && !to.is_signed)) {
    bad_input("{} cannot hold {}", to.name, value);
  }
  const ref::Real real = ref::unpack(Format::f64, std::bit_cast<u64>(value));
  if (to.is_sign_magnitude()) {
    const ref::Real size = ref::unpack(Format::f64, std::bit_cast<u64>(std::abs(value)));
    return ref::to_integer(size, ref::Rounding::nearest_even, to.fraction_bits, false) |
           (value < 0 ? to.sign_bit() : 0);
  }
  if (!to.is_float()) {
    return ref::to_integer(real, ref::Rounding::nearest_even, to.bits, to.is_signed) &
           low_bits(to.bits);
  }
  return ref::pack(
      format, real, ref::Rounding::nearest_even,
      to.specials == ref::Specials::ieee ? ref::Overflow::ieee : ref::Overflow::saturate);
}

}  // namespace tcsim
