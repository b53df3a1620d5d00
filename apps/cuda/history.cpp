#include "apps/cuda/history.h"

#include <set>

#include "apps/cuda/log.h"

namespace tcsim::cuda {

StreamClock History::knowledge(StreamClock clock) const {
  clock.merge(host_learned_);
  std::for_each(records_.rbegin(), records_.rend(), [&](const Record& record) {
    if (clock.covers(record.moment)) clock.merge(record.learned);
  });
  return clock;
}

std::vector<sim::ConcurrentWork> History::concurrent_with(const Order& order) const {
  const StreamClock early = knowledge(order.after.early);
  const StreamClock complete = knowledge(order.after.complete);
  std::vector<sim::ConcurrentWork> found;
  std::vector<Moment> moments;
  for (const Record& record : records_) {
    if (early.covers(record.moment)) continue;
    found.push_back({(record.is_joined ? "earlier work, such as " : "") + record.description +
                         (record.is_joined ? "," : ""),
                     &record.footprint, complete.covers(record.moment)});
    const bool has_flags = std::ranges::any_of(record.footprint.allocations, [](const auto& entry) {
      return !entry.second[sim::AccessClass::coherent_write].is_empty();
    });
    for (std::size_t i = 0; has_flags && i < moments.size(); ++i) {
      if (record.after.covers(moments[i])) found.back().predecessors.push_back(i);
    }
    moments.push_back(record.moment);
  }
  return found;
}

/// A kernel that polls another's flag ends after all that came before that one, and after what it
/// released. A footprint cannot say which accesses those were, so it stands for all of them.
void History::learn(Record& reader, const Record& writer) {
  for (const auto& [address, read] : reader.footprint.allocations) {
    const auto written = writer.footprint.allocations.find(address);
    if (written == writer.footprint.allocations.end() ||
        !read[sim::AccessClass::coherent_read].find_common(
            written->second[sim::AccessClass::coherent_write]))
      continue;
    reader.learned.merge(writer.after);
    reader.learned.merge(writer.learned);
    if (writer.footprint.has_released) reader.learned.raise(writer.moment);
  }
}

void History::add(const Order& order, std::string description, sim::LaunchOrder done) {
  if (done.footprint.allocations.empty()) return;
  Record added{order.moment, order.after.complete, std::move(description),
               std::move(done.footprint)};
  for (Record& other : records_) {
    if (added.after.covers(other.moment)) continue;
    learn(added, other);
    if (done.runs_once) learn(other, added);
  }
  records_.push_back(std::move(added));
}

void History::forget(u64 address) {
  for (Record& record : records_) record.footprint.allocations.erase(address);
}

/// The result keeps the older moment, which can hide a race but never makes one up.
void History::join(Record& older, const Record& newer) {
  for (const auto& [address, touched] : newer.footprint.allocations) {
    sim::AllocationFootprint& joined =
        older.footprint.allocations.try_emplace(address, touched.size()).first->second;
    for (const sim::AccessClass use : sim::kAccessClasses) joined[use].add(touched[use]);
  }
  older.footprint.has_released |= newer.footprint.has_released;
  older.after.merge(newer.after);
  older.learned.merge(newer.learned);
  older.is_joined |= older.description != newer.description;
}

void History::shorten(const StreamClock& host,
                      const std::function<std::vector<const StreamClock*>()>& live_clocks) {
  host_learned_ = knowledge(host);
  std::erase_if(records_,
                [&](const Record& record) { return host_learned_.covers(record.moment); });
  next_joining_ = std::min(next_joining_, 2 * std::max(records_.size(), kKeptApart));
  if (records_.size() < next_joining_) return;

  std::set<std::pair<u32, u64>> cuts;
  for (const StreamClock* clock : live_clocks())
    clock->for_each([&](Moment last) { cuts.emplace(last.chain, last.time); });
  std::map<u32, Record*> previous;  // By chain.
  const auto end = std::prev(records_.end(), kKeptApart);
  for (auto next = records_.begin(); next != end;) {
    const auto [chain, time] = next->moment;
    Record*& older = previous[chain];
    const bool is_cut = older != nullptr && cuts.lower_bound({chain, older->moment.time}) !=
                                                cuts.lower_bound({chain, time});
    if (older == nullptr || (is_cut && records_.size() <= kMostRecords)) {
      older = &*next++;
      continue;
    }
    if (is_cut)
      log_note(
          fmt::format("races with the oldest work were not checked, since the host left more than "
                      "{} events pending",
                      kMostRecords));
    join(*older, *next);
    next = records_.erase(next);
  }
  next_joining_ = 2 * records_.size();
}

}  // namespace tcsim::cuda
