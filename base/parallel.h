#pragma once

#include <cstddef>
#include <functional>

namespace tcsim {

/// The number of threads to use: `requested`, up to the number of cores, or every core for 0.
/// Throws InputError for a negative request.
int thread_count(int requested);

/// Runs `task` for 0 to count - 1 on up to `threads` threads, each in the default floating-point
/// environment. Rethrows what a task throws.
void parallel_for(std::size_t count, int threads, const std::function<void(std::size_t)>& task);

}  // namespace tcsim
