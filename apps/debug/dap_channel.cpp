#include "apps/debug/dap_channel.h"

#include <fcntl.h>
#include <poll.h>
#include <unistd.h>

#include <charconv>
#include <cstring>

#include "base/json.h"

namespace tcsim::debug {

DapChannel::DapChannel()
    : input_(fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 3)),
      output_(fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 3)) {
  const int nothing = open("/dev/null", O_RDONLY | O_CLOEXEC);
  dup2(nothing, STDIN_FILENO);
  close(nothing);
  dup2(STDERR_FILENO, STDOUT_FILENO);
}

void DapChannel::read_more() {
  constexpr std::string_view kField = "Content-Length: ";
  constexpr std::size_t kMostBytes = 16 << 20;
  std::array<char, 1 << 16> buffer{};
  const ssize_t count = read(input_, buffer.data(), buffer.size());
  has_ended_ = count == 0 || (count < 0 && errno != EINTR);
  bytes_.append(buffer.data(), std::max<ssize_t>(count, 0));
  while (!bytes_.empty()) {
    const std::size_t header = bytes_.find("\r\n\r\n");
    if (header == std::string::npos && !has_ended_ && bytes_.size() < buffer.size()) return;
    const std::size_t field = bytes_.find(kField);
    std::size_t length = 0;
    if (header != std::string::npos && field < header)
      std::from_chars(&bytes_[field + kField.size()], &bytes_[header], length);
    if (length == 0 || length > kMostBytes)
      bad_input("a message of the Debug Adapter Protocol must begin with its Content-Length");
    if (bytes_.size() < header + 4 + length) return;
    messages_.push_back(io::parse_json(std::string_view(bytes_).substr(header + 4, length)));
    if (!messages_.back().is_object() || !messages_.back()["command"].is_string())
      bad_input("a request of the Debug Adapter Protocol must have a command");
    bytes_.erase(0, header + 4 + length);
  }
}

std::optional<nlohmann::json> DapChannel::receive() {
  while (messages_.empty() && !has_ended_) read_more();
  if (messages_.empty()) return std::nullopt;
  nlohmann::json message = std::move(messages_.front());
  messages_.pop_front();
  return message;
}

bool DapChannel::has_interrupt() {
  if (pollfd readable{input_, POLLIN, 0}; !has_ended_ && poll(&readable, 1, 0) > 0) read_more();
  return std::ranges::any_of(messages_, [](const nlohmann::json& message) {
    return one_of(message["command"].get<std::string>(), {"pause", "disconnect", "terminate"});
  });
}

void DapChannel::send(nlohmann::json message) {
  message["seq"] = ++sent_;
  const std::string body = message.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
  const std::string text = fmt::format("Content-Length: {}\r\n\r\n{}", body.size(), body);
  for (std::string_view rest = text; !rest.empty();) {
    const ssize_t written = write(output_, rest.data(), rest.size());
    if (written < 0) bad_input("standard output cannot be written: {}", std::strerror(errno));
    rest.remove_prefix(written);
  }
}

}  // namespace tcsim::debug
