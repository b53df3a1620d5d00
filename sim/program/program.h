// A kernel and all that it calls, decoded for one chip. It never changes while it runs.
#pragma once

#include <array>
#include <atomic>
#include <deque>
#include <functional>
#include <memory>
#include <span>
#include <vector>

#include "sim/ptx/module.h"

namespace tcsim::ref {
struct WarpModel;
}

namespace tcsim::sim {

using ptx::Space;
using ptx::Type;

class Statics;
class Warp;

/// One bit for each lane.
using LaneMask = u32;
constexpr LaneMask kAllLanes = ~LaneMask{0};

constexpr LaneMask lane_bit(int lane) { return LaneMask{1} << lane; }

template <class Visit>
void for_lanes(LaneMask lanes, Visit&& visit) {
  for (; lanes != 0; lanes &= lanes - 1) visit(std::countr_zero(lanes));
}

/// A 32-bit word in every lane. A wider register takes consecutive ones, the low word first. A
/// predicate is 0 or 1, and the bits above a narrow register's width mean nothing.
struct alignas(64) Lanes : std::array<u32, kWarpSize> {};

/// An index into a warp's Lanes. Constants and special registers have slots too, so that every
/// operand is read in the same way.
using Slot = u32;
constexpr Slot kNoSlot = ~Slot{0};

/// A memory operand.
struct Address {
  Space space = Space::generic;
  Slot base = 0;
  bool wide = false;  ///< Whether the base has 64 bits.
  u64 offset = 0;
};

/// What an instruction does to the lanes that run it.
class Action {
 public:
  virtual ~Action() = default;
  virtual void run(Warp& warp, LaneMask lanes) const = 0;
};

/// An instruction at which the lanes of a member mask wait for each other. They may be at different
/// copies of it, so the body sees values, not registers.
struct Meeting {
  static constexpr std::size_t kMostWords = 4;
  using Words = std::array<Lanes, kMostWords>;

  Slot members = kNoSlot;
  bool aligned = false;  ///< Whether the rules want them all at the same copy.
  std::vector<Slot> inputs;
  std::vector<Slot> outputs;
  std::function<void(Warp&, LaneMask, const Words& in, Words& out)> body;
};

enum class Flow : u8 {
  plain,
  branch,   ///< To `target`.
  control,  ///< The action may move lanes, end them or make them wait.
  aligned,  ///< The same, and all 32 lanes run it together.
  meeting,
};

struct Op {
  std::unique_ptr<const Action> action;
  Flow flow = Flow::plain;
  bool guard_negated = false;
  Slot guard = kNoSlot;
  u32 target = 0;
  std::unique_ptr<const Meeting> meeting;
  const ptx::Statement* statement = nullptr;
};

/// The registers that a statement names.
struct Usage {
  struct Item {
    const ptx::Operand* source;
    Slot slot;  ///< kNoSlot for anything but a register.
    int bits;
  };

  std::vector<std::vector<Item>> operands;  ///< A vector has several items.
  std::vector<Slot> written;

  std::string_view name_of(u64 slot) const;
};

/// Where a call's argument or result, or a function's parameter, is kept.
struct Home {
  Slot slot = kNoSlot;  ///< Or else it is in the frame,
  u32 offset = 0;       ///< at this offset.
  u32 bytes = 0;
};

struct Routine {
  const ptx::Function* source = nullptr;
  u32 entry = 0;
  Slot frame = 0;  ///< Holds the local address of this call's .local and .param variables.
  u32 frame_bytes = 0;
  u32 frame_alignment = 16;
  Slot first_slot = 0;  ///< Its registers are within these, for saving when it recurses.
  Slot end_slot = 0;
  std::vector<Home> parameters;
  std::vector<Home> results;
};

/// A slot that is filled when a warp starts.
struct Preset {
  Slot slot = 0;
  int words = 1;
  std::function<u64(const Warp&, int lane)> value;
};

struct Parameter {
  std::string_view name;
  u32 offset = 0;
  u32 bytes = 0;
};

/// Evidence that a report lists if an instruction that rests on it runs.
struct Reliance {
  Evidence evidence;
  mutable std::atomic<bool> used = false;

  explicit Reliance(Evidence what) : evidence(std::move(what)) {}
  void use() const {
    if (!used.load(std::memory_order_relaxed)) used.store(true, std::memory_order_relaxed);
  }
};

/// The name that evidence has for a sum that ptxas may fuse with a product.
constexpr std::string_view kFusion = "mul and add with no rounding modifier";

constexpr u32 kReservedSharedBytes = 1024;

struct Program {
  const ptx::Module* module = nullptr;
  Arch arch = Arch::sm_90a;
  /// Callees come before their callers. Since the lowest address runs first, lanes that are in a
  /// call catch up with those that skipped it.
  std::vector<Op> ops;
  std::vector<Routine> routines;  ///< The kernel is the last.

  Slot slot_count = 0;
  std::vector<std::pair<Slot, u32>> constants;
  std::vector<Preset> presets;

  std::vector<Parameter> parameters;
  u32 parameter_bytes = 0;
  u32 dynamic_shared_address = 0;     ///< Where the static shared variables end.
  bool uses_reserved_shared = false;  ///< Then the driver's part follows the dynamic part.
  u64 constant_bank = 0;              ///< Its address in global memory.
  std::unordered_map<u64, std::size_t> routine_at;  ///< By the address that a call goes to.
  std::deque<Reliance> reliances;
  std::map<Slot, std::string_view> async_register_names;

  const Routine& kernel() const { return routines.back(); }
  u32 static_shared_bytes() const {
    return dynamic_shared_address - ref::chip(arch).first_shared_address();
  }
};

/// Lets a test spoil the model on purpose, to show that the damage is noticed.
using ModelEditor = std::function<void(ref::WarpModel&)>;

struct BuildOptions {
  ModelEditor edit_model{};
  bool observed = false;  ///< Whether each statement tells the listener before it runs.
};

/// The module must outlive the program. Throws for anything that the kernel can reach but tcsim
/// cannot run.
std::unique_ptr<const Program> build_program(const Statics& statics, const ptx::Function& kernel,
                                             Arch arch, const BuildOptions& options = {});

}  // namespace tcsim::sim
