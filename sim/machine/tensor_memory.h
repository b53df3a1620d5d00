#pragma once

#include <map>

#include "base/aligned.h"
#include "ref/mma/tmem.h"
#include "sim/machine/warp.h"

namespace tcsim::sim {

/// Columns of TMEM in some of its lanes.
struct TmemArea {
  u32 groups = 0xff;  ///< A bit for each 16 lanes.
  int column = 0;
  int columns = 0;

  bool operator==(const TmemArea&) const = default;
  bool overlaps(const TmemArea& other) const {
    return (groups & other.groups) != 0 && column < other.column + other.columns &&
           other.column < column + columns;
  }
};

/// One CTA's TMEM. The phase counts allocations and frees, which a tcgen05.alloc may wait for.
class TensorMemory final : public Waitable {
 public:
  struct Allocation {
    Actor actor;
    int column;
    int columns;
    bool is_exclusive = false;
  };

  /// One CTA's side of the allocations, or of the frees, that a pair makes together.
  struct Collective {
    u32 arrivals = 0;
    u32 departures = 0;
    Allocation latest{};
  };

  /// What a tcgen05.mma last did with one of the tensor core's collector buffers.
  struct Collector {
    std::optional<Actor> actor;
    bool is_filled = false;
    u64 operand = 0;  ///< The descriptor or TMEM address of the last fill.
  };

  /// Allocates columns. Returns the first, if there is room. An exclusive allocation has room only
  /// if there is no other, and leaves room for no other.
  std::optional<int> allocate(const Actor& actor, int columns, bool is_exclusive);
  /// Frees columns. Faults unless they are exactly one allocation.
  void free(const Actor& actor, int column, int columns);
  /// Call when the CTA's last warp exits.
  void retire(const Warp& warp) const;
  /// Faults if the area is not allocated, and otherwise tells the listener. `name` is what the area
  /// holds, and `rank` is this CTA's.
  void begin_access(const Actor& actor, u32 rank, AccessKind kind, const TmemArea& area,
                    std::string_view name) const;

  u32* cells() { return cells_.data(); }
  /// Empty before the first allocation.
  std::span<const u32> contents() const { return cells_; }
  /// The chip's number of columns. Valid after the first allocation.
  int columns() const { return columns_; }
  Array snapshot() const;
  const std::vector<Allocation>& allocations() const { return allocations_; }
  std::string describe() const override;

  std::optional<Actor> relinquished;
  bool relinquished_as_pair = false;
  Collective pair_allocations;
  Collective pair_frees;
  std::array<Collector, 6> collectors{};  ///< b0 to b3, a and b. A pair uses its even CTA's.
  Warp* last_issuer = nullptr;            ///< The warp that last issued an mma, cp or shift.
  /// For each warp, the areas that it has stored to since its last tcgen05.wait::st.
  std::map<int, std::vector<TmemArea>> unawaited_stores;

 private:
  bool is_allocated(int column) const;

  AlignedVector<u32> cells_;
  std::vector<Allocation> allocations_;
  int columns_ = 0;
  int last_size_ = ref::kTmemColumns;
};

}  // namespace tcsim::sim
