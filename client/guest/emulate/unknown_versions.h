// A later driver may have a version of a wrapped function whose arguments Kiln does not know, so
// that Kiln cannot judge its calls. The CUDA runtime looks up every function when it starts, so
// such a version is reported when it is called, and not when it is looked up.
#pragma once

namespace kiln::emulating {

// Returns a function that calls `real`, and that tells the relay of its first call. `name` must
// last as long as the process.
void* watch_unknown_version(const char* name, void* real);

}  // namespace kiln::emulating
