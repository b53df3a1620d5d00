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
  if (number <= kPerThread) require_context();
  if (number == 0) number = this_thread.has_own_default_stream ? kPerThread : kLegacy;
  if (number == kLegacy) return legacy_;
  if (number != kPerThread) return streams_[stream];
  if (this_thread.stream_number == 0) this_thread.stream_number = per_thread_.size() + 1;
  return per_thread_[this_thread.stream_number];
}

Stream& Streams::enter(const void* stream) {
  Stream& entered = (*this)[stream];
  if (entered.capture) {
    require(!entered.capture->invalidated, Status::capture_invalidated);
  } else if (&entered == &legacy_) {
    fail_captures(Status::capture_implicit, &StreamCapture::blocks_legacy_stream);
    entered.frontier.merge(std::exchange(blocking_, StreamClock()));
  } else if (entered.is_blocking()) {
    entered.frontier.merge(legacy_.frontier.complete);
  }
  return entered;
}

void Streams::collect_polls() {
  const StreamClock polled = Context::get().host_watch.take_polled();
  if (!threads.any().covers(polled)) threads.learn(polled, true);
}

void Streams::follow_host(Frontier& frontier) {
  collect_polls();
  frontier.merge(threads.own());
}

StreamClock Streams::known_to_host() {
  collect_polls();
  return threads.any();
}

StreamClock Streams::known_to(const void* stream) {
  const Stream& asked = (*this)[stream];
  StreamClock known = known_to_host();
  known.merge(asked.frontier.complete);
  if (asked.is_blocking()) known.merge(&asked == &legacy_ ? blocking_ : legacy_.frontier.complete);
  return Context::get().history.closure(known);
}

void Streams::advance(Stream& stream, Frontier frontier) {
  stream.frontier = std::move(frontier);
  stream.was_asked = false;
  if (&stream != &legacy_ && stream.is_blocking()) blocking_.merge(stream.frontier.complete);
}

void Streams::submit(const void* stream, Work work) {
  if (this_thread.dry_run) {
    const auto* copy = std::get_if<Copy>(&work);
    if (copy != nullptr && Context::get().memory.kind_of(copy->to.address) != MemoryKind::device)
      forbid_dry_run();
    return;
  }
  Stream& target = enter(stream);
  const auto* call = std::get_if<KernelCall>(&work);
  const bool follows_event = std::exchange(target.awaits_programmatic_event, false);
  const bool programmatic = call != nullptr && (call->request.programmatic || follows_event);
  if (target.capture) {
    for (Edge& edge : target.tail) {
      if (programmatic && std::holds_alternative<KernelCall>(edge.from->work))
        edge.kind = {.from_port = 1, .programmatic = true};
    }
    target.tail = {{&target.capture->graph.add(std::move(work), target.tail)}};
    return;
  }
  follow_host(target.frontier);
  chains_.shorten(target.frontier.complete);
  if (!programmatic) target.frontier.early = target.frontier.complete;
  advance(target, enqueue(std::move(work), target.frontier, target.name));
}

void Streams::perform_now(Work work) {
  Frontier before;
  follow_host(before);
  host_waits(enqueue(std::move(work), before, "no stream").complete);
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
  follow_host(target.frontier);
  target.frontier.merge(executable.last_launch);
  chains_.shorten(target.frontier.complete);
  advance(target, enqueue(executable.graph, target.frontier.complete, "a graph in " + target.name));
  executable.last_launch = target.frontier.complete;
}

