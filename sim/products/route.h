// The hops between an MMA's operand and global memory, and what they leave unread.
#pragma once

#include "sim/products/contraction.h"

namespace tcsim::sim::products {

/// One element of one operand of a chain. `column` goes through all the steps.
struct Spot {
  const Chain* chain = nullptr;
  Role role = Role::a;
  int line = 0;
  int column = 0;

  int step() const { return column / chain->sheets[role][0]->depth; }
  int k() const { return column % chain->sheets[role][0]->depth; }
  const Sheet& sheet() const { return *chain->sheets[role][step()]; }
  Position position() const { return sheet().at(line, k()); }
  /// Null for an output.
  const Panel* panel() const { return chain->steps[step()]->panels[role]; }
};

/// The element that a break names or, for its other roles, one of the same step that is no hole.
Spot spot_of(const Contraction& contraction, const Break& found, Role role);
/// The first element from a step on that is no hole, or else the step's first.
Spot first_spot(const Chain& chain, Role role, int step = 0);

/// As the kernel ran, the latest first. For an output, that is its store.
std::vector<Hop> hops_to(const Trace& trace, const Spot& spot);
/// The latest hop that wrote shared memory.
std::optional<Hop> shared_write(const Trace& trace, std::span<const Hop> hops);
/// Whether an element of an operand has been in shared memory or in TMEM.
bool is_staged(const Trace& trace, const Spot& spot);

/// Whether the step's elements lie in shared memory just as they do in global memory, and no tensor
/// map declares a shape for them. The data may then have been laid out for the kernel beforehand.
bool is_verbatim(const Trace& trace, const Spot& spot);

/// Whether a result goes from registers to global memory in the order of the lanes, in a kernel
/// that signals to other clusters. Stream-K hands on partial sums so, and they need to form no
/// matrix.
bool is_partial_sum(const Trace& trace, const Spot& spot);

/// A byte that was put in shared memory.
struct StagedByte {
  u64 origin = 0;  ///< As Origin::at.
  u64 address = 0;
  Writer writer;
};
/// Those of one kind of origin before some time, by origin. For inputs, a `source` narrows it.
std::vector<StagedByte> staged_bytes(const Trace& trace, Origin::Kind kind, Source source,
                                     u32 time);

/// Addresses in shared memory, in rising order.
struct Coverage {
  std::vector<u64>
      unread;  ///< Of inputs that were there by the spot's step, and nothing ever read.
  std::vector<u64> reread;  ///< That the spot's step reads as two different elements.
};
/// `source` may be empty, for every buffer.
Coverage coverage_of(Sheets& sheets, const Spot& spot, Source source);

}  // namespace tcsim::sim::products
