#include "sim/isa/runtime.h"

#include <fmt/printf.h>

#include <charconv>
#include <cmath>

#include "sim/machine/cluster.h"
#include "sim/machine/memory.h"

namespace tcsim::sim {
namespace {

constexpr u64 kMostPrintedBytes = 64 << 20;
constexpr std::size_t kLongestString = 1 << 16;

std::string read_string(Warp& warp, int lane, u64 address) {
  if (address == 0) return "(null)";
  std::string text;
  while (text.size() < kLongestString) {
    const std::byte* at =
        locate(warp, lane, Space::generic, address + text.size(), {AccessKind::read, 1}).host;
    if (*at == std::byte{0}) break;
    text += static_cast<char>(*at);
  }
  return text;
}

/// vprintf. Its arguments lie in device memory, each aligned to its size.
class Printer {
 public:
  Printer(Warp& warp, int lane, u64 arguments) : warp_(warp), lane_(lane), next_(arguments) {}

  std::string print(std::string_view format) {
    std::string text;
    for (std::size_t at = format.find('%'); at != std::string_view::npos; at = format.find('%')) {
      const std::size_t end = format.find_first_not_of("#0- +123456789.*hlzjt", at + 1);
      if (end == std::string_view::npos) break;
      text += format.substr(0, at);
      text += convert(format.substr(at, end + 1 - at));
      format.remove_prefix(end + 1);
    }
    return text += format;
  }

  u64 count() const { return count_; }

 private:
  template <class T>
  T argument() {
    T value{};
    next_ = round_up<u64>(next_, sizeof value);
    std::memcpy(&value,
                locate(warp_, lane_, Space::generic, next_, {AccessKind::read, sizeof value}).host,
                sizeof value);
    next_ += sizeof value;
    ++count_;
    return value;
  }

  /// Formats one conversion specification. One that is not valid is printed as it stands.
  std::string convert(std::string_view specification) {
    const char kind = specification.back();
    if (kind == '%') return "%";
    std::string shape;  // The flags, width and precision.
    for (const char c : specification.substr(0, specification.size() - 1)) {
      if (c == '*') {
        shape += std::to_string(argument<s32>());
      } else if (!contains(std::string_view("hlzjt"), c)) {
        shape += c;
      }
    }
    constexpr std::size_t kMostDigits = 4;
    std::size_t digits = 0;
    for (const char c : shape) {
      digits = c >= '0' && c <= '9' ? digits + 1 : 0;
      if (digits > kMostDigits) return std::string(specification);
    }
    try {
      return convert(specification, shape + kind);
    } catch (const fmt::format_error&) {
      return std::string(specification);
    }
  }

  std::string convert(std::string_view specification, const std::string& shape) {
    const auto is = [&](std::string_view kinds) { return contains(kinds, specification.back()); };
    if (is("diouxXc")) {
      const bool wide = specification.find_first_of("lzjt") != std::string_view::npos;
      const int bits =
          wide ? 64
               : 32 >> std::min<std::ptrdiff_t>(
                           2, std::count(specification.begin(), specification.end(), 'h'));
      const s64 value = extend(wide ? argument<u64>() : argument<u32>(), bits, is("di"));
      return is("di") ? fmt::sprintf(shape, value) : fmt::sprintf(shape, static_cast<u64>(value));
    }
    if (is("eEfFgGaA")) return fmt::sprintf(shape, argument<double>());
    if (is("s")) return fmt::sprintf(shape, read_string(warp_, lane_, argument<u64>()));
    if (!is("p")) return std::string(specification);
    const u64 pointer = argument<u64>();
    return fmt::sprintf(shape.substr(0, shape.size() - 1) + 's',
                        pointer == 0 ? "(nil)" : fmt::format("{:#x}", pointer));
  }

  Warp& warp_;
  int lane_;
  u64 next_;
  u64 count_ = 0;
};

u64 print(Warp& warp, int lane, std::span<const u64> arguments) {
  if (arguments[0] == 0) return ~u64{0};
  Printer printer(warp, lane, arguments[1]);
  const std::string text = printer.print(read_string(warp, lane, arguments[0]));
  if (warp.grid().printed_bytes.fetch_add(text.size() + 1) > kMostPrintedBytes) {
    warp.fault("printf-limit", lane_bit(lane));
  }
  warp.cluster().printed += text;
  return printer.count();
}

u64 fail_assertion(Warp& warp, int lane, std::span<const u64> arguments) {
  const auto text = [&](std::size_t i) { return read_string(warp, lane, arguments[i]); };
  warp.fault(
      "trap/assertion", lane_bit(lane),
      fmt::format("assertion `{}` failed in thread {}, at {}:{} in {}", text(0),
                  to_string(warp.thread(lane)), text(1), static_cast<u32>(arguments[2]), text(3)));
}

u64 allocate(Warp& warp, int lane, std::span<const u64> arguments) {
  const std::lock_guard lock(warp.grid().heap_mutex);
  GlobalMemory& memory = warp.grid().memory;
  const auto offset = memory.heap.allocate(arguments[0]);
  if (!offset) return 0;
  const u64 address = memory.heap_address + *offset;
  if (Listener* listener = warp.cluster().listener())
    listener->on_sync(
        {warp.actor(lane_bit(lane)), SyncKind::heap_allocation, address, 0, arguments[0]});
  return address;
}

u64 release(Warp& warp, int lane, std::span<const u64> arguments) {
  if (arguments[0] == 0) return 0;
  const std::lock_guard lock(warp.grid().heap_mutex);
  GlobalMemory& memory = warp.grid().memory;
  const std::optional<u64> bytes = memory.heap.free(arguments[0] - memory.heap_address);
  if (!bytes) {
    warp.fault(
        "protocol/invalid-free", lane_bit(lane),
        fmt::format("free is given {:#x}, which malloc did not return, or which is already freed",
                    arguments[0]));
  }
  if (Listener* listener = warp.cluster().listener())
    listener->on_sync({warp.actor(lane_bit(lane)), SyncKind::heap_free, arguments[0], 0, *bytes});
  return 0;
}

}  // namespace

const RuntimeFunction* find_runtime_function(std::string_view name) {
  static const std::map<std::string_view, RuntimeFunction> functions{
      {"vprintf", {2, print}},
      {"__assertfail", {5, fail_assertion}},
      {"malloc", {1, allocate}},
      {"free", {1, release}}};
  const auto found = functions.find(name);
  return found == functions.end() ? nullptr : &found->second;
}

}  // namespace tcsim::sim
