// One worker process. While it runs a job, it is watched for time, memory and cancellation.
// Destroying this object kills the process. For one thread at a time.
#pragma once

#include <functional>
#include <memory>

#include "server/run/zygote.h"
#include "server/support/limits.h"
#include "server/support/waiters.h"

namespace kiln {

struct Job {
  // For the log.
  std::string_view name;
  const Waiters& waiters;
  std::function<void(wire::Writer&)> write_request;
  // Reads the job's output. If this throws, the worker is killed.
  std::function<void(wire::Reader&)> read_output;
  // Answers a question from the worker. It may be empty if the tool's workers ask none.
  std::function<void(wire::Reader&, wire::Writer&)> answer;
  // A descriptor to send with the request, or -1.
  int attached = -1;
};

class WorkerProcess {
 public:
  explicit WorkerProcess(std::shared_ptr<Zygote> zygote);
  WorkerProcess(const WorkerProcess&) = delete;
  WorkerProcess& operator=(const WorkerProcess&) = delete;
  ~WorkerProcess() { end(); }

  // Runs the job to its end, and calls `report` periodically with the worker's pid and memory use.
  // Throws wire::Broken if the process dies, a Refusal if it exceeds a limit, and a ServiceError if
  // no caller waits for the job any more.
  void run(const Job& job, const Limits& limits,
           const std::function<void(pid_t, uint64_t)>& report);
  // Kills the process if it still runs, and returns its wait status.
  int end();

  int jobs() const { return jobs_; }
  // Returns whether the worker died while idle. An idle worker sends nothing, so a readable socket
  // means that it has exited.
  bool died_idle() const { return wire::is_readable(socket_.get()); }
  // Returns the worker's resident bytes, or 0 if they cannot be read. Mapped files are left out,
  // since the library and precompiled headers are shared between workers.
  uint64_t private_memory() const;

 private:
  std::shared_ptr<Zygote> zygote_;
  pid_t pid_ = -1;
  Fd socket_;
  int jobs_ = 0;
};

}  // namespace kiln
