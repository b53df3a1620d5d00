// Breakpoints and watches, and the listener that finds where a replay hits them.
#pragma once

#include "sim/debug/debugged_launch.h"
#include "sim/inspect/array_view.h"
#include "sim/inspect/source_map.h"
#include "sim/rules/rule.h"

namespace tcsim::sim {

/// A warp of a launch.
struct WarpId {
  static WarpId of(const Warp& warp) {
    return {warp.cluster().index(), warp.cluster().index_of(warp)};
  }
  auto operator<=>(const WarpId&) const = default;  // NOLINT(modernize-use-nullptr)

  u64 cluster = 0;
  u32 warp = 0;  ///< The warp's number in the cluster.
};

struct Breakpoint {
  /// The first instruction of a launch whose kernel matches a pattern.
  struct Kernel {
    std::string pattern;
  };
  /// The findings of some rules.
  struct Rules {
    std::vector<const Rule*> rules;
  };
  /// Every error.
  struct Errors {};
  /// The writes to one element in one launch, or the events of the mbarrier at its place.
  struct Watch {
    std::size_t launch = 0;
    u64 cluster = 0;  ///< Not used for global memory.
    Place place;
    NumberType type;
    bool is_mbarrier = false;
  };

  std::variant<LineSpec, Kernel, Rules, Errors, Watch> target;
  std::string text{};  ///< The target as the user names it.
  std::optional<Dim3> cta{};
  std::optional<int> warp{};
  std::optional<u64> visit{};  ///< Counts each warp's visits from 1.
  bool is_temporary = false;
  bool is_enabled = true;
};

/// By their numbers.
using Breakpoints = std::map<int, Breakpoint>;

struct Hit {
  int number = 0;  ///< Of the breakpoint.
  /// The step that is the cause. A watch is hit later than that, when the write is complete.
  u64 time = 0;
  WarpId warp{};
  const ir::Instruction* instruction = nullptr;
  std::optional<std::size_t> finding{};  ///< An index into the launch's findings.

  // For a watch.
  std::optional<Site> site{};
  u64 old_bits = 0;
  std::optional<u64> new_bits{};  ///< Empty for an mbarrier, and while the write is in flight.
};

/// Hears one replay from its start, for all clusters.
class HitFinder final : public Listener {
 public:
  /// `index` is that of the launch among all.
  HitFinder(Breakpoints breakpoints, const DebuggedLaunch& launch, std::size_t index);

  /// Whether no replay of the launch can hit anything.
  bool is_idle() const;
  /// Removes the hits up to the step that was heard last.
  std::vector<Hit> take_hits() { return std::exchange(hits_, {}); }
  /// The writes that have begun and are not complete.
  std::vector<Hit> writes_in_flight() const;
  bool has_exited(WarpId warp) const { return exited_.contains(warp); }

  void on_step(const StepEvent& event) override;
  void on_lane_access(const LaneAccessEvent& event) override;
  void on_access(const AccessEvent& event) override;
  void on_sync(const SyncEvent& event) override;
  void on_async(const AsyncEvent& event) override;
  void on_registers(const RegisterEvent& event) override;
  void on_finish() override;

 private:
  struct Write {
    Hit hit;
    Cluster* cluster;
    u64 async_id;  ///< 0 once the write is no longer asynchronous work in flight.
  };

  const Breakpoint::Watch& watch(int number) const {
    return std::get<Breakpoint::Watch>(breakpoints_.at(number).target);
  }
  /// Applies a breakpoint's CTA, warp and visit, and counts the visit.
  bool admits(int number, const Warp& warp);
  Hit hit_by(int number, const Actor& actor) const;
  void find_stops(const StepEvent& event);
  void find_register_writes(const StepEvent& event);
  void begin_write(int number, const Actor& actor);
  void end_writes(const std::function<bool(const Write&)>& is_complete);

  Breakpoints breakpoints_;
  const DebuggedLaunch& launch_;
  std::unordered_multimap<const ir::Instruction*, int> lines_;
  std::vector<int> kernels_;
  std::vector<int> watches_;
  std::multimap<u64, Hit> findings_;  ///< By time.

  u64 time_ = 0;                      ///< Of the next step.
  std::map<WarpId, u64> last_steps_;  ///< Kept only if there are watches.
  std::map<std::pair<int, WarpId>, u64> visits_;
  std::set<WarpId> exited_;
  std::vector<Write> writes_;
  std::vector<Hit> hits_;
};

}  // namespace tcsim::sim
