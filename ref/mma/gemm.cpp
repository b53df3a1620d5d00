#include "ref/mma/gemm.h"

#include <mutex>

#include "base/array.h"
#include "base/parallel.h"
#include "ref/arithmetic/tile.h"
#include "ref/arithmetic/vector/shuffle.h"
#include "ref/mma/bit_matrix.h"

namespace tcsim::ref {
namespace {

using std::size_t;
using Sizes = std::vector<size_t>;

/// How much of K a tile holds at once, chosen so that one patch's decoded strips fit the L1 cache.
constexpr int kTileDepth = 128;

/// The problem's sizes. For dot(), B and its scales have A's shape, and D is one column.
struct Problem {
  bool row_by_row;
  size_t m;
  size_t n;
  size_t k;

  Sizes d_shape() const { return row_by_row ? Sizes{m} : Sizes{m, n}; }
  Sizes b_shape(size_t depth) const { return row_by_row ? Sizes{m, depth} : Sizes{depth, n}; }
};

void check_shape(const Array& array, std::string_view label, const Sizes& shape) {
  if (array.shape() != shape) {
    bad_input("{} has shape {}, but must have {}", label, list_text(array.shape()),
              list_text(shape));
  }
}

Problem check_shapes(const Variant& variant, const MatrixOperands& in, bool row_by_row) {
  for (const auto& [array, label] : {std::pair(&in.a, "a"), {&in.b, "b"}}) {
    if (array->shape().size() != 2) {
      bad_input("{} has shape {}, but must have two dimensions", label, list_text(array->shape()));
    }
  }
  const Problem problem{row_by_row, in.a.shape()[0], row_by_row ? 1 : in.b.shape()[1],
                        in.a.shape()[1]};
  check_shape(in.b, "b", problem.b_shape(problem.k));
  if (in.c) check_shape(*in.c, "c", problem.d_shape());
  if (variant.scaling.count == 0) {
    if (in.scale_a || in.scale_b)
      bad_input("the instruction has no block scales, but scales were given");
    return problem;
  }
  if (!in.scale_a || !in.scale_b)
    bad_input("a block-scaled instruction needs scales for both a and b");
  const size_t blocks = ceil_div<size_t>(problem.k, variant.shape.k / variant.scaling.count);
  check_shape(*in.scale_a, "sfa", {problem.m, blocks});
  check_shape(*in.scale_b, "sfb", problem.b_shape(blocks));
  return problem;
}

/// Fills a panel from the rows of `from`, with `padding` beyond the end of K.
template <class Word>
void pack_rows(const BitMatrix<Word>& from, size_t first_row, int rows, size_t first_k,
               Panel<Word>& to, Word padding = 0) {
  const int depth = to.depth();
  const int present = static_cast<int>(std::min<size_t>(depth, from.cols - first_k));
  int row = 0;
  if constexpr (sizeof(Word) == 4) {
    std::array<u32, kStrip> offsets{};
    for (size_t i = 0; i < kStrip; ++i) offsets[i] = static_cast<u32>(i * from.cols * sizeof(Word));
    for (; present == depth && depth % 4 == 0 && from.cols < 1 << 24 && row + kStrip <= rows;
         row += kStrip) {
      for (int k = 0; k < depth; k += 4)
        spread_chunks(reinterpret_cast<const std::byte*>(&from(first_row + row, first_k + k)),
                      offsets.data(), 32, 0, &to(row, k));
    }
  }
  for (; depth != 0 && row < rows; ++row) {
    const Word* in = &from(first_row + row, first_k);
    Word* out = &to(row, 0);
    for (int k = 0; k < present; ++k) out[k * kStrip] = in[k];
    for (int k = present; k < depth; ++k) out[k * kStrip] = padding;
  }
}

/// Fills a panel from the columns of `from`, with `padding` beyond the end of K.
template <class Word>
void pack_columns(const BitMatrix<Word>& from, size_t first_col, int cols, size_t first_k,
                  Panel<Word>& to, Word padding = 0) {
  for (int k = 0; k < to.depth(); ++k) {
    for (int col = 0; col < cols; col += kStrip) {
      if (first_k + k >= from.rows) {
        std::fill_n(&to(col, k), kStrip, padding);
      } else if (cols - col >= kStrip) {
        std::memcpy(&to(col, k), &from(first_k + k, first_col + col), kStrip * sizeof(Word));
      } else {
        std::copy_n(&from(first_k + k, first_col + col), cols - col, &to(col, k));
      }
    }
  }
}

template <class Word>
class Product {
 public:
  Product(const Variant& variant, const Arithmetic& arithmetic, const Problem& problem,
          const MatrixOperands& in, const MatrixOptions& options)
      : variant_(variant), arithmetic_(arithmetic), problem_(problem), options_(options) {
    const char kind = in.a.dtype().kind == 'u' ? 'u' : info(variant.d).is_float() ? 'f' : 'i';
    d_ = Array({kind, static_cast<size_t>(info(variant.d).bits / 8)}, problem.d_shape());
    const auto read = [&]<class T>(BitMatrix<T>& to, const Array& from, Format format,
                                   std::string_view label) {
      to = to_bits<T>(from, from.shape()[0], format, label, options);
    };
    read(a_, in.a, variant.a, "a");
    read(b_, in.b, variant.b, "b");
    if (in.c) read(c_, *in.c, variant.c, "c");
    if (in.scale_a) read(scale_a_, *in.scale_a, variant.scaling.format, "sfa");
    if (in.scale_b) read(scale_b_, *in.scale_b, variant.scaling.format, "sfb");
    if (variant.is_sparse()) selected_ = compress(a_, variant);
    if (variant.looks_up_b) check_tables(b_, variant, problem.row_by_row);
  }

