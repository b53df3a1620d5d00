#include "apps/cuda/edge_guard.h"

#include "sim/machine/poison.h"

namespace tcsim::cuda {
namespace {

std::span<std::byte> bytes_of(const EdgeGuard::Run& run) {
  return {std::bit_cast<std::byte*>(run.address), run.bytes};
}

std::vector<std::byte> copy_of(const EdgeGuard::Run& run) {
  return {bytes_of(run).begin(), bytes_of(run).end()};
}

}  // namespace

void EdgeGuard::remove_if(const std::function<bool(const Run&)>& is_over) {
  std::erase_if(runs_, [&](const auto& entry) { return is_over(entry.first); });
}

// Runs may overlap, so each step is taken for all of them before the next.
void EdgeGuard::raise() {
  if (std::exchange(is_up_, true)) return;
  for (auto& [run, contents] : runs_) contents.real = copy_of(run);
  for (const auto& [run, contents] : runs_) {
    for (u64 at = 0; run.is_written && at < run.bytes; ++at)
      bytes_of(run)[at] = static_cast<std::byte>(sim::kPoisonWord >> (run.address + at) % 4 * 8);
  }
  for (auto& [run, contents] : runs_) contents.shown = copy_of(run);
}

std::optional<u64> EdgeGuard::lower() {
  if (!std::exchange(is_up_, false)) return std::nullopt;
  std::optional<u64> changed;
  for (auto& [run, contents] : runs_) {
    const auto at = std::ranges::mismatch(contents.shown, bytes_of(run)).in1;
    if (at == contents.shown.end()) continue;
    changed = changed.value_or(run.address + (at - contents.shown.begin()));
    contents.real.clear();  // The memory may have been freed and put to another use.
  }
  for (const auto& [run, contents] : runs_) {
    if (run.is_written) std::ranges::copy(contents.real, bytes_of(run).begin());
  }
  return changed;
}

}  // namespace tcsim::cuda
