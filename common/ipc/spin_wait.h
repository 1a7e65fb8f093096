// Busy-waiting, for the start of a wait that is likely to be short. In a virtual machine, waking a
// sleeping thread can take longer than the wait itself.
#pragma once

#include <sched.h>

#include <chrono>

namespace kiln {

// Polls `happened` until it returns true, and returns false if `timeout` passes first. Yields the
// CPU between polls.
template <class Condition>
bool spin_until(std::chrono::microseconds timeout, const Condition& happened) {
  const auto until = std::chrono::steady_clock::now() + timeout;
  while (!happened()) {
    if (std::chrono::steady_clock::now() >= until) return false;
    ::sched_yield();
  }
  return true;
}

}  // namespace kiln