  Array run() && {
    if (d_.size() == 0) return std::move(d_);
    // Each task computes a square of D. Squares shrink until every thread has about four tasks.
    size_t side = 512;
    while (side > 64 && problem_.m * problem_.n < 4 * side * side * thread_count(options_.threads))
      side /= 2;
    const size_t across = ceil_div(problem_.n, side);
    const size_t tasks = ceil_div(problem_.m, side) * across;
    std::mutex progress;
    size_t done = 0;
    parallel_for(tasks, options_.threads, [&](size_t task) {
      const size_t row = task / across * side;
      const size_t col = task % across * side;
      const int rows = static_cast<int>(std::min(side, problem_.m - row));
      Tile<Word> tile;
      if (problem_.row_by_row) {
        for (int i = 0; i < rows; ++i) compute(tile, row + i, 1, 0, 1);
      } else {
        compute(tile, row, rows, col, static_cast<int>(std::min(side, problem_.n - col)));
      }
      const std::lock_guard lock(progress);
      if (options_.on_progress)
        options_.on_progress(static_cast<double>(++done) / static_cast<double>(tasks));
    });
    return std::move(d_);
  }

 private:
  /// Computes one block of D over all of K.
  void compute(Tile<Word>& tile, size_t row, int rows, size_t col, int cols) {
    tile.resize(arithmetic_, rows, cols, 0, false);
    std::fill_n(tile.sums.data(), round_up(cols, kStrip) * tile.sums.depth(), 0);
    for (int i = 0; i < rows && !c_.words.empty(); ++i) {
      for (int j = 0; j < cols; ++j)
        tile.sums(j, i) = static_cast<Word>(to_accumulator(arithmetic_, c_(row + i, col + j)));
    }
    const size_t steps = ceil_div<size_t>(problem_.k, variant_.shape.k);
    const size_t per_tile = std::max(1, kTileDepth / arithmetic_.k);
    for (size_t step = 0; step < steps; step += per_tile) {
      tile.resize(arithmetic_, rows, cols, static_cast<int>(std::min(per_tile, steps - step)),
                  variant_.is_sparse());
      pack(tile, row, col, step);
      multiply(arithmetic_, tile);
    }
    const size_t size = d_.dtype().size;
    for (int i = 0; i < rows; ++i) {
      std::byte* out = &d_.bytes()[((row + i) * problem_.n + col) * size];
      int j = 0;
      for (; size == sizeof(Word) && j + kStrip <= cols; j += kStrip)
        std::memcpy(out + j * size, &tile.sums(j, i), kStrip * sizeof(Word));
      for (; j < cols; ++j) {
        const u64 bits = from_accumulator(arithmetic_, tile.sums(j, i));
        std::memcpy(out + j * size, &bits, size);
      }
    }
  }

  void pack(Tile<Word>& tile, size_t row, size_t col, size_t step) const {
    const auto pack_b = [&]<class T>(const BitMatrix<T>& from, size_t first_k, Panel<T>& to,
                                     T padding) {
      if (problem_.row_by_row) return pack_rows(from, row, 1, first_k, to, padding);
      pack_columns(from, col, tile.cols, first_k, to, padding);
    };
    const size_t first_k = step * variant_.shape.k;
    pack_rows(a_, row, tile.rows, step * arithmetic_.k, tile.a);
    pack_b(b_, first_k, tile.b, Word{0});
    if (const Scaling scaling = variant_.scaling; scaling.count != 0) {
      const auto one = static_cast<u32>(info(scaling.format).one());
      pack_rows(scale_a_, row, tile.rows, step * scaling.count, tile.scale_a, one);
      pack_b(scale_b_, step * scaling.count, tile.scale_b, one);
    }
    if (!tile.sparse) return;
    for (int i = 0; i < tile.rows; ++i) {
      for (int k = 0; k < tile.selected.depth(); ++k) {
        const size_t stored = first_k / 2 + k;
        tile.selected(i, k) = stored < selected_.cols
                                  ? static_cast<u32>(selected_(row + i, stored) - first_k)
                                  : 2 * k;
      }
    }
  }

  const Variant& variant_;
  const Arithmetic& arithmetic_;
  Problem problem_;
  const MatrixOptions& options_;
  BitMatrix<Word> a_;
  BitMatrix<Word> b_;
  BitMatrix<Word> c_;
  BitMatrix<u32> scale_a_;
  BitMatrix<u32> scale_b_;
  BitMatrix<u32> selected_;
  Array d_;
};

Array product(const Variant& variant, const Arithmetic& arithmetic, const MatrixOperands& operands,
              const MatrixOptions& options, bool row_by_row) {
  const Problem problem = check_shapes(variant, operands, row_by_row);
  return variant.a == Format::f64
             ? Product<u64>(variant, arithmetic, problem, operands, options).run()
             : Product<u32>(variant, arithmetic, problem, operands, options).run();
}

}  // namespace

Array gemm(const Variant& variant, const Arithmetic& arithmetic, const MatrixOperands& operands,
           const MatrixOptions& options) {
  return product(variant, arithmetic, operands, options, false);
}

Array dot(const Variant& variant, const Arithmetic& arithmetic, const MatrixOperands& operands,
          const MatrixOptions& options) {
  return product(variant, arithmetic, operands, options, true);
}

}  // namespace tcsim::ref
