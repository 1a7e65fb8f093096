// Locks that a fork never leaves held in the child.
#pragma once

#include <mutex>
#include <shared_mutex>

namespace kiln::dropin {

// Locks the drop-in's own tables. Do not call the dynamic loader while holding this lock.
std::unique_lock<std::mutex> lock_tables();

// Makes fork() wait until the lock is released. Hold it around Kiln's own calls of the dynamic
// loader, which the program does not know of and so cannot keep its forks away from. A child that
// was forked during such a call would inherit the loader locked or half updated.
std::shared_lock<std::shared_mutex> hold_off_forks();

}  // namespace kiln::dropin
