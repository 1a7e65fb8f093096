#include "server/run/worker_process.h"

#include <csignal>

#include "common/base/check.h"
#include "common/base/clock.h"
#include "common/base/errors.h"
#include "common/base/files.h"
#include "common/base/text.h"
#include "server/run/worker/protocol.h"

namespace kiln {
namespace {

[[noreturn]] void refuse_at_limit(v1::ErrorCode code, const std::string& message, const char* flag,
                                  uint64_t limit) {
  v1::Error error = make_error(code, fmt::format("{} ({})", message, flag));
  error.set_limit(limit);
  error.add_names(flag);
  throw Refusal(error);
}

void check_limits(const Limits& limits, double seconds, uint64_t bytes) {
  if (seconds > limits.compile_seconds) {
    refuse_at_limit(v1::COMPILE_TIMED_OUT,
                    fmt::format("the compile was stopped after {:g} s", limits.compile_seconds),
                    "--compile-timeout", static_cast<uint64_t>(limits.compile_seconds));
  }
  const uint64_t most = std::min(limits.worker_memory, limits.total_worker_memory);
  if (bytes > most) {
    refuse_at_limit(
        v1::COMPILE_OUT_OF_MEMORY,
        fmt::format("the compile was stopped at {} MiB of memory", grouped(most / kMiB)),
        most == limits.worker_memory ? "--worker-memory" : "--total-worker-memory", most);
  }
}

}  // namespace

WorkerProcess::WorkerProcess(std::shared_ptr<Zygote> zygote) : zygote_(std::move(zygote)) {
  std::tie(pid_, socket_) = zygote_->fork_worker();
}

void WorkerProcess::run(const Job& job, const Limits& limits,
                        const std::function<void(pid_t, uint64_t)>& report) {
  KILN_CHECK(pid_ > 0);
  ++jobs_;
  wire::Writer request;
  job.write_request(request);
  request.send(socket_.get(), job.attached);
  const Clock::time_point start = Clock::now();
  for (Clock::time_point checked = start;;) {
    const bool ready = wire::is_readable(socket_.get(), Waiters::kPoll);
    if (!ready || Clock::now() - checked >= Waiters::kPoll) {
      checked = Clock::now();
      job.waiters.throw_if_abandoned();
      const uint64_t bytes = private_memory();
      check_limits(limits, seconds_since(start), bytes);
      report(pid_, bytes);
    }
    if (!ready) continue;
    wire::Reader message = wire::Reader::expect(socket_.get());
    if (message.number() == worker::kDone) return job.read_output(message);
    if (!job.answer) throw wire::Broken("a question was not expected");
    wire::Writer answer;
    job.answer(message, answer);
    answer.send(socket_.get());
  }
}

int WorkerProcess::end() {
  try {
    return pid_ > 0 ? zygote_->reap(std::exchange(pid_, -1)) : 0;
  } catch (const wire::Broken&) {
    // Workers are killed when their zygote dies.
    return SIGKILL;
  }
}

uint64_t WorkerProcess::private_memory() const {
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

}  // namespace kiln
