// Runs a program so that those who signal `kiln run` or wait for it seem to deal with the program.
// For a process with one thread, which must live as long as its children.
#pragma once

#include <csignal>
#include <functional>
#include <optional>

#include "common/base/fd.h"
#include "common/ipc/process.h"

namespace kiln::cli {

// A child that does `work`, and is killed when this process ends or this object is destroyed.
class Child {
 public:
  // Throws std::system_error.
  explicit Child(const std::function<void()>& work);
  Child(const Child&) = delete;
  Child& operator=(const Child&) = delete;
  ~Child();

  pid_t pid() const { return pid_; }
  // The wait status, if it has ended or stopped since the last call.
  std::optional<int> poll();
  // Waits for it to end, and returns its wait status.
  int wait();
  // For a child that has detached itself: it is then neither killed nor waited for.
  void release() { ended_ = true; }

 private:
  pid_t pid_;
  bool ended_ = false;
};

class Supervisor {
 public:
  // Blocks all signals for good, also in each Child but the program.
  Supervisor();

  // Finds the program as a shell would. Throws std::system_error if it cannot be run.
  void start(const Command& command);
  // Passes signals on until the program ends, and returns its wait status.
  int wait();

 private:
  void start_witness();
  bool was_sent_to_group(const siginfo_t& info);
  bool has_split_the_job() const;
  // Gives the terminal to the program's own process group, if this process's group has it.
  bool lend_terminal();
  void forward(const siginfo_t& info);
  void follow_stop(int signal);

  sigset_t inherited_mask_{};
  struct sigaction inherited_child_action_ {};
  std::optional<Child> program_;
  // The socket outlives the witness. Otherwise the witness would be killed while it exits, which
  // LeakSanitizer reports.
  Fd witness_socket_;
  std::optional<Child> witness_;
  Fd terminal_;
  bool piped_ = false;
  bool asked_to_stop_ = false;
};

// Lets go of all but standard error, so that a pipe ends when the program closes it.
void release_inherited_descriptors();

// Ends this process by the signal, with no core dump. Returns, where that cannot be, the status
// that a shell would show.
int die_by(int signal);

}  // namespace kiln::cli
