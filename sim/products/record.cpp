#include "sim/products/record.h"

#include "ref/mma/matrix_move.h"
#include "sim/machine/cluster.h"
#include "sim/products/product_recorder.h"

namespace tcsim::sim::products {
namespace {

constexpr u64 kMostBytes = 256 << 20;
constexpr u64 kMostSteps = 1 << 25;
/// Once it has stored a result and its trace is this large, a cluster's next product ends the
/// trace.
constexpr u64 kEnoughBytes = 2 << 20;
constexpr int kLocalShift = 19;
static_assert(ir::kMostLocalBytes <= u64{1} << kLocalShift);

/// Thrown to end the run.
struct Cut {
  std::string reason;
};

class Recorder final : public Listener {
 public:
  Recorder(Trace& trace, const Cluster& cluster)
      : trace_(trace),
        cluster_(cluster),
        products_(trace, cluster.grid().program.arch),
        merger_(trace) {
    for (std::size_t warp = 0; warp < cluster.warps().size(); ++warp)
      warps_.push_back({{trace, cluster.grid().program.slot_count, merger_}});
  }

  bool wants_details() const override { return true; }

  void on_step(const StepEvent& event) override {
    const ir::Instruction& instruction = event.actor.instruction();
    WarpState& state = state_of(event.actor);
    if (instruction.operation == Operation::mma) {
      if ((state.arrived |= event.actor.lanes) != kAllLanes) return;
      state.arrived = 0;
      add_product([&] { products_.add_in_registers(event.actor, state.registers, nullptr); });
    } else if (instruction.operation == Operation::tmem_shift) {
      throw Cut{"it shifts rows in TMEM, which is not followed"};
    } else if (instruction.operation != Operation::wgmma) {
      state.is_indexed = std::ranges::any_of(instruction.operands, [&](const ir::Operand& item) {
        const bool is_coordinate =
            one_of(instruction.operation,
                   {Operation::bulk_load, Operation::bulk_store, Operation::bulk_reduction});
        return (item.role == ir::Operand::Role::address || is_coordinate) &&
               state.registers.has_labels(item);
      });
      if (instruction.operation != Operation::atomic)
        state.registers.pass_on(event.warp, instruction, event.actor.lanes);
    }
  }

  void on_pause() override {
    if (cluster_.steps() > kMostSteps) throw Cut{"it runs for too long"};
  }

  void on_product(const ProductEvent& event) override {
    add_product([&] {
      event.tensor_core != nullptr
          ? products_.add_in_tmem(event)
          : products_.add_in_registers(event.actor, state_of(event.actor).registers, &event);
    });
  }

  void on_sync(const SyncEvent& event) override {
    using enum SyncKind;
    if (one_of(event.kind, {commit_group, barrier_pass, mbarrier_pass}))
      ++state_of(event.actor).epoch;
  }

  void on_access(const AccessEvent& event) override {
    using enum Operation;
    const Operation operation = event.actor.instruction().operation;
    if (event.ranges.empty() ||
        !one_of(operation,
                {load, matrix_load, store, matrix_store, atomic, reduction, async_store}) ||
        one_of(space_of(event.ranges[0].address), {Space::param, Space::constant}))
      return;
    event.kind == AccessKind::read ? add_load(event) : add_store(event);
    check_size();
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
      if (move.pieces[0].bytes == 1) move.flags |= kCombined;  // It unpacks.
    }
    trace_.add_write(std::move(move), to_tmem ? 0
                                      : instruction.operation == Operation::async_copy
                                          ? instruction.memory.bytes
                                          : 16);
    check_size();
  }

