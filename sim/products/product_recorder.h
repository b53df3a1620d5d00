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

  /// An mma.sync or a wmma.mma, which have no event, or a wgmma.
  void add_in_registers(const Actor& actor, Registers& registers, const ProductEvent* event);
  void add_in_tmem(const ProductEvent& event);

 private:
  using Places = std::shared_ptr<const std::vector<u32>>;

  /// A panel with all but its words, for each quadpair or for the warp.
  const std::vector<Panel>& fragment_of(const ref::Variant& variant, Role role);
  const Panel* in_registers(Panel panel, const Step& step, Value words);
  const Panel* in_shared(Role role, const Step& step, const ref::SharedOperand& operand, int lines,
                         u32 rank, int ctas);
  const Panel* in_tmem(Panel panel, const Step& step, u32 rank, ref::Cell base,
                       const std::function<ref::TmemBits(int line, int k)>& place);
  const Panel* keep(Panel panel, const Step& step, std::vector<u64> key);
  void add_extras(Step& step, const Actor& actor, const Registers& registers);
  Step tmem_step(const ProductEvent& event, u32 rank);

  /// The accumulator whose first and last cells these are.
  std::optional<u32> continued(Origin first, Origin last, int rows, int cols) const;
  Value label_cells(u32 first_accumulator, const std::vector<Panel>& fragment) const;

  Trace& trace_;
  Follower follower_;
  Arch arch_;
  std::map<std::pair<const ref::Variant*, Role>, std::vector<Panel>> fragments_;
  std::map<std::vector<u64>, const Panel*> known_panels_;
  std::map<std::pair<u32, const ref::Variant*>, Value> cells_;
  std::map<std::pair<const ir::Instruction*, u32>, u64> visits_;  ///< By warp.
};

}  // namespace tcsim::sim::products
