#include "client/run/supervisor.h"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "client/run/witness_protocol.h"
#include "common/base/files.h"
#include "common/base/shared_library.h"
#include "common/ipc/wire.h"

namespace kiln::cli {
namespace {

sigset_t all_signals() {
  sigset_t signals;
  sigfillset(&signals);
  return signals;
}

sigset_t only(int signal) {
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, signal);
  return signals;
}

void take_default_action(int signal) {
  const sigset_t signals = only(signal);
  std::signal(signal, SIG_DFL);
  ::raise(signal);
  ::sigprocmask(SIG_UNBLOCK, &signals, nullptr);
  ::sigprocmask(SIG_BLOCK, &signals, nullptr);
}

// Whether the signal is about this process's own children, writes or limits, and so must not be
// forwarded.
bool is_own_affair(const siginfo_t& info) {
  if (info.si_code > 0) return info.si_signo == SIGCHLD || info.si_signo == SIGXCPU;
  return info.si_pid == ::getpid();
}

}  // namespace

Child::Child(const std::function<void()>& work) {
  const pid_t parent = ::getpid();
  pid_ = ::fork();
  if (pid_ < 0) throw_errno("cannot start a process");
  if (pid_ > 0) return;
  ::prctl(PR_SET_PDEATHSIG, SIGKILL);
  // No exception may unwind into the parent's code.
  if (::getppid() == parent) [&]() noexcept { work(); }();  // NOLINT(bugprone-exception-escape)
  std::_Exit(EXIT_FAILURE);
}

Child::~Child() {
  if (ended_) return;
  ::kill(pid_, SIGKILL);
  wait_for(pid_);
}

std::optional<int> Child::poll() {
  int status = 0;
  if (ended_ || ::waitpid(pid_, &status, WNOHANG | WUNTRACED) <= 0) return std::nullopt;
  ended_ = !WIFSTOPPED(status);
  return status;
}

int Child::wait() {
  ended_ = true;
  return wait_for(pid_);
}

Supervisor::Supervisor() {
  const sigset_t signals = all_signals();
  ::sigprocmask(SIG_BLOCK, &signals, &inherited_mask_);
  // If SIGCHLD were ignored, the children's statuses would be lost.
  const struct sigaction by_default {};
  ::sigaction(SIGCHLD, &by_default, &inherited_child_action_);
}

void Supervisor::start(const Command& command) {
  std::vector<const char*> arguments = c_strings(command.arguments);
  std::vector<const char*> variables = c_strings(command.environment);
  arguments.push_back(nullptr);
  variables.push_back(nullptr);
  std::pair<Fd, Fd> ends = wire::socket_pair();
  program_.emplace([&] {
    ::sigaction(SIGCHLD, &inherited_child_action_, nullptr);
    ::sigprocmask(SIG_SETMASK, &inherited_mask_, nullptr);
    // Unlike posix_spawnp, this gives a script with no #! to the shell.
    ::execvpe(arguments[0], const_cast<char**>(arguments.data()),
              const_cast<char**>(variables.data()));
    const int error = errno;
    wire::Writer().number(error).send(ends.second.get());
  });
  ends.second.close();
  // The witness starts after the program, so that it cannot receive a signal that the program
  // missed.
  start_witness();
  if (std::optional<wire::Reader> failure = wire::Reader::receive(ends.first.get())) {
    errno = static_cast<int>(failure->number());
    throw_errno("cannot run " + command.arguments[0]);
  }
}

void Supervisor::start_witness() {
  try {
    const fs::path path = helper_file("kiln-helper");
    std::pair<Fd, Fd> ends = wire::socket_pair();
    witness_.emplace([&] {
      release_inherited_descriptors();
      ::dup2(ends.second.get(), STDIN_FILENO);
      ::fcntl(STDIN_FILENO, F_SETFD, 0);
      ::execl(path.c_str(), kWitnessName, nullptr);
    });
    witness_socket_ = std::move(ends.first);
  } catch (const std::system_error&) {
    // Without a witness, every signal is forwarded, so a signal to the group reaches the program
    // twice.
    return;
  }
}

bool Supervisor::was_sent_to_group(const siginfo_t& info) {
  if (!witness_socket_) return false;
  // A SIGSTOP to the group may have been answered by a SIGCONT to this process alone.
  if (const std::optional<int> status = witness_->poll(); status && WIFSTOPPED(*status))
    ::kill(witness_->pid(), SIGCONT);
  const WitnessQuestion question{info.si_signo, info.si_pid};
  bool seen = false;
  return ::write(witness_socket_.get(), &question, sizeof question) > 0 &&
         ::read(witness_socket_.get(), &seen, sizeof seen) > 0 && seen;
}

