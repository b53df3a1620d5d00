#include "ref/number/elements.h"

#include <cmath>

#include "ref/number/real.h"

namespace tcsim::ref {

std::optional<Format> float_format(DType dtype) {
  if (dtype == DType{'f', 2}) return Format::f16;
  if (dtype == DType{'f', 4}) return Format::f32;
  if (dtype == DType{'f', 8}) return Format::f64;
  return std::nullopt;
}

std::optional<Format> ml_dtypes_format(DType dtype) {
  if (dtype == DType{'V', 2}) return Format::bf16;
  if (dtype == DType{'f', 1}) return Format::e5m2;
  return std::nullopt;
}

double element_value(const Array& array, std::size_t index) {
  const u64 bits = element_bits(array, index);
  if (const auto format = float_format(array.dtype())) return decode(*format, bits);
  return array.dtype().kind == 'i'
             ? static_cast<double>(extend(bits, 8 * static_cast<int>(array.dtype().size), true))
             : static_cast<double>(bits);
}

Format format_named(std::string_view name) {
  if (const auto format = find_format(name)) return *format;
  bad_input("'{}' is not a format such as f16, bf16, tf32, e4m3 or s8", name);
}

u64 round_saturating(Format format, double value) {
  if (format == Format::f32 && !std::isnan(value))
    return std::bit_cast<u32>(static_cast<float>(value));
  if (!info(format).is_float()) return encode(format, value);
  return pack(format, unpack(Format::f64, std::bit_cast<u64>(value)), Rounding::nearest_even,
              info(format).bits <= 8 ? Overflow::saturate : Overflow::ieee);
}

}  // namespace tcsim::ref
