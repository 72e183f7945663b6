#pragma once

#include <cstddef>
#include <functional>

namespace longcop {

/// Runs `task` once on each of `threads` threads, including the calling thread, and joins them. No thread pool outlives
/// the call, so `fork` is safe. The first exception cancels the other threads at their next `check_interrupt()` and is
/// rethrown.
void run_on_threads(std::ptrdiff_t threads, const std::function<void()>& task);

/// Calls `task(i)` for each i in [0, `task_count`) on at most `threads` threads, in unspecified order.
void parallel_for(std::ptrdiff_t task_count, int threads, const std::function<void(std::ptrdiff_t)>& task);

}  // namespace longcop
