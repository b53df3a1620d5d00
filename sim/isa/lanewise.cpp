#include "sim/isa/lanewise.h"

namespace tcsim::sim {

std::vector<TypedSlot> typed_sources(Decoder& d, const std::vector<Type>& types) {
  std::vector<TypedSlot> sources;
  for (std::size_t i = 1; i < types.size(); ++i)
    sources.push_back({d.source(i, types[i]), types[i]});
  return sources;
}

void emit_copy(Body& d, Slot to, Slot from, int words) {
  if (words == 1) return map_slots<u32, u32>(d, to, {from}, std::identity{});
  for (int word = 0; word < words; word += 2)
    map_slots<WordPair, WordPair>(d, to + word, {from + word}, std::identity{});
}

}  // namespace tcsim::sim
