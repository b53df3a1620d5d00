// Triton describes every layout in registers as linear: each bit of a register's, a lane's and a
// warp's number has a basis vector, and an element is the XOR of the vectors of the bits that are
// set.
#include "ref/chart/triton_layout.h"

#include <charconv>

#include "ref/layout/cute_layout.h"

namespace tcsim::ref {
namespace {

constexpr auto kNowhere = std::string_view::npos;

/// One parsed encoding, such as "#ttg.blocked<{...}>". The text must have no spaces.
class Encoding {
 public:
  /// `use` starts with the encoding itself, or with an alias that is defined in `whole`.
  Encoding(std::string_view whole, std::string_view use) : whole_(whole) {
    if (!use.starts_with("#ttg.") && !use.starts_with("#triton_gpu.")) {
      const std::string_view alias = use.substr(0, use.find_first_of(",>}"));
      const std::size_t at = whole.find(fmt::format("{}=#", alias));
      if (at == kNowhere)
        bad_input("the encoding {:.40} is not defined; put its definition first, or in its place",
                  alias);
      use = whole.substr(at + alias.size() + 1);
    }
    const std::size_t open = use.find("<{");
    if (open == kNowhere || use.find('.') > open)
      bad_input("'{:.60}' is no encoding, such as #ttg.blocked<{{...}}>", use);
    name_ = use.substr(0, open).substr(use.find('.') + 1);
    std::size_t first = open + 2;
    for (std::size_t at = first, depth = 0; at < use.size(); ++at) {
      if (depth == 0 && one_of(use[at], {',', '}'})) {
        fields_.push_back(use.substr(first, at - first));
        if (use[at] == '}') return;
        first = at + 1;
      }
      depth += one_of(use[at], {'[', '{'}) ? 1 : one_of(use[at], {']', '}'}) ? -1 : 0;
    }
    bad_input("the {:.40} encoding lacks its closing }}>", name_);
  }

  std::string_view name() const { return name_; }
  std::optional<std::string_view> find(std::string_view key) const {
    const auto found = std::ranges::find(
        fields_, key, [](std::string_view field) { return field.substr(0, field.find('=')); });
    return found == fields_.end()
               ? std::nullopt
               : std::optional(found->substr(std::min(found->size(), key.size() + 1)));
  }
  std::string_view text(std::string_view key) const {
    const std::optional<std::string_view> value = find(key);
    if (!value) bad_input("the {} encoding lacks its {}", name_, key);
    return *value;
  }
  Encoding parent() const { return {whole_, text("parent")}; }

  std::vector<int> numbers(std::string_view key) const {
    std::vector<int> all;
    for (std::string_view rest = text(key); !rest.empty();) {
      if (one_of(rest[0], {'[', ']', ','})) {
        rest.remove_prefix(1);
        continue;
      }
      const auto [end, error] = std::from_chars(rest.begin(), rest.end(), all.emplace_back());
      if (error != std::errc{} || all.back() < 0 || all.back() > CuteLayout::kMaxSize)
        bad_input("{} has '{:.20}' where a number belongs", key, rest);
      rest.remove_prefix(end - rest.begin());
    }
    return all;
  }
  int power_of_two(std::string_view key) const { return sizes(key, 1).col; }
  /// Reads a list of `rank` powers of two as (rows, columns). Rank 1 is a single row.
  Cell sizes(std::string_view key, std::size_t rank) const {
    const std::vector<int> all = numbers(key);
    if (all.size() != rank ||
        !std::ranges::all_of(all, [](u32 size) { return std::has_single_bit(size); }))
      bad_input("{} must be {} power{} of two", key, rank, rank == 1 ? "" : "s");
    return {rank == 1 ? 1 : all[0], all.back()};
  }
  /// Whether the column index varies fastest.
  bool is_row_major(std::size_t rank) const {
    const std::vector<int> order = numbers("order");
    if (order.size() != rank) bad_input("order must list {} dimensions", rank);
    return rank == 1 || order[0] == 1;
  }

