// In a virtual machine, waking a thread can take longer than the answer that it slept for. So a
// wait that is likely to be short starts here.
#pragma once

#include <sched.h>

#include <chrono>

namespace kiln {

// Whether `happened` says yes in time. Other threads may have the core between tries.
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
