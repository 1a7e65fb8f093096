// The worker processes that run one build of one tool. Thread-safe. The pool starts as many workers
// as there are concurrent jobs, and the Scheduler limits that number.
#pragma once

#include "common/base/files.h"
#include "server/run/busy_workers.h"
#include "server/support/counters.h"

namespace kiln {

// What all pools share. It must outlive them.
struct WorkerContext {
  // The folder that holds the worker programs.
  fs::path folder;
  const Limits& limits;
  Counters& counters;
  IdleWorkers& idle;
  BusyWorkers& busy;
};

struct WorkerProgram {
  std::string name;
  // The first argument is the library's path.
  std::vector<std::string> arguments;
  // Returns whether the library on disk is still the build that the cache keys name. It may throw.
  std::function<bool()> is_unchanged;
  int jobs_per_worker;
};

class WorkerPool {
 public:
  // Throws std::runtime_error, saying why the library does not work.
  WorkerPool(WorkerProgram program, const WorkerContext& context);
  WorkerPool(const WorkerPool&) = delete;
  WorkerPool& operator=(const WorkerPool&) = delete;
  ~WorkerPool();

  // Returns what the tool reported after loading its library. Call this once, before any job.
  wire::Reader take_greeting() { return zygote()->take_greeting(); }
  std::string sandbox() { return zygote()->sandbox(); }
  // Identifies the current zygote. The workers that one zygote forks share its memory layout.
  pid_t generation() { return zygote()->pid(); }

  // Runs the job in an idle or a new worker. Throws a Refusal if the job exceeds a limit or crashes
  // twice, and a ServiceError if no caller waits for it any more. On any exception, the worker is
  // killed.
  void run(const Job& job);

 private:
  std::shared_ptr<Zygote> zygote();
  std::shared_ptr<Zygote> start_zygote() const;
  std::unique_ptr<WorkerProcess> take();
  std::unique_ptr<WorkerProcess> fork();

  const WorkerProgram program_;
  const WorkerContext& context_;
  Mutex mutex_;
  std::shared_ptr<Zygote> zygote_ KILN_GUARDED_BY(mutex_);
};

}  // namespace kiln
