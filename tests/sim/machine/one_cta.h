// A CTA of two warpgroups that has not started, so that a test can drive its parts directly.
#pragma once

#include <gtest/gtest.h>

#include "sim/isa/build_program.h"
#include "sim/machine/cluster.h"
#include "sim/machine/statics.h"

namespace tcsim::sim {

class OneCta : public testing::Test {
 protected:
  Warp& warp(int index) { return cluster_.warp_of(cta(), index); }
  Actor actor(int index, LaneMask lanes = kAllLanes) { return warp(index).actor(lanes); }
  Cta& cta() { return cluster_.ctas()[0]; }
  Cluster& cluster() { return cluster_; }

  /// The rule that stops the launch in `body`, or "".
  template <class Body>
  static std::string fault_of(Body body) try {
    body();
    return "";
  } catch (const Fault& fault) {
    return fault.finding.rule;
  }

 private:
  const ptx::Module module_ =
      ptx::parse(".version 8.0 .target sm_90a .address_size 64 .entry k() { ret; }", "k.ptx");
  GlobalMemory memory_;
  Statics statics_{module_, memory_};
  std::unique_ptr<const Program> program_ =
      build_program(statics_.addresses(), *module_.find_function("k"), Arch::sm_90a);
  RunOptions options_;
  Grid grid_{{*program_, {.block = {256, 1, 1}, .registers = 128}, {}, memory_}, options_, {}};
  Cluster cluster_{grid_, 0};
};

}  // namespace tcsim::sim
