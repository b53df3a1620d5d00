// wgmma. Each warp of the four computes 16 rows on its own.
#pragma once

#include "ref/shared_operand.h"
#include "ref/warp_mma.h"

namespace tcsim::ref {

class WarpgroupMma {
 public:
  /// The operands of one instruction, but for its accumulators.
  struct Step {
    std::optional<SharedOperand> a;  ///< Or else it is in the registers.
    SharedOperand b;
    bool negate = false;
    int selector = 0;
    std::array<WarpRegister, 4> a_registers{};
    WarpRegister metadata{};
  };

  explicit WarpgroupMma(WarpModel model);

  const WarpModel& model() const { return model_; }
  /// `warp` is from 0 to 3.
  SharedOperand a_operand(u64 descriptor, bool transposed, int warp) const;
  SharedOperand b_operand(u64 descriptor, bool transposed) const;

  /// Puts the A and B of steps that follow each other on the same accumulators into `tile`.
  void gather(std::span<const Step> steps, const std::byte* shared, Tile<u32>& tile) const;
  /// D = the tile's product, plus D if `accumulate`.
  void finish(Tile<u32>& tile, std::span<u32* const> d, bool accumulate) const;

 private:
  WarpModel model_;
  Route a_;
  Route d_;
};

}  // namespace tcsim::ref
