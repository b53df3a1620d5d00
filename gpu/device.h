// The machine's card, behind a worker process: a kernel that faults or hangs costs that process
// alone, and the next launch starts another.
#pragma once

#include <sys/types.h>

#include <chrono>
#include <filesystem>

#include "gpu/gpu.h"

namespace tcsim::gpu {

/// The argument that makes a program call serve().
constexpr std::string_view kWorkerCommand = "gpu-worker";

/// The worker's side: runs the launches that come on standard input, until that closes.
void serve();

struct DeviceOptions {
  std::filesystem::path worker = "/proc/self/exe";
  std::chrono::duration<double> timeout{20};  ///< For one kernel.
};

class Device final : public Gpu {
 public:
  /// Throws NoGpu if there is none.
  explicit Device(DeviceOptions options);
  ~Device() override;
  Device(const Device&) = delete;
  Device& operator=(const Device&) = delete;

  const Card& card() const override { return card_; }
  std::vector<Array> run(const Launch& launch) override;

 private:
  void start();
  void stop();
  /// Throws what the worker threw, unless its next message says that all is well.
  void await_success(std::chrono::duration<double> limit);

  DeviceOptions options_;
  Card card_;
  pid_t process_ = 0;
  int socket_ = -1;
};

}  // namespace tcsim::gpu
