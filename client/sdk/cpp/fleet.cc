#include "client/sdk/cpp/fleet.h"

#include <absl/cleanup/cleanup.h>

#include <deque>
#include <future>
#include <set>

#include "common/base/clock.h"
#include "common/base/parallel.h"
#include "common/base/text.h"

namespace kiln {
namespace {

// Serialises the calls to a caller's FileSource, which need not be thread-safe.
class LockedFileSource : public FileSource {
 public:
  explicit LockedFileSource(FileSource* files) : files_(files) {}

  v1::FileAnswer answer(const v1::FileQuery& query) override {
    const MutexLock lock(mutex_);
    return files_->answer(query);
  }

 private:
  FileSource* const files_;
  Mutex mutex_;
};

// Carries results from the sending threads to the caller's thread.
class ResultQueue {
 public:
  // An empty optional marks the end of the results.
  void put(std::optional<v1::BatchResult> result) {
    const MutexLock lock(mutex_);
    results_.push_back(std::move(result));
    added_.notify_one();
  }

  std::optional<v1::BatchResult> take() {
    MutexLock lock(mutex_);
    while (results_.empty()) added_.wait(lock);
    std::optional<v1::BatchResult> result = std::move(results_.front());
    results_.pop_front();
    return result;
  }

 private:
  Mutex mutex_;
  CondVar added_;
  std::deque<std::optional<v1::BatchResult>> results_ KILN_GUARDED_BY(mutex_);
};

}  // namespace

size_t calls_to_keep_busy(const std::vector<v1::Stats>& replicas) {
  size_t calls = 0;
  for (const v1::Stats& stats : replicas) {
    // Round robin does not know which replica is behind, so a fleet needs more calls queued.
    const size_t spare = (replicas.size() > 1 ? stats.workers() : stats.workers() / 2) + 1;
    calls += stats.workers() +
             (stats.has_max_queue() ? std::min<size_t>(spare, stats.max_queue()) : spare);
  }
  return calls;
}

void spread_batch(Client& client, const v1::BatchRequest& request,
                  const std::function<void(v1::BatchResult)>& on_result,
                  const CallOptions& options) {
  std::set<std::string_view> ids;
  for (const v1::BatchRequest::Item& item : request.items()) {
    if (!ids.insert(item.id()).second)
      throw ServiceError(StatusCode::kInvalidArgument, "two items have the id " + item.id());
  }
  const Clock::time_point start = Clock::now();
  const size_t concurrency = calls_to_keep_busy(client.fleet_stats(options));
  LockedFileSource files(options.files);
  ResultQueue results;
  std::stop_source stop;
  const std::stop_callback forward_stop(options.stop, [&] { stop.request_stop(); });
  const auto send = [&](size_t index) {
    CallOptions call = options;
    call.stop = stop.get_token();
    if (call.files != nullptr) call.files = &files;
    if (call.timeout) *call.timeout -= Clock::now() - start;
    v1::BatchRequest single;
    *single.add_items() = request.items(static_cast<int>(index));
    client.compile_batch(single, std::bind_front(&ResultQueue::put, &results), call);
  };
  std::future<void> sending = std::async(std::launch::async, [&] {
    const absl::Cleanup ending = [&] { results.put(std::nullopt); };
    parallel_for(ids.size(), concurrency, send);
  });
  try {
    while (std::optional<v1::BatchResult> result = results.take()) on_result(std::move(*result));
  } catch (...) {
    stop.request_stop();
    throw;
  }
  sending.get();
}

}  // namespace kiln
