// Locks that a fork never leaves held in the child.
#pragma once

#include <mutex>
#include <shared_mutex>

namespace kiln::dropin {

// For the drop-in's own tables. Do not call the dynamic loader under it.
std::unique_lock<std::mutex> lock_tables();

// For calls to the dynamic loader that the program did not make, and so cannot keep its forks
// away from. A child forked inside one would inherit the loader locked or half updated.
std::shared_lock<std::shared_mutex> hold_off_forks();

}  // namespace kiln::dropin
