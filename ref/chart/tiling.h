// CuTe's TiledMMA: an atom, repeated over threads and then over values until it covers a block.
#pragma once

#include "ref/chart/chart.h"
#include "ref/layout/cute_layout.h"

namespace tcsim::ref {

/// Layouts are in CuTe's notation. An empty field takes CuTe's default.
struct TilingRequest {
  std::string instruction{};  ///< A PTX spelling or a CuTe name. Optional if `tv` is given.
  Arch arch = Arch::sm_90a;
  std::string atoms{};
  std::string tile{};   ///< "32x32x16", or "(_,(2,16):(1,8),8)" with permutations.
  std::string block{};  ///< "128x128x32"
  std::string tv{};  ///< A thread-value layout that replaces the atom's own, for the operand shown.
  std::string shared{};   ///< The layout in shared memory, over (M,K), (N,K) or (M,N).
  bool mn_major = false;  ///< The order of a dense tile, if `shared` is empty.
  std::string swizzle{};  ///< A dense tile's swizzle: "3,3,3" or "none". By default, TMA's widest.
  std::string
      copy{};  ///< An ldmatrix, stmatrix, tcgen05.ld or tcgen05.st to audit against the tiling.
};

/// Axes are numbered M, N, K. An operand has the two that CuTe gives it: (M,K), (N,K) or (M,N).
class Tiling {
 public:
  Tiling(const TilingRequest& request, Operand operand);

  Operand operand() const { return operand_; }
  int element_bits() const { return bits_; }
  const std::array<int, 2>& axes() const { return axes_; }
  const std::vector<int>& threads() const { return threads_; }
  /// How many values a thread holds, in one atom and in the whole block.
  int atom_values() const { return atom_.size(1); }
  int values() const { return atom_values() * steps(axes_[0]) * steps(axes_[1]); }
  /// The element, in axes() coordinates, that thread threads()[index] holds as `value`.
  Cell element(std::size_t index, int value) const;

  int atoms(int axis) const { return atoms_.size(axis); }
  int block(int axis) const { return block_.at(axis); }
  const CuteLayout& tile(int axis) const { return tile_[axis]; }
  /// How many MMAs each thread issues along one axis of the block.
  int steps(int axis) const { return ceil_div(order_[axis].size(), shape_.at(axis) * atoms(axis)); }
  /// The instruction's own thread-value layout, if the request's `tv` replaced it.
  const std::optional<CuteLayout>& replaced() const { return replaced_; }
  const CuteLayout& atom() const { return atom_; }

  /// The tiling as a chart. B is shown K x N, as everywhere in tcsim, although CuTe has it N x K.
  Chart chart() const;

 private:
  void take_atom(const TilingRequest& request);
  void take_tile(const TilingRequest& request);

  Operand operand_;
  std::array<int, 2> axes_;
  std::string name_ = "a thread-value layout";
  int bits_ = 16;
  bool on_quadpairs_ = false;
  std::array<int, 3> shape_{1, 1, 1};
  std::array<int, 3> block_{};
  CuteLayout atom_{{}};  ///< From (thread, value) to an index whose first axis is the fastest.
  std::optional<CuteLayout> replaced_;
  CuteLayout atoms_;
  std::vector<CuteLayout> tile_;
  std::vector<CuteLayout> order_;  ///< The tile, repeated over the block.
  std::vector<int> threads_;
};

/// The result of one check of the audit.
struct Verdict {
  enum class Level { ok, note, problem };

  Level level;
  std::string_view topic;
  std::string text;
};

std::vector<Verdict> audit(const Tiling& tiling, const TilingRequest& request);

}  // namespace tcsim::ref
