// Starting other programs.
#pragma once

#include <sys/types.h>

#include <string>
#include <utility>
#include <vector>

namespace kiln {

struct Command {
  // The first argument is the program, which is looked up on PATH.
  std::vector<std::string> arguments;
  // Each is "NAME=value".
  std::vector<std::string> environment;
  // Each pair is a descriptor of this process, and the number that it gets in the child.
  std::vector<std::pair<int, int>> descriptors;
};

// Runs the program to its end. Returns its wait status and what it wrote to `descriptor`.
std::pair<int, std::string> run_and_capture(Command command, int descriptor);

// Starts the program with no signal blocked, and returns its process id. Throws std::system_error
// if it cannot be started.
pid_t spawn(const Command& command);

// Waits for the child and returns its wait status.
int wait_for(pid_t pid);

// Describes a wait status, as in "exit status 1" or "signal 11 (Segmentation fault)".
std::string describe_exit(int wait_status);

// Returns this process's environment, without the variables that start with any of `prefixes`.
std::vector<std::string> environment_without(const std::vector<std::string>& prefixes);

}  // namespace kiln