 private:
  std::string_view whole_;
  std::string_view name_;
  std::vector<std::string_view> fields_;
};

struct Bases {
  std::vector<Cell> values, lanes, warps;
  Cell covered{1, 1};

  /// Adds bits that make the covered tile `times` as high and as wide.
  void grow(std::vector<Cell>& bits, Cell times, bool columns_first) {
    for (const bool columns : {columns_first, !columns_first}) {
      int& extent = columns ? covered.col : covered.row;
      for (int left = columns ? times.col : times.row; left > 1; left /= 2, extent *= 2) {
        if (extent > CuteLayout::kMaxSize)
          bad_input("the layout is larger than {}", CuteLayout::kMaxSize);
        bits.push_back(columns ? right(extent) : down(extent));
      }
    }
  }

  /// Fits the layout to `shape`. A larger tensor takes more registers; for a smaller one, the
  /// coordinates wrap, so that elements are replicated.
  void fit(Cell shape, bool columns_first) {
    grow(values, {shape.row / covered.row, shape.col / covered.col}, columns_first);
    for (std::vector<Cell>* bits : {&values, &lanes, &warps}) {
      for (Cell& basis : *bits) basis = {basis.row % shape.row, basis.col % shape.col};
    }
    covered = shape;
  }
};

bool is_hopper_mma(const Encoding& mma) {
  const std::vector<int> version = mma.numbers("versionMajor");
  if (mma.name() != "nvidia_mma" || version.size() != 1 || !one_of(version[0], {2, 3}))
    unsupported("of MMA encodings, only nvidia_mma with versionMajor 2 or 3 is read");
  return version[0] == 3;
}

Bases blocked(const Encoding& encoding, std::size_t rank, std::optional<Cell> shape) {
  Bases bases;
  const bool columns_first = encoding.is_row_major(rank);
  bases.grow(bases.values, encoding.sizes("sizePerThread", rank), columns_first);
  bases.grow(bases.lanes, encoding.sizes("threadsPerWarp", rank), columns_first);
  bases.grow(bases.warps, encoding.sizes("warpsPerCTA", rank), columns_first);
  bases.fit(shape.value_or(bases.covered), columns_first);
  return bases;
}

/// The tile of one mma fragment: each thread has `width` adjacent elements along k, and four lanes
/// are adjacent along k. Further registers repeat the tile `more` times.
Bases quad_tile(int width, bool k_is_down, Cell more) {
  Bases bases;
  bases.grow(bases.values, k_is_down ? Cell{width, 1} : Cell{1, width}, true);
  bases.grow(bases.lanes, k_is_down ? Cell{4, 8} : Cell{8, 4}, !k_is_down);
  bases.grow(bases.values, more, false);
  return bases;
}

Bases accumulator(const Encoding& mma, std::optional<Cell> shape) {
  const bool is_hopper = is_hopper_mma(mma);
  const std::vector<int> instruction = mma.numbers("instrShape");
  if (instruction.size() < 2 || !std::has_single_bit(static_cast<u32>(instruction[1])))
    bad_input("instrShape's N must be a power of two");
  Bases bases = quad_tile(2, false, {2, instruction[1] / 8});
  bases.grow(bases.warps, mma.sizes("warpsPerCTA", 2), !is_hopper);
  bases.fit(shape.value_or(bases.covered), true);
  return bases;
}

Bases dot_operand(const Encoding& encoding, std::optional<Cell> shape) {
  const Encoding mma = encoding.parent();
  if (mma.name() != "nvidia_mma") unsupported("only a dot_op whose parent is nvidia_mma is read");
  const bool is_b = encoding.text("opIdx") == "1";
  const Cell warps = mma.sizes("warpsPerCTA", 2);
  Bases bases = quad_tile(encoding.power_of_two("kWidth"), is_b, {2, is_b ? 1 : 2});
  for (const bool columns : {!is_hopper_mma(mma), is_hopper_mma(mma)}) {
    if (columns == is_b) {
      bases.grow(bases.warps, columns ? Cell{1, warps.col} : Cell{warps.row, 1}, true);
    } else {
      bases.warps.resize(bases.warps.size() +
                         std::countr_zero(static_cast<u32>(columns ? warps.col : warps.row)));
    }
  }
  bases.fit(shape.value_or(bases.covered), !is_b);
  return bases;
}

Bases linear(const Encoding& encoding, std::optional<Cell> shape) {
  const std::string_view lanes = encoding.text("lane");
  const auto rank =
      static_cast<std::size_t>(std::ranges::count(lanes.substr(0, lanes.find(']')), ',')) + 1;
  if (rank > 2) unsupported("only layouts of one or two dimensions are read");
  Bases bases;
  for (const auto& [key, bits] :
       {std::pair("register", &bases.values), std::pair("lane", &bases.lanes),
        std::pair("warp", &bases.warps)}) {
    const std::vector<int> numbers = encoding.numbers(key);
    if (numbers.size() % rank != 0) bad_input("each vector of {} must have {} numbers", key, rank);
    for (std::size_t i = 0; i < numbers.size(); i += rank) {
      const Cell basis =
          bits->emplace_back(Cell{rank == 1 ? 0 : numbers[i], numbers[i + rank - 1]});
      while (bases.covered.row <= basis.row) bases.covered.row *= 2;
      while (bases.covered.col <= basis.col) bases.covered.col *= 2;
    }
  }
  bases.fit(shape.value_or(bases.covered), true);
  return bases;
}

Chart chart_of_bases(std::string_view name, const Bases& bases) {
  const std::size_t bits = bases.values.size() + bases.lanes.size() + bases.warps.size();
  if (bits > 22 || s64{bases.covered.row} * bases.covered.col > CuteLayout::kMaxSize)
    bad_input("the layout is larger than {}", CuteLayout::kMaxSize);
  if (bases.lanes.size() != 5) bad_input("a warp has 32 lanes, not {}", 1 << bases.lanes.size());
  Chart chart{"tile",
              fmt::format("tile: {} x {} in registers, in Triton's {} encoding", bases.covered.row,
                          bases.covered.col, name),
              bases.covered,
              {"lane", "value"},
              2};
  if (!bases.warps.empty()) chart.keys.emplace_back("warp");
  std::vector<Cell> all = bases.values;
  for (const std::vector<Cell>* more : {&bases.lanes, &bases.warps})
    all.insert(all.end(), more->begin(), more->end());
  for (int place = 0; place < 1 << bits; ++place) {
    Cell cell;
    for (std::size_t bit = 0; bit < bits; ++bit) {
      if ((place >> bit & 1) != 0) cell = {cell.row ^ all[bit].row, cell.col ^ all[bit].col};
    }
    const int thread = place >> bases.values.size();
    chart.owners.push_back(
        {{thread % kWarpSize, place - (thread << bases.values.size()), thread / kWarpSize}, cell});
  }
  return chart;
}

/// The layout of TMA boxes that are each as wide as the swizzle, ordered down the rows first.
Chart nvmma_shared(const Encoding& encoding, std::optional<Cell> shape) {
  constexpr int kMaxBox = 256;
  if (encoding.text("swizzlingByteWidth") == "0" || encoding.find("fp4Padded") == "true")
    unsupported("nvmma_shared is read only with a swizzle, and without fp4Padded");
  const int span = encoding.power_of_two("swizzlingByteWidth");
  const int bits = encoding.power_of_two("elementBitWidth");
  if (span < 32 || span > 128 || bits > 64)
    bad_input("swizzlingByteWidth must be 32, 64 or 128, and elementBitWidth at most 64");
  const bool transposed = encoding.find("transposed") == "true";
  const int along = 8 * span / bits;
  const Cell least = transposed ? Cell{along, 8} : Cell{8, along};
  const Cell extent = shape.value_or(least);
  if (extent.row < least.row || extent.col < least.col)
    bad_input("with this swizzle, a tile is at least {} x {}", least.row, least.col);
  const Cell box = transposed ? Cell{along, std::min(extent.col, kMaxBox)}
                              : Cell{std::min(extent.row, kMaxBox), along};
  return chart_of_blocks("in Triton's nvmma_shared encoding", extent, bits, box, !transposed,
                         {static_cast<u32>(span)});
}

Chart swizzled_shared(const Encoding& encoding, std::size_t rank, std::optional<Cell> shape,
                      int bits) {
  if (!shape) bad_input("a swizzled_shared encoding needs a shape");
  const bool by_rows = encoding.is_row_major(rank);
  const int length = by_rows ? shape->col : shape->row;
  const s64 vector = encoding.power_of_two("vec");
  const int per_phase = encoding.power_of_two("perPhase");
  const int phases = encoding.power_of_two("maxPhase");
  return chart_in_memory(
      "in Triton's swizzled_shared encoding", *shape, bits, [&](int row, int col) {
        const int line = by_rows ? row : col;
        return (s64{line} * length +
                ((by_rows ? col : row) ^ line / per_phase % phases * vector % length)) *
               bits;
      });
}

}  // namespace

Chart triton_chart(const WrittenLayout& layout) {
  std::string text = layout.text;
  std::erase_if(text, [](char c) { return one_of(c, {' ', '\t', '\r', '\n'}); });
  std::optional<Cell> shape = layout.shape;
  int bits = layout.bits.value_or(16);
  std::size_t use = text.rfind("=#");
  while (use != kNowhere && use >= 6 && text.compare(use - 6, 6, "parent") == 0)
    use = text.rfind("=#", use - 1);
  use = use == kNowhere ? text.find('#') : use + 1;
  if (const std::size_t type = std::min(text.find("tensor<"), text.find("memdesc<"));
      type != kNowhere) {
    const std::size_t first = text.find('<', type) + 1;
    use = text.find(",#", first) + 1;
    const std::vector<std::string_view> parts =
        split(std::string_view(text).substr(first, use - 1 - first), 'x');
    if (use == 0 || parts.size() < 2)
      bad_input("'{:.60}' is not like tensor<64x64xf16, #blocked>", text.substr(type));
    // A leading dimension of a memdesc counts its stages.
    shape = Cell{1, 1};
    for (const std::string_view part : std::span(parts).first(parts.size() - 1)) {
      shape->row = std::exchange(shape->col, 0);
      std::from_chars(part.begin(), part.end(), shape->col);
    }
    bits = parts.back().starts_with("!tt.ptr") ? 64 : bits_of_type(parts.back());
  }
  if (shape &&
      (shape->row <= 0 || shape->col <= 0 || !std::has_single_bit(static_cast<u32>(shape->row)) ||
       !std::has_single_bit(static_cast<u32>(shape->col))))
    bad_input("Triton's shapes are powers of two, and {} x {} is not", shape->row, shape->col);

  const Encoding encoding(text, std::string_view(text).substr(use));
  const auto spans_ctas = [&](std::string_view key, int alone) {
    return encoding.find(key) &&
           std::ranges::any_of(encoding.numbers(key), [&](int number) { return number != alone; });
  };
  if (spans_ctas("CTAsPerCGA", 1) || spans_ctas("CGALayout", 0) || spans_ctas("block", 0))
    unsupported("an encoding that spans several CTAs is not read");
  const std::size_t rank = encoding.find("order") ? encoding.numbers("order").size() : 2;
  if (!one_of(rank, {1, 2})) unsupported("only layouts of one or two dimensions are read");
  const std::string_view name = encoding.name();
  if (name == "blocked") return chart_of_bases(name, blocked(encoding, rank, shape));
  if (name == "nvidia_mma") return chart_of_bases(name, accumulator(encoding, shape));
  if (name == "dot_op") return chart_of_bases(name, dot_operand(encoding, shape));
  if (name == "linear") return chart_of_bases(name, linear(encoding, shape));
  if (name == "nvmma_shared") return nvmma_shared(encoding, shape);
  if (name == "swizzled_shared") return swizzled_shared(encoding, rank, shape, bits);
  unsupported(
      "the encoding {:.40} is not read; blocked, nvidia_mma, dot_op, linear, nvmma_shared and "
      "swizzled_shared are",
      name);
}

}  // namespace tcsim::ref
