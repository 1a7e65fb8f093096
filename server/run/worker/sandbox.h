// Confines a worker process. This is a second line of defence behind the libc functions that the
// worker overrides, in case malicious input takes control of the compiler.
#pragma once

namespace kiln::worker {

// Each function returns whether the kernel has applied the restriction. Neither can be undone.

// Forbids opening, creating and removing files.
bool apply_landlock();
// Allows only the system calls that a compile needs. None of them opens a file or a socket.
bool apply_seccomp();

}  // namespace kiln::worker
