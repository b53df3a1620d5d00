// mma.sync and wmma.mma: one warp multiplies operands that are all in its registers.
#pragma once

#include <functional>
#include <optional>
#include <span>

#include "ref/mma/fragments.h"
#include "ref/mma/route.h"

namespace tcsim::ref {

/// Four bits of metadata that the ISA gives no meaning.
struct BadMetadata {
  int lane;
  int bit;
  unsigned value;
};

/// The arithmetic and the layouts of one instruction on one chip.
struct WarpModel {
  WarpModel(const Variant& which, Arch arch);

  /// Fills `selected` from stored element `first_k` on.
  void gather_metadata(const u32* words, int selector, Panel<u32>& selected, int first_k) const;
  /// `stored_a` gives an element of A as it is stored. 0b0000 passes over a chunk of zeros:
  /// CUTLASS writes that, and the indices cannot matter.
  std::optional<BadMetadata> check_metadata(const u32* words, int selector,
                                            const std::function<u32(Cell)>& stored_a) const;
  /// An element of a sparse A that is in registers.
  u32 element_of_a(std::span<const u32* const> words, Cell cell) const;

  /// Whether the tile holds the transposed product, with the 16 rows of A along its vectors.
  bool is_transposed() const {
    return variant.shape.m % kStrip == 0 && !on_quadpairs && !variant.is_sparse() &&
           variant.a != Format::f64;
  }
  Arithmetic tile_arithmetic() const;
  /// Whether a decoded operand can be kept for other products.
  bool can_cache() const {
    return is_transposed() && variant.scaling.count == 0 && arithmetic.method != Method::integer;
  }

  Variant variant;
  Arithmetic arithmetic;
  bool on_quadpairs;
  Fragment a;
  Fragment b;
  Fragment c;
  Fragment d;
  Fragment metadata;                           ///< If A is sparse.
  std::optional<InverseFragment> places_of_a;  ///< Likewise.
};

/// One multiply's registers. Each pointer is to the 32 lanes of one 32-bit word.
struct WarpRegisters {
  struct Scales {
    const u32* data = nullptr;
    int byte_id = 0;
    int thread_id = 0;
  };

  std::span<const u32* const> a;
  std::span<const u32* const> b;
  std::span<const u32* const> c;
  std::span<u32* const> d;  ///< May be the same registers as any of the others.
  const u32* metadata = nullptr;
  int selector = 0;
  Scales scale_a{};
  Scales scale_b{};
};

/// A model with its gather tables, ready to run.
class WarpMma {
 public:
  explicit WarpMma(WarpModel model);

  const WarpModel& model() const { return model_; }
  void run(const WarpRegisters& registers) const;

  /// What is wrong with the scale selectors, or nothing. run() needs them to be right.
  std::optional<std::string> check_scale_ids(const WarpRegisters& registers) const;

 private:
  Route route(const Fragment& fragment, Operand operand) const;
  template <class Word>
  void run_on(const WarpRegisters& registers) const;

  void gather_scales(const WarpRegisters& registers, Panel<u32>& scale_a,
                     Panel<u32>& scale_b) const;

  WarpModel model_;
  Arithmetic arithmetic_;
  bool transposed_;
  u64 patch_id_ = 0;  ///< 0 unless it runs as a RegisterPatch.
  int rows_;
  int cols_;
  Route a_;
  Route b_;
  Route c_;
  Route d_;
};

}  // namespace tcsim::ref
