#include "server/cache/shared/upload_queue.h"

#include <algorithm>
#include <utility>

namespace kiln {

UploadQueue::UploadQueue(Seconds timeout) : timeout_(timeout) {
  // An upload mostly waits for the network, so one thread would fall behind many workers.
  constexpr int kThreads = 4;
  for (int i = 0; i < kThreads; ++i) threads_.emplace_back([this] { run_until_stopped(); });
}

UploadQueue::~UploadQueue() {
  MutexLock lock(mutex_);
  for (const auto deadline = Clock::now() + timeout_; !queued_.empty();) {
    if (!changed_.wait_until(lock, deadline)) break;
  }
  stopping_ = true;
  changed_.notify_all();
}

bool UploadQueue::add(std::string id, uint64_t bytes, std::function<void()> work) {
  const MutexLock lock(mutex_);
  uint64_t waiting = 0;
  for (const Upload& upload : queued_) waiting += upload.bytes;
  if (queued_.size() >= kMaxUploads || waiting >= kMaxBytes) return false;
  queued_.push_back({std::move(id), bytes, std::move(work)});
  changed_.notify_all();
  return true;
}

void UploadQueue::cancel(std::string_view id) {
  // Destroyed after the lock is released, since each may give up a lease.
  std::list<Upload> cancelled;
  MutexLock lock(mutex_);
  for (auto at = queued_.begin(); at != queued_.end();) {
    const auto upload = at++;
    if (upload->id == id) cancelled.splice(cancelled.end(), queued_, upload);
  }
  while (std::ranges::find(running_, id, &Upload::id) != running_.end()) changed_.wait(lock);
}

std::vector<std::string> UploadQueue::ids() {
  std::vector<std::string> ids;
  const MutexLock lock(mutex_);
  ids.reserve(queued_.size() + running_.size());
  for (const Upload& upload : queued_) ids.push_back(upload.id);
  for (const Upload& upload : running_) ids.push_back(upload.id);
  return ids;
}

void UploadQueue::run_until_stopped() {
  MutexLock lock(mutex_);
  while (true) {
    while (queued_.empty() && !stopping_) changed_.wait(lock);
    if (stopping_) return;
    const auto upload = queued_.begin();
    running_.splice(running_.end(), queued_, upload);
    lock.unlock();
    std::exchange(upload->work, nullptr)();
    lock.lock();
    running_.erase(upload);
    changed_.notify_all();
  }
}

}  // namespace kiln
