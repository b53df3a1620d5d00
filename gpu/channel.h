// Messages between tcsim and its GPU worker, over a socket: each is a length and that many bytes.
#pragma once

#include <chrono>
#include <span>
#include <string>

#include "tcsim/types.h"

namespace tcsim::gpu {

class Channel {
 public:
  struct Closed : std::exception {};
  struct TimedOut : std::exception {};

  explicit Channel(int socket) : socket_(socket) {}

  void send(std::span<const std::byte> bytes) const;
  void send(std::string_view text) const { send(std::as_bytes(std::span(text))); }
  void send(const Array& array) const;

  std::string receive() const;
  Array receive_array() const;
  /// Throws TimedOut if no message begins within `limit`.
  void await(std::chrono::duration<double> limit) const;

 private:
  void write(std::span<const std::byte> bytes) const;
  void read(std::span<std::byte> bytes) const;
  std::size_t read_length() const;

  int socket_;
};

}  // namespace tcsim::gpu
