#include "sim/debug/playback.h"

namespace tcsim::sim {
namespace {

void await_turn(sem_t& turn) {
  while (sem_wait(&turn) != 0) {
    // A signal has interrupted the wait.
  }
}

}  // namespace

class EventForwarder : public Listener {
 public:
  explicit EventForwarder(Listener& to) : to_(to) {}

  void on_lane_access(const LaneAccessEvent& event) override { to_.on_lane_access(event); }
  void on_access(const AccessEvent& event) override { to_.on_access(event); }
  void on_sync(const SyncEvent& event) override { to_.on_sync(event); }
  void on_async(const AsyncEvent& event) override { to_.on_async(event); }
  void on_registers(const RegisterEvent& event) override { to_.on_registers(event); }
  void on_pause() override { to_.on_pause(); }
  void on_finish() override { to_.on_finish(); }
  void on_step(const StepEvent& event) override { to_.on_step(event); }

 private:
  Listener& to_;
};

ListenerFactory forward_to(Listener& listener) {
  return [&listener](Cluster&) { return std::make_unique<EventForwarder>(listener); };
}

class Playback::Pauser final : public EventForwarder {
 public:
  Pauser(Playback& playback, Listener& listener) : EventForwarder(listener), playback_(playback) {}

  void on_step(const StepEvent& event) override {
    EventForwarder::on_step(event);
    if ((*playback_.condition_)(event, playback_.time_)) {
      playback_.step_ = &event;
      playback_.hand_over(false);
      playback_.step_ = nullptr;
      if (playback_.condition_ == nullptr) throw Observer::Done{};
    }
    ++playback_.time_;
  }

 private:
  Playback& playback_;
};

Playback::Playback(ObservedLaunch& launch) : launch_(launch) {
  sem_init(&replays_turn_, 0, 0);
  sem_init(&callers_turn_, 0, 0);
}

Playback::~Playback() {
  rewind();
  sem_destroy(&replays_turn_);
  sem_destroy(&callers_turn_);
}

void Playback::hand_over(bool to_replay) {
  sem_post(to_replay ? &replays_turn_ : &callers_turn_);
  await_turn(to_replay ? callers_turn_ : replays_turn_);
}

void Playback::play(Listener& listener) {
  await_turn(replays_turn_);
  try {
    launch_.replay().run({tracking ? &*tracking : nullptr},
                         [&](Cluster&) { return std::make_unique<Pauser>(*this, listener); });
  } catch (const Observer::Done&) {
    // The run was abandoned.
  } catch (...) {
    failure_ = std::current_exception();
  }
  has_ended_ = true;
  sem_post(&callers_turn_);
}

bool Playback::run_until(Listener& listener, const Condition& condition) {
  if (has_ended_) return false;
  condition_ = &condition;
  if (!has_begun()) thread_ = std::thread([this, &listener] { play(listener); });
  hand_over(true);
  if (const std::exception_ptr failure = std::exchange(failure_, nullptr)) {
    rewind();
    std::rethrow_exception(failure);
  }
  return !has_ended_;
}

void Playback::rewind() {
  condition_ = nullptr;
  if (step_ != nullptr) hand_over(true);
  if (has_begun()) thread_.join();
  time_ = 0;
  has_ended_ = false;
  launch_.replay().journal().rewind();
}

void Playback::scan(const ListenerFactory& listeners) {
  rewind();
  try {
    launch_.replay().run({tracking ? &*tracking : nullptr}, listeners);
  } catch (const Observer::Done&) {
    // The listeners have seen all that they need.
  }
  rewind();
}

}  // namespace tcsim::sim
