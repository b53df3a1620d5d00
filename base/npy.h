// NumPy's .npy format, versions 1 to 3.
#pragma once

#include <iosfwd>

#include "tcsim/types.h"

namespace tcsim::io {

/// Reads a whole seekable stream. Fortran order and big-endian types are converted.
Array read_npy(std::istream& in);
void write_npy(const Array& array, std::ostream& out);

}  // namespace tcsim::io