// Whether this process leads the job's process group, and the program has made a group of its own,
// as `timeout` does. Without `kiln run`, the program would have led the job's group already, and so
// would have stayed in it.
bool Supervisor::has_split_the_job() const {
  return ::getpgrp() == ::getpid() && ::getpgid(program_->pid()) == program_->pid();
}

bool Supervisor::lend_terminal() {
  // The rest of a pipeline, such as a pager, may need it.
  if (piped_ || !has_split_the_job() || ::tcgetpgrp(terminal_.get()) != ::getpid()) return false;
  ::tcsetpgrp(terminal_.get(), program_->pid());
  ::kill(-program_->pid(), SIGCONT);
  return true;
}

void Supervisor::forward(const siginfo_t& info) {
  const int signal = info.si_signo;
  const pid_t program = program_->pid();
  if (signal == SIGTSTP || signal == SIGTTIN || signal == SIGTTOU) asked_to_stop_ = true;
  if (signal == SIGCONT) asked_to_stop_ = false;
  if (was_sent_to_group(info)) {
    // `timeout` signals its child and then its group. The program would have seen them as one.
    const sigset_t same = only(signal);
    constexpr timespec kNow{};
    if (signal < SIGRTMIN) ::sigtimedwait(&same, nullptr, &kNow);
    if (has_split_the_job()) ::kill(-program, signal);
    return;
  }
  // A signal from the program to its parent is meant for the process that started `kiln run`.
  const pid_t receiver = info.si_code <= 0 && info.si_pid == program ? ::getppid() : program;
  if (receiver <= 0) return;
  if (info.si_code == SI_QUEUE) {
    ::sigqueue(receiver, signal, info.si_value);
  } else {
    ::kill(receiver, signal);
  }
}

void Supervisor::follow_stop(int signal) {
  if ((signal == SIGTTIN || signal == SIGTTOU) && lend_terminal()) return;
  // A shell's job control waits for this process to stop too. Anyone else who stops the program
  // will continue only the program, so this process must then keep running.
  if (asked_to_stop_ || (terminal_ && signal != SIGSTOP)) take_default_action(signal);
}

int Supervisor::wait() {
  const sigset_t signals = all_signals();
  struct stat output {};
  piped_ = ::fstat(STDOUT_FILENO, &output) == 0 && S_ISFIFO(output.st_mode);
  release_inherited_descriptors();
  terminal_ = Fd(::open("/dev/tty", O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  // Nothing announces that the program has left the group.
  constexpr timespec kNextLook{.tv_nsec = 100'000'000};
  const timespec* timeout = terminal_ ? &kNextLook : nullptr;
  std::optional<int> stopped_by;
  while (true) {
    if (const std::optional<int> status = program_->poll()) {
      if (!WIFSTOPPED(*status)) return *status;
      stopped_by = WSTOPSIG(*status);
    }
    // The signal that stopped the program may be waiting here too, and comes first.
    constexpr timespec kNow{};
    siginfo_t info{};
    if (::sigtimedwait(&signals, &info, stopped_by ? &kNow : timeout) > 0) {
      if (info.si_signo == SIGCONT) stopped_by.reset();
      if (!is_own_affair(info)) forward(info);
    } else if (stopped_by) {
      follow_stop(*stopped_by);
      stopped_by.reset();
    } else {
      lend_terminal();
    }
  }
}

void release_inherited_descriptors() {
  const Fd nothing(::open("/dev/null", O_RDWR | O_CLOEXEC));
  std::error_code unlisted;
  for (const fs::directory_entry& entry : fs::directory_iterator("/proc/self/fd", unlisted)) {
    const int fd = std::stoi(entry.path().filename());
    // All of Kiln's own descriptors are close-on-exec.
    if (fd == STDERR_FILENO || ::fcntl(fd, F_GETFD) != 0) continue;
    if (fd > STDERR_FILENO || ::dup2(nothing.get(), fd) < 0) ::close(fd);
  }
}

int die_by(int signal) {
  // This process's core dump would overwrite the program's.
  ::prctl(PR_SET_DUMPABLE, 0);
  take_default_action(signal);
  constexpr int kSignalled = 128;
  return kSignalled + signal;
}

}  // namespace kiln::cli
