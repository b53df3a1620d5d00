#include "sim/inspect/history.h"

#include <set>

namespace tcsim::sim {
namespace {

constexpr u64 kMostBytes = u64{4} << 30;
/// How far the search from one moment goes through arithmetic with several sources.
constexpr std::size_t kMostVisits = 2048;

}  // namespace

class History::Recorder final : public Observer {
 public:
  Recorder(History& history, const Cluster& cluster)
      : history_(history), cluster_(cluster), current_(cluster.warps().size()) {
    history.register_writes_.resize(current_.size() * history.program_.slot_count);
  }

  void on_copy(const CopyEvent& event) override { add(event, event.pieces.size_bytes()); }
  void on_product(const ProductEvent& event) override { add(event, sizeof(ref::Tcgen05Mma)); }
  void on_tmem(const TmemEvent& event) override { add(event, sizeof(flow::Transfer)); }

  void on_access(const AccessEvent& event) override {
    add(event, sizeof(flow::Transfer) + sizeof(LaneAddresses));
    if (event.kind == AccessKind::read || event.ranges.empty()) return;
    const u32 time = current_[cluster_.index_of(*event.actor.warp)];
    flow::WriteLog& log = history_.memory_writes_;
    if (!is_load_or_store(event.actor.instruction().operation)) {
      for (const Range& range : event.ranges) log.add(range.address, range.bytes, {time});
      return;
    }
    const flow::Transfer& store = history_[time].detail().transfers.back();
    for (const u64 address : store.addresses)
      log.add(address, address == 0 ? 0 : store.bytes, {time});
  }

 private:
  void observe(const StepEvent& event) override {
    const u32 time = history_.end();
    const Step& step = history_.steps_.emplace_back(event);
    current_[step.warp] = time;
    step.instruction().for_each_write([&](const ir::Operand& to) {
      const std::size_t first = std::size_t{step.warp} * history_.program_.slot_count + to.slot;
      for (int word = 0; word < to.words(); ++word)
        history_.register_writes_[first + word].push_back(time);
      spend(8 * to.words());
    });
    spend(sizeof step + (step.detail().controls.empty() ? 0 : 2 * sizeof(Step::Detail)));
  }

  template <class Event>
  void add(const Event& event, u64 bytes) {
    history_.steps_[current_[cluster_.index_of(*event.actor.warp)]].add(event);
    spend(sizeof(Step::Detail) + bytes);
  }

  void spend(u64 bytes) {
    if ((spent_ += bytes) + history_.memory_writes_.host_bytes() > kMostBytes)
      unsupported(
          "the history of cluster {} is over {} GiB; try a smaller K, or fewer tiles for each CTA",
          cluster_.index(), kMostBytes >> 30);
  }

  History& history_;
  const Cluster& cluster_;
  std::vector<u32> current_;  ///< Each warp's latest step.
  u64 spent_ = 0;
};

std::unique_ptr<Listener> History::recorder(Cluster& cluster) {
  return std::make_unique<Recorder>(*this, cluster);
}

std::optional<u32> History::writer_of(const Moment& moment) const {
  Place place = moment.place;
  if (place.in_register) {
    const std::vector<u32>& times =
        register_writes_[std::size_t{place.thread / kWarpSize} * program_.slot_count + place.at];
    for (auto time = std::lower_bound(times.begin(), times.end(), moment.time);
         time != times.begin();) {
      if ((steps_[*--time].lanes >> place.thread % kWarpSize & 1) != 0) return *time;
    }
    return std::nullopt;
  }
  if (place.is_in_tmem())
    place.at = tensor_address(place.rank(), place.tmem().cell.row / 16, place.tmem().cell.col);
  const std::optional<flow::Writer> writer = memory_writes_.writer_of(place.at, moment.time);
  return writer ? std::optional(writer->time) : std::nullopt;
}

Trail History::trail_from(const Moment& start) const {
  struct Reached {
    Moment moment;
    std::size_t parent;
  };
  std::vector<Reached> visits{{start, 0}};
  std::set<Moment> seen{start};
  std::pair<int, std::size_t> best{-1, 0};  // Worth (2 for an MMA, 1 for an input) and visit.
  for (std::size_t i = 0; i < visits.size() && best.first < 2; ++i) {
    const Moment moment = visits[i].moment;
    const std::optional<u32> time = writer_of(moment);
    const bool product = time && steps_[*time].is_product();
    const std::vector<Place> sources =
        time && !product ? steps_[*time].sources_of(moment.place) : std::vector<Place>{};
    const int worth = product ? 2 : !time && moment.place.is_global() ? 1 : 0;
    if (sources.empty() && worth > best.first) best = {worth, i};
    for (const Place& source : sources) {
      const Moment earlier{source, time.value_or(0)};
      if (visits.size() < kMostVisits && seen.insert(earlier).second)
        visits.push_back({earlier, i});
    }
  }
  Trail trail{{}, writer_of(visits[best.second].moment)};
  for (std::size_t i = best.second; i != 0; i = visits[i].parent)
    trail.links.push_back(visits[i].moment);
  trail.links.push_back(start);
  std::reverse(trail.links.begin(), trail.links.end());
  return trail;
}

}  // namespace tcsim::sim