  void on_tmem(const TmemEvent& event) override {
    const ir::Instruction& instruction = event.actor.instruction();
    const auto address = [&](ref::Cell cell) {
      return cell_address(event.actor.warp->cta().rank, ref::tmem_index(event.first + cell));
    };
    if (instruction.operation == Operation::tmem_load) {
      Move move = move_of(Move::Kind::load, event.actor);
      for (int row = 0; row < kWarpSize; ++row)
        move.pieces.push_back({0, address(ref::down(row)), 0});
      return load_fragment(event.actor, std::move(move), event.fragment, 32);
    }
    Move move = move_of(Move::Kind::store, event.actor);
    const OperandLabels data =
        state_of(event.actor).registers.read(instruction.operand(instruction.operand_count - 1));
    const u32 bytes = event.fragment.element_bits / 8;
    for (int lane = 0; lane < kWarpSize; ++lane) {
      for (int value = 0; value < event.fragment.values(); ++value) {
        const u64 to = address(event.fragment.cell(lane, value));
        if (move.pieces.empty() || move.pieces.back().to + move.pieces.back().bytes != to)
          move.pieces.push_back({to, move.stored.size(), 0});
        move.pieces.back().bytes += bytes;
        for (u32 byte = 0; byte < bytes && !data.is_empty(); ++byte)
          move.stored.push_back(data.at(lane, static_cast<int>(value * bytes + byte)));
      }
    }
    trace_.add_write(std::move(move));
    check_size();
  }

 private:
  struct WarpState {
    RegisterLabels registers;
    LaneMask arrived = 0;     ///< At an MMA.
    bool is_indexed = false;  ///< Whether the running instruction's address depends on data.
    u32 epoch = 0;
  };

  WarpState& state_of(const Actor& actor) { return warps_[cluster_.index_of(*actor.warp)]; }

  Move move_of(Move::Kind kind, const Actor& actor) {
    const WarpState& state = state_of(actor);
    return {kind, &actor.instruction(), cluster_.index_of(*actor.warp), state.epoch,
            state.is_indexed ? u8{kIndexed} : u8{0}};
  }

  void absorb(std::span<const CopyEvent::Piece> chunks) {
    const Follower follower(trace_);
    for (const CopyEvent::Piece& chunk : chunks) {
      for (u64 at = chunk.from; at < chunk.from + 16 && chunk.to != 0; ++at)
        merger_.absorb(follower.from_memory(8 * at, trace_.now()));
    }
  }

  /// Accesses are told before they are made.
  void check_size() const {
    if (trace_.bytes > kMostBytes)
      throw Cut{fmt::format("its trace is over {} MiB", kMostBytes >> 20)};
  }

  template <class Add>
  void add_product(Add add) {
    const std::size_t known = trace_.accumulators.size();
    add();
    check_size();
    if (trace_.accumulators.size() == known || trace_.bytes < kEnoughBytes) return;
    for (; examined_outputs_ < trace_.outputs.size(); ++examined_outputs_) {
      if (Follower(trace_).from_write({trace_.outputs[examined_outputs_], 0}, 0).kind ==
          Origin::Kind::result)
        throw Cut{};
    }
  }

  /// One for each lane. Those of the lanes that are off are empty.
  static std::vector<Move::Piece> pieces_of(const AccessEvent& event, u32 warp) {
    u64 total = 0;
    for (const Range& range : event.ranges) total += range.bytes;
    const auto each = static_cast<u32>(total / std::popcount(event.actor.lanes));
    std::vector<Move::Piece> pieces(std::bit_width(event.actor.lanes));
    LaneMask rest = event.actor.lanes;
    for (const Range& range : event.ranges) {
      for (u64 at = range.address; at < range.address + range.bytes && rest != 0;
           at += each, rest &= rest - 1) {
        const int lane = std::countr_zero(rest);
        const u64 thread = space_of(at) == Space::local ? warp * kWarpSize + lane : 0;
        pieces[lane] = {at + (thread << kLocalShift), at + (thread << kLocalShift), each};
      }
    }
    return pieces;
  }

  u32 keep_load(Move move) {
    trace_.bytes += sizeof move + std::span(move.pieces).size_bytes();
    trace_.moves.push_back(std::move(move));
    return trace_.now() - 1;
  }

  void load_fragment(const Actor& actor, Move move, const ref::Fragment& fragment,
                     int memory_bits) {
    const u32 time = keep_load(std::move(move));
    std::array<ref::Cell, kWarpSize> lanes;
    for (int lane = 0; lane < kWarpSize; ++lane) lanes.at(lane) = fragment.cell(lane, 0);
    std::vector<ref::Cell> bytes;  // The column is in bits.
    for (int bit = 0; bit < 32 * fragment.words(); bit += 8) {
      const ref::Cell cell = fragment.cell(0, bit / fragment.element_bits);
      bytes.push_back({cell.row, cell.col * memory_bits + bit % fragment.element_bits});
    }
    state_of(actor).registers.write(
        actor.instruction().operand(0), kAllLanes, [&](int lane, int byte) {
          return Label{time, static_cast<u16>(lanes[lane].col * memory_bits + bytes[byte].col),
                       static_cast<u8>(lanes[lane].row + bytes[byte].row)};
        });
  }

