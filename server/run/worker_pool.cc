#include "server/run/worker_pool.h"

#include <sys/stat.h>

#include <csignal>

#include "common/base/clock.h"
#include "common/base/errors.h"
#include "common/base/text.h"
#include "common/ipc/process.h"
#include "server/inputs/path_map.h"
#include "server/run/worker/protocol.h"
#include "server/support/log.h"
#include "server/tools/diagnostics/log_parser.h"
#include "server/tools/nvrtc/pch/recipe.h"

namespace kiln {
namespace {

// NVRTC leaks a little on each compile, and more on each failure.
constexpr int kJobsPerWorker = 500;
constexpr uint64_t kMostIdleMemory = 768 * kMiB;
constexpr std::chrono::microseconds kBurst{200};

[[noreturn]] void refuse_at_limit(v1::ErrorCode code, const std::string& message, const char* flag,
                                  uint64_t limit) {
  v1::Error error = make_error(code, fmt::format("{} ({})", message, flag));
  error.set_limit(limit);
  error.add_names(flag);
  throw Refusal(error);
}

std::vector<std::string> unasked_paths(const Job& job) {
  const NvrtcCall& call = job.call;
  std::vector<std::string> paths = {"__nv_nvrtc_builtin_header.h", "__nv_name_map",
                                    kLastPrecompiledHeader, std::string(folder_of(call.name))};
  // A compile that is given a working directory records paths, and the source's time with them.
  if (call.working_directory == kNowhere) paths.push_back(call.name);
  // In forgiving mode they are files too, so that "m.h" and "./m.h" are included once.
  if (job.strict) paths.insert(paths.end(), call.header_names.begin(), call.header_names.end());
  return paths;
}

}  // namespace

class WorkerPool::Worker {
 public:
  explicit Worker(std::shared_ptr<Zygote> zygote) : zygote_(std::move(zygote)) {
    std::tie(pid_, socket_) = zygote_->fork_worker();
  }
  Worker(const Worker&) = delete;
  Worker& operator=(const Worker&) = delete;
  ~Worker() { end(); }

  // Throws wire::Broken if the process dies.
  NvrtcOutput run(const Job& job, const Limits& limits) {
    ++jobs_;
    wire::Writer request;
    write_call(request, job.call);
    request.texts(unasked_paths(job)).number(job.other_clock).send(socket_.get(), job.pch);
    const Clock::time_point start = Clock::now();
    for (Clock::time_point checked = start;;) {
      const bool ready = wire::is_readable(socket_.get(), Demand::kPoll);
      if (!ready || Clock::now() - checked >= Demand::kPoll) {
        checked = Clock::now();
        job.demand.throw_if_abandoned();
        check_limits(limits, seconds_since(start));
      }
      if (!ready) continue;
      wire::Reader message = wire::Reader::expect(socket_.get());
      if (message.number() == worker::kDone) return read_output(message);
      const bool opening = message.number() != 0;
      const ServedFile file = job.reading.serve(message.text(), opening);
      wire::Writer answer;
      answer.number(file.text        ? S_IFREG
                    : file.is_folder ? S_IFDIR
                                     : 0)
          .number(file.inode)
          .number(static_cast<uint64_t>(file.modified));
      answer.text(file.text ? std::string_view(*file.text) : "").send(socket_.get());
      // Look-ups come in bursts.
      wire::comes_within(socket_.get(), kBurst);
    }
  }

  // An idle worker says nothing, so anything to read is its end.
  bool died_idle() const { return wire::is_readable(socket_.get()); }
  bool worn_out() const { return jobs_ >= kJobsPerWorker || private_memory() > kMostIdleMemory; }

  // Returns the wait status.
  int end() {
    try {
      return pid_ > 0 ? zygote_->reap(std::exchange(pid_, -1)) : 0;
    } catch (const wire::Broken&) {
      // Workers are killed when their zygote dies.
      return SIGKILL;
    }
  }

 private:
  // Leaves out mapped files: NVRTC itself and a precompiled header are shared.
  uint64_t private_memory() const {
    try {
      const std::string text = read_file(fmt::format("/proc/{}/statm", pid_));
      const std::vector<std::string_view> pages = split(text, ' ');
      const uint64_t resident = parse_unsigned(pages.at(1)).value_or(0);
      const uint64_t shared = std::min(resident, parse_unsigned(pages.at(2)).value_or(0));
      return (resident - shared) * static_cast<uint64_t>(::sysconf(_SC_PAGESIZE));
    } catch (const std::exception&) {
      return 0;
    }
  }

