#include "sim/capture/pointer_tracker.h"

#include "sim/capture/followers.h"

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

bool PointerFacts::relate(Tag one, Tag other) {
  if (!one.is_half() || one.part() != other.part()) return false;
  if (one != other) related.emplace(one.origin(), other.origin());
  return true;
}

/// Hands each instruction of one cluster to the follower for its kind.
class PointerTracker::ClusterListener final : public Listener {
 public:
  ClusterListener(PointerTracker& tracker, Cluster& cluster)
      : tracker_(tracker), cluster_(cluster) {}
  ClusterListener(const ClusterListener&) = delete;
  ClusterListener& operator=(const ClusterListener&) = delete;
  ~ClusterListener() override {
    const std::lock_guard lock(tracker_.mutex_);
    tracker_.facts_.merge(facts_);
  }

  void on_step(const StepEvent& event) override {
    const ProgramIndex& index = tracker_.index_;
    const u32 warp = cluster_.index_of(event.warp);
    const u32 number = index.number_of(event.actor);
    while (warps_.size() <= warp) warps_.emplace_back(index.program().slot_count);
    step_ = {&event.warp,
             warp,
             &warps_[warp],
             event.actor.lanes,
             number,
             index.entries()[number],
             &tracker_.flows_[number]};
    calls_.receive_all();

    const Operation operation = step_.instruction().operation;
    if (is_lanewise(operation) || operation == Operation::shuffle) return registers_.follow();
    if (transfers_data(operation) ||
        one_of(operation,
               {Operation::tensor_map_replace, Operation::tensor_map_copy, Operation::hint}))
      return memory_.follow();
    if (operation == Operation::call)
      return for_lanes(step_.lanes, [&](int lane) { calls_.call(lane); });
    if (operation == Operation::exit)
      return for_lanes(step_.lanes, [&](int lane) { calls_.leave(lane); });
    step_.clear_results();
  }

  void on_access(const AccessEvent& event) override { memory_.note_rows(event); }

 private:
  PointerTracker& tracker_;
  Cluster& cluster_;
  std::deque<WarpTags> warps_;
  TaggedStep step_;
  PointerFacts facts_;
  RegisterFollower registers_{step_, facts_};
  MemoryFollower memory_{step_, facts_, tracker_};
  CallFollower calls_{step_, facts_, memory_};
};

PointerTracker::PointerTracker(const ProgramIndex& index, const Dispatch& dispatch,
                               InitialBytes initial)
    : index_(index), dispatch_(dispatch), initial_(std::move(initial)) {
  for (const auto& [instruction, function] : index.entries()) {
    flows_.emplace_back(*instruction);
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

std::unique_ptr<Listener> PointerTracker::make_listener(Cluster& cluster) {
  return std::make_unique<ClusterListener>(*this, cluster);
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
