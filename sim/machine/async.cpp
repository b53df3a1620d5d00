#include "sim/machine/async.h"

#include "sim/machine/cluster.h"

namespace tcsim::sim {

AsyncOperation::AsyncOperation(Warp& warp, LaneMask lanes, AsyncUnit unit)
    : warp_(warp), actor_(warp.actor(lanes)) {
  actor_.unit = unit;
  actor_.async_id = warp.cluster().next_async_id();
  enter(AsyncStage::issued);
}

void AsyncOperation::enter(AsyncStage stage) {
  stage_ = stage;
  warp_.cluster().activity.note_change();
  if (Listener* listener = warp_.cluster().listener()) listener->on_async({actor_, stage});
}

void AsyncOperation::advance(AsyncStage wanted) {
  const auto begin_stage = [&] {
    if (warp_.grid().replaces_reads) warp_.cluster().listener()->before_async(actor_);
  };
  if (stage_ == AsyncStage::issued && wanted > stage_) {
    begin_stage();
    read_sources();
    enter(AsyncStage::sources_read);
  }
  if (wanted > stage_) {
    begin_stage();
    complete();
    enter(AsyncStage::completed);
  }
}

bool AsyncOperation::has_listener() const { return warp_.cluster().listener() != nullptr; }

void AsyncOperation::announce_signal() const {
  if (has_listener()) warp_.cluster().listener()->on_sync({actor_, SyncKind::will_signal});
}

void AsyncOperation::announce(AccessKind kind, Proxy proxy, std::span<const Range> ranges,
                              u64 mbarrier, u64 source) const {
  if (!has_listener()) return;
  const ir::Instruction& instruction = actor_.instruction();
  const bool is_relaxed_copy = proxy == Proxy::async && is_bulk_copy(instruction.operation) &&
                               instruction.operation != Operation::bulk_reduction &&
                               instruction.memory.order == Ordering::relaxed;
  const Ordering order =
      kind == AccessKind::atomic || is_relaxed_copy ? Ordering::relaxed : Ordering::weak;
  warp_.cluster().listener()->on_access({actor_, kind, order, proxy, ranges, mbarrier, source});
}

void AsyncQueue::issue(std::unique_ptr<AsyncOperation> operation) {
  while (entries_.size() >= kMostInFlight) advance_oldest();
  entries_.push_back({std::move(operation), committed_});
}

void AsyncQueue::commit(LaneMask lanes) {
  for (int lane = 0; lane < kWarpSize; ++lane)
    committed_[lane] += (lanes & kLaneBits[lane]) != 0 ? 1 : 0;
}

void AsyncQueue::wait(LaneMask lanes, u32 newest, AsyncStage stage) {
  for (const Entry& entry : entries_) {
    if (entry.operation->stage() >= stage) continue;
    Lanes is_old;
    for (int lane = 0; lane < kWarpSize; ++lane)
      is_old[lane] = committed_[lane] - entry.group[lane] > newest ? 1 : 0;
    if ((lanes_where(is_old) & entry.operation->actor().lanes & lanes) != 0)
      entry.operation->advance(stage);
  }
  std::erase_if(entries_, [](const Entry& entry) {
    return entry.operation->stage() == AsyncStage::completed;
  });
}

bool AsyncQueue::advance_oldest() {
  if (entries_.empty()) return false;
  AsyncOperation& oldest = *entries_.front().operation;
  oldest.advance(oldest.stage() == AsyncStage::issued ? AsyncStage::sources_read
                                                      : AsyncStage::completed);
  if (oldest.stage() == AsyncStage::completed) entries_.pop_front();
  return true;
}

AsyncQueue& AsyncUnits::queue(AsyncUnit unit) {
  auto& queue = queues_.at(static_cast<std::size_t>(unit));
  if (!queue) queue = std::make_unique<AsyncQueue>();
  return *queue;
}

void AsyncUnits::issue(std::unique_ptr<AsyncOperation> operation) {
  AsyncQueue& line = queue(operation->unit());
  line.issue(std::move(operation));
}

void AsyncUnits::commit_group(AsyncUnit unit, LaneMask lanes) {
  queue(unit).commit(lanes);
  warp_.announce(SyncKind::commit_group, lanes, static_cast<u64>(unit));
}

void AsyncUnits::wait_for_groups(AsyncUnit unit, LaneMask lanes, u32 newest, AsyncStage stage) {
  queue(unit).wait(lanes, newest, stage);
  if (Listener* listener = warp_.cluster().listener()) {
    listener->on_sync({warp_.actor(lanes), SyncKind::wait_group, static_cast<u64>(unit),
                       static_cast<u64>(stage), newest});
  }
}

void AsyncUnits::wait_for_all(AsyncUnit unit, LaneMask lanes) {
  commit_group(unit, lanes);
  wait_for_groups(unit, lanes, 0);
}

void AsyncUnits::complete_all(AsyncUnit unit) {
  while (queue(unit).advance_oldest()) {
  }
}

void AsyncUnits::complete_through(u64 last) {
  for (const auto& queue : queues_) {
    while (queue && !queue->entries().empty() &&
           queue->entries().front().operation->actor().async_id <= last)
      queue->advance_oldest();
  }
}

bool AsyncUnits::advance() {
  bool any = false;
  for (const auto& queue : queues_) any |= queue && queue->advance_oldest();
  return any;
}

}  // namespace tcsim::sim
