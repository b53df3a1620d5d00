#include "apps/cuda/streams.h"

#include "apps/cuda/context.h"

namespace tcsim::cuda {

Stream* Streams::create(unsigned flags, int priority) {
  require(flags <= 1);
  return streams_.create(Stream{flags, std::clamp(priority, kGreatestPriority, 0),
                                fmt::format("stream {}", ++stream_count_)});
}

void Streams::destroy(const void* stream) {
  Stream& doomed = streams_[stream];
  if (doomed.capture && doomed.capture->streams[0] == &doomed) close_capture(doomed.capture, false);
  if (doomed.capture) std::erase(doomed.capture->streams, &doomed);
  streams_.destroy(stream);
}

Stream& Streams::operator[](const void* stream) {
  constexpr u64 kLegacy = 1;
  constexpr u64 kPerThread = 2;
  auto number = reinterpret_cast<u64>(stream);
  if (number == 0) number = this_thread.has_own_default_stream ? kPerThread : kLegacy;
  if (number == kLegacy) return legacy_;
  return number == kPerThread ? per_thread_[std::this_thread::get_id()] : streams_[stream];
}

Stream& Streams::enter(const void* stream) {
  Stream& entered = (*this)[stream];
  if (entered.capture) {
    require(!entered.capture->invalidated, Status::capture_invalidated);
  } else if (&entered == &legacy_) {
    fail_captures(Status::capture_implicit, &StreamCapture::blocks_legacy_stream);
    entered.frontier.merge(blocking_);
  } else if (entered.is_blocking()) {
    entered.frontier.merge(legacy_.frontier.complete);
  }
  entered.frontier.merge(host_);
  return entered;
}

void Streams::advance(Stream& stream, Frontier frontier) {
  stream.frontier = std::move(frontier);
  if (&stream != &legacy_ && stream.is_blocking()) blocking_.merge(stream.frontier.complete);
}

void Streams::submit(const void* stream, Work work) {
  Stream& target = enter(stream);
  const auto* call = std::get_if<KernelCall>(&work);
  const bool programmatic = call != nullptr && call->request.programmatic;
  if (target.capture) {
    for (Edge& edge : target.tail) {
      if (programmatic && std::holds_alternative<KernelCall>(edge.from->work))
        edge.kind = {.from_port = 1, .programmatic = true};
    }
    target.tail = {{&target.capture->graph.add(std::move(work), target.tail)}};
    return;
  }
  if (!programmatic) target.frontier.early = target.frontier.complete;
  advance(target, enqueue(std::move(work), target.frontier, target.name));
  shorten_history();
}

void Streams::perform_now(Work work) {
  host_waits(enqueue(std::move(work), {host_, host_}, "no stream").complete);
}

void Streams::launch(const void* stream, Executable& executable) {
  constexpr u64 kFreeOnLaunch = 1;
  forbid_capture(stream);
  for (const auto& node : executable.graph.nodes()) {
    const auto* allocate = std::get_if<Allocate>(&node->work);
    require(allocate == nullptr || !allocate->allocation->in_use() ||
            (executable.flags & kFreeOnLaunch) != 0);
  }
  Stream& target = enter(stream);
  target.frontier.merge(executable.last_launch);
  advance(target, enqueue(executable.graph, target.frontier.complete, "a graph in " + target.name));
  executable.last_launch = target.frontier.complete;
  shorten_history();
}

Frontier Streams::enqueue(Work work, Frontier before, const std::string& stream) {
  if (const auto* child = std::get_if<ChildGraph>(&work))
    return enqueue(*child->graph, before.complete, stream);
  if (const auto* record = std::get_if<EventRecord>(&work)) {
    Event& event = events[record->event];
    event = {event.flags, std::chrono::steady_clock::now(), before.complete};
  } else if (const auto* wait = std::get_if<EventWait>(&work)) {
    before.merge(events[wait->event].clock);
  } else if (!std::holds_alternative<Nothing>(work)) {
    const Moment moment = all_.extend(before.complete);
    const bool may_overlap = launches_dependents(work);
    queue_.push(std::move(work), {moment, before, stream});
    before.early = before.complete;
    before.complete.raise(moment);
    if (!may_overlap) before.early.raise(moment);
  }
  return before;
}

Frontier Streams::enqueue(const Graph& graph, const StreamClock& before,
                          const std::string& stream) {
  std::unordered_map<const Node*, Frontier> after;
  Frontier end{before, before};
  for (const Node* node : graph.sorted()) {
    Frontier start{before, before};
    for (const Edge& edge : node->dependencies) {
      const Frontier& from = after.at(edge.from);
      start.complete.merge(from.complete);
      start.early.merge(edge.kind.programmatic ? from.early : from.complete);
    }
    after[node] = node->enabled ? enqueue(node->work, start, stream) : start;
    end.merge(after[node].complete);
  }
  return end;
}

void Streams::record(const void* event, const void* stream, bool external) {
  Event& recorded = events[event];
  const Stream& source = enter(stream);
  require(source.capture || !external, Status::illegal_state);
  if (!source.capture || external) return submit(stream, EventRecord{event});
  recorded.capture = source.capture;
  recorded.tail = source.tail;
}

void Streams::wait(const void* stream, const void* event, bool external) {
  const Event& awaited = events[event];
  Stream& waiting = enter(stream);
  require(waiting.capture || !external, Status::illegal_state);
  if (awaited.capture && !external) return join_capture(waiting, awaited);
  if (!waiting.capture || external) return submit(stream, EventWait{event});
  if (awaited.time) fail_capture(Status::capture_isolation, *waiting.capture);
}

float Streams::elapsed(const void* start, const void* end) {
  const auto time_of = [&](const Event& event) {
    constexpr unsigned kUntimed = 2;
    if (event.capture)
      throw event.capture->expired() ? Status::invalid_value : Status::captured_event;
    if (!event.time || (event.flags & kUntimed) != 0) throw Status::invalid_handle;
    const auto time = *event.time;
    host_waits(event.clock, true);
    return time;
  };
  return std::chrono::duration<float, std::milli>(time_of(events[end]) - time_of(events[start]))
      .count();
}

void Streams::host_waits(const StreamClock& awaited, bool only_ask) {
  require(!Context::get().is_forked, Status::not_initialized);
  // NOLINTNEXTLINE(performance-unnecessary-copy-initialization): another thread may move it on.
  const StreamClock last = awaited;
  if (only_ask) require(queue_.poll(last), Status::not_ready);
  queue_.wait(last);
  host_.merge(last);
  shorten_history();
  require(Context::get().fault == Status::success, Context::get().fault);
}

void Streams::await_all() try {
  host_waits(all_);
} catch (Status) {  // NOLINT(bugprone-empty-catch): the next call returns a fault.
}

void Streams::await(const void* stream) {
  if (!is_capturing(stream)) host_waits(enter(stream).frontier.complete);
}

void Streams::synchronize(const void* stream, bool only_ask) {
  forbid_capture(stream);
  const Stream& awaited = enter(stream);
  forbid_strict_captures();
  host_waits(awaited.frontier.complete, only_ask);
}

void Streams::synchronize_event(const void* event, bool only_ask) {
  const Event& awaited = events[event];
  if (awaited.capture) {
    require(!awaited.capture->expired());
    fail_capture(Status::captured_event, *awaited.capture->lock());
  }
  forbid_strict_captures();
  host_waits(awaited.clock, only_ask);
}

void Streams::synchronize_device() {
  fail_captures(Status::not_while_capturing, [](const StreamCapture&) { return true; });
  host_waits(all_);
}

void Streams::shorten_history() {
  if (!is_idle()) return;
  Context::get().history.shorten(host_, [&] {
    std::vector<const StreamClock*> clocks{&blocking_};
    const auto add = [&](const Stream& stream) {
      clocks.insert(clocks.end(), {&stream.frontier.complete, &stream.frontier.early});
    };
    add(legacy_);
    for (const auto& [thread, stream] : per_thread_) add(stream);
    for (const auto& [handle, stream] : streams_) add(*stream);
    for (const auto& [handle, event] : events) clocks.push_back(&event->clock);
    for (const auto& [handle, executable] : executables) clocks.push_back(&executable->last_launch);
    return clocks;
  });
}

}  // namespace tcsim::cuda
