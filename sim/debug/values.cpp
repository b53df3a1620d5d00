#include "sim/debug/values.h"

#include <fmt/format.h>

#include <charconv>

#include "sim/debug/machine_state.h"
#include "sim/debug/variables.h"
#include "sim/launch/element_type.h"

namespace tcsim::sim {
namespace {

using PlaceOf = std::function<Place(std::size_t)>;

/// A view that reads the machine as it is now.
ArrayView live_view(Debugger& debugger, std::string name, NumberType type,
                    std::vector<ArrayView::Axis> axes, PlaceOf place_of) {
  const StepEvent* step = debugger.machine();
  Cluster* cluster = step == nullptr ? nullptr : &step->warp.cluster();
  const Dispatch* dispatch = &debugger.launch().observed.replay().dispatch();
  return {std::move(name), type, std::move(axes),
          [=, place_of = std::move(place_of)](std::size_t index) {
            const Place place = place_of(index);
            return ArrayView::Element{place, read_bits(*dispatch, cluster, place, type.bits)};
          }};
}

/// Splits at the commas that are outside brackets.
std::vector<std::string_view> split_arguments(std::string_view text) {
  std::vector<std::string_view> parts;
  int depth = 0;
  for (std::size_t first = 0, at = 0; at <= text.size(); ++at) {
    const char c = at < text.size() ? text[at] : ',';
    depth += c == '[' ? 1 : c == ']' ? -1 : 0;
    if (c != ',' || (depth != 0 && at < text.size())) continue;
    parts.push_back(trimmed(text.substr(first, at - first)));
    first = at + 1;
  }
  return parts;
}

std::vector<ArrayView::Subscript> parse_subscripts(std::string_view text) {
  const auto bound = [](std::string_view digits) {
    return trimmed(digits).empty() ? std::nullopt : std::optional(parse_number(digits));
  };
  std::vector<ArrayView::Subscript> subscripts;
  for (const std::string_view part : split(text, ',')) {
    const std::size_t colon = part.find(':');
    subscripts.push_back(colon == std::string_view::npos
                             ? ArrayView::Subscript{parse_number(part), {}}
                             : ArrayView::Subscript{bound(part.substr(0, colon)),
                                                    bound(part.substr(colon + 1)), true});
  }
  return subscripts;
}

/// The arguments of shared() and desc(): an address or a descriptor, a type and shape, and an
/// option.
struct TileArguments {
  TileArguments(std::string_view text, std::string_view key, std::string_view example) {
    constexpr u64 kMostExtent = 1 << 18;
    const std::vector<std::string_view> parts = split_arguments(text);
    const std::size_t open = parts.size() < 2 ? 0 : parts[1].find('[');
    const auto found = parts.size() < 2 ? std::nullopt : NumberType::find(parts[1].substr(0, open));
    if (!found || open == std::string_view::npos || !parts[1].ends_with(']') || parts.size() > 3 ||
        (parts.size() == 3 && !parts[2].starts_with(key)))
      bad_input("a tile is written as {}", example);
    start = parts[0];
    type = *found;
    for (const std::string_view size :
         split(parts[1].substr(open + 1, parts[1].size() - open - 2), ',')) {
      axes.push_back({parse_number(size)});
      if (axes.back().size == 0 || axes.back().size > kMostExtent || axes.size() > 3)
        bad_input("{} is not the shape of a tile in shared memory", parts[1]);
    }
    if (parts.size() == 3) option = parts[2].substr(key.size());
  }

