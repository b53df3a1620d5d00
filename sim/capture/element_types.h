// Infers the type of a buffer's elements from what the kernel does with them.
//
// Most loads and stores move untyped bits. So a loaded value is followed forwards, through moves,
// packing and shared memory, to the instructions that compute with it, and a stored value backwards
// to those that computed it. A tensor map's float type settles the matter.
#pragma once

#include "sim/capture/sample.h"
#include "sim/launch/element_type.h"

namespace tcsim::sim {

class ElementTypes {
 public:
  ElementTypes(const ProgramIndex& index, const Sample& sample);

  /// The element type of a pointer's buffer. Nothing if the accesses show no type.
  std::optional<ElementType> of(const PointerUse& use) const;

 private:
  class Search;

  const ProgramIndex& index_;
  const Sample& sample_;
  /// From a register's first slot to the instructions that read it, and to those that write it.
  std::unordered_multimap<Slot, u32> readers_;
  std::unordered_multimap<Slot, u32> writers_;
  std::unordered_multimap<u32, u32> shared_readers_;
  std::unordered_multimap<u32, u32> shared_writers_;
};

}  // namespace tcsim::sim
