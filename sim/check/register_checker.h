// Finds instructions that use the registers of a wgmma in flight.
#pragma once

#include <set>

#include "sim/check/async_order.h"

namespace tcsim::sim {

class RegisterChecker {
 public:
  RegisterChecker(Cluster& cluster, HappensBefore& order, AsyncOrder& async)
      : cluster_(cluster), order_(order), async_(async) {}

  void on_registers(const RegisterEvent& event);
  void on_fence(const Warp& warp) { fenced_.insert(&warp); }

 private:
  struct Owner {
    Epoch epoch;
    u32 op = 0;
    u32 accumulates = 0;  ///< Not a bool, so that writing an Owner is one vector store.
  };

  void report(const Actor& actor, Slot slot, const Owner& owner, AccessKind kind);

  Cluster& cluster_;
  HappensBefore& order_;
  AsyncOrder& async_;
  std::vector<std::vector<Owner>> owners_;  ///< By warp and slot.
  std::vector<Epoch> newest_;               ///< By warp, its last wgmma. They complete in order.
  std::set<const Warp*> fenced_;
};

}  // namespace tcsim::sim
