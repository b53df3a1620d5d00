// The outcomes of launches that a program repeats, as a benchmark's loop does.
//
// With no atomics and no other work beside it, a launch is a function of its program, geometry and
// parameters, of constant memory, and of the bytes that it reads. The checks record those bytes
// exactly. So if all of them are as they were, the launch would write the same bytes and have the
// same findings. Its accesses still enter the program's history, so later work is checked against
// them.
#pragma once

#include "sim/session/checked_run.h"

namespace tcsim::sim {

class LaunchCache {
 public:
  /// Some bytes of each of several 64-byte words of an allocation, with their values.
  struct Word {
    u64 index;
    u64 bits;
    std::array<std::byte, 64> bytes;
  };
  struct Touched {
    u64 address;
    u64 size;
    std::map<u64, u64> read_only;
    /// By AccessClass: what the launch read, as it was before, and what the launch wrote.
    std::array<std::vector<Word>, kAccessClasses.size()> words{};
  };
  struct Record {
    Report report;
    std::vector<std::byte> constants;
    std::vector<Touched> allocations{};
  };
  /// What is known of the launches that have one program, geometry and set of parameters.
  struct Entry {
    u64 runs = 0;
    std::optional<Record> record;
  };

  /// Null for a launch whose outcome is never reused. Valid until the next call or clear().
  Entry* find(const Dispatch& dispatch, const RunOptions& options);
  /// If the entry has the launch's outcome, gives memory and the launch's order its effects.
  const Report* reuse(const Entry& entry, const Dispatch& dispatch,
                      const UndefinedResults& undefined);
  /// Call after each run of the entry's launch, once its order has its footprint.
  void add(Entry& entry, Replay& replay, const CheckedRun& run, const Report& report);
  void clear();

  u64 reuses() const { return reuses_; }

 private:
  using Key = std::tuple<const Program*, Geometry, std::vector<std::byte>, u64, u64,
                         std::vector<std::string>>;

  std::map<Key, Entry> entries_;
  u64 words_ = 0;  ///< Saved since the last clear().
  u64 reuses_ = 0;
};

}  // namespace tcsim::sim
