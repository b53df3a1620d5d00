// mma.sync and wmma.mma: one warp multiplies operands that are all in its registers.
#pragma once

#include <functional>
#include <optional>
#include <span>

#include "ref/mma/fragments.h"
#include "ref/mma/route.h"

namespace tcsim::ref {

/// A four-bit group of sparsity metadata whose value the ISA leaves undefined.
struct BadMetadata {
  int lane;
  int bit;
  unsigned value;
};

/// The arithmetic and the layouts of one instruction on one chip.
struct WarpModel {
  WarpModel(const Variant& which, Arch arch);

  /// Decodes the sparsity metadata into `selected`, starting at stored element `first_k`.
  void gather_metadata(const u32* words, int selector, Panel<u32>& selected, int first_k) const;
  /// Returns the first invalid group of metadata. `stored_a` reads an element of the compressed A.
  /// 0b0000 is accepted for a chunk of zeros: CUTLASS writes it, and the indices cannot affect D.
  std::optional<BadMetadata> check_metadata(const u32* words, int selector,
                                            const std::function<u32(Cell)>& stored_a) const;
  /// Reads an element of a sparse A from its registers. `cell.col` counts stored elements.
  u32 element_of_a(std::span<const u32* const> words, Cell cell) const;

  /// Whether the tile computes the transposed product, so that the 16 rows of A fill whole vectors.
  bool is_transposed() const {
    return variant.shape.m % kStrip == 0 && !on_quadpairs && !variant.is_sparse() &&
           variant.a != Format::f64;
  }
  Arithmetic tile_arithmetic() const;
  /// Whether an operand, once decoded, can be reused by other products.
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
  Fragment metadata;                           ///< Set only if A is sparse.
  std::optional<InverseFragment> places_of_a;  ///< Set only if A is sparse.
};

/// The register operands of one MMA. Each pointer is to the 32 lanes of one 32-bit register.
struct WarpRegisters {
  struct Scales {
    const u32* data = nullptr;
    int byte_id = 0;
    int thread_id = 0;
  };

  std::span<const u32* const> a;
  std::span<const u32* const> b;
  std::span<const u32* const> c;
  std::span<u32* const> d;  ///< May alias the registers of A, B or C.
  const u32* metadata = nullptr;
  int selector = 0;
  Scales scale_a{};
  Scales scale_b{};
};

/// A WarpModel with its gather and scatter tables, ready to run.
class WarpMma {
 public:
  explicit WarpMma(WarpModel model);

  const WarpModel& model() const { return model_; }
  void run(const WarpRegisters& registers) const;

  /// Returns a message if a byte-id or thread-id of the scales is illegal. run() does not check.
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
  u64 patch_id_ = 0;  ///< Non-zero if the MMA takes the RegisterPatch fast path.
  int rows_;
  int cols_;
  Route a_;
  Route b_;
  Route c_;
  Route d_;
};

}  // namespace tcsim::ref
