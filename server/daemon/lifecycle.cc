#include "server/daemon/lifecycle.h"

#include <fcntl.h>
#include <malloc.h>
#include <pthread.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include "common/ipc/process.h"
#include "common/ipc/wire.h"

namespace kiln {

Background::Background() {
  // A pipe that was inherited would keep whoever reads it waiting for as long as the daemon lives.
  close_descriptors_from(STDERR_FILENO + 1);
  auto [waiting, working] = wire::socket_pair();
  const pid_t child = ::fork();
  if (child < 0) throw_errno("cannot fork");
  if (child == 0) {
    ::setsid();
    parent_ = std::move(working);
    return;
  }
  working.close();
  if (wire::Reader::receive(waiting.get())) ::_exit(0);
  const int status = wait_for(child);
  ::_exit(WIFEXITED(status) ? WEXITSTATUS(status) : 1);
}

void Background::ready() {
  const Fd null(::open("/dev/null", O_RDWR | O_CLOEXEC));
  for (const int standard : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO})
    ::dup2(null.get(), standard);
  fs::current_path("/");
  try {
    wire::Writer().send(parent_.get());
  } catch (const wire::Broken&) {
    // Whoever started it has gone, but others may be waiting for this daemon.
  }
  parent_.close();
}

void fit_to_process_limits() {
  rlimit limit{};
  if (::getrlimit(RLIMIT_NOFILE, &limit) == 0) {
    limit.rlim_cur = std::min<rlim_t>(limit.rlim_max, kMaxDescriptors);
    ::setrlimit(RLIMIT_NOFILE, &limit);
  }
  // Each of glibc's arenas takes 64 MiB of address space, and each thread's stack 8 MiB.
  if (::getrlimit(RLIMIT_AS, &limit) == 0 && limit.rlim_cur != RLIM_INFINITY) {
    ::mallopt(M_ARENA_MAX, 2);
    pthread_attr_t attributes;
    ::pthread_attr_init(&attributes);
    ::pthread_attr_setstacksize(&attributes, size_t{2} << 20U);
    ::pthread_setattr_default_np(&attributes);
    ::pthread_attr_destroy(&attributes);
  }
}

}  // namespace kiln
