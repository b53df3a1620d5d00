#include "sim/check/journal.h"

#include <algorithm>
#include <cstring>

namespace tcsim::sim {
namespace {

Journal::Page copy_of(std::span<std::byte> place, bool scratch) {
  const std::size_t period = std::min(sizeof(u32), place.size());
  const bool repeats = std::memcmp(place.data(), place.data() + period, place.size() - period) == 0;
  return {place, scratch, {place.begin(), repeats ? place.begin() + period : place.end()}};
}

void put_back(const Journal::Page& page) {
  std::ranges::copy(page.contents, page.place.begin());
  for (std::size_t done = page.contents.size(); done < page.place.size(); done *= 2)
    std::copy_n(page.place.begin(), std::min(done, page.place.size() - done), &page.place[done]);
}

}  // namespace

void Journal::Recorder::keep_page(u64 page) {
  const std::lock_guard lock(journal_.mutex_);
  const std::span<std::byte> rest = allocation_.bytes.subspan(page * kBytes);
  const auto [entry, added] =
      journal_.first_.pages.try_emplace(allocation_.address + page * kBytes);
  if (added)
    entry->second = copy_of(rest.first(std::min<u64>(rest.size(), kBytes)), allocation_.scratch);
  is_kept_[page] = true;
}

Journal::State Journal::current() const {
  State state{{}, memory_.heap};
  for (const auto& [address, page] : first_.pages)
    state.pages[address] = copy_of(page.place, page.scratch);
  return state;
}

/// A page that only a later run wrote to had its first contents in `state`.
const Journal::Page& Journal::page_in(const State& state, u64 address) const {
  return (state.pages.contains(address) ? state : first_).pages.at(address);
}

void Journal::restore(const State& state) {
  memory_.heap = state.heap;
  for (const auto& entry : first_.pages) put_back(page_in(state, entry.first));
}

std::byte Journal::first_byte(u64 address) const {
  const auto& [start, page] = *std::prev(first_.pages.upper_bound(address));
  return page.contents[(address - start) % page.contents.size()];
}

void Journal::for_each_change(const State& state,
                              const std::function<void(u64, u64)>& visit) const {
  for (const auto& entry : first_.pages) {
    const Page& page = page_in(state, entry.first);
    if (page.scratch || page.contents == copy_of(page.place, false).contents) continue;
    for (u64 first = 0, at = 0; at <= page.place.size(); ++at) {
      if (at < page.place.size() && page.place[at] != page.contents[at % page.contents.size()])
        continue;
      if (at > first) visit(entry.first + first, at - first);
      first = at + 1;
    }
  }
}

bool Journal::equals(const State& state) const {
  return std::all_of(first_.pages.begin(), first_.pages.end(), [&](const auto& entry) {
    const Page& page = page_in(state, entry.first);
    return page.scratch || page.contents == copy_of(page.place, false).contents;
  });
}

}  // namespace tcsim::sim
