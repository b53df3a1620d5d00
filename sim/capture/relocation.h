// Divides the memory that a run used into buffers that can be placed at any address.
#pragma once

#include "sim/capture/element_types.h"
#include "sim/machine/statics.h"

namespace tcsim::sim {

/// Memory that becomes one buffer: an allocation, a variable, or one array in a pool.
struct Piece {
  const Allocation* allocation = nullptr;
  Extent extent;
  std::vector<u64> origins{};  ///< Where the pointers to this memory are, parameters first.
  PointerUse use{};
  const ptx::Variable* variable = nullptr;

  bool holds(u64 address) const { return address >= extent.first && address < extent.end; }
};

struct Relocation {
  std::vector<Piece> pieces;  ///< In the order of the parameters that point to them.
  std::set<u64> pointers;     ///< The origins of all the pieces.
  std::string caveat;         ///< Why the launch will not run the same elsewhere, if it will not.
};

struct RelocationInput {
  const Dispatch& dispatch;
  const Statics& statics;
  const ProgramIndex& index;
  PointerTracker& tracker;
  const ElementTypes& types;
  bool finished;
  bool has_pools;  ///< Whether an allocation may also hold arrays that the launch does not use.
};

Relocation relocate(const RelocationInput& input);

}  // namespace tcsim::sim
