// Infers a buffer's shape from the strides that it is accessed with.
#pragma once

#include "sim/capture/sample.h"

namespace tcsim::sim {

/// The shape follows from a tensor map's strides, or else from the distance between the rows that a
/// CTA or a warp accessed. It has one dimension if neither shows more.
std::vector<std::size_t> infer_shape(Extent buffer, std::size_t element_bytes,
                                     const PointerUse& use, const Sample& sample,
                                     const Geometry& geometry);

}  // namespace tcsim::sim
