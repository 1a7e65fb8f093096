// What an nvcc process and the relay say to each other, in wire messages on one connection.
//   nvcc:  the tool, file_system_view(), the path that it was started by, its working directory,
//          its arguments and its environment
// Then the relay gives orders until one of them is kFinish:
//   kRunTraced, a scratch folder, and the arguments and the environment to run with.
//     nvcc answers with the wait status and what was printed on stdout and stderr.
//   kDeliver, a wait status, what to print on stdout and stderr, and a number of files, each with
//     its path, its bytes and whether it is an object.
//     nvcc answers with the path that it could not write, or with "".
//   kFinish. If a delivery has succeeded, nvcc prints and ends as that said. If not, it runs as
//     it would without Kiln.
#pragma once

#include <sys/stat.h>

#include <cstdint>
#include <string>

namespace kiln::nvcc {

constexpr const char* kTool = "nvcc";

enum Order : uint64_t { kFinish, kDeliver, kRunTraced };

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
