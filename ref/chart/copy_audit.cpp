#include "ref/chart/copy_audit.h"

#include <fmt/format.h>

#include <map>
#include <set>

#include "ref/chart/spellings.h"
#include "ref/layout/banks.h"

namespace tcsim::ref {
namespace {

/// The element offsets of eight rows that an ldmatrix or an stmatrix accesses at once.
using Rows = std::array<int, 8>;

/// The index in Tiling::threads() of each thread.
std::map<int, std::size_t> indices_of(const Tiling& tiling) {
  std::map<int, std::size_t> all;
  for (std::size_t index = 0; index < tiling.threads().size(); ++index)
    all[tiling.threads()[index]] = index;
  return all;
}

std::string element_name(const Tiling& tiling, Cell cell) {
  if (tiling.operand() == Operand::b) std::swap(cell.row, cell.col);
  return fmt::format("{}[{},{}]", "ABCD"[static_cast<int>(tiling.operand())], cell.row, cell.col);
}

/// An ldmatrix or an stmatrix between a tiling's registers and a tile in shared memory. Each lane
/// gives the address of one row, so the copy fits if each row's elements are adjacent in the tile.
class SharedCopy {
 public:
  SharedCopy(const Tiling& tiling, const TilingRequest& request, const MatrixMove& move)
      : tiling_(tiling),
        request_(request),
        copy_(move.fragment),
        // Accumulators are converted to the width of the copy's elements.
        bits_(tiling.operand() <= Operand::b ? tiling.element_bits() : copy_.element_bits),
        per_row_(128 / bits_),
        index_of_(indices_of(tiling)),
        shared_(shared_layout()) {}

  /// Returns why the copy does not fit, or nothing if it does.
  std::optional<std::string> find_misfit() {
    const int each = 32 * copy_.words();
    if (tiling_.values() * bits_ % each != 0) {
      return fmt::format(
          "it moves {} bits for each thread, which holds {}; take a narrower copy or a "
          "larger tile",
          each, tiling_.values() * bits_);
    }
    if (const CuteSwizzle given = swizzle(); given.bits != 0 && 1 << given.base < per_row_)
      return fmt::format("{} reorders the elements within a row of 16 bytes", to_string(given));
    std::optional<std::string> misfit = place_all_rows(0);
    // The order of a thread's registers is free, which matters if a matrix fills two of them.
    for (int bit = 1; misfit && tiling_.values() * bits_ % (64 << bit) == 0; ++bit) {
      if (!place_all_rows(bit)) misfit.reset();
    }
    return misfit;
  }

  /// Call this once the copy is known to fit.
  Verdict banks() const {
    const CuteSwizzle given = swizzle();
    const int ways = conflict(rows_, given);
    const std::string under = given.bits != 0           ? "under " + to_string(given)
                              : request_.shared.empty() ? "with no swizzle"
                                                        : "in this layout";
    if (ways == 1) return {Verdict::Level::ok, "banks", "conflict-free " + under};
    return {Verdict::Level::note, "banks",
            fmt::format("a {}-way conflict {}; {}", ways, under, remedy(rows_))};
  }

 private:
  /// Takes the registers with bit 0 of their numbers exchanged for another bit.
  std::optional<std::string> place_all_rows(int exchanged_bit) {
    rows_.clear();
    for (int warp = 0; warp <= index_of_.rbegin()->first / kWarpSize; ++warp) {
      for (int first = 0; first < tiling_.values() * bits_; first += 32 * copy_.words()) {
        if (auto misfit = place_rows(warp, first, exchanged_bit)) return misfit;
      }
    }
    return std::nullopt;
  }

  /// Finds the rows of one instruction, which moves each thread's register bits from `first` on.
  std::optional<std::string> place_rows(int warp, int first, int exchanged_bit) {
    std::map<int, std::pair<int, Cell>>
        starts;  // For each row, its first bit and an element of it.
    const int step = std::min(bits_, copy_.element_bits);
    for (int lane = 0; lane < kWarpSize; ++lane) {
      const auto index = index_of_.find(warp * kWarpSize + lane);
      if (index == index_of_.end()) return "the tiling leaves out some lanes of a warp";
      for (int bit = 0; bit < 32 * copy_.words(); bit += step) {
        const Cell place = copy_.cell(lane, bit / copy_.element_bits);
        const int word = (first + bit) / 32;
        const int flipped = (word ^ word >> exchanged_bit) % 2 * (1 | 1 << exchanged_bit);
        const Cell cell = tiling_.element(index->second, ((first + bit) ^ 32 * flipped) / bits_);
        const int start = shared_(cell.row + shared_.size(0) * cell.col) * bits_ +
                          (first + bit) % bits_ - place.col * copy_.element_bits -
                          bit % copy_.element_bits;
        const auto& [known, other] = starts.try_emplace(place.row, start, cell).first->second;
        if (known != start) {
          return fmt::format(
              "{} and {} would be in one row of 16 bytes, but the tile has them {} elements apart",
              element_name(tiling_, other), element_name(tiling_, cell),
              std::abs(shared_(cell.row + shared_.size(0) * cell.col) -
                       shared_(other.row + shared_.size(0) * other.col)));
        }
      }
    }
    for (Rows rows{}; const auto& [row, start] : starts) {
      if (start.first % 128 != 0)
        return fmt::format("the row with {} is not aligned to 16 bytes",
                           element_name(tiling_, start.second));
      rows.at(row % 8) = start.first / bits_;
      if (row % 8 == 7) rows_.insert(rows);
    }
    return std::nullopt;
  }

