// What passes between tcsim and its injection library in a program that runs on a card.
//
// The injection library stops the program at each launch and sends a Notice and the kernel's name.
// It then answers Requests until one lets the program go on. Each answer is an error's text, which
// is empty if there is none, and then the messages that the request names.
#pragma once

#include "base/base.h"
#include "tcsim/launch.h"

namespace tcsim::gpu::live {

/// The environment variables with the paths of tcsim's ledger and socket.
constexpr const char* kLedgerVariable = "TCSIM_INJECTION_LEDGER";
constexpr const char* kSocketVariable = "TCSIM_INJECTION_SOCKET";

enum class Event : u32 {
  launch,
  launch_in_capture,  ///< While a stream is being captured, when nothing may be waited for.
  graph_launch,       ///< Of a graph that cannot be run one kernel at a time.
};

struct Notice {
  Event event = Event::launch;
  u32 image = 0;  ///< The number of the kernel's code image in its process; 0 if unknown.
  int major = 0;
  int minor = 0;
  int multiprocessors = 0;
  Dim3 grid{};
  Dim3 block{};
  Dim3 cluster{};  ///< Zeros if there is none.
  u32 shared_bytes = 0;
  u32 cooperative = 0;
};

enum class Ask : u64 {
  resume,    ///< No answer.
  code,      ///< For the chip `at`: its PTX, its machine code, and any caveat.
  settle,    ///< Waits for all earlier work. Every allocation, as a list of Regions.
  argument,  ///< `bytes` of the argument whose number is `at`; `offset` is its place in the block.
  variable,  ///< Followed by a name. The variable's Region.
  read,      ///< `bytes` from the address `at`.
  allocation,  ///< The Region that holds the address `at`, as the driver knows it.
  launch,      ///< Runs the kernel. The driver's error if it refuses to, and then the kernel's own.
};

struct Request {
  Ask ask = Ask::resume;
  u64 at = 0;
  u64 bytes = 0;
  u64 offset = 0;
};

struct Region {
  u64 address = 0;
  u64 bytes = 0;
};

template <class T>
std::span<const std::byte> bytes_of_record(const T& record) {
  return std::as_bytes(std::span(&record, 1));
}

template <class T>
std::vector<T> records_in(const std::string& message) {
  std::vector<T> records(message.size() / sizeof(T));
  std::copy_n(message.data(), records.size() * sizeof(T), reinterpret_cast<char*>(records.data()));
  return records;
}

}  // namespace tcsim::gpu::live
