// What an nvcc process and the relay say to each other, in wire messages on one connection.
//   nvcc:  the tool, file_system_view(), the path that it was started by, its working directory,
//          its arguments and its environment
//   relay: kRunPlain; or
//          kHit, what it prints on stdout and stderr, and the paths and bytes of its files; or
//          kRunTraced, a scratch folder, and the environment to run in
//   nvcc:  after kRunTraced, the wait status and what was printed on stdout and stderr
//   relay: anything, once it has read the files
#pragma once

#include <sys/stat.h>

#include <cstdint>
#include <string>

namespace kiln::nvcc {

constexpr const char* kTool = "nvcc";

enum Reply : uint64_t { kRunPlain, kHit, kRunTraced };

// Equal in two processes if a path means the same in both.
inline std::string file_system_view() {
  std::string view;
  for (const char* path : {"/", "/proc/self/ns/mnt"}) {
    struct stat status {};
    ::stat(path, &status);
    view.append(std::to_string(status.st_dev) + ":" + std::to_string(status.st_ino) + " ");
  }
  return view;
}

}  // namespace kiln::nvcc