  void add_load(const AccessEvent& event) {
    const ir::Instruction& instruction = event.actor.instruction();
    Move move = move_of(Move::Kind::load, event.actor);
    move.pieces = pieces_of(event, move.warp);
    if (const auto* form = std::get_if<const ref::MatrixMove*>(&instruction.form))
      return load_fragment(event.actor, std::move(move), (*form)->fragment, (*form)->memory_bits);

    const Move::Piece last = move.pieces.back();
    const bool is_scalar = std::ranges::all_of(move.pieces, [&](const Move::Piece& piece) {
      return piece.bytes == 0 || piece.from == last.from;
    });
    // Addresses and counters that pass through shared memory are no data.
    if (is_scalar &&
        Follower(trace_).from_memory(8 * last.from, trace_.now()).kind < Origin::Kind::input)
      return;
    const u32 time = keep_load(std::move(move));
    const auto items = instruction.operand(0);
    const auto held = static_cast<int>(last.bytes / items.size());
    const int width = items[0].bits / 8;
    state_of(event.actor).registers.write(items, event.actor.lanes, [&](int lane, int byte) {
      if (byte % width >= held) return Label{};
      return Label{time, static_cast<u16>(8 * (byte / width * held + byte % width)),
                   static_cast<u8>(lane), is_scalar ? u8{kScalar} : u8{0}};
    });
  }

  void add_store(const AccessEvent& event) {
    const ir::Instruction& instruction = event.actor.instruction();
    RegisterLabels& registers = state_of(event.actor).registers;
    const bool returns = instruction.operation == Operation::atomic;
    const auto items = instruction.operand(returns ? 2 : 1);
    const OperandLabels data = registers.read(items);
    if (returns) registers.clear(instruction, event.actor.lanes);
    if (data.is_empty() && !is_on_chip(event.ranges[0].address)) return;

    Move move = move_of(Move::Kind::store, event.actor);
    move.pieces = pieces_of(event, move.warp);
    const u32 each = move.pieces.back().bytes;
    for (std::size_t i = 0; i < move.pieces.size(); ++i) {
      move.pieces[i].from = i * each;
      if (move.pieces[i].bytes == 0) move.pieces[i].to = 0;
    }
    if (!data.is_empty()) move.stored.resize(move.pieces.size() * each);
    if (const auto* form = std::get_if<const ref::MatrixMove*>(&instruction.form);
        form != nullptr && !data.is_empty()) {
      const ref::Fragment& fragment = (*form)->fragment;
      const int bytes = fragment.element_bits / 8;
      for (int lane = 0; lane < kWarpSize; ++lane) {
        for (int byte = 0; byte < 4 * fragment.words(); ++byte) {
          const ref::Cell cell = fragment.cell(lane, byte / bytes);
          move.stored.at(cell.row * each + cell.col * bytes + byte % bytes) = data.at(lane, byte);
        }
      }
    } else if (!data.is_empty()) {
      const auto held = std::max<u32>(1, each / items.size());
      const u32 width = items[0].bits / 8;
      for_lanes(event.actor.lanes, [&](int lane) {
        for (u32 byte = 0; byte < each; ++byte)
          move.stored[lane * each + byte] =
              data.at(lane, static_cast<int>(byte / held * width + byte % held));
      });
    }
    trace_.add_write(std::move(move));
  }

  Trace& trace_;
  const Cluster& cluster_;
  ProductRecorder products_;
  ResultMerger merger_;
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

Trace record_first_cluster(const Program& program, const FirstClusterRun& run) {
  Trace trace;
  trace.may_signal = program.has(may_signal);
  try {
    const Outcome outcome =
        run([&](Cluster& cluster) { return std::make_unique<Recorder>(trace, cluster); });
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

}  // namespace tcsim::sim::products
