#include "gpu/channel.h"

#include <poll.h>
#include <sys/socket.h>

#include <algorithm>
#include <cerrno>

namespace tcsim::gpu {
namespace {

/// Repeats a system call until it has moved all of `bytes`.
template <class Byte, class Move>
void move_all(std::span<Byte> bytes, Move move) {
  while (!bytes.empty()) {
    const ssize_t count = move(bytes.data(), bytes.size());
    if (count < 0 && errno == EINTR) continue;
    if (count <= 0) throw Channel::Closed();
    bytes = bytes.subspan(count);
  }
}

}  // namespace

void Channel::write(std::span<const std::byte> bytes) const {
  move_all(bytes, [&](const void* data, std::size_t size) {
    return ::send(socket_, data, size, MSG_NOSIGNAL);
  });
}

void Channel::read(std::span<std::byte> bytes) const {
  move_all(bytes, [&](void* data, std::size_t size) { return recv(socket_, data, size, 0); });
}

std::size_t Channel::read_length() const {
  std::size_t length = 0;
  read(std::as_writable_bytes(std::span(&length, 1)));
  return length;
}

void Channel::send(std::span<const std::byte> bytes) const {
  const std::size_t length = bytes.size();
  write(std::as_bytes(std::span(&length, 1)));
  write(bytes);
}

std::string Channel::receive() const {
  std::string text(read_length(), '\0');
  read(std::as_writable_bytes(std::span(text)));
  return text;
}

void Channel::send(const Array& array) const {
  std::vector<std::size_t> header = array.shape();
  header.insert(header.begin(), {static_cast<std::size_t>(array.dtype().kind), array.dtype().size});
  send(std::as_bytes(std::span(header)));
  write(array.bytes());
}

Array Channel::receive_array() const {
  std::vector<std::size_t> header(read_length() / sizeof(std::size_t));
  read(std::as_writable_bytes(std::span(header)));
  Array array({static_cast<char>(header.at(0)), header.at(1)}, {header.begin() + 2, header.end()});
  read(array.bytes());
  return array;
}

void Channel::await(std::chrono::duration<double> limit) const {
  pollfd watched{socket_, POLLIN, 0};
  const int milliseconds = static_cast<int>(std::min(limit.count() * 1000, 2e9));
  int ready = 0;
  do {
    ready = poll(&watched, 1, milliseconds);
  } while (ready < 0 && errno == EINTR);
  if (ready == 0) throw TimedOut();
}

}  // namespace tcsim::gpu
