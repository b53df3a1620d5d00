// 32 lanes, their registers, and where each has got to.
#pragma once

#include <string>
#include <vector>

#include "sim/machine/async.h"
#include "sim/machine/grid.h"
#include "sim/machine/mbarrier.h"

namespace tcsim::sim {

struct Cta;

/// Thrown for a finding after which the launch cannot go on.
struct Fault {
  Finding finding;
};

/// Something that lanes wait for. It has happened when its count of phases passes theirs.
class Waitable {
 public:
  virtual ~Waitable() = default;
  /// What has come so far and what has not, for a deadlock's report.
  virtual std::string describe() const = 0;

  u64 phase = 0;
};

/// Lanes that are at the same instruction.
struct Path {
  enum class State : u8 {
    ready,
    gathering,  ///< At an instruction that more lanes must reach.
    waiting,
  };

  u32 pc = 0;
  LaneMask lanes = 0;
  State state = State::ready;
  const Waitable* awaited = nullptr;
  u64 phase = 0;
  bool retries = false;  ///< Whether `pc` is still the instruction that waits.
};

/// One call that a lane is in.
struct Call {
  const Routine* callee = nullptr;
  const std::vector<Home>* results = nullptr;
  u32 return_pc = 0;
  u32 caller_stack = 0;
  std::vector<u32> saved;  ///< The callee's registers, if the call is recursive.
};

/// What a lane has to itself.
struct Thread {
  std::vector<std::byte> stack;  ///< Its local memory.
  std::vector<Call> calls;
  u64 call_bytes = 0;  ///< What its calls would add to the stack on a chip.
};

/// Lanes whose last test of an mbarrier failed.
struct Stall {
  Actor actor;
  const Mbarrier* barrier = nullptr;
};

/// What warps did since the scheduler last looked.
struct Activity {
  bool worked = false;          ///< Stored, exited, or used a whole turn.
  bool spun = false;            ///< Went round a loop and polled the same values again,
  bool spun_on_global = false;  ///< which another cluster could change.
  bool stalled = false;         ///< Tested an mbarrier and failed.
};

class Warp {
 public:
  Warp(Cluster& cluster, Cta& cta, int index);

  Cluster& cluster() const { return cluster_; }
  Cta& cta() const { return cta_; }
  Grid& grid() const { return grid_; }
  const Program& program() const { return grid_.program; }
  int index() const { return index_; }
  Dim3 thread(int lane) const { return unflatten(index_ * kWarpSize + lane, grid_.geometry.block); }
  /// In cycles and in nanoseconds alike.
  u64 clock() const { return clock_ + steps_ * kCyclesPerStep; }

  // Registers.
  Lanes& operator[](Slot slot) { return registers_[slot]; }
  const Lanes& operator[](Slot slot) const { return registers_[slot]; }
  u64 read(Slot slot, int words, int lane) const {
    return registers_[slot][lane] | (words > 1 ? u64{registers_[slot + 1][lane]} << 32 : 0);
  }
  void write(Slot slot, int words, int lane, u64 value) {
    registers_[slot][lane] = static_cast<u32>(value);
    if (words > 1) registers_[slot + 1][lane] = static_cast<u32>(value >> 32);
  }
  void assign(Slot slot, const Lanes& values, LaneMask lanes) {
    Lanes& to = registers_[slot];
    if (lanes == kAllLanes) {
      to = values;
      return;
    }
    for (int lane = 0; lane < kWarpSize; ++lane) {
      const u32 chosen = (lanes & kLaneBits[lane]) != 0 ? ~0U : 0U;
      to[lane] = (values[lane] & chosen) | (to[lane] & ~chosen);
    }
  }
  /// The lanes in which a predicate holds.
  static LaneMask where(const Lanes& predicate) {
    LaneMask lanes = 0;
    for (int lane = 0; lane < kWarpSize; ++lane) lanes |= (0 - predicate[lane]) & kLaneBits[lane];
    return lanes;
  }

  // For the scheduler.
  /// Runs up to `quantum` instructions, and returns how many ran.
  u64 run(u64 quantum);
  bool is_finished() const { return live_ == 0; }
  LaneMask live() const { return live_; }
  const std::vector<Path>& paths() const { return paths_; }
  /// Takes one of its async operations a stage further. Returns false if it has none.
  bool advance_async();

  // For instructions whose flow is not plain. The lanes have already moved on to the next op.
  u32 pc() const { return pc_; }
  void jump(LaneMask lanes, u32 pc);
  /// Holds the lanes until `awaited` has left `phase`.
  void wait(LaneMask lanes, const Waitable& awaited, u64 phase);
  /// Runs the instruction again once `awaited` has changed.
  void retry(LaneMask lanes, const Waitable& awaited);
  void exit(LaneMask lanes);

