#include "sim/machine/scheduler.h"

#include "base/parallel.h"
#include "sim/machine/deadlock.h"

namespace tcsim::sim {
namespace {

/// How many clusters the chip holds at once.
u64 resident_limit(const Grid& grid) {
  const Geometry& geometry = grid.geometry;
  const ref::Chip& chip = ref::chip(grid.program.arch);
  if (volume(geometry.clusters()) == 1) return 1;
  const u64 each =
      resident_ctas(chip, *grid.program.kernel().source, volume(geometry.block),
                    grid.program.static_shared_bytes() + geometry.dynamic_shared_bytes);
  return std::max<u64>(1, resident_clusters(chip, geometry, each));
}

u64 cluster_count(const Grid& grid) {
  return grid.sample.empty() ? volume(grid.geometry.clusters()) : grid.sample.size();
}

/// A limit is thrown as a Fault, but it is no finding: it becomes a note of where the kernel was.
std::string note_from(const Finding& limit) {
  const Site& site = limit.sites.at(0);
  return fmt::format("the rest of the launch, since {} (CTA {} is at {}{}ptx {}); {} [{}]",
                     limit.message, to_string(site.cta), site.source,
                     site.source.empty() ? "" : ", ", site.ptx_line, limit.help, limit.rule);
}

class Scheduler {
 public:
  explicit Scheduler(Grid& grid)
      : grid_(grid), total_(cluster_count(grid)), limit_(resident_limit(grid)) {
    constexpr u64 kFirstInterleaved = 4;
    if (grid.interleaved_steps != 0) total_ = std::min(total_, kFirstInterleaved);
  }

  Outcome run() && {
    grid_.cancel_cluster = [this] { return cancel(); };
    const int threads =
        static_cast<int>(std::min<u64>(thread_count(grid_.options.threads), total_));
    do {
      parallel_for(threads, threads, [&](std::size_t) {
        try {
          work();
        } catch (...) {
          abandoned_ = true;
          throw;
        }
      });
    } while (!fault_ && !given_up_.empty() && resume());
    for (const std::deque<Job>* jobs : {&parked_, &given_up_}) {
      for (const Job& job : *jobs) keep_results(*job.cluster);
    }
    return collect();
  }

 private:
  struct Job {
    std::unique_ptr<Cluster> cluster;
    /// The steps spent polling since the scheduler's `epoch_` had the value `epoch`.
    u64 idle_steps = 0;
    u64 epoch = 0;
    bool is_stuck = false;
  };

  static constexpr u64 kAfterAll = ~u64{0};  ///< The rank of a fault that is no one cluster's.

  /// An idle turn takes about as long as this many steps, and is charged as much.
  static constexpr u64 kIdleTurnCost = 1024;

  /// Bounds on the idle steps before a launch lets other work run. It waits least just after other
  /// work has changed memory.
  static constexpr u64 kLeastPatience = 1 << 12;
  static constexpr u64 kMostPatience = 1 << 22;

  /// Decides what follows when every resident cluster waits for global memory. The program's other
  /// work runs first. If that cannot change memory, it is a deadlock once every cluster is proved
  /// stuck.
  bool resume() {
    if (total_ < cluster_count(grid_)) {  // The interleaved clusters may be waiting for the others.
      total_ = cluster_count(grid_);
      return true;
    }
    const bool has_progressed = epoch_ != resumed_epoch_;
    idle_steps_ = patience_ + (has_progressed ? 0 : idle_steps_);
    if (grid_.order != nullptr && grid_.order->make_way && grid_.order->make_way(has_progressed)) {
      idle_steps_ = 0;
      note_progress();
    } else if (std::ranges::all_of(given_up_, &Job::is_stuck)) {
      return stop("deadlock/global-flag");
    } else if (idle_steps_ > grid_.options.step_budget) {
      return stop("step-limit");
    }
    for (Job& job : std::exchange(given_up_, {})) {
      job.idle_steps = 0;
      (job.is_stuck ? given_up_ : parked_).push_back(std::move(job));
    }
    patience_ = std::clamp(idle_steps_, kLeastPatience, kMostPatience);
    resumed_epoch_ = epoch_;
    return true;
  }

  void work() {
    bool has_finished = false;
    while (std::optional<Job> job = next_job(std::exchange(has_finished, false))) {
      Cluster& cluster = *job->cluster;
      try {
        has_finished = run_until_parked(*job);
      } catch (Fault& fault) {
        const std::lock_guard lock(mutex_);
        record(cluster.index(), std::move(fault.finding));
        keep_results(cluster);
      }
    }
  }

  /// The cluster that starts at a position in the order. Only the clusters of one wave, which the
  /// chip holds together, change places, so that a cluster may still wait for any earlier one.
  u64 cluster_at(u64 position) const {
    const u64 first = position - position % limit_;
    const u64 count = std::min(limit_, total_ - first);
    if (grid_.reverses_order && count != 1) {
      const u64 leader = count - 1 - grid_.options.seed % (count - 1);
      position = first + (leader + count - (position - first)) % count;
    }
    return grid_.sample.empty() ? position : grid_.sample[position];
  }

  /// Where clusters take turns, the one that has just finished has most likely released the waiting
  /// cluster with the lowest index. Running that one next saves a poll by each of the others.
  std::optional<Job> next_job(bool has_finished_one) {
    std::unique_lock lock(mutex_);
    if (abandoned_) return std::nullopt;
    if (has_finished_one && !parked_.empty())
      std::swap(parked_.front(), *std::ranges::min_element(parked_, {}, [](const Job& job) {
                  return job.cluster->index();
                }));
    else if (!fault_ && started_ < total_ && started_ - finished_ < limit_) {
      const u64 index = cluster_at(started_++);
      lock.unlock();
      return Job{std::make_unique<Cluster>(grid_, index)};
    }
    if (parked_.empty() || fault_) return std::nullopt;
    Job job = std::move(parked_.front());
    parked_.pop_front();
    return job;
  }

