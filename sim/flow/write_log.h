// Every write to some memory in order, so that a value can be followed back from any time.
#pragma once

#include <optional>
#include <unordered_map>
#include <vector>

#include "base/base.h"

namespace tcsim::sim::flow {

/// Identifies a write by its time, which never decreases, and by the piece of the access.
struct Writer {
  u32 time = 0;
  u32 piece = 0;
};

class WriteLog {
 public:
  void add(u64 address, u64 bytes, Writer writer);
  /// The last write to a byte before `time`.
  std::optional<Writer> writer_of(u64 address, u32 time) const;
  /// Roughly how much host memory the log takes.
  u64 host_bytes() const { return 2 * sizeof(Write) * count_; }

 private:
  struct Write {
    Writer writer;
    u16 bytes;  ///< A bit for each byte of the chunk that was written.
  };

  std::unordered_map<u64, std::vector<Write>> chunks_;  ///< Keyed by address / 16.
  u64 count_ = 0;
  // Searches mostly go to the same chunk as the previous one.
  mutable u64 last_chunk_ = ~u64{0};
  mutable const std::vector<Write>* last_writes_ = nullptr;
};

}  // namespace tcsim::sim::flow
