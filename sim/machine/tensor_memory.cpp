#include "sim/machine/tensor_memory.h"

#include <fmt/format.h>

#include "sim/machine/cluster.h"

namespace tcsim::sim {
namespace {

constexpr int kUnit = 32;

std::string describe_allocations(const std::vector<TensorMemory::Allocation>& allocations) {
  std::vector<std::string> spans;
  spans.reserve(allocations.size());
  for (const auto& [actor, column, columns, is_exclusive] : allocations)
    spans.push_back(
        fmt::format("{}-{}{}", column, column + columns - 1, is_exclusive ? " (exclusive)" : ""));
  return spans.empty() ? "no columns are allocated"
                       : fmt::format("columns {} are allocated", fmt::join(spans, ", "));
}

}  // namespace

bool TensorMemory::is_allocated(int column) const {
  return std::any_of(allocations_.begin(), allocations_.end(), [&](const Allocation& held) {
    return held.column <= column && column < held.column + held.columns;
  });
}

std::optional<int> TensorMemory::allocate(const Actor& actor, int columns, bool is_exclusive) {
  if (!allocations_.empty() && (is_exclusive || allocations_[0].is_exclusive)) return std::nullopt;
  columns_ = ref::chip(actor.warp->program().arch).tmem_columns();
  for (int first = 0; first + columns <= columns_; first += columns) {
    int end = first;
    while (end < first + columns && !is_allocated(end)) end += kUnit;
    if (end < first + columns) continue;
    if (const int before = std::exchange(last_size_, columns); before < columns) {
      report(actor, "protocol/tmem-allocation-grows",
             fmt::format("the CTA allocates {} columns of TMEM after {}", columns, before));
    }
    cells_.resize(std::size_t{ref::kTmemLanes} * ref::kTmemColumns);
    allocations_.push_back({actor, first, columns, is_exclusive});
    return first;
  }
  return std::nullopt;
}

void TensorMemory::free(const Actor& actor, int column, int columns) {
  const auto held = std::find_if(
      allocations_.begin(), allocations_.end(),
      [&](const Allocation& each) { return each.column == column && each.columns == columns; });
  if (held == allocations_.end()) {
    fault(actor, "protocol/tmem-free",
          fmt::format("TMEM columns {}-{} are freed, but {}", column, column + columns - 1,
                      describe_allocations(allocations_)));
  }
  begin_access(actor, actor.warp->cta().rank, AccessKind::write, {0xff, column, columns}, "");
  allocations_.erase(held);
  ++phase;
}

Array TensorMemory::snapshot() const {
  std::vector<u32> words;
  for (int lane = 0; lane < ref::kTmemLanes; ++lane)
    std::copy_n(&cells_[ref::tmem_index({lane, 0})], columns_, std::back_inserter(words));
  return Array::of(words, {ref::kTmemLanes, static_cast<std::size_t>(columns_)});
}

void TensorMemory::retire(const Warp& warp) const {
  for (const auto& [actor, column, columns, is_exclusive] : allocations_) {
    report(actor, "leak/tmem",
           fmt::format("the CTA exits with {} columns of TMEM still allocated", columns));
  }
  const std::deque<Cta>& ctas = warp.cluster().ctas();
  const u32 other = warp.cta().rank ^ 1;
  if (other >= ctas.size() || ctas[other].live_warps != 0) return;
  const TensorMemory& peer = ctas[other].tmem;
  if (const auto& alone = relinquished ? relinquished : peer.relinquished;
      alone && relinquished_as_pair != peer.relinquished_as_pair) {
    report(*alone, "protocol/pair-relinquish");
  }
}

void TensorMemory::begin_access(const Actor& actor, u32 rank, AccessKind kind, const TmemArea& area,
                                std::string_view name) const {
  const int end = area.column + area.columns;
  for (int column = area.column; column < end; column = (column / kUnit + 1) * kUnit) {
    if (is_allocated(column)) continue;
    fault(actor, "out-of-bounds/tmem",
          fmt::format("{} is in TMEM columns {}-{}{}, but {}", name, area.column, end - 1,
                      rank == actor.warp->cta().rank ? "" : " of the other CTA",
                      describe_allocations(allocations_)));
  }
  Listener* listener = actor.warp->cluster().listener();
  if (listener == nullptr) return;
  std::vector<Range> ranges;
  for_lanes(area.groups, [&](int group) {
    add_range(ranges, {tensor_address(rank, group, area.column), sizeof(u32) * area.columns});
  });
  listener->on_access({actor, kind, Ordering::weak, Proxy::tmem, ranges});
}

std::string TensorMemory::describe() const {
  if (pair_frees.arrivals > pair_frees.departures)
    return "the other CTA of the pair to free TMEM too";
  if (pair_allocations.arrivals > pair_allocations.departures)
    return "the other CTA of the pair to allocate too, or for room in TMEM";
  return "room in TMEM, where " + describe_allocations(allocations_);
}

}  // namespace tcsim::sim
