// The socket that the injection library connects to, from each process of a program.
#pragma once

#include <filesystem>
#include <functional>
#include <thread>

#include "gpu/live/remote.h"

namespace tcsim::gpu::live {

class Server {
 public:
  /// Calls `serve` on a new thread for each process. `serve` may end by throwing Channel::Closed.
  Server(const std::filesystem::path& socket, std::function<void(const Remote&)> serve);
  Server(const Server&) = delete;
  Server& operator=(const Server&) = delete;
  /// Hangs up on processes that are still there, and waits for the threads.
  ~Server();

 private:
  void accept_all();

  std::function<void(const Remote&)> serve_;
  int socket_;
  std::thread acceptor_;
  std::vector<std::pair<int, std::thread>> connections_;
};

}  // namespace tcsim::gpu::live
