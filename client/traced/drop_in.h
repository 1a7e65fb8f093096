// An nvcc process's `call` has `view`, which is its file_system_view(); `program`, the path that it
// was started by; `working_directory`; and each `argument` and `variable`. Each reply is an
// `order`:
//   run      with `scratch`, a folder, and each `argument` and `variable` to run nvcc with.
//            nvcc answers with the wait `status`, `stdout` and `stderr`.
//   deliver  with those three, and the `path`, `content` and `is_object` of each file.
//            nvcc answers with the path that it could not write, as `unwritten`.
//   finish   If a delivery has succeeded, nvcc prints and ends as the delivery said. If not, nvcc
//            runs as it would without Kiln.
#pragma once

#include <sys/stat.h>

#include <string>

namespace kiln::nvcc {

constexpr const char* kTool = "nvcc";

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
