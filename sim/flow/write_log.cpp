#include "sim/flow/write_log.h"

#include <algorithm>

namespace tcsim::sim::flow {

void WriteLog::add(u64 address, u64 bytes, Writer writer) {
  for (const u64 end = address + bytes; address < end; address += 16 - address % 16, ++count_) {
    const u64 mask = low_bits(static_cast<int>(std::min<u64>(end - address, 16))) << address % 16;
    chunks_[address / 16].push_back({writer, static_cast<u16>(mask)});
  }
}

std::optional<Writer> WriteLog::writer_of(u64 address, u32 time) const {
  if (address / 16 != last_chunk_) {
    const auto found = chunks_.find(address / 16);
    if (found == chunks_.end()) return std::nullopt;
    last_chunk_ = found->first;
    last_writes_ = &found->second;
  }
  auto write = std::ranges::partition_point(
      *last_writes_, [&](const Write& each) { return each.writer.time < time; });
  while (write != last_writes_->begin()) {
    if (((--write)->bytes >> address % 16 & 1) != 0) return write->writer;
  }
  return std::nullopt;
}

}  // namespace tcsim::sim::flow