  void check_limits(const Limits& limits, double seconds) const {
    if (seconds > limits.compile_seconds) {
      refuse_at_limit(v1::COMPILE_TIMED_OUT,
                      fmt::format("the compile was stopped after {:g} s", limits.compile_seconds),
                      "--compile-timeout", static_cast<uint64_t>(limits.compile_seconds));
    }
    if (private_memory() > limits.worker_memory) {
      refuse_at_limit(v1::COMPILE_OUT_OF_MEMORY,
                      fmt::format("the compile was stopped at {} MiB of memory",
                                  grouped(limits.worker_memory / kMiB)),
                      "--worker-memory", limits.worker_memory);
    }
  }

  std::shared_ptr<Zygote> zygote_;
  pid_t pid_ = -1;
  Fd socket_;
  int jobs_ = 0;
};

WorkerPool::WorkerPool(const NvrtcInstallation& installation, fs::path program, bool try_pch,
                       const Limits& limits, Counters& counters)
    : program_(std::move(program)), try_pch_(try_pch), limits_(limits), counters_(counters) {
  std::string no_pch_reason = "the daemon's --pch-size is 0";
  try {
    zygote_ = std::make_shared<Zygote>(installation, program_, try_pch_);
  } catch (const std::runtime_error& problem) {
    if (!std::exchange(try_pch_, false)) throw;
    zygote_ = std::make_shared<Zygote>(installation, program_, false);
    no_pch_reason = problem.what();
    log::warn("precompiled headers are off for this NVRTC", {{"reason", no_pch_reason}});
  }
  info_ = zygote_->info();
  if (!try_pch_) info_.no_pch_reason = no_pch_reason;
  sandbox_ = zygote_->sandbox().empty() ? "none" : zygote_->sandbox();
}

WorkerPool::~WorkerPool() = default;

pid_t WorkerPool::generation() {
  const std::lock_guard lock(mutex_);
  return zygote_->pid();
}

std::unique_ptr<WorkerPool::Worker> WorkerPool::take() {
  const std::lock_guard lock(mutex_);
  while (!idle_.empty()) {
    std::unique_ptr<Worker> worker = std::move(idle_.back());
    idle_.pop_back();
    if (!worker->died_idle()) return worker;
    ++counters_.worker_restarts;
  }
  try {
    return fork();
  } catch (const std::runtime_error& problem) {
    throw ServiceError(StatusCode::kUnavailable, problem.what());
  }
}

std::unique_ptr<WorkerPool::Worker> WorkerPool::fork() {
  try {
    return std::make_unique<Worker>(zygote_);
  } catch (const wire::Broken&) {
    const fs::path& library = info_.installation.library;
    log::warn("the workers' parent died; starting another", {{"nvrtc", library.native()}});
    // Its output would be stored under the old build's key.
    if (inspect_nvrtc(library).id != info_.installation.id) {
      throw std::runtime_error(library.string() + " was replaced; restart the daemon");
    }
    zygote_ = std::make_shared<Zygote>(info_.installation, program_, try_pch_);
    return std::make_unique<Worker>(zygote_);
  }
}

NvrtcOutput WorkerPool::run(const Job& job) {
  // A worker may be killed from outside, so one death says nothing of the source.
  constexpr int kAttempts = 2;
  for (int attempt = 1;; ++attempt) {
    std::unique_ptr<Worker> worker = take();
    try {
      NvrtcOutput output = worker->run(job, limits_);
      constexpr int kNvrtcOutOfMemory = 1;
      if (output.result == kNvrtcOutOfMemory ||
          (output.result != kNvrtcSuccess && ran_out_of_memory(output.log))) {
        throw Refusal(v1::COMPILE_OUT_OF_MEMORY, "NVRTC could not allocate memory");
      }
      if (worker->worn_out()) return output;
      const std::lock_guard lock(mutex_);
      idle_.push_back(std::move(worker));
      return output;
    } catch (const wire::Broken&) {
      ++counters_.worker_restarts;
      const std::string ending = describe_exit(worker->end());
      log::warn("a worker died", {{"of", ending}, {"compiling", job.call.name}});
      if (attempt == kAttempts) {
        throw Refusal(v1::COMPILER_CRASHED, "the compiler died twice, at last with " + ending);
      }
    } catch (...) {
      ++counters_.worker_restarts;
      throw;
    }
  }
}

}  // namespace kiln
