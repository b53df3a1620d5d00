// Checks a tiling: coverage, K steps and store widths, and then its copy.
#include <fmt/format.h>

#include <map>
#include <set>

#include "base/ranges.h"
#include "ref/chart/copy_audit.h"

namespace tcsim::ref {
namespace {

using enum Verdict::Level;

class Auditor {
 public:
  Auditor(const Tiling& tiling, const TilingRequest& request)
      : tiling_(tiling), request_(request), chart_(tiling.chart()) {}

  std::vector<Verdict> run() && {
    check_threads();
    const bool in_range = check_range();
    check_coverage();
    for (const int axis : tiling_.axes()) check_permutation(axis);
    const bool is_factor = tiling_.operand() <= Operand::b;
    if (!request_.instruction.empty()) {
      check_copy_steps();
      if (tiling_.atoms(2) > 1) check_partial_sums();
      if (in_range && !is_factor) check_stores();
    }
    if (in_range && (!request_.copy.empty() || (is_factor && !request_.instruction.empty())))
      std::ranges::move(audit_copy(tiling_, request_), std::back_inserter(verdicts_));
    return std::move(verdicts_);
  }

 private:
  template <class... Args>
  void say(Verdict::Level level, std::string_view topic, fmt::format_string<Args...> format,
           Args&&... args) {
    verdicts_.push_back({level, topic, fmt::format(format, std::forward<Args>(args)...)});
  }

  void check_threads() {
    if (std::set(tiling_.threads().begin(), tiling_.threads().end()).size() !=
        tiling_.threads().size())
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

  const Tiling& tiling_;
  const TilingRequest& request_;
  Chart chart_;
  std::vector<Verdict> verdicts_;
};

}  // namespace

std::vector<Verdict> audit(const Tiling& tiling, const TilingRequest& request) {
  return Auditor(tiling, request).run();
}

}  // namespace tcsim::ref
