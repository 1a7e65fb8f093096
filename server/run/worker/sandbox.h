// A second wall behind the libc functions that a worker defines, in case input takes control of the
// compiler.
#pragma once

namespace kiln::worker {

// Each returns whether the kernel put it in force. Neither can be undone.

// No file can be opened, made or removed.
bool apply_landlock();
// Only the system calls that a compile needs are left: none opens a file or a socket.
bool apply_seccomp();

}  // namespace kiln::worker
