// The drop-in takes over the process of a tool before its main runs, however the program found it.
// Its `call` has `view`, which is its file_system_view(); `called_as`, its argv[0]; `program`, the
// path that it was started by; `driver`, the file name of its executable; `working_directory`; and
// each `argument` and `variable`. Each reply is an `order`:
//   run      with `scratch`, a folder, and each `argument` and `variable` to run the tool with.
//            The process answers with the wait `status`, `stdout` and `stderr`.
//   deliver  with those three, and each file's `path`, `content`, `writer` and `is_executable`.
//            The process answers with the path that it could not write, as `unwritten`.
//   finish   If a delivery has succeeded, the process prints and ends as the delivery said. If not,
//            the tool runs as it would without Kiln.
#pragma once

#include <sys/stat.h>

#include <string>

namespace kiln::traced {

// For a constructor in the tool's drop_in.cc, which is given main's arguments. `is_program` is
// asked about the executable's path. Returns if the process must run as it is.
void take_over(const char* tool, bool (*is_program)(std::string_view), char** arguments);

// Runs this program again with one more argument. If that succeeds, this process prints what was
// printed, and ends. If not, this returns, and nothing is printed.
void try_with_argument(char** arguments, const std::string& argument);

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

}  // namespace kiln::traced
