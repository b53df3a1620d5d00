#include "sim/products/record.h"

#include "base/hash.h"
#include "sim/products/label_rules.h"
#include "sim/products/product_recorder.h"

namespace tcsim::sim::products {
namespace {

constexpr u64 kMostBytes = 256 << 20;
constexpr u64 kMostSteps = 1 << 25;
/// Once a cluster has stored a result and its trace is this large, its next new accumulator ends
/// the trace. That stops a persistent kernel after its first tiles.
constexpr u64 kEnoughBytes = 2 << 20;

/// Thrown to end the run.
struct Cut {
  std::string reason;
};

using flow::Transfer;

/// Hashes a cluster's accesses, with global addresses counted from its first in each allocation.
class AccessHash final : public Listener {
 public:
  AccessHash(const Cluster& cluster, u64& hash) : memory_(cluster.grid().memory), hash_(hash) {}

  bool wants_details() const override { return true; }
  void on_access(const AccessEvent& event) override {
    hash_ = mix_hash(mix_hash(hash_, event.actor.instruction().line), event.actor.lanes);
    for (const Range& range : event.ranges) {
      const u64 address = range.address;
      const u64 first = is_global(address)
                            ? firsts_.try_emplace(memory_.near(address), address).first->second
                            : 0;
      hash_ = mix_hash(hash_, (address - first) << 8 ^ range.bytes);
    }
  }

 private:
  const GlobalMemory& memory_;
  u64& hash_;
  std::map<const Allocation*, u64> firsts_;
};

class Recorder final : public flow::Tracker<Label> {
 public:
  Recorder(Trace& trace, const Cluster& own, const Reuse& reuse)
      : Tracker(own),
        trace_(trace),
        products_(trace, own.grid().program.arch),
        rules_(trace, reuse),
        accesses_(own, trace.access_hash),
        warps_(own.warps().size()) {}

  bool wants_details() const override { return true; }

  void on_pause() override {
    if (cluster().steps() > kMostSteps) throw Cut{"it runs for too long"};
  }

  void on_product(const ProductEvent& event) override {
    add_product([&] {
      event.tensor_core != nullptr
          ? products_.add_in_tmem(event)
          : products_.add_in_registers(event.actor, registers_of(event.actor), &event);
    });
  }

  void on_sync(const SyncEvent& event) override {
    using enum SyncKind;
    if (one_of(event.kind, {commit_group, barrier_pass, mbarrier_pass}))
      ++state_of(event.actor).epoch;
  }

  void on_access(const AccessEvent& event) override {
    accesses_.on_access(event);
    if (!event.ranges.empty() &&
        !one_of(space_of(event.ranges[0].address), {Space::param, Space::constant}))
      Tracker::on_access(event);
  }

  void on_copy(const CopyEvent& event) override {
    if (event.packs) return absorb(event.pieces);
    const ir::Instruction& instruction = event.actor.instruction();
    Move move = move_of(Move::Kind::copy, event.actor);
    move.pieces.assign(event.pieces.begin(), event.pieces.end());
    move.box = event.box;
    const bool to_tmem = instruction.operation == Operation::tmem_copy;
    if (to_tmem) {
      const ir::Operand& operand = instruction.operand(1)[0];
      move.descriptor =
          operand.is_register()
              ? event.actor.warp->read(operand.slot, 2, std::countr_zero(event.actor.lanes))
              : operand.value;
      // The copy unpacks narrow elements.
      if (move.pieces[0].bytes == 1) move.flags |= kUnpacked;
    }
    trace_.add_write(std::move(move), to_tmem ? 0
                                      : instruction.operation == Operation::async_copy
                                          ? instruction.memory.bytes
                                          : 16);
    check_size();
  }

 private:
  struct WarpState {
    LaneMask arrived = 0;     ///< The lanes that have reached the next mma.sync.
    bool is_indexed = false;  ///< Whether the running instruction's address depends on data.
    u32 epoch = 0;
  };

  bool on_instruction(const StepEvent& event, flow::RegisterLabels<Label>& registers) override {
    const ir::Instruction& instruction = event.actor.instruction();
    WarpState& state = state_of(event.actor);
    if (instruction.operation == Operation::tmem_shift)
      throw Cut{"it shifts rows in TMEM, which is not followed"};
    if (instruction.operation == Operation::mma &&
        (state.arrived |= event.actor.lanes) == kAllLanes) {
      state.arrived = 0;
      add_product([&] { products_.add_in_registers(event.actor, registers, nullptr); });
    }
    if (one_of(instruction.operation, {Operation::mma, Operation::wgmma})) return true;
    const bool has_coordinates = is_bulk_copy(instruction.operation);
    state.is_indexed = std::ranges::any_of(instruction.operands, [&](const ir::Operand& item) {
      return (item.role == ir::Operand::Role::address || has_coordinates) &&
             registers.has_labels(item);
    });
    return false;
  }