  // For any instruction.
  /// Notes a read that a loop may be waiting to see change. `digest` sums up what it saw.
  void poll(u64 digest, bool is_global) {
    polled_ = (polled_ ^ digest) * 0x9e37'79b9'7f4a'7c15 | 1;
    polled_global_ |= is_global;
  }
  void sleep(u64 nanoseconds) { clock_ += nanoseconds; }
  Actor actor(LaneMask lanes) const { return {this, &program().ops[pc_], lanes}; }
  void announce(SyncKind kind, LaneMask lanes, u64 object = 0, u64 phase = 0) const;
  /// A finding about the running instruction, which stops the launch.
  [[noreturn]] void fault(FindingKind kind, LaneMask lanes, std::string message,
                          std::string help = "") const;
  /// The same, but the launch goes on, as it would on a GPU.
  void report(FindingKind kind, LaneMask lanes, std::string message, std::string help = "") const;
  bool checks() const { return grid_.options.check; }

  Thread& lane(int lane) {
    if (threads_.empty()) threads_.resize(kWarpSize);
    return threads_[lane];
  }

  AsyncQueue& queue(AsyncUnit unit);
  void issue(std::unique_ptr<AsyncOperation> operation);
  void commit_group(AsyncUnit unit, LaneMask lanes);
  /// Advances all but each lane's `newest` latest groups.
  void wait_for_groups(AsyncUnit unit, LaneMask lanes, u32 newest,
                       AsyncStage stage = AsyncStage::completed);
  void wait_for_all(AsyncUnit unit, LaneMask lanes);
  /// Completes everything of one unit, though the kernel has not waited for it.
  void settle(AsyncUnit unit);

  /// Notes that the lanes found `barrier`'s phase incomplete, or with null that they passed.
  void note_wait(LaneMask lanes, const Mbarrier* barrier);
  const std::vector<Stall>& stalls() const { return stalls_; }

  bool has_unused_loads = false;  ///< From TMEM.
  u32 most_registers = 0;         ///< From setmaxnreg.
  u32 barrier_result = 0;
  u64 barrier_number = 0;            ///< The barrier that it last arrived at,
  u64 barrier_phase = 0;             ///< and that barrier's phase.
  std::optional<u64> cluster_phase;  ///< From its barrier.cluster.arrive until its wait.

 private:
  static constexpr u64 kCyclesPerStep = 4;
  static constexpr std::array<u32, kWarpSize> kLaneBits = [] {
    std::array<u32, kWarpSize> bits{};
    for (int lane = 0; lane < kWarpSize; ++lane) bits.at(lane) = u32{1} << lane;
    return bits;
  }();

  Path* choose_path();
  void run_path(Path& path, u64 last_step);
  void run_slowly(const Op& op, LaneMask lanes);
  void meet(const Op& op, LaneMask lanes);
  void hold_meeting(const Op& op, LaneMask here, LaneMask members);
  void end_iteration();
  /// Takes the lanes out of their paths.
  void detach(LaneMask lanes);
  void gather(LaneMask lanes);

  Cluster& cluster_;
  Cta& cta_;
  Grid& grid_;
  int index_;
  LaneMask live_;
  u32 pc_ = 0;
  u64 steps_ = 0;
  u64 clock_ = 0;
  std::vector<Lanes> registers_;
  std::vector<Path> paths_;
  std::vector<Thread> threads_;
  std::array<std::unique_ptr<AsyncQueue>, kAsyncUnits> queues_;
  std::vector<Stall> stalls_;

  u64 polled_ = 0;  ///< A digest of this iteration's polls; 0 if there were none.
  bool polled_global_ = false;
  std::array<u64, kWarpSize> last_polled_{};  ///< Kept for each path by its first lane.
  LaneMask running_ = 0;
  LaneMask yielded_ = 0;  ///< Lanes that let the others go first.
  bool yield_ = false;
  u64 starved_since_ = 0;
};

/// A finding that stops the launch.
[[noreturn]] void fault(const Actor& actor, FindingKind kind, std::string message,
                        std::string help = "");

/// The same, but the launch goes on, as it would on a GPU.
void report(const Actor& actor, FindingKind kind, std::string message, std::string help = "");
/// For what breaks the letter of the ISA in a way that shipped kernels do too.
void warn(const Actor& actor, FindingKind kind, std::string message, std::string help = "");

/// Runs `body`. An InputError from ref/ is the kernel's fault.
template <class Body>
auto or_protocol_fault(const Warp& warp, int lane, Body body) try {
  return body();
} catch (const InputError& error) {
  warp.fault(FindingKind::protocol, lane_bit(lane), error.what());
}

/// "lanes 0-15, 31"
std::string describe_lanes(LaneMask lanes);
Site site_of(const Actor& actor, std::string note = "");

}  // namespace tcsim::sim