  CuteLayout shared_layout() const {
    const int lines = tiling_.block(tiling_.axes()[0]);
    const int depth = tiling_.block(tiling_.axes()[1]);
    if (request_.shared.empty())
      return CuteLayout(
          {{{lines, request_.mn_major ? 1 : depth}}, {{depth, request_.mn_major ? lines : 1}}});
    CuteLayout layout = CuteLayout::parse(request_.shared);
    if (layout.size(0) != lines || layout.size(1) != depth)
      bad_input("the shared layout is {} x {}, but the block has {} x {}", layout.size(0),
                layout.size(1), lines, depth);
    return layout;
  }

  /// The requested swizzle. The default for a dense tile is the widest TMA swizzle that fits a row.
  CuteSwizzle swizzle() const {
    if (request_.swizzle == "none" || (request_.swizzle.empty() && !request_.shared.empty()))
      return {};
    if (!request_.swizzle.empty()) return CuteSwizzle::parse(request_.swizzle);
    const auto chunks = static_cast<u32>(
        std::max(1, tiling_.block(tiling_.axes()[request_.mn_major ? 0 : 1]) / per_row_));
    return {std::min(3, std::countr_zero(chunks)), std::countr_zero(static_cast<u32>(per_row_)), 3};
  }

  /// The worst bank conflict under two composed swizzles. Stops at the first worse than `enough`.
  int conflict(const std::set<Rows>& all, CuteSwizzle first, CuteSwizzle second = {},
               int enough = 8) const {
    BankUse use;
    for (auto rows = all.begin(); rows != all.end() && use.worst <= enough; ++rows) {
      std::array<LaneAccess, 8> accesses{};
      for (int lane = 0; lane < 8; ++lane)
        accesses.at(lane) = {lane, static_cast<u32>(second(first(rows->at(lane))) / per_row_ * 16)};
      use += use_of_banks(accesses, 16);
    }
    return use.worst;
  }

  /// Searches for one swizzle, or a composition of two, that removes every conflict.
  std::string remedy(const std::set<Rows>& all) const {
    const int base = std::countr_zero(static_cast<u32>(per_row_));
    std::vector<CuteSwizzle> swizzles{{}};
    for (int bits = 1; bits <= 3; ++bits) {
      for (int first = 0; first + bits <= 3; ++first) {
        for (int shift = 3 - first; shift <= 10; ++shift)
          swizzles.push_back({bits, base + first, shift});
      }
    }
    for (const CuteSwizzle second : swizzles) {
      for (const CuteSwizzle first : swizzles) {
        if (conflict(all, first, second, 1) == 1)
          return fmt::format("{}{} removes it", second.bits == 0 ? "" : to_string(second) + " o ",
                             to_string(first));
      }
    }
    return "no swizzle removes it";
  }

