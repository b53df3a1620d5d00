// wgmma. Each of a warpgroup's four warps computes 16 rows of D, independently of the others.
#pragma once

#include "ref/mma/mma_sync.h"
#include "ref/mma/shared_operand.h"

namespace tcsim::ref {

class WarpgroupMma {
 public:
  /// The operands of one instruction, except its accumulators.
  struct Operands {
    std::optional<SharedOperand> a;  ///< Absent if A is in `a_registers`.
    SharedOperand b;
    bool negate = false;
    int selector = 0;
    std::vector<WarpRegister> a_registers{};
    std::vector<u32> metadata{};  ///< One word for each lane, if A is sparse.
  };

  /// Decoded B operands, which the four warps share. Must be cleared when shared memory changes.
  class OperandCache {
   public:
    void clear() { count_ = 0; }

   private:
    friend WarpgroupMma;
    struct Entry {
      const WarpgroupMma* mma = nullptr;
      std::vector<std::pair<SharedOperand, bool>> steps;
      CachedPanel panel;
    };
    std::array<Entry, 8> entries_;
    std::size_t count_ = 0;
  };

  explicit WarpgroupMma(WarpModel model);

  const WarpModel& model() const { return model_; }
  /// The 16 rows of A that warp `warp` (0 to 3) of the warpgroup reads.
  SharedOperand a_operand(u64 descriptor, bool transposed, int warp) const;
  SharedOperand b_operand(u64 descriptor, bool transposed) const;

  /// Reads an element of a sparse A. `cell.col` counts stored elements.
  u32 element_of_a(const Operands& step, const std::byte* shared, Cell cell) const;

  /// Gathers A and B into `tile` for a chain of wgmmas on the same accumulators. If `cache` is
  /// given, the tile points into it, so finish() must run before the cache is cleared.
  void gather(std::span<const Operands> steps, const std::byte* shared, Tile<u32>& tile,
              OperandCache* cache = nullptr) const;
  /// Multiplies the gathered tile and writes D, adding the old D if `accumulate` is set.
  void finish(Tile<u32>& tile, std::span<u32* const> d, bool accumulate) const;

 private:
  /// The cache entry for these steps' B, which is added if it is missing. Null if the cache is
  /// full.
  CachedPanel* find_b(std::span<const Operands> steps, OperandCache& cache) const;

  WarpModel model_;
  Route a_;
  Route d_;
};

}  // namespace tcsim::ref
