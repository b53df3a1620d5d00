// Vector clocks, with a time for each of several happens-before relations.
//
// A component counts the steps of a warp, the operations of one of its asynchronous units, or the
// phases of an mbarrier. The lanes of a warp share their components. A clock that knows more of
// some lanes than of the others has an extra entry for them, so a converged warp costs one entry
// (as in BARRACUDA, Eizenberg et al., PLDI 2017).
#pragma once

#include <span>
#include <vector>

#include "sim/machine/program.h"

namespace tcsim::sim {

/// A happens-before relation. An access must be ordered in its memory's view; the weaker views tell
/// what is missing when it is not.
enum class View : u8 {
  executed,     ///< Any communication, even relaxed.
  unscoped,     ///< Release and acquire, whatever their scopes.
  in_practice,  ///< The ISA's order, and what else every chip keeps in order.
  shared,       ///< The ISA's causality order for shared memory.
  global,       ///< The ISA's causality order for global memory.
  // As `unscoped`, with a proxy fence on the way.
  async_shared,
  async_global,
  tensor_map,
};
constexpr std::size_t kViews = 8;

constexpr bool needs_proxy_fence(View view) {
  return one_of(view, {View::async_shared, View::async_global, View::tensor_map});
}

/// A time in each view. As a mask, it selects the views whose bits are all set.
struct Times {
  std::array<u32, kViews> values{};

  static constexpr Times mask(std::initializer_list<View> views) {
    Times times;
    for (const View view : views) times[view] = ~u32{0};
    return times;
  }

  constexpr u32& operator[](View view) { return values[static_cast<std::size_t>(view)]; }
  constexpr u32 operator[](View view) const { return values[static_cast<std::size_t>(view)]; }
  bool operator==(const Times&) const = default;

  constexpr Times operator&(const Times& other) const {
    Times result;
    for (std::size_t i = 0; i < kViews; ++i) result.values[i] = values[i] & other.values[i];
    return result;
  }
  /// For a mask: `time` in each of the mask's views, and 0 in the others.
  constexpr Times at(u32 time) const {
    Times result;
    for (std::size_t i = 0; i < kViews; ++i) result.values[i] = values[i] & time;
    return result;
  }
  void raise(const Times& other) {
    for (std::size_t i = 0; i < kViews; ++i) values[i] = std::max(values[i], other.values[i]);
  }
  void lower(const Times& other) {
    for (std::size_t i = 0; i < kViews; ++i) values[i] = std::min(values[i], other.values[i]);
  }
  bool covers(const Times& other) const {
    u32 behind = 0;
    for (std::size_t i = 0; i < kViews; ++i) behind |= values[i] < other.values[i] ? 1 : 0;
    return behind == 0;
  }
};

/// The views that each kind of edge carries.
namespace carried {
using enum View;
constexpr Times kRelaxed = Times::mask({executed});
constexpr Times kUnscoped =
    Times::mask({executed, unscoped, async_shared, async_global, tensor_map});
constexpr Times kInPractice =
    Times::mask({executed, unscoped, in_practice, async_shared, async_global, tensor_map});
constexpr Times kSharedOnly = Times::mask({executed, unscoped, shared, async_shared});
constexpr Times kAll = Times::mask(
    {executed, unscoped, in_practice, shared, global, async_shared, async_global, tensor_map});
constexpr Times kAllButExecuted =
    Times::mask({unscoped, in_practice, shared, global, async_shared, async_global, tensor_map});
/// For a fresh event, which no proxy fence has followed.
constexpr Times kUnfenced = Times::mask({executed, unscoped, in_practice, shared, global});
}  // namespace carried

/// A moment, from 1 up, on one component.
struct Epoch {
  u32 component = 0;
  u32 time = 0;
  bool operator==(const Epoch&) const = default;
};

class VectorClock {
 public:
  bool is_empty() const { return times_.empty() && partial_.empty(); }
  void clear() {
    times_.clear();
    partial_.clear();
  }
  bool operator==(const VectorClock&) const = default;
  std::size_t partial_entries() const { return partial_.size(); }
  std::size_t bytes() const {
    return times_.size() * sizeof(Times) + partial_.size() * sizeof(PartialEntry);
  }

  /// The times up to which all lanes of a component happen before this clock.
  const Times& operator[](u32 component) const {
    static constexpr Times kNothing;
    return component < times_.size() ? times_[component] : kNothing;
  }
  /// The lanes whose events up to `epoch` happen before this clock.
  LaneMask lanes_covered(Epoch epoch, View view) const;
  bool covers_any_lane(Epoch epoch, View view) const { return lanes_covered(epoch, view) != 0; }

  /// Calls `visit(epoch, lanes)` for lanes whose events up to the epoch happen before this clock. A
  /// component may come several times.
  template <class Visit>
  void for_each_covered(View view, Visit visit) const {
    for (u32 component = 0; component < times_.size(); ++component) {
      if (const u32 time = times_[component][view]) visit(Epoch{component, time}, kAllLanes);
    }
    for (const PartialEntry& entry : partial_) {
      if (const u32 time = entry.times[view]) visit(Epoch{entry.component, time}, entry.lanes);
    }
  }

  void raise(u32 component, const Times& times, LaneMask lanes = kAllLanes);
  void raise(Epoch epoch, const Times& views = carried::kUnfenced) {
    raise(epoch.component, views.at(epoch.time));
  }
  void merge(const VectorClock& other, const Times& views = carried::kAll);
  /// Applies a proxy fence: whatever is ordered in the `unscoped` view becomes ordered in `views`
  /// too.
  void fence(const Times& views);

 private:
  struct PartialEntry {
    u32 component;
    LaneMask lanes;
    Times times;
    bool operator==(const PartialEntry&) const = default;
  };

  using Entries = std::vector<PartialEntry>;

  Times& times_of(u32 component);
  /// Where in `partial_` a component's entries are, or would be.
  std::ptrdiff_t first_entry_of(u32 component) const;
  /// `entries` are all of one component, and `first` is its first_entry_of().
  [[gnu::always_inline]] void raise_lanes(std::ptrdiff_t first,
                                          std::span<const PartialEntry> entries,
                                          const Times& views);
  /// Takes the entries of one component. Moves what all lanes have to `times_`, and joins equal
  /// ones.
  [[gnu::always_inline]] void regroup(Entries::iterator first, Entries::iterator end);

  std::vector<Times> times_;
  Entries partial_;  ///< In order of component. No two share a lane.
};

/// Keeps the latest epoch of each component.
inline void add_epoch(std::vector<Epoch>& epochs, Epoch epoch) {
  const auto known = std::ranges::find(epochs, epoch.component, &Epoch::component);
  if (known == epochs.end()) return epochs.push_back(epoch);
  known->time = std::max(known->time, epoch.time);
}

}  // namespace tcsim::sim
