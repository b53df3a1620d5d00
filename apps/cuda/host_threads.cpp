#include "apps/cuda/host_threads.h"

#include <dlfcn.h>
#include <sys/syscall.h>

#include <fstream>

#include "apps/cuda/context.h"

namespace tcsim::cuda {

const sim::StreamClock& HostThreads::own() {
  if (has_release_.exchange(false)) {
    common_ = any_;
    own_.clear();
  }
  const auto [entry, is_new] = own_.try_emplace(std::this_thread::get_id(), common_);
  if (std::exchange(this_thread.has_joined, false)) entry->second.merge(any_);
  // OpenMP's barriers go through no hook.
  if (is_new && own_.size() == 2 && !are_one_)
    are_one_ =
        !Context::get().has_host_hooks || dlsym(RTLD_DEFAULT, "omp_get_thread_num") != nullptr;
  return are_one_ ? any_ : entry->second;
}

void HostThreads::learn(const sim::StreamClock& ended, bool in_all_threads) {
  own();
  any_.merge(ended);
  own_[std::this_thread::get_id()].merge(ended);
  this_thread.has_waited = true;
  if (in_all_threads) has_release_ = true;
}

void HostThreads::on_release() {
  if (this_thread.call_depth == 0 && std::exchange(this_thread.has_waited, false))
    has_release_ = true;
}

void HostThreads::on_join() {
  if (this_thread.call_depth == 0) this_thread.has_joined = this_thread.has_waited = true;
}

bool host_can_act(const std::set<pid_t>& idle, const void* cuda_lock) {
  std::error_code unknown;
  for (const auto& task : std::filesystem::directory_iterator("/proc/self/task", unknown)) {
    if (idle.contains(std::stoi(task.path().filename()))) continue;
    long call = 0;
    std::array<u64, 4>
        arguments{};  // For a futex: its address, the operation, a value, the timeout.
    std::ifstream state(task.path() / "syscall");
    state >> call >> std::hex;
    for (u64& argument : arguments) state >> argument;
    if (!state || call != SYS_futex || arguments[3] != 0 ||
        arguments[0] == std::bit_cast<u64>(cuda_lock))
      return true;
  }
  return static_cast<bool>(unknown);
}

}  // namespace tcsim::cuda
