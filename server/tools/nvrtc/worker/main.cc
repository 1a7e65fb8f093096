// kiln-worker LIBNVRTC BUILTINS pch|no-pch: the process in which NVRTC runs. See protocol.h.
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include <csignal>
#include <cstdio>
#include <ctime>

#include "common/nvrtc/library.h"
#include "server/run/worker/protocol.h"
#include "server/run/worker/sandbox.h"
#include "server/tools/nvrtc/worker/file_calls.h"
#include "server/tools/nvrtc/worker/pch_heap.h"

namespace kiln::worker {
namespace {

// Whatever a child of this process can do, a worker can.
bool works_in_child(bool (*action)()) {
  const pid_t child = ::fork();
  if (child == 0) ::_exit(action() ? 0 : 1);
  int status = -1;
  ::waitpid(child, &status, 0);
  return status == 0;
}

// Compiles once, so that workers inherit a warm NVRTC, and reports what this build can do.
wire::Writer warm_up(const NvrtcLibrary& nvrtc, bool try_pch) {
  NvrtcCall call{.name = "warm-up", .source = "extern \"C\" __global__ void k() {}"};
  const auto accepts = [&](const char* option) {
    // NVRTC reports the first option that it does not know, and compiles nothing.
    call.options.insert(call.options.end(), {option, "--kiln-unknown"});
    return nvrtc.compile(call).log.find("--kiln-unknown") != std::string::npos;
  };
  const bool no_cache = accepts("--no-cache");
  call.options.resize(no_cache ? 1 : 0);
  const bool random_seed = accepts("--frandom-seed=1");
  const bool pch = try_pch && set_up_pch_heap(nvrtc);

  const Fd scratch(::memfd_create("warm-up", 0));
  begin_compile({.pch = scratch.get()});
  call.options = {"-arch=sm_80"};
  if (no_cache) call.options.emplace_back("--no-cache");
  if (pch) {
    call.options.push_back(std::string("--create-pch=") + kPchPath);
    call.header_names = {"empty.h"};
    call.header_texts = {""};
    call.source.insert(0, "#include <empty.h>\n");
  }
  const NvrtcOutput output = nvrtc.compile(call);
  begin_compile({});
  if (output.result != kNvrtcSuccess)
    throw std::runtime_error("a test compile failed: " + output.log);

  // These read files that the sandbox will hide.
  ::tzset();
  std::string sandbox = apply_landlock() ? "landlock" : "";
  if (works_in_child(apply_seccomp)) sandbox += sandbox.empty() ? "seccomp" : ", seccomp";

  wire::Writer greeting;
  greeting.text("").text(output.ptx).text(sandbox).number(no_cache).number(random_seed).number(pch);
  const std::vector<int> architectures = nvrtc.architectures();
  greeting.number(architectures.size());
  for (const int architecture : architectures) greeting.number(static_cast<uint64_t>(architecture));
  return greeting;
}

void run_jobs(const NvrtcLibrary& nvrtc, int socket) {
  while (std::optional<wire::Reader> job = wire::Reader::receive(socket)) {
    const NvrtcCall call = read_call(*job);
    Fd pch = job->take_attached();
    begin_compile({socket, job->texts(), call.working_directory, pch.get(), job->number() != 0});
    wire::Writer done;
    write_output(done.number(kDone), nvrtc.compile(call));
    done.send(socket);
    read_pch_ahead(std::move(pch));
    // An idle worker must not hold memory, nor keep on disk a file that the daemon has dropped.
    if (!wire::is_readable(socket, std::chrono::seconds(5))) give_back_pch_heap();
  }
}

pid_t fork_worker(const NvrtcLibrary& nvrtc, const Fd& socket) {
  const pid_t zygote = ::getpid();
  const pid_t pid = ::fork();
  if (pid != 0) return pid;
  ::close(kZygoteSocket);
  ::prctl(PR_SET_PDEATHSIG, SIGKILL);
  if (::getppid() == zygote) {
    apply_seccomp();
    run_jobs(nvrtc, socket.get());
  }
  ::_exit(0);
}

void serve_daemon(const NvrtcLibrary& nvrtc) {
  while (std::optional<wire::Reader> request = wire::Reader::receive(kZygoteSocket)) {
    int answer = 0;
    if (request->number() == kFork) {
      answer = fork_worker(nvrtc, request->take_attached());
    } else {
      const auto pid = static_cast<pid_t>(request->number());
      ::kill(pid, SIGKILL);
      TEMP_FAILURE_RETRY(::waitpid(pid, &answer, 0));
    }
    wire::Writer().number(static_cast<uint64_t>(answer)).send(kZygoteSocket);
  }
}

void prepare_process() {
  // Not all that the daemon's libraries open is closed on exec, and one is its link to Redis.
  close_descriptors_from(kZygoteSocket + 1);
  prepare_file_calls();
  // A signal to the whole group or service must leave running compiles to the daemon's draining.
  sigset_t blocked;
  sigemptyset(&blocked);
  for (const int signal : {SIGINT, SIGTERM, SIGHUP, SIGXFSZ}) sigaddset(&blocked, signal);
  ::sigprocmask(SIG_BLOCK, &blocked, nullptr);
  const rlimit no_core{0, 0};
  ::setrlimit(RLIMIT_CORE, &no_core);
  // Short of memory, the kernel should kill a worker and not the daemon.
  const Fd score(::openat(AT_FDCWD, "/proc/self/oom_score_adj", O_WRONLY | O_CLOEXEC));
  if (score) (void)!::write(score.get(), "500", 3);
}

}  // namespace
}  // namespace kiln::worker

int main(int argc, char** argv) {
  using namespace kiln;
  if (argc != 4) {
    std::fputs("kiln-worker is started by kilnd\n", stderr);
    return 2;
  }
  worker::prepare_process();
  try {
    // NVRTC asks for its builtins by name alone, which finds them only if they are loaded.
    const NvrtcLibrary builtins(argv[2]);
    const NvrtcLibrary nvrtc(argv[1]);
    worker::warm_up(nvrtc, std::string_view(argv[3]) == "pch").send(worker::kZygoteSocket);
    worker::serve_daemon(nvrtc);
  } catch (const wire::Broken&) {
    // The daemon has gone.
  } catch (const std::exception& problem) {
    wire::Writer().text(problem.what()).send(worker::kZygoteSocket);
  }
  // NVRTC's destructors would try to remove files.
  ::_exit(0);
}
