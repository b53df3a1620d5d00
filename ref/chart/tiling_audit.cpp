// Checks a tiling: coverage, K steps, store widths, ldmatrix and bank conflicts.
#include <fmt/format.h>

#include <map>
#include <set>

#include "base/ranges.h"
#include "ref/chart/tiling.h"
#include "ref/layout/banks.h"

namespace tcsim::ref {
namespace {

using enum Verdict::Level;

/// The element offsets of the eight rows of one matrix of an ldmatrix.
using Rows = std::array<int, 8>;

class Auditor {
 public:
  Auditor(const Tiling& tiling, const TilingRequest& request)
      : tiling_(tiling),
        request_(request),
        chart_(tiling.chart()),
        per_row_(128 / tiling.element_bits()) {
    for (std::size_t index = 0; index < tiling.threads().size(); ++index)
      index_of_[tiling.threads()[index]] = index;
  }

  std::vector<Verdict> run() && {
    check_threads();
    const bool in_range = check_range();
    check_coverage();
    for (const int axis : tiling_.axes()) check_permutation(axis);
    if (request_.instruction.empty()) return std::move(verdicts_);
    check_copy_steps();
    if (tiling_.atoms(2) > 1) check_partial_sums();
    if (in_range) tiling_.operand() <= Operand::b ? check_ldmatrix() : check_stores();
    return std::move(verdicts_);
  }

 private:
  template <class... Args>
  void say(Verdict::Level level, std::string_view topic, fmt::format_string<Args...> format,
           Args&&... args) {
    verdicts_.push_back({level, topic, fmt::format(format, std::forward<Args>(args)...)});
  }

  void check_threads() {
    if (index_of_.size() != tiling_.threads().size())
      say(problem, "threads", "the atom layout gives one thread to several atoms");
    const auto& own = tiling_.replaced();
    for (int index = 0; own && index < std::max(own->size(), tiling_.atom().size()); ++index) {
      if (index < std::min(own->size(), tiling_.atom().size()) &&
          (*own)(index) == tiling_.atom()(index))
        continue;
      return say(problem, "atom",
                 "it is not the instruction's layout, first at thread {}, value {}",
                 index % own->size(0), index / own->size(0));
    }
  }

  bool check_range() {
    const auto outside = [&](const Chart::Owner& owner) { return !chart_.holds(owner.cell); };
    const auto first = std::find_if(chart_.owners.begin(), chart_.owners.end(), outside);
    if (first == chart_.owners.end()) return true;
    say(problem, "range", "{} values lie outside the {} x {} block; {} is {}[{},{}]",
        std::count_if(first, chart_.owners.end(), outside), chart_.extent.row, chart_.extent.col,
        chart_.describe(*first), chart_.name, first->cell.row, first->cell.col);
    return false;
  }

  void check_coverage() {
    const auto owners = chart_.by_element();
    std::map<std::string, std::vector<int>> rows_lacking;  // Keyed by the columns with no owner.
    std::set<std::size_t> counts;
    std::size_t owned = owners.size();
    for (int row = 0; row < chart_.extent.row; ++row) {
      std::vector<int> cols;
      for (int col = 0; col < chart_.extent.col; ++col) {
        const std::size_t count = owners[row * chart_.extent.col + col].size();
        count == 0 ? cols.push_back(col) : void(counts.insert(count));
      }
      owned -= cols.size();
      if (!cols.empty()) rows_lacking[describe_ranges(cols, cols.size())].push_back(row);
    }
    std::string rest;
    for (const auto& [cols, rows] : rows_lacking)
      rest +=
          fmt::format("; none in rows {}, columns {}", describe_ranges(rows, rows.size()), cols);
    if (!rest.empty())
      return say(problem, "coverage", "{} of {} elements have an owner{}", owned, owners.size(),
                 rest);
    if (counts.size() > 1)
      return say(problem, "coverage", "elements have from {} to {} owners", *counts.begin(),
                 *counts.rbegin());
    say(ok, "coverage", "each element has {} owner{}; {}[0,0] is in {}", *counts.begin(),
        *counts.begin() == 1 ? "" : "s", chart_.name, threads_of(owners[0]));
  }

  static std::string threads_of(const std::vector<const Chart::Owner*>& owners) {
    std::vector<int> threads;
    threads.reserve(owners.size());
    for (const Chart::Owner* owner : owners) threads.push_back(owner->keys[0]);
    return fmt::format("thread{} {}", threads.size() == 1 ? "" : "s", describe_ranges(threads));
  }

  void check_permutation(int axis) {
    const CuteLayout& tile = tiling_.tile(axis);
    if (tile.is_permutation()) return;
    say(note, "permutation",
        "{}'s is no permutation of 0..{}: it reaches {}. A tiled copy takes one tile as its unit, "
        "so make_tiled_copy_{} breaks",
        "MNK"[axis], tile.size() - 1, tile(tile.size() - 1), "ABA"[axis]);
  }

  void check_copy_steps() {
    const int mmas = tiling_.steps(2);
    const int copies = ceil_div(tiling_.block(2), tiling_.tile(2).size());
    say(mmas == copies ? ok : problem, "steps", "{} MMA step{} along K and {} copy step{}{}", mmas,
        mmas == 1 ? "" : "s", copies, copies == 1 ? "" : "s",
        mmas == copies ? ""
        : copies == 1  ? ": prefetching step k+1 is not valid. That mode of the copy has stride 0, "
                         "so no address goes out of range"
                       : ": one index cannot serve for both");
  }

