// The hops between an MMA's operand and global memory, and what they leave unread.
#pragma once

#include "sim/products/contraction.h"

namespace tcsim::sim::products {

/// One element of one operand of a chain. `column` counts through all the steps.
struct Spot {
  const Chain* chain = nullptr;
  Role role = Role::a;
  int line = 0;
  int column = 0;

  int step() const { return column / chain->tables[role][0]->depth; }
  int k() const { return column % chain->tables[role][0]->depth; }
  const AddressTable& table() const { return *chain->tables[role][step()]; }
  Position position() const { return table().at(line, k()); }
  /// Null for an output.
  const MmaOperand* operand() const { return chain->steps[step()]->operands[role]; }
};

/// Calls `visit(spot)` with each element of a step that is used, and is not a constant.
template <class Visit>
void for_each_element(const Spot& spot, Visit visit) {
  const AddressTable& table = spot.table();
  for (int line = 0; line < table.lines; ++line) {
    for (int k = 0; k < table.depth; ++k) {
      const Spot each{spot.chain, spot.role, line, spot.step() * table.depth + k};
      if (table.at(line, k) >= 0 && spot.chain->is_live(spot.role, line, each.column)) visit(each);
    }
  }
}

/// The element that a break names. For the break's other roles, the first element of the same step
/// that is not a constant.
Spot spot_of(const Contraction& contraction, const Break& found, Role role);
/// The first element from `step` on that is not a constant, or else the step's first element.
Spot first_spot(const Chain& chain, Role role, int step = 0);

/// An element's hops as the kernel ran, the latest first. An output's latest hop is its store.
std::vector<Hop> hops_to(const Trace& trace, const Spot& spot);
/// The hops of an element or, for one that has no origin, those of an element near it.
std::vector<Hop> typical_hops(const Trace& trace, const Spot& spot);
/// Whether a chain's results are added to global memory, as in split K.
bool adds_to_memory(const Trace& trace, const Chain& chain);
/// The latest hop that wrote shared memory.
std::optional<Hop> shared_write(const Trace& trace, std::span<const Hop> hops);
/// Whether an element of an operand has been in shared memory or in TMEM.
bool is_staged(const Trace& trace, const Spot& spot);

/// A byte that was put in shared memory.
struct StagedByte {
  u64 origin = 0;  ///< The byte's Origin::at.
  u64 address = 0;
  Writer writer;
};
/// The bytes with one kind of origin that were staged before `time`, sorted by origin. A `source`
/// that is not empty keeps only the inputs from that buffer.
std::vector<StagedByte> staged_bytes(const Trace& trace, Origin::Kind kind, Source source,
                                     u32 time);

/// Signs that a step wastes data, as addresses in shared memory in rising order.
struct Coverage {
  std::vector<u64> unread;  ///< Inputs that were staged by then, and that nothing ever read.
  std::vector<u64> reread;  ///< Bytes that the step reads as two different elements.
};
/// `source` may be empty, for every buffer.
Coverage coverage_of(AddressTables& tables, const Spot& spot, Source source);

}  // namespace tcsim::sim::products
