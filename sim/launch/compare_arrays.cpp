#include "sim/launch/compare_arrays.h"

#include <cmath>

#include "base/array.h"
#include "sim/launch/compare.h"
#include "sim/launch/element_type.h"

namespace tcsim::sim {
namespace {

double value_at(const Buffer& buffer, std::size_t index) {
  return ElementType::of(buffer).value(element_bits(buffer.data, index));
}

std::size_t count_equal_values(const Buffer& one, const Buffer& other) {
  std::size_t equal = 0;
  for (std::size_t i = 0; i < one.data.size(); ++i) {
    const double x = value_at(one, i);
    const double y = value_at(other, i);
    equal += (std::isnan(x) ? std::isnan(y) : x == y && std::signbit(x) == std::signbit(y)) ? 1 : 0;
  }
  return equal;
}

Array rounded(const Buffer& buffer, DType dtype, Format format) {
  Array result(dtype, buffer.data.shape());
  for (std::size_t i = 0; i < result.size(); ++i) {
    const u64 bits = encode(format, value_at(buffer, i));
    std::memcpy(&result.bytes()[i * dtype.size], &bits, dtype.size);
  }
  return result;
}

/// Dimensions of size 1 are ignored. A flat array fits any shape: `run --out` writes flat buffers.
bool shapes_agree(std::vector<std::size_t> one, std::vector<std::size_t> other) {
  if (one.size() <= 1 || other.size() <= 1) return true;
  std::erase(one, 1);
  std::erase(other, 1);
  return one == other;
}

/// Rounds both arrays to the narrower float type before it looks for a pattern, because a
/// transposed or scaled result matches its reference only up to that rounding.
std::string describe_rounded(const Buffer& expected, const Buffer& actual, const std::string& name,
                             std::span<const Buffer> factors) {
  const ElementType type =
      ElementType::of(expected.data.dtype().size < actual.data.dtype().size ? expected : actual);
  const Format format = type.float_format().value_or(Format::f64);
  const auto mismatch = compare(name, rounded(expected, type.dtype, format),
                                rounded(actual, type.dtype, format), factors, type.format);
  return fmt::format("once both are rounded to {}{}", type.name(),
                     mismatch ? ":\n" + to_text(*mismatch) : ", all are equal\n");
}

}  // namespace

bool holds_raw_bits(const Buffer& buffer) {
  return !buffer.format && one_of(buffer.data.dtype().kind, {'u', 'V'});
}

Comparison compare_arrays(Buffer expected, Buffer actual, std::span<const Buffer> factors) {
  const ElementType one = ElementType::of(expected);
  const ElementType other = ElementType::of(actual);
  const std::size_t count = expected.data.size();
  const std::string name = std::filesystem::path(actual.name).stem();
  const std::string both = fmt::format("{} is {} {}, but {} is {} {}", expected.name, one.name(),
                                       list_text(expected.data.shape()), actual.name, other.name(),
                                       list_text(actual.data.shape()));
  const bool by_bits = one == other || holds_raw_bits(expected) || holds_raw_bits(actual);
  if (count != actual.data.size()) bad_input("{}", both);
  if (by_bits && one.dtype.size != other.dtype.size)
    bad_input("{}; say which type the raw bits are, as with --as e4m3", both);
  if (!by_bits && std::max(one.dtype.size, other.dtype.size) > sizeof(u64)) bad_input("{}", both);
  if (!shapes_agree(expected.data.shape(), actual.data.shape()))
    return {false, fmt::format("the shapes differ: {}\n", both)};

  std::string text = one == other
                         ? ""
                         : fmt::format("the types differ: {} is {}, but {} is {}\n", expected.name,
                                       one.name(), actual.name, other.name());
  if (!by_bits) {
    const std::size_t equal = count_equal_values(expected, actual);
    text += fmt::format("{} of the {} elements have the same value\n", equal, count);
    if (!one.is_float() || !other.is_float()) return {false, text};
    if (equal != count) text += describe_rounded(expected, actual, name, factors);
    return {equal == count, text};
  }
  if (holds_raw_bits(expected) && (other.is_float() || other.dtype.kind == 'i'))
    reinterpret(expected, other.name());
  const auto mismatch = compare(name, expected.data, actual.data, factors, expected.format);
  return {!mismatch,
          text + (mismatch ? to_text(*mismatch)
                           : fmt::format("all {} elements have the same bits\n", count))};
}

}  // namespace tcsim::sim
