// The event stream: every access to memory and every synchronisation, as the checkers and tracers
// see them. With no listener, an event costs one test of a pointer.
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

/// The kinds of asynchronous operation. A warp has a queue and commit groups for each.
enum class AsyncUnit : u8 {
  copy,         ///< cp.async
  bulk_group,   ///< Bulk stores.
  signalling,   ///< Bulk loads and st.async, which signal an mbarrier.
  product,      ///< wgmma
  tensor_core,  ///< tcgen05.mma, cp, shift and commit
  tensor_load,
  tensor_store,
};
constexpr std::size_t kAsyncUnits = 7;

/// Whether a kernel waits for the unit with commit_group and wait_group.
constexpr bool has_commit_groups(AsyncUnit unit) {
  return one_of(unit, {AsyncUnit::copy, AsyncUnit::bulk_group, AsyncUnit::product});
}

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
  const std::byte* host = nullptr;  ///< Null for an asynchronous access.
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
  mixed,       ///< In several allocations or CTAs.
  scattered,   ///< Anywhere within one allocation or CTA.
  uniform,     ///< One address for all lanes.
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
  /// Generic. An inactive lane repeats the address of an active one.
  const LaneAddresses& addresses;
  /// Unless the grid `has_fast_accesses`, a listener may point a lane of a load at other bytes.
  LanePointers& host;
  u64 source = 0;  ///< See AccessEvent::source.
};

/// An access to ranges of bytes. An asynchronous operation announces its accesses when it is
/// issued.
struct AccessEvent {
  Actor actor;
  AccessKind kind = AccessKind::read;
  Ordering ordering = Ordering::weak;
  Proxy proxy = Proxy::generic;

  std::span<const Range> ranges;
  u64 mbarrier = 0;  ///< The address of the mbarrier that the operation signals, if any.
  /// For a copy's write: the source address less the destination. Two copies with equal values
  /// write the same contents.
  u64 source = 0;
  /// For an MMA's read of a tile in shared memory: an id that is equal for equal ranges.
  u64 tile = 0;
  bool reads_a = false;  ///< Whether this is a tcgen05.mma's read of A from shared memory.
};

/// An atomic or a reducing copy is about to add a float, or a packed pair of them, to memory.
struct TermEvent {
  Actor actor;
  ptx::Type type;
  const std::byte* sum;
  u64 term;
  bool is_global;
};

enum class SyncKind : u8 {
  warp_barrier,
  convergence,  ///< Part of a warp meets at a collective. For a whole warp, see Warp::converged_at.
  barrier_arrive,  ///< `object` is the barrier's number, and `count` its threads, if given.
  barrier_pass,
  cluster_arrive,
  cluster_pass,
  fence,
  proxy_fence,  ///< If the fence acquires a tensor map, `object` is the map's address.
  grid_dependency_wait,
  heap_allocation,  ///< `object` is the block's address, and `count` its size.
  heap_free,        ///< As heap_allocation.
  exit,             ///< The warp's last lane exits.
  will_signal,      ///< A copy or tcgen05 operation that will arrive at an mbarrier.
  register_fence,   ///< wgmma.fence
  tensor_fence_before,
  tensor_fence_after,
  commit_group,  ///< `object` is the AsyncUnit.
  /// `object` is the AsyncUnit, `phase` the AsyncStage, and `count` the groups left out.
  wait_group,
  mbarrier_init,
  mbarrier_inval,
  mbarrier_arrive,
  mbarrier_expect,
  mbarrier_deliver,
  mbarrier_complete,
  mbarrier_pass,
  mbarrier_fail,
};

/// For these events, `object` is the mbarrier's address, and `phase` is its current phase.
constexpr bool is_mbarrier_event(SyncKind kind) {
  using enum SyncKind;
  return one_of(kind, {mbarrier_init, mbarrier_inval, mbarrier_arrive, mbarrier_expect,
                       mbarrier_deliver, mbarrier_complete, mbarrier_pass, mbarrier_fail});
}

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

/// The registers that an ordinary instruction uses, or that a wgmma takes over as it is issued.
struct RegisterEvent {
  Actor actor;
  std::span<const Slot> read;
  std::span<const Slot> written;
};

// Data-flow events, which say where each value goes. They are made only for a listener whose
// wants_details() is true.

/// Sent before each instruction of a program that was built to be observed.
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
  /// Whether the copy packs each 16 bytes into 12, so that a piece's bytes change places.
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
  /// For .spcompress: for each lane in turn, the column that each register of values came from.
  std::span<const int> kept_columns{};
};

/// Receives the events of one cluster, on the host thread that runs the cluster.
class Listener {
 public:
  virtual ~Listener() = default;
  /// By default, gathers the lanes' bytes into ranges and calls on_access.
  virtual void on_lane_access(const LaneAccessEvent& event);
  virtual void on_access(const AccessEvent& /*event*/) {}
  virtual void on_term(const TermEvent& /*event*/) {}
  virtual void on_sync(const SyncEvent& /*event*/) {}
  /// Sent only for registers that some wgmma of the kernel uses.
  virtual void on_registers(const RegisterEvent& /*event*/) {}
  /// A warp's turn is over, and the accesses that it announced have been made.
  virtual void on_pause() {}
  /// The cluster has run to its end.
  virtual void on_finish() {}
  /// An operation is about to run its next stage. Only for a grid that `replaces_reads`.
  virtual void before_async(const Actor& /*actor*/) {}
  virtual void on_async(const AsyncEvent& /*event*/) {}

  virtual bool wants_details() const { return false; }
  virtual void on_step(const StepEvent& /*event*/) {}
  virtual void on_copy(const CopyEvent& /*event*/) {}
  virtual void on_product(const ProductEvent& /*event*/) {}
  virtual void on_tmem(const TmemEvent& /*event*/) {}
};

using ListenerFactory = std::function<std::unique_ptr<Listener>(Cluster&)>;

/// A factory whose listener passes each event to all of theirs. A factory may be empty, or return
/// null.
ListenerFactory combine_listeners(std::vector<ListenerFactory> factories);

}  // namespace tcsim::sim
