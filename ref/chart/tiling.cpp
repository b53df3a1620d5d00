#include "ref/chart/tiling.h"

#include "ref/chart/spellings.h"

namespace tcsim::ref {
namespace {

constexpr int kMaxThreads = 1024;

/// Splits "32x32x16", "32,32,16" or "(_32,(2,16):(1,8),_)" into its M, N and K parts.
std::vector<std::string> parts_of(std::string text) {
  std::erase(text, ' ');
  int depth = 0;
  std::size_t closed = 0;
  while (closed < text.size() &&
         (depth += contains(std::string_view("(<["), text[closed])   ? 1
                   : contains(std::string_view(")>]"), text[closed]) ? -1
                                                                     : 0) > 0)
    ++closed;
  if (closed != 0 && closed + 1 == text.size()) text = text.substr(1, closed - 1);
  std::vector<std::string> parts(text.empty() ? 0 : 1);
  depth = 0;
  for (const char c : text) {
    depth += one_of(c, {'(', '<'}) ? 1 : one_of(c, {')', '>'}) ? -1 : 0;
    depth == 0 && one_of(c, {',', 'x'}) ? void(parts.emplace_back()) : parts.back().push_back(c);
  }
  if (parts.size() > 3) bad_input("'{:.80}' has more than M, N and K", text);
  return parts;
}

}  // namespace

Tiling::Tiling(const TilingRequest& request, Operand operand)
    : operand_(operand),
      axes_(operand == Operand::a   ? std::array{0, 2}
            : operand == Operand::b ? std::array{1, 2}
                                    : std::array{0, 1}),
      atoms_(CuteLayout::parse(request.atoms.empty() ? "1" : request.atoms)) {
  if (atoms_.rank() > 3) bad_input("the atom layout has more than M, N and K");
  take_atom(request);
  if (s64{atom_.size(0)} * atoms_.size() > kMaxThreads)
    bad_input("the tiling has more than {} threads", kMaxThreads);
  take_tile(request);
  if (s64{atom_.size()} * atoms_.size() * steps(axes_[0]) * steps(axes_[1]) >
          CuteLayout::kMaxSize ||
      s64{block(axes_[0])} * block(axes_[1]) > CuteLayout::kMaxSize) {
    bad_input("the tiling has more than {} values", CuteLayout::kMaxSize);
  }
  const int lanes = atom_.size(0);
  for (int index = 0; index < lanes * atoms_.size(); ++index) {
    const int lane = index % lanes;
    const int atom = atoms_(index / lanes);
    threads_.push_back(on_quadpairs_ ? lane % 4 + lane / 4 * 16 + atom % 4 * 4 + atom / 4 * 32
                                     : lane + lanes * atom);
  }
}

void Tiling::take_atom(const TilingRequest& request) {
  if (!request.instruction.empty()) {
    const Form form = find_form(request.instruction, request.arch);
    if (const auto* copy = std::get_if<TmemTransfer>(&form);
        copy != nullptr && operand_ > Operand::b) {
      const Fragment held = copy->fragment();
      name_ = spelling(form);
      shape_ = {held.extent().row, held.extent().col, 1};
      bits_ = held.element_bits;
      atom_ = thread_value_layout(held, shape_[0]);
      return;
    }
    const auto* v = std::get_if<Variant>(&form);
    if (v == nullptr || v->unit == Unit::tcgen05 ||
        (v->unit == Unit::wgmma && operand_ == Operand::b)) {
      bad_input("threads do not hold this operand of {}; `tcsim layout` shows where it is",
                spelling(form));
    }
    name_ = spelling(*v);
    shape_ = {v->shape.m, v->shape.n, operand_ == Operand::a ? v->stored_k() : v->shape.k};
    on_quadpairs_ = v->is_quadpair();
    Fragment held = fragment(*v, request.arch, operand_);
    if (operand_ == Operand::b) held = held.transposed();
    bits_ = held.element_bits;
    // The atom of a quadpair instruction has eight threads: lane bits 2 and 3 number the atoms.
    atom_ = thread_value_layout(held, shape_.at(axes_[0]), on_quadpairs_ ? 0b10011 : 0b11111);
  } else if (const auto sizes = parts_of(request.block); !request.tv.empty() && sizes.size() == 2) {
    for (std::size_t i = 0; i < 2; ++i) shape_.at(axes_.at(i)) = CuteLayout::parse(sizes[i]).size();
  } else {
    bad_input("name an instruction, or give a thread-value layout and a block of two sizes");
  }
  if (request.tv.empty()) return;
  if (!request.instruction.empty()) replaced_ = atom_;
  atom_ = CuteLayout::parse(request.tv);
  if (atom_.rank() != 2) bad_input("a thread-value layout has two modes, not {}", atom_.rank());
}

void Tiling::take_tile(const TilingRequest& request) {
  const std::vector<std::string> tile = parts_of(request.tile);
  const std::vector<std::string> block = parts_of(request.instruction.empty() ? "" : request.block);
  for (std::size_t axis = 0; axis < 3; ++axis) {
    const int covered = shape_.at(axis) * atoms(static_cast<int>(axis));
    const bool given = axis < tile.size() && tile[axis] != "_";
    tile_.push_back(CuteLayout::parse(given ? tile[axis] : std::to_string(covered)));
    block_.at(axis) = axis < block.size() ? CuteLayout::parse(block[axis]).size()
                                          : std::max(covered, tile_[axis].size());
    order_.push_back(tile_[axis].repeated_to(block_.at(axis)));
  }
}

Cell Tiling::element(std::size_t index, int value) const {
  const int lanes = atom_.size(0);
  const auto atom = static_cast<int>(index) / lanes;
  const int offset = atom_(static_cast<int>(index) % lanes + lanes * (value % atom_values()));
  const int repeat = value / atom_values();
  const std::array place{atom % atoms(0), atom / atoms(0) % atoms(1), atom / atoms(0) / atoms(1)};
  const auto along = [&](int axis, int within, int step) {
    const int logical = within + shape_.at(axis) * (place.at(axis) + atoms(axis) * step);
    return logical < order_[axis].size() ? order_[axis](logical) : logical;
  };
  const int rows = shape_.at(axes_[0]);
  return {along(axes_[0], offset % rows, repeat % steps(axes_[0])),
          along(axes_[1], offset / rows, repeat / steps(axes_[0]))};
}

Chart Tiling::chart() const {
  const auto oriented = [&](Cell cell) {
    return operand_ == Operand::b ? Cell{cell.col, cell.row} : cell;
  };
  Chart chart{{"ABCD"[static_cast<int>(operand_)]},
              "",
              oriented({block(axes_[0]), block(axes_[1])}),
              {"thread", "value"},
              2};
  chart.title = fmt::format("{} of {} x {} x {} atoms of {}, {} x {}", chart.name, atoms(0),
                            atoms(1), atoms(2), name_, chart.extent.row, chart.extent.col);
  for (std::size_t index = 0; index < threads_.size(); ++index) {
    for (int value = 0, count = values(); value < count; ++value)
      chart.owners.push_back({{threads_[index], value}, oriented(element(index, value))});
  }
  std::ranges::stable_sort(chart.owners, {}, [](const Chart::Owner& o) { return o.keys[0]; });
  if (on_quadpairs_)
    chart.notes.emplace_back(
        "Quadpair q is lanes 4q..4q+3 and 4q+16..4q+19. They cannot talk, so each holds its own "
        "copy of what it needs.");
  return chart;
}

}  // namespace tcsim::ref
