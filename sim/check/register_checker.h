// The registers of a wgmma in flight.
#pragma once

#include "sim/check/order.h"

namespace tcsim::sim {

class RegisterChecker {
 public:
  RegisterChecker(Cluster& cluster, Order& order)
      : cluster_(cluster), order_(order), owners_(cluster.warps().size()) {}

  void on_registers(const RegisterEvent& event);
  void on_fence(const Warp& warp) { fenced_[order_.index_of(warp)] = true; }

 private:
  struct Owner {
    Stamp stamp;
    const Op* op = nullptr;
    bool accumulates = false;
  };

  void report(const Actor& actor, Slot slot, const Owner& owner, AccessKind kind);

  Cluster& cluster_;
  Order& order_;
  std::vector<std::vector<Owner>> owners_;
  std::vector<bool> fenced_ = std::vector<bool>(owners_.size());  ///< By warp and slot.
};

}  // namespace tcsim::sim
