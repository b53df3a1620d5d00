// Moves labels wherever one cluster moves its values: through registers by the table of
// dependence.h, to and from memory by transfer.h, and into and out of calls.
//
// A subclass chooses the label, and says what a loaded, a stored and a derived byte is labelled.
// The program must have been built as observed, so that every instruction is an event.
#pragma once

#include "sim/flow/dependence.h"
#include "sim/flow/transfer.h"
#include "sim/machine/cluster.h"

namespace tcsim::sim::flow {

/// One byte that an instruction is about to compute in one lane.
template <class Label>
struct ResultByte {
  const ir::Instruction& instruction;
  const RegisterLabels<Label>& registers;
  const Dependences& dependences;
  int lane;
  int byte;  ///< Within the result's register.

  /// The label of the source byte that lies `index` bytes after a dependence's first.
  Label source(const Dependence& from, int index = 0) const {
    return registers.at(from.slot, from.lane_for(lane), (from.bit >> 3) + index);
  }
};

template <class Label>
class Tracker : public Listener {
 public:
  using Value = ValueLabels<Label>;

  explicit Tracker(const Cluster& cluster)
      : cluster_(cluster),
        warps_(cluster.warps().size(), {RegisterLabels<Label>(cluster.grid().program.slot_count)}) {
  }

  void on_step(const StepEvent& event) final {
    WarpState& state = warps_[cluster_.index_of(event.warp)];
    if (!state.passing.empty()) receive(event, state);
    if (on_instruction(event, state.registers)) return;
    const ir::Instruction& instruction = event.actor.instruction();
    const Operation operation = instruction.operation;
    const auto is_labelled = [&](const ir::Operand& item) {
      return item.is_read() && state.registers.has_labels(item);
    };
    if (std::ranges::any_of(instruction.operands, is_labelled) && has_dependences(operation))
      return compute(event, state.registers);
    if (operation == Operation::call) return call(event, state);
    if (operation == Operation::exit) return leave(event, state);
    // An atom may store the register that its result goes to, so transfer() clears that.
    if (operation == Operation::atomic) return;
    instruction.for_each_write([&](const ir::Operand& item) {
      if (state.registers.has_labels(item))
        state.registers.write({&item, 1}, {}, event.actor.lanes);
    });
  }

  void on_access(const AccessEvent& event) override {
    if (!event.ranges.empty() && is_load_or_store(event.actor.instruction().operation))
      transfer(Transfer(event), event.kind);
  }

  void on_tmem(const TmemEvent& event) override {
    const Transfer cells(event);
    transfer(cells, cells.loaded.empty() ? AccessKind::write : AccessKind::read);
  }

 protected:
  /// Called before every instruction. Returns true if it has labelled the results itself.
  virtual bool on_instruction(const StepEvent& event, RegisterLabels<Label>& registers) = 0;
  /// The label of a byte that has dependences. The answer is reused for further bytes of the word
  /// with the same dependences, and for lanes with the same labels. A plain mov is not asked about.
  virtual Label derive(const ResultByte<Label>& result) = 0;
  /// The labels that a load gives, which Transfer::gather() builds.
  virtual Value load(const Transfer& from) = 0;
  /// `labels` is as Transfer::scatter() returns it.
  virtual void store(const Transfer& to, std::vector<Label> labels) = 0;
  /// The labels of the result of a function that tcsim provides, such as malloc.
  virtual Value call_runtime(const StepEvent& /*event*/, const ir::Call& /*call*/,
                             const std::vector<Value>& /*arguments*/) {
    return {};
  }

  const Cluster& cluster() const { return cluster_; }
  RegisterLabels<Label>& registers_of(const Actor& actor) {
    return warps_[cluster_.index_of(*actor.warp)].registers;
  }

 private:
  using Locations = std::vector<ir::ValueLocation>;

