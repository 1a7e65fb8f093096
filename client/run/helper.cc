// kiln-helper, the small program that `kiln run` starts. It talks on its standard input, which is a
// socket. With no argument it is the signal witness. With a tool's name it makes one reference
// compile for --verify.
#include <sys/prctl.h>

#include <csignal>
#include <cstdio>
#include <cstdlib>

#include "client/guest/protocol.h"
#include "client/run/witness_protocol.h"
#include "client/tools/list.h"

namespace kiln::cli {

#define KILN_DECLARE_REFERENCE(tool) wire::Writer answer_as_##tool(const protocol::Message& job);
KILN_TOOLS_WITH_REFERENCE(KILN_DECLARE_REFERENCE)

namespace {

// A signal does not say whether it was sent to one process or to its whole group. So `kiln run`
// keeps a witness in its group, with all signals blocked, and asks whether it has that signal too.
void be_witness() {
  ::prctl(PR_SET_NAME, kWitnessName);
  // A service manager signals the processes of a job one after another.
  constexpr timespec kTimeout{.tv_nsec = 10'000'000};
  WitnessQuestion asked{};
  while (::read(STDIN_FILENO, &asked, sizeof asked) == sizeof asked) {
    sigset_t wanted;
    sigemptyset(&wanted);
    sigaddset(&wanted, asked.signal);
    siginfo_t info{};
    bool seen = false;
    while (!seen && TEMP_FAILURE_RETRY(::sigtimedwait(&wanted, &info, &kTimeout)) > 0)
      seen = info.si_pid == asked.sender;
    if (::write(STDIN_FILENO, &seen, sizeof seen) != sizeof seen) break;
  }
}

void be_reference(std::string_view name) {
  ::prctl(PR_SET_PDEATHSIG, SIGKILL);
  const protocol::Message job = protocol::Message::receive(STDIN_FILENO).value();
#define KILN_ANSWER_AS(tool) \
  if (name == #tool)         \
    protocol::Message().add("output", answer_as_##tool(job).bytes()).send(STDIN_FILENO);
  KILN_TOOLS_WITH_REFERENCE(KILN_ANSWER_AS)
}

}  // namespace
}  // namespace kiln::cli

int main(int argc, char** argv) try {
  argc > 1 ? kiln::cli::be_reference(argv[1]) : kiln::cli::be_witness();
  // A compiler library's own clean-up can crash.
  std::_Exit(EXIT_SUCCESS);
} catch (const std::exception& problem) {
  std::fprintf(stderr, "kiln-helper: %s\n", problem.what());
  std::_Exit(EXIT_FAILURE);
}
