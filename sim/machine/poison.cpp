#include "sim/machine/poison.h"

#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include <cmath>

namespace tcsim::sim {
namespace {

constexpr u64 kWordBytes = sizeof kPoisonWord;

/// Maps one tile of poison again and again over `pages`. Returns how many bytes it covered, which
/// is fewer than all if the process has run out of file descriptors or mappings.
u64 map_poison(std::span<std::byte> pages) {
  // The tile's size balances the time to fill it against the number of mappings.
  const u64 tile = std::bit_ceil(static_cast<u64>(256 * std::sqrt(pages.size())));
  // Writing past `ulimit -f` would raise SIGXFSZ.
  if (rlimit most{}; getrlimit(RLIMIT_FSIZE, &most) != 0 || most.rlim_cur < tile) return 0;
  const std::vector<u32> words(16 << 10, kPoisonWord);
  const int file = memfd_create("tcsim-poison", MFD_CLOEXEC);
  u64 filled = 0;
  while (filled < tile && write(file, words.data(), kWordBytes * words.size()) > 0)
    filled = lseek(file, 0, SEEK_CUR);
  u64 done = 0;
  for (; filled == tile && done < pages.size(); done += tile) {
    if (mmap(&pages[done], std::min(tile, pages.size() - done), PROT_READ | PROT_WRITE,
             MAP_PRIVATE | MAP_FIXED | MAP_NORESERVE, file, 0) == MAP_FAILED)
      break;
  }
  close(file);
  return done;
}

bool is_on_host(const Allocation& allocation) { return allocation.address < kHostEnd; }

}  // namespace

void fill_with_poison(std::span<std::byte> pages) {
  constexpr u64 kLeastMappedBytes = 1 << 20;
  const u64 mapped = pages.size() < kLeastMappedBytes ? 0 : map_poison(pages);
  // An incomplete last word lies within the padding of the allocation.
  if (mapped < pages.size())
    std::fill_n(reinterpret_cast<u32*>(&pages[mapped]), ceil_div(pages.size() - mapped, kWordBytes),
                kPoisonWord);
}

bool host_has_written(const Allocation& allocation, u64 offset, u64 count) {
  if (!is_on_host(allocation)) return false;
  // An incomplete last word counts as written: so few bytes could equal the poison by chance.
  const u64 end = std::min(offset + count, allocation.bytes.size() / kWordBytes * kWordBytes);
  for (u64 at = offset / kWordBytes * kWordBytes; at < end; at += kWordBytes) {
    if (std::memcmp(&allocation.bytes[at], &kPoisonWord, kWordBytes) == 0) return false;
  }
  return true;
}

std::optional<std::pair<u64, u64>> find_unwritten(const Allocation& allocation, u64 offset,
                                                  u64 count) {
  if (!allocation.initialized) return std::nullopt;
  const ByteSet& written = *allocation.initialized;
  const u64 end = offset + count;
  const auto next_word = [&](u64 at) { return std::min(end, (at / kWordBytes + 1) * kWordBytes); };
  std::optional<u64> first = written.find(offset, count, false);
  while (first && host_has_written(allocation, *first, 1)) {
    u64 next = next_word(*first);
    while (next < end && host_has_written(allocation, next, 1)) next = next_word(next);
    first = written.find(next, end - next, false);
  }
  if (!first) return std::nullopt;
  u64 last = is_on_host(allocation) ? next_word(*first) : end;
  // The test of `written` keeps a search for many short runs from rescanning the same poison.
  while (last < end && !written.contains(last - 1, 1) && !host_has_written(allocation, last, 1))
    last = next_word(last);
  return {{*first, written.find(*first, last - *first).value_or(last) - *first}};
}

}  // namespace tcsim::sim