  std::optional<u64> cancel() {
    const std::lock_guard lock(mutex_);
    if (started_ == total_) return std::nullopt;
    ++finished_;
    return cluster_at(started_++);
  }

  /// Returns whether the cluster finished.
  bool run_until_parked(Job& job) {
    Cluster& cluster = *job.cluster;
    for (;;) {
      const u64 before = cluster.steps();
      if (const u64 epoch = epoch_; std::exchange(job.epoch, epoch) != epoch) {
        job.idle_steps = 0;
        cluster.on_global_change();
      }
      const Cluster::Turn turn = cluster.take_turn();
      const std::lock_guard lock(mutex_);
      if (turn == Cluster::Turn::finished || cluster.has_changed()) note_progress();
      if (turn == Cluster::Turn::finished) finish(cluster);
      tell_progress();
      job.is_stuck = turn == Cluster::Turn::stuck;
      if (turn == Cluster::Turn::idle || job.is_stuck) {
        park_idle(std::move(job), cluster.steps() - before);
      } else if (turn == Cluster::Turn::working && !abandoned_ &&
                 !(fault_ && fault_->first < cluster.index())) {
        continue;
      } else if (turn != Cluster::Turn::finished) {
        parked_.push_back(std::move(job));
      }
      return turn == Cluster::Turn::finished;
    }
  }

  /// A cluster gives up when it is stuck, or has polled for its share of the patience while nothing
  /// changed. That depends on no host thread's speed, since any change brings the cluster back.
  void park_idle(Job job, u64 steps) {
    job.idle_steps += steps + kIdleTurnCost;
    const bool is_spent = job.is_stuck || job.idle_steps > patience_ / (started_ - finished_);
    (is_spent && job.epoch == epoch_ ? given_up_ : parked_).push_back(std::move(job));
  }

  void note_progress() {
    ++epoch_;
    std::move(given_up_.begin(), given_up_.end(), std::back_inserter(parked_));
    given_up_.clear();
  }

  void finish(Cluster& cluster) {
    keep_results(cluster);
    ++finished_;
  }

  /// Also between turns, so that a caller can stop a long cluster by throwing.
  void tell_progress() const {
    if (grid_.options.on_progress)
      grid_.options.on_progress(static_cast<double>(finished_) / static_cast<double>(total_));
  }

  void record(u64 index, Finding finding) {
    if (!fault_ || index < fault_->first) fault_.emplace(index, std::move(finding));
  }

  void keep_results(Cluster& cluster) {
    steps_ += cluster.steps();
    for (const ref::Variant& variant : cluster.variants) {
      if (!contains(variants_, variant)) variants_.push_back(variant);
    }
    for (Finding& finding : cluster.findings.take())
      findings_.add(std::move(finding), cluster.index());
    for (const auto& [line, read] : cluster.undefined_reads.by_line) {
      const auto [entry, added] = undefined_reads_.try_emplace(line, cluster.index(), read);
      if (cluster.index() < entry->second.first) entry->second = {cluster.index(), read};
    }
    if (!cluster.printed.empty()) printed_[cluster.index()] = std::move(cluster.printed);
  }

  /// Ends the launch while every resident cluster waits. Returns false.
  bool stop(RuleId rule) {
    const Cluster& first =
        *std::min_element(given_up_.begin(), given_up_.end(), [](const Job& a, const Job& b) {
           return a.cluster->index() < b.cluster->index();
         })->cluster;
    const std::string help =
        started_ < total_ ? fmt::format(
                                "the chip holds {} of these {} clusters at once, so a cluster must "
                                "not wait for one that starts later",
                                limit_, total_)
                          : "";
    fault_.emplace(kAfterAll, deadlock(first, rule, "", help));
    return false;
  }

  Outcome collect() {
    Outcome outcome{{}, {}, std::move(variants_), {}, steps_, !fault_};
    for (auto& [line, entry] : undefined_reads_)
      outcome.undefined_reads[line] = std::move(entry.second);
    const u64 last = fault_ ? fault_->first : kAfterAll;
    outcome.findings = findings_.take(last);
    for (const auto& [index, text] : printed_) {
      if (index <= last) outcome.printed += text;
    }
    if (fault_ && rule_of(fault_->second).level == Level::note) {
      outcome.unchecked.push_back(note_from(fault_->second));
    } else if (fault_) {
      outcome.findings.push_back(std::move(fault_->second));
    }
    return outcome;
  }

  Grid& grid_;
  u64 total_;  ///< The clusters to run.
  const u64 limit_;
  std::atomic<bool> abandoned_ = false;
  std::atomic<u64> epoch_ = 0;  ///< Counts the turns that may have changed global memory.

  u64 resumed_epoch_ = 0;
  u64 idle_steps_ = 0;  ///< Steps spent polling since anything changed. Updated by resume().
  u64 patience_ = kMostPatience;

  std::mutex mutex_;
  u64 started_ = 0;
  u64 finished_ = 0;
  u64 steps_ = 0;
  std::deque<Job> parked_;
  std::deque<Job> given_up_;
  std::optional<std::pair<u64, Finding>> fault_;
  FindingSet findings_;  ///< Ranked by the cluster's index.
  std::map<u64, std::string> printed_;
  std::map<int, std::pair<u64, Finding>> undefined_reads_;
  std::vector<ref::Variant> variants_;
};

}  // namespace

Outcome run_grid(Grid& grid) { return Scheduler(grid).run(); }

}  // namespace tcsim::sim