  std::string_view start;
  NumberType type;
  std::vector<ArrayView::Axis> axes;
  std::string_view option;
};

/// A view of the shared memory of the CTA in focus, given each element's address in bits.
ArrayView shared_view(Debugger& debugger, std::string name, const TileArguments& tile,
                      const std::function<u64(std::size_t)>& bit_address) {
  const Cta& cta = debugger.focus().cta();
  const u64 base = window_of(Space::shared) + cta.shared_base();
  ArrayView view =
      live_view(debugger, std::move(name), tile.type, tile.axes, [=](std::size_t index) {
        return Place::in_memory(base, static_cast<int>(bit_address(index)));
      });
  for (std::size_t index = 0; index < view.size(); ++index) {
    if (index >= 8 * cta.shared.size() ||
        bit_address(index) + tile.type.bits > 8 * cta.shared.size())
      bad_input("{} reaches past the CTA's shared memory, which ends at {:#x}", view.name,
                cta.shared.size());
  }
  return view;
}

ArrayView swizzled_tile(Debugger& debugger, std::string name, std::string_view arguments) {
  const TileArguments tile(arguments, "swizzle=", "shared(0x400, f16[64,64], swizzle=128)");
  const u64 span = tile.option.empty() ? 16 : parse_number(tile.option);
  if (!one_of(span, {16, 32, 64, 128}))
    bad_input("a swizzle has 32, 64 or 128 bytes, not {}", span);
  const u64 start = in_cta(evaluate_address(debugger, tile.start), 0);
  return shared_view(debugger, std::move(name), tile,
                     [=, bits = tile.type.bits](std::size_t index) {
                       const ref::Swizzle swizzle{static_cast<u32>(span)};
                       return u64{8} * swizzle(start + index * bits / 8) + index * bits % 8;
                     });
}

ArrayView described_tile(Debugger& debugger, std::string name, std::string_view arguments) {
  constexpr std::string_view kExample = "desc(%rd3, f16[64,16], major=mn)";
  const TileArguments tile(arguments, "major=", kExample);
  if (tile.axes.size() != 2 || !one_of(tile.option, {"", "k", "mn"}))
    bad_input("a tile is written as {}, with the shape [M or N, K]", kExample);
  const u64 bits = evaluate_address(debugger, tile.start);
  const Arch arch = debugger.launch().observed.program().arch;
  const ref::SharedOperand operand{arch == Arch::sm_90a
                                       ? ref::MatrixDescriptor::from_wgmma(bits)
                                       : ref::MatrixDescriptor::from_tcgen05(bits, arch),
                                   tile.option == "mn", tile.type.bits};
  return shared_view(debugger, std::move(name), tile,
                     [=, depth = tile.axes[1].size](std::size_t index) {
                       return operand.bit_address(static_cast<int>(index / depth),
                                                  static_cast<int>(index % depth));
                     });
}

ArrayView word_at(Debugger& debugger, std::string_view expression) {
  u64 address = evaluate_address(debugger, expression.substr(1));
  if (address < kWindowBytes || space_of(address) == Space::cluster_shared) {
    const Cta& cta = debugger.focus().cta();
    if (in_cta(address, 0) + sizeof(u32) > cta.shared.size())
      bad_input("{:#x} is past the CTA's shared memory, which ends at {:#x}", address,
                cta.shared.size());
    address = window_of(Space::shared) + in_cta(address, cta.rank);
  } else if (const Allocation* near =
                 debugger.launch().observed.replay().dispatch().memory.near(address);
             near == nullptr || !near->holds(address, 1)) {
    bad_input("{:#x} is in no buffer", address);
  }
  return live_view(debugger, std::string(expression), NumberType::raw(32), {},
                   [=](std::size_t) { return Place::in_memory(address); });
}

ArrayView tensor_memory(Debugger& debugger) {
  const Cta& cta = debugger.focus().cta();
  if (cta.tmem.contents().empty()) bad_input("the CTA has not allocated TMEM");
  const auto columns = static_cast<std::size_t>(cta.tmem.columns());
  return live_view(debugger, "tmem", NumberType::raw(32), {{ref::kTmemLanes}, {columns}},
                   [rank = cta.rank, columns](std::size_t index) {
                     return Place::in_memory(
                         cell_address(rank, index / columns * ref::kTmemColumns + index % columns));
                   });
}

NumberType number_type_of(const Buffer& buffer) {
  const ElementType type = ElementType::of(buffer);
  if (type.dtype.size > sizeof(u64))
    bad_input("the elements of '{}' are over 8 bytes", buffer.name);
  if (const auto format = type.float_format()) return NumberType::of(*format);
  return {type.dtype.kind == 'i' ? NumberType::Kind::signed_integer
                                 : NumberType::Kind::unsigned_integer,
          8 * static_cast<int>(type.dtype.size)};
}

std::optional<ArrayView> find_buffer(Debugger& debugger, std::string_view name) {
  const ObservedLaunch& launch = debugger.launch().observed;
  const std::vector<Buffer>& buffers = launch.launch().buffers;
  const auto buffer = std::ranges::find(buffers, name, &Buffer::name);
  if (buffer == buffers.end()) return std::nullopt;
  std::vector<ArrayView::Axis> axes;
  for (const std::size_t size : buffer->data.shape()) axes.push_back({size});
  return live_view(debugger, buffer->name, number_type_of(*buffer), axes,
                   [first = launch.address_of_buffer(buffer - buffers.begin()),
                    size = buffer->data.dtype().size](std::size_t index) {
                     return Place::in_memory(first + index * size);
                   });
}

std::optional<ArrayView> find_operand(Debugger& debugger, std::string_view name) {
  const bool is_operand = one_of(name, {"SFA", "SFB", "metadata", "tile"}) ||
                          name.starts_with("operand") ||
                          (one_of(name.substr(0, 1), {"A", "B", "C", "D"}) &&
                           one_of(name.substr(1), {"", "1", "2", "3"}));
  if (!is_operand || !debugger.time()) return std::nullopt;
  const Operands& operands = debugger.operands();
  for (const auto* views : {&operands.matrices, &operands.registers}) {
    if (const auto found = std::ranges::find(*views, name, &ArrayView::name); found != views->end())
      return *found;
  }
  return std::nullopt;
}

std::optional<ArrayView> find_variable(Debugger& debugger, std::string_view name) {
  if (!debugger.time()) return std::nullopt;
  for (SourceVariable& variable : variables_in_scope(debugger)) {
    if (variable.name != name) continue;
    if (!variable.view) bad_input("{} is optimised out here", name);
    return std::move(variable.view);
  }
  return std::nullopt;
}

ArrayView named_view(Debugger& debugger, std::string_view name, bool is_subscripted) {
  const bool is_buffer = name.starts_with("::");
  std::optional<ArrayView> view =
      is_buffer ? find_buffer(debugger, name.substr(2)) : find_operand(debugger, name);
  if (view && is_buffer) view->name = name;
  // A pointer parameter has the name of its buffer, and a subscript means the buffer.
  if (!view && is_subscripted) view = find_buffer(debugger, name);
  if (!view) view = find_variable(debugger, name);
  if (!view) view = find_buffer(debugger, name);
  if (!view && (debugger.time() || name.starts_with('%'))) view = find_register(debugger, name);
  if (view) return *std::move(view);
  if (name == "tmem") return tensor_memory(debugger);
  std::vector<std::string> names;
  for (const Buffer& buffer : debugger.launch().observed.launch().buffers)
    names.push_back(buffer.name);
  bad_input("there is no operand, register or variable '{}' here, and the buffers are: {}", name,
            fmt::join(names, ", "));
}

u64 address_term(Debugger& debugger, std::string_view term) {
  if (term.empty() || std::isdigit(static_cast<u8>(term[0])) != 0) return parse_number(term);
  for (const auto& [variable, address] : debugger.launch().observed.program().addresses) {
    if (variable->space == Space::shared && one_of(term, {variable->name, source_name(*variable)}))
      return address;
  }
  const std::optional<ArrayView> found = find_register(debugger, term);
  if (!found) bad_input("'{}' is not a number, a register or a shared variable", term);
  return found->at(std::countr_zero(debugger.position().lanes)).bits;
}

}  // namespace

std::string_view trimmed(std::string_view text) {
  constexpr std::string_view kBlanks = " \t\r\n";
  text.remove_prefix(std::min(text.find_first_not_of(kBlanks), text.size()));
  return text.substr(0, text.find_last_not_of(kBlanks) + 1);
}

u64 parse_number(std::string_view text) {
  text = trimmed(text);
  const bool is_hexadecimal = text.starts_with("0x");
  u64 number = 0;
  const auto [end, error] = std::from_chars(text.begin() + (is_hexadecimal ? 2 : 0), text.end(),
                                            number, is_hexadecimal ? 16 : 10);
  if (error != std::errc{} || end != text.end()) bad_input("'{}' is not a whole number", text);
  return number;
}

u64 evaluate_address(Debugger& debugger, std::string_view expression) {
  u64 sum = 0;
  for (const std::string_view term : split(expression, '+'))
    sum += address_term(debugger, trimmed(term));
  return sum;
}

Breakpoint mbarrier_watch(Debugger& debugger, std::string_view address) {
  const u32 rank = debugger.time() ? debugger.focus().cta().rank : 0;
  const u32 shared = in_cta(evaluate_address(debugger, address), rank);
  if (shared % sizeof(u64) != 0) bad_input("an mbarrier's address is a multiple of 8");
  return {Breakpoint::Watch{
              debugger.launch_index(), debugger.time() ? debugger.focus().cluster().index() : 0,
              Place::in_memory(window_of(Space::shared) + shared), NumberType::raw(64), true},
          fmt::format("the mbarrier at {:#x}", in_cta(shared, 0))};
}

ArrayView evaluate(Debugger& debugger, std::string_view expression) {
  expression = trimmed(expression);
  if (expression.empty()) bad_input("name a value; `help print` lists the kinds");
  if (expression.starts_with('*')) return word_at(debugger, expression);
  ArrayView view;
  std::size_t end = std::min(expression.find('['), expression.size());
  if (expression.starts_with("shared(") || expression.starts_with("desc(")) {
    const std::size_t open = expression.find('(') + 1;
    end = expression.find(')') + 1;
    if (end == 0) bad_input("'{}' lacks a ')'", expression);
    view = (expression[0] == 's' ? swizzled_tile : described_tile)(
        debugger, std::string(expression.substr(0, end)), expression.substr(open, end - 1 - open));
  } else {
    view = named_view(debugger, trimmed(expression.substr(0, end)), end < expression.size());
  }
  for (std::string_view rest = trimmed(expression.substr(end)); !rest.empty();) {
    const std::size_t close = rest.find(']');
    if (rest[0] != '[' || close == std::string_view::npos)
      bad_input("'{}' is not a subscript, such as [3,0:8]", rest);
    view = view.select(parse_subscripts(rest.substr(1, close - 1)));
    rest = trimmed(rest.substr(close + 1));
  }
  return view;
}

}  // namespace tcsim::sim