  /// Arguments or results on their way. They arrive at their lanes' next instruction, since only
  /// then is the receiving frame known.
  struct Passing {
    Actor sender;
    const Locations* results;  ///< Null for arguments, which go to the callee's parameters.
    std::vector<Value> values;
  };
  /// The labels of a function's registers, which a recursive call restores when it returns.
  struct Saved {
    LaneMask lanes;
    Value slots;
  };
  struct WarpState {
    RegisterLabels<Label> registers;
    std::vector<Passing> passing{};
    std::vector<Saved> saved{};
  };

  void compute(const StepEvent& event, RegisterLabels<Label>& registers) {
    const ir::Instruction& instruction = event.actor.instruction();
    const std::span<const ir::Operand> results = instruction.operand(0);
    if (instruction.operation == Operation::move && instruction.operands.size() == 2)
      return registers.write(results, registers.read(instruction.operand(1)), event.actor.lanes);
    Value value;
    for (int first = 0; const ir::Operand& item : results) {
      for (int word = 0; word < item.words(); ++word) {
        const int bytes = item.is_register() ? std::min(4, item.bits / 8 - 4 * word) : 0;
        value.push_back(bytes == 0 ? SlotLabels<Label>()
                                   : compute_word(event, registers, first, 4 * word, bytes));
      }
      first += item.bits / 8;
    }
    registers.write(results, value, event.actor.lanes);
  }

  /// Labels `bytes` bytes from `offset` in the register that starts at byte `first` of the result.
  SlotLabels<Label> compute_word(const StepEvent& event, const RegisterLabels<Label>& registers,
                                 int first, int offset, int bytes) {
    const ir::Instruction& instruction = event.actor.instruction();
    const u32 positions = control_positions(instruction);
    const bool exchanges = exchanges_lanes(instruction.operation);
    bool varies = exchanges;  // Whether lanes may have different dependences.
    bool is_uniform = true;
    for (const ir::Operand& item : instruction.operands) {
      if (!item.is_register() || !item.is_read()) continue;
      varies |= (positions >> item.position & 1) != 0;
      for (int word = 0; word < item.words(); ++word)
        is_uniform &= registers[item.slot + word].is_uniform(event.actor.lanes);
    }

    std::optional<Controls> controls;
    std::array<Dependences, 4> table;
    std::array<bool, 4> repeats{};
    const auto word_of = [&](int lane) {
      if (!controls || varies) {
        const Controls own = controls_of(event, registers, positions, lane);
        for (int byte = 0; byte < bytes && (exchanges || own != controls); ++byte) {
          table[byte] = dependences_of(instruction, own, lane, first + offset + byte);
          repeats[byte] = byte > 0 && table[byte] == table[byte - 1];
        }
        controls = own;
      }
      WordLabels<Label> word{};
      for (int byte = 0; byte < bytes; ++byte) {
        if (repeats[byte]) {
          word[byte] = word[byte - 1];
        } else if (!table[byte].empty()) {
          word[byte] = derive({instruction, registers, table[byte], lane, offset + byte});
        }
      }
      return word;
    };
    if (varies || !is_uniform) return SlotLabels<Label>::by_lane(event.actor.lanes, word_of);
    return {event.actor.lanes, word_of(std::countr_zero(event.actor.lanes))};
  }

  /// A labelled byte of a mask is data, so the labels that result do not depend on its value.
  static Controls controls_of(const StepEvent& event, const RegisterLabels<Label>& registers,
                              u32 positions, int lane) {
    const ir::Instruction& instruction = event.actor.instruction();
    return read_controls(instruction, positions, [&](const ir::Operand& item) {
      u64 data = 0;
      for (int byte = 0; is_logic(instruction.operation) && byte < item.bits / 8; ++byte)
        data |= registers.at(item.slot, lane, byte) ? u64{0xff} << 8 * byte : 0;
      return Control{event.warp.read(item.slot, item.words(), lane) & ~data, data};
    });
  }

