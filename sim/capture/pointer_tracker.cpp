#include "sim/capture/pointer_tracker.h"

namespace tcsim::sim {

void PointerUse::merge(const PointerUse& other) {
  extent.include(other.extent);
  written |= other.written;
  instructions.insert(other.instructions.begin(), other.instructions.end());
  if (!tensor_map) tensor_map = other.tensor_map;
}

void PointerFacts::merge(const PointerFacts& other) {
  for (const auto& [key, use] : other.uses) uses[key].merge(use);
  related.insert(other.related.begin(), other.related.end());
  for (const auto set :
       {&PointerFacts::called, &PointerFacts::tensor_maps, &PointerFacts::written_tensor_maps})
    (this->*set).insert((other.*set).begin(), (other.*set).end());
  frees_older_block |= other.frees_older_block;
}

PointerTracker::PointerTracker(const ProgramIndex& index, const Dispatch& dispatch,
                               InitialBytes initial)
    : index_(index), dispatch_(dispatch), initial_(std::move(initial)) {
  for (const ir::Instruction* instruction : index.instructions()) {
    const auto* call = std::get_if<ir::Call>(&instruction->form);
    calls_pointers_ |= call != nullptr && call->callee == nullptr;
  }
  // An iterator may start well before its array, or after it.
  constexpr u64 kFarthest = u64{1} << 30;
  for (u64 at = 0; at + sizeof(u64) <= dispatch.parameters.size(); at += sizeof(u64)) {
    const auto word = read_unaligned<u64>(&dispatch.parameters[at]);
    bool near = could_be_pointer(word);
    for (u64 distance = 1; word > kFarthest && distance <= kFarthest; distance *= 2)
      near = near || could_be_pointer(word + distance) || could_be_pointer(word - distance);
    parameter_candidates_.push_back(near);
  }
}

bool PointerTracker::could_be_pointer(u64 word) const {
  constexpr u64 kLeast = u64{1} << 16;
  constexpr u64 kMost = u64{1} << 56;
  return word >= kLeast && word < kMost &&
         (dispatch_.memory.near(word) != nullptr ||
          (calls_pointers_ && index_.program().function_at.contains(word)));
}

bool PointerTracker::is_parameter_candidate(u64 address) const {
  const u64 word = (address - window_of(Space::param)) / sizeof(u64);
  return word < parameter_candidates_.size() && parameter_candidates_[word];
}

PointerTracker::Touched& PointerTracker::touch(const Allocation& allocation) {
  const std::lock_guard lock(mutex_);
  Touched& touched = touched_[allocation.address];
  if (std::exchange(touched.allocation, &allocation) != nullptr) return touched;
  if (initial_) touched.initial = initial_(allocation);
  if (touched.initial.empty()) {
    touched.copy.assign(allocation.bytes.begin(), allocation.bytes.end());
    touched.initial = touched.copy;
  }
  return touched;
}

u64 PointerTracker::value_at(u64 origin) {
  if (!is_global(origin))
    return read_unaligned<u64>(&dispatch_.parameters[origin - window_of(Space::param)]);
  const Allocation& allocation = *dispatch_.memory.near(origin);
  return read_unaligned<u64>(&touch(allocation).initial[origin - allocation.address]);
}

}  // namespace tcsim::sim
