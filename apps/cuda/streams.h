// Streams, events and stream capture, and the order that they give to work.
#pragma once

#include <thread>

#include "apps/cuda/graph.h"
#include "apps/cuda/host_threads.h"
#include "apps/cuda/queue.h"
#include "apps/cuda/thread_state.h"

namespace tcsim::cuda {

/// Numbered as cudaStreamCaptureStatus is.
enum class CaptureStatus { none, active, invalidated };

struct Stream;

struct StreamCapture {
  Graph& graph;
  bool owns_graph;
  CaptureMode mode;
  u64 id;
  std::vector<Stream*> streams;  ///< The origin stream, and then the streams that have joined.
  std::thread::id thread = std::this_thread::get_id();
  bool invalidated = false;

  bool blocks_legacy_stream() const;
};

struct Stream {
  unsigned flags = 0;
  int priority = 0;
  std::string name = "a thread's default stream";
  Frontier frontier{};
  std::shared_ptr<StreamCapture> capture{};
  std::vector<Edge> tail{};  ///< In a capture: what its next node depends on.
  bool was_asked = false;    ///< Whether a query has answered that its last work is not ready.
  bool awaits_programmatic_event = false;
  /// The tail, as cuStreamGetCaptureInfo last showed it to the program.
  std::vector<Node*> shown_nodes{};
  std::vector<EdgeKind> shown_kinds{};

  void depend_on(const Edge& edge) {
    if (std::ranges::count(tail, edge.from, &Edge::from) == 0) tail.push_back(edge);
  }
  /// A blocking stream and the legacy default stream wait for each other.
  bool is_blocking() const { return flags == 0; }
};

struct Event {
  unsigned flags = 0;
  std::optional<u64> time{};  ///< Once it is recorded: the count of all work that came before.
  StreamClock clock{};
  /// For a programmatic event: what a waiting kernel follows even before its griddepcontrol.wait.
  std::optional<StreamClock> early{};
  bool was_asked = false;  ///< Whether a query has answered that it is not ready.
  /// If the event was last recorded in a capture: the capture, and the nodes before the record.
  std::optional<std::weak_ptr<StreamCapture>> capture{};
  std::vector<Edge> tail{};
};

class Streams {
 public:
  Stream* create(unsigned flags, int priority);
  void destroy(const void* stream);
  Stream& operator[](const void* stream);

  /// Queues the work, or in a capture adds it to the graph.
  void submit(const void* stream, Work work);
  void launch(const void* stream, Executable& executable);
  /// In a capture, an `external` record or wait becomes a node, and any other makes edges.
  void record(const void* event, const void* stream, bool external);
  void wait(const void* stream, const void* event, bool external);
  /// Records the event of the kernel that the stream was just given.
  void record_programmatic(const void* event, const void* stream);
  /// A nominal time in milliseconds, which grows with the work between two events. It waits for
  /// nothing.
  float elapsed(const void* start, const void* end);
  /// For work that is in no stream, and has run when this returns.
  void perform_now(Work work);

  // The host waits, so that all its later work is ordered after what it waited for. With
  // `only_ask`, they throw Status::not_ready where they would wait.
  void synchronize(const void* stream, bool only_ask = false);
  void synchronize_event(const void* event, bool only_ask = false);
  void synchronize_device();
  /// For a call that returns when the stream's work is done. Does nothing in a capture.
  void await(const void* stream);
  /// Waits for all work, and does not throw if the work faults.
  void await_all();
  /// The host may have heard that the work has ended, as from a host function.
  void tell_host(const StreamClock& ended);
  /// The work that some host thread knows to be complete.
  StreamClock known_to_host();
  /// The work that new work in `stream` would be ordered after, or be presumed to be.
  StreamClock known_to(const void* stream);
  /// Whether all work has run, as is usual.
  bool is_idle() const { return queue_.is_empty(); }

  void begin_capture(const void* stream, CaptureMode mode, Graph* into = nullptr,
                     std::vector<Edge> after = {});
  Graph* end_capture(const void* stream);
  CaptureStatus capture_status(const void* stream);
  bool is_capturing(const void* stream) { return (*this)[stream].capture != nullptr; }
  bool is_captured_into(const Graph& graph) const;
  /// For a call that cannot be captured: if the stream is capturing, invalidates the capture and
  /// throws.
  void forbid_capture(const void* stream);
  /// For a call such as cudaMalloc: invalidates each capture that is not relaxed, and throws if any
  /// is.
  void forbid_strict_captures();
  /// Invalidates the stream's capture, if any, after a call has failed for another reason.
  void invalidate_capture(const void* stream);

  HostThreads threads;
  Handles<Event> events;
  Handles<Graph> graphs;
  Handles<Executable> executables;

 private:
  /// Invalidates the captures that match, and throws `status` if there is one.
  void fail_captures(Status status, const std::function<bool(const StreamCapture&)>& matches);
  void fail_capture(Status status, const StreamCapture& capture);
  /// The stream, once it has waited for all that it waits for implicitly.
  Stream& enter(const void* stream);
  void advance(Stream& stream, Frontier frontier);
  void join_capture(Stream& waiting, const Event& event);
  void close_capture(std::shared_ptr<StreamCapture> capture, bool keep_graph);
  Frontier enqueue(Work work, Frontier before, const std::string& stream);
  Frontier enqueue(const Graph& graph, const StreamClock& before, const std::string& stream);
  void host_waits(const StreamClock& awaited, bool only_ask = false);
  /// A card may not have finished the work. So the first answer is that it has not, and only a
  /// program that asks again, as one that polls does, learns that it has.
  bool answers_not_ready(const StreamClock& awaited, bool& was_asked);
  /// Takes note of the flags that the host has read since its last call.
  void collect_polls();
  /// Merges what the calling thread knows to be complete into a frontier.
  void follow_host(Frontier& frontier);
  void learn(const StreamClock& ended, bool in_all_threads);

  Handles<Stream> streams_;
  Stream legacy_{.name = "the default stream"};
  std::map<u64, Stream> per_thread_;
  std::vector<std::shared_ptr<StreamCapture>> captures_;
  u64 stream_count_ = 0;
  u64 capture_count_ = 0;
  u64 work_count_ = 0;
  Queue queue_;
  sim::Chains chains_;
  StreamClock blocking_;  ///< The work of blocking streams that the legacy stream has not entered.
};

constexpr int kGreatestPriority = -5;

}  // namespace tcsim::cuda
