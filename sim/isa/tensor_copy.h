// The bulk copies that go through a tensor map. What they move is in ref/tma.
#pragma once

#include "sim/isa/decoder.h"

namespace tcsim::sim {

/// cp.async.bulk.tensor and cp.reduce.async.bulk.tensor
void decode_tensor_copy(Decoder& d);
/// Decodes the rest of a cp.async.bulk.prefetch.tensor.L2.global.
void decode_tensor_prefetch(Decoder& d);

}  // namespace tcsim::sim