  void check_partial_sums() {
    TilingRequest of_sums = request_;
    of_sums.tv.clear();
    const Chart sums = Tiling(of_sums, Operand::c).chart();
    say(note, "partial sums",
        "K is split {} ways, so each element of C must be summed over its owners; C[0,0] is in {}",
        tiling_.atoms(2), threads_of(sums.by_element()[0]));
  }

  /// Finds the widest stores with which threads can write a row-major C without shuffles.
  void check_stores() {
    const auto owners = chart_.by_element();
    const int cols = chart_.extent.col;
    const auto is_whole = [&](int run) {
      for (int at = 0; at < std::ssize(owners); ++at) {
        if (owners[at].empty() || owners[at][0]->keys[0] != owners[at - at % run][0]->keys[0])
          return false;
      }
      return true;
    };
    int run = 1;
    while (cols % (2 * run) == 0 && is_whole(2 * run)) run *= 2;
    const int owned = run * tiling_.element_bits() / 8;
    const int store = std::min(owned, 16);
    int lanes = 1;
    const auto thread_at = [&](int piece) {
      return piece * run >= cols || owners[static_cast<std::size_t>(piece) * run].empty()
                 ? -1
                 : owners[static_cast<std::size_t>(piece) * run][0]->keys[0];
    };
    while (owned == store && thread_at(lanes) > thread_at(lanes - 1) &&
           thread_at(lanes) / kWarpSize == thread_at(0) / kWarpSize)
      ++lanes;
    say(ok, "stores",
        "each thread owns {} consecutive column{}, so {}-byte stores need no shuffle. One store by "
        "a warp writes runs of {} bytes{}",
        run, run == 1 ? "" : "s", store, lanes * store,
        lanes * store < 128 ? "; a whole 128-byte row in one store needs a shuffle" : "");
  }

  CuteLayout shared_layout() const {
    const int lines = tiling_.block(tiling_.axes()[0]);
    const int depth = tiling_.block(2);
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
        std::max(1, tiling_.block(request_.mn_major ? tiling_.axes()[0] : 2) / per_row_));
    return {std::min(3, std::countr_zero(chunks)), std::countr_zero(static_cast<u32>(per_row_)), 3};
  }

  /// The eight rows from which ldmatrix would fill one register of a warp, or nullopt if some row
  /// is not 16 contiguous, aligned bytes.
  std::optional<Rows> rows_of(const CuteLayout& shared, int warp, int first_value,
                              bool transposed) const {
    const int packed = per_row_ / 4;
    Rows rows{};
    for (int i = 0; i < 8 * per_row_; ++i) {
      const int row = i / per_row_;
      const int col = i % per_row_;
      const auto index =
          index_of_.find(warp * kWarpSize + (transposed ? 4 * col + row / 2 : i / packed));
      if (index == index_of_.end()) return std::nullopt;
      const Cell cell =
          tiling_.element(index->second, first_value + (transposed ? row % 2 : i % packed));
      const int offset = shared(cell.row + shared.size(0) * cell.col);
      if (col == 0) rows.at(row) = offset;
      if (offset != rows.at(row) + col || offset % per_row_ != col) return std::nullopt;
    }
    return rows;
  }

  std::optional<std::set<Rows>> all_rows(const CuteLayout& shared, bool transposed) const {
    if (per_row_ < 4 || (transposed && per_row_ != 8) || tiling_.values() % (per_row_ / 4) != 0)
      return std::nullopt;
    std::set<Rows> all;
    for (int warp = 0; warp <= index_of_.rbegin()->first / kWarpSize; ++warp) {
      for (int value = 0; value < tiling_.values(); value += per_row_ / 4) {
        const std::optional<Rows> rows = rows_of(shared, warp, value, transposed);
        if (!rows) return std::nullopt;
        all.insert(*rows);
      }
    }
    return all;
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

  void check_ldmatrix() {
    const CuteLayout shared = shared_layout();
    const CuteSwizzle given = swizzle();
    const std::string_view tile = !request_.shared.empty() ? "this"
                                  : request_.mn_major      ? "an M- or N-major"
                                                           : "a K-major";
    for (const bool transposed : {false, true}) {
      const auto all = given.bits == 0 || 1 << given.base >= per_row_ ? all_rows(shared, transposed)
                                                                      : std::nullopt;
      if (!all) continue;
      say(ok, "ldmatrix", "ldmatrix{} can load it from {} tile", transposed ? ".trans" : "", tile);
      const int ways = conflict(*all, given);
      const std::string under = given.bits != 0           ? "under " + to_string(given)
                                : request_.shared.empty() ? "with no swizzle"
                                                          : "in this layout";
      return ways == 1 ? say(ok, "banks", "conflict-free {}", under)
                       : say(note, "banks", "a {}-way conflict {}; {}", ways, under, remedy(*all));
    }
    say(note, "ldmatrix",
        "it cannot load this: {} tile has no 16-byte rows that fill the lanes' registers", tile);
  }

  const Tiling& tiling_;
  const TilingRequest& request_;
  Chart chart_;
  int per_row_;  ///< The elements in 16 bytes.
  std::map<int, std::size_t> index_of_;
  std::vector<Verdict> verdicts_;
};

}  // namespace

std::vector<Verdict> audit(const Tiling& tiling, const TilingRequest& request) {
  return Auditor(tiling, request).run();
}

}  // namespace tcsim::ref