Frontier Streams::enqueue(Work work, Frontier before, const std::string& stream) {
  if (const auto* child = std::get_if<ChildGraph>(&work))
    return enqueue(*child->graph, before.complete, stream);
  if (const auto* record = std::get_if<EventRecord>(&work)) {
    Event& event = events[record->event];
    event = {event.flags, work_count_, before.complete};
  } else if (const auto* wait = std::get_if<EventWait>(&work)) {
    before.merge(events[wait->event].clock);
  } else if (!std::holds_alternative<Nothing>(work)) {
    const sim::StreamMoment moment = chains_.extend(before.complete);
    ++work_count_;
    const bool may_overlap = launches_dependents(work);
    queue_.push(std::move(work), {{moment, before, threads.any()}, stream});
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

void Streams::record_programmatic(const void* event, const void* stream) {
  const Stream& source = (*this)[stream];
  if (source.capture) return record(event, stream, false);
  events[event] = {events[event].flags, work_count_, source.frontier.complete,
                   source.frontier.early};
}

void Streams::wait(const void* stream, const void* event, bool external) {
  const Event& awaited = events[event];
  Stream& waiting = enter(stream);
  require(waiting.capture || !external, Status::illegal_state);
  if (awaited.capture && !external) return join_capture(waiting, awaited);
  if (awaited.early && !waiting.capture) {
    Frontier after = waiting.frontier;
    after.early = after.complete;
    after.early.merge(*awaited.early);
    after.complete.merge(awaited.clock);
    waiting.awaits_programmatic_event = true;
    return advance(waiting, std::move(after));
  }
  if (!waiting.capture || external) return submit(stream, EventWait{event});
  if (awaited.time) fail_capture(Status::capture_isolation, *waiting.capture);
}

float Streams::elapsed(const void* start, const void* end) {
  const auto time_of = [&](const Event& event) {
    constexpr unsigned kUntimed = 2;
    if (event.capture)
      throw event.capture->expired() ? Status::invalid_value : Status::captured_event;
    if (!event.time || (event.flags & kUntimed) != 0) throw Status::invalid_handle;
    return static_cast<s64>(*event.time);
  };
  constexpr float kMillisecondsEach = 0.01F;
  const s64 work = time_of(events[end]) - time_of(events[start]);
  StreamClock both = events[end].clock;
  both.merge(events[start].clock);
  if (answers_not_ready(both, events[end].was_asked)) {
    log_note(
        "cudaEventElapsedTime returned cudaErrorNotReady, as a card may: wait for the events "
        "first");
    throw Status::not_ready;
  }
  host_waits(both, true);
  return start == end ? 0 : kMillisecondsEach * (static_cast<float>(work) + 0.1F);
}

bool Streams::answers_not_ready(const StreamClock& awaited, bool& was_asked) {
  return !Context::get().history.closure(known_to_host()).covers(awaited) &&
         !std::exchange(was_asked, true);
}

void Streams::host_waits(const StreamClock& awaited, bool only_ask) {
  forbid_dry_run();
  require(!Context::get().is_forked, Status::not_initialized);
  const StreamClock last = awaited;  // NOLINT(performance-*): another thread may change `awaited`.
  if (only_ask) require(queue_.poll(last), Status::not_ready);
  queue_.wait(last);
  learn(last, false);
  require(Context::get().fault == Status::success, Context::get().fault);
}

void Streams::learn(const StreamClock& ended, bool in_all_threads) {
  Context& context = Context::get();
  threads.learn(context.history.closure(ended), in_all_threads);
  context.host_watch.learn(ended);
  if (is_idle() && chains_.is_all_before(ended)) context.host_watch.forget_flags();
}

void Streams::tell_host(const StreamClock& ended) { learn(ended, true); }

void Streams::await_all() try {
  host_waits(chains_.everything());
} catch (Status) {  // NOLINT(bugprone-empty-catch): the next call returns a fault.
}

void Streams::await(const void* stream) {
  if (!is_capturing(stream)) host_waits(enter(stream).frontier.complete);
}

void Streams::synchronize(const void* stream, bool only_ask) {
  forbid_capture(stream);
  Stream& awaited = enter(stream);
  forbid_strict_captures();
  require(!only_ask || !answers_not_ready(awaited.frontier.complete, awaited.was_asked),
          Status::not_ready);
  host_waits(awaited.frontier.complete, only_ask);
}

void Streams::synchronize_event(const void* event, bool only_ask) {
  Event& awaited = events[event];
  if (awaited.capture) {
    require(!awaited.capture->expired());
    fail_capture(Status::captured_event, *awaited.capture->lock());
  }
  forbid_strict_captures();
  require(!only_ask || !answers_not_ready(awaited.clock, awaited.was_asked), Status::not_ready);
  host_waits(awaited.clock, only_ask);
}

void Streams::synchronize_device() {
  fail_captures(Status::not_while_capturing, [](const StreamCapture&) { return true; });
  host_waits(chains_.everything());
}

}  // namespace tcsim::cuda