  void transfer(const Transfer& access, AccessKind kind) {
    RegisterLabels<Label>& registers = registers_of(access.actor);
    std::vector<Label> stored = access.scatter(registers.read(access.stored));
    if (!access.loaded.empty()) registers.write(access.loaded, load(access), access.actor.lanes);
    if (kind != AccessKind::read) store(access, std::move(stored));
  }

  std::vector<Value> collect(const StepEvent& event, const WarpState& state,
                             const Locations& from) {
    std::vector<Value> values;
    for (const ir::ValueLocation& location : from) {
      values.push_back(location.slot == kNoSlot ? load(Transfer(event.warp, event.actor, location))
                                                : state.registers.read(register_at(location)));
    }
    return values;
  }

  void call(const StepEvent& event, WarpState& state) {
    const auto& form = std::get<ir::Call>(event.actor.instruction().form);
    std::vector<Value> arguments = collect(event, state, form.arguments);
    state.passing.push_back(
        form.callee == nullptr || form.callee->is_defined
            ? Passing{event.actor, nullptr, std::move(arguments)}
            : Passing{event.actor, &form.results, {call_runtime(event, form, arguments)}});
  }

  void leave(const StepEvent& event, WarpState& state) {
    const ir::Function& function =
        current_function(event.warp, std::countr_zero(event.actor.lanes));
    if (function.source->is_kernel) return;
    const std::vector<Value> results = collect(event, state, function.results);
    std::map<const Locations*, LaneMask> callers;
    LaneMask recursive = 0;
    for_lanes(event.actor.lanes, [&](int lane) {
      const Frame& frame = event.warp.stacks[lane].frames.back();
      callers[frame.results] |= lane_bit(lane);
      recursive |= frame.saved.empty() ? 0 : lane_bit(lane);
    });
    for (const auto& [locations, lanes] : callers)
      state.passing.push_back({event.warp.actor(lanes), locations, results});
    for (auto saved = state.saved.rbegin(); recursive != 0; ++saved) {
      const LaneMask lanes = saved->lanes & recursive;
      if (lanes != 0) state.registers.write(all_slots(function), saved->slots, lanes);
      saved->lanes ^= lanes;
      recursive ^= lanes;
    }
    while (!state.saved.empty() && state.saved.back().lanes == 0) state.saved.pop_back();
  }

  void receive(const StepEvent& event, WarpState& state) {
    for (Passing& passing : state.passing) {
      Actor sender = passing.sender;
      sender.lanes &= event.actor.lanes;
      if (sender.lanes == 0) continue;
      passing.sender.lanes ^= sender.lanes;
      const ir::Function& function = current_function(event.warp, std::countr_zero(sender.lanes));
      LaneMask recursive = 0;
      for_lanes(passing.results == nullptr ? sender.lanes : 0, [&](int lane) {
        recursive |= event.warp.stacks[lane].frames.back().saved.empty() ? 0 : lane_bit(lane);
      });
      if (recursive != 0)
        state.saved.push_back({recursive, state.registers.read(all_slots(function))});

      const Locations& to = passing.results != nullptr ? *passing.results : function.parameters;
      for (std::size_t i = 0; i < std::min(to.size(), passing.values.size()); ++i) {
        if (to[i].slot != kNoSlot) {
          state.registers.write(register_at(to[i]), passing.values[i], sender.lanes);
        } else {
          const Transfer frame(event.warp, sender, to[i]);
          store(frame, frame.scatter(passing.values[i]));
        }
      }
    }
    std::erase_if(state.passing, [](const Passing& each) { return each.sender.lanes == 0; });
  }

  static std::array<ir::Operand, 1> register_at(const ir::ValueLocation& location) {
    return {ir::Operand{.slot = location.slot, .bits = static_cast<int>(8 * location.bytes)}};
  }
  static std::array<ir::Operand, 1> all_slots(const ir::Function& function) {
    return register_at({function.first_slot, 0, 4 * (function.end_slot - function.first_slot)});
  }

  const Cluster& cluster_;
  std::vector<WarpState> warps_;
};

}  // namespace tcsim::sim::flow
