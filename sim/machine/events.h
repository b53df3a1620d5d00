// One stream of everything that orders or touches memory. It costs one test when no one listens.
#pragma once

#include <memory>
#include <span>

#include "ref/layout/fragment.h"
#include "ref/mma/shared_operand.h"
#include "sim/machine/program.h"

namespace tcsim::ref {
class Tcgen05Mma;
}

namespace tcsim::sim {

class Cluster;

/// Each has its own queue and its own groups.
enum class AsyncUnit : u8 {
  copy,         ///< cp.async
  bulk_group,   ///< Bulk stores.
  signalling,   ///< Bulk loads and st.async, which tell an mbarrier.
  product,      ///< wgmma
  tensor_core,  ///< tcgen05.mma, cp, shift and commit
  tensor_load,
  tensor_store,
};
constexpr std::size_t kAsyncUnits = 7;

/// Some lanes of a warp at an instruction, or the async operation that they issued there.
struct Actor {
  const Warp* warp = nullptr;
  const Op* op = nullptr;
  LaneMask lanes = 0;
  u64 async_id = 0;  ///< 0 for the lanes themselves.
  AsyncUnit unit = AsyncUnit::copy;

  const ir::Instruction& instruction() const { return *op->instruction; }
};

/// Bytes at a generic address.
struct Range {
  u64 address = 0;
  u64 bytes = 0;
  int lane = 0;
  const std::byte* host = nullptr;  ///< Only for the lanes' own accesses.
};

/// Appends a range, or lengthens the last one.
inline void add_range(std::vector<Range>& ranges, const Range& range) {
  if (!ranges.empty() && ranges.back().address + ranges.back().bytes == range.address) {
    ranges.back().bytes += range.bytes;
  } else {
    ranges.push_back(range);
  }
}

using LaneAddresses = std::array<u64, kWarpSize>;
using LanePointers = std::array<std::byte*, kWarpSize>;

/// How the addresses of an access go from one lane to the next.
enum class AddressShape : u8 {
  mixed,       ///< To several allocations or CTAs.
  scattered,   ///< Within one.
  uniform,     ///< All the same.
  contiguous,  ///< Each of the 32 lanes follows the one before.
};

/// Each lane of the actor is about to access `bytes` at its own address, or to start a cp.async
/// that will. Local, constant and parameter memory have events only in a program built to be
/// observed.
struct LaneAccessEvent {
  Actor actor;
  AccessKind kind;
  u32 bytes;
  AddressShape shape;
  const LaneAddresses& addresses;  ///< Generic. A lane that is off has that of one that is on.
  const LanePointers& host;
  u64 source = 0;  ///< As below.
};

/// An async operation's accesses are told when it is issued.
struct AccessEvent {
  Actor actor;
  AccessKind kind = AccessKind::read;
  Ordering ordering = Ordering::weak;
  Proxy proxy = Proxy::generic;

  std::span<const Range> ranges;
  u64 mbarrier = 0;  ///< The address of the one that will hear of its completion.
  /// For a copy's write, the distance from its source. Equal distances mean equal contents.
  u64 source = 0;
  /// For an MMA's read of a tile in shared memory. Equal numbers mean equal ranges.
  u64 tile = 0;
};

enum class SyncKind : u8 {
  warp_barrier,
  convergence,     ///< Of part of a warp, at a collective. Warp::converged_at serves for all of it.
  barrier_arrive,  ///< The object is the barrier's number, and the count its threads, if given.
  barrier_pass,
  cluster_arrive,
  cluster_pass,
  fence,
  proxy_fence,  ///< If it acquires a tensor map, the object is its address.
  grid_dependency_wait,
  heap_allocation,  ///< The object is the block's address, and the count its size.
  exit,             ///< Of the warp's last lane.
  will_signal,      ///< A copy or tcgen05 operation that will arrive at an mbarrier.
  register_fence,   ///< wgmma.fence
  tensor_fence_before,
  tensor_fence_after,
  commit_group,   ///< The object is the AsyncUnit.
  wait_group,     ///< The same; the phase is the AsyncStage, and the count the groups left out.
  mbarrier_init,  ///< From here on, the object is its address and the phase its current one.
  mbarrier_inval,
  mbarrier_arrive,
  mbarrier_expect,
  mbarrier_deliver,
  mbarrier_complete,
  mbarrier_pass,
  mbarrier_fail,
};

struct SyncEvent {
  Actor actor;
  SyncKind kind = SyncKind::fence;
  u64 object = 0;
  u64 phase = 0;
  u64 count = 0;
  Ordering ordering = Ordering::acquire_release;
};

enum class AsyncStage : u8 { issued, sources_read, completed };

struct AsyncEvent {
  Actor actor;
  AsyncStage stage = AsyncStage::issued;
};

/// By an ordinary instruction, or by a wgmma as it is issued.
struct RegisterEvent {
  Actor actor;
  std::span<const Slot> read;
  std::span<const Slot> written;
};

// The details: where each value goes. They are worked out only for a listener that wants them.

/// Before each instruction of a program that was built to be observed.
struct StepEvent {
  Warp& warp;
  Actor actor;
};

/// An async copy, as it is issued.
struct CopyEvent {
  struct Piece {
    u64 to;
    u64 from;  ///< 0 for a fill.
    u32 bytes;
  };
  /// A tensor copy's tile.
  struct Box {
    u32 tile;
    ref::Swizzle swizzle;
  };

  Actor actor;
  std::span<const Piece> pieces;
  std::optional<Box> box{};
  /// It makes 12 bytes of each 16, so a piece's bytes do not keep their places.
  bool packs = false;
};

/// A wgmma or a tcgen05.mma, as it is issued.
struct ProductEvent {
  Actor actor;
  const std::optional<ref::SharedOperand>& a;
  const ref::SharedOperand& b;
  bool accumulates;
  const ref::Tcgen05Mma* tensor_core = nullptr;
};

/// A tcgen05.ld or st.
struct TmemEvent {
  Actor actor;
  const ref::Fragment& fragment;
  ref::Cell first;
};

/// Hears one cluster, on the thread that runs it.
class Listener {
 public:
  virtual ~Listener() = default;
  /// Unless it is overridden, it gathers the lanes' bytes into ranges for on_access.
  virtual void on_lane_access(const LaneAccessEvent& event);
  virtual void on_access(const AccessEvent& /*event*/) {}
  virtual void on_sync(const SyncEvent& /*event*/) {}
  /// Only for the registers that a wgmma uses somewhere.
  virtual void on_registers(const RegisterEvent& /*event*/) {}
  /// A warp's turn is over, and the accesses that it announced have been made.
  virtual void on_pause() {}
  /// The cluster has run to its end.
  virtual void on_finish() {}
  virtual void on_async(const AsyncEvent& /*event*/) {}

  virtual bool wants_details() const { return false; }
  virtual void on_step(const StepEvent& /*event*/) {}
  virtual void on_copy(const CopyEvent& /*event*/) {}
  virtual void on_product(const ProductEvent& /*event*/) {}
  virtual void on_tmem(const TmemEvent& /*event*/) {}
};

using ListenerFactory = std::function<std::unique_ptr<Listener>(Cluster&)>;

/// Any of them may be empty, or give no listener.
ListenerFactory combine_listeners(std::vector<ListenerFactory> factories);

}  // namespace tcsim::sim
