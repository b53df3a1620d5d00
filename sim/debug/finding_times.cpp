#include "sim/debug/finding_times.h"

namespace tcsim::sim {
namespace {

bool is_at_site(const Actor& actor, const Site& site) {
  return actor.instruction().line == site.ptx_line && actor.warp->index() == site.warp &&
         actor.warp->cta().id == site.cta;
}

class FindingTimer final : public Listener {
 public:
  explicit FindingTimer(const std::vector<Finding>& wanted) : wanted_(wanted) {
    for (const Finding& finding : wanted) {
      if (!finding.sites.empty()) first_visits_.try_emplace(finding.sites[0].ptx_line);
    }
  }

  void on_lane_access(const LaneAccessEvent& /*event*/) override {}
  void on_pause() override { take_findings(); }
  void on_finish() override {
    take_findings();
    cluster_ = nullptr;
  }

  void on_step(const StepEvent& event) override {
    Cluster& cluster = event.warp.cluster();
    if (std::exchange(cluster_, &cluster) != &cluster || index_ != cluster.index()) latest_.clear();
    index_ = cluster.index();
    take_findings();
    const int line = event.actor.instruction().line;
    latest_[key_of(event.warp.cta().id, event.warp.index(), line)] = time_;
    if (const auto first = first_visits_.find(line); first != first_visits_.end()) {
      for (const Finding& finding : wanted_) {
        if (!finding.sites.empty() && is_at_site(event.actor, finding.sites[0]))
          first->second.try_emplace(&finding, time_);
      }
    }
    ++time_;
  }

  /// Call for the fault that ended the run.
  void add_fault(const Finding& fault) {
    add(fault);
    if (fault.kind == FindingKind::deadlock) found_[identity_of(fault)] = {fault, time_ - 1};
  }

  TimedFinding timed(const Finding& finding) const {
    if (const auto found = found_.find(identity_of(finding)); found != found_.end()) {
      TimedFinding result{finding, found->second.time};
      result.finding.sites = found->second.finding.sites;
      return result;
    }
    if (finding.sites.empty()) return {finding};
    const auto& firsts = first_visits_.at(finding.sites[0].ptx_line);
    return {finding, firsts.contains(&finding) ? std::optional(firsts.at(&finding)) : std::nullopt};
  }

 private:
  static u64 key_of(const Dim3& cta, int warp, int line) {
    return mix_hash(mix_hash(mix_hash(mix_hash(cta[0], cta[1]), cta[2]), warp), line);
  }

  void add(const Finding& finding) {
    if (finding.sites.empty()) return;
    const Site& site = finding.sites[0];
    const auto visit = latest_.find(key_of(site.cta, site.warp, site.ptx_line));
    found_.try_emplace(identity_of(finding),
                       TimedFinding{finding, visit == latest_.end() ? time_ - 1 : visit->second});
  }

  void take_findings() {
    if (cluster_ == nullptr) return;
    for (const Finding& finding : cluster_->findings.take()) add(finding);
    for (const auto& [line, read] : std::exchange(cluster_->undefined_reads.by_line, {})) add(read);
  }

  const std::vector<Finding>& wanted_;
  Cluster* cluster_ = nullptr;  ///< That of the latest step.
  u64 index_ = 0;
  u64 time_ = 0;
  std::unordered_map<u64, u64> latest_;  ///< The latest step of each warp at each line.
  std::map<int, std::map<const Finding*, u64>> first_visits_;  ///< By the line of the first site.
  std::map<std::string, TimedFinding> found_;
};

/// Records the visits of one site, and the accesses of the step that the finding was made at.
class SiteVisits final : public Listener {
 public:
  SiteVisits(const TimedFinding& timed, const Site& site)
      : first_site_(timed.finding.sites[0]), site_(site), moment_(timed.time.value_or(0)) {}

  void on_step(const StepEvent& event) override {
    if (is_at_site(event.actor, first_site_)) is_at_moment_ = time_ == moment_;
    if (is_at_site(event.actor, site_)) {
      if (time_ > moment_ && !visits_.empty()) throw Observer::Done{};
      visits_.push_back({time_});
    }
    ++time_;
  }

  void on_access(const AccessEvent& event) override {
    for (const Range& range : event.ranges) {
      const Touch touch{range.address, range.bytes, event.kind != AccessKind::read};
      if (is_at_moment_ && is_at_site(event.actor, first_site_)) touches_.push_back(touch);
      if (!visits_.empty() && is_at_site(event.actor, site_))
        visits_.back().touches.push_back(touch);
    }
  }

  std::optional<u64> best() const {
    const auto visit = std::find_if(visits_.rbegin(), visits_.rend(), [&](const SiteVisit& each) {
      return std::ranges::any_of(each.touches,
                                 [&](const Touch& touch) { return conflicts(touch); });
    });
    if (visit != visits_.rend()) return visit->time;
    return visits_.empty() ? std::nullopt : std::optional(visits_.back().time);
  }

 private:
  struct Touch {
    u64 address;
    u64 bytes;
    bool writes;
  };
  struct SiteVisit {
    u64 time;
    std::vector<Touch> touches{};
  };

  bool conflicts(const Touch& other) const {
    return std::ranges::any_of(touches_, [&](const Touch& own) {
      return (own.writes || other.writes) && own.address < other.address + other.bytes &&
             other.address < own.address + own.bytes;
    });
  }

  const Site& first_site_;
  const Site& site_;
  u64 moment_;
  u64 time_ = 0;
  bool is_at_moment_ = false;
  std::vector<Touch> touches_;
  std::vector<SiteVisit> visits_;
};

}  // namespace

std::vector<TimedFinding> time_findings(ObservedLaunch& launch, Playback& playback,
                                        const std::vector<Finding>& findings) {
  if (findings.empty()) return {};
  playback.rewind();
  TrackingPlan plan;
  std::optional<FindingTimer> timer;
  do {
    const Outcome outcome = launch.replay().run({&plan}, forward_to(timer.emplace(findings)));
    if (!outcome.finished && !outcome.findings.empty()) timer->add_fault(outcome.findings.back());
  } while (launch.replay().checks()->needs_another_run());
  playback.rewind();
  std::vector<TimedFinding> timed;
  timed.reserve(findings.size());
  for (const Finding& finding : findings) timed.push_back(timer->timed(finding));
  std::ranges::stable_sort(timed, {},
                           [](const TimedFinding& each) { return each.time.value_or(~u64{0}); });
  return timed;
}

std::optional<u64> time_of_site(Playback& playback, const TimedFinding& timed, std::size_t site) {
  if (site == 0) return timed.time;
  SiteVisits visits(timed, timed.finding.sites[site]);
  playback.scan(forward_to(visits));
  return visits.best();
}

}  // namespace tcsim::sim
