// Integer names, bit fields and error helpers for all internal code.
#pragma once

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <cstdint>
#include <initializer_list>
#include <string_view>
#include <utility>
#include <vector>

#include "tcsim/types.h"

namespace tcsim {

using u8 = std::uint8_t;
using u16 = std::uint16_t;
using u32 = std::uint32_t;
using u64 = std::uint64_t;
using s8 = std::int8_t;
using s16 = std::int16_t;
using s32 = std::int32_t;
using s64 = std::int64_t;
__extension__ using u128 = unsigned __int128;
__extension__ using s128 = __int128;

static_assert(std::endian::native == std::endian::little, "device memory is kept as host bytes");

constexpr int kWarpSize = 32;

/// A mask of the `count` low bits, for a count of 0 to 64.
constexpr u64 low_bits(int count) { return count >= 64 ? ~u64{0} : (u64{1} << count) - 1; }

constexpr u64 bit_field(u64 word, int first, int count) {
  return (word >> first) & low_bits(count);
}

/// The value of the `width` low bits, as two's complement or as unsigned.
constexpr s64 extend(u64 word, int width, bool is_signed) {
  const u64 top = word << (64 - width);
  return is_signed ? static_cast<s64>(top) >> (64 - width) : static_cast<s64>(top >> (64 - width));
}

template <class T>
constexpr T ceil_div(T value, T step) {
  return (value + step - 1) / step;
}

template <class T>
constexpr T round_up(T value, T step) {
  return ceil_div(value, step) * step;
}

template <class Range, class T>
constexpr bool contains(const Range& range, const T& value) {
  return std::find(std::begin(range), std::end(range), value) != std::end(range);
}

template <class T>
constexpr bool one_of(const T& value, std::initializer_list<std::type_identity_t<T>> choices) {
  return contains(choices, value);
}

/// The pieces of `text` between separators, empty ones included.
inline std::vector<std::string_view> split(std::string_view text, char separator) {
  std::vector<std::string_view> pieces;
  for (std::size_t end = 0; end != std::string_view::npos; text.remove_prefix(end + 1)) {
    end = text.find(separator);
    pieces.push_back(text.substr(0, end));
  }
  return pieces;
}

template <class... Args>
[[noreturn]] void bad_input(fmt::format_string<Args...> format, Args&&... args) {
  throw InputError(fmt::format(format, std::forward<Args>(args)...));
}

template <class... Args>
[[noreturn]] void unsupported(fmt::format_string<Args...> format, Args&&... args) {
  throw UnsupportedError(fmt::format(format, std::forward<Args>(args)...));
}

/// Runs `body`, and prefixes the message of any Error that it throws with the result of `place()`.
template <class Place, class Body>
decltype(auto) with_context(Place&& place, Body&& body) {
  try {
    return body();
  } catch (const InputError& error) {
    bad_input("{}: {}", place(), error.what());
  } catch (const UnsupportedError& error) {
    unsupported("{}: {}", place(), error.what());
  }
}

}  // namespace tcsim
