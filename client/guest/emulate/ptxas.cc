// Under --as, Triton and nvcc have ptxas assemble their PTX for the named GPU. This file reports
// each successful run of ptxas to the relay, before the caller deletes the files. The relay then
// assembles a twin for the real GPU.
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <climits>
#include <csignal>

#include "client/guest/connection.h"
#include "common/base/path_text.h"

namespace kiln::emulating {
namespace {

[[gnu::constructor]] void watch_ptxas(int count, char** arguments) {
  std::array<char, PATH_MAX> program{};
  if (guest::emulated_gpu_name().empty() ||
      ::readlink("/proc/self/exe", program.data(), program.size() - 1) <= 0 ||
      !base_name(program.data()).starts_with("ptxas")) {
    return;
  }
  // While SIGCHLD is ignored, a child's status is lost.
  std::signal(SIGCHLD, SIG_DFL);
  const pid_t child = ::fork();
  // The child goes on as ptxas. It must die with the parent, which the caller takes for ptxas.
  if (child == 0) ::prctl(PR_SET_PDEATHSIG, SIGKILL);
  if (child <= 0) return;
  int status = 0;
  TEMP_FAILURE_RETRY(::waitpid(child, &status, 0));
  if (WIFSIGNALED(status)) ::raise(WTERMSIG(status));
  if (status == 0) {
    guest::Message run;
    run.add("program", program.data()).add("working_directory", guest::working_directory());
    guest::ask_emulator("assembled", run.add_each("argument", {arguments + 1, arguments + count}));
  }
  ::_exit(WIFEXITED(status) ? WEXITSTATUS(status) : EXIT_FAILURE);
}

}  // namespace
}  // namespace kiln::emulating
