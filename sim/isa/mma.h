// What mma.sync shares with wgmma.
#pragma once

#include "ref/mma/mma_sync.h"
#include "sim/isa/decoder.h"

namespace tcsim::sim {

/// The model of the statement's instruction, which must be legal on the module's target.
ref::WarpModel model_of(Decoder& d);

/// Reports sparse metadata that the ISA gives no meaning.
void check_metadata(const Warp& warp, const ref::WarpModel& model, const u32* metadata,
                    int selector, const std::function<u32(ref::Cell)>& stored_a);

}  // namespace tcsim::sim
