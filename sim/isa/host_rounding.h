// Directed rounding by the host's own rounding modes.
#pragma once

#include <cfenv>

#include "ref/number/real.h"
#include "sim/isa/lanewise.h"

namespace tcsim::sim {

/// A scope guard that changes this thread's rounding mode from nearest.
///
/// Compilers move arithmetic as if the mode never changed, but they move no load or store across
/// the guard. So the arithmetic must read its operands from registers of the warp within the scope,
/// and write its results to such registers or to the object at `results`.
class HostRounding {
 public:
  explicit HostRounding(ref::Rounding rounding, const void* results = nullptr)
      : is_directed_(rounding != ref::Rounding::nearest_even), results_(results) {
    if (is_directed_) set(rounding);
    asm volatile("" ::: "memory");
  }
  ~HostRounding() {
    asm volatile("" ::"r"(results_) : "memory");
    if (is_directed_) set(ref::Rounding::nearest_even);
  }
  HostRounding(const HostRounding&) = delete;
  HostRounding& operator=(const HostRounding&) = delete;

 private:
  static void set(ref::Rounding rounding) {
    const auto index = static_cast<std::size_t>(rounding);
#ifdef __x86_64__
    // fesetround is slow, since it sets the x87 unit too. These values of MXCSR also raise the
    // exception flags, since some processors stall when an instruction is the first to raise one.
    static constexpr std::array<u32, 4> kModes{0x1fbf, 0x7fbf, 0x3fbf, 0x5fbf};
    asm volatile("ldmxcsr %0" ::"m"(kModes[index]) : "memory");
#else
    std::fesetround(std::array{FE_TONEAREST, FE_TOWARDZERO, FE_DOWNWARD, FE_UPWARD}[index]);
#endif
  }

  bool is_directed_;
  const void* results_;
};

template <class Step>
struct Rounded {
  template <class Unit>
  void operator()(Unit unit, const Op& op, Warp& warp, LaneMask lanes) const {
    const HostRounding mode(rounding);
    step(unit, op, warp, lanes);
  }

  ref::Rounding rounding;
  [[no_unique_address]] Step step;
};

/// map_slots() for a function whose float operations all round as `rounding` says.
template <class Result, class... Sources, class Function>
void map_rounded(Body& d, ref::Rounding rounding, Slot result,
                 std::array<Slot, sizeof...(Sources)> sources, Function function) {
  emit_on_registers(d, result, sources,
                    Rounded<Map<Function, Result, Sources...>>{rounding, {function}});
}

}  // namespace tcsim::sim
