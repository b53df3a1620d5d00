// The record of one instruction, and the places that it took its values from. The sources are read
// from the maps of sim/flow, backwards.
#pragma once

#include <map>

#include "ref/mma/tcgen05_mma.h"
#include "sim/flow/transfer.h"
#include "sim/machine/cluster.h"

namespace tcsim::sim {

/// One bit of a register or of memory. An element is named by its lowest bit.
struct Place {
  bool in_register = false;
  u32 thread = 0;  ///< For a register, the thread's number in the cluster.
  u64 at = 0;      ///< A slot, or an address as flow::thread_address() gives it.
  int bit = 0;
  /// For an element that lies across two chunks of shared memory, the address of the second.
  u32 second_chunk = 0;

  static Place in_memory(u64 address, int bit = 0) {
    return {false, 0, address + bit / 8, bit % 8};
  }
  static Place in_tmem(u32 rank, ref::TmemBits bits) {
    return in_memory(cell_address(rank, ref::tmem_index(bits.cell)), bits.bit);
  }
  bool is_in_tmem() const { return !in_register && at - kCellWindow < kWindowBytes; }
  bool is_global() const { return !in_register && sim::is_global(at); }
  u32 rank() const { return static_cast<u32>(bit_field(at, kRankShift, 8)); }
  ref::TmemBits tmem() const;
  auto operator<=>(const Place&) const = default;  // NOLINT(modernize-use-nullptr)
};

/// The bits that are at a place now. Returns 0 outside registers, shared memory and TMEM.
u64 read_place(const Cluster& cluster, const Place& place, int bits);

/// One instruction as one warp ran it.
struct Step {
  /// What the instruction's events and registers said as it ran.
  struct Detail {
    std::map<Slot, Lanes> controls;         ///< Registers that choose where the values come from.
    std::vector<flow::Transfer> transfers;  ///< Several only if the lanes are announced one by one.
    std::vector<CopyEvent::Piece> pieces;
    std::string note;
    std::optional<ref::SharedOperand> a, b;
    std::unique_ptr<ref::Tcgen05Mma> tensor_core;
    bool accumulates = true;
  };

  explicit Step(const StepEvent& event);
  void add(const AccessEvent& event);
  void add(const CopyEvent& event);
  void add(const ProductEvent& event);
  void add(const TmemEvent& event);

  const ir::Instruction& instruction() const { return *op->instruction; }
  const Detail& detail() const;
  bool is_product() const;
  /// The name of the operand register that contains a slot.
  std::string_view register_name(u64 slot) const;
  /// A bit of an operand, whose registers are counted as one string of bits.
  std::optional<Place> place_in(std::size_t operand, int lane, int bit) const;
  std::optional<int> bit_of(std::size_t operand, const Place& place) const;
  /// The value of an operand that chooses among values, or of an item of one.
  u32 control(std::size_t operand, int lane, std::size_t item = 0) const;
  /// The sources of a bit that the step wrote. Arithmetic has several, and a constant has none.
  std::vector<Place> sources_of(const Place& place) const;

  const Op* op;
  u32 warp;  ///< The warp's number in the cluster.
  u16 rank;
  u16 warp_in_cta;
  LaneMask lanes;

 private:
  Detail& more();
  Place in_register(int lane, Slot slot, int bit) const;
  std::vector<Place> computed_from(const Place& place) const;
  std::vector<Place> loaded_from(const Place& place) const;
  std::vector<Place> stored_from(const Place& place) const;

  std::unique_ptr<Detail> detail_;
};

/// Listens to every instruction of one cluster. Asynchronous MMAs are completed before each, so
/// that their results can be read.
class Observer : public Listener {
 public:
  /// Thrown when an observer has seen all that it needs.
  struct Done {};

  bool wants_details() const override { return true; }
  void on_step(const StepEvent& event) final;
  void on_finish() override { throw Done{}; }

 protected:
  virtual void observe(const StepEvent& event) = 0;
};

}  // namespace tcsim::sim
