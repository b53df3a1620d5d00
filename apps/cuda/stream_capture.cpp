// The rules of stream capture. traces/graphs.txt has a card's answer to each.
#include <set>

#include "apps/cuda/log.h"
#include "apps/cuda/streams.h"

namespace tcsim::cuda {
namespace {

std::string_view capture_rule(Status status) {
  switch (status) {
    case Status::capture_merge:
      return "a stream waited for an event of another capture";
    case Status::capture_unmatched:
      return "it was ended in a stream that did not begin it";
    case Status::capture_isolation:
      return "a stream waited for an event from outside it";
    case Status::capture_implicit:
      return "the legacy stream was used, which would wait for it";
    case Status::captured_event:
      return "the host waited for one of its events";
    default:
      return "a call was made that cannot be captured, such as a wait or cudaMalloc";
  }
}

/// Whether all the work of each stream that joined the capture comes before the origin stream's
/// end.
bool is_joined(const StreamCapture& capture) {
  std::set<const Node*> ancestors;
  for (std::vector<Edge> open = capture.streams[0]->tail; !open.empty();) {
    const Node* node = open.back().from;
    open.pop_back();
    if (ancestors.insert(node).second)
      open.insert(open.end(), node->dependencies.begin(), node->dependencies.end());
  }
  return std::ranges::all_of(capture.streams, [&](const Stream* stream) {
    return std::ranges::all_of(stream->tail,
                               [&](const Edge& edge) { return ancestors.contains(edge.from); });
  });
}

}  // namespace

bool StreamCapture::blocks_legacy_stream() const {
  return std::ranges::any_of(streams, &Stream::is_blocking);
}

void Streams::fail_captures(Status status,
                            const std::function<bool(const StreamCapture&)>& matches) {
  bool failed = false;
  for (const auto& capture : captures_) {
    if (!matches(*capture)) continue;
    if (!capture->invalidated)
      note(fmt::format("a stream capture is invalidated: {}", capture_rule(status)));
    failed = capture->invalidated = true;
  }
  if (failed) throw status;
}

void Streams::fail_capture(Status status, const StreamCapture& capture) {
  fail_captures(status, [&](const StreamCapture& other) { return &other == &capture; });
}

void Streams::forbid_capture(const void* stream) {
  if (is_capturing(stream)) fail_capture(Status::not_while_capturing, *(*this)[stream].capture);
}

void Streams::forbid_strict_captures() {
  if (this_thread.capture_mode == CaptureMode::relaxed) return;
  fail_captures(Status::not_while_capturing, [](const StreamCapture& capture) {
    return capture.thread == std::this_thread::get_id()
               ? capture.mode != CaptureMode::relaxed
               : capture.mode == CaptureMode::global &&
                     this_thread.capture_mode == CaptureMode::global;
  });
}

void Streams::invalidate_capture(const void* stream) {
  if (is_capturing(stream)) (*this)[stream].capture->invalidated = true;
}

void Streams::begin_capture(const void* stream, CaptureMode mode, Graph* into,
                            std::vector<Edge> after) {
  Stream& origin = (*this)[stream];
  require(mode >= CaptureMode::global && mode <= CaptureMode::relaxed);
  require(&origin != &legacy_, Status::not_while_capturing);
  require(!origin.capture, Status::illegal_state);
  origin.capture = captures_.emplace_back(
      std::make_shared<StreamCapture>(StreamCapture{into != nullptr ? *into : *graphs.create(),
                                                    into == nullptr,
                                                    mode,
                                                    ++capture_count_,
                                                    {&origin}}));
  origin.tail = std::move(after);
}

void Streams::join_capture(Stream& waiting, const Event& event) {
  const std::shared_ptr<StreamCapture> capture =
      event.capture.value_or(std::weak_ptr<StreamCapture>()).lock();
  require(capture != nullptr);
  if (&waiting == &legacy_) fail_capture(Status::capture_implicit, *capture);
  if (waiting.capture && waiting.capture != capture) {
    fail_captures(Status::capture_merge, [&](const StreamCapture& other) {
      return &other == capture.get() || &other == waiting.capture.get();
    });
  }
  require(!capture->invalidated, Status::capture_invalidated);
  if (!waiting.capture) capture->streams.push_back(&waiting);
  waiting.capture = capture;
  for (const Edge& edge : event.tail) waiting.depend_on(edge);
}

// NOLINTNEXTLINE(performance-unnecessary-value-param): the streams' own references end here.
void Streams::close_capture(std::shared_ptr<StreamCapture> capture, bool keep_graph) {
  std::erase(captures_, capture);
  for (Stream* stream : capture->streams) {
    stream->capture = nullptr;
    stream->tail.clear();
  }
  if (!keep_graph && capture->owns_graph) graphs.destroy(&capture->graph);
}

Graph* Streams::end_capture(const void* stream) {
  const std::shared_ptr<StreamCapture> capture = (*this)[stream].capture;
  require(capture != nullptr, Status::illegal_state);
  if (capture->streams[0] != &(*this)[stream]) fail_capture(Status::capture_unmatched, *capture);
  const bool wrong_thread =
      capture->mode != CaptureMode::relaxed && capture->thread != std::this_thread::get_id();
  const Status status = wrong_thread           ? Status::capture_wrong_thread
                        : capture->invalidated ? Status::capture_invalidated
                        : !is_joined(*capture) ? Status::capture_unjoined
                                               : Status::success;
  close_capture(capture, status == Status::success);
  require(status == Status::success, status);
  return &capture->graph;
}

CaptureStatus Streams::capture_status(const void* stream) {
  const Stream& asked = (*this)[stream];
  require(
      &asked != &legacy_ || std::ranges::none_of(captures_, &StreamCapture::blocks_legacy_stream),
      Status::capture_implicit);
  if (!asked.capture) return CaptureStatus::none;
  return asked.capture->invalidated ? CaptureStatus::invalidated : CaptureStatus::active;
}

bool Streams::is_captured_into(const Graph& graph) const {
  return std::ranges::any_of(captures_,
                             [&](const auto& capture) { return &capture->graph == &graph; });
}

}  // namespace tcsim::cuda
