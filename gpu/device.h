// The machine's GPU, driven from a worker process. A kernel that faults or hangs kills only the
// worker, and the next launch starts a new one.
#pragma once

#include <sys/types.h>

#include <chrono>
#include <filesystem>

#include "gpu/gpu.h"

namespace tcsim::gpu {

/// The command-line argument with which Device starts its worker; the program must then call
/// serve().
constexpr std::string_view kWorkerCommand = "gpu-worker";

/// The worker's main loop: runs the launches that arrive on standard input, until it closes.
void serve();

struct DeviceOptions {
  std::filesystem::path worker = "/proc/self/exe";
  std::chrono::duration<double> timeout{20};  ///< The time limit for one kernel.
};

class Device final : public Gpu {
 public:
  /// Starts the worker. Throws NoGpu if the machine has no usable GPU.
  explicit Device(DeviceOptions options);
  ~Device() override;
  Device(const Device&) = delete;
  Device& operator=(const Device&) = delete;

  const Card& card() const override { return card_; }
  std::vector<Array> run(const Launch& launch) override;

 private:
  void start();
  void stop();
  /// Waits for the worker's next status message. If it reports an error, throws that error here.
  void await_success(std::chrono::duration<double> limit);

  DeviceOptions options_;
  Card card_;
  pid_t process_ = 0;
  int socket_ = -1;
};

}  // namespace tcsim::gpu
