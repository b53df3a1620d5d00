// Streams, events and captured graphs. Work runs as it is submitted, which is one of the orders
// that every correct program allows.
#pragma once

#include <chrono>
#include <functional>
#include <optional>
#include <vector>

#include "apps/cuda/handles.h"

namespace tcsim::cuda {

using Work = std::function<void()>;

struct Graph {
  std::vector<Work> work;
};

struct Stream {
  unsigned flags = 0;
  int priority = 0;
  /// The capture that it is part of. The stream that began it is the owner.
  std::weak_ptr<Graph> capture{};
  std::shared_ptr<Graph> owned{};
};

struct Event {
  unsigned flags = 0;
  std::optional<std::chrono::steady_clock::time_point> time{};
  std::weak_ptr<Graph> capture{};
};

class Streams {
 public:
  Stream* create(unsigned flags, int priority);
  void destroy(const void* stream) { streams_.destroy(stream); }
  Stream& operator[](const void* stream);

  void submit(const void* stream, Work work);
  void synchronize(const void* stream);
  void record(const void* event, const void* stream);
  void wait(const void* stream, const void* event);
  /// In milliseconds of the host's time.
  float elapsed(const void* start, const void* end) const;

  void begin_capture(const void* stream);
  Graph* end_capture(const void* stream);
  bool is_capturing(const void* stream) { return !(*this)[stream].capture.expired(); }

  Handles<Event> events;
  Handles<Graph> graphs;

 private:
  Handles<Stream> streams_;
  Stream legacy_;
  Stream per_thread_;
};

constexpr int kGreatestPriority = -5;

}  // namespace tcsim::cuda
