// From a trace to the manifest, which is the list of all that the compile depended on.
#pragma once

#include "client/traced/dependency.h"
#include "client/traced/trace.h"

namespace kiln::traced {

// The text of each file that the preprocessor read, by path.
using Headers = std::map<std::string, std::string>;

struct Inputs {
  // The events that name an input, or the lack of one.
  std::vector<const Event*> events;
  // The arguments, the variables' values, and the text of the files that may hold options.
  Words options;
  Headers headers;
};

// The whole manifest, of which the next two functions give parts.
Dependencies dependencies_of(const Trace& trace, Findings findings, Invocation& invocation);

// The folders that may not move, since their files may also have been reached in a way that would
// not move with them. This adds the toolchain's folders to the invocation's fixed folders.
Dependencies pinned_folders(const Trace& trace, const Inputs& inputs, Invocation& invocation);
// The paths that a compile's result holds, or was computed from.
Dependencies held_paths(const Trace& trace, const Headers& headers, const Invocation& invocation);

// Throws std::runtime_error if a file is no longer as the compile found it.
void check_unchanged(const Trace& trace, const Invocation& invocation);

}  // namespace kiln::traced
