// A stackful coroutine, for kernels that take turns with other work.
#pragma once

#include <condition_variable>
#include <functional>
#include <future>

namespace tcsim::cuda {

/// A function that can be suspended. It has a thread for its stack, but runs only while `resume`
/// waits for it, and so is covered by the caller's locks.
class Coroutine {
 public:
  explicit Coroutine(std::function<void()> body) : body_(std::move(body)) {}

  /// Runs the body until it yields or ends. Returns whether it has ended, or rethrows its
  /// exception.
  bool resume() {
    std::unique_lock lock(mutex_);
    if (!result_.valid()) result_ = std::async(std::launch::async, [this] { run(); });
    pass_turn(lock, true);
    if (!has_ended_) return false;
    lock.unlock();
    result_.get();
    return true;
  }
  /// Called by the body, to suspend itself until the next `resume`.
  void yield() {
    std::unique_lock lock(mutex_);
    pass_turn(lock, false);
  }

 private:
  void pass_turn(std::unique_lock<std::mutex>& lock, bool to_body) {
    body_runs_ = to_body;
    turn_.notify_one();
    // The untimed wait needs a newer libstdc++ than the wheel's manylinux tag allows.
    while (body_runs_ == to_body && !has_ended_) turn_.wait_for(lock, std::chrono::hours(1));
  }
  void run() {
    std::packaged_task task(body_);
    task();
    {
      const std::lock_guard lock(mutex_);
      has_ended_ = true;
      turn_.notify_one();
    }
    task.get_future().get();
  }

  std::function<void()> body_;
  std::mutex mutex_;
  std::condition_variable turn_;
  bool body_runs_ = false;
  bool has_ended_ = false;
  std::future<void> result_;
};

}  // namespace tcsim::cuda
