#include "sim/inspect/array_view.h"

#include <fmt/format.h>

#include "ref/number/elements.h"

namespace tcsim::sim {
namespace {

/// The place that is some bits after another.
Place shifted(Place place, int bits) {
  const int unit = place.in_register ? 32 : 8;
  place.at += (place.bit + bits) / unit;
  place.bit = (place.bit + bits) % unit;
  return place;
}

std::string subscript_text(const ArrayView::Subscript& subscript) {
  const auto bound = [](std::optional<std::size_t> at) { return at ? std::to_string(*at) : ""; };
  return bound(subscript.first) + (subscript.is_range ? ':' + bound(subscript.end) : "");
}

}  // namespace

std::optional<NumberType> NumberType::find(std::string_view name) {
  for (const int bits : {8, 16, 32, 64}) {
    if (name == fmt::format("b{}", bits)) return raw(bits);
    if (name == fmt::format("u{}", bits)) return NumberType{Kind::unsigned_integer, bits};
    if (name == fmt::format("s{}", bits)) return NumberType{Kind::signed_integer, bits};
  }
  const std::optional<Format> format = ref::find_format(name);
  return format ? std::optional(of(*format)) : std::nullopt;
}

std::string NumberType::name() const {
  if (kind == Kind::formatted) return std::string(tcsim::name(format));
  return fmt::format("{}{}", "bus"[static_cast<int>(kind)], bits);
}

std::string NumberType::text(u64 value) const {
  switch (kind) {
    case Kind::hexadecimal:
      return fmt::format("{:#0{}x}", value, 2 + ceil_div(bits, 4));
    case Kind::unsigned_integer:
      return std::to_string(value);
    case Kind::signed_integer:
      return std::to_string(extend(value, bits, true));
    default:
      const double number = decode(format, value);
      if (format == Format::f64 || format == Format::s32) return fmt::format("{}", number);
      return bits > 16 ? fmt::format("{}", static_cast<float>(number))
                       : fmt::format("{:.5g}", number);
  }
}

ArrayView ArrayView::of(std::string name, NumberType type, std::vector<Axis> axes,
                        std::vector<Element> elements) {
  return {std::move(name), type, std::move(axes),
          [all = std::make_shared<const std::vector<Element>>(std::move(elements))](
              std::size_t index) { return (*all)[index]; }};
}

std::size_t ArrayView::size() const {
  std::size_t count = 1;
  for (const Axis& axis : axes) count *= axis.size;
  return count;
}

std::string ArrayView::type_and_shape() const {
  std::vector<std::size_t> shape(axes.size());
  std::ranges::transform(axes, shape.begin(), &Axis::size);
  return fmt::format("{}[{}]", type.name(), fmt::join(shape, ","));
}

ArrayView ArrayView::select(std::span<const Subscript> subscripts) const {
  ArrayView part = *this;
  std::vector<std::string> texts(subscripts.size());
  std::ranges::transform(subscripts, texts.begin(), subscript_text);
  part.name += fmt::format("[{}]", fmt::join(texts, ","));
  if (subscripts.size() > axes.size())
    bad_input("{} has too many indices for {}", part.name, type_and_shape());
  part.axes.clear();
  part.is_by_lane &= subscripts.empty() || subscripts[0].is_range;
  std::vector<std::pair<std::size_t, std::size_t>> kept;  // The size and stride of each axis.
  std::size_t start = 0;
  std::size_t stride = size();
  for (std::size_t i = 0; i < axes.size(); ++i) {
    const Axis& axis = axes[i];
    const Subscript given = i < subscripts.size() ? subscripts[i] : Subscript{{}, {}, true};
    const std::size_t first = given.first.value_or(axis.first);
    const std::size_t end = given.is_range ? given.end.value_or(axis.first + axis.size) : first + 1;
    if (first < axis.first || first >= end || end > axis.first + axis.size)
      bad_input("{} is not within {}, whose axis {} has the indices {}:{}", part.name, name, i,
                axis.first, axis.first + axis.size);
    stride /= axis.size;
    start += (first - axis.first) * stride;
    if (!given.is_range) continue;
    part.axes.push_back({end - first, first});
    kept.emplace(kept.begin(), end - first, stride);
  }
  part.at = [whole = at, kept, start](std::size_t index) {
    std::size_t offset = start;
    for (const auto& [count, step] : kept)
      offset += std::exchange(index, index / count) % count * step;
    return whole(offset);
  };
  return part;
}

ArrayView ArrayView::as(NumberType other) const {
  ArrayView view = *this;
  view.type = other;
  const int from = type.bits;
  const int to = other.bits;
  if (from == to) return view;
  if (axes.size() == (is_by_lane ? 1 : 0)) view.axes.push_back({1});
  Axis& last = view.axes.back();
  if (std::max(from, to) % std::min(from, to) != 0 || last.size * from % to != 0)
    bad_input("{} is {}, which does not divide into {}", name, type_and_shape(), other.name());
  last = {last.size * from / to, last.first * from / to};
  view.at = [whole = at, from, to](std::size_t index) {
    Element element = whole(index * to / from);
    const auto offset = static_cast<int>(index * to % from);
    for (int i = 1; i < to / from; ++i)
      element.bits |= whole(index * to / from + i).bits << i * from;
    element.bits = bit_field(element.bits, offset, to);
    if (element.place) element.place = shifted(*element.place, offset);
    return element;
  };
  return view;
}

Array ArrayView::to_array() const {
  const bool is_formatted = type.kind == NumberType::Kind::formatted;
  const bool is_signed = type.kind == NumberType::Kind::signed_integer;
  const DType dtype = is_formatted ? DType::of<double>()
                                   : DType{is_signed ? 'i' : 'u',
                                           std::bit_ceil(ceil_div<std::size_t>(type.bits, 8))};
  std::vector<std::size_t> shape(axes.size());
  std::ranges::transform(axes, shape.begin(), &Axis::size);
  Array array(dtype, shape);
  for (std::size_t i = 0; i < array.size(); ++i) {
    const u64 bits = at(i).bits;
    const u64 word = is_formatted ? std::bit_cast<u64>(decode(type.format, bits)) : bits;
    std::memcpy(&array.bytes()[i * dtype.size], &word, dtype.size);
  }
  return array;
}

}  // namespace tcsim::sim
