// A kernel's instructions, bound to the handlers that run them. A Program never changes while it
// runs.
#pragma once

#include <array>
#include <atomic>
#include <deque>
#include <functional>
#include <memory>

#include "sim/ir/kernel.h"

namespace tcsim::sim {

using ir::AccessKind;
using ir::kNoSlot;
using ir::Operation;
using ir::Ordering;
using ir::Parameter;
using ir::Proxy;
using ir::Scope;
using ir::Slot;
using ptx::Space;
using ptx::Type;

class Warp;

/// One bit for each lane.
using LaneMask = u32;
constexpr LaneMask kAllLanes = ~LaneMask{0};
constexpr LaneMask lane_bit(int lane) { return LaneMask{1} << lane; }

template <class Visit>
void for_lanes(LaneMask lanes, Visit&& visit) {
  for (; lanes != 0; lanes &= lanes - 1) visit(std::countr_zero(lanes));
}

/// The contents of a slot. A predicate is 0 or 1, and the bits above a narrow register's width mean
/// nothing.
struct alignas(64) Lanes : std::array<u32, kWarpSize> {};

/// A memory operand.
struct Address {
  Space space = Space::generic;
  Slot base = 0;
  bool wide = false;  ///< Whether the base has 64 bits.
  u64 offset = 0;
};

/// An instruction at which the lanes of a member mask wait for each other. The lanes may be at
/// different copies of the instruction, so the body works on values and not on registers.
struct Collective {
  static constexpr std::size_t kMostWords = 4;
  using Words = std::array<Lanes, kMostWords>;

  Slot members = kNoSlot;
  bool aligned = false;  ///< Whether the ISA requires all lanes to be at the same copy.
  std::vector<Slot> inputs;
  std::vector<Slot> outputs;
  std::function<void(Warp&, LaneMask, const Words& in, Words& out)> body;
};

enum class Flow : u8 {
  plain,
  aligned,          ///< All 32 lanes run it together.
  branch,           ///< To `target`.
  control,          ///< It may move lanes, end them or make them wait.
  aligned_control,  ///< Both aligned and control.
  collective,
};

struct Op;

/// Runs an op, and then calls the handler of the next one in its sequence (threaded code).
using Handler = void (*)(const Op* op, Warp& warp, LaneMask lanes);

/// What a handler needs to know of its instruction.
struct OpState {
  virtual ~OpState() = default;
};

/// An op's handlers that take one source in the host's vector registers, by the source's place in
/// Op::registers. Their true type depends on the vector unit. See sim/isa/handlers.h.
using ForwardedHandlers = std::array<void (*)(), 4>;

/// One step of the interpreter. An instruction is one op or a few. Unguarded ops of a basic block
/// that move no lanes form sequences, which run without going back to the interpreter's loop.
struct Op {
  Handler handler = nullptr;
  Handler next = [](const Op*, Warp&, LaneMask) {};
  std::unique_ptr<const OpState> state;
  /// The result and sources of a lanewise op: slots at first, and in the finished program their
  /// offsets in the register file.
  std::array<u32, 4> registers{};
  /// If set, this is called in place of `next`, and is also given the result.
  void (*forward)() = nullptr;
  u8 following = 0;  ///< How many ops follow this one in its sequence.
  Flow flow = Flow::plain;
  bool guard_negated = false;
  Slot guard = kNoSlot;
  u32 target = 0;
  std::unique_ptr<const Collective> collective;
  const ir::Instruction* instruction = nullptr;
  const ForwardedHandlers* forwarded = nullptr;

  bool is_aligned() const { return flow == Flow::aligned || flow == Flow::aligned_control; }
};

/// A slot, such as that of %tid.x, which is filled when a warp starts.
struct Preset {
  Slot slot = 0;
  int words = 1;
  std::function<u64(const Warp&, int lane)> value;
  bool is_by_lane = false;
};

/// The evidence for an instruction's model. The report lists it if the instruction runs.
struct EvidenceUse {
  Evidence evidence;
  mutable std::atomic<bool> used = false;

  explicit EvidenceUse(Evidence what) : evidence(std::move(what)) {}
  void mark() const {
    if (!used.load(std::memory_order_relaxed)) used.store(true, std::memory_order_relaxed);
  }
};

/// The instruction name in the evidence for a sum that ptxas may fuse with a product.
constexpr std::string_view kFusion = "mul and add with no rounding modifier";

constexpr u32 kReservedSharedBytes = 1024;

struct Program : ir::Kernel {
  /// In the order of the functions, with the kernel last. The lowest address runs first, so lanes
  /// that are in a call catch up with those that skipped the call.
  std::vector<Op> ops;
  /// For each function, the first op of each of its instructions.
  std::vector<std::vector<u32>> first_ops;
  std::vector<Preset> presets;
  std::deque<EvidenceUse> evidence;
  /// What any launch so far has exercised, for the remarks on what did not run.
  struct Exercised {
    std::atomic<bool> a_tile = false;
    std::atomic<bool> a_second_tile = false;
    std::atomic<bool> a_stage = false;  ///< An mbarrier has completed a phase with a copy's bytes.
    std::atomic<bool> a_stage_again = false;
  };
  mutable Exercised exercised;
  bool is_observed = false;
  bool can_release = false;  ///< Whether the kernel can release through a flag in memory.
  /// Whether a fence, or a strong access that may be to global memory, has a scope below .gpu.
  bool has_narrow_scopes = false;

  u32 entry_of(std::size_t function) const { return first_ops[function].front(); }
};

}  // namespace tcsim::sim
