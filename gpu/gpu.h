// The interface to a real GPU that the rest of gpu/ uses. Tests implement it with the simulator.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "tcsim/launch.h"

namespace tcsim::gpu {

/// There is no driver, or no card.
class NoGpu : public UnsupportedError {
 public:
  using UnsupportedError::UnsupportedError;
};

/// Why a launch is left to the card alone, though nothing is wrong with it.
class Skipped : public UnsupportedError {
 public:
  using UnsupportedError::UnsupportedError;
};

/// The kernel faulted or hung on the card. The next launch is not affected.
class KernelFailed : public Error {
 public:
  using Error::Error;
};

/// The latest chip of the card's generation that is not newer than the card.
Arch arch_of_card(int major, int minor);

struct Card {
  Arch arch = Arch::sm_90a;
  std::string name;
  std::string driver;
  std::string toolkit;  ///< The CUDA version of the driver's compiler, which assembles the PTX.

  std::map<std::string, std::string> origin() const {
    return {{"kind", "silicon"}, {"device", name}, {"driver", driver}, {"toolkit", toolkit}};
  }
};

class Gpu {
 public:
  virtual ~Gpu() = default;
  virtual const Card& card() const = 0;
  /// Every buffer's contents after the launch, in the launch's order.
  virtual std::vector<Array> run(const Launch& launch) = 0;
};

}  // namespace tcsim::gpu
