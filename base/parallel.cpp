#include "base/parallel.h"

#include <oneapi/tbb/info.h>
#include <oneapi/tbb/parallel_for.h>
#include <oneapi/tbb/task_arena.h>

#include <map>
#include <mutex>
#ifdef __SANITIZE_THREAD__
#include <atomic>
#include <future>
#endif

#include "base/base.h"
#include "base/float_environment.h"

namespace tcsim {
namespace {

#ifdef __SANITIZE_THREAD__
// ThreadSanitizer cannot see the synchronisation inside the system's TBB, so it gets plain threads.
template <class Run>
void run_in_parallel(std::size_t count, int threads, const Run& run) {
  std::atomic<std::size_t> next = 0;
  std::vector<std::future<void>> workers(threads);
  for (std::future<void>& worker : workers) {
    worker = std::async(std::launch::async, [&] {
      for (std::size_t i; (i = next.fetch_add(1, std::memory_order_relaxed)) < count;)
        run(i, i + 1);
    });
  }
  for (std::future<void>& worker : workers) worker.get();
}
#else
/// Starting a TBB arena costs more than a small launch, so idle arenas are reused. Each call leases
/// its own arena, so that nested and concurrent calls do not run each other's tasks.
class ArenaPool {
 public:
  using Lease = std::multimap<int, tbb::task_arena>::node_type;

  Lease take(int threads) {
    const std::lock_guard lock(mutex_);
    const auto found = idle_.find(threads);
    return idle_.extract(found != idle_.end() ? found : idle_.emplace(threads, threads));
  }
  void give_back(Lease lease) {
    const std::lock_guard lock(mutex_);
    idle_.insert(std::move(lease));
  }

 private:
  std::mutex mutex_;
  std::multimap<int, tbb::task_arena> idle_;  ///< By number of threads.
};

template <class Run>
void run_in_parallel(std::size_t count, int threads, const Run& run) {
  static auto* const pool = new ArenaPool;  // Never destroyed: exit handlers may launch kernels.
  ArenaPool::Lease arena = pool->take(threads);
  arena.mapped().execute([&] {
    tbb::parallel_for(
        tbb::blocked_range<std::size_t>(0, count),
        [&](const tbb::blocked_range<std::size_t>& range) { run(range.begin(), range.end()); },
        tbb::simple_partitioner());
  });
  pool->give_back(std::move(arena));
}
#endif

}  // namespace

int thread_count(int requested) {
  if (requested < 0) bad_input("the number of threads cannot be {}", requested);
  if (requested == 1) return 1;
  const int cores = tbb::info::default_concurrency();
  return requested == 0 ? cores : std::min(requested, cores);
}

void parallel_for(std::size_t count, int threads, const std::function<void(std::size_t)>& task) {
  const auto run = [&](std::size_t first, std::size_t end) {
    const DefaultFloatEnvironment environment;
    for (std::size_t i = first; i < end; ++i) task(i);
  };
  threads = thread_count(threads);
  if (threads == 1 || count <= 1) return run(0, count);
  run_in_parallel(count, threads, run);
}

}  // namespace tcsim