  const Tiling& tiling_;
  const TilingRequest& request_;
  const Fragment& copy_;
  int bits_;
  int per_row_;  ///< The elements in 16 bytes.
  std::map<int, std::size_t> index_of_;
  CuteLayout shared_;
  std::set<Rows> rows_;
};

std::string_view tile_name(const Tiling& tiling, const TilingRequest& request) {
  if (!request.shared.empty()) return "this";
  if (tiling.operand() > Operand::b) return request.mn_major ? "a column-major" : "a row-major";
  return request.mn_major ? "an M- or N-major" : "a K-major";
}

std::vector<Verdict> find_ldmatrix(const Tiling& tiling, const TilingRequest& request) {
  const std::string_view tile = tile_name(tiling, request);
  for (const std::string_view form : {"", ".trans"}) {
    const Form move = find_form(fmt::format("ldmatrix.m8n8.x1{}.b16", form), Arch::sm_90a);
    SharedCopy copy(tiling, request, *std::get<const MatrixMove*>(move));
    if (copy.find_misfit()) continue;
    return {{Verdict::Level::ok, "ldmatrix",
             fmt::format("ldmatrix{} can load it from {} tile", form, tile)},
            copy.banks()};
  }
  return {{Verdict::Level::note, "ldmatrix",
           fmt::format(
               "it cannot load this: {} tile has no 16-byte rows that fill the lanes' registers",
               tile)}};
}

/// TMEM has an element in each cell, and the copy decides which lane gets it. The order of a lane's
/// registers is free.
std::optional<std::string> tmem_misfit(const Tiling& tiling, const Fragment& copy) {
  std::map<std::pair<int, int>, int> lanes;
  for (const auto& [thread, index] : indices_of(tiling)) {
    for (int value = 0; value < tiling.values() && thread < kWarpSize; ++value) {
      const Cell cell = tiling.element(index, value);
      lanes[{cell.row, cell.col}] = thread;
    }
  }
  for (int lane = 0; lane < kWarpSize; ++lane) {
    for (int value = 0; value < copy.values(); ++value) {
      const Cell cell = copy.cell(lane, value);
      const auto owner = lanes.find({cell.row, cell.col});
      if (owner != lanes.end() && owner->second == lane) continue;
      return fmt::format(
          "it has {} in lane {}, and the tiling has it in {}", element_name(tiling, cell), lane,
          owner == lanes.end() ? "no lane of that warp" : fmt::format("lane {}", owner->second));
    }
  }
  return std::nullopt;
}

Verdict verdict_of(const Form& copy, const std::optional<std::string>& misfit,
                   std::string_view fit) {
  if (misfit)
    return {Verdict::Level::problem, "copy",
            fmt::format("{} does not fit: {}", spelling(copy), *misfit)};
  return {Verdict::Level::ok, "copy", fmt::format("{} fits{}", spelling(copy), fit)};
}

}  // namespace

std::vector<Verdict> audit_copy(const Tiling& tiling, const TilingRequest& request) {
  if (request.copy.empty()) return find_ldmatrix(tiling, request);
  const Form form = find_form(request.copy, request.arch);
  if (const auto* transfer = std::get_if<TmemTransfer>(&form))
    return {verdict_of(form, tmem_misfit(tiling, transfer->fragment()), " the threads' fragments")};
  const auto* const* move = std::get_if<const MatrixMove*>(&form);
  if (move == nullptr ||
      !one_of((*move)->kind, {MatrixMove::Kind::ldmatrix, MatrixMove::Kind::stmatrix}))
    bad_input("the copy must be an ldmatrix, an stmatrix, a tcgen05.ld or a tcgen05.st, not {}",
              spelling(form));
  SharedCopy copy(tiling, request, **move);
  const std::optional<std::string> misfit = copy.find_misfit();
  std::vector all{verdict_of(form, misfit, fmt::format(" {} tile", tile_name(tiling, request)))};
  if (!misfit) all.push_back(copy.banks());
  return all;
}

bool copies_for_tensor_core(const TilingRequest& request) {
  if (request.copy.empty() || request.instruction.empty()) return false;
  const Form form = find_form(request.instruction, request.arch);
  return std::holds_alternative<Variant>(form) && std::get<Variant>(form).unit == Unit::tcgen05;
}

std::vector<Verdict> audit_tensor_core_copy(const TilingRequest& request, Operand operand) {
  const auto variant = std::get<Variant>(find_form(request.instruction, request.arch));
  const Form form = find_form(request.copy, request.arch);
  const auto* transfer = std::get_if<TmemTransfer>(&form);
  if (transfer == nullptr || operand == Operand::b)
    return {verdict_of(form, "a tcgen05.mma has no operand in registers, and only A and D in TMEM",
                       "")};
  const DataPath path(variant);
  const char name = operand == Operand::a ? 'A' : 'D';
  const int columns = operand == Operand::a ? variant.stored_k() * path.a_bits / 32 : path.columns;
  const int lanes = path.half ? 16 : kWarpSize;
  const Cell extent = transfer->fragment().extent();
  std::optional<std::string> misfit;
  if (extent.row > lanes) {
    misfit = fmt::format(
        "with {} rows in a CTA, {} is in only 16 of each warp's 32 TMEM lanes; take a 16-lane "
        "shape",
        path.rows, name);
  } else if (transfer->packed && (operand == Operand::a || info(variant.d).bits != 16)) {
    misfit = fmt::format("it moves only the low half of each cell, and {} fills its cells", name);
  } else if (columns % extent.col != 0) {
    misfit = fmt::format("it moves {} columns, which do not divide the {} that {} has", extent.col,
                         columns, name);
  }
  return {verdict_of(form, misfit,
                     fmt::format(" {}: each warp needs {} along the lanes by {} along the columns",
                                 name, lanes / std::min(lanes, extent.row), columns / extent.col))};
}

}  // namespace tcsim::ref
