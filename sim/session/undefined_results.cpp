#include "sim/session/undefined_results.h"

#include "sim/rules/finding_set.h"

namespace tcsim::sim {

bool UndefinedResults::can_follow(const AllocatedBytes& bytes) const {
  return std::ranges::all_of(bytes, [&](const auto& entry) {
    return entry.first >= kHostEnd && memory_.near(entry.first)->initialized != nullptr;
  });
}

void UndefinedResults::add(const HeldFinding& cause, const AllocatedBytes& bytes) {
  for (const auto& [address, results] : bytes) {
    const std::shared_ptr<ByteSet>& written = memory_.near(address)->initialized;
    results->for_each_run([&](u64 first, u64 count) { written->remove(first, count); });
    Entry& entry = entries_[address][identity_of(cause.finding, cause.kernel)];
    if (entry.written.lock() == written) results->add(*entry.bytes);
    entry = {cause, results, written};
  }
}

std::vector<HeldFinding> UndefinedResults::causes_in(const Allocation& allocation, u64 offset,
                                                     u64 count) const {
  const auto found = entries_.find(allocation.address);
  if (found == entries_.end()) return {};
  std::vector<HeldFinding> causes;
  const u64 end = offset + count;
  for (const auto& [identity, entry] : found->second) {
    if (entry.written.expired()) continue;
    for (u64 at = offset; const auto first = entry.bytes->find(at, end - at);) {
      at = entry.bytes->find(*first, end - *first, false).value_or(end);
      if (allocation.initialized->contains(*first, at - *first)) continue;  // Overwritten since.
      causes.push_back(entry.cause);
      break;
    }
  }
  return causes;
}

}  // namespace tcsim::sim
