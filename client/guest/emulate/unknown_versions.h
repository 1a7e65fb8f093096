// A later driver may have a form of a wrapped function whose arguments Kiln does not know. The
// runtime looks up every function at its start, so only a call of such a form goes unjudged.
#pragma once

namespace kiln::emulating {

// Returns a function that calls `real`, and that tells the relay of its first call. `name` must
// last as long as the process.
void* watch_unknown_version(const char* name, void* real);

}  // namespace kiln::emulating
