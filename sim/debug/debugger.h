// The debugger's position in a list of launches, its breakpoints, and the ways to move.
#pragma once

#include "sim/debug/breakpoints.h"
#include "sim/debug/stepping.h"
#include "sim/inspect/operands.h"

namespace tcsim::sim {

/// The launches to debug, in the order in which they ran. Only one is loaded at a time.
struct Recording {
  std::vector<std::string> names;
  std::function<Launch(std::size_t index)> load;
};

enum class Direction { forwards, backwards };

/// Why a motion ended.
struct Stop {
  enum class Reason { arrived, hit, interrupted, warp_exited, start, end };

  Reason reason = Reason::arrived;
  std::vector<Hit> hits{};
  Breakpoints breakpoints{};  ///< Those of the hits. A temporary one is in no other list any more.
};

/// Methods throw InputError for a request that cannot be met, and then stay where they are.
class Debugger {
 public:
  /// The number of the breakpoint on every error, which is there from the start.
  static constexpr int kErrors = 0;

  Debugger(Recording recording, RunOptions options, Judge judge);

  /// Returns the new breakpoint's number. A line with no code becomes the next line that has some.
  int add(Breakpoint breakpoint);
  void remove(int number);
  void enable(int number, bool is_enabled);
  const Breakpoints& breakpoints() const { return breakpoints_; }
  /// A watch on one element, which a view by lane takes from the first active lane.
  Breakpoint watch_of(const ArrayView& view);

  /// Goes to just before the first instruction of the first launch.
  void restart();
  Stop resume(Direction direction);
  Stop step(Stride stride, Direction direction);
  Stop go_to_launch(std::size_t index);
  Stop go_to_finding(std::size_t finding, std::size_t site);
  Stop go_to_last_write(const Breakpoint& watch);

  struct Origin {
    Explanation explanation;
    bool is_in_flight = false;  ///< Whether the write has been issued, but is not complete.
  };
  /// Follows an element back from its last write. Returns nothing if the launch has not written it.
  std::optional<Origin> explain(const Breakpoint& watch, bool is_result);

  std::size_t launch_count() const { return recording_.names.size(); }
  const std::string& launch_name(std::size_t index) const { return recording_.names.at(index); }
  std::size_t launch_index() const { return index_; }
  DebuggedLaunch& launch();
  /// The number of instructions that have run. Empty before the start and at the end.
  std::optional<u64> time() const;

  /// Brings the machine to the present. Returns null before the start and at the end. The machine
  /// lasts until the next call of a method that moves, explains or reads operands.
  const StepEvent* machine();
  /// As machine(), but throws if no kernel is running.
  const StepEvent& paused();
  /// The warp that steps and expressions are about. A stop moves the focus to the warp that runs.
  Warp& focus();
  void set_focus(u32 warp_in_cluster);
  /// Where the warp in focus is. Throws if it has exited.
  Actor position();
  /// Those of the next instruction that the warp in focus runs.
  const Operands& operands();

  /// Polled during long motions forwards.
  std::function<bool()> is_interrupted = [] { return false; };

 private:
  using Goal = std::function<bool(const StepEvent&)>;
  static constexpr u64 kEnd = ~u64{0};

  void select(std::size_t index, std::optional<u64> time);
  void begin_replay(const Breakpoints& breakpoints);
  Stop arrive(u64 time, Stop stop = {});
  /// The next or last time in this launch with a hit or, if there is a goal, at that goal.
  Stop search_forwards(const Goal& goal);
  std::optional<Stop> search_backwards(const Goal& goal);
  /// The hits of the latest step before the present that has any.
  std::vector<Hit> last_hits(const Breakpoints& breakpoints, const Goal& goal,
                             std::optional<u64>& goal_time);
  std::vector<Hit> take_hits(bool is_stepping);
  Breakpoint& breakpoint(int number);
  u64 resolve(const LineSpec& line) const;
  void require_kernel(const std::string& pattern) const;

  Recording recording_;
  RunOptions options_;
  Judge judge_;
  Breakpoints breakpoints_;
  int last_number_ = kErrors;

  std::size_t index_ = 0;
  std::optional<u64> time_;  ///< Empty before the launch's first step, and kEnd after its last.
  WarpId focus_;
  std::optional<std::size_t>
      next_depth_;  ///< That of the line that a `next` or a breakpoint reached.
  std::optional<Operands> operands_;
  std::unique_ptr<HitFinder>
      finder_;  ///< Hears the playback of `launch_`, so it must outlive that.
  std::unique_ptr<DebuggedLaunch> launch_;
};

}  // namespace tcsim::sim
