// Runs uploads to the shared tier on background threads, so that the request that made an entry
// does not wait for its upload. Thread-safe.
#pragma once

#include <functional>
#include <list>
#include <thread>
#include <vector>

#include "common/base/clock.h"
#include "common/base/mutex.h"
#include "common/base/units.h"

namespace kiln {

class UploadQueue {
 public:
  static constexpr size_t kMaxUploads = 1024;
  static constexpr uint64_t kMaxBytes = 256 * kMiB;

  // The destructor lets the uploads continue for `timeout`, and then drops those that have not
  // begun.
  explicit UploadQueue(Seconds timeout);
  ~UploadQueue();

  // Queues an upload. `work` must not throw. Returns false, and drops the upload, if the queue is
  // full.
  bool add(std::string id, uint64_t bytes, std::function<void()> work);
  // Drops the queued uploads of `id`, and returns once no upload of `id` is running.
  void cancel(std::string_view id);
  // Returns the ids of the uploads that are queued or running.
  std::vector<std::string> ids();

 private:
  struct Upload {
    std::string id;
    uint64_t bytes;
    std::function<void()> work;
  };

  void run_until_stopped();

  const Seconds timeout_;
  Mutex mutex_;
  CondVar changed_;
  std::list<Upload> queued_ KILN_GUARDED_BY(mutex_);
  std::list<Upload> running_ KILN_GUARDED_BY(mutex_);
  bool stopping_ KILN_GUARDED_BY(mutex_) = false;
  std::vector<std::jthread> threads_;
};

}  // namespace kiln
