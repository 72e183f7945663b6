#include "longcop/runtime/interrupt.hpp"

#include <ctime>
#include <utility>

namespace longcop {
namespace {
thread_local InterruptScope* innermost_scope = nullptr;

/// Returns monotonic time at low resolution. Reading the precise clock in every `check_interrupt()` would take 2% of a
/// small fit's time.
std::chrono::nanoseconds read_coarse_clock() {
#ifdef CLOCK_MONOTONIC_COARSE
  timespec now;
  clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
  return std::chrono::seconds(now.tv_sec) + std::chrono::nanoseconds(now.tv_nsec);
#else
  return std::chrono::steady_clock::now().time_since_epoch();
#endif
}
}  // namespace

InterruptScope::InterruptScope(std::function<void()> poll, std::chrono::nanoseconds interval)
    : poll_(std::move(poll)),
      interval_(interval),
      next_poll_time_(read_coarse_clock() + interval),
      outer_(std::exchange(innermost_scope, this)) {}

InterruptScope::~InterruptScope() { innermost_scope = outer_; }

void check_interrupt() {
  if (!innermost_scope) return;
  const auto now = read_coarse_clock();
  for (InterruptScope* scope = innermost_scope; scope; scope = scope->outer_) {
    if (now < scope->next_poll_time_) continue;
    scope->next_poll_time_ = now + scope->interval_;
    scope->poll_();
  }
}

}  // namespace longcop
