// One instruction as one warp ran it, and the places that it took its values from.
#pragma once

#include <map>

#include "ref/mma/tcgen05_mma.h"
#include "sim/machine/cluster.h"
#include "sim/machine/memory.h"

namespace tcsim::sim {

/// One bit of a register or of memory: the lowest of some element.
struct Place {
  bool in_register = false;
  u32 thread = 0;  ///< In the cluster. Of memory, only local memory has one.
  u64 at = 0;      ///< A slot, or a generic address.
  int bit = 0;

  static Place in_memory(u64 address, int bit = 0, u32 thread = 0) {
    return {false, space_of(address) == Space::local ? thread : 0, address + bit / 8, bit % 8};
  }
  static Place in_tmem(u32 rank, ref::TmemBits bits) {
    return in_memory(cell_address(rank, ref::tmem_index(bits.cell)), bits.bit);
  }
  bool is_in_tmem() const { return !in_register && at - kCellWindow < kWindowBytes; }
  bool is_global() const { return !in_register && !is_in_tmem() && space_of(at) == Space::global; }
  u32 rank() const { return static_cast<u32>(bit_field(at, kRankShift, 8)); }
  ref::TmemBits tmem() const;
  auto operator<=>(const Place&) const = default;  // NOLINT(modernize-use-nullptr)
};

/// What is there now, or nothing if that is not a register, shared memory or TMEM.
u64 read_place(const Cluster& cluster, const Place& place, int bits);

/// The address of each lane of an ordinary access, and how many bytes each takes.
std::pair<LaneAddresses, u32> spread_over_lanes(const AccessEvent& event);

struct Step {
  /// What the instruction's events and registers said as it ran.
  struct Detail {
    std::map<Slot, Lanes> controls;  ///< Registers that choose where the values come from.
    std::vector<u64> addresses;
    u32 bytes_each = 0;
    std::vector<CopyEvent::Piece> pieces;
    std::string note;
    const ref::Fragment* fragment = nullptr;  ///< Of a tcgen05.ld or st, from `cell`.
    ref::Cell cell;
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
  /// Of the register that has a slot.
  std::string_view register_name(u64 slot) const;
  /// A bit of an operand, whose registers are counted as one string of bits.
  std::optional<Place> place_in(std::size_t operand, int lane, int bit) const;
  std::optional<int> bit_of(std::size_t operand, const Place& place) const;
  /// The value of an operand that chooses among values, or of an item of one.
  u32 control(std::size_t operand, int lane, std::size_t item = 0) const;
  /// Where it took a bit that it wrote from. Arithmetic has several answers, and a constant none.
  std::vector<Place> sources_of(const Place& place) const;

  const Op* op;

  u32 warp;  ///< In the cluster.
  u16 rank;
  u16 warp_in_cta;
  LaneMask lanes;

 private:
  Detail& more();
  std::unique_ptr<Detail> detail_;
};

/// Hears every instruction of one cluster, and finishes each MMA at once so that its result is
/// there.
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
