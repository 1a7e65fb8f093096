// This program defines the libc functions through which NVRTC reaches files. So the daemon sees
// every look-up, failed ones too, and NVRTC never touches this machine's disk.
#pragma once

#include <string>
#include <vector>

namespace kiln::worker {

struct FileSetting {
  // The daemon, which is asked about each path. With -1, every file is absent.
  int socket = -1;
  // Paths that NVRTC examines only to learn their identity. They are absent until opened.
  std::vector<std::string> unasked;
  std::string working_directory = "/";
  // The file behind kPchPath, or -1.
  int pch = -1;
  // Makes each character of __DATE__ and __TIME__ differ from the true one.
  bool other_clock = false;
};

// Call it before the sandbox closes.
void prepare_file_calls();

// Forgets the files of the compile before.
void begin_compile(FileSetting setting);

}  // namespace kiln::worker
