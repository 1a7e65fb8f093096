// The worker program overrides the libc functions through which NVRTC reaches files. So the daemon
// sees every look-up, including failed ones, and NVRTC never touches this machine's disk.
#pragma once

#include <string>
#include <vector>

namespace kiln::worker {

struct FileSetting {
  // The socket to the daemon, which is asked about each path. If it is -1, every file is absent.
  int socket = -1;
  // Paths on which NVRTC calls stat only to learn their identity. Until NVRTC opens such a path, it
  // is reported as absent without asking the daemon.
  std::vector<std::string> unasked;
  std::string working_directory = "/";
  // The descriptor of the file that NVRTC opens as kPchPath, or -1.
  int pch = -1;
  // Makes each character of __DATE__ and __TIME__ differ from the true one.
  bool other_clock = false;
};

// Call this before the sandbox is applied.
void prepare_file_calls();

// Applies `setting` to the next compile, and forgets the files of the previous compile.
void begin_compile(FileSetting setting);

}  // namespace kiln::worker
