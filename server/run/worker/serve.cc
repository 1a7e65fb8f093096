#include "server/run/worker/serve.h"

#include <fcntl.h>
#include <link.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include <csignal>
#include <ctime>
#include <span>

#include "server/run/worker/protocol.h"
#include "server/run/worker/sandbox.h"

namespace kiln::worker {
namespace {

// Returns whether `action` succeeds in a child process, which shows that it will in a worker.
bool works_in_child(bool (*action)()) {
  const pid_t child = ::fork();
  if (child == 0) ::_exit(action() ? 0 : 1);
  int status = -1;
  ::waitpid(child, &status, 0);
  return status == 0;
}

// Applies Landlock, and returns the names of the mechanisms that confine the workers.
std::string confine() {
  // This reads files that the sandbox will hide.
  ::tzset();
  std::string sandbox = apply_landlock() ? "landlock" : "";
  if (works_in_child(apply_seccomp)) sandbox += sandbox.empty() ? "seccomp" : ", seccomp";
  return sandbox.empty() ? "none" : sandbox;
}

pid_t fork_worker(const RunJobs& run_jobs, const Fd& socket) {
  const pid_t zygote = ::getpid();
  const pid_t pid = ::fork();
  if (pid != 0) return pid;
  ::close(kZygoteSocket);
  ::prctl(PR_SET_PDEATHSIG, SIGKILL);
  if (::getppid() == zygote) {
    apply_seccomp();
    run_jobs(socket.get());
  }
  ::_exit(0);
}

void serve_daemon(const RunJobs& run_jobs) {
  while (std::optional<wire::Reader> request = wire::Reader::receive(kZygoteSocket)) {
    int answer = 0;
    if (request->number() == kFork) {
      answer = fork_worker(run_jobs, request->take_attached());
    } else {
      const auto pid = static_cast<pid_t>(request->number());
      ::kill(pid, SIGKILL);
      TEMP_FAILURE_RETRY(::waitpid(pid, &answer, 0));
    }
    wire::Writer().number(static_cast<uint64_t>(answer)).send(kZygoteSocket);
  }
}

// This process runs no more of the library, and a worker maps those pages for itself.
void unmap_code_pages() {
  const auto for_object = [](dl_phdr_info* object, size_t, void*) {
    const auto page = static_cast<uintptr_t>(::sysconf(_SC_PAGESIZE));
    for (const ElfW(Phdr) & segment : std::span(object->dlpi_phdr, object->dlpi_phnum)) {
      if (segment.p_type != PT_LOAD || (segment.p_flags & PF_W) != 0) continue;
      const uintptr_t start = object->dlpi_addr + segment.p_vaddr;
      const uintptr_t first = (start + page - 1) / page * page;
      const uintptr_t end = (start + segment.p_filesz) / page * page;
      // NOLINTNEXTLINE(performance-no-int-to-ptr)
      if (first < end) ::madvise(reinterpret_cast<void*>(first), end - first, MADV_DONTNEED);
    }
    return 0;
  };
  ::dl_iterate_phdr(for_object, nullptr);
}

void prepare_process() {
  // Not all that the daemon's libraries open is closed on exec, and one is its link to Redis.
  close_descriptors_from(kZygoteSocket + 1);
  // A signal to the whole group or service must leave running compiles to the daemon's draining.
  sigset_t blocked;
  sigemptyset(&blocked);
  for (const int signal : {SIGINT, SIGTERM, SIGHUP, SIGXFSZ}) sigaddset(&blocked, signal);
  ::sigprocmask(SIG_BLOCK, &blocked, nullptr);
  const rlimit no_core{0, 0};
  ::setrlimit(RLIMIT_CORE, &no_core);
  // Short of memory, the kernel should kill a worker and not the daemon. Kubernetes gives a
  // pod's processes a score of up to 999, so only the highest will do.
  const Fd score(::openat(AT_FDCWD, "/proc/self/oom_score_adj", O_WRONLY | O_CLOEXEC));
  if (score) (void)!::write(score.get(), "1000", 4);
}

}  // namespace

void serve(const std::function<RunJobs(wire::Writer&)>& load) {
  prepare_process();
  try {
    wire::Writer greeting;
    const RunJobs run_jobs = load(greeting);
    wire::Writer().text("").text(confine()).send(kZygoteSocket);
    greeting.send(kZygoteSocket);
    unmap_code_pages();
    serve_daemon(run_jobs);
  } catch (const wire::Broken&) {
    // The daemon has gone.
  } catch (const std::exception& problem) {
    wire::Writer().text(problem.what()).send(kZygoteSocket);
  }
  // The library's destructors would try to remove files.
  ::_exit(0);
}

}  // namespace kiln::worker
