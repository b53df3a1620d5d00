#include "apps/cuda/streams.h"

#include <algorithm>
#include <cstdint>
#include <utility>

namespace tcsim::cuda {

Stream* Streams::create(unsigned flags, int priority) {
  require(flags <= 1);
  return streams_.create(Stream{flags, std::clamp(priority, kGreatestPriority, 0)});
}

Stream& Streams::operator[](const void* stream) {
  const auto number = reinterpret_cast<std::uintptr_t>(stream);
  return number < 2 ? legacy_ : number == 2 ? per_thread_ : streams_[stream];
}

void Streams::submit(const void* stream, Work work) {
  if (const auto graph = (*this)[stream].capture.lock())
    return graph->work.push_back(std::move(work));
  work();
}

void Streams::synchronize(const void* stream) {
  require(!is_capturing(stream), Status::not_while_capturing);
}

void Streams::record(const void* event, const void* stream) {
  events[event].capture = (*this)[stream].capture;
  if (!is_capturing(stream)) events[event].time = std::chrono::steady_clock::now();
}

void Streams::wait(const void* stream, const void* event) {
  Stream& waiting = (*this)[stream];
  if (!events[event].capture.expired()) waiting.capture = events[event].capture;
}

float Streams::elapsed(const void* start, const void* end) const {
  const auto time_of = [](const Event& event) {
    constexpr unsigned kUntimed = 2;
    if (!event.time || (event.flags & kUntimed) != 0) throw Status::invalid_handle;
    return *event.time;
  };
  return std::chrono::duration<float, std::milli>(time_of(events[end]) - time_of(events[start]))
      .count();
}

void Streams::begin_capture(const void* stream) {
  Stream& origin = (*this)[stream];
  require(&origin != &legacy_, Status::not_while_capturing);
  require(origin.capture.expired(), Status::illegal_state);
  origin.capture = origin.owned = std::make_shared<Graph>();
}

Graph* Streams::end_capture(const void* stream) {
  const std::shared_ptr<Graph> graph = std::exchange((*this)[stream].owned, nullptr);
  require(graph != nullptr, Status::illegal_state);
  return graphs.create(*graph);
}

}  // namespace tcsim::cuda
