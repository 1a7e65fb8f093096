// Runs a program as a child of `kiln run`, and forwards signals, stops and the exit status, so that
// other processes seem to deal with the program itself. The calling process must have only one
// thread, which must live as long as its children.
#pragma once

#include <csignal>
#include <functional>
#include <optional>

#include "common/base/fd.h"
#include "common/ipc/process.h"

namespace kiln::cli {

// A forked child process that runs `work`. It is killed when this process ends or this object is
// destroyed.
class Child {
 public:
  // Throws std::system_error if the fork fails.
  explicit Child(const std::function<void()>& work);
  Child(const Child&) = delete;
  Child& operator=(const Child&) = delete;
  ~Child();

  pid_t pid() const { return pid_; }
  // Returns the child's wait status if it has ended or stopped since the last call. Does not block.
  std::optional<int> poll();
  // Waits for the child to end, and returns its wait status.
  int wait();
  // Stops the destructor from killing or waiting for the child. Use it for a child that has
  // detached itself.
  void release() { ended_ = true; }

 private:
  pid_t pid_;
  bool ended_ = false;
};

class Supervisor {
 public:
  // Blocks all signals permanently. Each Child inherits that mask, except the program.
  Supervisor();

  // Starts the program, which is searched for as a shell would. Throws std::system_error if the
  // program cannot be run.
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

// Closes the inherited descriptors except standard error, so that a pipe's reader sees its end when
// the program closes it. Standard input and output are redirected to /dev/null.
void release_inherited_descriptors();

// Kills this process with the signal, without a core dump. If the signal does not kill it, returns
// the exit status that a shell would show, which is 128 plus the signal.
int die_by(int signal);

}  // namespace kiln::cli
