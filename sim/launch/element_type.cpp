#include "sim/launch/element_type.h"

#include <fmt/format.h>

#include <charconv>

#include "ref/number/elements.h"
#include "ref/number/format.h"

namespace tcsim::sim {
namespace {

std::vector<std::size_t> parse_shape(std::string_view text) {
  std::vector<std::size_t> shape;
  for (const std::string_view number :
       text.empty() ? std::vector<std::string_view>() : split(text, ',')) {
    const auto [end, error] = std::from_chars(number.begin(), number.end(), shape.emplace_back());
    if (error != std::errc{} || end != number.end()) bad_input("'{}' is not a size", number);
  }
  return shape;
}

Array with_type(const Array& array, DType dtype, const std::vector<std::size_t>& shape) {
  Array result(dtype, shape);
  std::ranges::copy(array.bytes(), result.bytes().begin());
  return result;
}

}  // namespace

std::optional<ElementType> ElementType::of(Format format) {
  const ref::FormatInfo& info = ref::info(format);
  const auto bytes = static_cast<std::size_t>(info.bits / 8);
  if (bytes == 0) return std::nullopt;
  if (!info.is_float()) return ElementType{{info.is_signed ? 'i' : 'u', bytes}};
  if (bytes >= 4 || format == Format::f16) return ElementType{{'f', bytes}};
  return ElementType{{'u', bytes}, format};
}

ElementType ElementType::parse(std::string_view name) {
  constexpr std::array<std::pair<std::string_view, Format>, 4> kAliases{
      {{"bfloat16", Format::bf16},
       {"float8_e4m3fn", Format::e4m3},
       {"float8_e5m2", Format::e5m2},
       {"float8_e8m0fnu", Format::ue8m0}}};
  std::optional<Format> format = ref::find_format(name);
  for (const auto& [alias, meant] : kAliases) format = alias == name ? meant : format;
  if (const auto type = format ? of(*format) : std::nullopt) return *type;
  for (const std::size_t size : {1, 2, 4, 8}) {
    for (const char kind : {'i', 'u', 'f'}) {
      const bool is_named = name == tcsim::name(DType{kind, size}) ||
                            name == fmt::format("{}{}", kind == 'i' ? 's' : kind, 8 * size);
      if (is_named && (kind != 'f' || size > 1)) return {{kind, size}};
    }
  }
  bad_input(
      "'{}' is not one of the types f64, f32, f16, bf16, e5m2, e4m3, ue8m0, ue4m3, s8 to s64 and "
      "u8 to u64",
      name);
}

std::string ElementType::name() const {
  return format ? std::string(tcsim::name(*format)) : tcsim::name(dtype);
}

std::optional<Format> ElementType::float_format() const {
  return format ? format : ref::float_format(dtype);
}

double ElementType::value(u64 bits) const {
  if (const auto which = float_format()) return decode(*which, bits);
  return dtype.kind == 'i'
             ? static_cast<double>(extend(bits, 8 * static_cast<int>(dtype.size), true))
             : static_cast<double>(bits);
}

void reinterpret(Buffer& buffer, std::string_view type_and_shape) {
  std::string text(type_and_shape);
  std::erase(text, ' ');
  const std::size_t open = text.find('[');
  const ElementType type = ElementType::parse(text.substr(0, open));
  const std::size_t bytes = buffer.data.bytes().size();
  std::vector<std::size_t> shape = buffer.data.shape();
  if (open != std::string::npos) {
    if (!text.ends_with(']'))
      bad_input("'{}' is not a type and shape, such as bf16[128,256]", text);
    shape = parse_shape(std::string_view(text).substr(open + 1, text.size() - open - 2));
  } else if (const u64 row = shape.empty() ? 1 : shape.back() * buffer.data.dtype().size;
             !shape.empty() && row % type.dtype.size == 0) {
    shape.back() = row / type.dtype.size;
  } else {
    shape = {ceil_div(bytes, type.dtype.size)};
  }
  u128 needed = type.dtype.size;
  for (const std::size_t extent : shape) needed = std::min<u128>(needed * extent, ~u64{0});
  if (needed != bytes)
    bad_input("{} takes {} bytes, but '{}' has {}", text, static_cast<u64>(needed), buffer.name,
              bytes);
  if (type.dtype != buffer.data.dtype() || shape != buffer.data.shape())
    buffer.data = with_type(buffer.data, type.dtype, shape);
  if (buffer.expect && buffer.expect->bytes().size() == bytes)
    buffer.expect = with_type(*buffer.expect, type.dtype, shape);
  buffer.format = type.format;
}

std::string type_and_shape(const Buffer& buffer) {
  return fmt::format("{}[{}]", ElementType::of(buffer).name(), fmt::join(buffer.data.shape(), ","));
}

}  // namespace tcsim::sim
