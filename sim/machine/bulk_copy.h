// The copy engine: bulk and tensor copies and reductions, between a tile in shared memory and rows
// outside it.
#pragma once

#include "ref/tma/tensor_copy.h"
#include "sim/machine/cluster.h"
#include "sim/machine/memory.h"
#include "sim/machine/reduction.h"

namespace tcsim::sim {

/// The bits that a load with .mbarrier::report::validity looks for in its source.
struct Sentinel {
  u32 pattern = 0;
  int bits =
      0;  ///< The width of the element at the start of each `step` bytes, or 0 for no report.
  u32 step = 16;
};

struct BulkTransfer {
  /// A CTA that holds the tile, and for a load the mbarrier that counts the bytes.
  struct Place {
    Cta* cta = nullptr;
    Mbarrier* barrier = nullptr;
  };

  ref::CopyPlan plan;
  Space rows_space = Space::global;
  u32 tile = 0;  ///< The tile's shared address within a CTA.
  /// A load copies the rows to every place. A store has one place, with no mbarrier.
  std::vector<Place> places;
  std::optional<Reduction> reduction;
  u16 byte_mask = 0xffff;  ///< The bytes of each chunk that are stored.
  u64 map = 0;             ///< The tensor map's address, if the map is in global memory.
  Sentinel sentinel{};
  /// For .ignore_oob: the tile's bytes before and after its one row are undefined.
  bool has_undefined_ends = false;
};

/// Checks every address now, and moves the bytes later.
void issue_bulk_copy(Warp& warp, LaneMask lanes, BulkTransfer transfer);

/// A plan for `bytes` consecutive bytes, a multiple of 16.
ref::CopyPlan linear_plan(u64 address, u32 bytes);

}  // namespace tcsim::sim
