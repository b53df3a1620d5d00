// The values of an Array's elements.
#pragma once

#include <optional>

#include "base/array.h"

namespace tcsim::ref {

/// Element `index` as a double, interpreted by the array's dtype. An opaque ('V') element is read
/// as an unsigned integer.
double element_value(const Array& array, std::size_t index);

/// Rounds a result to nearest even, as a library's epilogue does. Integers, and floats of 8 bits or
/// fewer, saturate.
u64 round_saturating(Format format, double value);

/// The format that PTX calls `name`. Throws InputError if there is none.
Format format_named(std::string_view name);

/// The Format of a 16-, 32- or 64-bit float dtype, or nullopt for any other dtype.
std::optional<Format> float_format(DType dtype);

/// The format of an array that NumPy saved from ml_dtypes, where the saved type tells: bfloat16
/// becomes two opaque bytes, and float8_e5m2 a one-byte float. All others become one opaque byte.
std::optional<Format> ml_dtypes_format(DType dtype);

}  // namespace tcsim::ref
