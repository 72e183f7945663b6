#pragma once

#include <chrono>
#include <functional>

namespace longcop {

/// While this object exists, `check_interrupt()` on the same thread calls `poll`, at most once per `interval`. A front
/// end cancels the computation by throwing from `poll`, and may also report progress from it.
class InterruptScope {
 public:
  InterruptScope(std::function<void()> poll, std::chrono::nanoseconds interval);
  ~InterruptScope();
  InterruptScope(const InterruptScope&) = delete;
  InterruptScope& operator=(const InterruptScope&) = delete;

 private:
  friend void check_interrupt();

  std::function<void()> poll_;
  std::chrono::nanoseconds interval_, next_poll_time_;
  InterruptScope* outer_;
};

/// Polls the active `InterruptScope`s of this thread. Long loops call this wherever an exception is safe.
void check_interrupt();

}  // namespace longcop
