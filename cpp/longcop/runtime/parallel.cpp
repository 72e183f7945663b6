#include "longcop/runtime/parallel.hpp"

#include <algorithm>
#include <atomic>
#include <future>
#include <vector>

#include "longcop/runtime/interrupt.hpp"

namespace longcop {
namespace {
struct AnotherThreadFailed {};
}  // namespace

void run_on_threads(std::ptrdiff_t threads, const std::function<void()>& task) {
  if (threads <= 1) return task();

  std::atomic<bool> has_failed = false;
  std::exception_ptr first_exception;
  const auto run_guarded = [&](const std::function<void()>& body) {
    try {
      const InterruptScope scope(
          [&] {
            if (has_failed) throw AnotherThreadFailed{};
          },
          {});
      body();
    } catch (...) {
      if (!has_failed.exchange(true)) first_exception = std::current_exception();
    }
  };

  {
    std::vector<std::future<void>> workers;  // The destructors of these futures join the threads.
    run_guarded([&] {
      for (std::ptrdiff_t i = 1; i < threads; ++i) {
        workers.push_back(std::async(std::launch::async, [&] { run_guarded(task); }));
      }
      task();
      for (auto& worker : workers) {
        while (worker.wait_for(std::chrono::milliseconds(20)) != std::future_status::ready) check_interrupt();
      }
    });
  }
  if (first_exception) std::rethrow_exception(first_exception);
}

void parallel_for(std::ptrdiff_t task_count, int threads, const std::function<void(std::ptrdiff_t)>& task) {
  std::atomic<std::ptrdiff_t> next_index = 0;
  run_on_threads(std::min<std::ptrdiff_t>(threads, task_count), [&] {
    for (std::ptrdiff_t i = next_index++; i < task_count; i = next_index++) {
      check_interrupt();
      task(i);
    }
  });
}

}  // namespace longcop
