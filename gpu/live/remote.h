// A process of the user's program, as tcsim sees it while its injection library holds it at a
// launch.
#pragma once

#include "gpu/channel.h"
#include "gpu/live/protocol.h"

namespace tcsim::gpu::live {

/// Each call throws UnsupportedError if the driver refuses, and Channel::Closed if the process has
/// ended.
class Remote {
 public:
  struct Code {
    std::string ptx;
    std::string cubin;
    std::string caveat;
  };
  /// The names of the driver's errors, or empty.
  struct Result {
    std::string refusal;
    std::string fault;
  };

  explicit Remote(int socket) : channel_(socket) {}

  /// Waits for the next event. Also returns its kernel's name.
  std::pair<Notice, std::string> next() const;
  void resume() const { channel_.send(bytes_of_record(Request{})); }

  Code code(Arch arch) const;
  std::vector<Region> settle() const { return records_in<Region>(ask({Ask::settle})); }
  void read_argument(std::size_t index, std::size_t offset, std::span<std::byte> to) const;
  /// A module variable's place on the card, or nothing if the compiler has removed the variable.
  std::optional<Region> variable(std::string_view name) const;
  /// The allocation that holds an address, if there is one.
  std::optional<Region> allocation(u64 address) const;
  void read(u64 address, std::span<std::byte> to) const;
  Result launch() const;

 private:
  std::string ask(const Request& request) const;

  Channel channel_;
};

}  // namespace tcsim::gpu::live
