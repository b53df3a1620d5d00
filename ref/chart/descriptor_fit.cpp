#include "ref/chart/descriptor_fit.h"

namespace tcsim::ref {

std::string describe(Swizzle swizzle) {
  return swizzle.is_none()
             ? "no swizzle"
             : fmt::format(
                   "the {}-byte swizzle{}", swizzle.span,
                   swizzle.atom == 16 ? "" : fmt::format(" of {}-byte atoms", swizzle.atom));
}

std::string describe(const MatrixDescriptor& descriptor) {
  return fmt::format(
      "start {:#x}, LBO {} bytes, SBO {} bytes{} and {}", descriptor.start, descriptor.leading,
      descriptor.stride,
      descriptor.base_offset == 0 ? "" : fmt::format(", base offset {}", descriptor.base_offset),
      describe(descriptor.swizzle));
}

MatrixDescriptor descriptor_for_box(u32 start, u32 row_bytes, u32 rows, Swizzle swizzle,
                                    bool mn_major) {
  if (row_bytes > swizzle.span) {
    bad_input("no descriptor reads rows of {} bytes with {}: make the box {} bytes wide{}",
              row_bytes, describe(swizzle), swizzle.span,
              one_of(row_bytes, {32, 64, 128})
                  ? fmt::format(", or give it the {}-byte swizzle", row_bytes)
                  : "");
  }
  MatrixDescriptor fields{start, rows * swizzle.span, (swizzle.atom == 16 ? 8 : 4) * swizzle.span,
                          0, swizzle};
  if (mn_major && swizzle.is_none()) std::swap(fields.leading, fields.stride);
  if (!mn_major && swizzle.span >= 64)
    fields.leading = 16;  // Unused: one instruction's K never reaches the next box.
  return fields;
}

}  // namespace tcsim::ref
