// The bytes of global memory that a launch or a copy touched, for finding races between them.
#pragma once

#include <functional>
#include <map>

#include "sim/machine/byte_set.h"

namespace tcsim::sim {

/// Two accesses to one byte can race unless both are reads, or both are coherent: strong, and with
/// a scope that holds every thread that can reach the memory.
enum class AccessClass : u8 { read, write, coherent_read, coherent_write };
constexpr std::array kAccessClasses{AccessClass::read, AccessClass::write,
                                    AccessClass::coherent_read, AccessClass::coherent_write};

constexpr bool is_write(AccessClass use) {
  return use == AccessClass::write || use == AccessClass::coherent_write;
}
constexpr bool is_coherent(AccessClass use) {
  return use == AccessClass::coherent_read || use == AccessClass::coherent_write;
}
constexpr bool can_race(AccessClass a, AccessClass b) {
  return (is_write(a) || is_write(b)) && !(is_coherent(a) && is_coherent(b));
}

class AllocationFootprint {
 public:
  struct Conflict {
    u64 offset;
    AccessClass use;
  };

  explicit AllocationFootprint(u64 size)
      : sets_{ByteSet(size), ByteSet(size), ByteSet(size), ByteSet(size)} {}

  u64 size() const { return sets_[0].size(); }

  ByteSet& operator[](AccessClass use) { return sets_[static_cast<int>(use)]; }
  const ByteSet& operator[](AccessClass use) const { return sets_[static_cast<int>(use)]; }

  bool is_written(u64 offset, u64 count) const {
    return (*this)[AccessClass::write].contains(offset, count) ||
           (*this)[AccessClass::coherent_write].contains(offset, count);
  }
  /// A byte of the range that this footprint touched in a way that can race with `use`.
  std::optional<Conflict> find_conflict(AccessClass use, u64 offset, u64 count) const {
    for (const AccessClass other : kAccessClasses) {
      if (!can_race(use, other) || (*this)[other].is_empty()) continue;
      if (const auto byte = (*this)[other].find(offset, count)) return Conflict{*byte, other};
    }
    return std::nullopt;
  }

 private:
  std::array<ByteSet, kAccessClasses.size()> sets_;
};

struct Footprint {
  std::map<u64, AllocationFootprint> allocations;  ///< By address.
  /// The plain accesses that no release of their cluster followed, so that no flag covers them.
  std::map<u64, AllocationFootprint> unreleased{};
  bool has_released = false;      ///< Whether a strong write made a release of .gpu scope or wider.
  bool has_system_write = false;  ///< Whether a strong write had .sys scope.
};

class RunningWork;

/// How a launch is ordered with the rest of a program's work.
struct LaunchOrder {
  RunningWork* work = nullptr;  ///< The launch as sim/check/work_history.h knows it.
  /// Set for a launch that runs at the same time as another. It is never undone and run again, so
  /// its checks are slower, and they leave out reads of memory that was never written.
  bool runs_once = false;
  /// Called while every cluster waits for global memory to change, with whether any has done work
  /// since the last call. It lets other work run, and returns whether that may have changed memory.
  /// That needs `runs_once`; any other launch can only be stopped, by throwing LaunchUndone.
  std::function<bool(bool has_progressed)> make_way{};
  /// Set by a checked run that has `runs_once`. Returns the accesses since the last call.
  std::function<Footprint()> end_turn{};
  Footprint footprint{};  ///< Filled in by a checked run. With `runs_once`, only its last turn.
};

/// Thrown to abandon a checked launch, which leaves memory as it was before the launch.
struct LaunchUndone {};

}  // namespace tcsim::sim
