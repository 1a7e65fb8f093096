#include "server/run/zygote.h"

#include <fcntl.h>
#include <sys/socket.h>

#include <csignal>

#include "common/base/text.h"
#include "common/ipc/process.h"
#include "server/run/worker/protocol.h"

namespace kiln {
namespace {

// With the timeout, a stopped or stuck process is treated as dead.
std::pair<Fd, Fd> socket_pair_with_timeout() {
  std::pair<Fd, Fd> ends = wire::socket_pair();
  const timeval timeout{.tv_sec = 60};
  for (const int option : {SO_RCVTIMEO, SO_SNDTIMEO}) {
    ::setsockopt(ends.first.get(), SOL_SOCKET, option, &timeout, sizeof timeout);
  }
  return ends;
}

// The libraries read variables that are not in the key, and the daemon's may hold secrets.
std::vector<std::string> worker_environment() {
  // Freed memory is kept for the next compile, which would otherwise fault it all in again. The
  // setting has had two names.
  std::vector<std::string> kept = {"MIMALLOC_PURGE_DELAY=100000", "MIMALLOC_DECOMMIT_DELAY=100000"};
  // NVIDIA's own cache would load the driver, and loses ptxas's log.
  kept.emplace_back("CUDA_CACHE_DISABLE=1");
  for (const char* name : {"TZ", "LD_LIBRARY_PATH", "ASAN_OPTIONS", "UBSAN_OPTIONS"}) {
    const std::string value = environment(name);
    if (!value.empty()) kept.push_back(fmt::format("{}={}", name, value));
  }
  return kept;
}

}  // namespace

Zygote::Zygote(std::vector<std::string> arguments) {
  auto [ours, theirs] = socket_pair_with_timeout();
  // What a library prints is not the daemon's log.
  const Fd null(::open("/dev/null", O_RDWR | O_CLOEXEC));
  Command command{std::move(arguments), worker_environment()};
  for (const int standard : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    if (null) command.descriptors.emplace_back(null.get(), standard);
  }
  command.descriptors.emplace_back(theirs.get(), worker::kZygoteSocket);
  pid_ = spawn(command);
  theirs.close();
  try {
    read_greeting(ours.get());
    socket_ = std::move(ours);
  } catch (const std::exception&) {
    stop();
    throw;
  }
}

Zygote::~Zygote() { stop(); }

void Zygote::stop() const {
  ::kill(pid_, SIGKILL);
  wait_for(pid_);
}

void Zygote::read_greeting(int socket) {
  std::optional<wire::Reader> report = wire::Reader::receive(socket);
  if (!report) throw std::runtime_error("the worker ended while loading the library");
  if (const std::string problem = report->text(); !problem.empty())
    throw std::runtime_error(valid_utf8(problem));
  sandbox_ = report->text();
  greeting_ = wire::Reader::expect(socket);
}

int Zygote::ask(wire::Writer& request, int attached) {
  const MutexLock lock(mutex_);
  try {
    request.send(socket_.get(), attached);
    return static_cast<int>(wire::Reader::expect(socket_.get()).number());
  } catch (const wire::Broken&) {
    // A late answer must not be taken for the next request's.
    ::shutdown(socket_.get(), SHUT_RDWR);
    throw;
  }
}

std::pair<pid_t, Fd> Zygote::fork_worker() {
  auto [ours, theirs] = socket_pair_with_timeout();
  const pid_t pid = ask(wire::Writer().number(worker::kFork), theirs.get());
  if (pid <= 0) throw std::runtime_error("cannot start a worker: out of memory or processes");
  return {pid, std::move(ours)};
}

int Zygote::reap(pid_t worker) {
  return ask(wire::Writer().number(worker::kReap).number(static_cast<uint64_t>(worker)));
}

}  // namespace kiln
