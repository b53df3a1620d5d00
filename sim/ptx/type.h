// PTX's types and state spaces.
#pragma once

#include <optional>
#include <string_view>

#include "ref/number/format.h"

namespace tcsim::ptx {

struct Type {
  enum class Kind : u8 { untyped, unsigned_integer, signed_integer, floating, predicate };

  Kind kind = Kind::untyped;
  int bits = 32;
  int count = 1;                ///< The number of packed values: 2 for f16x2.
  Format format = Format::f32;  ///< The format of each value of a float type.

  bool operator==(const Type&) const = default;
  constexpr bool is_float() const { return kind == Kind::floating; }
  constexpr bool is_signed() const { return kind == Kind::signed_integer; }
  constexpr bool is_predicate() const { return kind == Kind::predicate; }
  constexpr bool is(Format which) const { return is_float() && format == which; }
  constexpr int bytes() const { return ceil_div(bits, 8); }
  constexpr int words() const { return ceil_div(bits, 32); }
  constexpr int element_bits() const { return bits / count; }
  constexpr Type widened() const { return {kind, 2 * bits}; }

  template <class T>
  static constexpr Type of() {
    if (std::is_same_v<T, bool>) return {Kind::predicate, 1};
    constexpr int kBits = 8 * sizeof(T);
    if (std::is_floating_point_v<T>)
      return {Kind::floating, kBits, 1, kBits == 64 ? Format::f64 : Format::f32};
    return {std::is_signed_v<T> ? Kind::signed_integer : Kind::unsigned_integer, kBits};
  }
};

constexpr Type kPredicate = Type::of<bool>();
constexpr Type kB16{Type::Kind::untyped, 16};
constexpr Type kB32{Type::Kind::untyped, 32};
constexpr Type kB64{Type::Kind::untyped, 64};

/// Looks up a type by its name without the dot, such as "f16x2".
std::optional<Type> find_type(std::string_view name);

enum class Space : u8 { generic, reg, global, shared, cluster_shared, local, constant, param };

std::string_view name(Space space);

}  // namespace tcsim::ptx
