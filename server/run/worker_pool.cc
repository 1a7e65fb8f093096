#include "server/run/worker_pool.h"

#include "common/ipc/process.h"
#include "server/support/log.h"

namespace kiln {
namespace {

constexpr uint64_t kMaxIdleMemory = 768 * kMiB;

}  // namespace

WorkerPool::WorkerPool(WorkerProgram program, const WorkerContext& context)
    : program_(std::move(program)), context_(context), zygote_(start_zygote()) {}

WorkerPool::~WorkerPool() {
  while (context_.idle.take(*this)) continue;
}

std::shared_ptr<Zygote> WorkerPool::zygote() {
  const MutexLock lock(mutex_);
  return zygote_;
}

std::shared_ptr<Zygote> WorkerPool::start_zygote() const {
  std::vector<std::string> arguments = program_.arguments;
  arguments.insert(arguments.begin(), context_.folder / program_.name);
  auto zygote = std::make_shared<Zygote>(std::move(arguments));
  // Its output would be stored under the old build's key.
  if (!program_.is_unchanged())
    throw std::runtime_error(program_.arguments[0] + " was replaced; restart the daemon");
  return zygote;
}

std::unique_ptr<WorkerProcess> WorkerPool::take() {
  while (std::unique_ptr<WorkerProcess> worker = context_.idle.take(*this)) {
    if (!worker->died_idle()) return worker;
    ++context_.counters.worker_restarts;
  }
  try {
    return fork();
  } catch (const std::runtime_error& problem) {
    throw ServiceError(StatusCode::kUnavailable, problem.what());
  }
}

std::unique_ptr<WorkerProcess> WorkerPool::fork() {
  const MutexLock lock(mutex_);
  try {
    return std::make_unique<WorkerProcess>(zygote_);
  } catch (const wire::Broken&) {
    log::warn("the workers' parent died; starting another", {{"library", program_.arguments[0]}});
    zygote_ = start_zygote();
    return std::make_unique<WorkerProcess>(zygote_);
  }
}

void WorkerPool::run(const Job& job) {
  // A worker may be killed from outside, so one death says nothing of the input.
  constexpr int kAttempts = 2;
  BusyWorkers::Turn turn(context_.busy);
  for (int deaths = 0;;) {
    turn.wait_for_room(job.waiters);
    std::unique_ptr<WorkerProcess> worker = take();
    try {
      worker->run(job, context_.limits, std::bind_front(&BusyWorkers::Turn::report, &turn));
      if (turn.end_attempt() || worker->jobs() >= program_.jobs_per_worker) return;
      if (const uint64_t bytes = worker->private_memory(); bytes <= kMaxIdleMemory)
        context_.idle.put(*this, std::move(worker), bytes);
      return;
    } catch (const wire::Broken&) {
      ++context_.counters.worker_restarts;
      if (turn.end_attempt()) {
        log::info("a compile waits for memory (--total-worker-memory)", {{"compiling", job.name}});
        continue;
      }
      const std::string ending = describe_exit(worker->end());
      log::warn("a worker died", {{"of", ending}, {"compiling", job.name}});
      if (++deaths == kAttempts) {
        throw Refusal(v1::COMPILER_CRASHED,
                      "the compiler died twice, the second time with " + ending);
      }
    } catch (...) {
      turn.end_attempt();
      ++context_.counters.worker_restarts;
      throw;
    }
  }
}

}  // namespace kiln
