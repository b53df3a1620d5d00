// Derives the matrix descriptor for a tile that TMA has loaded, and puts descriptors into words.
#pragma once

#include "ref/mma/shared_operand.h"

namespace tcsim::ref {

/// For example, "start 0x400, LBO 16 bytes, SBO 1024 bytes and the 128-byte swizzle".
std::string describe(const MatrixDescriptor& descriptor);
std::string describe(Swizzle swizzle);

/// The descriptor that reads consecutive TMA boxes of `rows` rows each. Throws an InputError if no
/// descriptor can read them.
MatrixDescriptor descriptor_for_box(u32 start, u32 row_bytes, u32 rows, Swizzle swizzle,
                                    bool mn_major);

}  // namespace tcsim::ref
