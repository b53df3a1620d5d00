// The registers that setmaxnreg moves between the warps of a CTA.
//
// A CTA owns only what it was launched with: ptxas's count for each thread, rounded up to 8. Three
// warpgroups that start with 168 have 504 between them, and not the 512 that the register file has.
// setmaxnreg.dec gives registers to the pool, and setmaxnreg.inc waits until the pool has enough.
#pragma once

#include "sim/machine/warpgroup_log.h"

namespace tcsim::sim {

/// One CTA's pool. The phase counts the times that registers were given back.
class RegisterPool final : public Waitable {
 public:
  /// A setmaxnreg.
  struct Request {
    Actor actor;
    bool increases = false;
    u32 count = 0;
  };

  /// Returns false if the warp has to wait and try again.
  bool resize(const Request& request);
  /// Call when a warp exits.
  void retire(const Warp& warp);
  /// The message for a CTA that stands still while `warp` waits for registers.
  std::string describe_shortage(const Warp& warp) const;
  std::string describe() const override;

 private:
  struct Holder {
    u32 registers = 0;  ///< For each thread of the warp.
    std::optional<Request> waiting{};
  };

  bool start(const Actor& actor);
  void check_warpgroup(const Request& request);
  u32 spare(std::size_t warp) const;

  u32 initial_ = 0;  ///< 0 until the first request, and if the count is unknown.
  std::vector<Holder> warps_;
  WarpgroupLog log_;
};

}  // namespace tcsim::sim
