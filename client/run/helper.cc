// A signal does not say whether it was sent to one process or to its whole group. So `kiln run`
// keeps this program in its group, with all signals blocked, and asks it. On standard input, it
// reads a signal's number and sender, and writes whether it has that signal too.
#include <sys/prctl.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>

#include "client/run/witness_protocol.h"

int main() {
  ::prctl(PR_SET_NAME, kiln::cli::kWitnessName);
  // A service manager signals the processes of a job one after another.
  constexpr timespec kTimeout{.tv_nsec = 10'000'000};
  kiln::cli::WitnessQuestion asked{};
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