  Label derive(const flow::ResultByte<Label>& result) override { return rules_.derive(result); }

  Value load(const Transfer& from) override {
    const Operation operation = from.actor.instruction().operation;
    if (operation == Operation::atomic) return {};
    const u64 last = from.addresses.back();
    const bool is_scalar =
        operation == Operation::load &&
        std::ranges::all_of(from.addresses, [&](u64 at) { return at == 0 || at == last; });
    // Addresses and counters that pass through shared memory are not data.
    if (is_scalar &&
        Follower(trace_).from_memory(8 * last, trace_.now()).kind < Origin::Kind::input)
      return {};
    Move move = move_of(Move::Kind::load, from.actor);
    move.pieces.reserve(from.addresses.size());
    for (const u64 at : from.addresses) move.pieces.push_back({at, at, at == 0 ? 0 : from.bytes});
    const u32 time = trace_.add_load(std::move(move));
    check_size();
    return from.gather<Label>([time, flags = is_scalar ? u8{kScalar} : u8{0}](Transfer::Offset at) {
      return Label(time, at.bit, at.piece, flags);
    });
  }

  void store(const Transfer& to, std::vector<Label> labels) override {
    Move move = move_of(Move::Kind::store, to.actor);
    move.pieces.reserve(to.addresses.size());
    for (const u64 at : to.addresses)
      move.pieces.push_back({at, move.pieces.size() * to.bytes, at == 0 ? 0 : to.bytes});
    move.stored = std::move(labels);
    trace_.add_write(std::move(move));
    check_size();
  }

  WarpState& state_of(const Actor& actor) { return warps_[cluster().index_of(*actor.warp)]; }

  Move move_of(Move::Kind kind, const Actor& actor) {
    const WarpState& state = state_of(actor);
    return {kind, &actor.instruction(), cluster().index_of(*actor.warp), state.epoch,
            state.is_indexed ? u8{kIndexed} : u8{0}};
  }

  void absorb(std::span<const CopyEvent::Piece> chunks) {
    const Follower follower(trace_);
    for (const CopyEvent::Piece& chunk : chunks) {
      for (u64 at = chunk.from; at < chunk.from + 16 && chunk.to != 0; ++at)
        rules_.absorb(follower.from_memory(8 * at, trace_.now()));
    }
  }

  void check_size() const {
    if (trace_.host_bytes() > kMostBytes)
      throw Cut{fmt::format("its trace is over {} MiB", kMostBytes >> 20)};
  }

  template <class Add>
  void add_product(Add add) {
    const std::size_t known = trace_.accumulators.size();
    add();
    check_size();
    if (trace_.accumulators.size() == known || trace_.host_bytes() < kEnoughBytes) return;
    for (; examined_outputs_ < trace_.outputs.size(); ++examined_outputs_) {
      if (Follower(trace_).from_write({trace_.outputs[examined_outputs_], 0}, 0).kind ==
          Origin::Kind::result)
        throw Cut{};
    }
  }

  Trace& trace_;
  ProductRecorder products_;
  LabelRules rules_;
  AccessHash accesses_;
  std::vector<WarpState> warps_;
  std::size_t examined_outputs_ = 0;
};

bool may_signal(const ir::Instruction& instruction) {
  const ir::MemoryEffect& memory = instruction.memory;
  return memory.access.value_or(AccessKind::read) != AccessKind::read &&
         one_of(memory.space, {Space::global, Space::generic}) && memory.order != Ordering::weak &&
         one_of(instruction.operation, {Operation::store, Operation::atomic, Operation::reduction});
}

}  // namespace

Trace record_cluster(const Program& program, const ClusterRun& run, u64 cluster,
                     const Reuse& reuse) {
  Trace trace;
  trace.cluster = cluster;
  trace.may_signal = program.has(may_signal);
  try {
    const Outcome outcome =
        run(cluster, [&](Cluster& own) { return std::make_unique<Recorder>(trace, own, reuse); });
    trace.is_whole = outcome.finished;
    if (!outcome.finished) {
      trace.cut = outcome.findings.empty()
                      ? "it waits for another cluster"
                      : "it stops at a fault: " + outcome.findings.back().message;
    }
  } catch (Cut& cut) {
    trace.cut = std::move(cut.reason);
  }
  return trace;
}

bool repeats_trace(const Trace& trace, const ClusterRun& run, u64 cluster) {
  u64 hash = 0;
  const auto listen = [&](Cluster& own) { return std::make_unique<AccessHash>(own, hash); };
  return trace.is_whole && run(cluster, listen).finished && hash == trace.access_hash;
}

}  // namespace tcsim::sim::products
