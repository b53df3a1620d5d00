// The messages of the Debug Adapter Protocol: JSON, each after a header with its length.
#pragma once

#include <deque>
#include <nlohmann/json.hpp>
#include <optional>

namespace tcsim::debug {

class DapChannel {
 public:
  /// Takes standard input and output for itself. Standard input then reads nothing, and standard
  /// output goes to standard error, so that nothing else can disturb the messages.
  DapChannel();

  /// Waits for a message. Returns nothing at the input's end. Throws InputError.
  std::optional<nlohmann::json> receive();
  /// Whether a request that ends a motion has come, such as `pause`. Does not wait.
  bool has_interrupt();
  /// Gives the message its sequence number.
  void send(nlohmann::json message);

 private:
  /// Reads once, and queues the messages that are then whole.
  void read_more();

  int input_;
  int output_;
  bool has_ended_ = false;
  std::string bytes_;
  std::deque<nlohmann::json> messages_;
  int sent_ = 0;
};

}  // namespace tcsim::debug
