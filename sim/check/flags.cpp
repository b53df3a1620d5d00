#include "sim/check/flags.h"

namespace tcsim::sim {

bool can_acquire(const ir::Instruction& instruction) {
  return instruction.operation == Operation::load ||
         (instruction.operation == Operation::atomic &&
          (instruction.result_is_used ||
           (ir::acquires(instruction.memory.order) && !instruction.types.back().is_float())));
}

bool Flags::reads_flags() {
  if (!reads_flags_) {
    reads_flags_ = cluster_.grid().program.has([](const ir::Instruction& instruction) {
      return instruction.memory.order != Ordering::weak && can_acquire(instruction);
    });
  }
  return *reads_flags_;
}

void Flags::on_strong_access(const LaneAccessEvent& event) {
  const ir::Instruction& instruction = event.actor.instruction();
  const bool reads = can_acquire(instruction);
  // Floating-point sums whose results no one reads are data, and there can be millions of them.
  // Triton gives them .acq_rel by default, which releases to no one if the kernel reads no flag.
  if (event.kind == AccessKind::atomic && !reads && instruction.types.back().is_float() &&
      (!ir::releases(instruction.memory.order) ||
       (instruction.memory.order == Ordering::acquire_release && !reads_flags())))
    return;
  for (LaneMask rest = event.actor.lanes; rest != 0;) {
    const u64 first = event.addresses[std::countr_zero(rest)];
    Actor actor = event.actor;
    actor.lanes = 0;
    for_lanes(rest, [&](int lane) {
      actor.lanes |= event.addresses[lane] == first ? lane_bit(lane) : 0;
    });
    rest &= ~actor.lanes;
    std::unique_lock lock(sequences_.mutex, std::defer_lock);
    if (is_global(first)) lock.lock();
    for (u64 address = first; address < first + event.bytes; address += sizeof(u32)) {
      if (event.kind != AccessKind::read) write(actor, address, event.kind == AccessKind::atomic);
      if (reads) read(actor, address);
    }
  }
}

bool Flags::has_release(const Actor& actor) {
  const HappensBefore::WarpClocks& clocks = order_.clocks_of(*actor.warp);
  return ir::releases(actor.instruction().memory.order) || !clocks.fenced.is_empty() ||
         std::ranges::any_of(clocks.groups, [&](const LaneGroup& group) {
           return (group.lanes & actor.lanes) != 0 && group.at_fence[0];
         });
}

/// The release sequence that a strong write extends. A store starts a new sequence, unless its
/// thread has acquired all of the old one, as when it releases a lock: continuing is then
/// equivalent, and cheaper.
ReleaseSequence* Flags::sequence_for_write(const Actor& actor, u64 address, bool is_atomic) {
  ReleaseSequence* sequence = sequences_.find(address);
  if (sequence == nullptr) return sequences_.start(address);
  if (is_atomic) return sequence;
  const auto acquired = acquired_.find(sequence);
  const auto own = flags_.find(address);
  const bool knows_all =
      (acquired != acquired_.end() && acquired->second.back().length == sequence->length() &&
       order_.knows(*actor.warp, acquired->second.back().epoch, View::global)) ||
      (sequence->sole_cluster && own != flags_.end() && own->second.sequence == sequence &&
       own->second.last_writer == actor.warp);
  return knows_all ? sequence : sequences_.start(address);
}

void Flags::write(const Actor& actor, u64 address, bool is_atomic) {
  if (!has_release(actor)) {
    if (is_atomic) return;
    flags_.erase(address);
    if (is_global(address)) sequences_.end(address);
    return;
  }
  const Ordering order = actor.instruction().memory.order;
  ReleaseSequence* sequence =
      is_global(address) ? sequence_for_write(actor, address, is_atomic) : nullptr;
  if (is_global(address) && sequence == nullptr) return;
  Flag& flag = flags_[address];
  if (flag.sequence != sequence || (!is_atomic && flag.last_writer != actor.warp) ||
      flag.for_cta.empty())
    flag = {sequence, nullptr, std::vector<VectorClock>(cluster_.ctas().size()), {}};
  flag.last_writer = actor.warp;
  if (sequence != nullptr) {
    VectorClock released;
    order_.release(actor, order, Scope::gpu, released);
    exported_.merge(released);
    flag.last_release =
        sequences_.release(*sequence, cluster_.index(), released, exported_, flag.last_release);
    device_releases_ += actor.instruction().memory.scope >= Scope::gpu ? 1 : 0;
    constexpr std::size_t kMostPartialEntries = 16;
    uses_log_alone_ |= released.partial_entries() > kMostPartialEntries &&
                       !cluster_.grid().program.has_narrow_scopes;
    if (uses_log_alone_) return;
  }
  order_.release(actor, order, Scope::cta, flag.for_cta[actor.warp->cta().rank]);
  if (flag.for_cta.size() > 1) order_.release(actor, order, Scope::cluster, flag.for_cluster);
}

/// Returns nothing for a poll that finds the sequence no longer than before.
std::optional<Epoch> Flags::new_acquisition(const Actor& actor, ReleaseSequence& sequence) {
  const ir::MemoryEffect& read = actor.instruction().memory;
  const auto [reader, is_new] =
      readers_.try_emplace({actor.warp, ir::acquires(read.order), read.scope, read.compares});
  Epoch& latest = reader->second;
  if (is_new) latest.component = order_.new_components();
  std::vector<Acquisition>& own = acquired_[&sequence];
  for (auto each = own.rbegin(); each != own.rend() && each->length == sequence.length(); ++each) {
    if (each->epoch.component == latest.component && (actor.lanes & ~each->lanes) == 0)
      return std::nullopt;
  }
  ++latest.time;
  own.push_back({sequence.length(), latest, actor.lanes});
  sequences_.acquire(sequence, cluster_.index(), latest.component, actor.lanes);
  return latest;
}

void Flags::read(const Actor& actor, u64 address) {
  const Ordering order = actor.instruction().memory.order;
  ReleaseSequence* sequence = is_global(address) ? sequences_.find(address) : nullptr;
  if (sequence != nullptr && (uses_log_alone_ || sequence->sole_cluster != cluster_.index())) {
    const std::optional<Epoch> epoch = new_acquisition(actor, *sequence);
    if (!epoch) return;
    VectorClock seen;
    seen.raise(epoch->component, carried::kUnfenced.at(epoch->time), actor.lanes);
    order_.acquire(actor, order, Scope::gpu, seen);
    if (uses_log_alone_) return;
  }
  if (const auto own = flags_.find(address);
      own != flags_.end() && own->second.sequence == sequence) {
    order_.acquire(actor, order, Scope::cta, own->second.for_cta[actor.warp->cta().rank]);
    order_.acquire(actor, order, Scope::cluster, own->second.for_cluster);
  }
}

LaneMask Flags::lanes_covered(const VectorClock& clock, u32 cluster, Epoch epoch, LaneMask lanes,
                              View view) const {
  if (cluster == cluster_.index() &&
      (acquired_.empty() || !exported_.covers_any_lane(epoch, View::executed)))
    return 0;
  const std::lock_guard lock(sequences_.mutex);
  return sequences_.lanes_covered({static_cast<u32>(cluster_.index()), clock, acquired_}, cluster,
                                  epoch, lanes, view);
}

}  // namespace tcsim::sim
