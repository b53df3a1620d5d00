#include "ref/mma/mma_sync.h"

#include <atomic>

namespace tcsim::ref {
namespace {

std::atomic<u64> last_patch_id = 0;

template <class Word, class Convert>
void convert_sums(Tile<Word>& tile, Convert convert) {
  for (int row = 0; row < tile.rows; ++row) {
    for (int col = 0; col < tile.cols; ++col) {
      tile.sums(col, row) = static_cast<Word>(convert(tile.sums(col, row)));
    }
  }
}

/// Calls `visit(lane, bit, four bits, cell)` for the metadata that `selector` picks.
template <class Visit>
void visit_metadata(const WarpModel& model, const u32* metadata, int selector, Visit visit) {
  for (int lane = 0; lane < kWarpSize; ++lane) {
    if (!is_selected(model.variant, selector, lane)) continue;
    for (int value = 0; value < 8; ++value) {
      visit(lane, 4 * value, metadata[lane] >> 4 * value & 15, model.metadata.cell(lane, value));
    }
  }
}

}  // namespace

WarpModel::WarpModel(const Variant& which, Arch arch)
    : variant(which),
      arithmetic(arithmetic_of(which, arch)),
      on_quadpairs(runs_on_quadpairs(which, arch)),
      a(fragment(which, arch, Operand::a)),
      b(fragment(which, arch, Operand::b)),
      c(fragment(which, arch, Operand::c)),
      d(fragment(which, arch, Operand::d)) {
  arithmetic.a = register_format(which, which.a);
  arithmetic.b = register_format(which, which.b);
  if (!which.is_sparse()) return;
  metadata = metadata_fragment(which);
  places_of_a.emplace(a);
}

Arithmetic WarpModel::tile_arithmetic() const {
  Arithmetic swapped = arithmetic;
  if (is_transposed()) std::swap(swapped.a, swapped.b);
  return swapped;
}

WarpMma::WarpMma(WarpModel model)
    : model_(std::move(model)),
      arithmetic_(model_.tile_arithmetic()),
      transposed_(model_.is_transposed()),
      rows_(model_.on_quadpairs ? 8 : model_.variant.shape.m),
      cols_(model_.on_quadpairs ? 8 : model_.variant.shape.n),
      a_(route(model_.a, Operand::a)),
      b_(route(model_.b, Operand::b)),
      c_(route(model_.c, Operand::c)),
      d_(route(model_.d, Operand::d)) {
  const bool is_one_patch =
      model_.can_cache() && rows_ == kStrip && cols_ <= kStrip && arithmetic_.c == arithmetic_.d &&
      std::cmp_less_equal(std::max(model_.a.words(), model_.b.words()), RegisterPatch::kMaxWords);

  if (is_one_patch && a_.is_in_quads() && b_.is_in_quads() && c_.is_in_quads() && c_ == d_)
    patch_id_ = ++last_patch_id;
}

Route WarpMma::route(const Fragment& fragment, Operand operand) const {
  const auto offset = [&](Cell cell) {
    using Any = Panel<u32>;
    if (operand == Operand::a) return Any::index(cell.row % rows_, cell.col, model_.arithmetic.k);
    if (operand == Operand::b)
      return Any::index(cell.col % cols_, cell.row, model_.variant.shape.k);
    if (transposed_) return Any::index(cell.row, cell.col, round_up(cols_, kStrip));
    return Any::index(cell.col % cols_, cell.row % rows_, round_up(rows_, kStrip));
  };
  return {fragment, offset};
}

void WarpMma::run(const WarpRegisters& registers) const {
  if (patch_id_ != 0) {
    multiply(arithmetic_, {patch_id_, cols_, b_.quads(), a_.quads(), c_.quads()}, registers.b,
             registers.a, registers.c.data(), registers.d.data());
  } else if (model_.arithmetic.method == Method::f64_chain) {
    run_on<u64>(registers);
  } else {
    run_on<u32>(registers);
  }
}

template <class Word>
void WarpMma::run_on(const WarpRegisters& registers) const {
  thread_local Tile<Word> scratch;
  Tile<Word>& tile = scratch;
  const Arithmetic& arithmetic = arithmetic_;
  tile.resize(arithmetic, transposed_ ? cols_ : rows_, transposed_ ? rows_ : cols_, 1,
              model_.variant.is_sparse());
  if (tile.sparse) model_.gather_metadata(registers.metadata, registers.selector, tile.selected, 0);
  if (arithmetic.scaling.count != 0)
    gather_scales(registers, transposed_ ? tile.scale_b : tile.scale_a,
                  transposed_ ? tile.scale_a : tile.scale_b);

  const auto product = [&](auto lanes) {
    a_.gather(registers.a, (transposed_ ? tile.b : tile.a).data(), lanes);
    b_.gather(registers.b, (transposed_ ? tile.a : tile.b).data(), lanes);
    c_.gather(registers.c, tile.sums.data(), lanes);
    const bool mixed = arithmetic.c != arithmetic.d;
    if (mixed) convert_sums(tile, [&](u64 c) { return to_accumulator(arithmetic, c); });
    multiply(arithmetic, tile);
    if (mixed) convert_sums(tile, [&](u64 sum) { return from_accumulator(arithmetic, sum); });
    d_.scatter(tile.sums.data(), registers.d, lanes);
  };
  if (!model_.on_quadpairs) return product(AllLanes{});
  for (int number = 0; number < 4; ++number) product(Quadpair{number});
}

void WarpModel::gather_metadata(const u32* words, int selector, Panel<u32>& selected,
                                int first_k) const {
  const SparsePattern pattern(variant);
  const int stored = pattern.chunk / 2;
  visit_metadata(*this, words, selector, [&](int, int, unsigned bits, Cell cell) {
    for (int i = 0; i < stored; ++i) {
      selected(cell.row, first_k + cell.col * stored + i) =
          2 * first_k + cell.col * pattern.chunk + pattern.column(bits, i);
    }
  });
}

void WarpMma::gather_scales(const WarpRegisters& registers, Panel<u32>& scale_a,
                            Panel<u32>& scale_b) const {
  const auto byte = [](const WarpRegisters::Scales& scales, int lane, int block) {
    return scales.data[lane] >> 8 * (scales.byte_id + block) & 0xff;
  };
  for (int block = 0; block < model_.arithmetic.scaling.count; ++block) {
    for (int row = 0; row < rows_; ++row) {
      scale_a(row, block) =
          byte(registers.scale_a, scale_a_lane(row, registers.scale_a.thread_id), block);
    }
    for (int col = 0; col < cols_; ++col) {
      scale_b(col, block) =
          byte(registers.scale_b, scale_b_lane(col, registers.scale_b.thread_id), block);
    }
  }
}

std::optional<BadMetadata> WarpModel::check_metadata(
    const u32* words, int selector, const std::function<u32(Cell)>& stored_a) const {
  const SparsePattern pattern(variant);
  const int stored = pattern.chunk / 2;
  std::optional<BadMetadata> first;
  visit_metadata(*this, words, selector, [&](int lane, int bit, unsigned bits, Cell cell) {
    if (first || pattern.is_valid(bits, variant.sparsity)) return;
    bool matters = bits != 0;
    for (int i = 0; i < stored; ++i) matters |= stored_a({cell.row, cell.col * stored + i}) != 0;
    if (matters) first = {lane, bit, bits};
  });
  return first;
}

u32 WarpModel::element_of_a(std::span<const u32* const> words, Cell cell) const {
  const auto [lane, value] = places_of_a.value()[cell];
  const int bit = value * a.element_bits;
  return static_cast<u32>(bit_field(words[bit / 32][lane], bit % 32, a.element_bits));
}

std::optional<std::string> WarpMma::check_scale_ids(const WarpRegisters& registers) const {
  const int count = model_.arithmetic.scaling.count;
  if (count == 0) return std::nullopt;
  for (const auto& [scales, operand, threads] :
       {std::tuple(registers.scale_a, 'a', 2), {registers.scale_b, 'b', 4}}) {
    if (scales.byte_id < 0 || scales.byte_id > 3 || scales.byte_id % count != 0) {
      return fmt::format("byte-id-{} is {}, but must be a multiple of {} below 4", operand,
                         scales.byte_id, count);
    }
    if (scales.thread_id < 0 || scales.thread_id >= threads) {
      return fmt::format("thread-id-{} is {}, but must be below {}", operand, scales.thread_id,
                         threads);
    }
  }
  return std::nullopt;
}

}  // namespace tcsim::ref
