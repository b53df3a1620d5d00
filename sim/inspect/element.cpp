#include "sim/inspect/element.h"

#include <fmt/format.h>

#include <charconv>

#include "base/array.h"
#include "ref/tma/tensor_map.h"

namespace tcsim::sim {
namespace {

/// A buffer's axes, the outermost first. Offsets are in bits.
struct Axes {
  u64 first = 0;
  std::vector<std::size_t> sizes;
  std::vector<u64> strides;
};

Axes dense_axes(const std::vector<std::size_t>& shape, u64 stride) {
  Axes axes{0, shape, std::vector<u64>(shape.size())};
  for (std::size_t axis = shape.size(); axis-- > 0; stride *= shape[axis])
    axes.strides[axis] = stride;
  return axes;
}

/// The first tensor map of several dimensions that lies over a buffer.
const TensorMap* tensor_map_of(const Launch& launch, const Buffer& buffer) {
  const TensorMap* found = nullptr;
  const auto search = [&](const std::vector<Field>& fields) {
    for (const Field& field : fields) {
      const auto* map = std::get_if<TensorMap>(&field.value);
      if (found == nullptr && map != nullptr && map->address.buffer == buffer.name &&
          map->dims.size() > 1)
        found = map;
    }
  };
  for (const Argument& argument : launch.args) search(argument.fields);
  for (const Buffer& each : launch.buffers) search(each.fields);
  return found;
}

Axes axes_of(const Launch& launch, const Buffer& buffer) {
  const TensorMap* map = buffer.data.shape().size() == 1 ? tensor_map_of(launch, buffer) : nullptr;
  if (map == nullptr || map->strides.size() + 1 != map->dims.size())
    return dense_axes(buffer.data.shape(), 8 * buffer.data.dtype().size);
  Axes axes{8 * static_cast<u64>(map->address.offset), {map->dims.rbegin(), map->dims.rend()}, {}};
  for (const u64 bytes : map->strides) axes.strides.insert(axes.strides.begin(), 8 * bytes);
  axes.strides.push_back(ref::find_tensor_type(map->dtype).bits);
  return axes;
}

}  // namespace

Element Element::parse(std::string_view text, const Launch& launch) {
  const std::size_t open = text.rfind('[');
  std::string bare(text.substr(std::min(open, text.size())));
  std::erase(bare, ' ');
  if (!bare.ends_with(']')) bad_input("'{}' is no element, such as d[3,5]", text);
  // A name may have spaces in it, and even around it.
  std::string_view wanted = text.substr(0, open);
  auto buffer = std::ranges::find(launch.buffers, wanted, &Buffer::name);
  if (buffer == launch.buffers.end()) {
    wanted = wanted.substr(0, wanted.find_last_not_of(' ') + 1);
    wanted.remove_prefix(std::min(wanted.find_first_not_of(' '), wanted.size()));
    buffer = std::ranges::find(launch.buffers, wanted, &Buffer::name);
  }
  if (buffer == launch.buffers.end()) bad_input("the launch has no buffer '{}'", wanted);
  if (buffer->data.dtype().size > sizeof(u64))
    unsupported("the elements of '{}' are over 8 bytes", buffer->name);
  const std::vector<std::string_view> numbers =
      split(std::string_view(bare).substr(1, bare.size() - 2), ',');
  const u64 bits = 8 * buffer->data.dtype().size;
  const Axes axes =
      numbers.size() == 1 ? dense_axes({buffer->data.size()}, bits) : axes_of(launch, *buffer);
  u64 offset = axes.first;
  for (std::size_t axis = 0; axis < numbers.size(); ++axis) {
    std::size_t number = 0;
    const auto [rest, error] = std::from_chars(numbers[axis].begin(), numbers[axis].end(), number);
    if (numbers.size() != axes.sizes.size() || error != std::errc{} ||
        rest != numbers[axis].end() || number >= axes.sizes[axis] ||
        (offset += number * axes.strides[axis]) / bits >= buffer->data.size()) {
      bad_input("'{}' is not within {}, whose shape is {}", text, buffer->name,
                list_text(axes_of(launch, *buffer).sizes));
    }
  }
  return {static_cast<std::size_t>(buffer - launch.buffers.begin()), offset / bits};
}

std::string Element::name(const Launch& launch) const {
  const Buffer& owner = launch.buffers[buffer];
  const Axes axes = axes_of(launch, owner);
  u64 rest = 8 * index * owner.data.dtype().size - axes.first;
  std::vector<u64> place;
  for (std::size_t axis = 0; axis < axes.sizes.size(); ++axis) {
    const u64 stride = axes.sizes[axis] == 1 ? 0 : axes.strides[axis];
    place.push_back(stride == 0 ? 0 : std::exchange(rest, rest % stride) / stride);
    // An element outside a tensor map has only its place in the buffer.
    if (place.back() >= axes.sizes[axis]) return fmt::format("{}[{}]", owner.name, index);
  }
  return fmt::format("{}[{}]", owner.name, fmt::join(place, ","));
}

}  // namespace tcsim::sim
