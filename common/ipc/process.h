// Starting other programs.
#pragma once

#include <sys/types.h>

#include <string>
#include <utility>
#include <vector>

namespace kiln {

struct Command {
  // The first is looked up on PATH.
  std::vector<std::string> arguments;
  // Each is "NAME=value".
  std::vector<std::string> environment;
  // Pairs of a descriptor here and its number in the child.
  std::vector<std::pair<int, int>> descriptors;
};

// Runs the program to its end. Returns its wait status and what it wrote to `descriptor`.
std::pair<int, std::string> run_and_capture(Command command, int descriptor);

// The child starts with no signal blocked. Throws std::system_error.
pid_t spawn(const Command& command);

// Waits for the child and returns its wait status.
int wait_for(pid_t pid);

// Such as "signal 11 (Segmentation fault)".
std::string describe_exit(int wait_status);

// This process's environment, less the variables that start with one of the prefixes.
std::vector<std::string> environment_without(const std::vector<std::string>& prefixes);

}  // namespace kiln
