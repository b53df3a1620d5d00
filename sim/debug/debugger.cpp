#include "sim/debug/debugger.h"

#include <fmt/format.h>

#include "sim/debug/machine_state.h"
#include "sim/rules/kernel_name.h"

namespace tcsim::sim {
namespace {

constexpr u64 kStepsBetweenPolls = 1 << 14;

/// Calls `visit(module, launch)` for each launch whose code differs from that of the earlier ones.
template <class Visitor>
void for_each_kernel(const Recording& recording, Visitor visit) {
  std::set<std::pair<std::size_t, std::string>> seen;
  for (std::size_t index = 0; index < recording.names.size(); ++index) {
    try {
      const Launch launch = recording.load(index);
      if (seen.emplace(std::hash<std::string>()(launch.ptx), launch.kernel).second)
        visit(ptx::parse(launch.ptx, launch.ptx_name), launch);
    } catch (const UnsupportedError&) {
      // The launch cannot be debugged, which is said when it is reached.
    }
  }
}

}  // namespace

Debugger::Debugger(Recording recording, RunOptions options, Judge judge)
    : recording_(std::move(recording)), options_(std::move(options)), judge_(std::move(judge)) {
  breakpoints_[kErrors] = {Breakpoint::Errors{}, "every error"};
}

u64 Debugger::resolve(const LineSpec& line) const {
  std::optional<u64> next;
  std::set<std::string> files;
  for_each_kernel(recording_, [&](const ptx::Module& module, const Launch&) {
    if (const auto found = next_line_with_code(module, line))
      next = std::min(*found, next.value_or(*found));
    for (const auto& [index, path] : module.source_files)
      files.insert(path.substr(path.rfind('/') + 1));
  });
  if (next) return *next;
  if (line.file.empty()) bad_input("there is no instruction at or after {}", line.text());
  if (files.empty())
    bad_input("the PTX has no line info for {}; build it with -lineinfo", line.text());
  bad_input("there is no device code at or after {}; the source files are: {:.400}", line.text(),
            fmt::format("{}", fmt::join(files, ", ")));
}

void Debugger::require_kernel(const std::string& pattern) const {
  std::set<std::string> names;
  bool matches = false;
  for_each_kernel(recording_, [&](const ptx::Module& module, const Launch& each) {
    matches |= matches_kernel(pattern, module.kernel(each.kernel).name);
    names.insert(kernel_title(module.kernel(each.kernel).name));
  });
  if (!matches)
    bad_input("no kernel matches '{}'; those that run are: {}", pattern, fmt::join(names, ", "));
}

int Debugger::add(Breakpoint breakpoint) {
  if (auto* line = std::get_if<LineSpec>(&breakpoint.target)) {
    line->line = resolve(*line);
    breakpoint.text = line->text();
  }
  if (const auto* kernel = std::get_if<Breakpoint::Kernel>(&breakpoint.target))
    require_kernel(kernel->pattern);
  breakpoints_[++last_number_] = std::move(breakpoint);
  if (launch_) launch_->playback.rewind();
  return last_number_;
}

Breakpoint& Debugger::breakpoint(int number) {
  if (!breakpoints_.contains(number)) bad_input("there is no breakpoint {}", number);
  return breakpoints_.at(number);
}

void Debugger::remove(int number) {
  breakpoint(number);
  breakpoints_.erase(number);
}

void Debugger::enable(int number, bool is_enabled) {
  breakpoint(number).is_enabled = is_enabled;
  if (launch_ && is_enabled) launch_->playback.rewind();
}

Breakpoint Debugger::watch_of(const ArrayView& view) {
  const bool takes_a_lane = view.is_by_lane && view.axes.size() == 1 && view.size() == kWarpSize;
  if (view.size() != 1 && !takes_a_lane)
    bad_input("{} is {}; name one of its elements", view.name, view.type_and_shape());
  const int lane = takes_a_lane ? std::countr_zero(position().lanes) : 0;
  const std::optional<Place> place = view.at(lane).place;
  if (!place) bad_input("{} is a constant of the instruction", view.name);
  return {Breakpoint::Watch{index_, focus_.cluster, *place, view.type},
          view.name + (takes_a_lane ? fmt::format("[{}]", lane) : "")};
}

DebuggedLaunch& Debugger::launch() {
  if (launch_count() == 0) bad_input("the program launched no kernel that can be debugged");
  if (launch_) return *launch_;
  RunOptions options = options_;
  options.on_progress = [this](double) {
    if (!launch_ && is_interrupted()) bad_input("interrupted while the launch was being checked");
  };
  launch_ = with_context(
      [&] { return fmt::format("launch {}", index_ + 1); },
      [&] { return std::make_unique<DebuggedLaunch>(recording_.load(index_), options, judge_); });
  return *launch_;
}

std::optional<u64> Debugger::time() const { return time_ == kEnd ? std::nullopt : time_; }

void Debugger::select(std::size_t index, std::optional<u64> time) {
  if (std::exchange(index_, index) != index) launch_.reset();
  time_ = time;
  next_depth_.reset();
  operands_.reset();
}

void Debugger::restart() { select(0, std::nullopt); }

void Debugger::begin_replay(const Breakpoints& breakpoints) {
  launch().playback.rewind();
  finder_ = std::make_unique<HitFinder>(breakpoints, launch(), index_);
}

const StepEvent* Debugger::machine() {
  Playback& playback = launch().playback;
  const bool is_past = !time_ || (playback.has_ended() ? time_ != kEnd : playback.time() > *time_);
  if (!playback.has_begun() || is_past) begin_replay(breakpoints_);
  if (time_ && (playback.step() == nullptr || playback.time() != time_)) {
    playback.run_until(*finder_, [&](const StepEvent&, u64 time) {
      finder_->take_hits();
      return time == time_;
    });
  }
  return playback.step();
}

const StepEvent& Debugger::paused() {
  if (const StepEvent* step = machine()) return *step;
  bad_input("{}", time_ ? "the launch has ended; `reverse-stepi` goes back into it"
                        : "no kernel is running yet; `start` or `run` one");
}

Warp& Debugger::focus() { return paused().warp.cluster().mutable_warps()[focus_.warp]; }

void Debugger::set_focus(u32 warp_in_cluster) {
  if (warp_in_cluster >= paused().warp.cluster().warps().size())
    bad_input("the cluster has no warp {}", warp_in_cluster);
  if (std::exchange(focus_.warp, warp_in_cluster) != warp_in_cluster) select(index_, time_);
}

Actor Debugger::position() {
  const std::optional<Actor> actor = position_of(focus(), paused());
  if (!actor) bad_input("warp {} has exited", focus().index());
  return *actor;
}

const Operands& Debugger::operands() {
  if (operands_) return *operands_;
  if (!time()) paused();
  Operands found;
  u64 time = 0;
  launch().playback.scan(read_operands(
      [&](const StepEvent& event) { return time++ >= time_ && WarpId::of(event.warp) == focus_; },
      found));
  if (found.instruction == nullptr) bad_input("the warp runs no further instruction");
  return operands_.emplace(std::move(found));
}

Stop Debugger::arrive(u64 time, Stop stop) {
  select(index_, time);
  const StepEvent* step = machine();
  if (step != nullptr) focus_ = WarpId::of(step->warp);
  for (const Hit& hit : stop.hits) {
    if (!breakpoints_.contains(hit.number)) continue;
    stop.breakpoints[hit.number] = breakpoints_.at(hit.number);
    const auto* line = std::get_if<LineSpec>(&breakpoints_.at(hit.number).target);
    if (line != nullptr && step != nullptr) next_depth_ = depth_of(*line, *step);
    if (breakpoints_.at(hit.number).is_temporary) remove(hit.number);
  }
  return stop;
}

/// A breakpoint that was deleted or disabled is still known to the replay's finder. While one warp
/// steps, the others pass their line breakpoints.
std::vector<Hit> Debugger::take_hits(bool is_stepping) {
  std::vector<Hit> hits = finder_->take_hits();
  std::erase_if(hits, [&](const Hit& hit) {
    return !breakpoints_.contains(hit.number) || !breakpoints_.at(hit.number).is_enabled ||
           (is_stepping && !hit.finding && !hit.site && hit.warp != focus_);
  });
  return hits;
}

Stop Debugger::search_forwards(const Goal& goal) {
  machine();
  Stop stop;
  Playback& playback = launch().playback;
  const bool is_paused = playback.run_until(*finder_, [&](const StepEvent& event, u64 time) {
    using enum Stop::Reason;
    stop.hits = take_hits(goal != nullptr);
    if (!stop.hits.empty()) {
      stop.reason = hit;
    } else if (goal && finder_->has_exited(focus_)) {
      stop.reason = warp_exited;
    } else if (time % kStepsBetweenPolls == kStepsBetweenPolls - 1 && is_interrupted()) {
      stop.reason = interrupted;
    }
    return stop.reason != arrived || (goal && goal(event));
  });
  if (!is_paused) stop = {Stop::Reason::end, take_hits(false)};
  return arrive(is_paused ? playback.time() : kEnd, std::move(stop));
}

std::vector<Hit> Debugger::last_hits(const Breakpoints& breakpoints, const Goal& goal,
                                     std::optional<u64>& goal_time) {
  const u64 present = time_.value_or(0);
  std::vector<Hit> last;
  const auto keep = [&](std::vector<Hit> hits) {
    for (Hit& hit : hits) {
      const bool is_passed = goal && !hit.finding && !hit.site && hit.warp != focus_;
      if (is_passed || hit.time >= present || (!last.empty() && hit.time < last[0].time)) continue;
      if (!last.empty() && hit.time > last[0].time) last.clear();
      last.push_back(std::move(hit));
    }
  };
  begin_replay(breakpoints);
  launch().playback.run_until(*finder_, [&](const StepEvent& event, u64 time) {
    keep(finder_->take_hits());
    if (time < present && goal && goal(event)) goal_time = time;
    return time == present;
  });
  keep(finder_->take_hits());
  keep(finder_->writes_in_flight());
  launch().playback.rewind();
  return last;
}

std::optional<Stop> Debugger::search_backwards(const Goal& goal) {
  std::optional<u64> goal_time;
  std::vector<Hit> hits = last_hits(breakpoints_, goal, goal_time);
  if (!hits.empty() && hits[0].time >= goal_time) {
    const u64 time = hits[0].time;
    return arrive(time, {Stop::Reason::hit, std::move(hits)});
  }
  return goal_time ? std::optional(arrive(*goal_time)) : std::nullopt;
}

Stop Debugger::resume(Direction direction) {
  const auto can_hit = [&] { return !HitFinder(breakpoints_, launch(), index_).is_idle(); };
  while (direction == Direction::forwards) {
    const bool is_last = index_ + 1 >= launch_count();
    if (is_last || (time_ != kEnd && can_hit())) {
      Stop stop = search_forwards({});
      if (is_last || stop.reason != Stop::Reason::end || !stop.hits.empty()) return stop;
    }
    select(index_ + 1, std::nullopt);
  }
  for (;; select(index_ - 1, kEnd)) {
    if (std::optional<Stop> stop = can_hit() ? search_backwards({}) : std::nullopt) return *stop;
    if (index_ == 0) return arrive(0, {Stop::Reason::start});
  }
}

Stop Debugger::step(Stride stride, Direction direction) {
  const bool is_forwards = direction == Direction::forwards;
  if (!time_) return arrive(0);
  if (time_ == kEnd) {
    if (is_forwards && index_ + 1 < launch_count()) return go_to_launch(index_ + 1);
    if (is_forwards) paused();
    return search_backwards([](const StepEvent&) { return true; }).value_or(Stop{});
  }
  StrideEnds ends(stride, focus(), position(), next_depth_);
  const Goal goal = [&](const StepEvent& event) {
    return WarpId::of(event.warp) == focus_ && ends.is_end(event);
  };
  const auto search = [&] {
    if (is_forwards) return search_forwards(goal);
    ends.forget();
    return search_backwards(goal).value_or(Stop{Stop::Reason::start});
  };
  Stop stop = search();
  // From the middle of a line, the first search backwards only finds the start of that line.
  if (!is_forwards && stop.reason == Stop::Reason::arrived && ends.is_on_first_line(paused()))
    stop = search();
  if (stride == Stride::next && stop.reason == Stop::Reason::arrived) next_depth_ = ends.depth();
  return stop;
}

Stop Debugger::go_to_launch(std::size_t index) {
  if (index >= launch_count())
    bad_input("there is no launch {}: there are {}", index + 1, launch_count());
  select(index, std::nullopt);
  return arrive(0);
}

Stop Debugger::go_to_finding(std::size_t finding, std::size_t site) {
  const std::vector<TimedFinding>& findings = launch().findings;
  if (finding >= findings.size())
    bad_input("there is no finding {}: the launch has {}", finding + 1, findings.size());
  const std::size_t sites = findings[finding].finding.sites.size();
  if (site >= sites) bad_input("there is no access {}: the finding names {}", site + 1, sites);
  const std::optional<u64> time = time_of_site(launch().playback, findings[finding], site);
  if (!time) bad_input("that instruction does not run in this order of warps");
  return arrive(*time);
}

Stop Debugger::go_to_last_write(const Breakpoint& watch) {
  const Breakpoints only{{-1, watch}};
  std::optional<u64> unused;
  std::vector<Hit> hits = last_hits(only, {}, unused);
  if (hits.empty()) bad_input("the launch has not written {} so far", watch.text);
  const u64 time = hits[0].time;
  return arrive(time, {Stop::Reason::hit, std::move(hits), only});
}

std::optional<Debugger::Origin> Debugger::explain(const Breakpoint& watch, bool is_result) {
  Hit write{.time = time_.value_or(0), .warp = focus_};
  if (is_result) {
    write.instruction = operands().instruction;
  } else {
    std::optional<u64> unused;
    const std::vector<Hit> hits = last_hits({{-1, watch}}, {}, unused);
    if (hits.empty()) return std::nullopt;
    write = hits[0];
  }
  Visit visit{write.warp.cluster, write.warp.warp, write.instruction};
  begin_replay({});
  launch().playback.run_until(*finder_, [&](const StepEvent& event, u64 time) {
    if (time >= write.time) return true;
    if (event.actor.op->instruction == write.instruction && WarpId::of(event.warp) == write.warp)
      ++visit.count;
    return false;
  });
  launch().playback.rewind();
  return Origin{
      sim::explain(launch().observed, visit, std::get<Breakpoint::Watch>(watch.target).place),
      !is_result && !write.new_bits};
}

}  // namespace tcsim::sim
