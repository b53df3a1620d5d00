// Adds each MMA to a trace: where it finds its operands, and which accumulator it adds to.
#pragma once

#include "ref/mma/tcgen05_mma.h"
#include "sim/products/follow.h"

namespace tcsim::sim::products {

class ProductRecorder {
 public:
  using Registers = flow::RegisterLabels<Label>;
  using Value = flow::ValueLabels<Label>;

  ProductRecorder(Trace& trace, Arch arch) : trace_(trace), follower_(trace), arch_(arch) {}

  /// Adds a wgmma, or with a null `event` an mma.sync or a wmma.mma.
  void add_in_registers(const Actor& actor, Registers& registers, const ProductEvent* event);
  void add_in_tmem(const ProductEvent& event);

 private:
  using Places = std::shared_ptr<const std::vector<u32>>;

  /// The layout of an operand in registers, without labels: one for each quadpair, or for the warp.
  const std::vector<MmaOperand>& fragment_of(const ref::Variant& variant, Role role);
  const MmaOperand* in_registers(MmaOperand operand, const Mma& step, Value words);
  const MmaOperand* in_shared(Role role, const Mma& step, const ref::SharedOperand& shared,
                              int lines, u32 rank, int ctas);
  const MmaOperand* in_tmem(MmaOperand operand, const Mma& step, u32 rank, ref::Cell base,
                            const std::function<ref::TmemBits(int line, int k)>& place);
  const MmaOperand* keep(MmaOperand operand, const Mma& step, std::vector<u64> key);
  void add_extras(Mma& step, const Actor& actor, const Registers& registers);
  Mma tmem_step(const ProductEvent& event, u32 rank);

  /// The accumulator that an MMA continues, given the origins of the first and last cells of its C.
  std::optional<u32> continued(Origin first, Origin last, int rows, int cols);
  /// The accumulator that a C continues with just one register out of place, which it notes.
  std::optional<u32> crossed(const ref::Variant& variant, const Value& c);
  Value label_cells(u32 first_accumulator, const std::vector<MmaOperand>& fragment) const;

  Trace& trace_;
  Follower follower_;
  Arch arch_;
  std::map<std::pair<const ref::Variant*, Role>, std::vector<MmaOperand>> fragments_;
  std::map<std::vector<u64>, const MmaOperand*> known_operands_;
  std::map<std::pair<u32, const ref::Variant*>, Value> cells_;
  /// How often each warp has issued each MMA.
  std::map<std::pair<const ir::Instruction*, u32>, u64> visits_;
};

}  // namespace tcsim::sim::products
