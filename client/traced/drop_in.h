// The drop-in's side of a process tool. The drop-in takes over the tool's process before main runs,
// however the program found the tool, and then follows the relay's orders.
//
// The drop-in sends a `call` message with these fields: `view`, which is its file_system_view();
// `called_as`, its argv[0]; `program`, the path that it was started by; `driver`, the file name of
// its executable; `working_directory`; and each `argument` and `variable`. Each reply of the relay
// has one of these values of `order`:
//   run      Run the tool with each `argument` and `variable`. `scratch` is the run's temporary
//            folder. The process answers with the wait `status`, `stdout` and `stderr`.
//   deliver  Write the output files, each of which has a `path`, `content`, `writer` and
//            `is_executable`. The order also has the `status`, `stdout` and `stderr` to end with.
//            The process answers with `unwritten`, the path that it could not write, if any.
//   finish   If a delivery has succeeded, the process prints and exits as the delivery said.
//            Otherwise the tool runs as it would without Kiln.
#pragma once

#include <sys/stat.h>

#include <string>

namespace kiln::traced {

// Serves this process through the relay if `is_program` accepts the executable's path. Call it from
// a constructor function in the tool's drop_in.cc, and pass on main's `arguments`. Returns only if
// the process must run as it would without Kiln.
void take_over(const char* tool, bool (*is_program)(std::string_view), char** arguments);

// Runs this program again in a child process, with one more argument. If the child succeeds, this
// process prints the child's output and exits. Otherwise the function returns, and prints nothing.
void try_with_argument(char** arguments, const std::string& argument);

// Returns a string that identifies the root folder and the mount namespace. If it is equal in two
// processes, a path names the same file in both.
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
