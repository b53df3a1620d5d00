// Every matrix instruction runs in three steps: gather its operands from registers, shared memory
// or TMEM into a Tile, multiply(), and scatter the sums back. Only multiply() knows the arithmetic,
// and only the gathers know the layouts.
//
// A line is a row of A or a column of B. A strip is 16 lines, interleaved so that one vector load
// reads the same k of each. A patch is the 16 x 16 sums of one strip of A and one strip of B.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "base/aligned.h"
#include "ref/arithmetic/arithmetic.h"
#include "ref/arithmetic/vector/shuffle.h"

namespace tcsim::ref {

constexpr int kStrip = 16;
constexpr int kPatch = kStrip * kStrip;

/// One packed operand, as in a BLAS kernel: the rows of A or the columns of B, each `depth`
/// elements long, stored as [strip][k][line within the strip].
template <class Word>
class Panel {
 public:
  void resize(int lines, int depth) {
    depth_ = depth;
    words_.resize(static_cast<std::size_t>(round_up(lines, kStrip)) * depth);
  }
  /// The offset of an element. It is linear in the bits of `line` and `k`, so a Route can tabulate
  /// it.
  static constexpr int index(int line, int k, int depth) {
    return (line / kStrip * depth + k) * kStrip + line % kStrip;
  }
  Word& operator()(int line, int k) { return words_[index(line, k, depth_)]; }
  Word operator()(int line, int k) const { return words_[index(line, k, depth_)]; }
  Word* data() { return words_.data(); }
  Word* strip(int number) { return words_.data() + index(number * kStrip, 0, depth_); }
  const Word* strip(int number) const { return words_.data() + index(number * kStrip, 0, depth_); }
  int depth() const { return depth_; }

 private:
  int depth_ = 0;
  AlignedVector<Word> words_;
};

/// An A without scale factors that several products use, cached so that it is decoded once.
struct CachedPanel {
  Panel<u32> bits;
  bool is_decoded = false;          ///< Must be reset whenever `bits` changes.
  std::shared_ptr<void> decoded{};  ///< Decoded strips, whose type depends on the vector target.
};

/// The operands and sums of one product, as raw bits with one element in each word. Words beyond
/// `rows` and `cols` are padding, and may hold anything.
template <class Word>
struct Tile {
  int rows = 0;
  int cols = 0;
  bool sparse = false;
  Panel<Word> a;        ///< (row, stored k)
  Panel<Word> b;        ///< (col, k)
  Panel<u32> selected;  ///< (row, stored k): the k of B that multiplies this element of a sparse A.
  Panel<u32> scale_a;   ///< (row, block)
  Panel<u32> scale_b;   ///< (col, block)
  Panel<Word> sums;     ///< (col, row): C on the way in and D on the way out, as accumulators.

  /// If set, multiply() updates these accumulators in place and ignores `sums`. Rows are `stride`
  /// words apart, and must have room for whole patches. Only for floating-point products.
  Word* external_sums = nullptr;
  int stride = 0;

  CachedPanel* cached_a = nullptr;  ///< If set, replaces `a`. Only for floating-point products.

  /// Makes room for `instructions` chained along K.
  void resize(const Arithmetic& arithmetic, int m, int n, int instructions, bool is_sparse) {
    rows = m;
    cols = n;
    sparse = is_sparse;
    external_sums = nullptr;
    cached_a = nullptr;
    const int k = arithmetic.k * instructions;
    a.resize(m, k);
    b.resize(n, sparse ? 2 * k : k);
    selected.resize(m, sparse ? k : 0);
    scale_a.resize(m, arithmetic.scaling.count * instructions);
    scale_b.resize(n, arithmetic.scaling.count * instructions);
    sums.resize(n, round_up(m, kStrip));
  }
};

/// sums += a b, on the best vector unit of this CPU. The thread must be in the default
/// floating-point environment. 64-bit words are for f64 alone.
void multiply(const Arithmetic& arithmetic, Tile<u32>& tile);
void multiply(const Arithmetic& arithmetic, Tile<u64>& tile);

/// Describes a floating-point product of one patch, without scale factors, whose operands are all
/// in a warp's registers.
struct RegisterPatch {
  static constexpr std::size_t kMaxWords = 8;

  u64 id = 0;  ///< Non-zero. Patches with the same id have the same arithmetic and routes.
  int rows = 0;
  QuadRoute a;
  QuadRoute b;
  QuadRoute sums;
};

/// Gathers, multiplies and scatters in one step. This is the fast path for mma.sync, whose products
/// are too small to repay filling a Tile. Each pointer is to the 32 lanes of one register.
void multiply(const Arithmetic& arithmetic, const RegisterPatch& patch,
              std::span<const u32* const> a, std::span<const u32* const> b, const u32* const* c,
              u32* const* d);

/// One element of a tile's product, from the scalar definition.
template <class Word>
Word multiply_by_definition(const Arithmetic& arithmetic, const Tile<Word>& tile, int row,
                            int col) {
  u64 sum = tile.sums(col, row);
  const int scales = arithmetic.scaling.count;
  std::vector<u64> a(arithmetic.k);
  std::vector<u64> b(arithmetic.k);
  std::vector<u64> scale_a(scales);
  std::vector<u64> scale_b(scales);
  for (int step = 0; step < tile.a.depth() / arithmetic.k; ++step) {
    for (int i = 0; i < arithmetic.k; ++i) {
      const int k = step * arithmetic.k + i;
      a[i] = tile.a(row, k);
      b[i] = tile.b(col, tile.sparse ? static_cast<int>(tile.selected(row, k)) : k);
    }
    for (int i = 0; i < scales; ++i) {
      scale_a[i] = tile.scale_a(row, step * scales + i);
      scale_b[i] = tile.scale_b(col, step * scales + i);
    }
    sum = accumulate(arithmetic, {a, b, scale_a, scale_b}, sum);
  }
  return static_cast<Word>(sum);
}

/// The vector unit that multiply() uses, such as "AVX2".
std::string vector_target();

}  // namespace tcsim::ref
