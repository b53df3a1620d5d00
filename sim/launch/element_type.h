// The type of a buffer's elements, which may be a float that NumPy lacks.
#pragma once

#include "base/base.h"
#include "tcsim/launch.h"

namespace tcsim::sim {

struct ElementType {
  DType dtype{};
  std::optional<Format> format{};  ///< Set for floats that NumPy lacks; `dtype` is then unsigned.

  /// Returns nothing for a format narrower than a byte.
  static std::optional<ElementType> of(Format format);
  static ElementType of(const Buffer& buffer) { return {buffer.data.dtype(), buffer.format}; }
  /// Reads PTX's name, such as "bf16" or "s8", or NumPy's.
  static ElementType parse(std::string_view name);

  /// NumPy's name for the type, or PTX's name if NumPy lacks the type.
  std::string name() const;
  std::optional<Format> float_format() const;
  bool is_float() const { return float_format().has_value(); }
  /// The value of an element. For an opaque type, the value is the bits as an integer.
  double value(u64 bits) const;

  bool operator==(const ElementType&) const = default;
};

/// Gives a buffer and its expected contents another type and shape: "bf16[128,256]", or "bf16" to
/// resize only the last dimension.
void reinterpret(Buffer& buffer, std::string_view type_and_shape);
/// A buffer's type and shape, in the notation of `reinterpret`.
std::string type_and_shape(const Buffer& buffer);

}  // namespace tcsim::sim
